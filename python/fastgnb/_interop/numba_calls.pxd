cimport cython

# What compiled code holds beside the labels, in the order of FIELDS in numba.py.
cdef struct Parts:
    void* score_row
    const void* model
    Py_ssize_t n_features, n_classes, call
    void* note_failure
    void* dropped_message


@cython.final
cdef class Call:
    cdef readonly object predictor
    cdef Parts parts
