# What a scorer is made from: priors, Gaussians, the costs of levels, and a calibration.
#
# None of them changes while a caller holds it. They pickle only to reach Dask's workers.

cimport cython

from fastgnb._core.memory cimport new_buffer, start_of, view_of
from interface.learning cimport N_PLANES, VARIANCE, n_nodes
from interface.tables cimport PAD, padded

import numpy as np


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
        arrays.pooled = arrays.tree + tree_size - N_PLANES * width
        return self

    def __reduce__(self):
        shape = self.arrays.n_classes, self.arrays.n_features
        return Densities, shape, (self.mean, self.variance)

    def __setstate__(self, state):
        self.mean[:], self.variance[:] = state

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

    @property
    def pooled_variance(self):
        """Each feature's variance over all classes."""
        return vector_of(self, self.arrays.pooled + VARIANCE * self.arrays.width)


cdef matrix_of(Densities owner, const double* data):
    shape = owner.arrays.n_classes, owner.arrays.width
    return view_of(owner.memory, data, cnp.NPY_DOUBLE, shape)[:, :owner.arrays.n_features]


cdef vector_of(Densities owner, const double* data):
    return view_of(owner.memory, data, cnp.NPY_DOUBLE, (owner.arrays.n_features,))


@cython.final
cdef class LevelCosts:
    """-log P(level | class). Feature j has the rows from `starts[j]` to `starts[j + 1]`.

    A level without weight in any class has a row of zeros, as an unseen level costs nothing.
    """

    def __init__(self, starts, costs):
        self.allocate(costs.shape[1], np.diff(starts).tolist())
        self.costs[:] = costs

    cdef LevelCosts allocate(self, Py_ssize_t n_classes, list sizes):
        cdef cnp.npy_intp j, n_features = len(sizes), n_starts = n_features + 1
        self.n_classes, self.starts = n_classes, cnp.PyArray_ZEROS(1, &n_starts, cnp.NPY_INTP, 0)
        cdef Py_ssize_t* rows = <Py_ssize_t*>cnp.PyArray_DATA(self.starts)
        for j in range(n_features):
            rows[j + 1] = rows[j] + <Py_ssize_t>sizes[j]
        self.memory = new_buffer(rows[n_features] * n_classes + PAD, True)
        self.table = LevelTable(n_features, rows, start_of(self.memory))
        return self

    def __reduce__(self):
        return LevelCosts, (self.starts, self.costs)

    @property
    def costs(self):
        shape = self.table.starts[self.table.n_features], self.n_classes
        return view_of(self.memory, self.table.costs, cnp.NPY_DOUBLE, shape)


@cython.final
cdef class Calibration:
    """A `CalibrationCurve`, with a bias for each class."""

    def __init__(self, double scale, double power, bias):
        self.n_classes = len(bias)
        self.bias = np.zeros(padded(self.n_classes))
        self.bias[:self.n_classes] = bias
        self.curve = CalibrationCurve(scale, power, <const double*>cnp.PyArray_DATA(self.bias))

    def __reduce__(self):
        return Calibration, (self.curve.scale, self.curve.power, self.bias[:self.n_classes])
