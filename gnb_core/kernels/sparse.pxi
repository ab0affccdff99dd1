# Learning from and predicting sparse rows, in time that follows the stored entries.


cdef double weight_without(
    const SparseTable* table, const double* weights, const Py_ssize_t* rows,
    Py_ssize_t n_rows, Py_ssize_t feature,
) noexcept nogil:
    """The total weight of the rows that do not store this feature."""
    cdef Py_ssize_t r, low, high, stop
    cdef Pair total = pair(zero(), zero())
    for r in range(n_rows):
        low = table.starts[rows[r]]
        high = stop = table.starts[rows[r] + 1]
        while low < high:
            if table.columns[(low + high) // 2] < feature:
                low = (low + high) // 2 + 1
            else:
                high = (low + high) // 2
        if low == stop or table.columns[low] != feature:
            total = plus(total, splat(weights[rows[r]]))
    return first_lane(total.high)


cdef bint learn_sparse(
    const SparseTable* table, const double* weights, const Py_ssize_t* rows,
    Py_ssize_t n_rows, MomentArrays* moments, Py_ssize_t k, double* n_stored,
    Interrupted interrupted, void* context,
) noexcept nogil:
    """Learn an empty class k from its rows, which all have weight."""
    cdef double[N_PLANES * LANES] gathered
    cdef double[LANES] values
    cdef double* planes = planes_of(moments, k)
    cdef Py_ssize_t r, i, j, plane, n, entry, stop, width = moments.width
    cdef double weight
    cdef vec absent
    cdef Pair count
    memset(gathered, 0, sizeof(gathered))
    memset(values, 0, sizeof(values))
    memset(n_stored, 0, width * sizeof(double))
    for r in range(n_rows):
        if interrupted(context):
            return False
        weight = weights[rows[r]] if weights != NULL else 1
        add_count(moments, k, weight, 0)
        stop = table.starts[rows[r] + 1]
        for entry from table.starts[rows[r]] <= entry < stop by LANES:
            n = min(stop - entry, <Py_ssize_t>LANES)
            for i in range(n):
                values[i] = table.values[entry + i]
                n_stored[table.columns[entry + i]] += 1
                for plane in range(N_PLANES):
                    gathered[plane * LANES + i] = planes[plane * width + table.columns[entry + i]]
            merge_into(gathered, LANES, point(load(values), splat(weight)))
            for i in range(n):
                for plane in range(N_PLANES):
                    planes[plane * width + table.columns[entry + i]] = gathered[plane * LANES + i]

    # The rest of the class's weight sits at zero.
    count = pair(splat(moments.counts[2 * k]), splat(moments.counts[2 * k + 1]))
    for j from 0 <= j < moments.n_features by LANES:
        absent = pair_sum(count, scaled(load_moment(planes + j, width).weight, splat(-1.0))).high
        store(values, absent)
        for i in range(LANES):
            if n_stored[j + i] == n_rows:
                values[i] = 0
            elif weights != NULL and values[i] < 1e-16 * moments.counts[2 * k]:
                # Too small a remainder to have survived the subtraction.
                values[i] = weight_without(table, weights, rows, n_rows, j + i)
        merge_into(planes + j, width, point(zero(), load(values)))
        store(planes + WEIGHT * width + j, first_lanes(count.high, moments.n_features - j))
        store(planes + WEIGHT_LOW * width + j, first_lanes(count.low, moments.n_features - j))
    return True


cdef void prepare_sparse(
    const Coefficients* model, double* out, uint8_t* offsets
) noexcept nogil:
    """Fill zeroed memory with the two arrays of `SparseCoefficients`, and give the offsets.

    A FAR feature's zeros cost so much that the careful path must see them. A DISTANT
    one's would not cancel even in double-double, so every row spells them out instead.
    """
    cdef const Gaussians* gaussians = &model.gaussians
    cdef Py_ssize_t j, k, stride = padded(gaussians.n_classes)
    cdef double* at = out + 2 * stride
    cdef vec z, largest
    cdef Pair total
    for j in range(gaussians.n_features):
        for k in range(gaussians.n_classes):
            at[k] = gaussians.mean[k * gaussians.width + j]
            at[stride + k] = model.scale[k * gaussians.width + j]
        largest = zero()
        for k from 0 <= k < stride by LANES:
            largest = maximum(largest, magnitude(load(at + k) * load(at + stride + k)))
        offsets[j] = (lane_min(-largest) < -10) + (lane_min(-largest) < -1e7)
        for k from 0 <= k < stride by LANES:
            z = zero() if offsets[j] == DISTANT else load(at + k) * load(at + stride + k)
            store(at + 2 * stride + k, z * z)
            total = plus(pair(load(out + k), load(out + stride + k)), z * z)
            store(out + k, total.high)
            store(out + stride + k, total.low)
        at += 3 * stride


cdef inline void sparse_costs(
    const Coefficients* model, const SparseCoefficients* sparse, const Query* query,
    double* base, double* costs,
) noexcept nogil:
    """Fill in each class's cost for the absent entries (`base`), and in all."""
    # The absent entries cost what a row of zeros does, less what zeros would cost in
    # place of the stored ones. In double-double, those large terms cancel cleanly.
    cdef Py_ssize_t i, k, plane, stride = padded(model.gaussians.n_classes)
    cdef const double* at
    cdef Pair absent, stored, step
    cdef vec z
    for k from 0 <= k < model.gaussians.n_classes by LANES:
        absent = pair(load(sparse.zero_row + k), load(sparse.zero_row + stride + k))
        stored = pair(zero(), zero())
        for i in range(query.n_values):
            at = sparse.by_feature + 3 * query.features[i] * stride + k
            # The entries lie all over the model, so ask early for the next classes' lines.
            for plane in range(3):
                prefetch(at + plane * stride + PAD)
            z = (query.values[i] - load(at)) * load(at + stride)
            step = exact_sum(stored.high, z * z)
            stored = pair(step.high, stored.low + step.low)
            step = exact_sum(absent.high, -load(at + 2 * stride))
            absent = pair(step.high, absent.low + step.low)
        store(base + k, load(model.base + k) + (absent.high + absent.low))
        store(costs + k, load(base + k) + (stored.high + if_present(stored.low, stored.low)))


cdef inline Query sparse_query(
    const SparseTable* table, Py_ssize_t row, FeatureList wanted, double* values,
    Py_ssize_t* features, const double* base,
) noexcept nogil:
    """The row's entries, with an explicit zero for each wanted feature that it lacks."""
    cdef Py_ssize_t entry = table.starts[row], stop = table.starts[row + 1], i = 0, n = 0
    while entry < stop or i < wanted.length:
        if entry < stop and (i == wanted.length or table.columns[entry] <= wanted.features[i]):
            features[n], values[n] = table.columns[entry], table.values[entry]
            entry += 1
        else:
            features[n], values[n] = wanted.features[i], 0
        i += i < wanted.length and wanted.features[i] == features[n]
        n += 1
    memset(values + n, 0, (padded(n) - n) * sizeof(double))
    return Query(values, n, features, base)


cdef inline bint has_large_base(
    const Coefficients* model, const double* base, const double* costs, Mode mode
) noexcept nogil:
    """Whether the careful path would need more digits of `base` than it has."""
    cdef double least = least_cost(costs, model.gaussians.n_classes)
    cdef Py_ssize_t k
    if mode != JOINT and needs_care(model, costs, least, mode):
        for k in range(model.gaussians.n_classes):
            if base[k] - model.base[k] > 1e5 and contends(model, costs, least, k, mode):
                return True
    return False


cdef bint predict_sparse(
    const SparseTable* table, Span rows, const Coefficients* model,
    const SparseCoefficients* sparse, const Output* out, double* scratch,
) noexcept nogil:
    """Predict a span of rows. `scratch` holds two padded rows and two padded costs."""
    cdef Py_ssize_t* features = <Py_ssize_t*>(scratch + model.gaussians.width)
    cdef double* costs = scratch + 2 * model.gaussians.width
    cdef double* base = costs + padded(model.gaussians.n_classes)
    cdef Py_ssize_t row
    cdef Query query
    for row in range(rows.start, rows.stop):
        query = sparse_query(table, row, sparse.distant, scratch, features, base)
        sparse_costs(model, sparse, &query, base, costs)
        if has_large_base(model, base, costs, out.mode):
            query = sparse_query(table, row, sparse.far, scratch, features, base)
            sparse_costs(model, sparse, &query, base, costs)
        if not finish_row(model, &query, costs, out, row):
            return False
    return True
