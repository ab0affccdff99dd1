# Scoring one row of numbers without the GIL and without allocating: what is behind fastgnb.h.

from libc.stddef cimport ptrdiff_t

from fastgnb._core.c_interface cimport FASTGNB_NOT_FINITE, FASTGNB_OK
from fastgnb._core.dispatch cimport learning
from fastgnb._core.values cimport UNSEEN
from interface.scoring cimport LABEL, PROBA, Coefficients, Output
from interface.tables cimport Column, Kind, Span


cdef enum Reading:
    AS_NUMBER
    AS_GAP  # whatever the value
    LEVEL_BY_VALUE
    LEVEL_BY_POSITION

# How one value of a row becomes a number or a level's code, and back.
cdef struct FeatureReader:
    Reading reading
    Py_ssize_t n_codes, n_levels
    const int32_t* codes  # (n_codes,): by position, or by interval. Negative where that is refused.
    const double* edges  # (n_codes - 1,), between the intervals; for LEVEL_BY_VALUE
    const double* value_by_code  # (n_levels,)
    double unseen  # a value that is no level's

cdef struct RowModel:
    fastgnb_predictor interface  # first, so that a pointer to it is a pointer to the whole
    const Coefficients* coefficients
    const FeatureReader* readers  # (n_features,); NULL if all are AS_NUMBER
    const char* indices  # 0, 1, 2, ... as Py_ssize_t
    Py_ssize_t n_kernel_scratch
    const Pool* pool  # NULL if the scratch fits on the stack


cdef inline int32_t code_of_value(const FeatureReader* reader, double value) noexcept nogil:
    cdef Py_ssize_t half, first = 0, n = reader.n_codes
    while n > 1:
        half = n // 2
        first += half * (reader.edges[first + half - 1] < value)
        n -= half
    return reader.codes[first]


cdef int split_row(const RowModel* model, Table* table, double* numbers) noexcept nogil:
    """Copy a mixed row's numbers and then its codes to `numbers`, and point the table there."""
    cdef Py_ssize_t j, n_numbers = 0, n_codes = 0
    cdef int32_t* codes = <int32_t*>(numbers + padded(table.n_features))
    cdef const FeatureReader* reader
    cdef double value
    learning.copy_padded_row(table, 0, numbers)
    for j in range(table.n_features):
        reader, value = model.readers + j, numbers[j]
        if isinf(value):
            return FASTGNB_NOT_FINITE
        if reader.reading == AS_NUMBER or reader.reading == AS_GAP:
            numbers[n_numbers] = value if reader.reading == AS_NUMBER else NAN
            n_numbers += 1
            continue
        if isnan(value):
            codes[n_codes] = GAP
        elif reader.reading == LEVEL_BY_VALUE:
            codes[n_codes] = code_of_value(reader, value)
            if codes[n_codes] < 0:
                return FASTGNB_NO_SUCH_LEVEL
        elif 0 <= value < reader.n_codes and value == <Py_ssize_t>value:
            codes[n_codes] = reader.codes[<Py_ssize_t>value]
        elif value == reader.unseen:
            codes[n_codes] = UNSEEN
        else:
            return FASTGNB_NO_SUCH_LEVEL
        n_codes += 1
    table[0] = Table(1, n_numbers, Column(<char*>numbers, 0, FLOAT64, NULL, 0), sizeof(double),
                     NULL, codes, 1)
    return FASTGNB_OK


cdef void join_row(
    const RowModel* model, const double* numbers, const int32_t* codes, double* row
) noexcept nogil:
    """The inverse of `split_row`."""
    cdef Py_ssize_t j, code, n_codes = 0
    cdef const FeatureReader* reader
    for j in range(model.interface.n_features):
        if model.readers == NULL or model.readers[j].reading in (AS_NUMBER, AS_GAP):
            row[j] = numbers[j - n_codes]
            continue
        reader, code = model.readers + j, codes[n_codes]
        n_codes += 1
        if code == GAP:
            row[j] = NAN
        else:
            row[j] = reader.value_by_code[code] if code < reader.n_levels else reader.unseen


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
