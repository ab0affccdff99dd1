# A hash table of the distinct items of a column, compared by their bytes. It needs no GIL.

from libc.stdint cimport int32_t, uint64_t
from libc.stdlib cimport calloc, free, realloc

from fastgnb._core.keys cimport Key, are_equal, hash_of

cdef enum:
    # Keys need no hashing while all are below this, as most labels and dictionary indices are.
    SMALL_KEYS = 1024

cdef struct Distinct:
    int32_t* slots  # SMALL_KEYS and then 2**n_bits of them; each holds a code plus 1, or 0
    int n_bits
    uint64_t n_small  # SMALL_KEYS; or 0 once a key is larger, as a mix would be mispredicted
    Py_ssize_t count
    Key* keys  # by code
    Py_ssize_t* rows  # where each code was first met


cdef inline int32_t* slot_of(const Distinct* table, Key key, bint is_word) noexcept nogil:
    """The key's slot, or the free one where it belongs. A word is all in `first`."""
    if is_word and key.first < table.n_small:
        return table.slots + key.first
    cdef int32_t* slots = table.slots + SMALL_KEYS
    cdef uint64_t at = hash_of(key) >> (64 - table.n_bits)
    while slots[at] != 0 and not (
        table.keys[slots[at] - 1].first == key.first if is_word
        else are_equal(&table.keys[slots[at] - 1], key)
    ):
        at = (at + 1) & ((<uint64_t>1 << table.n_bits) - 1)
    return slots + at


cdef inline Py_ssize_t capacity_of(int n_bits) noexcept nogil:
    """Few slots are taken, so that a look-up seldom needs a second try."""
    return <Py_ssize_t>1 << (n_bits - 3)


cdef inline bint resize(Distinct* table, int n_bits, bint is_word) noexcept nogil:
    """Move to 2**n_bits slots. False if memory ran out."""
    cdef Py_ssize_t code
    cdef void* keys = realloc(table.keys, capacity_of(n_bits) * sizeof(Key))
    if keys != NULL:
        table.keys = <Key*>keys
    cdef void* rows = realloc(table.rows, capacity_of(n_bits) * sizeof(Py_ssize_t))
    if rows != NULL:
        table.rows = <Py_ssize_t*>rows
    free(table.slots)
    table.slots = <int32_t*>calloc(SMALL_KEYS + (<size_t>1 << n_bits), sizeof(int32_t))
    table.n_bits = n_bits
    if keys == NULL or rows == NULL or table.slots == NULL:
        return False
    table.n_small = SMALL_KEYS
    for code in range(table.count):
        table.n_small *= table.keys[code].first < SMALL_KEYS
    for code in range(table.count):
        slot_of(table, table.keys[code], is_word)[0] = code + 1
    return True


cdef inline void forget_keys(Distinct* table) noexcept nogil:
    """Free all but the rows."""
    free(table.slots)
    free(table.keys)
    table.slots, table.keys = NULL, NULL
