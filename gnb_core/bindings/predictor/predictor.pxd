cimport cython
cimport numpy as cnp
from libc.stdint cimport int32_t

from fastgnb._core.c_interface cimport fastgnb_predictor
from fastgnb._core.scorer cimport Scorer
from interface.scoring cimport Coefficients


cdef struct Pool:
    double* buffers  # (n_buffers, stride); each starts with a cache line for its lock
    Py_ssize_t n_buffers
    Py_ssize_t stride


@cython.final
cdef class ScratchPool:
    cdef Pool pool
    cdef cnp.ndarray memory


cdef double* borrow(const Pool* pool) noexcept nogil
cdef void give_back(double* scratch) noexcept nogil


cdef enum Reading:
    AS_NUMBER
    AS_GAP  # whatever the value
    LEVEL_BY_VALUE
    LEVEL_BY_POSITION

# How one value of a row becomes a number or a level's code.
cdef struct FeatureReader:
    Reading reading
    Py_ssize_t n_levels
    const double* values  # (n_levels,), ascending; for LEVEL_BY_VALUE
    const int32_t* codes  # (n_levels,)

cdef struct RowModel:
    fastgnb_predictor interface  # first, so that a pointer to it is a pointer to the whole
    const Coefficients* coefficients
    const FeatureReader* readers  # (n_features,); NULL if all are AS_NUMBER
    const char* indices  # 0, 1, 2, ... as Py_ssize_t
    Py_ssize_t n_kernel_scratch
    const Pool* pool  # NULL if the scratch fits on the stack


@cython.final
cdef class RowScorer:
    cdef RowModel model
    cdef Scorer scorer
    cdef list kept  # what `model` points into

    cdef void* keep(self, array) except? NULL
    cdef const FeatureReader* readers_for(self, list readings) except NULL


cdef Py_ssize_t score_row(
    const RowModel* model, const char* x, Py_ssize_t n, Py_ssize_t stride, Py_ssize_t kind,
    char* out, Py_ssize_t n_out, Py_ssize_t out_item_size,
) noexcept nogil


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
