# The key of each item of a column: two words and a size, which mostly decide equality alone.

from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from fastgnb._core.blocks cimport FIXED_SIZE, OFFSETS_32, OFFSETS_64, READABLE, VIEWS, Items
from interface.tables cimport BIT, bit_at

cdef extern from *:
    """
    static const signed char KEY_MASKS[48] = {
        0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
        -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1};
    """
    # KEY_BYTES clear bytes, as many set ones, and clear ones again. A window on it masks a key.
    const char* KEY_MASKS "(const char*)KEY_MASKS"

cdef enum:
    KEY_BYTES = 16
    # Arrow keeps text of up to this many bytes inside its view, padded with zeros.
    INLINE_BYTES = 12

# How a column's items are read. Those before LONG_BYTES fit one word.
cdef enum KeyForm:
    BITS, BYTES_1, BYTES_2, BYTES_4, BYTES_8, SHORT_BYTES
    LONG_BYTES, TEXT_32, TEXT_64, TEXT_VIEWS

cdef struct Text:
    const char* start
    Py_ssize_t size

# Up to KEY_BYTES, the words and the size tell items apart. Past that, `first` is a hash.
cdef struct Key:
    uint64_t first
    uint64_t last
    Text text


cdef inline KeyForm key_form_of(const Items* items) noexcept nogil:
    if items.encoding == READABLE and items.column.kind == BIT:
        return BITS
    if items.encoding != READABLE and items.encoding != FIXED_SIZE:
        return (TEXT_VIEWS if items.encoding == VIEWS
                else TEXT_32 if items.encoding == OFFSETS_32 else TEXT_64)
    if items.size > 8:
        return LONG_BYTES
    return (BYTES_8 if items.size == 8 else BYTES_4 if items.size == 4
            else BYTES_2 if items.size == 2 else BYTES_1 if items.size == 1 else SHORT_BYTES)


cdef inline uint64_t word_at(const char* start, Py_ssize_t size) noexcept nogil:
    """Up to 8 bytes, aligned or not, as a number. A constant size makes this one move."""
    cdef uint64_t word = 0
    cdef uint32_t half_word = 0
    cdef uint16_t quarter_word = 0
    if size == 1:
        return (<const uint8_t*>start)[0]
    if size == 2:
        memcpy(&quarter_word, start, 2)
        return quarter_word
    if size == 4:
        memcpy(&half_word, start, 4)
        return half_word
    memcpy(&word, start, size)
    return word


cdef inline size_t either(bint condition, size_t if_so, size_t if_not) noexcept nogil:
    """A choice without a branch, which random text would mispredict."""
    return if_not ^ ((if_so ^ if_not) & -<size_t>condition)


cdef inline Text text_at(const Items* items, Py_ssize_t row, int encoding) noexcept nogil:
    cdef const char* item = items.column.data
    cdef Py_ssize_t width = 8 if encoding == OFFSETS_64 else 4, start, size
    if encoding != VIEWS:
        start = word_at(item + width * row, width)
        return Text(items.buffers[0] + start, word_at(item + width * (row + 1), width) - start)
    # A view has a size, and then the text itself, or its prefix, buffer and offset.
    item += 16 * row
    size, start = <int32_t>word_at(item, 4), word_at(item + 12, 4)
    cdef bint is_inline = size <= INLINE_BYTES
    cdef size_t buffer = <size_t>items.buffers[either(is_inline, 0, word_at(item + 8, 4))]
    return Text(<const char*>either(is_inline, <size_t>(item + 4), buffer + start), size)


cdef inline Key key_of_long(Text text, Py_ssize_t size) noexcept nogil:
    """The key of `size` bytes, which are 8 or more."""
    cdef uint64_t first = word_at(text.start, 8)
    cdef Py_ssize_t i = 8
    while i < size - 8:
        first = (first << 23 | first >> 41) * 0xD6E8FEB86659FD93ULL ^ word_at(text.start + i, 8)
        i += 8
    return Key(first, word_at(text.start + size - 8, 8), text)


cdef inline Key key_of_short(Text text, const char* window, const char* mask) noexcept nogil:
    """The key of text that lies within KEY_BYTES readable bytes. It needs no branch on the size."""
    return Key(
        word_at(window, 8) & word_at(mask, 8), word_at(window + 8, 8) & word_at(mask + 8, 8), text)


cdef inline Key key_of_text(const Items* items, Py_ssize_t row, int encoding) noexcept nogil:
    cdef Text text = text_at(items, row, encoding)
    cdef uint64_t[2] copy
    if encoding == VIEWS:
        return key_of_long(text, either(text.size < INLINE_BYTES, INLINE_BYTES, text.size))
    if text.size > KEY_BYTES:
        return key_of_long(text, text.size)
    if items.text_end - text.start >= KEY_BYTES:
        return key_of_short(text, text.start, KEY_MASKS + 2 * KEY_BYTES - text.size)
    copy[0] = copy[1] = 0
    if text.size > 0:
        memcpy(copy, text.start, text.size)
    return Key(copy[0], copy[1], text)


cdef inline Key key_at(const Items* items, Py_ssize_t row, KeyForm form) noexcept nogil:
    cdef const char* item = items.column.data + row * items.column.stride
    if form == LONG_BYTES:
        return key_of_long(Text(item, items.size), items.size)
    if form > LONG_BYTES:
        return key_of_text(items, row, VIEWS if form == TEXT_VIEWS
                           else OFFSETS_32 if form == TEXT_32 else OFFSETS_64)
    if form == BITS:
        return Key(bit_at(items.column.data, items.column.first_bit + row), 0, Text(NULL, 0))
    cdef Py_ssize_t size = items.size if form == SHORT_BYTES else 1 << (<int>form - BYTES_1)
    return Key(word_at(item, size), 0, Text(NULL, 0))


cdef inline uint64_t hash_of(Key key) noexcept nogil:
    """A hash whose high bits are the good ones."""
    return key.first * 0x9E3779B97F4A7C15ULL + key.last * 0xC2B2AE3D27D4EB4FULL


cdef inline bint are_equal(const Key* a, Key b) noexcept nogil:
    cdef Py_ssize_t i = 0
    if (a.first ^ b.first) | (a.last ^ b.last) | <uint64_t>(a.text.size ^ b.text.size):
        return False
    # With equal hashes, the first word is equal if all the others are.
    while i + KEY_BYTES < b.text.size:
        i += 8
        if word_at(a.text.start + i, 8) != word_at(b.text.start + i, 8):
            return False
    return True
