cimport cython
cimport numpy as cnp
from libc.float cimport DBL_MIN
from libc.stdint cimport int32_t

from fastgnb._core.blocks cimport DenseBlock, Labels
from fastgnb._core.scorer cimport Bins, Calibration, LevelCosts, Priors, Scorer
from interface.learning cimport MomentArrays, Smoothing
from interface.tables cimport Span


@cython.final
cdef class Counts:
    cdef readonly Py_ssize_t n_levels, n_classes
    cdef double* data  # (n_levels, n_classes, 2): each weight's high and low part
    cdef cnp.ndarray memory  # may have room for more levels
    # Once `sum_up` has made them, these two follow each `add_to`.
    cdef Counts totals  # over all levels but the gap; None when out of date
    cdef Py_ssize_t n_seen  # how many of those levels have weight

    cdef void add_to(self, Py_ssize_t level, Py_ssize_t k, double high, double low) noexcept
    cdef bint is_seen(self, Py_ssize_t level) noexcept
    cdef int sum_up(self) except -1
    cdef void scale(self, double factor) noexcept
    cpdef double total(self) noexcept
    cpdef int extend(self, Py_ssize_t n_levels) except -1
    cdef int make_room_for(self, const Py_ssize_t[::1] codes) except -1
    cdef int add(self, Counts part, const Py_ssize_t[::1] codes, const Py_ssize_t[::1] classes,
                 double factor) except -1


cdef inline double weight_on(Counts counts, Py_ssize_t level) noexcept:
    """All classes' weight on a level."""
    cdef double weight = 0
    cdef Py_ssize_t k
    for k in range(counts.n_classes):
        weight += counts.data[2 * (level * counts.n_classes + k)]
    return weight


cdef inline void add_weight(double* pair, double high, double low) noexcept nogil:
    """Add to a high and a low part. The low part keeps what the sum rounds away.

    That error is found exactly, by the 2Sum algorithm (en.wikipedia.org/wiki/2Sum).
    """
    cdef double total = pair[0] + high, from_high = total - pair[0]
    low += pair[1] + ((pair[0] - (total - from_high)) + (high - from_high))
    pair[0] = total + low
    pair[1] = low - (pair[0] - total)


cdef inline void scale_weight(double* pair, double factor) noexcept nogil:
    """Scale a high and a low part, but never down to 0: what was seen stays seen."""
    cdef double weight = pair[0] * factor
    pair[1] = pair[1] * factor if weight > DBL_MIN else 0
    pair[0] = max(weight, min(pair[0], DBL_MIN))


@cython.final
cdef class Moments:
    cdef MomentArrays arrays
    cdef cnp.ndarray memory

    cpdef void scale(self, double factor) noexcept
    cpdef bint learn(self, DenseBlock block, Labels labels, bint skip_gaps,
                     Py_ssize_t n_threads) except -1
    cdef int check_fit(self, Py_ssize_t n_features, const Py_ssize_t* classes, Py_ssize_t n_classes,
                       bint lengths_agree) except -1


@cython.final
cdef class DecayRound:
    cdef readonly double old_weight
    cdef Py_ssize_t n_features
    cdef double* values
    cdef double* dead  # padded
    cdef bint have_all_varied
    cdef cnp.ndarray memory

    cdef inline bint note(self, Py_ssize_t j, double value) noexcept
    cdef void note_row(self, const double* row) noexcept
    cdef void note_moments(self, const MomentArrays* moments) noexcept
    cdef void join(self, DecayRound other) noexcept
    cdef void restart(self, double total_weight) noexcept


@cython.final
cdef class Statistics:
    cdef Counts weights  # of the classes
    cdef Moments numeric
    cdef tuple counted  # a Counts for each categorical feature, and then for each binned one
    cdef readonly Bins bins  # or None
    cdef Py_ssize_t n_categorical
    cdef public Py_ssize_t n_rows
    cdef public bint is_float32  # all training data was float32 or float16
    cdef public bint has_decayed
    # What the stored weights have yet to be multiplied by. The first covers `weights` too.
    cdef double moments_decay, counts_decay
    cdef double known_total  # the true weight of all classes; 0 until it is needed
    cdef public DecayRound round  # None before the first decay
    cdef readonly bint needs_compaction  # most levels are forgotten, and only take up memory
    # Since version `changed_since`, only `changed_class` has changed. It may be ALL_CLASSES.
    cdef size_t version, changed_since
    cdef Py_ssize_t changed_class

    cdef void note_change(self, Py_ssize_t k) noexcept
    cdef void open_moments(self) noexcept
    cdef void settle_moments(self) noexcept
    cdef void settle_counts(self) noexcept
    cpdef double total_weight(self) noexcept
    cdef bint add_row(self, const double* numbers, const int32_t* codes, Py_ssize_t k,
                      double weight, bint skip_gaps) noexcept
    cdef int join_rounds(self, Statistics other) except -1
    cdef bint is_round_over(self) noexcept
    cdef void end_round(self, double alpha) noexcept
    cdef double limited(self, double factor) noexcept
    cpdef int decay(self, double factor, double alpha) except -1


@cython.final
cdef class ScorerBuilder:
    cdef Statistics statistics
    cdef const double[::1] given_priors
    cdef Calibration calibration
    cdef Smoothing smoothing
    cdef double alpha
    cdef bint skip_gaps, learn_gaps, is_proportional, counts_rounding
    cdef Bins bins  # or None
    cdef cnp.ndarray gaussian_weights  # padded; None if all are 1
    cdef cnp.ndarray bounds  # padded, or None
    cdef const double[::1] level_weights  # for each of the statistics' counts; None if all are 1
    cdef Scorer last  # its memory is used again once nobody else holds it
    cdef size_t last_version  # of the statistics, when `last` was built
    cdef Py_ssize_t spent_on_rows  # by `build_for_row` on that version, in cells

    cpdef Scorer build(self)
    cdef Scorer build_for_row(self, int32_t* codes)
    cdef Scorer build_with(self, LevelCosts level_costs)
    cdef void fill_priors(self, Priors out) noexcept
    cdef LevelCosts new_costs(self, list sizes)
    cdef int fill_costs(self, LevelCosts costs, Py_ssize_t j, Span codes) except -1
