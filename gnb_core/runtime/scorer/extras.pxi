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
    # Short runs of features have tighter error bounds, which only probabilities repay.
    LABEL_RUN = 64
    PROBA_RUN = 16
    # The kernels round a whole window of features at a time.
    INT16_RUN = 64


@cython.final
cdef class Extra:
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


cdef const GapCoefficients* gaps_for(const Coefficients* model, dict extras) except NULL:
    cdef Py_ssize_t n_classes = model.gaussians.n_classes, width = model.gaussians.width
    cdef Extra extra = extras.get("gaps")
    if extra is None:
        extra = Extra()
        extra.gaps.log_term = extra.zeros(n_classes * width)
        extra.gaps.base = extra.zeros(padded(n_classes))
        scoring.prepare_gaps(model, &extra.gaps, extra.zeros(width))
        extra = extras.setdefault("gaps", extra)
    return &extra.gaps


cdef const SparseCoefficients* sparse_for(const Coefficients* model, dict extras) except NULL:
    cdef Py_ssize_t n_features = model.gaussians.n_features
    cdef Py_ssize_t stride = padded(model.gaussians.n_classes)
    cdef Extra extra = extras.get("sparse")
    if extra is None:
        extra = Extra()
        extra.sparse.zero_row = extra.zeros(2 * stride)
        extra.sparse.by_feature = extra.zeros(n_features * N_SPARSE_PLANES * stride)
        extra.sparse.distant = <Py_ssize_t*>extra.zeros(n_features, sizeof(Py_ssize_t))
        with nogil:
            scoring.prepare_sparse(model, &extra.sparse)
        extra = extras.setdefault("sparse", extra)
    return &extra.sparse


cdef bint expects_zeros(const Coefficients* model, dict extras) except -1:
    """Whether the model seems to have learnt from rows that are mostly zeros."""
    if "zeros" not in extras:
        extras["zeros"] = scoring.has_zero_means(model)
    return extras["zeros"]


cdef const Screen* screen_for(
    const Coefficients* model, dict extras, Mode mode, bint in_int16
) except? NULL:
    """The screen for labels or for probabilities; NULL if the model does not suit one."""
    cdef Py_ssize_t n_classes = model.gaussians.n_classes, width = model.gaussians.width
    cdef Py_ssize_t run = INT16_RUN if in_int16 else LABEL_RUN if mode == LABEL else PROBA_RUN
    cdef Py_ssize_t size = n_spans(run, width) * n_classes * run
    cdef bint is_usable
    cdef Extra extra
    if not scoring.suits_screen(model, mode, in_int16):
        return NULL
    key = "screen", run, in_int16
    if key not in extras:
        extra = Extra()
        extra.screen.run = run
        extra.screen.centre = extra.zeros(width)
        extra.screen.scale = extra.zeros(width)
        extra.screen.reference = extra.zeros(width)
        extra.screen.zeros = <float*>extra.zeros(n_classes, sizeof(float))
        extra.screen.classes = <ScreenClass*>extra.zeros(n_classes, sizeof(ScreenClass))
        if in_int16:
            extra.screen.pairs = <uint32_t*>extra.zeros(size, sizeof(uint32_t))
            extra.screen.steps = <float*>extra.zeros(size // run, sizeof(float))
        else:
            extra.screen.quadratic = <float*>extra.zeros(size, sizeof(float))
            extra.screen.linear = <float*>extra.zeros(size, sizeof(float))
        with nogil:
            is_usable = scoring.prepare_screen(model, &extra.screen)
        extras.setdefault(key, extra if is_usable else None)
    extra = extras[key]
    return NULL if extra is None else &extra.screen
