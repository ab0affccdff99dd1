# Numbering the distinct values of an array of Python objects.
#
# A dict decides. Two small caches stand before it: one by address, for arrays that hold a few
# objects over and over, and one by text, for those in which each row has a string of its own.

from cpython.ref cimport PyObject
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy, memset

from fastgnb._core.blocks cimport Items
from fastgnb._core.keys cimport (
    KEY_BYTES, KEY_MASKS, Key, Text, are_equal, hash_of, key_of_long, key_of_short,
)

cdef extern from "Python.h":
    """
    #if defined(__GNUC__)
    #define prefetch(address) __builtin_prefetch(address)
    #else
    #define prefetch(address) ((void)0)
    #endif
    """
    ctypedef struct PyUnicodeObject:
        pass
    void prefetch(const void* address)
    bint PyUnicode_CheckExact(PyObject* value)
    int PyUnicode_KIND(PyObject* value)
    void* PyUnicode_DATA(PyObject* value)
    Py_ssize_t PyUnicode_GET_LENGTH(PyObject* value)

cdef enum:
    CACHE_BITS = 10
    CACHE_SIZE = 1 << CACHE_BITS
    # Strings lie scattered in memory, so each is asked for this many rows before it is read.
    ROWS_AHEAD = 24

cdef struct Caches:
    PyObject* addresses[CACHE_SIZE]
    int32_t address_codes[CACHE_SIZE]
    Key keys[CACHE_SIZE]
    int32_t key_codes[CACHE_SIZE]


cdef inline PyObject* item_at(const Items* items, Py_ssize_t row) noexcept:
    cdef PyObject* item = NULL
    memcpy(&item, items.column.data + row * items.column.stride, sizeof(item))
    return <PyObject*>None if item == NULL else item


cdef inline bint is_narrow_text(PyObject* item) noexcept:
    """Whether this is a string of one byte a character, which follow its header in memory."""
    if not (PyUnicode_CheckExact(item) and PyUnicode_KIND(item) == 1):
        return False
    cdef size_t header_size = <size_t>PyUnicode_DATA(item) - <size_t>item
    return <size_t>KEY_BYTES <= header_size <= sizeof(PyUnicodeObject)


cdef inline Key key_of_string(PyObject* item) noexcept:
    cdef Text text = Text(<const char*>PyUnicode_DATA(item), PyUnicode_GET_LENGTH(item))
    if text.size > KEY_BYTES:
        return key_of_long(text, text.size)
    # The window ends with the text, and so begins within the string's own header.
    return key_of_short(text, text.start + text.size - KEY_BYTES, KEY_MASKS + text.size)


cdef int32_t look_up(value, dict known, list rows, Py_ssize_t row) except -1:
    """The code of a value, by type and equality; or by identity if it cannot be hashed."""
    key = value
    if type(value) is not str and type(value) is not int:
        # Each NaN differs from every other, and 1 + 0j equals 1.
        key = None if type(value) is float and value != value else (type(value), value)
    try:
        code = known.get(key)
    except (TypeError, ValueError):
        key = (None, id(value))
        code = known.get(key)
    if code is None:
        code = known[key] = len(rows)
        rows.append(row)
    return code


cdef list number_objects(const Items* items, int32_t* codes, Py_ssize_t limit):
    """Write each row's code, and return a row for each code. Stops past `limit` codes."""
    cdef dict known = {}
    cdef list rows = []
    cdef Py_ssize_t row
    if items.length >= CACHE_SIZE:
        number_with_caches(items[0], codes, limit, known, rows)
        return rows
    for row in range(items.length):
        codes[row] = look_up(<object>item_at(items, row), known, rows, row)
    return rows


cdef int number_with_caches(
    Items items, int32_t* codes, Py_ssize_t limit, dict known, list rows
) except -1:
    cdef bytearray memory = bytearray(sizeof(Caches))
    cdef Caches* caches = <Caches*><char*>memory
    cdef list kept = [None] * CACHE_SIZE  # the strings that the cached keys point into
    cdef Py_ssize_t row, by_address, by_text
    cdef PyObject* item
    cdef Key key
    memset(caches.keys, 0xFF, sizeof(caches.keys))  # no text has a size of -1
    for row in range(items.length):
        item = item_at(&items, row)
        by_address = <uint64_t><size_t>item * 0x9E3779B97F4A7C15ULL >> (64 - CACHE_BITS)
        if caches.addresses[by_address] == item:
            codes[row] = caches.address_codes[by_address]
            continue
        if len(rows) > limit:
            break
        prefetch(item_at(&items, min(row + ROWS_AHEAD, items.length - 1)))
        if is_narrow_text(item):
            key = key_of_string(item)
            by_text = hash_of(key) >> (64 - CACHE_BITS)
            if not are_equal(&caches.keys[by_text], key):
                kept[by_text] = <object>item
                caches.keys[by_text] = key
                caches.key_codes[by_text] = look_up(<object>item, known, rows, row)
            codes[row] = caches.key_codes[by_text]
        else:
            codes[row] = look_up(<object>item, known, rows, row)
        caches.addresses[by_address], caches.address_codes[by_address] = item, codes[row]
    return 0
