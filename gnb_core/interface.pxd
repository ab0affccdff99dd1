# What the bindings (built once) and the kernels (built per instruction set) share.

from libc.stdint cimport int32_t, uint8_t

cdef enum:
    # Rows of model arrays are zero-padded to a multiple of the widest vector.
    PAD = 8
    # Tasks start at multiples of this many rows, so that tiles fall the same way.
    ROW_BLOCK = 32

cdef enum Kind:
    FLOAT64, FLOAT32, INT64, INT32, INT16, INT8, UINT64, UINT32, UINT16, UINT8, BIT, BOOL

cdef struct Column:
    const char* data
    Py_ssize_t stride  # bytes from one row to the next
    Kind kind
    const uint8_t* valid  # Arrow's bitmap of non-null values, or NULL
    Py_ssize_t first_bit  # where row 0 lies in `valid`, and in `data` for BIT

# Dense input, read in place: a strided array, or separate columns.
cdef struct Table:
    Py_ssize_t n_rows
    Py_ssize_t n_features
    Column first  # an array's first column
    Py_ssize_t feature_stride  # bytes from one of an array's columns to the next
    const Column* columns  # NULL for an array

# Compressed sparse rows, with checked, ascending and distinct columns.
cdef struct SparseTable:
    const Py_ssize_t* starts
    const Py_ssize_t* columns
    const double* values

cdef struct Span:
    Py_ssize_t start
    Py_ssize_t stop

# Weights and means are unevaluated sums of two doubles; see docs/architecture.md.
cdef enum Plane:
    WEIGHT, WEIGHT_LOW, MEAN, MEAN_LOW, VARIANCE, N_PLANES

cdef struct MomentArrays:
    Py_ssize_t n_classes
    Py_ssize_t n_features
    Py_ssize_t width  # n_features, padded
    double* planes  # (n_classes, N_PLANES, width)
    double* counts  # (n_classes, 2): each class's weight, high and low part

cdef struct Batch:
    const int32_t* codes  # each row's distinct label
    const Py_ssize_t* classes  # each distinct label's class
    const double* weights  # NULL when every row has weight 1
    bint skip_gaps

cdef struct Smoothing:
    double factor
    bint per_feature
    double unbiased_from  # the weight from which variances divide by one less
    double floor  # the least that a positive variance or epsilon may be

cdef struct Gaussians:
    Py_ssize_t n_classes
    Py_ssize_t n_features
    Py_ssize_t width
    double* mean  # (n_classes, width)
    double* variance  # (n_classes, width)
    double* prior  # (n_classes,)
    double* count  # (n_classes,)

# A class's cost for a row is base + sum(((x - mean) * scale) ** 2 + log_term):
# minus its joint log probability, up to a term that all classes share.
cdef struct Coefficients:
    Gaussians gaussians
    double* scale  # (n_classes, width)
    double* log_term  # (n_classes, width); NULL, and part of `base`, without gaps
    double* base  # (n_classes padded,); infinite for a class that cannot win

cdef struct FeatureList:
    const Py_ssize_t* features  # ascending
    Py_ssize_t length

# How far a feature's means lie from zero; see `prepare_sparse`.
cdef enum Offset:
    NEAR, FAR, DISTANT

cdef struct SparseCoefficients:
    const double* zero_row  # (2, n_classes padded): cost of a row of zeros, high and low
    const double* by_feature  # (n_features, 3, n_classes padded): mean, scale, cost of 0
    FeatureList far  # includes the distant ones
    FeatureList distant

cdef enum Mode:
    LABEL, PROBA, LOG_PROBA, JOINT

cdef struct Output:
    Mode mode
    char* data
    Py_ssize_t item_size
    const char* labels  # for LABEL: the item to write for each class

# Asked between tiles of a long task; true means give up.
ctypedef bint (*Interrupted)(void*) noexcept nogil

# Scratch sizes count doubles. Kernels that return a bint return whether all was well.
cdef struct Kernels:
    int lanes
    void (*read_row)(const Table*, Py_ssize_t, double*) noexcept nogil
    Py_ssize_t (*learn_scratch)(Py_ssize_t, Py_ssize_t) noexcept nogil
    bint (*learn)(const Table*, const Batch*, Span, Span, MomentArrays*, double*,
                  Interrupted, void*) noexcept nogil
    bint (*learn_row)(const double*, double, bint, MomentArrays*,
                      Py_ssize_t) noexcept nogil
    bint (*learn_sparse)(const SparseTable*, const double*, const Py_ssize_t*, Py_ssize_t,
                         MomentArrays*, Py_ssize_t, double*, Interrupted, void*) noexcept nogil
    void (*merge_class)(MomentArrays*, Py_ssize_t, const MomentArrays*,
                        Py_ssize_t) noexcept nogil
    bint (*in_range)(const MomentArrays*) noexcept nogil
    void (*smooth)(const MomentArrays*, const Smoothing*, Gaussians*, double*,
                   double*) noexcept nogil
    bint (*prepare)(Coefficients*, bint, double*) noexcept nogil
    Py_ssize_t (*predict_scratch)(const Gaussians*, Py_ssize_t) noexcept nogil
    bint (*predict)(const Table*, Span, const Coefficients*, const Output*,
                    double*) noexcept nogil
    double (*feature_excesses)(const Gaussians*, const double*, Py_ssize_t, Py_ssize_t,
                               double*) noexcept nogil
    void (*prepare_sparse)(const Coefficients*, double*, uint8_t*) noexcept nogil
    bint (*predict_sparse)(const SparseTable*, Span, const Coefficients*,
                           const SparseCoefficients*, const Output*,
                           double*) noexcept nogil


cdef inline Py_ssize_t padded(Py_ssize_t n) noexcept nogil:
    return (n + PAD - 1) & -PAD


cdef inline Py_ssize_t size_of(Kind kind) noexcept nogil:
    if kind == FLOAT64 or kind == INT64 or kind == UINT64:
        return 8
    if kind == FLOAT32 or kind == INT32 or kind == UINT32:
        return 4
    return 2 if kind == INT16 or kind == UINT16 else 1


cdef inline bint is_row_major(const Table* table) noexcept nogil:
    """Whether the table is best read along its rows."""
    cdef Py_ssize_t down = table.first.stride, across = table.feature_stride
    if table.columns != NULL:
        return False
    return table.n_rows == 1 or max(across, -across) <= max(down, -down)
