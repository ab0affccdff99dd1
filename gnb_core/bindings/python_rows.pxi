# Reading rows held as Python objects. Each reader declines what is not plain, and
# leaves it to the general path, which also words the errors.

cdef tuple NUMPY_NUMBERS = (np.floating, np.int64, np.int32)


cdef inline bint read_number(value, double* out) except -1:
    cdef int overflow = 0
    if isinstance(value, int):
        out[0] = <double>PyLong_AsLongLongAndOverflow(value, &overflow)
    elif isinstance(value, float):
        out[0] = PyFloat_AS_DOUBLE(value)
    elif value is None:
        out[0] = NAN
    elif isinstance(value, NUMPY_NUMBERS):
        out[0] = value
    else:
        return False
    return not overflow


cdef inline bint is_sequence(value) noexcept:
    return type(value) is list or type(value) is tuple


cdef bint read_sequence(row, Py_ssize_t n, double* out) except -1:
    cdef Py_ssize_t j = 0
    if not is_sequence(row):
        return False
    for value in row:
        if j == n or not read_number(value, out + j):
            return False
        j += 1
    return j == n


def matrix_from_lists(rows):
    """A float64 matrix from equally long lists of plain numbers, or None."""
    if not is_sequence(rows) or len(rows) == 0 or not is_sequence(rows[0]):
        return None
    cdef cnp.npy_intp[2] shape = [len(rows), len(rows[0])]
    cdef cnp.ndarray matrix = cnp.PyArray_EMPTY(2, shape, cnp.NPY_DOUBLE, 0)
    cdef double* out = <double*>cnp.PyArray_DATA(matrix)
    cdef Py_ssize_t i = 0
    for row in rows:
        if i == shape[0] or not read_sequence(row, shape[1], out + i * shape[1]):
            return None
        i += 1
    return matrix if i == shape[0] else None


@cython.final
cdef class Schema:
    """A model's classes and features, indexed for look-up. It never changes."""

    cdef readonly cnp.ndarray classes
    cdef readonly list labels  # the classes as Python objects
    cdef readonly dict class_positions
    cdef readonly cnp.ndarray positions  # 0, 1, 2, ...
    cdef readonly cnp.ndarray plain_labels  # the classes, or their positions if they are objects
    cdef readonly Py_ssize_t n_features
    cdef readonly tuple names  # None, or a hashable name for each feature
    cdef readonly dict name_positions
    cdef readonly bint has_text_names

    def __init__(self, cnp.ndarray classes not None, Py_ssize_t n_features, tuple names):
        if classes.ndim != 1 or (names is not None and len(names) != n_features):
            raise ValueError("The classes or the feature names have the wrong shape.")
        self.classes = classes.copy()
        # tolist would turn fine-grained dates into integers.
        self.labels = list(self.classes) if classes.dtype.kind in "mM" else classes.tolist()
        self.class_positions = {label: k for k, label in enumerate(self.labels)}
        self.positions = cnp.PyArray_Arange(0, len(classes), 1, cnp.NPY_INT64)
        self.plain_labels = self.positions if classes.dtype.hasobject else self.classes
        self.n_features = n_features
        self.names = names
        if names is not None:
            self.name_positions = {name: j for j, name in enumerate(names)}
            self.has_text_names = all([isinstance(name, str) for name in names])

    def __reduce__(self):
        return Schema, (self.classes, self.n_features, self.names)

    cpdef cnp.ndarray labels_from(self, cnp.ndarray plain):
        """Elements of `classes`, from elements of `plain_labels`."""
        if self.plain_labels is self.classes:
            return plain
        if cnp.PyArray_TYPE(self.classes) != cnp.NPY_OBJECT:
            return self.classes.take(plain)
        # Several times faster than `take`. A new array of objects holds null pointers.
        cdef cnp.npy_intp i, n = len(plain)
        cdef cnp.ndarray out = cnp.PyArray_SimpleNew(1, &n, cnp.NPY_OBJECT)
        cdef PyObject** items = <PyObject**>cnp.PyArray_DATA(out)
        cdef PyObject** classes = <PyObject**>cnp.PyArray_DATA(self.classes)
        cdef const int64_t* positions = <int64_t*>cnp.PyArray_DATA(plain)
        for i in range(n):
            items[i] = classes[positions[i]]
            Py_XINCREF(items[i])
        return out

    cdef bint read_mapping(self, dict row, double* out) except -1:
        cdef Py_ssize_t j
        if self.names is None or len(self.name_positions) != self.n_features:
            return False
        for j in range(self.n_features):
            out[j] = NAN
        j = 0
        for name, value in row.items():
            # Rows usually list their keys in the same order.
            if j == self.n_features or name is not self.names[j]:
                j = self.name_positions.get(name, -1)
            if j < 0 or not read_number(value, out + j):
                return False
            j += 1
        return True

    cdef bint read_row(self, row, double* out, bint* is_float32) except -1:
        """Write a dict, a sequence or a vector to `out`, zero-padded."""
        cdef Table table
        is_float32[0] = False
        memset(out + padded(self.n_features) - PAD, 0, PAD * sizeof(double))
        if type(row) is dict:
            return self.read_mapping(<dict>row, out)
        if not cnp.PyArray_CheckExact(row):
            return read_sequence(row, self.n_features, out)
        if not (describe(<cnp.ndarray>row, &table) and table.n_rows == 1
                and table.n_features == self.n_features):
            return False
        is_float32[0] = table.first.kind == FLOAT32
        kernels.read_row(&table, 0, out)
        return True
