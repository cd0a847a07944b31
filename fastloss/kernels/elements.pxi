# The terms of an element loss in the open tile, in normal form: 0 for no weight, and NaN for a missing value.

cdef enum:
    LEAD = 3072  # Bytes by which a loop fetches ahead.
    CACHED_ELEMENTS = 1 << 18  # Fewer may well be in the second cache, where fetching them early only costs.

cdef enum Outcome:
    CLEAN
    SOME_MISSING
    UNSETTLED  # A term that takes part is not finite, or float32 has left its range.
    BAD


cdef inline Outcome worse(Outcome a, Outcome b) noexcept nogil:
    return <Outcome>max(<int>a, <int>b)


cdef inline bint is_settled(Outcome outcome) noexcept nogil:
    return outcome == CLEAN or outcome == SOME_MISSING


cdef inline void look_ahead(
    Operands* operands, const Task* task, const Feature* feature, Py_ssize_t position,
) noexcept nogil:
    """Have the loop ask for the feature's arrays from this position on."""
    operands.coming[0] = address_near(&task.columns[feature.truth].values, position)
    operands.coming[1] = address_near(&task.columns[feature.prediction].values, position)


cdef inline const void* address_ahead(const Worker* worker, int at, real precision) noexcept nogil:
    """A column that is converted has had its whole tile read before the loop begins."""
    cdef const Stream* stream = &worker.task.columns[at].values
    cdef bint in_place = is_one_line(stream, real is float) or worker.count > 2 * TILE
    return address_near(stream, worker.start + (LEAD // <Py_ssize_t>sizeof(real) if in_place else worker.count))


cdef inline Operands bare_operands(const Worker* worker, const Feature* feature, real precision) noexcept nogil:
    """For the open tile, but without its columns."""
    cdef Operands operands
    operands.outputs[0] = operands.outputs[1] = operands.rows = operands.state = NULL
    operands.width = operands.along_row = operands.depth = operands.step = operands.lowest_byte = 0
    operands.truth = operands.prediction = operands.weights = operands.coming[0] = operands.coming[1] = NULL
    if worker.task.size >= CACHED_ELEMENTS:
        operands.coming[0] = address_ahead(worker, feature.truth, precision)
        operands.coming[1] = address_ahead(worker, feature.prediction, precision)
    operands.count, operands.constants = worker.padded, constants_of(&feature.recipe, precision)
    return operands


cdef inline Operands operands_of(Worker* worker, const Feature* feature, real precision) noexcept nogil:
    cdef Operands operands = bare_operands(worker, feature, precision)
    operands.truth = tile_column(worker, feature.truth, precision)
    operands.prediction = tile_column(worker, feature.prediction, precision)
    operands.weights = tile_weights(worker, precision)
    return operands


cdef inline bint is_sound(Sums sums) noexcept nogil:
    return is_finite(sums.total) and is_finite(sums.weight)


cdef inline Outcome screen_as(
    const Operands* operands, real* missing, bint whole, bint weighted, bint last,
) noexcept nogil:
    """`minimum` and `maximum` pass over a NaN, so each lane keeps the range of the values that take part."""
    cdef const real* truth = <const real*>operands.truth
    cdef const real* prediction = <const real*>operands.prediction
    cdef const real* weights = <const real*>operands.weights
    cdef real* first_output = <real*>operands.outputs[0]
    cdef real* second_output = <real*>operands.outputs[1] if operands.outputs[1] else first_output
    cdef real c[MOST_CONSTANTS]
    cdef real[LANES] low_y, high_y, low_p, high_p, stray, unsettled, absences, first, second
    cdef real y, p, w, blank, both, outcome
    cdef bint absent
    cdef Py_ssize_t block, start, j
    copy_constants(operands, c)
    for j in range(LANES):
        low_y[j], high_y[j] = c[LOWEST_TRUTH + HIGHEST], c[LOWEST_TRUTH]
        low_p[j], high_p[j] = c[LOWEST_PREDICTION + HIGHEST], c[LOWEST_PREDICTION]
        stray[j] = unsettled[j] = absences[j] = 0
    for block in range(operands.count // LANES):
        start = block * LANES
        for j in range(LANES):
            w = weights[start + j] if weighted else <real>1
            y, p = where(w == 0, <real>NAN, truth[start + j]), where(w == 0, <real>NAN, prediction[start + j])
            low_y[j], high_y[j] = minimum(low_y[j], y), maximum(high_y[j], y)
            low_p[j], high_p[j] = minimum(low_p[j], p), maximum(high_p[j], p)
            if whole:  # Its truth lies within -1 and 1, so the square tells.
                stray[j] = maximum(stray[j], absolute(y) - y * y)
            stray[j] = where(is_bad_weight(w), <real>1, stray[j])
            absent, blank = isunordered(y, p) | (w != w), where(w == 0, <real>0, <real>NAN)
            first[j] = where(absent, blank, first_output[start + j])
            second[j] = where(absent, blank, second_output[start + j])
            both = or_bits(first[j] - first[j], second[j] - second[j])
            unsettled[j] = or_bits(unsettled[j], where(absent, <real>0, both))
            absences[j] += where(absent & (w != 0), <real>1, <real>0)
        for j in range(LANES):
            second_output[start + j] = second[j]
        for j in range(LANES):
            first_output[start + j] = first[j]
    for j in range(LANES):
        outcome = where(absences[j] > 0, <real><int>SOME_MISSING, <real><int>CLEAN)
        outcome = where((unsettled[j] != 0) & (not last), <real><int>UNSETTLED, outcome)
        first[j] = where(
            is_outside(low_y[j], low_p[j], c) | is_outside(high_y[j], high_p[j], c) | (stray[j] > 0),
            <real><int>BAD, outcome,
        )
    missing[0] = <real>sum_of(absences, LANES)
    return <Outcome><int>peak_of_lanes(first)


cdef Outcome screen(const Operands* operands, real* missing, bint whole, bint last) noexcept nogil:
    """Find out why a loop's total was not finite, bring its terms to normal form, and count the missing ones.

    The `last` terms stand, finite or not.
    """
    if operands.weights and whole:
        return screen_as(operands, missing, True, True, last)
    if operands.weights:
        return screen_as(operands, missing, False, True, last)
    if whole:
        return screen_as(operands, missing, True, False, last)
    return screen_as(operands, missing, False, False, last)


cdef inline bint all_positive(const real* weights, Py_ssize_t count) noexcept nogil:
    cdef real odd[LANES]
    cdef real w
    cdef Py_ssize_t block, j
    for j in range(LANES):
        odd[j] = 0
    for block in range(count // LANES):
        for j in range(LANES):
            w = weights[block * LANES + j]
            odd[j] = where((w > 0) & (w < <real>INFINITY), odd[j], <real>1)
    return peak_of_lanes(odd) == 0


cdef inline bint store_part(
    Loop loop, Operands part, Py_ssize_t start, Py_ssize_t count, real precision,
) noexcept nogil:
    part.count, part.truth, part.prediction = count, <real*>part.truth + start, <real*>part.prediction + start
    part.weights = <real*>part.weights + start if part.weights else NULL
    part.outputs[0] = <real*>part.outputs[0] + start
    part.outputs[1] = <real*>part.outputs[1] + start if part.outputs[1] else NULL
    return is_sound(loop(&part))


cdef inline bint store_terms(Loop loop, const Operands* operands, real* first) noexcept nogil:
    """Return whether all is well. A long tile is stored in whole cache lines, between a first and a last block."""
    cdef Py_ssize_t count = operands.count, skew = (-<size_t>first & 63) // sizeof(real)
    if count <= TILE or not skew:
        return is_sound(loop(operands))
    return (
        store_part(loop, operands[0], 0, LANES, <real>0)
        & store_part(loop, operands[0], skew, count - LANES, <real>0)
        & store_part(loop, operands[0], count - LANES, LANES, <real>0)
    )


cdef Outcome element_terms(Worker* worker, int at, bint weigh, real* first, real* second) noexcept nogil:
    """Try the feature's shortcut and then its formula. If `weigh`, multiply the terms by their weights.

    `second` takes a second output, or is NULL.
    """
    cdef const Feature* feature = worker.task.features + at
    cdef Operands operands = operands_of(worker, feature, <real>0)
    cdef const real* weights = <const real*>operands.weights
    cdef bint narrow = real is float, sound, whole
    cdef real missing
    cdef Outcome outcome = UNSETTLED
    cdef Loop loop, unweighted = feature.recipe.unweighted_terms[narrow][second != NULL]
    cdef int rung
    operands.outputs[0], operands.outputs[1] = first, second
    if operands.coming[0] and worker.count > TILE:
        look_ahead(&operands, worker.task, feature, worker.start + SHORT_LEAD)
    for rung in range(worker.rungs[at], FORMULA + 1):
        worker.rungs[at] = rung
        loop = feature.recipe.stages[narrow][rung][<int>TERMS]
        if not loop:
            continue
        operands.weights = weights if weigh and worker.task.weighted else NULL
        if not operands.weights and (rung == SHORTCUT or not has_shortcut(&feature.recipe)):
            loop = unweighted if unweighted else loop
        sound = store_terms(loop, &operands, first)
        if narrow and left_range():
            return UNSETTLED
        if sound and (weigh or not worker.task.weighted or all_positive(weights, operands.count)):
            return CLEAN
        operands.weights = weights if worker.task.weighted or worker.count < worker.padded else NULL
        whole = feature.recipe.whole_truth or rung == SHORTCUT and feature.recipe.hard_labels
        outcome = screen(&operands, &missing, whole, rung == FORMULA and not narrow)
        worker.missing = <Py_ssize_t>missing
        if is_settled(outcome):
            break
        if worker.count > TILE:
            return UNSETTLED
    return outcome
