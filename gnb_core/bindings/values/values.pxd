cimport cython
cimport numpy as cnp
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from libc.math cimport NAN

cdef extern from "numpy/arrayobject.h":
    """
    #define is_numpy_number(value) (PyArray_IsScalar(value, Floating) \
        || (PyArray_IsScalar(value, Integer) && !PyArray_IsScalar(value, Timedelta)))
    """
    bint is_numpy_number(object value)


cdef inline bint read_number(value, double* out) except -1:
    """Read a plain number, or None as NaN; or decline. Its caller has imported NumPy's C API."""
    cdef int overflow = 0
    if type(value) is float:
        out[0] = PyFloat_AS_DOUBLE(value)
    elif isinstance(value, int):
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


cdef extern from "numpy/arrayobject.h":
    """
    #define is_numpy_complex(value) PyArray_IsScalar(value, ComplexFloating)
    #define is_hashable_type(value) (Py_TYPE(value)->tp_hash != PyObject_HashNotImplemented)
    """
    bint is_numpy_complex(object value)
    bint is_hashable_type(object value)


@cython.final
cdef class Classes:
    cdef readonly cnp.ndarray array
    cdef readonly list labels  # the classes as Python objects
    cdef readonly dict positions  # by label
    cdef readonly cnp.ndarray indices  # 0, 1, 2, ... as int64
    cdef readonly cnp.ndarray plain_labels  # the classes, or their indices if they are objects

    cpdef cnp.ndarray labels_from(self, cnp.ndarray plain)


cdef inline bint is_plain_label(label) noexcept:
    """Whether looking the label up in `Classes.positions` agrees with `read_label`."""
    if type(label) is int or type(label) is str:
        return True
    # Complex numbers and NumPy's durations equal integers, and a tuple may fail to hash.
    return is_hashable_type(label) and not (
        isinstance(label, (complex, tuple))
        or is_numpy_complex(label)
        or cnp.is_timedelta64_object(label)
    )


cdef enum:
    # The codes that stand for no level. The kernels skip any code outside a feature's levels.
    GAP = -1
    UNSEEN = 0x7FFFFFFF
    DECLINED = -2


@cython.final
cdef class Levels:
    cdef readonly object name
    cdef readonly list values
    cdef public bint is_declared
    cdef readonly bint is_text
    cdef public object spellings  # where `_input/spellings.py` keeps its tallies of this text
    cdef dict codes  # by level, and by its key
    cdef dict texts_by_number  # such as "07" by 7
    # The first `n_folded` levels, by their `folded` form. `codes` has those that folding keeps.
    cdef dict by_folded
    cdef Py_ssize_t n_folded

    cpdef Py_ssize_t find(self, value) except -2
    cpdef Py_ssize_t add(self, value) except -2
    cpdef object twin_of(self, level)
    cdef Py_ssize_t find_or_decline(self, value, bint learning) except -3
    cdef Py_ssize_t find_level(self, level) except -2
    cdef Py_ssize_t code_of(self, level) except -2
    cdef Py_ssize_t append(self, level) except -2
    cdef int check_spelling(self, level) except -1
    cdef int check_kind(self, level) except -1
    cdef int check_booleans(self, list new) except -1
