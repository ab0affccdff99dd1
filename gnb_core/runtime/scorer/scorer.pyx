"""From estimates to predictions. Nothing here changes once it is built."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memset

from fastgnb._core.blocks cimport DenseBlock, SparseBlock
from fastgnb._core.dispatch cimport scoring
from fastgnb._core.memory cimport STACK_SCRATCH, aligned, new_buffer, start_of
from fastgnb._core.threads cimport WORK_WORTH_THE_GIL
from interface.scoring cimport BY_TILE, EVIDENCE, JOINT, LABEL, LOG_PROBA, PROBA, Gaussians
from interface.tables cimport PAD, Span, padded

import numpy as np

cnp.import_array()

include "estimates.pxi"
include "cached.pxi"
include "batches.pxi"
include "comparisons.pxi"

MODES = (<int>LABEL, <int>PROBA, <int>LOG_PROBA, <int>JOINT, <int>EVIDENCE)


@cython.final
cdef class Scorer:
    """Predicts with fixed estimates. `is_usable` is false if they cannot predict.

    `gaussian_weights` multiply the numeric features' log densities. A binned feature has 0.
    `bounds` has their lows in row 0 and their highs in row 1, and holds only for posteriors.
    """

    def __init__(self, Priors priors not None, Densities densities not None,
                 LevelCosts level_costs, Calibration calibration, bint skip_gaps,
                 gaussian_weights=None, bounds=None):
        cdef Py_ssize_t n_classes = priors.n_classes
        if (
            densities.arrays.n_classes != n_classes
            or (level_costs is not None and level_costs.n_classes != n_classes)
            or (calibration is not None and len(calibration.bias) != n_classes)
            or (gaussian_weights is not None
                and len(gaussian_weights) != densities.arrays.n_features)
            or (bounds is not None and np.shape(bounds) != (2, densities.arrays.n_features))
        ):
            raise ValueError("The estimates differ in their number of classes or features.")
        self.prepare(priors, densities, level_costs, calibration, skip_gaps,
                     None if gaussian_weights is None else padded_copy(gaussian_weights),
                     padded_bounds_of(bounds), False)

    def __reduce__(self):
        return Scorer, (self.priors, self.densities, self.level_costs, self.calibration,
                        self.skip_gaps, self.gaussian_weights, self.bounds)

    @property
    def gaussian_weights(self):
        if self.padded_weights is not None:
            return self.padded_weights[:self.densities.arrays.n_features]

    @property
    def bounds(self):
        if self.padded_bounds is not None:
            return self.padded_bounds[:, :self.densities.arrays.n_features]

    cdef Scorer prepare(self, Priors priors, Densities densities, LevelCosts level_costs,
                        Calibration calibration, bint skip_gaps, cnp.ndarray padded_weights,
                        cnp.ndarray padded_bounds, bint joint):
        cdef Py_ssize_t width = densities.arrays.width, size = priors.n_classes * width
        cdef Py_ssize_t n_bases = padded(priors.n_classes)
        cdef bint is_weighted = padded_weights is not None
        self.priors, self.densities, self.level_costs = priors, densities, level_costs
        self.calibration, self.skip_gaps, self.cache = calibration, skip_gaps, {}
        self.padded_weights, self.padded_bounds = padded_weights, padded_bounds
        cdef Py_ssize_t n_edges = 0
        if padded_bounds is not None and level_costs is not None and level_costs.bins is not None:
            n_edges = padded(cnp.PyArray_SIZE(level_costs.bins.all_edges))
        self.memory = new_buffer(
            (1 + is_weighted) * (size + n_bases) + n_edges + 2 * n_bases + width, False)
        self.model.gaussians = Gaussians(
            priors.n_classes, densities.arrays.n_features, width, densities.arrays.mean,
            densities.arrays.variance, priors.priors, priors.counts, NULL, NULL)
        self.model.skip_gaps, self.model.joint = skip_gaps, joint
        self.model.half_precision = start_of(self.memory)
        self.model.base = self.model.half_precision + size
        cdef double* rest = self.model.base + n_bases
        if is_weighted:
            self.model.gaussians.feature_weight = <double*>cnp.PyArray_DATA(padded_weights)
            self.model.weighted = GapCoefficients(rest, rest + size)
            rest += size + n_bases
        if padded_bounds is not None:
            self.model.bounds = <double*>cnp.PyArray_DATA(padded_bounds)
        if level_costs is not None:
            self.model.levels = level_costs.table
        if n_edges:
            self.bound_edges(rest)
            rest += n_edges
        if calibration is not None and calibration.scale is None:
            self.fill_class_costs(rest)
        elif calibration is not None:
            self.model.calibration = calibration.curve
        self.is_usable = scoring.prepare(&self.model, rest + n_bases)
        return self

    cdef void bound_edges(self, double* edges) noexcept:
        """Use edges that give each value the bin that it would have within the bounds."""
        cdef BinEdges* bins = &self.model.levels.bins
        cdef Py_ssize_t i, j
        cdef double low, high, edge
        for j in range(bins.n_features):
            low = self.model.bounds[bins.features[j]]
            high = self.model.bounds[self.model.gaussians.width + bins.features[j]]
            for i in range(bins.starts[j], bins.starts[j + 1]):
                edge = bins.edges[i]
                edges[i] = -INFINITY if edge < low else INFINITY if edge >= high else edge
        bins.edges = edges

    cdef void fill_class_costs(self, double* costs) noexcept:
        """Biases without a curve act as the priors do, and so cost a prediction nothing."""
        cdef const double* bias = <double*>cnp.PyArray_DATA(self.calibration.memory)
        cdef double largest = -INFINITY
        cdef Py_ssize_t k
        for k in range(self.priors.n_classes):
            if self.priors.counts[k] > 0 and self.priors.priors[k] > 0:
                largest = max(largest, bias[k])
        for k in range(padded(self.priors.n_classes)):
            costs[k] = largest - bias[k]
        self.model.gaussians.class_cost = costs

    cdef Scorer for_mode(self, Mode mode):
        """Joint probabilities keep the terms that posteriors drop, and are never calibrated."""
        if mode != JOINT and mode != EVIDENCE:
            return self
        if "joint" not in self.cache:
            densities, weights = self.densities, self.padded_weights
            if self.model.levels.bins.n_features:
                # An outer bin has no end, so a term that all classes share has to mark far values.
                binned = self.level_costs.bins.features
                densities, weights = densities.overall_in(binned), weights.copy()
                weights[binned] = 1
            self.cache.setdefault("joint", (<Scorer>Scorer.__new__(Scorer)).prepare(
                self.priors, densities, self.level_costs, None, self.skip_gaps, weights, None,
                True))
        return self.cache["joint"]

    cpdef cnp.ndarray new_output(self, Py_ssize_t n_rows, Mode mode, bint is_float32,
                                 cnp.ndarray labels):
        """An array for the results. `labels` has an item for each class, and no objects."""
        cdef cnp.npy_intp[2] shape = [n_rows, self.model.gaussians.n_classes]
        if mode == LABEL:
            return empty_like(labels, shape)
        return cnp.PyArray_SimpleNew(
            1 if mode == EVIDENCE else 2, shape, cnp.NPY_FLOAT if is_float32 else cnp.NPY_DOUBLE)

    cdef bint is_brief(self, Py_ssize_t n_rows) noexcept:
        """Whether so many rows are too little work for threads."""
        return n_rows * row_terms(&self.model) < WORK_WORTH_THE_GIL * terms_per_nanosecond()

    cdef bint run(self, const Table* table, const Output* out, Py_ssize_t n_threads) except -1:
        """Fill `out`, and say whether all the table's values were allowed."""
        if (out.mode == JOINT or out.mode == EVIDENCE) and not self.model.joint:
            return self.for_mode(out.mode).run(table, out, n_threads)
        cdef double[STACK_SCRATCH + PAD] scratch
        cdef Py_ssize_t n_scratch = scoring.predict_scratch(
            &self.model.gaussians, BY_TILE, table.n_rows)
        cdef bint wants_gaps = self.skip_gaps and table.n_rows >= LEAST_ROWS_FOR_GAPS
        if not self.is_usable:
            return False
        if n_scratch <= STACK_SCRATCH and self.is_brief(table.n_rows) and not wants_gaps:
            return scoring.predict(table, Span(0, table.n_rows), &self.model, out, aligned(scratch))
        return run_batch(self.model, self.cache, table, NULL, out, n_threads)

    def predict(self, numbers, cnp.ndarray codes, Mode mode, cnp.ndarray out not None,
                cnp.ndarray labels not None, Py_ssize_t n_threads):
        """`run` for a block of numbers and its int32 codes, of shape (n_categorical, n_rows)."""
        cdef Output output = output_to(out, mode, labels)
        cdef Table table = table_for(self, numbers, codes, len(out))
        if isinstance(numbers, SparseBlock):
            scorer = self.for_mode(mode)
            return scorer.is_usable and run_batch(
                scorer.model, scorer.cache, &table, &(<SparseBlock>numbers).table, &output,
                n_threads)
        return self.run(&table, &output, n_threads)

    @cython.boundscheck(False)  # the arrays may be empty
    def excesses(self, DenseBlock numbers not None, const Py_ssize_t[::1] a,
                 const Py_ssize_t[::1] b, Py_ssize_t n_threads):
        """What row i's Gaussians cost class a[i] more than b[i]: by feature, and in all."""
        cdef Coefficients model = self.model
        cdef Py_ssize_t i, n_rows = numbers.table.n_rows, n = model.gaussians.n_features
        if numbers.table.n_features != n or a.shape[0] != n_rows or b.shape[0] != n_rows:
            raise ValueError("The rows do not fit the model or their classes.")
        for i in range(n_rows):
            if min(a[i], b[i]) < 0 or max(a[i], b[i]) >= model.gaussians.n_classes:
                raise ValueError("The classes do not fit the model.")
        model.gaps = gaps_for(&model, self.cache)
        cdef double[:, ::1] parts = np.empty((n_rows, padded(n)))
        cdef double[::1] totals = np.empty(n_rows)
        compare(Comparison(&model, &numbers.table, &a[0], &b[0], &parts[0, 0], &totals[0], 0),
                n_threads)
        return parts.base[:, :n], totals.base


cdef Table table_for(Scorer scorer, numbers, cnp.ndarray codes, Py_ssize_t n_rows) except *:
    """A block with its codes, checked against the model. For a sparse one, only shape and codes."""
    cdef const int32_t[:, ::1] levels
    cdef Py_ssize_t n_binned = scorer.model.levels.bins.n_features
    cdef Py_ssize_t n_coded = scorer.model.levels.n_features - n_binned
    cdef Table table
    if isinstance(numbers, SparseBlock):
        if n_binned:
            raise ValueError("Bins are found only in dense rows.")
        memset(&table, 0, sizeof(table))
        table.n_rows, table.n_features = len(numbers), (<SparseBlock>numbers).n_features
    else:
        table = (<DenseBlock?>numbers).table
    if (table.n_rows != n_rows or table.n_features != scorer.model.gaussians.n_features
            or (0 if codes is None else codes.size) != n_rows * n_coded):
        raise ValueError("The block does not fit the model or the output.")
    if n_coded and n_rows:
        levels = codes
        table.codes, table.code_stride = &levels[0, 0], n_rows
    return table


cdef extern from "numpy/arrayobject.h":
    object PyArray_SimpleNewFromDescr(int, cnp.npy_intp*, cnp.PyArray_Descr*)
    void keep "Py_INCREF"(cnp.PyArray_Descr*)


cdef inline cnp.ndarray empty_like(cnp.ndarray items, cnp.npy_intp* length):
    keep(cnp.PyArray_DESCR(items))  # the call below takes over a reference
    return PyArray_SimpleNewFromDescr(1, length, cnp.PyArray_DESCR(items))
