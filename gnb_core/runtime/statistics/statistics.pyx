"""A model's running statistics, and the one builder that turns them into a scorer."""

cimport cython
from libc.stdint cimport int32_t

from fastgnb._core.dispatch cimport learning
from interface.learning cimport ALL_CLASSES
from interface.tables cimport bin_of

from itertools import zip_longest

import numpy as np

cnp.import_array()

include "counts.pxi"
include "moments.pxi"
include "forgetting.pxi"
include "builder.pxi"

# The positions in `Moments.planes`.
WEIGHT, WEIGHT_LOW, MEAN, MEAN_LOW, VARIANCE = range(len(PLANES))

# No number of rows this light can take the total weight past its limit, even after they are
# divided by the pending decay.
cdef double HEAVIEST_ROW = 1e80
cdef double LEAST_PENDING_DECAY = 1e-200
HARMLESS_WEIGHT = HEAVIEST_ROW
# Decay stops before the heaviest class gets so light that the ratios would be lost.
cdef double LEAST_LEADING_WEIGHT = 1e-280


@cython.final
cdef class Statistics:
    """The weight of each class, its moments, and its counts by level. Nothing is smoothed.

    The caller keeps other threads away. Decay takes constant time, as it only changes two
    pending factors, by which new weights are divided. The properties give the true weights.
    """

    def __cinit__(self, Py_ssize_t n_classes, Py_ssize_t n_numeric, Py_ssize_t n_categorical,
                  Bins bins=None):
        cdef list sizes = [1] * n_categorical
        if bins is not None:
            sizes += [len(edges) + 2 for edges in bins.edges]
        self.weights = Counts.__new__(Counts, 1, n_classes)
        self.numeric = Moments.__new__(Moments, n_classes, n_numeric)
        self.counted = tuple([Counts.__new__(Counts, size, n_classes) for size in sizes])
        self.n_categorical, self.bins = n_categorical, bins
        self.moments_decay = self.counts_decay = 1
        self.is_float32 = True

    def __reduce__(self):
        shape = self.weights.n_classes, self.numeric.arrays.n_features, self.n_categorical
        return Statistics, (*shape, self.bins), (
            self.class_weights, self.moments, self.counts, self.n_rows, self.is_float32,
            self.has_decayed, self.round)

    def __setstate__(self, state):
        (self.weights, self.numeric, self.counted, self.n_rows, self.is_float32,
         self.has_decayed, self.round) = state

    @property
    def class_weights(self):
        self.open_moments()
        return self.weights

    @property
    def moments(self):
        self.open_moments()
        return self.numeric

    @property
    def counts(self):
        self.settle_counts()
        return self.counted

    def take_history(self, Statistics other not None):
        """Copy the other's count of rows and its flags, but none of its weights or moments."""
        self.n_rows, self.is_float32 = other.n_rows, other.is_float32
        self.has_decayed = other.has_decayed

    cdef void note_change(self, Py_ssize_t k) noexcept:
        if k != self.changed_class or k == ALL_CLASSES:
            self.changed_class, self.changed_since = k, self.version
        self.version += 1

    cdef void open_moments(self) noexcept:
        """Apply pending decay and drop what is cached, as the caller may change the weights."""
        self.settle_moments()
        self.note_change(ALL_CLASSES)
        self.known_total = 0

    cdef void settle_moments(self) noexcept:
        if self.moments_decay != 1:
            self.weights.scale(self.moments_decay)
            self.numeric.scale(self.moments_decay)
            self.moments_decay = 1

    cdef void settle_counts(self) noexcept:
        for counts in self.counted if self.counts_decay != 1 else ():
            (<Counts>counts).scale(self.counts_decay)
        self.counts_decay = 1

    cpdef double total_weight(self) noexcept:
        if self.known_total == 0:
            self.known_total = self.weights.total() * self.moments_decay
        return self.known_total

    def learn_numbers(self, numbers, Labels labels not None, bint skip_gaps, Py_ssize_t n_threads):
        """Add a block to the class weights and the moments.

        False if it has a value that is not allowed, which spoils the statistics.
        """
        self.open_moments()
        count_rows([self.weights], None, labels, n_threads)
        if isinstance(numbers, SparseBlock):
            is_fine = self.numeric.learn_sparse(numbers, labels, skip_gaps, n_threads)
        else:
            is_fine = self.numeric.learn(numbers, labels, skip_gaps, n_threads)
        return is_fine and learning.in_range(&self.numeric.arrays)

    cdef bint add_row(self, const double* numbers, const int32_t* codes, Py_ssize_t k,
                      double weight, bint skip_gaps) noexcept:
        """Add a row to class k, or change nothing and return false.

        `numbers` is zero-padded. A code is -1 for a gap.
        """
        cdef Py_ssize_t j, binned, code
        if not 0 < weight < HEAVIEST_ROW:
            return False
        for j in range(self.n_categorical):
            if codes[j] >= (<Counts>self.counted[j]).n_levels - 1:
                return False
        cdef double stored = weight / self.moments_decay
        if not learning.merge_row(numbers, stored, skip_gaps, &self.numeric.arrays, k):
            return False
        self.weights.add_to(0, k, stored, 0)
        for j in range(len(self.counted)):
            binned = j - self.n_categorical
            code = codes[j] if binned < 0 else bin_of(
                &self.bins.table, binned, numbers[self.bins.table.features[binned]])
            (<Counts>self.counted[j]).add_to(code + 1, k, weight / self.counts_decay, 0)
        self.known_total += weight if self.known_total else 0
        if self.round is not None:
            self.round.note_row(numbers)
        self.n_rows += 1
        self.note_change(k)
        return True

    def add(self, Statistics other not None, classes, list levels not None):
        """Merge in statistics of the same features. No interrupt can leave that half done.

        `classes` has the position here of each of the other's classes, and `levels` has that of
        each of its levels, for each categorical feature.
        """
        cdef Counts own
        for own, positions in zip(self.counted, levels):
            own.make_room_for(positions)
        self.join_rounds(other)
        self.moments.add(other.moments, classes)
        self.weights.add(other.weights, None, classes, 1)
        if other.total_weight() > HEAVIEST_ROW:
            self.settle_counts()
        for own, theirs, positions in zip_longest(self.counted, other.counts, levels):
            own.add(theirs, positions, classes, 1 / self.counts_decay)
        self.n_rows += other.n_rows
        self.is_float32 &= other.is_float32
        self.has_decayed |= other.has_decayed

    cdef int join_rounds(self, Statistics other) except -1:
        """Merge the rounds of decay. Where there is none, all rows count as being in this round."""
        if self.round is None and other.round is not None:
            self.round = DecayRound(
                other.round.old_weight, other.round.only_values, other.round.is_dead)
            self.round.note_moments(&self.numeric.arrays)
        elif other.round is not None:
            self.round.join(other.round)
        elif self.round is not None:
            self.round.note_moments(&other.numeric.arrays)
        return 0

    cdef bint is_round_over(self) noexcept:
        return self.round is not None and self.round.old_weight < NEGLIGIBLE * self.total_weight()

    cdef void end_round(self, double alpha) noexcept:
        cdef Py_ssize_t j, n_levels = 0, n_unseen = 0
        cdef double least = NEGLIGIBLE * min(alpha, self.total_weight()) / self.counts_decay
        for j in range(len(self.counted)):
            n_unseen += forget_levels(<Counts>self.counted[j], least) * (j < self.n_categorical)
            n_levels += (<Counts>self.counted[j]).n_levels - 1
        self.needs_compaction = 2 * n_unseen > n_levels
        self.round.restart(self.total_weight())

    cdef double limited(self, double factor) noexcept:
        """The factor, but not so small that the heaviest class falls under LEAST_LEADING_WEIGHT."""
        cdef double heaviest = 0
        cdef Py_ssize_t k
        if self.total_weight() * factor >= LEAST_LEADING_WEIGHT * self.weights.n_classes:
            return factor
        for k in range(self.weights.n_classes):
            heaviest = max(heaviest, self.weights.data[2 * k] * self.moments_decay)
        return max(factor, LEAST_LEADING_WEIGHT / max(heaviest, LEAST_LEADING_WEIGHT))

    cpdef int decay(self, double factor, double alpha) except -1:
        """Scale every weight by 0 < `factor` <= 1, and forget what has faded away."""
        if factor < 1 and self.round is None:
            self.round = DecayRound(
                self.total_weight(), np.full(self.numeric.arrays.n_features, NO_VALUE), 0)
        elif factor < 1 and self.is_round_over():
            self.end_round(alpha)
        factor = self.limited(factor)
        if min(self.moments_decay, self.counts_decay) * factor < LEAST_PENDING_DECAY:
            self.settle_moments()
            self.settle_counts()
        self.moments_decay *= factor
        self.counts_decay *= factor
        if factor < LEAST_PENDING_DECAY:
            self.settle_moments()
            self.settle_counts()
        self.known_total *= factor
        if self.round is not None:
            self.round.old_weight *= factor
        self.has_decayed = True
        self.note_change(ALL_CLASSES)
        return 0
