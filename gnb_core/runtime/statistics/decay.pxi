# Decay in constant time, however large the model is.
#
# A weight's true value is
#
#     stored weight * factor * EPOCH_FACTOR ** (epoch - the weight's stamp).
#
# Decay only changes `factor`, and a new row's weight is divided by it. Before that could overflow,
# an exact power of two moves from `factor` into `epoch`. A weight catches up with the epochs when
# a row is next added to it.

cimport cython
cimport numpy as cnp
from libc.math cimport ldexp

from fastgnb._core.dispatch cimport learning

cdef enum:
    EPOCH_BITS = 256
    # After so many epochs, any weight has fallen to the floor.
    EPOCHS_TO_FLOOR = 8
    # The factor for more epochs at once would underflow.
    EPOCHS_AT_ONCE = 3
    LAST_EPOCH = 1 << 30

cdef double EPOCH_FACTOR = ldexp(1, -EPOCH_BITS)
# Decay stops before the heaviest class gets so light that the ratios would be lost.
cdef double LEAST_LEADING_WEIGHT = 1e-280


cdef inline double advance(int32_t* stamp, int32_t epoch) noexcept:
    """Move a stamp towards `epoch`, and return the factor that its weight needs for that."""
    cdef int32_t n = min(epoch - stamp[0], <int32_t>EPOCHS_AT_ONCE)
    if epoch - stamp[0] >= EPOCHS_TO_FLOOR:
        stamp[0] = epoch
        return 0
    stamp[0] += n
    return ldexp(1, -EPOCH_BITS * n)


cdef cnp.ndarray new_stamps(Counts counts):
    cdef cnp.npy_intp n_cells = counts.n_levels * counts.n_classes
    return cnp.PyArray_ZEROS(1, &n_cells, cnp.NPY_INT32, 0)


cdef inline int32_t* stamp_at(cnp.ndarray stamps, Py_ssize_t cell) noexcept:
    return <int32_t*>cnp.PyArray_DATA(stamps) + cell


cdef inline void catch_up_cell(
    Counts counts, cnp.ndarray stamps, Py_ssize_t cell, int32_t epoch
) noexcept:
    cdef int32_t* stamp = stamp_at(stamps, cell)
    while stamp[0] < epoch:
        scale_weight(counts.data + 2 * cell, advance(stamp, epoch))


@cython.final
cdef class PendingDecay:
    """The decay that a model's stored weights have yet to take."""

    def __cinit__(self, Counts class_weights, Moments moments, tuple counts):
        self.class_weights, self.moments, self.counts = class_weights, moments, counts
        self.factor = 1

    cdef void defer(self, double factor) noexcept:
        """Scale every true weight by 0 < `factor` <= 1."""
        cdef Py_ssize_t k
        for k in range(self.class_weights.n_classes if self.heaviest == 0 else 0):
            self.heaviest = max(self.heaviest, self.class_weights.data[2 * k])
        if self.heaviest * factor < LEAST_LEADING_WEIGHT:
            factor = LEAST_LEADING_WEIGHT / max(self.heaviest, LEAST_LEADING_WEIGHT)
        self.heaviest *= factor
        if self.factor * factor < EPOCH_FACTOR and not self.make_stamps():
            self.apply()
            self.factor = factor
            self.apply()
            return
        while self.factor * factor < EPOCH_FACTOR:
            factor /= EPOCH_FACTOR
            self.epoch += 1
        self.factor *= factor

    cdef bint make_stamps(self) noexcept:
        """Get ready for another epoch, if that is possible."""
        if self.stamps is None:
            try:
                self.stamps = [new_stamps(self.class_weights)]
                for counts in self.counts:
                    self.stamps.append(new_stamps(counts))
            except MemoryError:
                self.stamps = None
                return False
        return self.epoch < LAST_EPOCH

    cdef void catch_up_row(self, Py_ssize_t k, const int32_t* codes) noexcept:
        """Bring the weights that a row of class k adds to into the current epoch."""
        cdef Py_ssize_t j, cell
        self.catch_up_class(k)
        for j in range(len(self.counts)):
            cell = codes[j] * self.class_weights.n_classes + k
            if cell >= cnp.PyArray_DIM(<cnp.ndarray>self.stamps[1 + j], 0):
                # The level is newer than the stamps.
                self.apply()
                return
            if codes[j] >= 0:
                catch_up_cell(
                    <Counts>self.counts[j], <cnp.ndarray>self.stamps[1 + j], cell, self.epoch)

    cdef void catch_up_class(self, Py_ssize_t k) noexcept:
        cdef int32_t* stamp = stamp_at(<cnp.ndarray>self.stamps[0], k)
        cdef double factor
        while stamp[0] < self.epoch:
            factor = advance(stamp, self.epoch)
            scale_weight(self.class_weights.data + 2 * k, factor)
            learning.scale_class(&self.moments.arrays, k, factor)

    cdef void apply(self) noexcept:
        """Store the true weights. The caller may then change them."""
        cdef Py_ssize_t j, k, cell
        cdef Counts counts
        cdef cnp.ndarray stamps
        self.heaviest = 0
        if self.factor == 1 and self.epoch == 0:
            return
        for k in range(self.class_weights.n_classes if self.epoch else 0):
            self.catch_up_class(k)
        self.class_weights.scale(self.factor)
        self.moments.scale(self.factor)
        for j in range(len(self.counts)):
            counts = <Counts>self.counts[j]
            if self.epoch:
                stamps = <cnp.ndarray>self.stamps[1 + j]
                for cell in range(cnp.PyArray_DIM(stamps, 0)):
                    catch_up_cell(counts, stamps, cell, self.epoch)
            counts.scale(self.factor)
        self.factor, self.epoch, self.stamps = 1, 0, None
