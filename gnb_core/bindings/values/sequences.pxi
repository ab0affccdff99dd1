# From Python's own lists and numbers to arrays.

cimport cython
cimport numpy as cnp
from cpython.ref cimport Py_INCREF, PyObject
from cpython.sequence cimport PySequence_Fast_GET_ITEM, PySequence_Fast_GET_SIZE

import numpy as np


cdef inline bint read_list(row, double* out, Py_ssize_t n) except -1:
    """Read a list or tuple of n plain numbers, or decline."""
    cdef Py_ssize_t j
    # Under the lock the items can be borrowed. Counting references would write to each.
    with cython.critical_section(row):
        for j in range(n):
            # The `__float__` of a subclass may change the list.
            if PySequence_Fast_GET_SIZE(row) != n:
                return False
            if not read_number(<object>PySequence_Fast_GET_ITEM(row, j), out + j):
                return False
    return True


def matrix_from_lists(rows):
    """A float64 matrix from equally long lists of plain numbers, or None."""
    if not is_sequence(rows) or len(rows) == 0 or not is_sequence(rows[0]) or len(rows[0]) == 0:
        return None
    cdef cnp.npy_intp[2] shape = [len(rows), len(rows[0])]
    cdef cnp.ndarray matrix = cnp.PyArray_EMPTY(2, shape, cnp.NPY_DOUBLE, 0)
    cdef double* out = <double*>cnp.PyArray_DATA(matrix)
    cdef Py_ssize_t i = 0
    # The count is checked as the loop goes, since another thread may change the list.
    for row in rows:
        if i == shape[0] or not (is_sequence(row) and read_list(row, out + i * shape[1], shape[1])):
            return None
        i += 1
    return matrix if i == shape[0] else None


def as_objects(values):
    """A vector of a list's or tuple's items, whatever they are. Quicker than `np.fromiter`."""
    cdef cnp.npy_intp i = 0, n = len(values)
    cdef cnp.ndarray vector = cnp.PyArray_SimpleNew(1, &n, cnp.NPY_OBJECT)  # of null pointers
    cdef PyObject** items = <PyObject**>cnp.PyArray_DATA(vector)
    for value in values:
        if i == n:
            break
        items[i] = <PyObject*>value
        Py_INCREF(value)
        i += 1
    return vector


def read_numbers(cnp.ndarray objects not None):
    """A float64 vector of the plain numbers among some objects, and the indices of all others."""
    cdef Py_ssize_t i = 0
    cdef list others = []
    cdef cnp.npy_intp size = cnp.PyArray_SIZE(objects)
    cdef cnp.ndarray numbers = cnp.PyArray_EMPTY(1, &size, cnp.NPY_DOUBLE, 0)
    cdef double* out = <double*>cnp.PyArray_DATA(numbers)
    for value in cnp.PyArray_ToList(cnp.PyArray_Ravel(objects, cnp.NPY_CORDER)):
        if not read_number(value, &out[i]):
            others.append(i)
        i += 1
    return numbers, others
