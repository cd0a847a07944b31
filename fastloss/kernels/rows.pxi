# The terms of a row loss in the open tile, in the normal form of elements.pxi, for a band of up to LANES rows at a time.

cdef enum:
    BAND_ELEMENTS = 32768  # Long rows make shorter bands, so that a second pass finds them in cache.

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
    Py_ssize_t start, rows, width
    const double* weights
    const double* labels  # NULL if the truth has rows.
    int32_t classes[LANES]  # The labels, with 0 in place of a bad or missing one.
    Operands operands
    double state[STATES * LANES]
    double flaws[LANES]
    double values[LANES]


cdef inline real* row_buffer(const Band* band, RowBuffer which, real precision) noexcept nogil:
    return <real*>(band.worker.row_buffers + <int>which * band.worker.row_buffer)


cdef const real* load_across(Band* band, const Column* column, real* lanes) noexcept nogil:
    cdef real* flat = row_buffer(band, FLAT_ROWS, <real>0)
    cdef Py_ssize_t count = band.rows * band.width
    cdef const real* rows = load(band.worker, column, band.start * band.width, count, flat)
    if band.rows < LANES:
        if rows != flat:
            memcpy(flat, rows, count * sizeof(real))
        memset(flat + count, 0, (LANES * band.width - count) * sizeof(real))
        rows = flat
    rows_to_lanes(rows, lanes, band.width)
    return lanes


cdef void load_short_rows(Band* band, real precision) noexcept nogil:
    """All of the band. With labels, FIRST becomes the true class's prediction."""
    cdef real* truth = row_buffer(band, TRUTH_ROWS, precision)
    cdef const real* prediction = load_across(band, band.prediction, row_buffer(band, PREDICTION_ROWS, precision))
    cdef real[LANES] classes, picked, hot
    cdef Py_ssize_t k, j
    band.operands.count, band.operands.truth, band.operands.prediction = LANES * band.width, truth, prediction
    if not band.labels:
        load_across(band, band.truth, truth)
        return
    for j in range(LANES):
        classes[j], picked[j] = band.classes[j], 0
    for k in range(band.width):
        for j in range(LANES):
            hot[j] = where(classes[j] == <real><int>k, <real>1, <real>0)
            picked[j] = where(classes[j] == <real><int>k, prediction[k * LANES + j], picked[j])
        for j in range(LANES):
            truth[k * LANES + j] = hot[j]
    for j in range(LANES):
        band.state[FIRST * LANES + j] = picked[j]


cdef inline Py_ssize_t run_on_part(Band* band, Loop loop, Py_ssize_t row, Py_ssize_t first, real precision) noexcept nogil:
    """Run a loop on a long row's classes from `first`, and return how many it took."""
    cdef Py_ssize_t count = band.width - first if band.width - first < ROOM else TILE
    cdef Py_ssize_t start = (band.start + row) * band.width + first, hot = band.classes[row] - first
    cdef real* one_hot = <real*>band.worker.one_hot
    cdef bint is_hot = band.labels != NULL and 0 <= hot < count
    band.operands.count, band.operands.state, band.operands.truth = count, band.state + row, one_hot
    if not band.labels:
        band.operands.truth = load(band.worker, band.truth, start, count, row_buffer(band, TRUTH_ROWS, precision))
    band.operands.prediction = load(
        band.worker, band.prediction, start, count, row_buffer(band, PREDICTION_ROWS, precision)
    )
    if is_hot:
        one_hot[hot] = 1
    loop(&band.operands)
    if is_hot:
        one_hot[hot] = 0
    return count


cdef void reduce_long_row(Band* band, Loop loop, bint peaks, Py_ssize_t row, double* results, real precision) noexcept nogil:
    cdef double parts[(PARTS + 1) * LANES]
    cdef double sums[PARTS][2]
    cdef Py_ssize_t first = 0, k
    band.operands.outputs[0] = parts
    parts[FLAW * LANES] = 0
    for k in range(PARTS):
        parts[k * LANES] = sums[k][1] = 0
        sums[k][0] = -INFINITY if peaks else 0
    while first < band.width:
        first += run_on_part(band, loop, row, first, precision)
        for k in range(PARTS):
            if peaks:
                sums[k][0] = maximum(sums[k][0], parts[k * LANES])
            else:
                add_exactly(sums[k], parts[k * LANES])
    for k in range(2 if peaks else PARTS):
        results[k * LANES + row] = read_exactly(sums[k])
    band.flaws[row] += parts[FLAW * LANES]


cdef void reduce_short_rows(Band* band, Loop loop, Py_ssize_t parts, double* results) noexcept nogil:
    cdef double found[(PARTS + 1) * LANES]
    cdef Py_ssize_t j
    for j in range((PARTS + 1) * LANES):
        found[j] = 0
    band.operands.outputs[0], band.operands.state = found, band.state
    loop(&band.operands)
    for j in range(parts * LANES):
        results[j] = found[j]
    for j in range(LANES):
        band.flaws[j] += found[FLAW * LANES + j]


cdef inline void inspection(real y, real p, const real* c, const real* known, real* result) noexcept nogil:
    result[OUTSIDE_COUNT] = where(is_outside(y, p, c, False), <real>1, <real>0)
    result[TRUTH_SUM], result[PREDICTION_SUM] = y, p
    result[MISSING_COUNT] = where((y != y) | (p != p), <real>1, <real>0)


cdef Sums inspect_narrow(const Operands* operands) noexcept nogil:
    return reduce_rows[float](inspection[float], operands, False, UNCHECKED, UNCHECKED, PARTS)


cdef Sums inspect_wide(const Operands* operands) noexcept nogil:
    return reduce_rows[double](inspection[double], operands, False, UNCHECKED, UNCHECKED, PARTS)


cdef Outcome screen_rows(Band* band, bint last, real precision) noexcept nogil:
    """Find out why some rows' values are not finite. Those of missing rows become NaN."""
    cdef double found[PARTS * LANES]
    cdef Loop inspect = inspect_narrow if real is float else inspect_wide
    cdef Outcome outcome = CLEAN
    cdef double label
    cdef Py_ssize_t row
    if not band.operands.along_row:
        reduce_short_rows(band, inspect, PARTS, found)
    for row in range(band.rows):
        if band.weights[row] == 0 or is_finite(band.values[row]):
            continue
        if band.operands.along_row:
            reduce_long_row(band, inspect, False, row, found, precision)
        label = band.labels[row] if band.labels else 0
        if (
            found[OUTSIDE_COUNT * LANES + row]
            or label == label and label != band.classes[row]
            or band.recipe.truth_sums_to_one and absolute(found[TRUTH_SUM * LANES + row] - 1) > 0.05
            or band.recipe.prediction_sums_to_one and absolute(found[PREDICTION_SUM * LANES + row] - 1) > 0.05
        ):
            return BAD
        if found[MISSING_COUNT * LANES + row] or label != label:
            band.values[row], outcome = NAN, <Outcome>max(<int>outcome, <int>SOME_MISSING)
        elif not last:
            outcome = UNSETTLED
        elif band.values[row] != band.values[row]:
            return BAD
    return outcome


cdef Outcome try_stages(Band* band, int rung, real precision) noexcept nogil:
    cdef const Loop* stages = band.recipe.stages[real is float][rung]
    cdef double* sums = band.state + FIRST_SUM * LANES
    cdef double odd[LANES]
    cdef Py_ssize_t row
    if not stages[<int>TERMS] or rung == SHORTCUT and band.recipe.labelled and not band.labels:
        return UNSETTLED
    band.operands.constants = constants_of(band.recipe, precision)
    for row in range(LANES):
        band.flaws[row] = 0
    if band.labels:
        for row in range(LANES):
            band.flaws[row] = where(band.labels[row] == band.classes[row], <double>0, <double>NAN)
    if band.operands.along_row:
        for row in range(band.rows):
            if band.weights[row] == 0:
                continue
            if rung == SHORTCUT and band.recipe.labelled:
                band.state[FIRST * LANES + row] = load(
                    band.worker, band.prediction, (band.start + row) * band.width + band.classes[row], 1, &precision
                )[0]
            if stages[<int>PEAKS]:
                reduce_long_row(band, stages[<int>PEAKS], True, row, band.state, precision)
            if stages[<int>SUMS]:
                reduce_long_row(band, stages[<int>SUMS], False, row, sums, precision)
    else:
        load_short_rows(band, precision)
        if stages[<int>PEAKS]:
            reduce_short_rows(band, stages[<int>PEAKS], 2, band.state)
        if stages[<int>SUMS]:
            reduce_short_rows(band, stages[<int>SUMS], PARTS, sums)
    band.operands.outputs[0], band.operands.state = band.values, band.state
    stages[<int>TERMS](&band.operands)
    for row in range(LANES):
        band.values[row] += band.flaws[row]
        odd[row] = where((band.weights[row] == 0) | (row >= band.rows) | is_finite(band.values[row]), 0.0, 1.0)
    return screen_rows(band, rung == FORMULA and real is double, precision) if peak_of_lanes(odd) else CLEAN


cdef void spread_band(Band* band, const Stream* outputs, int output_count, real precision) noexcept nogil:
    """Store the weighted derivatives of the band's elements."""
    cdef Loop loop = band.recipe.stages[real is float][FORMULA][<int>SPREAD]
    cdef real* flat = row_buffer(band, FLAT_ROWS, precision)
    cdef real* results[2]
    cdef Py_ssize_t row, first, start = band.start * band.width, count = band.rows * band.width
    cdef int k
    for row in range(LANES):
        band.state[SCALE * LANES + row] = times(band.weights[row], where(band.values[row] <= INFINITY, 1.0, NAN))
    for k in range(2):
        results[k] = row_buffer(band, SECOND_OUTPUT_ROWS if k else FIRST_OUTPUT_ROWS, precision)
        band.operands.outputs[k] = results[k]
    if not band.operands.along_row:
        band.operands.state = band.state
        loop(&band.operands)
        for k in range(output_count):
            lanes_to_rows(results[k], flat, band.width)
            store(outputs + k, start, count, flat, <char*>results[k])
        return
    for row in range(band.rows):
        first = 0
        while first < band.width:
            count = run_on_part(band, loop, row, first, precision)
            for k in range(output_count):
                store(outputs + k, start + row * band.width + first, count, results[k], <char*>flat)
            first += count


cdef inline Outcome try_precision(Band* band, const Stream* outputs, int output_count, real precision) noexcept nogil:
    cdef Outcome outcome = try_stages(band, SHORTCUT, precision)
    if outcome == UNSETTLED:
        outcome = try_stages(band, FORMULA, precision)
    if output_count and <int>outcome < <int>UNSETTLED:
        spread_band(band, outputs, output_count, precision)
    return outcome


cdef Outcome row_terms(
    Worker* worker, int at, bint weigh, double* terms, const Stream* outputs, int output_count,
) noexcept nogil:
    """If `weigh`, multiply the terms by their weights. A kernel of derivatives also stores these in `outputs`."""
    cdef const Task* task = worker.task
    cdef const Feature* feature = task.features + at
    cdef const double* weights = tile_weights(worker, <double>0)
    cdef const double* labels = NULL
    cdef double band_weights[LANES]
    cdef double band_labels[LANES]
    cdef Band band
    cdef Outcome outcome, worst = CLEAN
    cdef Py_ssize_t done = 0, row
    cdef double w, label
    cdef bint narrow = task.narrow
    for row in range(worker.count if task.weighted else 0):
        w = weights[row]
        if is_bad_weight(w):
            return BAD
        worst = SOME_MISSING if w != w else worst
        narrow &= not (output_count and w != 0 and (w < 1e-6 or w > 1e6))  # It would multiply what float32 lost.
    memset(&band, 0, sizeof(band))
    band.worker, band.recipe, band.weights = worker, &feature.recipe, band_weights
    band.truth, band.prediction = task.columns + feature.truth, task.columns + feature.prediction
    band.width = band.prediction.width
    narrow &= not (output_count and band.truth.width)  # The sum of the other labels would cancel.
    band.operands.along_row = band.width > SHORT_ROW
    if not band.truth.width:
        labels, band.labels = tile_column(worker, feature.truth, <double>0), band_labels
    while done < worker.count:
        band.start = worker.start + done
        band.rows = min(worker.count - done, <Py_ssize_t>LANES, max(1, BAND_ELEMENTS // band.width))
        for row in range(LANES):  # The buffers have ROOM, so these reads stay inside them.
            band_weights[row] = weights[done + min(row, band.rows - 1)]
        if labels:
            for row in range(LANES):
                label = band_labels[row] = labels[done + min(row, band.rows - 1)]
                band.classes[row] = <int32_t>where((label >= 0) & (label < min(band.width, 0x7FFFFFFF)), label, 0.0)
        outcome = try_precision(&band, outputs, output_count, <float>0) if narrow else UNSETTLED
        if outcome == UNSETTLED:
            outcome = try_precision(&band, outputs, output_count, <double>0)
        if outcome == BAD:
            return BAD
        worst = <Outcome>max(<int>worst, <int>outcome)
        for row in range(LANES):
            w = band_weights[row]
            terms[done + row] = times(w if weigh else where(w > 0, 1.0, w), band.values[row])
        done += band.rows
    for row in range(worker.count, worker.padded):
        terms[row] = 0
    return worst
