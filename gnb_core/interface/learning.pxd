# The kernels that learn, and the arrays that they work on.

from libc.float cimport FLT_EPSILON
from libc.stdint cimport int32_t

from interface.tables cimport BinEdges, Span, SparseTable, Table

# Weights and means are unevaluated sums of two doubles; see docs/architecture.md.
cdef enum Plane:
    WEIGHT, WEIGHT_LOW, MEAN, MEAN_LOW, VARIANCE, N_PLANES
    # Only joined classes have this plane: the mean variance within the classes. Their weights
    # have no low part, so it takes that one's place.
    WITHIN = WEIGHT_LOW

cdef struct MomentArrays:
    Py_ssize_t n_classes
    Py_ssize_t n_features
    Py_ssize_t width  # n_features, padded
    double* planes  # (n_classes, N_PLANES, width)

cdef enum:
    MOST_WINDOW_ROWS = 256

# The order in which a task sums its rows. It reads them a window at a time.
cdef enum Order:
    ROW_BY_ROW
    WINDOW_BY_CLASS  # a window has consecutive rows, and those of each class are summed together
    CLASS_BY_CLASS  # a window has rows of one class, from wherever they lie

# What all the tasks of one block share: its rows' classes and weights, and how to sum them.
cdef struct LearningPlan:
    const int32_t* codes  # each row's distinct label
    const Py_ssize_t* classes  # each distinct label's class
    const double* weights  # NULL when every row has weight 1
    bint skip_gaps
    Order order
    Py_ssize_t window_rows

# What one task learns. Its features start at a multiple of PAD.
cdef struct LearningTask:
    Span rows
    Span features
    Span classes  # it passes over the rows of other classes

# One class's rows of a sparse table.
cdef struct ClassRows:
    const SparseTable* table
    const double* weights  # for all rows of the table; NULL when every row has weight 1
    const Py_ssize_t* numbers
    Py_ssize_t n_rows

# One categorical or binned feature's rows, and their labels.
cdef struct CodedRows:
    const int32_t* codes  # -1 for a gap; NULL if only the labels are counted
    const int32_t* labels
    const double* weights  # NULL when every row has weight 1
    Py_ssize_t n_levels
    Py_ssize_t n_labels

cdef enum:
    # A histogram's n_levels * n_labels cells must fit into the L1 cache.
    MOST_HISTOGRAM_CELLS = 2048

# Which variance `Smoothing.factor` multiplies to give epsilon.
cdef enum Reference:
    CAPPED  # the widest feature's, but at most a large multiple of the typical feature's
    WIDEST
    OWN  # each feature's own
    OWN_WITHIN  # each feature's own, within the classes

cdef struct Smoothing:
    double factor
    Reference reference
    double unbiased_from  # the weight from which variances divide by one less
    double underflow_guard  # after a decay, the least that a positive variance or epsilon may be
    double rounding  # values that differ by less than this share of their size count as one
    double largest_whole  # up to here, the data's type holds every whole number
    const double* is_dead  # (width,): 1 where only faded rows make a feature vary; or NULL
    const double* only_values  # (width,): finite where the next decay will set `is_dead`; or NULL

cdef enum:
    # Classes are joined in a tree, so that a change to one takes few steps. Each node has this
    # many children; more would be too many streams for the CPU to prefetch.
    JOINED_AT_ONCE = 8
    ALL_CLASSES = -1

# The Gaussians that follow from moments.
cdef struct DensityArrays:
    Py_ssize_t n_classes
    Py_ssize_t n_features
    Py_ssize_t width
    double* mean  # (n_classes, width)
    double* variance  # (n_classes, width), with epsilon
    double* epsilon  # (width,)
    double* tree  # (n_nodes, N_PLANES, width): joined moments, level by level from the classes
    double* overall  # the last node, which has all classes
    bint borrows  # a class with rows may have some feature's overall moments in place of its own

# Asked now and then in a long task; true means give up.
ctypedef bint (*Interrupted)(void*) noexcept nogil

# Scratch sizes count doubles. Kernels that return a bint return whether all was well.
cdef struct LearningKernels:
    void (*copy_padded_row)(const Table*, Py_ssize_t, double*) noexcept nogil
    Py_ssize_t (*learn_scratch)(const LearningPlan*, const LearningTask*, Py_ssize_t) noexcept nogil
    bint (*learn)(const Table*, const LearningPlan*, const LearningTask*, MomentArrays*, double*,
                  Interrupted, void*) noexcept nogil
    bint (*merge_row)(const double*, double, bint, MomentArrays*,
                      Py_ssize_t) noexcept nogil
    Py_ssize_t (*learn_sparse_scratch)(Py_ssize_t) noexcept nogil
    bint (*learn_sparse)(const ClassRows*, Span, MomentArrays*, Py_ssize_t, double*,
                         Interrupted, void*) noexcept nogil
    void (*find_bins)(const Table*, const BinEdges*, Py_ssize_t, Span, int32_t*) noexcept nogil
    void (*histogram)(const CodedRows*, Span, double*) noexcept nogil
    void (*to_shares_and_costs)(double*, double*, Py_ssize_t, double) noexcept nogil
    void (*scale_class)(MomentArrays*, Py_ssize_t, double) noexcept nogil
    void (*merge_class)(MomentArrays*, Py_ssize_t, const MomentArrays*,
                        Py_ssize_t) noexcept nogil
    bint (*in_range)(const MomentArrays*) noexcept nogil
    void (*smooth)(const MomentArrays*, const Smoothing*, const double*, Py_ssize_t,
                   DensityArrays*) noexcept nogil


cdef inline double rounding_share(bint is_float32) noexcept nogil:
    """Values that differ by less than this share of their size are one value, but for rounding.

    In float64, that is a hundred roundings, and a hundredth of the least spread that has to count.
    float32 has no such room.
    """
    return FLT_EPSILON if is_float32 else 1e-14


cdef inline double largest_whole(bint is_float32) noexcept nogil:
    """Up to here every whole number is exact, so two that differ are two values."""
    return 2.0**24 if is_float32 else 2.0**53


cdef inline Py_ssize_t n_parents(Py_ssize_t n_children) noexcept nogil:
    return max(1, (n_children + JOINED_AT_ONCE - 1) // JOINED_AT_ONCE)


cdef inline Py_ssize_t n_nodes(Py_ssize_t n_classes) noexcept nogil:
    cdef Py_ssize_t n = n_parents(n_classes), total = n
    while n > 1:
        n = n_parents(n)
        total += n
    return total
