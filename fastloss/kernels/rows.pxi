# The terms of a row loss in the open tile, in the normal form of elements.pxi, a band of rows at a time.

cdef enum:
    SHORT_BAND_BYTES = 10240  # So that a band of short rows stays in the first cache, with its copies.
    LONG_BAND_ELEMENTS = 32768  # So that a second pass over a band of long rows finds it in the second.

cdef enum:  # The parts of `inspection`.
    OUTSIDE_COUNT
    TRUTH_SUM
    PREDICTION_SUM
    MISSING_COUNT

cdef struct Band:
    Worker* worker
    const Recipe* recipe
    const Column* truth
    const Column* prediction
    Py_ssize_t start, rows, padded, width
    const double* weights
    const double* labels  # NULL if the truth has rows.
    int32_t* classes  # The labels, with 0 in place of a bad or missing one.
    bint in_cache  # A stage has been along this row already.
    Operands operands


cdef inline real* row_buffer(const Band* band, RowBuffer which, real precision) noexcept nogil:
    return <real*>(band.worker.row_buffers + <int>which * ROW_BUFFER)


cdef inline real* field(const Band* band, int which, real precision) noexcept nogil:
    return <real*>band.worker.row_fields + which * BAND


cdef inline void look_at_rows(Band* band, Py_ssize_t position) noexcept nogil:
    """Have the next loop ask for the rows' elements from this position on."""
    band.operands.coming[0] = band.operands.coming[1] = address_near(&band.prediction.values, position)
    if not band.labels:
        band.operands.coming[0] = address_near(&band.truth.values, position)


cdef inline bint copies_by_class(const Band* band, const Stream* stream, real precision) noexcept nogil:
    return band.rows == band.padded and lies_by_class(stream, sizeof(real)) and stream.shape[1] == band.width


cdef void load_short_rows(Band* band, const Column* column, real* lanes, bint fetching) noexcept nogil:
    """If `fetching`, ask for the next band's as well."""
    cdef real* flat = row_buffer(band, FLAT_ROWS, <real>0)
    cdef Py_ssize_t start = band.start * band.width, count = band.rows * band.width, block, at
    if copies_by_class(band, &column.values, <real>0) and not column.has_missing:
        copy_classes(&column.values, band.start, band.rows, lanes, False)
        return
    cdef const real* rows = load(band.worker, column, start, count, flat)
    if band.rows < band.padded:
        if rows != flat:
            memcpy(flat, rows, count * sizeof(real))
        memset(flat + count, 0, (band.padded * band.width - count) * sizeof(real))
        rows = flat
    for block in range(band.padded // LANES):
        at = block * LANES * band.width
        rows_to_lanes(
            rows + at, lanes + at, band.width, band.width, LANES,
            address_near(&column.values, start + count + at) if fetching else NULL,
        )


cdef inline Py_ssize_t run_on_part(
    Band* band, Loop loop, Py_ssize_t row, Py_ssize_t first, Py_ssize_t longest, real precision,
) noexcept nogil:
    """Run a loop on a long row's classes from `first`, and return how many it took."""
    cdef Py_ssize_t count = band.width - first if band.width - first < longest + LANES else longest
    cdef Py_ssize_t start = (band.start + row) * band.width + first
    band.operands.count, band.operands.rows = count, field(band, FIRST, precision) + row
    if band.labels:
        field(band, LABEL, precision)[row] = <real>(band.classes[row] - first)
    else:
        band.operands.truth = load(band.worker, band.truth, start, count, row_buffer(band, TRUTH_ROWS, precision))
    band.operands.prediction = load(
        band.worker, band.prediction, start, count, row_buffer(band, PREDICTION_ROWS, precision)
    )
    look_at_rows(band, start + (band.width if band.in_cache else count))
    loop(&band.operands)
    return count


cdef void reduce_long_row(Band* band, Loop loop, bint peaks, Py_ssize_t row, real* results) noexcept nogil:
    cdef double parts[PARTS + 1]
    cdef double sums[PARTS][2]
    cdef Py_ssize_t longest = TILE * 8 // sizeof(real), k
    band.operands.state = parts
    memset(parts, 0, sizeof(parts))
    cdef Py_ssize_t done = run_on_part(band, loop, row, 0, longest, <real>0)
    cdef double flaw = parts[PARTS]
    if done < band.width:
        for k in range(PARTS):
            sums[k][0], sums[k][1] = parts[k], 0
        while done < band.width:
            done += run_on_part(band, loop, row, done, longest, <real>0)
            flaw += parts[PARTS]
            for k in range(PARTS):
                if peaks:
                    sums[k][0] = maximum(sums[k][0], parts[k])
                else:
                    add_exactly(sums[k], parts[k])
        for k in range(PARTS):
            parts[k] = read_exactly(sums[k])
    field(band, FLAW, <real>0)[row] += <real>flaw
    for k in range(2 if peaks else PARTS):
        results[k * BAND + row] = <real>parts[k]


cdef inline void reduce_short_rows(Band* band, Loop loop, real* results) noexcept nogil:
    band.operands.outputs[0] = results
    loop(&band.operands)


cdef inline void inspection(real y, real p, const real* c, const real* known, real* result) noexcept nogil:
    result[OUTSIDE_COUNT] = where(is_outside(y, p, c), <real>1, <real>0)
    result[TRUTH_SUM], result[PREDICTION_SUM] = y, p
    result[MISSING_COUNT] = where(isunordered(y, p), <real>1, <real>0)


cdef Sums inspect_narrow(const Operands* operands) noexcept nogil:
    return reduce_rows[float](inspection[float], operands, EITHER, False, UNCHECKED, UNCHECKED, PARTS)


cdef Sums inspect_wide(const Operands* operands) noexcept nogil:
    return reduce_rows[double](inspection[double], operands, EITHER, False, UNCHECKED, UNCHECKED, PARTS)


cdef Outcome screen_rows(Band* band, bint last, real* values) noexcept nogil:
    """Find out why some rows' values are not finite. Those of missing rows become NaN."""
    cdef real found[PARTS * BAND]
    cdef Loop inspect = inspect_narrow if real is float else inspect_wide
    cdef Outcome outcome = CLEAN
    cdef double label
    cdef Py_ssize_t row
    if not band.operands.along_row:
        reduce_short_rows(band, inspect, found)
    for row in range(band.rows):
        if is_finite(values[row]) or band.weights[row] == 0:
            continue
        if band.operands.along_row:
            reduce_long_row(band, inspect, False, row, found)
        label = band.labels[row] if band.labels else 0
        if (
            found[OUTSIDE_COUNT * BAND + row]
            or band.labels and label == label and label != band.classes[row]
            or band.recipe.truth_sums_to_one and absolute(found[TRUTH_SUM * BAND + row] - 1.0) > 0.05
            or band.recipe.prediction_sums_to_one and absolute(found[PREDICTION_SUM * BAND + row] - 1.0) > 0.05
        ):
            return BAD
        if found[MISSING_COUNT * BAND + row] or label != label:
            values[row], outcome = NAN, worse(outcome, SOME_MISSING)
        elif not last:
            outcome = UNSETTLED
        elif values[row] != values[row]:
            return BAD
    return outcome


cdef inline void pick_true_classes(Band* band, real* first) noexcept nogil:
    cdef const real* lanes = row_buffer(band, PREDICTION_ROWS, <real>0)
    cdef const int32_t* classes = band.classes
    cdef Py_ssize_t row, block, width = band.width
    if band.operands.along_row:
        for row in range(band.rows):
            lanes = load(band.worker, band.prediction, (band.start + row) * width + classes[row], 1, first + row)
            first[row] = lanes[0]
        return
    for block in range(band.padded // LANES):
        for row in range(LANES):
            first[row] = lanes[<Py_ssize_t>classes[row] * LANES + row]
        first, classes, lanes = first + LANES, classes + LANES, lanes + width * LANES


cdef inline void read_labels(Band* band, real* labels, real* flaws) noexcept nogil:
    cdef const double* given = band.labels
    cdef int32_t* classes = band.classes
    cdef double limit = min(band.width, 0x7FFFFFFF)
    cdef uint32_t last = <uint32_t>limit - 1
    cdef int32_t label
    cdef Py_ssize_t row
    if band.operands.along_row:
        memset(flaws, 0, band.padded * sizeof(real))
    for row in range(band.rows if band.operands.along_row else band.padded):
        label = <int32_t>where((given[row] >= 0) & (given[row] < limit), given[row], 0.0)
        labels[row], flaws[row] = label, <real>where(given[row] == label, 0.0, <double>NAN)
        classes[row] = min(<uint32_t>label, last)  # Another thread may change a label between two readings.


cdef inline bint all_finite(const Band* band, const real* values) noexcept nogil:
    """Of the rows that have weight."""
    cdef int odd = 0
    cdef Py_ssize_t row
    if band.worker.task.weighted:
        for row in range(band.rows):
            odd |= (band.weights[row] != 0) & (not is_finite(values[row]))
    else:
        for row in range(band.rows):
            odd |= not is_finite(values[row])
    return not odd


cdef Outcome try_stages(Band* band, int rung, real precision) noexcept nogil:
    cdef const Loop* stages = band.recipe.stages[real is float][rung]
    cdef real* first = field(band, FIRST, precision)
    cdef real* sums = field(band, FIRST_SUM, precision)
    cdef real* flaws = field(band, FLAW, precision)
    cdef real* values = field(band, VALUE, precision)
    cdef bint labelled = rung == SHORTCUT and band.recipe.labelled
    cdef Py_ssize_t row
    if not stages[<int>TERMS] or labelled and not band.labels:
        return UNSETTLED
    if band.labels:
        read_labels(band, field(band, LABEL, precision), flaws)
    else:
        memset(flaws, 0, band.padded * sizeof(real))
    if labelled:
        pick_true_classes(band, first)
    if band.operands.along_row:
        for row in range(band.rows):
            band.in_cache = False
            if stages[<int>PEAKS] and band.weights[row] != 0:
                reduce_long_row(band, stages[<int>PEAKS], True, row, first)
                band.in_cache = True
            if stages[<int>SUMS] and band.weights[row] != 0:
                reduce_long_row(band, stages[<int>SUMS], False, row, sums)
    else:
        if stages[<int>PEAKS]:
            reduce_short_rows(band, stages[<int>PEAKS], first)
        if stages[<int>SUMS]:
            reduce_short_rows(band, stages[<int>SUMS], sums)
    band.operands.count, band.operands.rows = band.padded, first
    stages[<int>TERMS](&band.operands)
    return CLEAN if all_finite(band, values) else screen_rows(band, rung == FORMULA and real is double, values)


cdef void spread_band(Band* band, const Stream* outputs, int output_count, real* values) noexcept nogil:
    """Store the weighted derivatives of the band's elements."""
    cdef Loop loop = band.recipe.stages[real is float][FORMULA][<int>SPREAD]
    cdef real* flat = row_buffer(band, FLAT_ROWS, <real>0)
    cdef real* scales = field(band, SCALE, <real>0)
    cdef real* target
    cdef real* results[2]
    cdef Py_ssize_t row, block, first, start = band.start * band.width, count = band.rows * band.width
    cdef int k
    for row in range(band.rows):
        scales[row] = times(<real>band.weights[row], where(values[row] != values[row], <real>NAN, <real>1))
    for k in range(2):
        results[k] = row_buffer(band, SECOND_OUTPUT_ROWS if k else FIRST_OUTPUT_ROWS, <real>0)
        band.operands.outputs[k] = results[k]
    if band.operands.along_row:
        for row in range(band.rows):
            first = 0
            while first < band.width:
                count = run_on_part(band, loop, row, first, TILE, <real>0)
                for k in range(output_count):
                    store(outputs + k, start + row * band.width + first, count, results[k], <char*>flat)
                first += count
        return
    loop(&band.operands)
    for k in range(output_count):
        if copies_by_class(band, outputs + k, <real>0):
            copy_classes(outputs + k, band.start, band.rows, results[k], True)
            continue
        target = writable(outputs + k, start, count, flat) if band.rows == band.padded else flat
        for block in range(band.padded // LANES):
            first = block * LANES * band.width
            lanes_to_rows(results[k] + first, target + first, band.width)
        if target == flat:
            store(outputs + k, start, count, flat, <char*>results[k])


cdef inline Py_ssize_t rows_in_band(const Band* band, Py_ssize_t remaining, int itemsize) noexcept nogil:
    if band.operands.along_row:
        return min(remaining, <Py_ssize_t>LANES, max(1, LONG_BAND_ELEMENTS // band.width))
    return min(remaining, <Py_ssize_t>BAND, max(1, SHORT_BAND_BYTES // (itemsize * band.width * LANES)) * LANES)


cdef Outcome try_band(
    Band* band, Py_ssize_t remaining, bint weigh, double* terms, const Stream* outputs, int output_count,
    real precision,
) noexcept nogil:
    """Take as many of the remaining rows as suit this precision."""
    cdef real* truth = row_buffer(band, TRUTH_ROWS, precision)
    cdef real* prediction = row_buffer(band, PREDICTION_ROWS, precision)
    cdef real* values = field(band, VALUE, precision)
    cdef double w
    cdef Py_ssize_t row
    band.rows = rows_in_band(band, remaining, sizeof(real))
    band.padded = (band.rows + LANES - 1) // LANES * LANES
    band.operands.count, band.operands.rows = band.padded, field(band, FIRST, precision)
    band.operands.constants, band.operands.truth = constants_of(band.recipe, precision), NULL
    if not band.operands.along_row:
        if not band.labels:
            band.operands.truth = truth
            load_short_rows(band, band.truth, truth, True)
        load_short_rows(band, band.prediction, prediction, False)
        band.operands.prediction = prediction
        # The transposition has asked for the truth, so memory is busy during both.
        band.operands.coming[0] = band.operands.coming[1] = address_near(
            &band.prediction.values, (band.start + band.rows) * band.width
        )

    cdef Outcome outcome = try_stages(band, SHORTCUT, precision)
    if outcome == UNSETTLED:
        outcome = try_stages(band, FORMULA, precision)
    if is_settled(outcome):
        convert(values, terms, band.rows)
        for row in range(band.rows if band.worker.task.weighted else 0):
            w = band.weights[row]
            terms[row] = times(w if weigh else where(w > 0, 1.0, w), terms[row])
        if output_count:
            spread_band(band, outputs, output_count, values)
    return outcome


cdef Outcome row_terms(
    Worker* worker, int at, bint weigh, double* terms, const Stream* outputs, int output_count,
) noexcept nogil:
    """If `weigh`, multiply the terms by their weights. A kernel of derivatives also stores these in `outputs`."""
    cdef const Task* task = worker.task
    cdef const Feature* feature = task.features + at
    cdef int32_t classes[BAND]
    cdef Band band
    cdef Outcome outcome
    cdef Py_ssize_t done = 0, row
    cdef int bad = 0, missing = 0, extreme = 0
    cdef double w
    band.worker, band.recipe, band.classes = worker, &feature.recipe, classes
    band.truth, band.prediction = task.columns + feature.truth, task.columns + feature.prediction
    band.width = band.operands.width = band.prediction.width
    band.operands.along_row = band.width > SHORT_ROW
    band.weights = tile_weights(worker, <double>0)
    band.labels = NULL
    if not band.truth.width:
        band.labels = tile_column(worker, feature.truth, <double>0)
    for row in range(worker.count if task.weighted else 0):
        w = band.weights[row]
        bad |= is_bad_weight(w)
        missing |= w != w
        extreme |= (w != 0) & ((w < 1e-6) | (w > 1e6))
    # Float32 derivatives would show what an extreme weight multiplies, and the sum of soft labels would cancel.
    cdef bint narrow = task.narrow and not (output_count and (extreme or not band.labels))
    cdef Outcome worst = BAD if bad else SOME_MISSING if missing else CLEAN
    while done < worker.count and worst != BAD:
        band.start, outcome = worker.start + done, UNSETTLED
        if narrow:
            outcome = try_band(&band, worker.count - done, weigh, terms + done, outputs, output_count, <float>0)
        if outcome == UNSETTLED:
            outcome = try_band(&band, worker.count - done, weigh, terms + done, outputs, output_count, <double>0)
        worst = worse(worst, outcome)
        done += band.rows
        band.weights += band.rows
        band.labels += band.rows if band.labels else 0
    for row in range(worker.count, worker.padded):
        terms[row] = 0
    return worst
