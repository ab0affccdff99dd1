# The kernels that predict, and the arrays that they work on.

from libc.stdint cimport uint32_t

from interface.tables cimport BinEdges, Span, SparseTable, Table

cdef struct Gaussians:
    Py_ssize_t n_classes
    Py_ssize_t n_features
    Py_ssize_t width
    double* mean  # (n_classes, width)
    double* variance  # (n_classes, width)
    double* prior  # (n_classes,), and then PAD numbers that may be read
    double* count  # the same
    const double* feature_weight  # (width,): multiplies each log density; NULL if all are 1
    const double* class_cost  # (n_classes padded,): added to -log(prior); NULL if all are 0

# What each level costs each class: -log P(level | class), times the feature's weight. A code's
# row is the code plus 1, so that gaps have the first. A code past the levels costs nothing.
cdef struct LevelTable:
    Py_ssize_t n_features  # the categorical ones, and then the binned ones
    const Py_ssize_t* starts  # (n_features + 1,): each feature's first row in `costs`
    const double* costs  # (n_rows in all + 1, n_classes), and then PAD; ends in a row of zeros
    BinEdges bins

# log p(k) = bias[k] - power * log(1 + deficit[k] / scale) + constant, where deficit[k] is how
# far class k's joint log probability lies below the largest.
cdef struct CalibrationCurve:
    double scale
    double power
    const double* bias  # (n_classes padded,); NULL without a calibration

# 1 + deficit / scale, as (unit + deficit * slope) / unit. The unit is a power of two, small
# enough that the numerator does not overflow.
cdef struct DeficitRatio:
    double unit
    double slope

# `Coefficients.base` split by feature: for bands with gaps, feature weights and explanations.
cdef struct GapCoefficients:
    double* log_term  # (n_classes, width)
    double* base  # (n_classes padded,): the priors' share

cdef enum:
    SPARSE_MEAN, SPARSE_HALF_PRECISION, SPARSE_HALF_PRECISION_LOW, N_SPARSE_PLANES

# For rows that are mostly zeros; see predict_sparse.pxi.
cdef struct SparseCoefficients:
    double* zero_row  # (2, n_classes padded): the cost of a row of zeros, high and low
    double* by_feature  # (n_features, N_SPARSE_PLANES, n_classes padded)
    Py_ssize_t* distant  # ascending: features left out of `zero_row`
    Py_ssize_t n_distant
    double largest_zero_row

# One class's part of a `Screen`.
cdef struct ScreenClass:
    float base
    # A cost's error is at most the sum of these:
    float quadratic_error  # times |z**2|, or in int16 |u|
    float linear_error  # times |z|, the norm of the row's standardised values
    float fixed_error

# For a first look at many classes, in float32 or in int16; see screen_costs.pxi.
cdef struct Screen:
    Py_ssize_t segment  # how many features are summed at a time: a power of two from PAD to 64
    double* centre  # (width,)
    double* scale  # (width,)
    double* scale_squared  # (width,)
    # In float32:
    float* quadratic  # (n_segments, n_classes, segment)
    float* linear  # the same
    # Or else in int16:
    uint32_t* int16_pairs  # (n_segments, n_classes, segment): both coefficients, in steps
    float* steps  # (n_segments, n_classes)
    # In both:
    float* zeros  # (n_classes,): what the sums start from
    ScreenClass* classes  # (n_classes,)
    const Screen* finer  # what to go on with if this one saves no time; NULL for float64

# A class's cost for a row is base + sum(half_precision * (x - mean) ** 2) + the levels' costs:
# minus its joint log probability, up to a term that all classes share.
cdef struct Coefficients:
    Gaussians gaussians
    LevelTable levels
    CalibrationCurve calibration
    const double* bounds  # (2, width): the least and greatest value that is read; NULL for any
    bint skip_gaps
    bint joint  # whether the shared term is kept
    # `prepare` fills in these.
    double* half_precision  # (n_classes, width): feature weight / (2 variance), or 0 if shared
    double* base  # (n_classes padded,); infinite for a class that cannot win
    GapCoefficients weighted  # only with feature weights
    double relative_error  # bounds a cost's rounding error, as a share of that cost
    DeficitRatio deficit_ratio
    # Only some calls have these. Rows get correct results without them, but more slowly.
    const GapCoefficients* gaps
    const SparseCoefficients* sparse
    const Screen* screen  # only for labels and float32 probabilities
    const double* shared_costs  # see shared_costs.pxi

cdef enum Mode:
    LABEL, PROBA, LOG_PROBA, JOINT
    EVIDENCE  # log P(x): one number for each row

cdef struct Output:
    Mode mode
    char* data
    Py_ssize_t item_size
    const char* labels  # for LABEL: the item to write for each class

# The ways through the kernels. Each needs the scratch of those before it, too.
cdef enum Route:
    BY_ROW, BY_ENTRY, BY_TILE, BY_SCREEN

# Scratch sizes count doubles. Kernels that return a bint return whether all was well.
cdef struct ScoringKernels:
    bint (*prepare)(Coefficients*, double*) noexcept nogil
    void (*prepare_gaps)(const Coefficients*, GapCoefficients*, double*) noexcept nogil
    void (*prepare_sparse)(const Coefficients*, SparseCoefficients*) noexcept nogil
    bint (*has_zero_means)(const Coefficients*) noexcept nogil
    bint (*suits_screen)(const Coefficients*, Mode, bint in_int16) noexcept nogil
    bint (*prepare_screen)(const Coefficients*, Screen*) noexcept nogil
    bint (*screen_pays)(const Table*, Py_ssize_t, const Coefficients*, const Output*,
                        double*) noexcept nogil
    Py_ssize_t (*predict_scratch)(const Gaussians*, Route, Py_ssize_t n_rows) noexcept nogil
    bint (*predict)(const Table*, Span, const Coefficients*, const Output*,
                    double*) noexcept nogil
    void (*share_costs)(const Table*, Span, Span, const Coefficients*, double*,
                        double*) noexcept nogil
    Py_ssize_t screen_rows
    bint (*predict_sparse)(const SparseTable*, const Table*, Span, const Coefficients*,
                           const Output*, double*) noexcept nogil
    double (*feature_excesses)(const Table*, Py_ssize_t, const Coefficients*, Py_ssize_t,
                               Py_ssize_t, double*, double*) noexcept nogil
