cimport cython
cimport numpy as cnp

from fastgnb._core.dispatch cimport n_lanes
from interface.learning cimport DensityArrays
from interface.scoring cimport (
    CalibrationCurve, Coefficients, GapCoefficients, LevelTable, Mode, Output, Screen,
    SparseCoefficients,
)
from interface.tables cimport BinEdges, Span, SparseTable, Table


@cython.final
cdef class Priors:
    cdef Py_ssize_t n_classes
    cdef double* counts
    cdef double* priors
    cdef cnp.ndarray memory

    cdef Priors allocate(self, Py_ssize_t n_classes)


@cython.final
cdef class Densities:
    cdef DensityArrays arrays
    cdef cnp.ndarray memory

    cdef Densities allocate(self, Py_ssize_t n_classes, Py_ssize_t n_features, bint zeroed)


@cython.final
cdef class Bins:
    cdef BinEdges table
    cdef readonly cnp.ndarray features
    cdef readonly tuple edges, cuts
    cdef cnp.ndarray starts, all_edges


@cython.final
cdef class LevelCosts:
    cdef Py_ssize_t n_classes
    cdef LevelTable table
    cdef double* first_share
    cdef readonly Bins bins  # or None
    cdef readonly cnp.ndarray starts
    cdef cnp.ndarray memory

    cdef LevelCosts allocate(self, Py_ssize_t n_classes, list sizes, Bins bins)


@cython.final
cdef class Calibration:
    cdef CalibrationCurve curve
    cdef readonly object scale, power
    cdef readonly cnp.ndarray bias
    cdef cnp.ndarray memory


cdef cnp.ndarray padded_copy(values)
cdef cnp.ndarray padded_bounds_of(bounds)


cdef const GapCoefficients* gaps_for(const Coefficients* model, dict cache) except NULL
cdef const SparseCoefficients* sparse_for(const Coefficients* model, dict cache) except NULL
cdef bint expects_zeros(const Coefficients* model, dict cache) except -1
cdef const Screen* screen_for(
    const Coefficients* model, dict cache, Mode mode, bint in_int16
) except? NULL


cdef enum:
    # From so many rows on, a call repays the coefficients that speed up rows with gaps.
    LEAST_ROWS_FOR_GAPS = 8


cdef bint run_batch(
    Coefficients model, dict cache, const Table* table, const SparseTable* sparse_table,
    const Output* out, Py_ssize_t n_threads,
) except -1


cdef inline double row_terms(const Coefficients* model) noexcept nogil:
    """The work for a dense row. Reading it and writing its result count as extra terms."""
    cdef Py_ssize_t n_features = model.gaussians.n_features + model.levels.n_features
    return (n_features + 10) * (model.gaussians.n_classes + 2)


cdef inline double terms_per_nanosecond() noexcept nogil:
    return 3 * n_lanes


cdef inline double dense_nanoseconds(const Coefficients* model) noexcept nogil:
    return row_terms(model) / terms_per_nanosecond()


@cython.final
cdef class Scorer:
    cdef Coefficients model
    cdef cnp.ndarray memory
    cdef readonly Priors priors
    cdef readonly Densities densities
    cdef readonly LevelCosts level_costs  # None without categorical or binned features
    cdef readonly Calibration calibration  # or None
    cdef readonly bint skip_gaps, is_usable
    cdef cnp.ndarray padded_weights  # of the numeric features; None if all are 1
    cdef cnp.ndarray padded_bounds  # (2, width), or None
    cdef dict cache  # what only some calls need, made on first use

    cdef Scorer prepare(self, Priors priors, Densities densities, LevelCosts level_costs,
                        Calibration calibration, bint skip_gaps, cnp.ndarray padded_weights,
                        cnp.ndarray padded_bounds, bint joint)
    cdef void bound_edges(self, double* edges) noexcept
    cdef void fill_class_costs(self, double* costs) noexcept
    cdef Scorer for_mode(self, Mode mode)
    cpdef cnp.ndarray new_output(self, Py_ssize_t n_rows, Mode mode, bint is_float32,
                                 cnp.ndarray labels)
    cdef bint is_brief(self, Py_ssize_t n_rows) noexcept
    cdef bint run(self, const Table* table, const Output* out, Py_ssize_t n_threads) except -1


cdef inline Output output_to(cnp.ndarray out, Mode mode, cnp.ndarray labels) noexcept:
    return Output(
        mode, cnp.PyArray_BYTES(out), cnp.PyArray_ITEMSIZE(out), cnp.PyArray_BYTES(labels))
