# From statistics and parameters to what the kernels read.

cimport cython
from cpython.object cimport PyObject
from libc.float cimport DBL_MIN
from libc.math cimport INFINITY

from fastgnb._core.memory cimport has_one_reference
from fastgnb._core.scorer cimport Bins, Densities, padded_bounds_of, padded_copy
from interface.learning cimport CAPPED, OWN, OWN_WITHIN, WIDEST, largest_whole, rounding_share
from interface.tables cimport Span

cdef dict REFERENCES = {
    "capped": <int>CAPPED, "shared": <int>WIDEST, "per_feature": <int>OWN,
    "pooled": <int>OWN_WITHIN}
# ddof applies from weight 2. The margin lets weights that add up to 2 do so in any order.
LEAST_UNBIASED_WEIGHT = 2 - 1e-12

cdef enum:
    # Making any scorer takes about as long as this many cells of a table of costs.
    SCORER_COST_IN_CELLS = 256


@cython.final
cdef class ScorerBuilder:
    """Makes scorers for one model as it learns. Later updates leave each scorer alone.

    With `counts_rounding`, values that differ only by rounding count as different.
    """

    def __init__(self, Statistics statistics not None, const double[::1] priors,
                 Calibration calibration, double var_smoothing, str smoothing, bint unbiased,
                 str missing, double alpha, gaussian_weights=None,
                 const double[::1] level_weights=None, bounds=None, bint is_proportional=False,
                 bint counts_rounding=False):
        self.statistics, self.given_priors, self.calibration = statistics, priors, calibration
        self.smoothing.factor, self.smoothing.reference = var_smoothing, REFERENCES[smoothing]
        self.smoothing.unbiased_from = LEAST_UNBIASED_WEIGHT if unbiased else INFINITY
        self.skip_gaps, self.learn_gaps = missing != "raise", missing == "learn"
        self.alpha, self.level_weights, self.bounds = alpha, level_weights, padded_bounds_of(bounds)
        self.is_proportional, self.counts_rounding = is_proportional, counts_rounding
        self.bins = statistics.bins
        if counts_rounding and self.bins is not None:
            self.bins = Bins(self.bins.features, self.bins.edges, cuts=self.bins.edges)
        if gaussian_weights is not None:
            self.gaussian_weights = padded_copy(gaussian_weights)

    cpdef Scorer build(self):
        """A scorer for the statistics as they are now."""
        cdef tuple counted = self.statistics.counts
        if not counted:
            return self.build_with(None)
        cdef LevelCosts costs = self.new_costs([(<Counts>each).n_levels for each in counted])
        for j in range(len(counted)):
            self.fill_costs(costs, j, all_codes(<Counts>counted[j]))
        return self.build_with(costs)

    cdef Scorer build_for_row(self, int32_t* codes):
        """A scorer that knows only one row's levels. The row's `codes` are renumbered for it.

        This spares a stream the costs of all the other levels after each update. The result is
        None once such scorers have taken as long, since the last update, as a whole one would.
        """
        cdef tuple counted = self.statistics.counted
        cdef Py_ssize_t j, n_cells = 0, n_classes = self.statistics.weights.n_classes
        cdef Py_ssize_t n_categorical = self.statistics.n_categorical
        for j in range(n_categorical):
            n_cells += (<Counts>counted[j]).n_levels * n_classes
        if self.last_version != self.statistics.version:
            self.spent_on_rows = 0
        self.spent_on_rows += SCORER_COST_IN_CELLS + n_classes * (
            len(counted) + self.statistics.numeric.arrays.width)
        if self.spent_on_rows > n_cells:
            return None
        cdef LevelCosts costs = self.new_costs([
            1 if j < n_categorical else (<Counts>counted[j]).n_levels for j in range(len(counted))])
        for j in range(len(counted)):
            if j >= n_categorical:
                self.fill_costs(costs, j, all_codes(<Counts>counted[j]))
            elif codes[j] < (<Counts>counted[j]).n_levels - 1:
                self.fill_costs(costs, j, Span(codes[j], codes[j] + 1))
                codes[j] = -1  # the code of a feature's first row of costs
        return self.build_with(costs)

    cdef Scorer build_with(self, LevelCosts level_costs):
        cdef Statistics statistics = self.statistics
        cdef Py_ssize_t n_classes = statistics.weights.n_classes, changed = ALL_CLASSES
        cdef Priors priors
        cdef Densities densities
        statistics.settle_moments()
        if self.last is not None and is_unshared(<PyObject*>self.last):
            priors, densities = self.last.priors, self.last.densities
            if self.last_version >= statistics.changed_since:
                changed = statistics.changed_class
        else:
            self.last = None
            priors = (<Priors>Priors.__new__(Priors)).allocate(n_classes)
            densities = (<Densities>Densities.__new__(Densities)).allocate(
                n_classes, statistics.numeric.arrays.n_features, False)
            self.last = Scorer.__new__(Scorer)
        self.fill_priors(priors)
        self.smoothing.underflow_guard = DBL_MIN if statistics.has_decayed else 0
        self.smoothing.rounding = (
            0 if self.counts_rounding else rounding_share(statistics.is_float32))
        self.smoothing.largest_whole = largest_whole(statistics.is_float32)
        self.smoothing.is_dead = NULL if statistics.round is None else statistics.round.dead
        self.smoothing.only_values = statistics.round.values if statistics.is_round_over() else NULL
        learning.smooth(
            &statistics.numeric.arrays, &self.smoothing, priors.counts, changed, &densities.arrays)
        self.last_version = statistics.version
        return self.last.prepare(
            priors, densities, level_costs, self.calibration, self.skip_gaps, self.gaussian_weights,
            self.bounds, False)

    cdef void fill_priors(self, Priors out) noexcept:
        cdef const double* pairs = self.statistics.weights.data
        cdef double total = self.statistics.weights.total() or 1
        cdef Py_ssize_t k
        for k in range(out.n_classes):
            out.counts[k] = pairs[2 * k]
            out.priors[k] = (
                pairs[2 * k] / total if self.given_priors is None else self.given_priors[k])

    cdef LevelCosts new_costs(self, list sizes):
        return (<LevelCosts>LevelCosts.__new__(LevelCosts)).allocate(
            self.statistics.weights.n_classes, sizes, self.bins)

    cdef int fill_costs(self, LevelCosts costs, Py_ssize_t j, Span codes) except -1:
        """Write some codes' shares and costs as feature j's rows."""
        # Let K levels have weight, and a class have N in all and n on this level. Laplace's rule is
        #   share = (n + alpha) / (N + alpha K).
        # Of a level's alpha C made-up rows for C classes, the proportional rule gives a class its
        # part N / T of the feature's weight T. Multiplied through by T / N, that is
        #   share = (T n / N + alpha C) / (T + alpha C K).
        cdef Counts counts = <Counts>self.statistics.counted[j]
        counts.sum_up()
        cdef Py_ssize_t level, k, n_classes = counts.n_classes, n_with_rows = 0, n_with_values = 0
        cdef bint has_gaps = self.learn_gaps and counts.is_seen(0)
        cdef double own, on_level, borrowed, total = 0, decay = self.statistics.counts_decay
        for k in range(n_classes if self.is_proportional else 0):
            own = weight_of_class(counts, k, has_gaps)
            total += own
            n_with_values += own > 0
            n_with_rows += self.statistics.weights.data[2 * k] > 0
        cdef double added = self.alpha * max(n_with_rows, 1)
        cdef double all_added = added * (counts.n_seen + has_gaps)
        # Each share is first written as a part of a whole. Those of unseen levels stay 0.
        cdef double* parts = costs.first_share + costs.table.starts[j] * n_classes
        cdef double* wholes = <double*>costs.table.costs + costs.table.starts[j] * n_classes
        cdef Py_ssize_t at = 0
        for level in range(codes.start + 1, codes.stop + 1):
            if counts.is_seen(level) if level > 0 else has_gaps:
                # A class that never had a value borrows the shares of all classes.
                borrowed = weight_on(counts, level) if n_with_values < n_with_rows else 0
                for k in range(n_classes):
                    own = weight_of_class(counts, k, has_gaps)
                    on_level = counts.data[2 * (level * n_classes + k)]
                    if self.is_proportional:
                        own, on_level = total, on_level / own * total if own > 0 else borrowed
                    parts[at + k] = added + decay * on_level
                    wholes[at + k] = all_added + decay * own
            at += n_classes
        learning.to_shares_and_costs(
            parts, wholes, at, 1 if self.level_weights is None else self.level_weights[j])
        return 0


cdef inline double weight_of_class(Counts counts, Py_ssize_t k, bint with_gaps) noexcept:
    return counts.totals.data[2 * k] + (counts.data[2 * k] if with_gaps else 0)


cdef inline Span all_codes(Counts counts) noexcept:
    return Span(-1, counts.n_levels - 1)


cdef inline bint is_unshared(PyObject* scorer) noexcept:
    """Whether nobody else can see a scorer, its priors or its densities, even through a view."""
    return (
        has_one_reference(scorer)
        and has_one_reference(<PyObject*>(<Scorer>scorer).priors)
        and has_one_reference(<PyObject*>(<Scorer>scorer).priors.memory)
        and has_one_reference(<PyObject*>(<Scorer>scorer).densities)
        and has_one_reference(<PyObject*>(<Scorer>scorer).densities.memory))
