# Carries a bad row's error from a thread of `prange` to the Python code that made the call.
#
# Numba drops that error, skips the thread's other iterations and returns as if all were well. But
# it first creates the exception, on the same thread, which it does not do for one that compiled
# code catches. So creating it leaves the message with the call, which raises it on returning.

from cpython.exc cimport PyErr_Clear
from cpython.ref cimport Py_INCREF, PyObject

from itertools import count

cdef extern from "Python.h" nogil:
    ctypedef struct Py_tss_t
    Py_tss_t* PyThread_tss_alloc()
    int PyThread_tss_create(Py_tss_t* key)
    int PyThread_tss_set(Py_tss_t* key, void* value)
    void* PyThread_tss_get(Py_tss_t* key)

# What compiled code holds beside the labels, in the order of FIELDS in numba.py.
cdef struct NumbaParts:
    void* score_row
    const void* model
    Py_ssize_t n_features, n_classes, call
    void* note_failure
    void* dropped_message

cdef object call_numbers = count(1)
# For each call, a list that is empty until an error leaves compiled code.
cdef dict messages_by_number = {}
# For each thread, the number of the call in which it last met a bad row.
cdef Py_tss_t* last_failed = PyThread_tss_alloc()
if last_failed == NULL or PyThread_tss_create(last_failed) != 0:
    raise MemoryError()


@cython.final
cdef class NumbaCall:
    """One passing of a predictor from Python to compiled code, which keeps this alive."""

    cdef readonly object predictor
    cdef NumbaParts parts

    def __cinit__(self, predictor):
        self.predictor, self.parts.call = predictor, next(call_numbers)
        self.parts.note_failure = <void*>note_failure
        self.parts.dropped_message = <void*>dropped_message
        messages_by_number[self.parts.call] = []

    def __dealloc__(self):
        messages_by_number.pop(self.parts.call, None)


class RowError(ValueError):
    """What compiled code raises, right after `note_failure`. It becomes a plain ValueError."""

    def __new__(cls, message):
        messages = messages_by_number.get(<Py_ssize_t>PyThread_tss_get(last_failed))
        if messages == []:
            messages.append(message)
        return ValueError(message)


cdef void note_failure(Py_ssize_t number) noexcept nogil:
    PyThread_tss_set(last_failed, <void*>number)


cdef PyObject* dropped_message(Py_ssize_t number) noexcept:
    """A new reference to the message that the call must raise, or NULL."""
    messages = messages_by_number.get(number)
    if not messages:
        return NULL
    PyErr_Clear()  # the calling thread may have run that row itself
    message = messages[0]
    Py_INCREF(message)
    return <PyObject*>message
