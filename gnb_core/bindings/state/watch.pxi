# Noticing that a user changed an attribute or a parameter, in place or by assignment.

cimport cython
from cpython.dict cimport PyDict_Next
from cpython.object cimport PyObject_GenericGetDict
from cpython.ref cimport PyObject
from libc.string cimport memcmp

from fastgnb._core.memory cimport has_references

from numbers import Number


@cython.final
cdef class Watch:
    """An array that the user may write into, and a copy of what it held."""

    def __init__(self, cnp.ndarray array not None):
        self.array, self.copy = array, array.copy()

    def __eq__(self, other):
        return other is self.array and self.is_unchanged()

    cpdef bint is_unchanged(self) except -1:
        if not cnp.PyArray_SAMESHAPE(self.array, self.copy) or (
            cnp.PyArray_DESCR(self.array) != cnp.PyArray_DESCR(self.copy)
        ):
            return False
        if not cnp.PyArray_IS_C_CONTIGUOUS(self.array):
            return self.array.tobytes() == self.copy.tobytes()
        return memcmp(cnp.PyArray_DATA(self.array), cnp.PyArray_DATA(self.copy),
                      cnp.PyArray_NBYTES(self.copy)) == 0

    cpdef bint is_abandoned(self) noexcept:
        """Whether only this watch and the state's attributes hold the array. A view would too."""
        return (has_references(<PyObject*>self.array, 2)
                and cnp.PyArray_CHKFLAGS(self.array, cnp.NPY_ARRAY_OWNDATA))


cdef object UNCOMPARABLE = object()


cdef object plain_copy(value):
    """A deep copy of built-in containers of numbers, text and arrays, or else UNCOMPARABLE."""
    if cnp.PyArray_CheckExact(value):
        return Watch(value)
    # Cython loses an error from a class that is not built in, such as Ctrl-C, inside a tuple.
    if value is None or isinstance(value, (str, float)) or isinstance(value, Number):
        return value
    if type(value) not in (list, tuple, dict):
        return UNCOMPARABLE
    items = [plain_copy(item) for item in (value.values() if type(value) is dict else value)]
    if any([item is UNCOMPARABLE for item in items]):
        return UNCOMPARABLE
    return dict(zip(value, items)) if type(value) is dict else type(value)(items)


cdef bint are_plain_attributes(estimator, names) except -1:
    """Whether it has these attributes in its dict, and its class does not compute them."""
    cls, attributes = type(estimator), vars(estimator)
    return cls.__getattribute__ is object.__getattribute__ and all([
        name in attributes and plain_copy(getattr(cls, name, None)) is not UNCOMPARABLE
        for name in names
    ])


@cython.final
cdef class Parameters:
    """The parameters that some settings were checked from, so as not to check them again."""

    def __init__(self, estimator, dict given not None, settings):
        if are_plain_attributes(estimator, given):
            self.plain_class = type(estimator)
            given = {name: given[name] for name in tuple(vars(estimator)) if name in given}
        self.names, self.values, self.settings = tuple(given), tuple(given.values()), settings
        self.containers, self.is_comparable = [], True
        for value in self.values:
            if (copy := plain_copy(value)) is UNCOMPARABLE:
                self.is_comparable = False
            elif copy is not value:
                self.containers.append((value, copy))

    @property
    def are_immutable(self):
        return self.is_comparable and not self.containers

    cpdef bint are_those_of(self, estimator) except -1:
        """Whether the estimator certainly still has these parameters."""
        cdef Py_ssize_t i
        if not (type(estimator) is self.plain_class and self.are_in_dict_of(estimator)):
            for i in range(len(self.names)):
                if getattr(estimator, <str>self.names[i]) is not self.values[i]:
                    return False
        try:
            for value, copy in self.containers:
                if not copy == value:
                    return False
        except ValueError:  # an array has taken the place of a list
            return False
        return self.is_comparable

    cdef bint are_in_dict_of(self, estimator) except -1:
        """One pass over its attributes. Looking each one up is a third of a short row's update."""
        cdef Py_ssize_t position = 0, i = 0
        cdef PyObject* name
        cdef PyObject* value
        attributes = PyObject_GenericGetDict(estimator, NULL)
        with cython.critical_section(attributes):
            while i < len(self.names) and PyDict_Next(attributes, &position, &name, &value):
                i += name == <PyObject*>self.names[i] and value == <PyObject*>self.values[i]
        return i == len(self.names)
