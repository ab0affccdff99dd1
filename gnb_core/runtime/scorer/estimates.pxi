# What a scorer is made from: priors, Gaussians, bins, the costs of levels, and a calibration.
#
# None of them changes while a caller holds it. They pickle only to reach Dask's workers.

cimport cython
from libc.float cimport DBL_MIN, FLT_EPSILON
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t

from fastgnb._core.blocks cimport DenseBlock
from fastgnb._core.dispatch cimport learning
from fastgnb._core.memory cimport new_buffer, start_of, view_of
from interface.learning cimport MEAN, N_PLANES, VARIANCE, n_nodes, rounding_share
from interface.tables cimport PAD, padded

import numpy as np

from fastgnb._core.values import short_decimal


@cython.final
cdef class Priors:
    """Each class's total weight and prior probability."""

    def __init__(self, counts, priors):
        self.allocate(len(counts))
        self.count[:], self.prior[:] = counts, priors

    cdef Priors allocate(self, Py_ssize_t n_classes):
        self.n_classes, self.memory = n_classes, new_buffer(2 * n_classes + PAD, False)
        self.counts, self.priors = start_of(self.memory), start_of(self.memory) + n_classes
        return self

    def __reduce__(self):
        return Priors, (self.count, self.prior)

    @property
    def count(self):
        return view_of(self.memory, self.counts, cnp.NPY_DOUBLE, (self.n_classes,))

    @property
    def prior(self):
        return view_of(self.memory, self.priors, cnp.NPY_DOUBLE, (self.n_classes,))


@cython.final
cdef class Densities:
    """Each class's Gaussian for each numeric feature."""

    def __init__(self, Py_ssize_t n_classes, Py_ssize_t n_features):
        self.allocate(n_classes, n_features, True)

    cdef Densities allocate(self, Py_ssize_t n_classes, Py_ssize_t n_features, bint zeroed):
        cdef Py_ssize_t width = padded(n_features), size = n_classes * width
        cdef Py_ssize_t tree_size = n_nodes(n_classes) * N_PLANES * width
        cdef DensityArrays* arrays = &self.arrays
        self.memory = new_buffer(2 * size + width + tree_size, zeroed)
        arrays.n_classes, arrays.n_features, arrays.width = n_classes, n_features, width
        arrays.mean = start_of(self.memory)
        arrays.variance = arrays.mean + size
        arrays.epsilon = arrays.variance + size
        arrays.tree = arrays.epsilon + width
        arrays.overall = arrays.tree + tree_size - N_PLANES * width
        return self

    def __reduce__(self):
        shape = self.arrays.n_classes, self.arrays.n_features
        return Densities, shape, (
            self.mean, self.variance, self.epsilon, self.overall_mean, self.overall_variance)

    def __setstate__(self, state):
        self.mean[:], self.variance[:], self.epsilon[:] = state[:3]
        self.overall_mean[:], self.overall_variance[:] = state[3:]

    def overall_in(self, features):
        """A copy in which each of these features has one Gaussian, that of all classes."""
        copy = Densities(self.arrays.n_classes, self.arrays.n_features)
        copy.mean[:], copy.variance[:] = self.mean, self.variance
        variance = (self.overall_variance + self.epsilon)[features]
        is_seen = (variance > 0) & self.variance[:, features].any(axis=0)
        copy.variance[:, features] = np.maximum(variance, DBL_MIN) * is_seen
        copy.mean[:, features] = self.overall_mean[features]
        return copy

    @property
    def mean(self):
        return matrix_of(self, self.arrays.mean)

    @property
    def variance(self):
        return matrix_of(self, self.arrays.variance)

    @property
    def epsilon(self):
        """What smoothing added to each feature's variances."""
        return vector_of(self, self.arrays.epsilon)

    def is_any_under(self, double share):
        """Whether some feature varies, but by less than this share of its epsilon."""
        cdef const double* variances = self.arrays.overall + VARIANCE * self.arrays.width
        cdef Py_ssize_t j
        for j in range(self.arrays.n_features):
            if 0 < variances[j] < share * self.arrays.epsilon[j]:
                return True
        return False

    @property
    def overall_mean(self):
        return vector_of(self, self.arrays.overall + MEAN * self.arrays.width)

    @property
    def overall_variance(self):
        """Each feature's variance over all classes."""
        return vector_of(self, self.arrays.overall + VARIANCE * self.arrays.width)


cdef matrix_of(Densities owner, const double* data):
    shape = owner.arrays.n_classes, owner.arrays.width
    return view_of(owner.memory, data, cnp.NPY_DOUBLE, shape)[:, :owner.arrays.n_features]


cdef vector_of(Densities owner, const double* data):
    return view_of(owner.memory, data, cnp.NPY_DOUBLE, (owner.arrays.n_features,))


cdef double cut_at(double edge, double next_edge) except? -1:
    """Where an edge parts the values. If it is a short decimal, both its forms lie below.

    As with levels, such a decimal and its float32 are one value, but a whole number is only itself.
    """
    if fabs(edge) >= 1 / FLT_EPSILON:
        return edge
    cdef double single = <float>edge, decimal = short_decimal(single)
    cdef double cut = max(edge, single, decimal)
    cdef bint is_short = edge == single or (
        decimal != single and fabs(edge - decimal) < rounding_share(False) * fabs(edge))
    return cut if is_short and cut < next_edge else edge


@cython.final
cdef class Bins:
    """The binned features, by position among the numeric ones, and the rising edges of each.

    A value's bin is the number of `cuts` below it. They are the edges, but for rounding.
    """

    def __init__(self, features, edges, cuts=None):
        self.features, self.edges = np.array(features, np.intp), tuple(edges)
        cuts = cuts or [[cut_at(edge, after) for edge, after in zip(each, (*each[1:], INFINITY))]
                        for each in self.edges]
        self.cuts = tuple([np.array(each, float) for each in cuts])
        self.starts = np.cumsum([0, *map(len, edges)], dtype=np.intp)
        self.all_edges = np.concatenate([*self.cuts, [0.0]])
        self.table = BinEdges(
            len(self.features), <Py_ssize_t*>cnp.PyArray_DATA(self.features),
            <Py_ssize_t*>cnp.PyArray_DATA(self.starts), <double*>cnp.PyArray_DATA(self.all_edges))

    def __reduce__(self):
        return Bins, (self.features, self.edges, self.cuts)

    def codes(self, DenseBlock block not None, Py_ssize_t start, Py_ssize_t stop):
        """The bins of some of a block's rows, by feature and row. A gap is -1."""
        cdef Span rows = Span(start, min(stop, block.table.n_rows))
        if not 0 <= rows.start < rows.stop or self.features.max() >= block.table.n_features:
            raise ValueError("The rows or the bins do not fit the block.")
        codes = np.empty((self.table.n_features, rows.stop - rows.start), np.int32)
        cdef int32_t[:, ::1] out = codes
        cdef Py_ssize_t j
        with nogil:
            for j in range(self.table.n_features):
                learning.find_bins(&block.table, &self.table, j, rows, &out[j, 0])
        return codes


@cython.final
cdef class LevelCosts:
    """P(level | class) and its cost, as in `LevelTable`.

    Feature j has the rows from `starts[j]` to `starts[j + 1]`. A level without weight in any
    class is unseen, and has zeros for both.
    """

    def __init__(self, starts, costs, Bins bins=None):
        self.allocate(costs.shape[1], np.diff(starts).tolist(), bins)
        self.costs[:] = costs

    cdef LevelCosts allocate(self, Py_ssize_t n_classes, list sizes, Bins bins):
        cdef cnp.npy_intp j, n_features = len(sizes), n_starts = n_features + 1
        self.n_classes, self.starts = n_classes, cnp.PyArray_ZEROS(1, &n_starts, cnp.NPY_INTP, 0)
        cdef Py_ssize_t* rows = <Py_ssize_t*>cnp.PyArray_DATA(self.starts)
        for j in range(n_features):
            rows[j + 1] = rows[j] + <Py_ssize_t>sizes[j]
        cdef Py_ssize_t size = (rows[n_features] + 1) * n_classes + PAD
        self.memory, self.bins = new_buffer(2 * size, True), bins
        self.table.n_features, self.table.starts = n_features, rows
        self.table.costs, self.first_share = start_of(self.memory), start_of(self.memory) + size
        if bins is not None:
            self.table.bins = bins.table
        return self

    def __reduce__(self):
        return LevelCosts, (self.starts, self.costs, self.bins)

    @property
    def costs(self):
        shape = self.table.starts[self.table.n_features], self.n_classes
        return view_of(self.memory, self.table.costs, cnp.NPY_DOUBLE, shape)

    @property
    def shares(self):
        return view_of(self.memory, self.first_share, cnp.NPY_DOUBLE, self.costs.shape)


@cython.final
cdef class Calibration:
    """A bias for each class, and a `CalibrationCurve` unless `scale` and `power` are None."""

    def __init__(self, scale, power, bias):
        self.scale, self.power, self.memory = scale, power, padded_copy(bias)
        self.bias = self.memory[:len(bias)]
        if scale is not None:
            self.curve = CalibrationCurve(scale, power, <double*>cnp.PyArray_DATA(self.memory))

    def __reduce__(self):
        return Calibration, (self.scale, self.power, self.bias)


cdef cnp.ndarray padded_copy(values):
    copy = np.zeros(padded(len(values)) + PAD)
    copy[:len(values)] = values
    return copy


cdef cnp.ndarray padded_bounds_of(bounds):
    if bounds is None:
        return None
    copy = np.zeros((2, padded(len(bounds[0]))))
    copy[:, :len(bounds[0])] = bounds
    return copy
