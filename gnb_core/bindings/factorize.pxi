# Numbering the distinct values of a vector by hashing, without sorting it.

cdef enum:
    SAMPLED_VALUES = 1024
    VALUES_PER_TASK = 65536

cdef struct Slot:
    uint64_t key
    Py_ssize_t code  # plus 1; 0 in a free slot

cdef struct Numbering:
    const char* values
    Py_ssize_t n_values
    Py_ssize_t stride
    Py_ssize_t size
    int32_t* codes
    Slot* slots
    int shift  # there are 2**(64 - shift) slots
    Py_ssize_t* examples  # a row of each code
    Py_ssize_t n_codes
    Py_ssize_t* progress  # the first row that each task left without a code


cdef inline uint64_t key_of(const char* value, Py_ssize_t size) noexcept nogil:
    """The value itself if it fits, and otherwise a hash of it."""
    cdef uint64_t key = 0, word = 0
    cdef Py_ssize_t i
    if size <= 8:
        memcpy(&key, value, size)
        return key
    for i in range(0, size, 8):
        memcpy(&word, value + min(i, size - 8), 8)
        key = ((key << 23 | key >> 41) ^ word) * 0xD6E8FEB86659FD93ULL
    return key


cdef inline bint same_bytes(const char* a, const char* b, Py_ssize_t size) noexcept nogil:
    cdef uint64_t word_a = 0, word_b = 0, difference = 0
    cdef Py_ssize_t i
    for i in range(0, size, 8):
        memcpy(&word_a, a + min(i, size - 8), 8)
        memcpy(&word_b, b + min(i, size - 8), 8)
        difference |= word_a ^ word_b
    return difference == 0


cdef inline Slot* find_slot(
    const Numbering* numbering, Py_ssize_t row, Py_ssize_t size
) noexcept nogil:
    """The slot of the row's value, or the free slot where it belongs."""
    cdef const char* value = numbering.values + row * numbering.stride
    cdef uint64_t key = key_of(value, size)
    cdef uint64_t at = (key * 0x9E3779B97F4A7C15ULL) >> numbering.shift
    cdef Slot* slot = numbering.slots + at
    while slot.code != 0 and not (slot.key == key and (size <= 8 or same_bytes(
        value, numbering.values + numbering.examples[slot.code - 1] * numbering.stride, size
    ))):
        at = (at + 1) & (~<uint64_t>0 >> numbering.shift)
        slot = numbering.slots + at
    return slot


cdef inline Py_ssize_t number_as(Numbering numbering, Span rows, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t row, code
    for row in range(rows.start, rows.stop):
        code = find_slot(&numbering, row, size).code
        if code == 0:
            return row
        numbering.codes[row] = code - 1
    return rows.stop


cdef Py_ssize_t number_known(const Numbering* numbering, Span rows) noexcept nogil:
    """Give rows their codes, up to the first new value. Returns that row."""
    # A constant size makes reading a value one move.
    if numbering.size == 8:
        return number_as(numbering[0], rows, 8)
    if numbering.size == 4:
        return number_as(numbering[0], rows, 4)
    if numbering.size == 2:
        return number_as(numbering[0], rows, 2)
    if numbering.size == 1:
        return number_as(numbering[0], rows, 1)
    return number_as(numbering[0], rows, numbering.size)


cdef bint number_task(void* job, Py_ssize_t task, Worker* _worker) noexcept nogil:
    cdef Numbering* numbering = <Numbering*>job
    numbering.progress[task] = number_known(
        numbering, nth_span(task, VALUES_PER_TASK, numbering.n_values))
    return True


@cython.final
@cython.internal
cdef class Factorizer:
    cdef Numbering numbering
    cdef cnp.ndarray memory

    cdef int resize(self, int n_bits) except -1:
        """Move to a table of 2**n_bits slots, of which a quarter may be taken."""
        cdef Numbering* numbering = &self.numbering
        cdef Py_ssize_t code, n_codes = numbering.n_codes, n_slots = <Py_ssize_t>1 << n_bits
        cdef const Py_ssize_t* examples = numbering.examples
        cdef cnp.ndarray _alive = self.memory
        self.memory = new_buffer(3 * n_slots, True)
        numbering.slots = <Slot*>start_of(self.memory)
        numbering.examples = <Py_ssize_t*>(numbering.slots + n_slots)
        numbering.shift, numbering.n_codes = 64 - n_bits, 0
        for code in range(n_codes):
            self.insert(find_slot(numbering, examples[code], numbering.size), examples[code])
        return 0

    cdef inline void insert(self, Slot* slot, Py_ssize_t row) noexcept:
        cdef Numbering* numbering = &self.numbering
        numbering.examples[numbering.n_codes] = row
        numbering.n_codes += 1
        slot[0] = Slot(key_of(numbering.values + row * numbering.stride, numbering.size),
                       numbering.n_codes)

    cdef int meet(self, Py_ssize_t row) except -1:
        cdef Slot* slot = find_slot(&self.numbering, row, self.numbering.size)
        cdef int n_bits = 64 - self.numbering.shift
        if slot.code == 0:
            self.insert(slot, row)
            if 4 * self.numbering.n_codes > <Py_ssize_t>1 << n_bits:
                self.resize(n_bits + 2)
        return 0


def factorize(cnp.ndarray values not None, Py_ssize_t limit):
    """A row for each distinct item of a vector, by bytes, and each item's position among those.

    Gives up once there are more than `limit`; the positions are then undefined.
    """
    cdef cnp.npy_intp n = len(values)
    cdef cnp.ndarray codes = cnp.PyArray_EMPTY(1, &n, cnp.NPY_INT32, 0)
    cdef Py_ssize_t row, task, stop, n_tasks = n_spans(VALUES_PER_TASK, n)
    cdef cnp.ndarray progress = new_buffer(n_tasks, False)
    cdef Factorizer table = Factorizer.__new__(Factorizer)
    cdef Numbering* numbering = &table.numbering
    numbering[0] = Numbering(
        cnp.PyArray_BYTES(values), n, cnp.PyArray_STRIDE(values, 0), cnp.PyArray_ITEMSIZE(values),
        <int32_t*>cnp.PyArray_DATA(codes), NULL, 0, NULL, 0, <Py_ssize_t*>start_of(progress))
    table.resize(8)
    # A sample finds most values, so threads can share a table that they only read.
    row = 0
    while row < n:
        table.meet(row)
        row += n // SAMPLED_VALUES | 1
    run_tasks(number_task, numbering, n_tasks, n * (0.5 + numbering.size / 16.0), 0)
    for task in range(n_tasks):
        row, stop = numbering.progress[task], nth_span(task, VALUES_PER_TASK, n).stop
        while row < stop and numbering.n_codes <= limit:
            table.meet(row)
            row = number_known(numbering, Span(row, stop))
    return view_of(table, numbering.examples, cnp.NPY_INTP, (numbering.n_codes,)), codes


def factorize_objects(values, Py_ssize_t limit):
    """The distinct items of a list or an object array, by equality, and each item's position."""
    cdef cnp.npy_intp row = 0, n = len(values)
    cdef cnp.ndarray codes = cnp.PyArray_ZEROS(1, &n, cnp.NPY_INT32, 0)
    cdef int32_t* out = <int32_t*>cnp.PyArray_DATA(codes)
    cdef dict positions = {}
    # Labels are mostly a few objects over and over: remember those by address.
    cdef list recent = [positions] * 256
    cdef int32_t[256] recent_codes
    cdef size_t at
    for value in values:
        if row == n or len(positions) > limit:
            break
        at = (<size_t><void*>value * 0x9E3779B97F4A7C15ULL) >> 56
        if recent[at] is not value:
            code = positions.get(value)
            if code is None:
                code = positions[value] = len(positions)
            recent[at], recent_codes[at] = value, code
        out[row] = recent_codes[at]
        row += 1
    return list(positions), codes


def count_hits(const int32_t[::1] predicted, const int32_t[::1] codes,
               const Py_ssize_t[::1] classes, const double[::1] weights):
    """The weight of the rows where `predicted[i] == classes[codes[i]]`, and of all rows."""
    cdef Py_ssize_t i, block, n_hits = 0, n = codes.shape[0]
    cdef double hits = 0, total = 0, block_hits, block_total
    cdef Span rows
    if weights is None:
        for i in range(n):
            n_hits += predicted[i] == classes[codes[i]]
        return <double>n_hits, <double>n
    # Sums of blocks round less than one long sum.
    for block in range(n_spans(1024, n)):
        rows, block_hits, block_total = nth_span(block, 1024, n), 0, 0
        for i in range(rows.start, rows.stop):
            block_hits += weights[i] * (predicted[i] == classes[codes[i]])
            block_total += weights[i]
        hits, total = hits + block_hits, total + block_total
    return hits, total
