# Coefficients that only some calls need. They are made on first use, and kept in a scorer's dict.
#
# Threads may each make the same ones; then all use whichever got into the dict first.

cimport cython
cimport numpy as cnp
from libc.stdint cimport uint32_t

from fastgnb._core.dispatch cimport scoring
from fastgnb._core.memory cimport new_buffer, start_of
from fastgnb._core.threads cimport n_spans
from interface.scoring cimport LABEL, N_SPARSE_PLANES, ScreenClass
from interface.tables cimport padded

cdef enum:
    # Short segments of features have tighter error bounds, which only probabilities repay.
    LABEL_SEGMENT = 64
    PROBA_SEGMENT = 16
    # The kernels round a whole window of features at a time.
    INT16_SEGMENT = 64


@cython.final
cdef class Cached:
    """One of these kinds of coefficients, and the owner of its arrays."""

    cdef GapCoefficients gaps
    cdef SparseCoefficients sparse
    cdef Screen screen
    cdef list arrays

    def __init__(self):
        self.arrays = []

    cdef double* zeros(self, Py_ssize_t n, size_t item_size=sizeof(double)) except NULL:
        cdef cnp.ndarray array = new_buffer(n_spans(sizeof(double), n * item_size), True)
        self.arrays.append(array)
        return start_of(array)


cdef const GapCoefficients* gaps_for(const Coefficients* model, dict cache) except NULL:
    cdef Py_ssize_t n_classes = model.gaussians.n_classes, width = model.gaussians.width
    cdef Cached cached = cache.get("gaps")
    if cached is None:
        cached = Cached()
        cached.gaps.log_term = cached.zeros(n_classes * width)
        cached.gaps.base = cached.zeros(padded(n_classes))
        scoring.prepare_gaps(model, &cached.gaps, cached.zeros(width))
        cached = cache.setdefault("gaps", cached)
    return &cached.gaps


cdef const SparseCoefficients* sparse_for(const Coefficients* model, dict cache) except NULL:
    cdef Py_ssize_t n_features = model.gaussians.n_features
    cdef Py_ssize_t stride = padded(model.gaussians.n_classes)
    cdef Cached cached = cache.get("sparse")
    if cached is None:
        cached = Cached()
        cached.sparse.zero_row = cached.zeros(2 * stride)
        cached.sparse.by_feature = cached.zeros(n_features * N_SPARSE_PLANES * stride)
        cached.sparse.distant = <Py_ssize_t*>cached.zeros(n_features, sizeof(Py_ssize_t))
        with nogil:
            scoring.prepare_sparse(model, &cached.sparse)
        cached = cache.setdefault("sparse", cached)
    return &cached.sparse


cdef bint expects_zeros(const Coefficients* model, dict cache) except -1:
    """Whether the model seems to have learnt from rows that are mostly zeros."""
    if "zeros" not in cache:
        cache["zeros"] = scoring.has_zero_means(model)
    return cache["zeros"]


cdef const Screen* screen_for(
    const Coefficients* model, dict cache, Mode mode, bint in_int16
) except? NULL:
    """The screen for labels or for probabilities; NULL if the model does not suit one."""
    cdef Py_ssize_t n_classes = model.gaussians.n_classes, width = model.gaussians.width
    cdef Py_ssize_t segment = (
        INT16_SEGMENT if in_int16 else LABEL_SEGMENT if mode == LABEL else PROBA_SEGMENT)
    cdef Py_ssize_t size = n_spans(segment, width) * n_classes * segment
    cdef bint is_usable
    cdef Cached cached
    if not scoring.suits_screen(model, mode, in_int16):
        return NULL
    key = "screen", segment, in_int16
    if key not in cache:
        cached = Cached()
        cached.screen.segment = segment
        cached.screen.centre = cached.zeros(width)
        cached.screen.scale = cached.zeros(width)
        cached.screen.scale_squared = cached.zeros(width)
        cached.screen.zeros = <float*>cached.zeros(n_classes, sizeof(float))
        cached.screen.classes = <ScreenClass*>cached.zeros(n_classes, sizeof(ScreenClass))
        if in_int16:
            cached.screen.int16_pairs = <uint32_t*>cached.zeros(size, sizeof(uint32_t))
            cached.screen.steps = <float*>cached.zeros(size // segment, sizeof(float))
        else:
            cached.screen.quadratic = <float*>cached.zeros(size, sizeof(float))
            cached.screen.linear = <float*>cached.zeros(size, sizeof(float))
        with nogil:
            is_usable = scoring.prepare_screen(model, &cached.screen)
        cache.setdefault(key, cached if is_usable else None)
    cached = cache[key]
    return NULL if cached is None else &cached.screen
