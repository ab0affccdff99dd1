# Scoring one row of numbers without the GIL and without allocating: what is behind fastgnb.h.

cimport cython
cimport numpy as cnp
from libc.math cimport NAN, isinf, isnan
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int64_t

from fastgnb._core.blocks cimport kind_of
from fastgnb._core.c_interface cimport (
    FASTGNB_API_VERSION, FASTGNB_NO_SUCH_LEVEL, FASTGNB_NOT_FINITE, FASTGNB_OK,
    FASTGNB_WRONG_OUT_LENGTH, FASTGNB_WRONG_ROW_LENGTH, fastgnb_message,
)
from fastgnb._core.dispatch cimport learning, scoring
from fastgnb._core.scorer cimport Calibration
from fastgnb._core.memory cimport STACK_SCRATCH, aligned
from interface.scoring cimport LABEL, PROBA, Output
from interface.tables cimport FLOAT64, PAD, Column, Kind, Span, Table, padded

import numpy as np

cdef enum:
    # The oldest fastgnb.h whose users this build still serves.
    OLDEST_API_VERSION = 1
    NO_LEVEL = -1

READINGS = (<int>AS_NUMBER, <int>AS_GAP, <int>LEVEL_BY_VALUE, <int>LEVEL_BY_POSITION)
# By status.
MESSAGES = tuple([fastgnb_message(status).decode() for status in range(FASTGNB_NO_SUCH_LEVEL + 1)])


cdef inline int32_t code_of_value(const FeatureReader* reader, double value) noexcept nogil:
    cdef Py_ssize_t half, first = 0, n = reader.n_levels
    while n > 1:
        half = n // 2
        first += half * (reader.values[first + half] <= value)
        n -= half
    return reader.codes[first] if n and reader.values[first] == value else NO_LEVEL


cdef int split_row(const RowModel* model, Table* table, double* numbers) noexcept nogil:
    """Copy a mixed row's numbers and then its codes to `numbers`, and point the table there."""
    cdef Py_ssize_t j, n_numbers = 0, n_codes = 0
    cdef int32_t* codes = <int32_t*>(numbers + padded(table.n_features))
    cdef const FeatureReader* reader
    cdef double value
    learning.read_row(table, 0, numbers)
    for j in range(table.n_features):
        reader, value = model.readers + j, numbers[j]
        if isinf(value):
            return FASTGNB_NOT_FINITE
        if reader.reading == AS_NUMBER or reader.reading == AS_GAP:
            numbers[n_numbers] = value if reader.reading == AS_NUMBER else NAN
            n_numbers += 1
            continue
        if isnan(value):
            codes[n_codes] = NO_LEVEL
        elif reader.reading == LEVEL_BY_VALUE:
            codes[n_codes] = code_of_value(reader, value)
        elif 0 <= value < reader.n_levels and value == <Py_ssize_t>value:
            codes[n_codes] = reader.codes[<Py_ssize_t>value]
        else:
            return FASTGNB_NO_SUCH_LEVEL
        n_codes += 1
    table[0] = Table(1, n_numbers, Column(<char*>numbers, 0, FLOAT64, NULL, 0), sizeof(double),
                     NULL, codes, 1)
    return FASTGNB_OK


cdef Py_ssize_t score_row(
    const RowModel* model, const char* x, Py_ssize_t n, Py_ssize_t stride, Py_ssize_t kind,
    char* out, Py_ssize_t n_out, Py_ssize_t out_item_size,
) noexcept nogil:
    """Write the probabilities and return 0, or return the winner's index if `out_item_size` is 0.

    A negative result is minus a status of fastgnb.h.
    """
    cdef double[STACK_SCRATCH + PAD] stack
    cdef Table table = Table(1, n, Column(x, 0, <Kind>kind, NULL, 0), stride, NULL, NULL, 1)
    cdef Output output = Output(PROBA, out, out_item_size, NULL)
    cdef Py_ssize_t index = 0
    cdef int status = FASTGNB_OK
    if n != model.interface.n_features:
        return -<int>FASTGNB_WRONG_ROW_LENGTH
    if out_item_size == 0:
        output = Output(LABEL, <char*>&index, sizeof(index), model.indices)
    elif n_out != model.interface.n_classes:
        return -<int>FASTGNB_WRONG_OUT_LENGTH

    cdef double* scratch = aligned(stack) if model.pool == NULL else borrow(model.pool)
    if model.readers != NULL:
        status = split_row(model, &table, scratch + model.n_kernel_scratch)
    if status == FASTGNB_OK:
        if not scoring.predict(&table, Span(0, 1), model.coefficients, &output, scratch):
            status = FASTGNB_NOT_FINITE
    if model.pool != NULL:
        give_back(scratch)
    return index if status == FASTGNB_OK else -status


cdef int predict_index(
    const fastgnb_predictor* interface, const double* x, ptrdiff_t n, ptrdiff_t* index
) noexcept nogil:
    cdef Py_ssize_t result = score_row(
        <const RowModel*>interface, <const char*>x, n, sizeof(double), FLOAT64, NULL, 0, 0)
    if result < 0:
        return -result
    index[0] = result
    return FASTGNB_OK


cdef int predict_proba(
    const fastgnb_predictor* interface, const double* x, ptrdiff_t n, double* out, ptrdiff_t n_out
) noexcept nogil:
    return -score_row(<const RowModel*>interface, <const char*>x, n, sizeof(double), FLOAT64,
                      <char*>out, n_out, sizeof(double))


@cython.final
cdef class RowScorer:
    """A usable scorer, set up for `score_row`.

    `readings` is None if all features are numbers. Otherwise it has, for each feature, the
    `FeatureReader`'s reading, values and codes. `labels` is None unless they are integers.
    """

    def __init__(self, Scorer scorer not None, list readings, labels, Py_ssize_t n_cpus):
        cdef const Coefficients* coefficients = &scorer.model
        cdef Py_ssize_t n_classes = coefficients.gaussians.n_classes
        cdef Py_ssize_t n_coded = coefficients.levels.n_features
        cdef Py_ssize_t n_features = coefficients.gaussians.n_features + n_coded
        self.scorer, self.kept = scorer, []
        self.model.interface = fastgnb_predictor(
            OLDEST_API_VERSION, FASTGNB_API_VERSION, n_features, n_classes, NULL, predict_index,
            predict_proba)
        if labels is not None:
            self.model.interface.labels = <int64_t*>self.keep(np.array(labels, np.int64))
        self.model.coefficients = coefficients
        self.model.indices = <char*>self.keep(np.arange(n_classes, dtype=np.intp))

        cdef Py_ssize_t n_scratch = padded(scoring.predict_scratch(&coefficients.gaussians, 1))
        self.model.n_kernel_scratch = n_scratch
        if readings is not None:
            self.model.readers = self.readers_for(readings)
            n_scratch += padded(n_features) + n_coded
        if n_scratch > STACK_SCRATCH:
            # The spare ones are for threads that lose their CPU in mid-call.
            pool = ScratchPool(n_scratch, 2 * n_cpus)
            self.kept.append(pool)
            self.model.pool = &pool.pool

    cdef void* keep(self, array) except? NULL:
        self.kept.append(array)
        return cnp.PyArray_DATA(array)

    cdef const FeatureReader* readers_for(self, list readings) except NULL:
        cdef FeatureReader* readers = <FeatureReader*>self.keep(
            np.zeros(len(readings) * sizeof(FeatureReader), np.uint8))
        cdef Py_ssize_t j
        for j, (reading, values, codes) in enumerate(readings):
            readers[j].reading, readers[j].n_levels = reading, len(codes)
            if readers[j].n_levels:
                readers[j].values = <double*>self.keep(np.array(values, np.float64))
                readers[j].codes = <int32_t*>self.keep(np.array(codes, np.int32))
        return readers


def kind_of_dtype(dtype):
    """The `kind` argument of `score_row` for an array of this type, or -1 if there is none."""
    return kind_of(np.empty(0, dtype))


def with_added_bias(Calibration calibration not None, shifts):
    """A calibration that multiplies each class's probability by exp(shift), and renormalises."""
    return Calibration(calibration.curve.scale, calibration.curve.power,
                       calibration.bias[:calibration.n_classes] + shifts)
