from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from libc.math cimport NAN

cdef extern from "numpy/arrayobject.h":
    """
    #define is_numpy_number(value) (PyArray_IsScalar(value, Floating) \
        || (PyArray_IsScalar(value, Integer) && !PyArray_IsScalar(value, Timedelta)))
    """
    bint is_numpy_number(object value)

cdef extern from "Python.h":
    """
    #if PY_VERSION_HEX >= 0x030C0000
    #define is_small_integer(value) PyUnstable_Long_IsCompact((PyLongObject*)(value))
    #define small_integer(value) PyUnstable_Long_CompactValue((PyLongObject*)(value))
    #else
    #define is_small_integer(value) 0
    #define small_integer(value) 0
    #endif
    """
    # Reading an integer of one digit in place is twice as fast as a call. Python 3.11 cannot.
    bint is_small_integer(object value)
    Py_ssize_t small_integer(object value)


cdef inline bint read_number(value, double* out) except -1:
    """Read a plain number, or None as NaN; or decline. Its caller has imported NumPy's C API."""
    cdef int overflow = 0
    if type(value) is float:
        out[0] = PyFloat_AS_DOUBLE(value)
    elif isinstance(value, int):
        if is_small_integer(value):
            out[0] = small_integer(value)
            return True
        out[0] = <double>PyLong_AsLongLongAndOverflow(value, &overflow)
    elif value is None:
        out[0] = NAN
    elif is_numpy_number(value):
        held = value  # it may be borrowed, and a subclass's `__float__` may let go of it
        out[0] = held
    else:
        return False
    return not overflow


cdef inline bint is_sequence(value) noexcept:
    """Whether the value is exactly a list or a tuple: a subclass may carry names."""
    return type(value) is list or type(value) is tuple
