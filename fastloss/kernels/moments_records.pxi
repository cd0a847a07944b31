# Adds tiles of values to records of moments, and merges records. backends/moments_table.py explains a record.

cdef enum:
    COUNT = 0
    OMITTED = 1
    WEIGHT = 2  # Each sum is followed by its rounding error.
    SQUARES = 4
    FIRST_FEATURE = 5
    CENTRE = 2  # From the start of a feature.

cdef enum:
    MOMENT_TILE = 1024
    MOMENT_LANES = 16
    SCATTERED_ROWS = 128  # Rows whose records are fetched together.
    CACHED_TABLE = 32768  # The most numbers in a table whose records need not be fetched early.

cdef struct Layout:
    Py_ssize_t sources
    Py_ssize_t features
    Py_ssize_t differences
    Py_ssize_t pairs
    Py_ssize_t first_pair
    Py_ssize_t width
    bint centred
    const int32_t* operands  # Two features for each difference.
    const int32_t* factors  # Two features for each pair.

cdef struct Stripe:  # One thread's tables. Rows take turns among the copies, so that neighbours need not wait.
    double* tables
    Py_ssize_t copies  # A power of two.
    Py_ssize_t records

cdef struct Moments:  # Of one feature in one tile, with d its distance from a guess at the centre.
    double total  # Σ w z
    double first  # Σ w² d
    double second  # Σ w² d²


cdef Layout read_layout(layout) except *:
    """The result points into `layout`."""
    cdef const int32_t* packed = <const int32_t*><const char*>layout.packed
    cdef Layout own
    own.sources, own.centred, own.differences, own.pairs = packed[0], packed[1], packed[2], packed[3]
    own.features = own.sources + own.centred + own.differences
    own.first_pair = FIRST_FEATURE + 3 * own.features
    own.width = own.first_pair + own.pairs + own.centred
    own.operands, own.factors = packed + 4, packed + 4 + 2 * own.differences
    return own


cdef inline double share_of(double part, double whole) noexcept nogil:
    return part / whole if whole != 0 else 0


cdef inline void merge_record(const Layout* layout, double* record, const double* other) noexcept nogil:
    cdef double squares = record[SQUARES] + other[SQUARES]
    cdef double pull = share_of(other[SQUARES], squares), spread = record[SQUARES] * pull
    cdef Py_ssize_t i, a, b
    for i in range(layout.pairs):
        a = FIRST_FEATURE + 3 * layout.factors[2 * i] + CENTRE
        b = FIRST_FEATURE + 3 * layout.factors[2 * i + 1] + CENTRE
        record[layout.first_pair + i] += (
            other[layout.first_pair + i] + spread * (other[a] - record[a]) * (other[b] - record[b])
        )
    for i in range(layout.features):
        a = FIRST_FEATURE + 3 * i
        add_exactly(record + a, other[a])
        record[a + 1] += other[a + 1]
        record[a + CENTRE] += pull * (other[a + CENTRE] - record[a + CENTRE])
    add_exactly(record + WEIGHT, other[WEIGHT])
    record[WEIGHT + 1] += other[WEIGHT + 1]
    record[SQUARES] = squares
    record[COUNT] += other[COUNT]
    record[OMITTED] += other[OMITTED]


cdef inline double lane_total(double* lanes) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(8):
        lanes[j] += lanes[j + 8]
    for j in range(4):
        lanes[j] += lanes[j + 4]
    return (lanes[0] + lanes[2]) + (lanes[1] + lanes[3])


cdef inline Moments moments_about(const double* z, double guess, const double* w, bint weighted,
                                  Py_ssize_t count) noexcept nogil:
    """`count` is a multiple of the lanes."""
    cdef double totals[MOMENT_LANES]
    cdef double firsts[MOMENT_LANES]
    cdef double seconds[MOMENT_LANES]
    cdef double weight, distance
    cdef Py_ssize_t i, j
    for j in range(MOMENT_LANES):
        totals[j] = firsts[j] = seconds[j] = 0
    for i in range(count // MOMENT_LANES):
        for j in range(MOMENT_LANES):
            weight = w[i * MOMENT_LANES + j] if weighted else 1
            distance = weight * (z[i * MOMENT_LANES + j] - guess)
            totals[j] += weight * z[i * MOMENT_LANES + j]
            firsts[j] += weight * distance
            seconds[j] = mul_add(distance, distance, seconds[j])
    return Moments(lane_total(totals), lane_total(firsts), lane_total(seconds))


cdef double product_about(const double* a, double a_guess, const double* b, double b_guess, const double* w,
                          Py_ssize_t count) noexcept nogil:
    cdef double products[MOMENT_LANES]
    cdef Py_ssize_t i, j, row
    for j in range(MOMENT_LANES):
        products[j] = 0
    for i in range(count // MOMENT_LANES):
        for j in range(MOMENT_LANES):
            row = i * MOMENT_LANES + j
            products[j] = mul_add(w[row] * (a[row] - a_guess), w[row] * (b[row] - b_guess), products[j])
    return lane_total(products)


cdef inline Py_ssize_t count_live(const double* w, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i, live = 0
    for i in range(count):
        live += w[i] != 0
    return live


cdef struct MomentTile:
    double* values  # MOMENT_TILE for each feature. A row of weight 0 holds 0.
    double* weights  # All ones unless `weighted`.
    double* record  # Room for one record, and for two numbers a feature.
    bint weighted


cdef void add_to_one_record(const Layout* layout, MomentTile* tile, Py_ssize_t start, Py_ssize_t count,
                            double* record) noexcept nogil:
    """Rows from `start`, whose number is a multiple of the lanes, all for one record.

    One pass about the record's centre is enough: what cancels in the tile's own moments is small beside the record's.
    Only a tile that outweighs the record has to find its own centre first.
    """
    cdef const double* w = tile.weights + start
    cdef double* own = tile.record
    cdef double* drifts = own + layout.width
    cdef double* seconds = drifts + layout.features
    cdef const double* z
    cdef double* feature
    cdef Moments found
    cdef Py_ssize_t i, a, b
    cdef double guess, product
    own[COUNT] = own[WEIGHT] = own[SQUARES] = count
    if tile.weighted:
        found = moments_about(w, 0, NULL, False, count)
        own[COUNT], own[WEIGHT], own[SQUARES] = count_live(w, count), found.total, found.second
    for i in range(layout.features):
        z, feature = tile.values + i * MOMENT_TILE + start, own + FIRST_FEATURE + 3 * i
        guess = record[FIRST_FEATURE + 3 * i + CENTRE]
        if own[SQUARES] > 4 * record[SQUARES]:
            guess = moments_about(z, 0, w, True, count).first / own[SQUARES]
        if tile.weighted:
            found = moments_about(z, guess, w, True, count)
        else:
            found = moments_about(z, guess, NULL, False, count)
        feature[0], feature[CENTRE] = found.total, guess
        drifts[i], seconds[i] = share_of(found.first, own[SQUARES]), found.second
    for i in range(layout.pairs):
        a, b = layout.factors[2 * i], layout.factors[2 * i + 1]
        product = seconds[a] if a == b else product_about(
            tile.values + a * MOMENT_TILE + start, own[FIRST_FEATURE + 3 * a + CENTRE],
            tile.values + b * MOMENT_TILE + start, own[FIRST_FEATURE + 3 * b + CENTRE], w, count,
        )
        own[layout.first_pair + i] = product - own[SQUARES] * drifts[a] * drifts[b]
    for i in range(layout.features):
        own[FIRST_FEATURE + 3 * i + CENTRE] += drifts[i]
    merge_record(layout, record, own)


cdef inline void add_to_records(const Layout* layout, MomentTile* tile, bint weighted, bint single, Py_ssize_t start,
                                Py_ssize_t count, double** records) noexcept nogil:
    """West's update, row by row. Callers pass constants for `weighted` and for `single`: one feature and one pair."""
    cdef Py_ssize_t features = 1 if single else layout.features, pairs = 1 if single else layout.pairs, row, i
    cdef const int32_t* factors = layout.factors
    cdef const double* w = tile.weights + start
    cdef const double* z = tile.values + start
    cdef double* gaps = tile.record + layout.width
    cdef double* record
    cdef double* feature
    cdef double weight = 1, before, pull, value, gap = 0, product
    for row in range(count):
        record = records[row]
        before = record[SQUARES]
        if weighted:
            weight = w[row]
            record[COUNT] += weight != 0
            add_exactly(record + WEIGHT, weight)
            pull = share_of(weight * weight, before + weight * weight)
        else:
            record[COUNT] += 1
            record[WEIGHT] += 1
            pull = 1 / (before + 1)
        record[SQUARES] = before + weight * weight
        for i in range(features):
            feature, value = record + FIRST_FEATURE + 3 * i, z[i * MOMENT_TILE + row]
            gap = value - feature[CENTRE]
            if not single:
                gaps[i] = gap
            feature[CENTRE] = mul_add(pull, gap, feature[CENTRE])
            add_exactly(feature, weight * value)
        record += FIRST_FEATURE + 3 * features
        for i in range(pairs):
            product = gap * gap if single else gaps[factors[2 * i]] * gaps[factors[2 * i + 1]]
            record[i] = mul_add(before * pull, product, record[i])


cdef void derive_features(const Layout* layout, MomentTile* tile, Py_ssize_t count, const int32_t* groups,
                          const double* table) noexcept nogil:
    cdef double* out = tile.values + layout.sources * MOMENT_TILE
    cdef double* a = out - MOMENT_TILE
    cdef double* b
    cdef const double* pivots = table + layout.width - 1
    cdef double pivot
    cdef Py_ssize_t i, row
    if layout.centred:
        if groups == NULL:
            pivot = pivots[0]
            for row in range(count):
                a[row] -= pivot
        else:
            for row in range(count):
                a[row] -= pivots[groups[row] * layout.width]
        for row in range(count):
            a[row] = a[row] if tile.weights[row] != 0 else 0
            out[row] = a[row] * a[row]
        out += MOMENT_TILE
    for i in range(layout.differences):
        a = tile.values + layout.operands[2 * i] * MOMENT_TILE
        b = tile.values + layout.operands[2 * i + 1] * MOMENT_TILE
        for row in range(count):
            out[i * MOMENT_TILE + row] = a[row] - b[row]


cdef inline bint all_one_group(const int32_t* groups, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t row
    cdef int32_t unlike = 0
    if groups[0] != groups[count - 1]:
        return False
    for row in range(count):
        unlike |= groups[row] ^ groups[0]
    return unlike == 0


cdef void add_tile(const Layout* layout, MomentTile* tile, Py_ssize_t count, const int32_t* groups,
                   Stripe stripe) noexcept nogil:
    """Add the tile's first `count` rows, whose sources are filled in."""
    cdef double* records[SCATTERED_ROWS]
    cdef double* table = stripe.tables
    cdef Py_ssize_t start = 0, rows, row, width = layout.width
    derive_features(layout, tile, count, groups, table)
    if groups == NULL and count >= MOMENT_LANES:
        start = count - count % MOMENT_LANES
        add_to_one_record(layout, tile, 0, start, table)
    while start < count:
        rows = min(<Py_ssize_t>SCATTERED_ROWS, count - start)
        if groups != NULL and rows == SCATTERED_ROWS and all_one_group(groups + start, rows):  # Sorted keys.
            add_to_one_record(layout, tile, start, rows, table + groups[start] * width)
            start += rows
            continue
        for row in range(rows):
            records[row] = table if groups == NULL else (
                table + ((row & (stripe.copies - 1)) * stripe.records + groups[start + row]) * width
            )
        if stripe.records * width > CACHED_TABLE:
            for row in range(rows):
                fetch_early(records[row])
                fetch_early(records[row] + width - 1)
        if layout.features > 1:
            add_to_records(layout, tile, tile.weighted, False, start, rows, records)
        elif tile.weighted:
            add_to_records(layout, tile, True, True, start, rows, records)
        else:
            add_to_records(layout, tile, False, True, start, rows, records)
        start += rows
