# Three ways to add a tile of values to records: all to one record, through light running sums, or row by row.

cdef enum:
    SCATTERED_ROWS = 128  # Rows that are checked together for being of one group.
    ROWS_AHEAD = 32  # How early a row's record is fetched.
    LONGEST_WAIT = 256  # Plain additions to a pending sum, which bounds their rounding error.

cdef struct Tile:
    const Worker* worker  # Whose next tile to fetch early.
    const Layout* layout
    const double** values  # Of each feature. A row of weight 0 holds 0.
    const double* weights  # All ones unless `weighted`.
    const int32_t* groups  # NULL if all rows are for the first record.
    bint weighted
    double* table
    Py_ssize_t fetchable  # Rows below this one fetch a later row's record.
    char* pending  # A `Pending` for each record; or NULL, as it must be for weights other than 0 and 1.
    double* own  # Room for one record, and for two numbers a feature.

cdef struct Moments:  # Of one feature, with d its distance from a guess at the centre.
    double total  # Σ w z
    double first  # Σ w² d
    double second  # Σ w² d²


cdef inline Moments moments_about(
    const double* z, double guess, const double* w, bint weighted, Py_ssize_t count,
) noexcept nogil:
    cdef double[LANES] totals, firsts, seconds
    cdef double weight, distance
    cdef Py_ssize_t i, j
    for j in range(LANES):
        totals[j] = firsts[j] = seconds[j] = 0
    for i in range(count // LANES):
        for j in range(LANES):
            weight = w[i * LANES + j] if weighted else 1
            distance = weight * (z[i * LANES + j] - guess)
            totals[j] += weight * z[i * LANES + j]
            firsts[j] += weight * distance
            seconds[j] = mul_add(distance, distance, seconds[j])
    return Moments(sum_of_lanes(totals), sum_of_lanes(firsts), sum_of_lanes(seconds))


cdef double product_about(
    const double* a, double a_guess, const double* b, double b_guess, const double* w, Py_ssize_t count,
) noexcept nogil:
    cdef double products[LANES]
    cdef Py_ssize_t i, j, row
    for j in range(LANES):
        products[j] = 0
    for i in range(count // LANES):
        for j in range(LANES):
            row = i * LANES + j
            products[j] = mul_add(w[row] * (a[row] - a_guess), w[row] * (b[row] - b_guess), products[j])
    return sum_of_lanes(products)


cdef inline Py_ssize_t count_live(const double* w, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i, live = 0
    for i in range(count):
        live += w[i] != 0
    return live


cdef void add_to_one_record(const Tile* tile, Py_ssize_t start, Py_ssize_t count, double* record) noexcept nogil:
    """`count` is a multiple of LANES.

    One pass about the record's centre is enough: what cancels in the rows' own moments is small beside the record's.
    Only rows that outweigh the record have to find their own centre first.
    """
    cdef const Layout* layout = tile.layout
    cdef const double* w = tile.weights + start
    cdef const double* z
    cdef double* own = tile.own
    cdef double* drifts = own + layout.width
    cdef double* seconds = drifts + layout.features
    cdef Moments found
    cdef Py_ssize_t i, a, b
    cdef double guess, product
    own[COUNT] = own[WEIGHT] = own[SQUARES] = count
    if tile.weighted:
        found = moments_about(w, 0, NULL, False, count)
        own[COUNT], own[WEIGHT], own[SQUARES] = count_live(w, count), found.total, found.second
    for i in range(layout.features):
        z, guess = tile.values[i] + start, record[centre_at(i)]
        if own[SQUARES] > 4 * record[SQUARES]:
            guess = moments_about(z, 0, w, True, count).first / own[SQUARES]
        found = moments_about(z, guess, w, True, count) if tile.weighted else moments_about(z, guess, w, False, count)
        own[total_at(i)], own[centre_at(i)] = found.total, guess
        drifts[i], seconds[i] = share_of(found.first, own[SQUARES]), found.second
    for i in range(layout.pairs):
        a, b = layout.factors[2 * i], layout.factors[2 * i + 1]
        product = seconds[a] if a == b else product_about(
            tile.values[a] + start, own[centre_at(a)], tile.values[b] + start, own[centre_at(b)], w, count
        )
        own[layout.first_pair + i] = product - own[SQUARES] * drifts[a] * drifts[b]
    for i in range(layout.features):
        own[centre_at(i)] += drifts[i]
    merge_record(layout, record, own)


cdef inline void fetch_bytes(const char* start, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t line
    for line in range((size + 55) // 64):
        fetch_early(start + 64 * line)
    fetch_early(start + size - 8)


cdef inline void fetch_next_tile(const Worker* worker, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """Ask for these rows of the tile after the open one, or memory would lie idle while this one is worked on."""
    cdef const Task* task = worker.task
    cdef const Stream* stream
    cdef Py_ssize_t first = worker.start + worker.count + start
    cdef int at
    for at in range(task.column_count + task.weighted if first + stop - start <= task.size else 0):
        stream = &task.columns[at].values
        if stream.readable and stream.ndim == 1 and not task.columns[at].width:
            fetch_bytes(stream.data + first * stream.itemsize, (stop - start) * stream.itemsize)


cdef inline void add_row_by_row(
    const Tile* tile, bint weighted, bint single, Py_ssize_t start, Py_ssize_t stop,
) noexcept nogil:
    """West's update. `single` promises just one feature."""
    cdef Py_ssize_t features = 1 if single else tile.layout.features, pairs = 1 if single else tile.layout.pairs
    cdef Py_ssize_t width = total_at(1) + 1 if single else tile.layout.width, row, i
    cdef const int32_t* factors = tile.layout.factors
    cdef double* gaps = tile.own + width
    cdef double* record
    cdef double weight = 1, before, pull, value, gap = 0, product
    for row in range(start, stop):
        if row < tile.fetchable:
            fetch_bytes(<char*>(tile.table + tile.groups[row + ROWS_AHEAD] * width), width * sizeof(double))
        record = tile.table + tile.groups[row] * width
        before = record[SQUARES]
        if weighted:
            weight = tile.weights[row]
            record[COUNT] += weight != 0
            add_exactly(record + WEIGHT, weight)
            pull = share_of(weight * weight, before + weight * weight)
        else:
            record[COUNT] += 1
            record[WEIGHT] += 1
            pull = 1 / (before + 1)
        record[SQUARES] = before + weight * weight
        for i in range(features):
            value = tile.values[i][row]
            gap = value - record[centre_at(i)]
            if not single:
                gaps[i] = gap
            record[centre_at(i)] = mul_add(pull, gap, record[centre_at(i)])
            add_exactly(record + total_at(i), weight * value)
        record += total_at(features)
        for i in range(pairs):
            product = gap * gap if single else gaps[factors[2 * i]] * gaps[factors[2 * i + 1]]
            record[i] = mul_add(before * pull, product, record[i])


# Unweighted rows wait in plain sums, which cost half of what West's update does.
cdef struct PendingSums:
    double total  # Σ z
    double first  # Σ d, with d a value's distance from the guess
    double second  # Σ d²
    double guess  # The first of the values. So few rows cannot lie far from it, in units of their own spread.

cdef struct Pending:
    int64_t count
    PendingSums features[1]  # As many as the layout has.


cdef inline size_t pending_size(Py_ssize_t features) noexcept nogil:
    return sizeof(Pending) + (features - 1) * sizeof(PendingSums)


cdef void merge_pending(const Layout* layout, double* record, const Pending* pending, double* own) noexcept nogil:
    """`own` is room for a record, with zeros for its errors and omissions."""
    cdef const PendingSums* sums = &pending.features[0]
    cdef double drift
    cdef Py_ssize_t i
    own[COUNT] = own[WEIGHT] = own[SQUARES] = pending.count
    for i in range(layout.features):
        drift = sums[i].first / pending.count
        own[total_at(i)], own[centre_at(i)] = sums[i].total, sums[i].guess + drift
        own[layout.first_pair + i] = sums[i].second - sums[i].first * drift
    merge_record(layout, record, own)


cdef void restart_pending(const Tile* tile, Pending* pending, Py_ssize_t row) noexcept nogil:
    cdef PendingSums* sums = pending.features
    cdef Py_ssize_t i
    if pending.count:
        merge_pending(tile.layout, tile.table + tile.groups[row] * tile.layout.width, pending, tile.own)
    pending.count = 0
    for i in range(tile.layout.features):
        sums[i] = PendingSums(0, 0, 0, tile.values[i][row])


cdef inline void add_to_pending(
    const Tile* tile, bint single, bint fetches, bint skips, Py_ssize_t start, Py_ssize_t stop,
) noexcept nogil:
    """If it `skips`, the weights are 0 or 1."""
    cdef Py_ssize_t features = 1 if single else tile.layout.features, size = pending_size(features), row, i
    cdef const int32_t* groups = tile.groups
    cdef const double* first_values = tile.values[0]
    cdef char* everyone = tile.pending
    cdef Pending* pending
    cdef PendingSums* sums
    cdef double value, distance
    for row in range(start, stop):
        if fetches:
            fetch_bytes(everyone + groups[row + ROWS_AHEAD] * size, size)
        if skips and tile.weights[row] == 0:
            continue
        pending = <Pending*>(everyone + groups[row] * size)
        if pending.count & (LONGEST_WAIT - 1) == 0:
            restart_pending(tile, pending, row)
        pending.count += 1
        sums = pending.features
        for i in range(features):
            value = (first_values if single else tile.values[i])[row]
            distance = value - sums[i].guess
            sums[i].total += value
            sums[i].first += distance
            sums[i].second = mul_add(distance, distance, sums[i].second)


cdef inline bint all_one_group(const int32_t* groups, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t row
    cdef int32_t unlike = 0
    if groups[0] != groups[count - 1]:
        return False
    for row in range(count):
        unlike |= groups[row] ^ groups[0]
    return unlike == 0


cdef void scatter(const Tile* tile, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """Constant arguments give each case a loop of its own."""
    cdef bint single = tile.layout.features == 1, fetches = stop <= tile.fetchable
    if tile.pending:
        if not single:
            add_to_pending(tile, False, fetches, tile.weighted, start, stop)
        elif fetches or tile.weighted:
            add_to_pending(tile, True, fetches, tile.weighted, start, stop)
        else:
            add_to_pending(tile, True, False, False, start, stop)
    elif not single:
        add_row_by_row(tile, tile.weighted, False, start, stop)
    elif tile.weighted:
        add_row_by_row(tile, True, True, start, stop)
    else:
        add_row_by_row(tile, False, True, start, stop)


cdef int32_t FIRST_GROUP[TILE]  # All zeros.


cdef void add_tile(Tile* tile, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t start = 0, stop
    if not tile.groups:
        start, tile.groups = count - count % LANES, FIRST_GROUP
        if start:
            add_to_one_record(tile, 0, start, tile.table)
    while start < count:
        stop = min(count, start + SCATTERED_ROWS)
        fetch_next_tile(tile.worker, start, stop)
        if stop - start == SCATTERED_ROWS and all_one_group(tile.groups + start, SCATTERED_ROWS):  # Sorted keys.
            add_to_one_record(tile, start, SCATTERED_ROWS, tile.table + tile.groups[start] * tile.layout.width)
        else:
            scatter(tile, start, stop)
        start = stop
