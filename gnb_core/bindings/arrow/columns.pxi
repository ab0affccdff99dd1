# Arrow's columns, read in place: as numbers for the kernels, or as single Python values.

cimport cython
cimport numpy as cnp
from libc.math cimport NAN, isnan
from libc.stdint cimport (
    int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t,
)
from libc.string cimport memcpy

from fastgnb._core.blocks cimport (
    FIXED_SIZE, OFFSETS_32, OFFSETS_64, READABLE, VIEWS, ColumnView, Encoding, Items,
    is_null, items_of,
)
from fastgnb._core.keys cimport Text, text_at, word_at
from fastgnb._core.threads cimport n_spans, nth_span, run_tasks
from interface.arrow cimport ArrowArray
from interface.tables cimport (
    BIT, FLOAT32, FLOAT64, INT8, INT16, INT32, UINT8, UINT16, UINT32, UINT64, Column, Kind,
    Span, size_of, bit_at,
)

import sys
from functools import lru_cache

import numpy as np

from fastgnb._core.values import as_number

cdef enum:
    ROWS_PER_TASK = 16384

# Those up to NULLS can be read as numbers.
cdef enum Content:
    NUMBERS, HALF_FLOATS, DECIMALS, INTERVALS, NULLS, TEXT, BINARY, OTHER

# Arrow's format and NumPy's type for each Kind, in its order.
cdef str NUMBER_FORMATS = "gfliscLISCb"
cdef tuple NUMPY_TYPES = ("f8", "f4", "i8", "i4", "i2", "i1", "u8", "u4", "u2", "u1", "?")
cdef dict TEXT_ENCODINGS = {
    "u": OFFSETS_32, "U": OFFSETS_64, "vu": VIEWS, "z": OFFSETS_32, "Z": OFFSETS_64, "vz": VIEWS,
}
# A duration is read as a decimal number of seconds, with so many digits after the point.
cdef dict DURATION_SCALES = {"tDs": 0, "tDm": 3, "tDu": 6, "tDn": 9}
# Every row of a column of the null type is this one value.
cdef double GAP = NAN


@cython.final
cdef class ArrowType:
    """What one of Arrow's format strings means."""

    cdef readonly str format
    cdef readonly ArrowType dictionary  # the type of the values, if this is that of their indices
    cdef Content content
    cdef Encoding encoding
    cdef Kind kind
    cdef Py_ssize_t size  # of an item, in bytes
    cdef int scale  # a decimal's digits after the point
    cdef Scaling scaling  # of a decimal

    def __cinit__(self, str format, ArrowType dictionary=None, bint is_unsigned=False):
        self.format, self.dictionary = format, dictionary
        self.content, self.encoding = OTHER, FIXED_SIZE
        if len(format) == 1 and format in NUMBER_FORMATS:
            self.content, self.encoding = NUMBERS, READABLE
            self.kind = <Kind><int>NUMBER_FORMATS.index(format)
            self.size = 0 if self.kind == BIT else size_of(self.kind)
        elif format in TEXT_ENCODINGS:
            self.content = BINARY if "z" in format.lower() else TEXT
            self.encoding = TEXT_ENCODINGS[format]
            self.size = 16 if self.encoding == VIEWS else 4 if self.encoding == OFFSETS_32 else 8
        elif format == "e":
            self.content, self.size = HALF_FLOATS, 2
        elif format == "n":
            self.content, self.encoding, self.kind = NULLS, READABLE, FLOAT64
        elif format in DURATION_SCALES:
            self.content, self.size, self.scale = DECIMALS, 8, DURATION_SCALES[format]
        elif format == "tin":
            self.content, self.size = INTERVALS, 16
        elif format.startswith("d:"):
            _, scale, bits = f"{format},128".split(",")[:3]
            self.content, self.size, self.scale = DECIMALS, int(bits) // 8, int(scale)
        if self.content == DECIMALS:
            self.scaling = scaling_of(self.scale, is_unsigned, format in DURATION_SCALES)

    @property
    def is_readable(self):
        """Whether the kernels read such a column in place."""
        return self.encoding == READABLE and self.dictionary is None

    @property
    def is_numeric(self):
        """Whether `ArrowColumn.numbers` can read the values."""
        return (self.dictionary or self).content <= NULLS

    @property
    def dtype(self):
        """NumPy's name for the values' type if they are plain numbers; else None."""
        cdef ArrowType values = self.dictionary or self
        return NUMPY_TYPES[values.kind] if values.content == NUMBERS else None

    @property
    def is_text(self):
        return (self.dictionary or self).content in (TEXT, BINARY)


# A table has few types, and working out how to scale a decimal takes microseconds.
cdef object type_of = lru_cache(ArrowType)


cdef Items items_in(
    const ArrowArray* array, ArrowType type, Py_ssize_t start, Py_ssize_t length
) except *:
    cdef Py_ssize_t first = array.offset + start
    cdef Items items = Items(Column(<const char*>&GAP, 0, type.kind, NULL, first), length,
                             type.size, type.encoding, NULL, NULL)
    cdef Text last
    if start + length > array.length:
        raise ValueError("An Arrow column is shorter than its batch.")
    if type.content == NULLS or type.content == OTHER:
        return items
    items.column.data = <const char*>array.buffers[1] + first * type.size
    items.column.stride, items.buffers = type.size, <const char**>array.buffers + 2
    if length > 0 and (type.encoding == OFFSETS_32 or type.encoding == OFFSETS_64):
        last = text_at(&items, length - 1, type.encoding)
        items.text_end = last.start + last.size
    if array.null_count != 0:
        items.column.valid = <const uint8_t*>array.buffers[0]
    if type.dictionary is not None:
        items.encoding = FIXED_SIZE  # indices are not for the kernels
    return items


cdef ArrowColumn column_of(
    owner, const ArrowArray* array, ArrowType type, Py_ssize_t start, Py_ssize_t length
):
    cdef ArrowColumn column = ArrowColumn.__new__(ArrowColumn)
    column.owner, column.array, column.type = owner, array, type
    column.items = items_in(array, type, start, length)
    if type.dictionary is not None:
        column.dictionary = column_of(
            owner, array.dictionary, type.dictionary, 0, array.dictionary.length)
    return column


cdef inline int64_t integer_at(const Column* column, Py_ssize_t row) noexcept nogil:
    cdef const char* data = column.data
    if column.kind == INT32:
        return <int32_t>word_at(data + 4 * row, 4)
    if column.kind == UINT32:
        return <uint32_t>word_at(data + 4 * row, 4)
    if column.kind == INT8:
        return (<const int8_t*>data)[row]
    if column.kind == UINT8:
        return (<const uint8_t*>data)[row]
    if column.kind == INT16:
        return <int16_t>word_at(data + 2 * row, 2)
    if column.kind == UINT16:
        return <uint16_t>word_at(data + 2 * row, 2)
    if column.kind == BIT:
        return bit_at(data, column.first_bit + row)
    return <int64_t>word_at(data + 8 * row, 8)


cdef inline float from_half(uint32_t half) noexcept nogil:
    """Widen a half float, with no branch, so that a loop of these is vectorised."""
    cdef int32_t magnitude = half & 0x7FFF
    # The exponent's bias grows by 112, and by twice that for infinity and NaN.
    cdef uint32_t tiny_bits, bits = (magnitude << 13) + (112 << 23) * (1 + (magnitude >= 0x7C00))
    cdef uint32_t is_tiny = -<uint32_t>(magnitude < 0x400)
    cdef float value = magnitude * <float>(1.0 / (1 << 24))
    memcpy(&tiny_bits, &value, 4)
    bits = (tiny_bits & is_tiny) | (bits & ~is_tiny) | (half & 0x8000) << 16
    memcpy(&value, &bits, 4)
    return value


cdef inline double interval_seconds(const char* item) noexcept nogil:
    """Months, days and nanoseconds. A month has 30 days, as DuckDB, which exports these, has it."""
    cdef double days = 30.0 * <int32_t>word_at(item, 4) + <int32_t>word_at(item + 4, 4)
    return (days * 86400e9 + <int64_t>word_at(item + 8, 8)) / 1e9


cdef struct Numbers:
    Items items
    Content content
    Scaling scaling

cdef struct Conversion:
    Numbers values
    const Items* indices  # NULL unless the values are a dictionary
    Py_ssize_t n_rows
    void* out  # floats for half floats that are no dictionary; else doubles
    bint may_have_ties  # some decimal is left as NaN, for Python to round exactly


cdef Numbers numbers_of(ArrowColumn column) noexcept:
    return Numbers(column.items, column.type.content, column.type.scaling)


cdef inline double number_at(const Numbers* numbers, Py_ssize_t row) noexcept nogil:
    cdef const Column* column = &numbers.items.column
    cdef const char* item = column.data + row * column.stride
    cdef double value
    cdef float single
    if is_null(column, row):
        return NAN
    if numbers.content == DECIMALS:
        return nearest_double(item, numbers.items.size, &numbers.scaling)
    if numbers.content == INTERVALS:
        return interval_seconds(item)
    if numbers.content == HALF_FLOATS:
        return from_half(<uint16_t>word_at(item, 2))
    if column.kind == FLOAT64:
        memcpy(&value, item, 8)
        return value
    if column.kind == FLOAT32:
        memcpy(&single, item, 4)
        return single
    if column.kind == UINT64:
        return <uint64_t>word_at(item, 8)
    return integer_at(column, row)


cdef bint convert_task(void* context, Py_ssize_t task, double* _scratch, void* _w) noexcept nogil:
    """Convert some rows. The column keeps its bitmap, so any value will do for a null."""
    cdef Conversion job = (<Conversion*>context)[0]
    cdef Span rows = nth_span(task, ROWS_PER_TASK, job.n_rows)
    cdef const char* data = job.values.items.column.data
    cdef Py_ssize_t row, size = job.values.items.size
    cdef double* out = <double*>job.out
    cdef uint64_t index
    cdef Column indices
    if job.indices != NULL:
        indices = job.indices.column
        for row in range(rows.start, rows.stop):
            index = integer_at(&indices, row)
            if index < <uint64_t>job.values.items.length:
                out[row] = number_at(&job.values, index)
            elif is_null(&indices, row):
                out[row] = NAN
            else:
                return False
    elif job.values.content == HALF_FLOATS:
        for row in range(rows.start, rows.stop):
            (<float*>job.out)[row] = from_half(<uint16_t>word_at(data + 2 * row, 2))
    elif job.values.content == INTERVALS:
        for row in range(rows.start, rows.stop):
            out[row] = interval_seconds(data + row * size)
    else:
        for row in range(rows.start, rows.stop):
            # Nearly all decimals have 16 bytes, and a constant size leaves no loop over words.
            out[row] = (nearest_double(data + row * 16, 16, &job.values.scaling) if size == 16
                        else nearest_double(data + row * size, size, &job.values.scaling))
            if isnan(out[row]):
                (<Conversion*>context).may_have_ties = True
    return True


cdef object bad_index():
    return ValueError("An Arrow column has an index outside its dictionary.")


@cython.final
@cython.no_gc
cdef class ArrowColumn(ColumnView):
    """Some rows of an exported array. A dictionary-encoded column is a view of its indices."""

    cdef readonly ArrowType type
    cdef const ArrowArray* array
    cdef ArrowColumn dictionary

    def __getitem__(self, slice rows not None):
        start, stop, _ = rows.indices(self.items.length)
        return column_of(self.owner, self.array, self.type,
                         self.items.column.first_bit - self.array.offset + start,
                         max(stop - start, 0))

    @property
    def dtype(self):
        return self.type.dtype

    def keys(self):
        return self

    def numbers(self, Py_ssize_t n_threads):
        """The column as one that the kernels can read, or None unless its type is numeric."""
        if self.items.encoding == READABLE:
            return self
        if not self.type.is_numeric:
            return None
        cdef Py_ssize_t row, n = self.items.length
        cdef cnp.ndarray out = np.empty(n, "f4" if self.type.content == HALF_FLOATS else "f8")
        cdef Conversion job = Conversion(numbers_of(self), NULL, n, cnp.PyArray_DATA(out), False)
        if self.dictionary is not None:
            job.values, job.indices = numbers_of(self.dictionary), &self.items
            job.may_have_ties = job.values.content == DECIMALS
        if not run_tasks(convert_task, &job, n_spans(ROWS_PER_TASK, n), n, 0, n_threads):
            raise bad_index()
        for row in range(n if job.may_have_ties else 0):
            if isnan((<double*>job.out)[row]) and not is_null(&self.items.column, row):
                (<double*>job.out)[row] = as_number(self.value_at(row), False)
        cdef ColumnView view = ColumnView.__new__(ColumnView)
        view.owner, view.items = (self, out), items_of(out)
        view.items.column.valid = self.items.column.valid
        view.items.column.first_bit = self.items.column.first_bit
        return view

    def values_at(self, rows):
        """The Python value in each of these rows, and None for a null."""
        return [self.value_at(row) for row in rows.tolist()]

    cpdef object value_at(self, Py_ssize_t row):
        cdef const Column* column = &self.items.column
        cdef Content content = self.type.content
        cdef Text text
        if not 0 <= row < self.items.length:
            raise bad_index()
        if content == OTHER:
            raise TypeError(f"Cannot read Arrow's format {self.type.format!r}.")
        if content == NULLS or is_null(column, row):
            return None
        if self.dictionary is not None:
            return self.dictionary.value_at(integer_at(column, row))
        if content == TEXT or content == BINARY:
            text = text_at(&self.items, row, self.items.encoding)
            if content == BINARY:
                return text.start[:text.size] if text.size > 0 else b""
            return text.start[:text.size].decode("utf-8", "backslashreplace")
        if content == DECIMALS and self.type.format not in DURATION_SCALES:
            return exact_decimal((column.data + row * column.stride)[:self.items.size], self.type)
        if content == NUMBERS and column.kind == BIT:
            return integer_at(column, row) != 0
        if content == NUMBERS and column.kind == UINT64:
            return <uint64_t>integer_at(column, row)
        if content == NUMBERS and column.kind != FLOAT64 and column.kind != FLOAT32:
            return integer_at(column, row)
        cdef Numbers numbers = numbers_of(self)
        return number_at(&numbers, row)


cdef object exact_decimal(bytes item, ArrowType type):
    """An integer if it is whole, and else a Decimal."""
    from decimal import Decimal

    unscaled = int.from_bytes(item, sys.byteorder, signed=not type.scaling.is_unsigned)
    value = Decimal(f"{unscaled}e{-type.scale}")
    return int(value) if int(value) == value else value


def concatenate(list views not None):
    """One vector of readable chunks of one type. With nulls among them, it has doubles and NaN."""
    cdef Py_ssize_t row, length = 0
    cdef Numbers chunk
    chunk.items, chunk.content = items_of(views[0]), NUMBERS
    cdef Kind kind = chunk.items.column.kind
    cdef bint is_copied = kind != BIT
    for view in views:
        chunk.items = items_of(view)
        if chunk.items.encoding != READABLE or chunk.items.column.kind != kind:
            raise TypeError("Expected readable chunks of one type.")
        is_copied &= chunk.items.column.valid == NULL and chunk.items.column.stride > 0
        length += chunk.items.length
    cdef cnp.ndarray vector = np.empty(length, NUMPY_TYPES[kind] if is_copied else "f8")
    cdef char* out = cnp.PyArray_BYTES(vector)
    for view in views:
        chunk.items = items_of(view)
        if is_copied:
            memcpy(out, chunk.items.column.data, chunk.items.length * size_of(kind))
        else:
            for row in range(chunk.items.length):
                (<double*>out)[row] = number_at(&chunk, row)
        out += chunk.items.length * cnp.PyArray_ITEMSIZE(vector)
    return vector
