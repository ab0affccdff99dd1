# Numbering the distinct values of columns by hashing, without sorting them.
#
# Each task numbers a part of a column with a table of its own. The parts' tables are then joined,
# and a second pass rewrites the codes that change. The result is the same on any number of threads.

cimport cython
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy

from fastgnb._core.blocks cimport OBJECTS, Labels, is_null, items_of
from fastgnb._core.distinct cimport Distinct, capacity_of, forget_keys, resize, slot_of
from fastgnb._core.keys cimport (
    BYTES_1, BYTES_2, BYTES_4, BYTES_8, LONG_BYTES, TEXT_32, TEXT_64, TEXT_VIEWS, Key, KeyForm,
    key_at, key_form_of, word_at,
)
from fastgnb._core.threads cimport n_spans, nth_span, run_tasks
from interface.tables cimport Span

cdef enum:
    ROWS_PER_PART = 65536
    # All parts first meet the same sample of rows, so that they mostly agree on their codes.
    SAMPLED_ROWS = 256
    LEAST_SAMPLED_LENGTH = 32 * SAMPLED_ROWS
    # Bits of a new table's size: small for a small call, and else roomy.
    FEW_BITS = 7
    MANY_BITS = 12
    # Rows that are checked together for lying in a range of integers.
    ROWS_PER_CHECK = 1024
    OUT_OF_MEMORY = -2

# Some rows of a column that lie together in memory.
cdef struct Chunk:
    Items items
    Span rows

# Some rows of one column, which one task numbers on its own.
cdef struct Part:
    const Chunk* chunks  # the whole column's
    Py_ssize_t n_chunks
    Span rows
    int32_t* codes  # the whole column's
    Distinct distinct
    Py_ssize_t n_codes  # how many different codes its task wrote
    int32_t* new_codes  # for each of its codes plus 1, what replaces it; NULL if none changes


cdef inline const Chunk* chunk_of(const Part* part, Py_ssize_t row) noexcept nogil:
    cdef const Chunk* chunk = part.chunks
    cdef Py_ssize_t half, n = part.n_chunks
    while n > 1:
        half = n // 2
        chunk += half * (chunk[half].rows.start <= row)
        n -= half
    return chunk


cdef Py_ssize_t meet(Part* part, Py_ssize_t row) noexcept nogil:
    """The row's code, which is new if its value is. -1 for a null."""
    cdef const Chunk* chunk = chunk_of(part, row)
    if is_null(&chunk.items.column, row - chunk.rows.start):
        return -1
    cdef Distinct* table = &part.distinct
    cdef KeyForm form = key_form_of(&chunk.items)
    cdef bint is_word = form < LONG_BYTES
    cdef Key key = key_at(&chunk.items, row - chunk.rows.start, form)
    cdef int32_t* slot = slot_of(table, key, is_word)
    if slot[0] != 0:
        return slot[0] - 1
    table.keys[table.count], table.rows[table.count] = key, row
    table.count += 1
    slot[0] = table.count
    cdef bint is_full = table.count == capacity_of(table.n_bits)
    if (is_full or (is_word and 0 < table.n_small <= key.first)) and not resize(
        table, table.n_bits + is_full, is_word
    ):
        return OUT_OF_MEMORY
    return table.count - 1


cdef extern from *:
    """
    #if defined(__GNUC__) && !defined(__clang__)
    #define FLATTENED __attribute__((flatten))
    #else
    #define FLATTENED
    #endif
    """
    ctypedef Py_ssize_t flattened_size "FLATTENED Py_ssize_t"


cdef inline Py_ssize_t number_as(
    Part* part, const Chunk* chunk, Span rows, KeyForm form
) noexcept nogil:
    # Copies, which the compiler knows that writing a code cannot change.
    cdef Items items = chunk.items
    cdef Distinct table = part.distinct
    cdef Py_ssize_t row, first = chunk.rows.start
    cdef int32_t* codes = part.codes + first
    cdef int32_t found
    cdef Key key
    for row in range(rows.start - first, rows.stop - first):
        found = 0
        if not is_null(&items.column, row):
            key = key_at(&items, row, form)
            found = slot_of(&table, key, form < LONG_BYTES)[0]
            if found == 0:
                return first + row
        codes[row] = found - 1
    return rows.stop


cdef flattened_size number_known(Part* part, const Chunk* chunk, Span rows) noexcept nogil:
    """Give rows their codes, up to the first new value, and return its row."""
    cdef KeyForm form = key_form_of(&chunk.items)
    # Each constant gets a loop of its own.
    if form == BYTES_1:
        return number_as(part, chunk, rows, BYTES_1)
    if form == BYTES_2:
        return number_as(part, chunk, rows, BYTES_2)
    if form == BYTES_4:
        return number_as(part, chunk, rows, BYTES_4)
    if form == BYTES_8:
        return number_as(part, chunk, rows, BYTES_8)
    if form == LONG_BYTES:
        return number_as(part, chunk, rows, LONG_BYTES)
    if form == TEXT_32:
        return number_as(part, chunk, rows, TEXT_32)
    if form == TEXT_64:
        return number_as(part, chunk, rows, TEXT_64)
    if form == TEXT_VIEWS:
        return number_as(part, chunk, rows, TEXT_VIEWS)
    return number_as(part, chunk, rows, form)


cdef bint number_rows(Part* part, const Chunk* chunk, Span rows) noexcept nogil:
    """False if memory ran out."""
    rows.start = number_known(part, chunk, rows)
    while rows.start < rows.stop:
        part.codes[rows.start] = meet(part, rows.start)
        if part.codes[rows.start] == OUT_OF_MEMORY:
            return False
        rows.start += 1
        rows.start = number_known(part, chunk, rows)
    return True


cdef bint sort_if_range(Distinct* table) noexcept nogil:
    """If the keys are 0 to n - 1 plus some start, put their codes in that order, and say so."""
    cdef uint64_t least = ~<uint64_t>0, most = 0
    cdef Py_ssize_t code, place
    for code in range(table.count):
        least, most = min(least, table.keys[code].first), max(most, table.keys[code].first)
    if table.count == 0 or most - least != <uint64_t>table.count - 1:
        return False
    for code in range(table.count):
        while table.keys[code].first - least != <uint64_t>code:
            place = table.keys[code].first - least
            table.keys[code], table.keys[place] = table.keys[place], table.keys[code]
            table.rows[code], table.rows[place] = table.rows[place], table.rows[code]
    return True


cdef bint number_in_range(
    Part* part, const Chunk* chunk, Span rows, uint64_t least, int64_t count
) noexcept nogil:
    """Number 64-bit integers by a subtraction, which is vectorised. False if one is outside."""
    cdef const char* data = chunk.items.column.data + 8 * (rows.start - chunk.rows.start)
    cdef int32_t* codes = part.codes + rows.start
    cdef uint64_t code, signs = 0
    cdef Py_ssize_t i
    if count == 0 or chunk.items.column.stride != 8 or chunk.items.column.valid != NULL:
        return False
    for i in range(rows.stop - rows.start):
        code = word_at(data + 8 * i, 8) - least
        signs |= code | (count - 1 - code)
        codes[i] = <int32_t>code
    return signs >> 63 == 0


cdef bint number_task(void* job, Py_ssize_t task, double* _scratch, void* _worker) noexcept nogil:
    cdef Part* part = <Part*>job + task
    cdef const Chunk* chunk = part.chunks
    cdef Distinct* table = &part.distinct
    cdef Py_ssize_t i, n_in_range = 0, length = chunk[part.n_chunks - 1].rows.stop
    cdef uint64_t least = 0
    cdef Span rows = part.rows
    if chunk.items.encoding == OBJECTS:
        return True
    if not resize(table, MANY_BITS if length >> MANY_BITS else FEW_BITS, False):
        return False
    for i in range(SAMPLED_ROWS if length > LEAST_SAMPLED_LENGTH else 0):
        # An odd step does not keep to one phase of a pattern of 2, 4, 8, ... rows.
        if meet(part, i * ((length // SAMPLED_ROWS - 1) | 1)) == OUT_OF_MEMORY:
            return False
    # Labels are mostly a range of 64-bit integers. This saves an eighth of a fit on 4 features.
    if key_form_of(&chunk.items) == BYTES_8 and sort_if_range(table):
        least, n_in_range = table.keys.first, table.count
        if not resize(table, table.n_bits, True):
            return False
    while rows.start < part.rows.stop:
        chunk = chunk_of(part, rows.start)
        rows.stop = min(rows.start + ROWS_PER_CHECK, part.rows.stop, chunk.rows.stop)
        if not (number_in_range(part, chunk, rows, least, n_in_range)
                or number_rows(part, chunk, rows)):
            return False
        rows.start = rows.stop
    if part.rows.start > 0:
        forget_keys(table)
    return True


cdef bint recode_task(void* job, Py_ssize_t task, double* _scratch, void* _worker) noexcept nogil:
    cdef Part* part = <Part*>job + task
    cdef const int32_t* new_codes = part.new_codes
    cdef int32_t* codes = part.codes
    cdef Py_ssize_t row
    if new_codes != NULL:
        for row in range(part.rows.start, part.rows.stop):
            codes[row] = new_codes[codes[row] + 1]
    return True


cdef int number_whole(Part* part, Py_ssize_t limit) except -1:
    """Number a column of Python objects, which threads cannot share."""
    cdef list rows = number_objects(&part.chunks.items, part.codes, limit)
    cdef Py_ssize_t code
    part.distinct.rows = <Py_ssize_t*>checked(malloc((len(rows) + 1) * sizeof(Py_ssize_t)))
    part.distinct.count = len(rows)
    for code in range(len(rows)):
        part.distinct.rows[code] = rows[code]
    return 0


cdef void* checked(void* memory) except NULL:
    if memory == NULL:
        raise MemoryError()
    return memory


cdef Py_ssize_t describe_chunks(tuple views, Chunk* chunks) except -1:
    """Fill in a column's chunks, and return its length."""
    cdef Py_ssize_t i, length = 0
    for i in range(len(views)):
        chunks[i].items = items_of(views[i])
        chunks[i].rows = Span(length, length + chunks[i].items.length)
        length = chunks[i].rows.stop
        if i > 0 and (chunks.items.encoding == OBJECTS
                      or key_form_of(&chunks[i].items) != key_form_of(&chunks.items)):
            raise TypeError("Expected chunks of one type.")
    return length


@cython.final
cdef class Numbering:
    """The distinct values of columns of one length: NumPy vectors, ColumnViews or lists of those.

    A column stops being numbered once it has more than `limit` values, and must not be finished.
    """

    cdef list columns  # each as a tuple of its chunks
    cdef cnp.ndarray codes
    cdef Chunk* chunks
    cdef Part* parts  # column by column
    cdef Py_ssize_t n_parts, parts_per_column, n_threads

    def __cinit__(self, list columns not None, Py_ssize_t limit, Py_ssize_t n_threads):
        cdef Py_ssize_t i, j, n_chunks = 0
        cdef double nanoseconds = 0
        cdef Part* part
        self.columns = [tuple(each) if type(each) is list else (each,) for each in columns]
        for views in self.columns:
            n_chunks += len(<tuple>views)
        if not self.columns or () in self.columns:
            raise ValueError("Expected a column, and a chunk in each.")
        cdef Chunk* chunks = <Chunk*>checked(malloc(n_chunks * sizeof(Chunk)))
        self.chunks, self.n_threads = chunks, n_threads
        cdef cnp.npy_intp[2] shape = [len(self.columns), describe_chunks(self.columns[0], chunks)]
        self.codes = cnp.PyArray_EMPTY(2, shape, cnp.NPY_INT32, 0)
        self.parts_per_column = max(1, n_spans(ROWS_PER_PART, shape[1]))
        self.parts = <Part*>checked(calloc(shape[0] * self.parts_per_column, sizeof(Part)))
        self.n_parts = shape[0] * self.parts_per_column
        for j in range(shape[0]):
            if j > 0 and describe_chunks(self.columns[j], chunks) != shape[1]:
                raise ValueError("Expected columns of one length.")
            n_chunks = len(self.columns[j])
            for i in range(self.parts_per_column):
                part = &self.parts[j * self.parts_per_column + i]
                part.chunks, part.n_chunks = chunks, n_chunks
                part.rows = nth_span(i, ROWS_PER_PART, shape[1])
                part.codes = <int32_t*>cnp.PyArray_GETPTR2(self.codes, j, 0)
            if chunks.items.encoding == OBJECTS:
                number_whole(&self.parts[j * self.parts_per_column], limit)
            else:
                nanoseconds += shape[1] * (0.5 if key_form_of(&chunks.items) < LONG_BYTES else 3.0)
            chunks += n_chunks
        if not run_tasks(number_task, self.parts, self.n_parts, nanoseconds, 0, n_threads):
            raise MemoryError()
        for j in range(shape[0]):
            self.join_parts(&self.parts[j * self.parts_per_column], limit)

    def __dealloc__(self):
        cdef Py_ssize_t i
        for i in range(self.n_parts):
            forget_keys(&self.parts[i].distinct)
            free(self.parts[i].distinct.rows)
            free(self.parts[i].new_codes)
        free(self.parts)
        free(self.chunks)

    cdef int join_parts(self, Part* parts, Py_ssize_t limit) except -1:
        """Add a column's later parts' values to the table of its first."""
        cdef bint is_whole = parts.chunks.items.encoding == OBJECTS
        cdef Py_ssize_t i, code, joined
        cdef Part* part
        for i in range(self.parts_per_column):
            if parts.distinct.count > limit:
                break
            part = &parts[i]
            part.n_codes = parts.distinct.count if is_whole else part.distinct.count
            part.new_codes = <int32_t*>checked(malloc((part.n_codes + 1) * sizeof(int32_t)))
            part.new_codes[0] = -1
            for code in range(part.n_codes):
                joined = code if i == 0 or is_whole else meet(parts, part.distinct.rows[code])
                if joined == OUT_OF_MEMORY:
                    raise MemoryError()
                part.new_codes[code + 1] = joined
        forget_keys(&parts.distinct)
        return 0

    cpdef examples(self, Py_ssize_t j):
        """A row for each of column j's distinct values, in the order of their codes."""
        if not 0 <= j < len(self.columns):
            raise IndexError(j)
        cdef const Distinct* table = &self.parts[j * self.parts_per_column].distinct
        cdef cnp.npy_intp count = table.count
        cdef cnp.ndarray rows = cnp.PyArray_EMPTY(1, &count, cnp.NPY_INTP, 0)
        memcpy(cnp.PyArray_DATA(rows), table.rows, count * sizeof(Py_ssize_t))
        return rows

    cpdef finish(self, list translations=None):
        """The codes: an int32 matrix with a row for each column, and -1 for a null.

        Code c of column j becomes `translations[j][c]`.
        """
        cdef list translation = None
        cdef Py_ssize_t i, code, n_rows = 0
        cdef bint changes
        cdef Part* part
        for i in range(self.n_parts):
            part = &self.parts[i]
            if part.new_codes == NULL:
                raise ValueError("The numbering gave up, or was finished before.")
            if translations is not None and part.rows.start == 0:
                translation = translations[i // self.parts_per_column]
                if len(translation) != part.distinct.count:
                    raise ValueError("Expected a translation for each distinct value.")
            changes = False
            for code in range(part.n_codes):
                if translations is not None:
                    part.new_codes[code + 1] = translation[part.new_codes[code + 1]]
                changes |= part.new_codes[code + 1] != code
            if changes:
                n_rows += part.rows.stop - part.rows.start
            else:
                free(part.new_codes)
                part.new_codes = NULL
        if n_rows > 0:
            run_tasks(recode_task, self.parts, self.n_parts, 0.3 * n_rows, 0, self.n_threads)
        free(self.parts.new_codes)
        self.parts.new_codes = NULL
        return self.codes


def number_labels(cnp.ndarray vector not None, Py_ssize_t limit, Py_ssize_t n_threads):
    """The Labels in a vector that holds no objects. None if over `limit` of its items differ."""
    cdef Numbering numbering = Numbering.__new__(Numbering, [vector], limit, n_threads)
    if numbering.parts.distinct.count > limit:
        return None
    # Integers differ where their bytes do, but 0.0 and -0.0 are one label.
    classes, positions = sort_labels(
        cnp.PyArray_Take(vector, numbering.examples(0), 0), cnp.PyArray_ISINTEGER(vector))
    return Labels.__new__(
        Labels, classes, positions, cnp.PyArray_Ravel(numbering.finish(), cnp.NPY_CORDER))
