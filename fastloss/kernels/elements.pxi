# The terms of an element loss in the open tile, in normal form: 0 for no weight, and NaN for a missing value.

cdef enum:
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


cdef inline Operands operands_of(Worker* worker, const Feature* feature, real precision) noexcept nogil:
    cdef Operands operands
    operands.outputs[0] = operands.outputs[1] = operands.rows = operands.state = NULL
    operands.width = operands.along_row = 0
    operands.coming[0] = operands.coming[1] = NULL
    if worker.task.size >= CACHED_ELEMENTS:
        look_ahead(&operands, worker.task, feature, worker.start + min(worker.count, 4096 // <Py_ssize_t>sizeof(real)))
    operands.count, operands.constants = worker.padded, constants_of(&feature.recipe, precision)
    operands.truth = tile_column(worker, feature.truth, precision)
    operands.prediction = tile_column(worker, feature.prediction, precision)
    operands.weights = tile_weights(worker, precision)
    return operands


cdef inline bint is_sound(Sums sums) noexcept nogil:
    return is_finite(sums.total) and is_finite(sums.weight)


cdef inline Outcome screen_as(const Operands* operands, real* terms, bint whole, bint last) noexcept nogil:
    cdef const real* truth = <const real*>operands.truth
    cdef const real* prediction = <const real*>operands.prediction
    cdef const real* weights = <const real*>operands.weights
    cdef real c[MOST_CONSTANTS]
    cdef real[LANES] worst, normal
    cdef real y, p, w, term, outcome
    cdef bint absent
    cdef Py_ssize_t block, start, j
    copy_constants(operands, c)
    for j in range(LANES):
        worst[j] = <int>CLEAN
    for block in range(operands.count // LANES):
        start = block * LANES
        for j in range(LANES):
            y, p, w, term = truth[start + j], prediction[start + j], weights[start + j], terms[start + j]
            absent = (y != y) | (p != p) | (w != w)
            outcome = where(is_finite(term), <real><int>CLEAN, <real>(<int>CLEAN if last else <int>UNSETTLED))
            outcome = where(absent, <real><int>SOME_MISSING, outcome)
            outcome = where(is_outside(y, p, c, whole) | is_bad_weight(w), <real><int>BAD, outcome)
            worst[j] = maximum(worst[j], where(w == 0, <real><int>CLEAN, outcome))
            normal[j] = where(w == 0, <real>0, where(absent, <real>NAN, term))
        for j in range(LANES):
            terms[start + j] = normal[j]
    return <Outcome><int>peak_of_lanes(worst)


cdef Outcome screen(const Operands* operands, real* terms, bint whole, bint last) noexcept nogil:
    """Find out why a loop's total was not finite, and bring its terms to normal form. The `last` ones stand."""
    return screen_as(operands, terms, True, last) if whole else screen_as(operands, terms, False, last)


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
        and store_part(loop, operands[0], skew, count - LANES, <real>0)
        and store_part(loop, operands[0], count - LANES, LANES, <real>0)
    )


cdef Outcome element_terms(Worker* worker, int at, bint weigh, real* first, real* second) noexcept nogil:
    """Try the feature's shortcut and then its formula. If `weigh`, multiply the terms by their weights.

    `second` takes a second output, or is NULL.
    """
    cdef const Feature* feature = worker.task.features + at
    cdef Operands operands = operands_of(worker, feature, <real>0)
    cdef const real* weights = <const real*>operands.weights
    cdef bint narrow = real is float, sound, last
    cdef Outcome outcome = UNSETTLED
    cdef Loop loop
    cdef int rung
    operands.outputs[0], operands.outputs[1] = first, second
    for rung in range(worker.rungs[at], FORMULA + 1):
        worker.rungs[at] = rung
        loop = feature.recipe.stages[narrow][rung][<int>TERMS]
        if not loop:
            continue
        operands.weights = weights if weigh and worker.task.weighted else NULL
        sound = store_terms(loop, &operands, first)
        if narrow and left_range():
            return UNSETTLED
        if sound and (weigh or not worker.task.weighted or all_positive(weights, operands.count)):
            return CLEAN
        if worker.count > TILE:
            return UNSETTLED
        operands.weights, last = weights, rung == FORMULA and not narrow
        outcome = screen(&operands, first, feature.recipe.whole_truth, last)
        if second:
            outcome = worse(outcome, screen(&operands, second, feature.recipe.whole_truth, last))
        if outcome != UNSETTLED:
            break
    return outcome
