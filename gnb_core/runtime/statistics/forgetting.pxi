# What decay forgets, beyond scaling weights.
#
# A weight only ever fades, so a level that no longer comes would still count among the levels,
# and a feature that has turned constant would keep a trace of variance that tells classes apart.
# So decay works in rounds. One ends when all that was learnt before it has become negligible.

from libc.math cimport INFINITY, NAN, isfinite
from libc.string cimport memset

cimport interface.learning as planes

# The share of the model's weight, and of alpha, that counts as nothing.
cdef double NEGLIGIBLE = 1e-6

# What a numeric feature has been in a round: one of these two, or else its only value.
cdef double NO_VALUE = NAN
cdef double MANY_VALUES = INFINITY


cdef inline double joined_values(double a, double b) noexcept:
    return b if a != a else a if a == b or b != b else MANY_VALUES


cdef bint note_values(double* only_values, const double* row, Py_ssize_t n) noexcept:
    """Join a row to what each feature has been, and say if all have now had many values."""
    cdef Py_ssize_t j, n_varied = 0
    for j in range(n):
        only_values[j] = joined_values(only_values[j], row[j])
        n_varied += only_values[j] == MANY_VALUES
    return n_varied == n


cdef inline double* plane_of(const MomentArrays* moments, Py_ssize_t k, int plane) noexcept:
    return moments.planes + (k * planes.N_PLANES + plane) * moments.width


cdef void note_moments(double* only_values, const MomentArrays* moments) noexcept:
    """`note_values` for all the rows behind some moments."""
    cdef Py_ssize_t j, k
    for k in range(moments.n_classes):
        for j in range(moments.n_features):
            if plane_of(moments, k, planes.VARIANCE)[j] > 0:
                only_values[j] = MANY_VALUES
            elif plane_of(moments, k, planes.WEIGHT)[j] > 0:
                only_values[j] = joined_values(only_values[j], plane_of(moments, k, planes.MEAN)[j])


cdef void forget_variation(MomentArrays* moments, const double* only_values) noexcept:
    """Make each feature that had only one value constant in all classes."""
    cdef Py_ssize_t j, k
    for j in range(moments.n_features):
        for k in range(moments.n_classes if isfinite(only_values[j]) else 0):
            if plane_of(moments, k, planes.WEIGHT)[j] > 0:
                plane_of(moments, k, planes.MEAN)[j] = only_values[j]
                plane_of(moments, k, planes.MEAN_LOW)[j] = 0
                plane_of(moments, k, planes.VARIANCE)[j] = 0


cdef Py_ssize_t forget_levels(Counts counts, double least) noexcept:
    """Take all weight from the levels that have less than this. Returns how many have none."""
    cdef Py_ssize_t level, k, n_unseen = 0
    cdef double* pairs
    cdef double weight
    for level in range(counts.n_levels):
        pairs, weight = counts.data + 2 * level * counts.n_classes, 0
        for k in range(counts.n_classes):
            weight += pairs[2 * k]
        if weight < least:
            memset(pairs, 0, 2 * counts.n_classes * sizeof(double))
            n_unseen += level > 0
    counts.totals = None
    return n_unseen
