# Noticing that a user changed a parameter, in place or by assignment.

cimport cython
cimport numpy as cnp
from cpython.object cimport PyObject_GetAttr

from numbers import Number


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


@cython.final
cdef class CheckedParameters:
    """The parameters that some settings were checked from, so as not to check them again."""

    cdef tuple names, values
    cdef list containers  # (value, copy), for each that can change in place
    cdef bint is_comparable
    cdef readonly object settings

    def __init__(self, dict given not None, settings):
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
        for i in range(len(self.names)):
            if PyObject_GetAttr(estimator, self.names[i]) is not self.values[i]:
                return False
        return self.is_comparable and (not self.containers or self.are_containers_unchanged())

    cdef bint are_containers_unchanged(self) except -1:
        try:
            for value, copy in self.containers:
                if not copy == value:
                    return False
        except ValueError:  # an array has taken the place of a list
            return False
        return True
