# Learning from sparse rows, in time that follows the stored entries.
#
# Each stored entry is merged into its feature's moments, unless it is a NaN and so a gap.
# The weight of the rows that do not store a feature is then merged as one point at 0.
#
# Uses: tables.pxd, learning.pxd, vectors.pxi, pairs.pxi, moments.pxi

# The zeros' weight is the class's less the entries'. Below this share, it is added up row by row.
cdef double LEAST_REMAINDER = 1e-16

# For each feature of a task.
cdef struct EntrySums:
    double* n_stored
    double* gap_weight  # these two are not zeroed or read until `has_gaps`
    double* gap_weight_low
    Py_ssize_t length
    bint has_gaps


cdef Py_ssize_t learn_sparse_scratch(Py_ssize_t n_features) noexcept nogil:
    return 3 * padded(n_features)


cdef inline EntrySums new_entry_sums(double* scratch, Py_ssize_t n_features) noexcept nogil:
    cdef Py_ssize_t length = padded(n_features)
    memset(scratch, 0, length * sizeof(double))
    return EntrySums(scratch, scratch + length, scratch + 2 * length, length, False)


cdef inline Pair gap_weights(const EntrySums* sums, Py_ssize_t j) noexcept nogil:
    if not sums.has_gaps:
        return pair(zero(), zero())
    return pair(load(sums.gap_weight + j), load(sums.gap_weight_low + j))


cdef void add_gap(EntrySums* sums, Py_ssize_t j, double weight) noexcept nogil:
    if not sums.has_gaps:
        memset(sums.gap_weight, 0, sums.length * sizeof(double))
        memset(sums.gap_weight_low, 0, sums.length * sizeof(double))
        sums.has_gaps = True
    cdef Pair total = plus(
        pair(splat(sums.gap_weight[j]), splat(sums.gap_weight_low[j])), splat(weight))
    sums.gap_weight[j], sums.gap_weight_low[j] = first_lane(total.high), first_lane(total.low)


cdef inline Py_ssize_t entry_from(
    const SparseTable* table, Py_ssize_t row, Py_ssize_t feature
) noexcept nogil:
    """The row's first entry in this column or a later one, or else the row's end."""
    cdef Py_ssize_t half, entry = table.starts[row], n = table.starts[row + 1] - entry
    while n > 1:
        half = n // 2
        entry += half if table.columns[entry + half] < feature else 0
        n -= half
    return entry + (n == 1 and table.columns[entry] < feature)


cdef double weight_without(const ClassRows* rows, Py_ssize_t feature) noexcept nogil:
    """The total weight of the rows that do not store this feature."""
    cdef Py_ssize_t i, row, entry
    cdef Pair total = pair(zero(), zero())
    for i in range(rows.n_rows):
        row = rows.numbers[i]
        entry = entry_from(rows.table, row, feature)
        if entry == rows.table.starts[row + 1] or rows.table.columns[entry] != feature:
            total = plus(total, splat(rows.weights[row]))
    return first_lane(total.high)


cdef inline void merge_entries(
    const SparseTable* table, Span entries, double weight, double* planes, Py_ssize_t width,
) noexcept nogil:
    """Merge some entries of one row, a vector at a time. No two share a column."""
    cdef double[N_PLANES * LANES] gathered
    cdef double[LANES] values
    cdef (double*)[LANES] cells
    cdef Py_ssize_t i, plane, first, entry
    first = entries.start
    while first < entries.stop:
        for i in range(LANES):
            # Spare lanes repeat the last entry, and store the same result again.
            entry = min(first + i, entries.stop - 1)
            values[i], cells[i] = table.values[entry], planes + table.columns[entry]
        for plane in range(N_PLANES):
            for i in range(LANES):
                gathered[plane * LANES + i] = cells[i][plane * width]
        merge_into(gathered, LANES, point(load(values), splat(weight)))
        for i in range(LANES):
            for plane in range(N_PLANES):
                cells[i][plane * width] = gathered[plane * LANES + i]
        first += LANES


cdef inline void merge_zeros(
    const ClassRows* rows, Pair total, const EntrySums* sums, Span features,
    MomentArrays* moments, Py_ssize_t k,
) noexcept nogil:
    """Merge in the absent entries. The rows weigh `total` in all."""
    cdef double[LANES] absent
    cdef double* planes = planes_of(moments, k)
    cdef double least = LEAST_REMAINDER * first_lane(total.high) if rows.weights != NULL else 0
    cdef Py_ssize_t i, j, width = moments.width
    cdef Pair gaps, own
    j = features.start
    while j < features.stop:
        gaps = gap_weights(sums, j - features.start)
        own = load_moment(planes + j, width).weight
        store(absent, pair_difference(pair_difference(total, gaps), own).high)
        for i in range(LANES):
            if sums.n_stored[j - features.start + i] == rows.n_rows:
                absent[i] = 0
            elif absent[i] < least:
                absent[i] = weight_without(rows, j + i)
        merge_into(planes + j, width, point(zero(), load(absent)))
        # As in dense data, all features without gaps get the very same weight.
        own = load_moment(planes + j, width).weight
        store(planes + WEIGHT * width + j, first_lanes(
            if_equal(gaps.high, zero(), total.high, own.high), features.stop - j))
        store(planes + WEIGHT_LOW * width + j, first_lanes(
            if_equal(gaps.high, zero(), total.low, own.low), features.stop - j))
        j += LANES


cdef bint learn_sparse(
    const ClassRows* rows, Span features, MomentArrays* moments, Py_ssize_t k, double* scratch,
    Interrupted interrupted, void* context,
) noexcept nogil:
    """Learn some features of an empty class k from its rows, which all have weight."""
    cdef const SparseTable* table = rows.table
    cdef EntrySums sums = new_entry_sums(scratch, features.stop - features.start)
    cdef Pair total = pair(zero(), zero())
    cdef Py_ssize_t i, j, row, entry
    cdef Span entries
    cdef double weight
    for i in range(rows.n_rows):
        if interrupted(context):
            return False
        row = rows.numbers[i]
        weight = rows.weights[row] if rows.weights != NULL else 1
        total = plus(total, splat(weight))
        entries = Span(table.starts[row], table.starts[row + 1])
        if features.start > 0:
            entries.start = entry_from(table, row, features.start)
        if features.stop < moments.n_features:
            entries.stop = entry_from(table, row, features.stop)
        for entry in range(entries.start, entries.stop):
            j = table.columns[entry] - features.start
            sums.n_stored[j] += 1
            if table.values[entry] != table.values[entry]:
                add_gap(&sums, j, weight)
        merge_entries(table, entries, weight, planes_of(moments, k), moments.width)
    if rows.n_rows > 0:
        merge_zeros(rows, total, &sums, features, moments, k)
    return True
