# Noticing that a user changed a parameter, in place or by assignment.

cimport cython
cimport numpy as cnp
from cpython.dict cimport PyDict_Next
from cpython.object cimport PyObject, PyObject_GenericGetDict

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


cdef bint are_plain_attributes(estimator, names) except -1:
    """Whether it has these attributes in its dict, and its class does not compute them."""
    cls, attributes = type(estimator), vars(estimator)
    return cls.__getattribute__ is object.__getattribute__ and all([
        name in attributes and plain_copy(getattr(cls, name, None)) is not UNCOMPARABLE
        for name in names
    ])


@cython.final
cdef class CheckedParameters:
    """The parameters that some settings were checked from, so as not to check them again."""

    cdef tuple names, values
    cdef list containers  # (value, copy), for each that can change in place
    cdef bint is_comparable
    cdef object plain_class  # the estimator's, if it keeps them in its dict, in this order
    cdef readonly object settings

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
        """One pass over its dict. Looking each name up would add 20% to a short row's update."""
        cdef Py_ssize_t position = 0, i = 0
        cdef PyObject* name
        cdef PyObject* value
        attributes = PyObject_GenericGetDict(estimator, NULL)
        with cython.critical_section(attributes):
            while i < len(self.names) and PyDict_Next(attributes, &position, &name, &value):
                i += name == <PyObject*>self.names[i] and value == <PyObject*>self.values[i]
        return i == len(self.names)
