cimport cython
cimport numpy as cnp
from libc.float cimport DBL_MIN
from libc.stdint cimport int32_t

from fastgnb._core.scorer cimport Calibration, LevelCosts, Priors
from fastgnb._core.scorer cimport Scorer
from interface.learning cimport MomentArrays, Smoothing


@cython.final
cdef class Counts:
    cdef readonly Py_ssize_t n_levels, n_classes
    cdef double* data  # (n_levels, n_classes, 2): each weight's high and low part
    cdef cnp.ndarray memory  # may have room for more levels
    # Once `sum_up` has made them, these two follow each `add_to`.
    cdef Counts totals  # over all levels; None when out of date
    cdef Py_ssize_t n_seen  # the levels that have weight

    cdef void add_to(self, Py_ssize_t level, Py_ssize_t k, double high, double low) noexcept
    cdef bint is_seen(self, Py_ssize_t level) noexcept
    cdef int sum_up(self) except -1
    cpdef void scale(self, double factor) noexcept
    cpdef double total(self) noexcept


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


cdef inline const double* address_of(const double[::1] weights) noexcept:
    if weights is None:
        return NULL
    return &weights[0]


@cython.final
cdef class Moments:
    cdef MomentArrays arrays
    cdef cnp.ndarray memory
    cdef size_t version  # goes up whenever a method may have changed the arrays

    cpdef void scale(self, double factor) noexcept
    cdef int check_fit(self, Py_ssize_t n_features, const Py_ssize_t[::1] classes,
                       bint lengths_agree) except -1


@cython.final
cdef class PendingDecay:
    cdef Counts class_weights
    cdef Moments moments
    cdef tuple counts
    cdef double factor
    cdef int32_t epoch
    cdef list stamps  # for the class weights, and then each of `counts`; None in epoch 0
    cdef double heaviest  # the heaviest class's true weight; 0 until it is needed

    cdef void defer(self, double factor) noexcept
    cdef bint make_stamps(self) noexcept
    cdef void catch_up_row(self, Py_ssize_t k, const int32_t* codes) noexcept
    cdef void catch_up_class(self, Py_ssize_t k) noexcept
    cdef void apply(self) noexcept


@cython.final
cdef class Statistics:
    cdef Counts class_weights
    cdef Moments moments
    cdef tuple counts
    cdef cnp.ndarray given_priors
    cdef Calibration calibration
    cdef Smoothing smoothing
    cdef double alpha
    cdef bint skip_gaps
    cdef PendingDecay pending
    cdef Scorer last  # its memory is used again once nobody else holds it
    # While the moments keep this version, `last` lacks only rows of `changed_class`.
    cdef size_t last_version
    cdef Py_ssize_t changed_class  # or NO_CLASS, or ALL_CLASSES
    cdef Py_ssize_t spent_on_rows  # by `scorer_for_row` since the last update, in cells

    cdef bint learn_row(self, const double* numbers, const int32_t* codes, Py_ssize_t k,
                        double weight) noexcept
    cdef void decay(self, double factor) noexcept
    cpdef void apply_decay(self) noexcept
    cpdef Scorer scorer(self)
    cdef Scorer scorer_for_row(self, int32_t* codes)
    cdef Scorer scorer_with(self, LevelCosts level_costs)
    cdef void fill_priors(self, Priors out) noexcept
    cdef LevelCosts level_costs(self)
