# Reading tables in place through Arrow's C stream interface, which polars, pyarrow and
# others export. The three structs are that interface's binary layout.

cdef struct ArrowSchema:
    const char* format
    const char* name
    const char* metadata
    int64_t flags
    int64_t n_children
    ArrowSchema** children
    ArrowSchema* dictionary
    void (*release)(ArrowSchema*) noexcept nogil
    void* private_data

cdef struct ArrowArray:
    int64_t length
    int64_t null_count
    int64_t offset
    int64_t n_buffers
    int64_t n_children
    const void** buffers
    ArrowArray** children
    ArrowArray* dictionary
    void (*release)(ArrowArray*) noexcept nogil
    void* private_data

cdef struct ArrowArrayStream:
    int (*get_schema)(ArrowArrayStream*, ArrowSchema*) noexcept nogil
    int (*get_next)(ArrowArrayStream*, ArrowArray*) noexcept nogil
    const char* (*get_last_error)(ArrowArrayStream*) noexcept nogil
    void (*release)(ArrowArrayStream*) noexcept nogil
    void* private_data

# In the order of `Kind`.
cdef dict KIND_BY_FORMAT = {code: kind for kind, code in enumerate("gfliscLISCb")}


@cython.final
@cython.internal
cdef class ArrowBatch:
    """Owns one exported batch."""

    cdef ArrowArray array

    def __dealloc__(self):
        if self.array.release != NULL:
            self.array.release(&self.array)

    cdef DenseBlock as_block(self, list formats):
        cdef DenseBlock block = DenseBlock.__new__(DenseBlock)
        cdef const ArrowArray* child
        cdef Py_ssize_t j, first
        cdef Kind kind
        if self.array.null_count > 0 or self.array.n_children != len(formats):
            raise ValueError("X has an Arrow batch with null rows or other columns.")
        block.take_columns(self, self.array.length, len(formats))
        for j in range(len(formats)):
            child = self.array.children[j]
            kind = KIND_BY_FORMAT[formats[j]]
            first = self.array.offset + child.offset
            block.columns[j] = Column(<const char*>child.buffers[1], 0, kind, NULL, first)
            if child.null_count != 0:
                block.columns[j].valid = <const uint8_t*>child.buffers[0]
            if kind != BIT:
                block.columns[j].stride = size_of(kind)
                block.columns[j].data += first * size_of(kind)
        return block


cdef int check_stream(ArrowArrayStream* stream, int status) except -1:
    cdef const char* reason
    if status != 0:
        reason = stream.get_last_error(stream)
        raise ValueError("X's Arrow stream failed: " + (
            reason.decode(errors="replace") if reason != NULL else os.strerror(status)))
    return 0


cdef str format_of(const ArrowSchema* field):
    """The format code of the field's values, or "x" for an extension type, such as a period."""
    cdef const char* at = field.metadata
    cdef int32_t i, n_pairs = 0, size = 0
    if at != NULL:
        memcpy(&n_pairs, at, 4)
    # Keys and values alternate, each after its size.
    for i in range(2 * n_pairs):
        at += 4 + size
        memcpy(&size, at, 4)
        if i % 2 == 0 and at[4:4 + size] == b"ARROW:extension:name":
            return "x"
    return (field.format if field.dictionary == NULL else field.dictionary.format).decode()


def read_arrow(capsule):
    """The column names, Arrow format codes and blocks of a stream, or None if it is no table.

    The blocks are None if some column's type cannot be read in place.
    """
    cdef ArrowArrayStream* stream = <ArrowArrayStream*>PyCapsule_GetPointer(
        capsule, "arrow_array_stream")
    cdef ArrowSchema schema
    cdef const ArrowSchema* field
    cdef ArrowBatch batch
    cdef list names = [], formats = [], blocks = []
    cdef bint readable = True
    cdef Py_ssize_t j
    cdef int status
    if stream.release == NULL:
        raise ValueError("X's Arrow stream has already been consumed.")
    check_stream(stream, stream.get_schema(stream, &schema))
    try:
        if <bytes>schema.format != b"+s":
            return None
        for j in range(schema.n_children):
            field = schema.children[j]
            names.append(field.name.decode() if field.name != NULL else "")
            code = format_of(field)
            formats.append(code)
            readable &= field.dictionary == NULL and code in KIND_BY_FORMAT
    finally:
        schema.release(&schema)
    while readable:
        batch = ArrowBatch.__new__(ArrowBatch)
        with nogil:
            status = stream.get_next(stream, &batch.array)
        check_stream(stream, status)
        if batch.array.release == NULL:
            return names, formats, blocks
        if batch.array.length > 0:
            blocks.append(batch.as_block(formats))
    return names, formats, None
