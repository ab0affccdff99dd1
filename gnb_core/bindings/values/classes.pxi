# A model's classes: sorted, and indexed for look-up.

cimport cython
from cpython.ref cimport Py_XINCREF, PyObject
from libc.stdint cimport int64_t


cpdef tuple sort_labels(cnp.ndarray labels, bint are_distinct=False):
    """The sorted classes of a vector of labels, and each label's position among them."""
    cdef cnp.npy_intp i, n_classes = 0, n = len(labels)
    cdef cnp.ndarray order = cnp.PyArray_ArgSort(labels, 0, cnp.NPY_QUICKSORT)
    cdef cnp.ndarray positions = cnp.PyArray_EMPTY(1, &n, cnp.NPY_INTP, 0)
    cdef Py_ssize_t* ordered = <Py_ssize_t*>cnp.PyArray_DATA(order)
    cdef cnp.ndarray classes = cnp.PyArray_Take(labels, order, 0)
    cdef bint are_objects = cnp.PyArray_ISOBJECT(labels)
    if are_distinct:
        for i in range(n):
            (<Py_ssize_t*>cnp.PyArray_DATA(positions))[ordered[i]] = i
        return classes, positions
    last = None
    for i, value in enumerate(<list>cnp.PyArray_ToList(classes)):
        if i == 0 or value != last:
            if i > 0 and are_objects and (value < value or not last < value):
                raise TypeError("The labels have no strict order.")
            # The start of `order` is overwritten with one label of each class.
            ordered[n_classes], last = ordered[i], value
            n_classes += 1
        (<Py_ssize_t*>cnp.PyArray_DATA(positions))[ordered[i]] = n_classes - 1
    return classes if n_classes == n else cnp.PyArray_Take(labels, order[:n_classes], 0), positions


@cython.final
cdef class Classes:
    """The classes in their order. It never changes."""

    def __init__(self, cnp.ndarray array not None):
        if array.ndim != 1:
            raise ValueError("The classes must be a vector.")
        self.array = cnp.PyArray_Copy(array)
        # tolist would turn fine-grained dates into integers.
        self.labels = list(self.array) if array.descr.kind in b"mM" else cnp.PyArray_ToList(array)
        self.positions = {label: k for k, label in enumerate(self.labels)}
        cdef cnp.npy_intp i, n = len(array)
        self.indices = cnp.PyArray_EMPTY(1, &n, cnp.NPY_INT64, 0)
        for i in range(n):
            (<int64_t*>cnp.PyArray_DATA(self.indices))[i] = i
        self.plain_labels = self.indices if array.descr.hasobject else self.array

    def __len__(self):
        return len(self.labels)

    def __reduce__(self):
        return Classes, (self.array,)

    def find(self, list labels not None):
        """Each label's position, or -1."""
        cdef cnp.npy_intp i, n = len(labels)
        cdef cnp.ndarray found = cnp.PyArray_EMPTY(1, &n, cnp.NPY_INTP, 0)
        for i in range(n):
            (<Py_ssize_t*>cnp.PyArray_DATA(found))[i] = self.positions.get(labels[i], -1)
        return found

    cpdef cnp.ndarray labels_from(self, cnp.ndarray plain):
        """Elements of `array`, from elements of `plain_labels`."""
        if self.plain_labels is self.array:
            return plain
        if cnp.PyArray_TYPE(self.array) != cnp.NPY_OBJECT:
            return self.array.take(plain)
        # Several times faster than `take`. A new array of objects holds null pointers.
        cdef cnp.npy_intp i, n = len(plain)
        cdef cnp.ndarray out = cnp.PyArray_SimpleNew(1, &n, cnp.NPY_OBJECT)
        cdef PyObject** items = <PyObject**>cnp.PyArray_DATA(out)
        cdef PyObject** classes = <PyObject**>cnp.PyArray_DATA(self.array)
        cdef const int64_t* indices = <int64_t*>cnp.PyArray_DATA(plain)
        for i in range(n):
            items[i] = classes[indices[i]]
            Py_XINCREF(items[i])
        return out
