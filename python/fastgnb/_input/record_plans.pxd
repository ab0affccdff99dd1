cimport cython

from fastgnb._input.records cimport ATTRIBUTES, SQLALCHEMY_ROW, Layout


@cython.final
cdef class RecordPlan:
    cdef Layout layout
    cdef tuple names, keys
    cdef object get_column
    cdef list last_query  # holds one pair of fields and keys, which threads replace as a whole

    cdef tuple keys_of(self, row)

    cdef inline object value_of(self, row, key):
        if self.layout == SQLALCHEMY_ROW:
            return self.get_column(row, key)
        return getattr(row, key) if self.layout == ATTRIBUTES else row[key]
