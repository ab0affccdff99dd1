"""All of a model's running statistics, for the steps of a stream: add a row, decay, score."""

cimport cython
from cpython.object cimport PyObject
from libc.float cimport DBL_MIN
from libc.math cimport INFINITY

from fastgnb._core.dispatch cimport learning
from fastgnb._core.scorer cimport Densities
from fastgnb._core.memory cimport has_one_reference
from interface.learning cimport ALL_CLASSES, CAPPED, OWN, WIDEST, Reference
from interface.tables cimport PAD, Span

import numpy as np

cnp.import_array()

include "counts.pxi"
include "moments.pxi"
include "decay.pxi"

REFERENCES = {"capped": <int>CAPPED, "shared": <int>WIDEST, "per_feature": <int>OWN}
# ddof applies from weight 2. The margin lets weights that add up to 2 do so in any order.
LEAST_UNBIASED_WEIGHT = 2 - 1e-12

# No number of rows this light can take the total weight past its limit, and there is room to
# divide such a weight by the pending decay. Heavier rows are left to the caller.
cdef double HEAVIEST_ROW = 1e190
HARMLESS_WEIGHT = HEAVIEST_ROW

cdef enum:
    NO_CLASS = -2
    # Making any scorer takes about as long as this many cells of a table of costs.
    SCORER_COST_IN_CELLS = 256


@cython.final
cdef class Statistics:
    """Counts and moments, and the numbers that turn them into a scorer.

    It shares its arrays with the caller, who keeps other threads away and calls
    `apply_decay` before it reads or changes them.
    """

    def __init__(self, *, Counts class_weights not None, cnp.ndarray priors,
                 Calibration calibration, Moments moments not None, double var_smoothing,
                 Reference reference, bint unbiased, bint has_decayed, bint skip_gaps,
                 tuple counts not None, double alpha):
        self.class_weights, self.given_priors, self.calibration = class_weights, priors, calibration
        self.moments, self.skip_gaps = moments, skip_gaps
        self.smoothing = Smoothing(var_smoothing, reference,
                                   LEAST_UNBIASED_WEIGHT if unbiased else INFINITY,
                                   DBL_MIN if has_decayed else 0)
        self.counts, self.alpha = counts, alpha
        self.pending = PendingDecay.__new__(PendingDecay, class_weights, moments, counts)

    cdef bint learn_row(self, const double* numbers, const int32_t* codes, Py_ssize_t k,
                        double weight) noexcept:
        """Add a row to class k, or change nothing and return false.

        `numbers` is zero-padded. A code is -1 for a gap.
        """
        cdef Py_ssize_t j
        if not 0 < weight < HEAVIEST_ROW:
            return False
        for j in range(len(self.counts)):
            if codes[j] >= (<Counts>self.counts[j]).n_levels:
                return False
        if self.pending.epoch:
            self.pending.catch_up_row(k, codes)
        weight /= self.pending.factor
        if not learning.learn_row(numbers, weight, self.skip_gaps, &self.moments.arrays, k):
            return False
        for j in range(len(self.counts)):
            if codes[j] >= 0:
                (<Counts>self.counts[j]).add_to(codes[j], k, weight, 0)
        self.class_weights.add_to(0, k, weight, 0)
        if self.pending.heaviest:
            self.pending.heaviest = max(
                self.pending.heaviest, self.class_weights.data[2 * k] * self.pending.factor)
        self.changed_class = k if self.changed_class in (NO_CLASS, k) else ALL_CLASSES
        self.spent_on_rows = 0
        return True

    cdef void decay(self, double factor) noexcept:
        """Scale every weight by 0 < `factor` <= 1, in constant time."""
        self.smoothing.floor, self.changed_class = DBL_MIN, ALL_CLASSES
        self.pending.defer(factor)

    def scale(self, double factor):
        """`decay`, applied at once."""
        self.decay(factor)
        self.apply_decay()

    cpdef void apply_decay(self) noexcept:
        self.pending.apply()

    cpdef Scorer scorer(self):
        """A scorer for the statistics as they are now. Later updates leave it alone."""
        self.pending.apply()
        return self.scorer_with(self.level_costs() if self.counts else None)

    cdef Scorer scorer_for_row(self, int32_t* codes):
        """A scorer that knows only one row's levels, or None if `scorer` is worth its time.

        It gives the same bits as `scorer`, with `codes` as they are changed here. This spares
        a stream the costs of all the other levels after each update. Once the rows since then
        have taken as long as all those costs would, the answer is None.
        """
        cdef Py_ssize_t j, n_cells = 0, n_coded = len(self.counts)
        cdef Py_ssize_t n_classes = self.class_weights.n_classes
        for j in range(n_coded):
            n_cells += (<Counts>self.counts[j]).n_levels * n_classes
        self.spent_on_rows += (
            SCORER_COST_IN_CELLS + n_classes * (n_coded + self.moments.arrays.width))
        if self.spent_on_rows > n_cells:
            return None
        self.pending.apply()
        cdef LevelCosts costs = (<LevelCosts>LevelCosts.__new__(LevelCosts)).allocate(
            n_classes, np.arange(n_coded + 1, dtype=np.intp))
        for j in range(n_coded):
            if 0 <= codes[j] < (<Counts>self.counts[j]).n_levels:
                fill_costs(costs, j, <Counts>self.counts[j], Span(codes[j], codes[j] + 1), self.alpha)
                codes[j] = 0
        return self.scorer_with(costs)

    cdef Scorer scorer_with(self, LevelCosts level_costs):
        cdef Py_ssize_t n_classes = self.class_weights.n_classes
        cdef Priors priors
        cdef Densities densities
        cdef Py_ssize_t changed = ALL_CLASSES
        if self.last is not None and is_unshared(<PyObject*>self.last):
            priors, densities = self.last.priors, self.last.densities
            if self.last_version == self.moments.version and self.changed_class != NO_CLASS:
                changed = self.changed_class
        else:
            self.last = None
            priors = (<Priors>Priors.__new__(Priors)).allocate(n_classes)
            densities = (<Densities>Densities.__new__(Densities)).allocate(
                n_classes, self.moments.arrays.n_features, False)
            self.last = Scorer.__new__(Scorer)
        self.fill_priors(priors)
        learning.smooth(
            &self.moments.arrays, &self.smoothing, priors.counts, changed, &densities.arrays)
        self.last_version, self.changed_class = self.moments.version, NO_CLASS
        return self.last.prepare(
            priors, densities, level_costs, self.calibration, self.skip_gaps, False)

    cdef void fill_priors(self, Priors out) noexcept:
        cdef const double* pairs = self.class_weights.data
        cdef double total = 0
        cdef Py_ssize_t k
        for k in range(out.n_classes):
            out.counts[k] = pairs[2 * k]
            total += pairs[2 * k]
        if self.given_priors is not None:
            for k in range(out.n_classes):
                out.priors[k] = (<double*>cnp.PyArray_GETPTR1(self.given_priors, k))[0]
            return
        total = total or 1
        for k in range(out.n_classes):
            out.priors[k] = out.counts[k] / total

    cdef LevelCosts level_costs(self):
        cdef cnp.npy_intp j, n_starts = len(self.counts) + 1
        cdef cnp.ndarray starts = cnp.PyArray_ZEROS(1, &n_starts, cnp.NPY_INTP, 0)
        cdef Py_ssize_t* rows = <Py_ssize_t*>cnp.PyArray_DATA(starts)
        for j in range(len(self.counts)):
            rows[j + 1] = rows[j] + (<Counts>self.counts[j]).n_levels
        cdef LevelCosts out = (<LevelCosts>LevelCosts.__new__(LevelCosts)).allocate(
            self.class_weights.n_classes, starts)
        for j in range(len(self.counts)):
            fill_costs(out, j, <Counts>self.counts[j], Span(0, rows[j + 1] - rows[j]), self.alpha)
        return out


cdef inline bint is_unshared(PyObject* scorer) noexcept:
    """Whether nobody else can see a scorer, its priors or its densities, even through a view."""
    return (
        has_one_reference(scorer)
        and has_one_reference(<PyObject*>(<Scorer>scorer).priors)
        and has_one_reference(<PyObject*>(<Scorer>scorer).priors.memory)
        and has_one_reference(<PyObject*>(<Scorer>scorer).densities)
        and has_one_reference(<PyObject*>(<Scorer>scorer).densities.memory))


cdef enum:
    # The logarithms of so many levels' costs are taken together.
    COSTS_AT_ONCE = 256

# Above this, alpha and the weights are scaled down, so that alpha times the levels stays finite.
cdef double LARGEST_ALPHA = 1e280
cdef double LARGE_ALPHA_SCALE = 2.0 ** -128


cdef int fill_costs(LevelCosts self, Py_ssize_t j, Counts counts, Span levels, double alpha) except -1:
    """Write the costs of some levels as feature j's rows. Fill the features in order."""
    # cost = log((N + alpha K) / (n + alpha)), for a class of weight N in all and n on this
    # level, when K levels have weight.
    cdef double[COSTS_AT_ONCE + PAD] whole, part
    cdef double* out = <double*>self.table.costs + self.table.starts[j] * self.n_classes
    cdef double scale = LARGE_ALPHA_SCALE if alpha > LARGEST_ALPHA else 1
    cdef Py_ssize_t level, k, n = 0, n_classes = self.n_classes
    cdef bint is_seen
    counts.sum_up()
    cdef const double* totals = counts.totals.data
    cdef const double* pair = counts.data + 2 * levels.start * n_classes
    cdef double added = alpha * scale, all_added = added * counts.n_seen
    for level in range(levels.start, levels.stop):
        is_seen = counts.is_seen(level)
        for k in range(n_classes):
            whole[n] = totals[2 * k] * scale + all_added if is_seen else 0
            part[n] = pair[0] * scale + added
            n, pair = n + 1, pair + 2
            if n == COSTS_AT_ONCE:
                learning.log_ratios(whole, part, n, out)
                n, out = 0, out + n
    # The last vector runs over with zeros, into the next feature's rows or the padding.
    for k in range(n, n + PAD):
        whole[k] = part[k] = 0
    learning.log_ratios(whole, part, n, out)
    return 0
