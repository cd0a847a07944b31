# The loops over the stages of a row loss (see formulas/rows.py), stamped like those over elements.
#
# They run in one of two directions. Across short rows, each lane is a row, and the operands hold class after class.
# Along a long row, the lanes take its classes in turn; `count` is then any number from LANES up.

cdef enum:  # A state holds LANES rows of each of these. Along a row, it points at that row's lane.
    FIRST = 0
    SECOND = 1
    FIRST_SUM = 2
    SCALE = 6  # What the derivatives are multiplied by.
    STATES = 7

cdef enum:  # A reduction stores LANES results of each part, and then the flaws: 0, or NaN for a row with a bad value.
    PARTS = 4
    FLAW = 4


cdef inline void read_state(const Operands* operands, bint along_row, real[LANES]* state) noexcept nogil:
    cdef Py_ssize_t k, j
    for k in range(STATES):
        for j in range(1 if along_row else LANES):
            state[k][j] = <real>operands.state[k * LANES + j]


cdef inline void apply_in_lane(
    void (*formula)(real, real, const real*, const real*, real*) noexcept nogil,
    real y, real p, const real* c, real[LANES]* state, Py_ssize_t lane, real* result,
) noexcept nogil:
    cdef real known[STATES]
    known[0], known[1], known[2] = state[0][lane], state[1][lane], state[2][lane]
    known[3], known[4], known[5] = state[3][lane], state[4][lane], state[5][lane]
    formula(y, p, c, known, result)


cdef inline real combine(bint peaks, real so_far, real part) noexcept nogil:
    return maximum(so_far, part) if peaks else so_far + part


cdef inline real row_fault(real y, real p, const real* c, Check truth_check, Check prediction_check) noexcept nogil:
    """Exact, since a row has no slower loop to turn to: adding 0 mends -0, and a score may be infinite."""
    cdef real fault = fault_of(y + <real>0, c + LOWEST_TRUTH, truth_check)
    if prediction_check == FLOOR:
        return or_bits(fault, where(p >= c[LOWEST_PREDICTION], <real>0, <real>-1))
    return or_bits(fault, fault_of(p + <real>0, c + LOWEST_PREDICTION, prediction_check))


cdef inline void reduce_block(
    void (*formula)(real, real, const real*, const real*, real*) noexcept nogil,
    const real* truth, const real* prediction, const real* c, real[LANES]* state, real[LANES]* lanes,
    bint along_row, bint peaks, Check truth_check, Check prediction_check, int outputs, real first_lane,
) noexcept nogil:
    cdef real result[PARTS]
    cdef real nothing = <real>-INFINITY if peaks else <real>0
    cdef bint skipped
    cdef int j
    for j in range(LANES):
        apply_in_lane(formula, truth[j], prediction[j], c, state, 0 if along_row else j, result)
        skipped = first_lane != 0 and <real>j < first_lane
        lanes[0][j] = combine(peaks, lanes[0][j], where(skipped, nothing, result[0]))
        if outputs > 1:
            lanes[1][j] = combine(peaks, lanes[1][j], where(skipped, nothing, result[1]))
        if outputs > 2:
            lanes[2][j] = combine(peaks, lanes[2][j], where(skipped, nothing, result[2]))
        if outputs > 3:
            lanes[3][j] = combine(peaks, lanes[3][j], where(skipped, nothing, result[3]))
        lanes[FLAW][j] = or_bits(
            lanes[FLAW][j], row_fault(truth[j], prediction[j], c, truth_check, prediction_check)
        )


cdef inline real peak_of_lanes(real* lanes) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(8):
        lanes[j] = maximum(maximum(lanes[j], lanes[j + 8]), maximum(lanes[j + 16], lanes[j + 24]))
    for j in range(4):
        lanes[j] = maximum(lanes[j], lanes[j + 4])
    return maximum(maximum(lanes[0], lanes[2]), maximum(lanes[1], lanes[3]))


cdef inline void reduce_in_direction(
    void (*formula)(real, real, const real*, const real*, real*) noexcept nogil,
    const Operands* operands, bint along_row, bint peaks, Check truth_check, Check prediction_check, int outputs,
) noexcept nogil:
    cdef const real* truth = <const real*>operands.truth
    cdef const real* prediction = <const real*>operands.prediction
    cdef double* results = <double*>operands.outputs[0]
    cdef real c[MOST_CONSTANTS]
    cdef real state[STATES][LANES]
    cdef real lanes[PARTS + 1][LANES]
    cdef double wide[PARTS + 1][LANES]
    cdef real nothing = <real>-INFINITY if peaks else <real>0
    cdef Py_ssize_t start = 0, stop, count = operands.count, k, j
    copy_constants(operands, c)
    read_state(operands, along_row, state)
    for j in range(LANES):
        lanes[FLAW][j] = 0
    for k in range(outputs):
        for j in range(LANES):
            wide[k][j] = nothing
    while start < count:
        stop = count if peaks else min(count, start + run_length(nothing))
        for k in range(outputs):
            for j in range(LANES):
                lanes[k][j] = nothing
        while start + LANES <= stop:
            reduce_block(
                formula, truth + start, prediction + start, c, state, lanes,
                along_row, peaks, truth_check, prediction_check, outputs, <real>0,
            )
            start += LANES
        if along_row and start < stop:  # The last block steps back over classes that are done, and skips them.
            reduce_block(
                formula, truth + stop - LANES, prediction + stop - LANES, c, state, lanes,
                True, peaks, truth_check, prediction_check, outputs, <real>(start + LANES - stop),
            )
            start = stop
        for k in range(outputs):
            for j in range(LANES):
                wide[k][j] = combine(peaks, wide[k][j], <double>lanes[k][j])
    for j in range(LANES):
        wide[FLAW][j] = poison(lanes[FLAW][j])
    if along_row:
        for k in range(outputs):
            results[k * LANES] = peak_of_lanes(wide[k]) if peaks else sum_of_lanes(wide[k])
        if prediction_check != UNCHECKED:
            results[FLAW * LANES] += sum_of_lanes(wide[FLAW])
    else:
        for k in range(outputs):
            for j in range(LANES):
                results[k * LANES + j] = wide[k][j]
        for j in range(LANES):
            results[FLAW * LANES + j] += wide[FLAW][j]


cdef inline Sums reduce_rows(
    void (*formula)(real, real, const real*, const real*, real*) noexcept nogil,
    const Operands* operands, bint peaks, Check truth_check, Check prediction_check, int outputs,
) noexcept nogil:
    """The maxima or the sums of the formula's parts."""
    if operands.along_row:
        reduce_in_direction(formula, operands, True, peaks, truth_check, prediction_check, outputs)
    else:
        reduce_in_direction(formula, operands, False, peaks, truth_check, prediction_check, outputs)
    return Sums(0, 0, 0)


cdef inline Sums finish_rows(
    void (*formula)(real, real, const real*, const real*, real*) noexcept nogil, const Operands* operands,
) noexcept nogil:
    """Each row's loss, from its state."""
    cdef real c[MOST_CONSTANTS]
    cdef real state[STATES][LANES]
    cdef real result[PARTS]
    cdef double* values = <double*>operands.outputs[0]
    cdef Py_ssize_t j
    copy_constants(operands, c)
    read_state(operands, False, state)
    for j in range(LANES):
        apply_in_lane(formula, <real>0, <real>0, c, state, j, result)
        values[j] = result[0]
    return Sums(0, 0, 0)


cdef inline void spread_in_direction(
    void (*formula)(real, real, const real*, const real*, real*) noexcept nogil,
    const Operands* operands, bint along_row,
) noexcept nogil:
    cdef const real* truth = <const real*>operands.truth
    cdef const real* prediction = <const real*>operands.prediction
    cdef real* first_output = <real*>operands.outputs[0]
    cdef real* second_output = <real*>operands.outputs[1]
    cdef real c[MOST_CONSTANTS]
    cdef real state[STATES][LANES]
    cdef real result[PARTS]
    cdef real[LANES] first, second
    cdef Py_ssize_t start = 0, count = operands.count, j, lane
    copy_constants(operands, c)
    read_state(operands, along_row, state)
    while start < count:
        start = min(start, count - LANES)
        for j in range(LANES):
            lane = 0 if along_row else j
            apply_in_lane(formula, truth[start + j], prediction[start + j], c, state, lane, result)
            first[j], second[j] = times(state[SCALE][lane], result[0]), times(state[SCALE][lane], result[1])
        for j in range(LANES):
            first_output[start + j] = first[j]
        for j in range(LANES):
            second_output[start + j] = second[j]
        start += LANES


cdef inline Sums spread_rows(
    void (*formula)(real, real, const real*, const real*, real*) noexcept nogil, const Operands* operands,
) noexcept nogil:
    """Each element's two derivatives."""
    if operands.along_row:
        spread_in_direction(formula, operands, True)
    else:
        spread_in_direction(formula, operands, False)
    return Sums(0, 0, 0)
