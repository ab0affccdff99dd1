# Reading what polars, pyarrow, DuckDB and others export through Arrow's PyCapsule protocol.

cimport cython
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int32_t
from libc.string cimport memcpy, strcmp

from fastgnb._core.blocks cimport DenseBlock
from interface.arrow cimport ArrowArrayStream, ArrowSchema

import os


@cython.final
cdef class ExportedArray:
    """Owns the array that holds one batch of a stream."""

    cdef ArrowArray array

    def __dealloc__(self):
        if self.array.release != NULL:
            self.array.release(&self.array)


cdef bint has_nulls(const ArrowArray* array) noexcept:
    """Whether the array's bitmap has a clear bit. Its null count may be unknown."""
    cdef Py_ssize_t i
    if array.null_count == 0 or array.n_buffers == 0 or array.buffers[0] == NULL:
        return False
    for i in range(array.offset, array.offset + array.length):
        if not bit_at(array.buffers[0], i):
            return True
    return False


cdef int raise_if_interrupted(str message) except -1:
    """An exporter that Ctrl-C stops can only say so in a message, as pyarrow's and DuckDB's do."""
    last_line = message.rstrip().rpartition("\n")[2].rpartition("Python exception: ")[2]
    if last_line.startswith("KeyboardInterrupt") or last_line == "Query interrupted":
        raise KeyboardInterrupt from None
    return 0


cdef bint is_extension(const ArrowSchema* field) except -1:
    cdef const char* at = field.metadata
    cdef int32_t i, n_pairs = 0, size = 0
    if at != NULL:
        memcpy(&n_pairs, at, 4)
    # Keys and values alternate, each after its size.
    for i in range(2 * n_pairs):
        at += 4 + size
        memcpy(&size, at, 4)
        if i % 2 == 0 and at[4:4 + size] == b"ARROW:extension:name":
            return True
    return False


cdef ArrowType type_of_field(const ArrowSchema* field):
    # An extension's storage would mislead: a pandas period is stored as an integer.
    if is_extension(field):
        return type_of("extension", None)
    dictionary = None if field.dictionary == NULL else type_of_field(field.dictionary)
    return type_of(field.format.decode(), dictionary)


cdef inline bint is_plain(const ArrowSchema* field) noexcept:
    """Whether the field's format says all about its type."""
    return field.metadata == NULL and field.dictionary == NULL


cdef inline bint have_one_type(const ArrowSchema* a, const ArrowSchema* b) noexcept:
    return is_plain(a) and is_plain(b) and strcmp(a.format, b.format) == 0


@cython.final
cdef class ArrowStream:
    """An iterator over an exporter's batches that have rows, each as a list of ArrowColumns.

    `names` is None if the source is one column and no table. `types` has an ArrowType for each.
    A caller who knows both for a table can give them, which saves exporting its schema.
    """

    cdef readonly tuple names
    cdef readonly list types
    cdef object capsule
    cdef ArrowArrayStream* stream  # NULL if the source is a single array
    cdef ExportedArray only_batch

    def __cinit__(self, source, tuple names=None, list types=None):
        cdef ArrowSchema schema
        cdef ArrowArray* array
        if not hasattr(type(source), "__arrow_c_stream__"):
            schema_capsule, self.capsule = source.__arrow_c_array__()
            self.read_schema(<ArrowSchema*>PyCapsule_GetPointer(schema_capsule, "arrow_schema"))
            array = <ArrowArray*>PyCapsule_GetPointer(self.capsule, "arrow_array")
            self.only_batch = ExportedArray.__new__(ExportedArray)
            self.only_batch.array, array.release = array[0], NULL
            return
        try:
            self.capsule = source.__arrow_c_stream__(None)  # early polars needs the argument
        except Exception as error:
            raise_if_interrupted(str(error))
            raise
        self.stream = <ArrowArrayStream*>PyCapsule_GetPointer(self.capsule, "arrow_array_stream")
        if self.stream.release == NULL:
            raise ValueError("The Arrow stream has already been consumed.")
        if types is not None:
            self.names, self.types = names, types
            return
        self.check(self.stream.get_schema(self.stream, &schema))
        try:
            self.read_schema(&schema)
        finally:
            schema.release(&schema)

    cdef int check(self, int status) except -1:
        if status == 0:
            return 0
        cdef const char* reason = self.stream.get_last_error(self.stream)
        message = reason.decode(errors="replace") if reason != NULL else os.strerror(status)
        raise_if_interrupted(message)
        raise ValueError(f"The Arrow stream failed: {message}")

    cdef int read_schema(self, const ArrowSchema* schema) except -1:
        cdef Py_ssize_t j
        cdef const ArrowSchema* field
        cdef list names = []
        if schema.release == NULL:
            raise ValueError("The Arrow array has already been consumed.")
        if <bytes>schema.format != b"+s" or is_extension(schema):
            self.types = [type_of_field(schema)]
            return 0
        self.types = []
        for j in range(schema.n_children):
            field = schema.children[j]
            names.append(field.name.decode() if field.name != NULL else "")
            if j == 0 or not have_one_type(field, schema.children[j - 1]):
                kind = type_of_field(field)
            self.types.append(kind)
        self.names = tuple(names)
        return 0

    cdef ExportedArray next_batch(self):
        cdef ExportedArray batch
        cdef int status
        if self.stream == NULL:
            batch, self.only_batch = self.only_batch, None
            return batch
        batch = ExportedArray.__new__(ExportedArray)
        with nogil:
            status = self.stream.get_next(self.stream, &batch.array)
        self.check(status)
        return batch

    cdef ExportedArray next_rows(self):
        """The next batch that has rows, or None."""
        cdef ExportedArray batch = self.next_batch()
        while batch is not None and batch.array.release != NULL and batch.array.length == 0:
            batch = self.next_batch()
        if batch is None or batch.array.release == NULL:
            return None
        if self.names is None:
            return batch
        if batch.array.n_children != len(self.types):
            raise ValueError("An Arrow batch has other columns than its stream.")
        if has_nulls(&batch.array):
            raise ValueError("An Arrow batch has null rows: a whole row is missing. Drop them.")
        return batch

    def __iter__(self):
        return self

    def __next__(self):
        cdef ExportedArray batch = self.next_rows()
        if batch is None:
            raise StopIteration
        cdef const ArrowArray* array = &batch.array
        if self.names is None:
            return [column_of(batch, array, self.types[0], 0, array.length)]
        return [column_of(batch, array.children[j], self.types[j], array.offset, array.length)
                for j in range(array.n_children)]

    def next_block(self):
        """The next batch of a table of readable columns, without an object for each; or None."""
        cdef ExportedArray batch = self.next_rows()
        if batch is None:
            return None
        cdef const ArrowArray* array = &batch.array
        cdef DenseBlock block = DenseBlock.__new__(DenseBlock)
        cdef Py_ssize_t j
        block.reserve(batch, array.length, array.n_children)
        for j in range(array.n_children):
            block.set_column(
                j, items_in(array.children[j], self.types[j], array.offset, array.length))
        return block
