# What decay forgets, beyond scaling weights.
#
# A weight only ever fades. So a level that no longer comes would still count among the levels,
# and a feature that has turned constant would keep a trace of variance, which drags the cap on
# smoothing down. Decay therefore works in rounds. One ends when all that was learnt before it has
# become negligible.

cimport cython
from libc.math cimport INFINITY, NAN, fabs, isfinite, sqrt
from libc.string cimport memset

cimport interface.learning as planes

# The share of the model's weight, and of alpha, that counts as nothing.
cdef double NEGLIGIBLE = 1e-6

# What a numeric feature has been in a round: one of these two, or else its only value.
cdef double NO_VALUE = NAN
cdef double MANY_VALUES = INFINITY


cdef inline bint is_same_value(double a, double b) noexcept:
    cdef double error = planes.rounding_share(False) * fabs(a)
    if fabs(a) < planes.largest_whole(False):
        error = min(error, 1.0)
    return a == b or fabs(a - b) < error


@cython.final
cdef class DecayRound:
    """What is left of the rows before a round, and what each numeric feature has been since.

    A feature is dead from the end of a round in which it had one value, until it has another.
    """

    def __init__(self, double old_weight, only_values, is_dead):
        self.old_weight, self.n_features = old_weight, len(only_values)
        self.memory = new_buffer(2 * padded(self.n_features), True)
        self.values = start_of(self.memory)
        self.dead = self.values + padded(self.n_features)
        self.only_values[:], self.is_dead[:] = only_values, is_dead

    def __reduce__(self):
        return DecayRound, (self.old_weight, self.only_values, self.is_dead)

    @property
    def only_values(self):
        return view_of(self.memory, self.values, cnp.NPY_DOUBLE, (self.n_features,))

    @property
    def is_dead(self):
        """1 or 0 for each feature."""
        return view_of(self.memory, self.dead, cnp.NPY_DOUBLE, (self.n_features,))

    cdef inline bint note(self, Py_ssize_t j, double value) noexcept:
        """Join a value or a gap to what feature j has been, and say if it has now had many."""
        if value == value and not is_same_value(value, self.values[j]):
            self.values[j] = value if self.values[j] != self.values[j] else MANY_VALUES
            self.dead[j] = 0
        return self.values[j] == MANY_VALUES

    cdef void note_row(self, const double* row) noexcept:
        cdef Py_ssize_t j, n_varied = 0
        if not self.have_all_varied:
            for j in range(self.n_features):
                n_varied += self.note(j, row[j])
            self.have_all_varied = n_varied == self.n_features

    cdef void note_moments(self, const MomentArrays* moments) noexcept:
        """`note_row` for all the rows behind some moments."""
        cdef Py_ssize_t j, k, width = moments.width
        cdef const double* own
        cdef double mean, spread
        for k in range(moments.n_classes):
            own = moments.planes + k * planes.N_PLANES * width
            for j in range(moments.n_features):
                if own[planes.WEIGHT * width + j] > 0:
                    mean = own[planes.MEAN * width + j]
                    spread = sqrt(own[planes.VARIANCE * width + j])
                    self.note(j, mean if is_same_value(mean, mean + spread) else MANY_VALUES)

    cdef void join(self, DecayRound other) noexcept:
        cdef Py_ssize_t j
        self.old_weight += other.old_weight
        self.note_row(other.values)
        for j in range(self.n_features):
            self.dead[j] *= other.dead[j]

    cdef void restart(self, double total_weight) noexcept:
        cdef Py_ssize_t j
        self.old_weight, self.have_all_varied = total_weight, False
        for j in range(self.n_features):
            self.dead[j] = isfinite(self.values[j])
            self.values[j] = self.values[j] if self.dead[j] else NO_VALUE


cdef Py_ssize_t forget_levels(Counts counts, double least) noexcept:
    """Take all weight from the levels that have less than this. Returns how many have none."""
    cdef Py_ssize_t level, n_unseen = 0, size = 2 * counts.n_classes
    for level in range(counts.n_levels):
        if weight_on(counts, level) < least:
            memset(counts.data + level * size, 0, size * sizeof(double))
            n_unseen += level > 0
    counts.totals = None
    return n_unseen
