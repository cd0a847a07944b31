# The loops over the stages of a row loss (see formulas/rows.py), stamped like those over elements.
#
# They run in one of two directions. Across short rows, each lane is a row: the operands hold blocks of LANES rows, and
# in each block class after class. Along a long row, the lanes take its classes in turn, and `count` is any number from
# LANES up. Without `truth`, a row is one-hot at its label.

cdef enum:
    BAND = 256  # The most rows that go through a stage together.
    PARTS = 4

cdef enum:  # `operands.rows` has BAND numbers for each of these. Along a row, it points at that row's first.
    FIRST = 0
    SECOND = 1
    FIRST_SUM = 2
    LABEL = 6
    FLAW = 7  # 0, or NaN for a row with a bad or missing value.
    VALUE = 8
    SCALE = 9  # What the derivatives are multiplied by.
    ROW_FIELDS = 10

cdef enum TruthForm:  # What a loop may be given.
    ROWS
    INDICES
    EITHER

cdef struct Walk:  # All constant in a stamp.
    bint along_row
    bint one_hot
    bint peaks  # Take the maxima of the parts, not their sums.
    Check truth_check
    Check prediction_check
    int parts


cdef inline real truth_at(const real* truth, const real* rows, int j, real position, Walk walk) noexcept nogil:
    """In lane j of the block that begins at the class `position`."""
    if not walk.one_hot:
        return truth[j]
    if walk.along_row:
        return where(rows[LABEL * BAND] - position == <real>j, <real>1, <real>0)
    return where(rows[LABEL * BAND + j] == position, <real>1, <real>0)


cdef inline void apply_to_row(
    void (*formula)(real, real, const real*, const real*, real*) noexcept nogil,
    real y, real p, const real* c, const real* row, real* result,
) noexcept nogil:
    cdef real known[FIRST_SUM + PARTS]
    known[0], known[1], known[2] = row[0], row[BAND], row[2 * BAND]
    known[3], known[4], known[5] = row[3 * BAND], row[4 * BAND], row[5 * BAND]
    formula(y, p, c, known, result)


cdef inline real row_fault(real y, real p, const real* c, Walk walk) noexcept nogil:
    """Exact, since a row has no slower loop to turn to: adding 0 mends -0, and a score may be infinite."""
    cdef real fault = <real>0 if walk.one_hot else fault_of(y + <real>0, c + LOWEST_TRUTH, walk.truth_check)
    if walk.prediction_check == FLOOR:
        return or_bits(fault, where(absolute(p) <= c[LOWEST_PREDICTION + HIGHEST], <real>0, <real>-1))
    return or_bits(fault, fault_of(p + <real>0, c + LOWEST_PREDICTION, walk.prediction_check))


cdef inline real combine(real so_far, real part, Walk walk) noexcept nogil:
    return maximum(so_far, part) if walk.peaks else so_far + part


cdef inline void reduce_block(
    void (*formula)(real, real, const real*, const real*, real*) noexcept nogil,
    const real* truth, const real* prediction, const real* c, const real* rows, real position,
    real[LANES]* lanes, const real* wanted, Walk walk,
) noexcept nogil:
    """`lanes` has the parts and then the faults. If `wanted` is given, lanes where it is 0 are left out."""
    cdef real result[PARTS]
    cdef real nothing = <real>-INFINITY if walk.peaks else <real>0, y
    cdef bint skipped
    cdef int j
    for j in range(LANES):
        y = truth_at(truth, rows, j, position, walk)
        apply_to_row(formula, y, prediction[j], c, rows if walk.along_row else rows + j, result)
        skipped = wanted != NULL and wanted[j] == 0
        lanes[0][j] = combine(lanes[0][j], where(skipped, nothing, result[0]), walk)
        if walk.parts > 1:
            lanes[1][j] = combine(lanes[1][j], where(skipped, nothing, result[1]), walk)
        if walk.parts > 2:
            lanes[2][j] = combine(lanes[2][j], where(skipped, nothing, result[2]), walk)
        if walk.parts > 3:
            lanes[3][j] = combine(lanes[3][j], where(skipped, nothing, result[3]), walk)
        lanes[PARTS][j] = or_bits(lanes[PARTS][j], row_fault(y, prediction[j], c, walk))


cdef real peak_of_lanes(real* lanes) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(8):
        lanes[j] = maximum(maximum(lanes[j], lanes[j + 8]), maximum(lanes[j + 16], lanes[j + 24]))
    for j in range(4):
        lanes[j] = maximum(lanes[j], lanes[j + 4])
    return maximum(maximum(lanes[0], lanes[2]), maximum(lanes[1], lanes[3]))


cdef inline void reduce_blocks(
    void (*formula)(real, real, const real*, const real*, real*) noexcept nogil,
    const Operands* operands, Py_ssize_t first, Py_ssize_t count, const real* c, const real* rows,
    real[LANES]* lanes, double[LANES]* wide, Walk walk,
) noexcept nogil:
    """Leave the parts in `wide`, or for a single run in `lanes`, and the faults in `lanes`."""
    cdef const real* prediction = <const real*>operands.prediction + first
    cdef const real* truth = prediction if walk.one_hot else <const real*>operands.truth + first
    cdef real nothing = <real>-INFINITY if walk.peaks else <real>0
    cdef real wanted[LANES]
    cdef Py_ssize_t start = 0, stop, k, j
    for j in range(LANES):
        lanes[PARTS][j] = 0
    for k in range(walk.parts):
        for j in range(LANES):
            wide[k][j] = nothing
    while True:
        stop = count if is_one_run(count - start, nothing, walk) else start + run_length(nothing)
        for k in range(walk.parts):
            for j in range(LANES):
                lanes[k][j] = nothing
        while start + LANES <= stop:
            fetch_coming(operands, first + start, nothing)
            reduce_block(
                formula, truth + start, prediction + start, c, rows,
                <real><int>(start if walk.along_row else <size_t>start // LANES), lanes, <real*>NULL, walk,
            )
            start += LANES
        if walk.along_row and start < stop:  # The last block steps back over classes that are done, and skips them.
            for j in range(LANES):
                wanted[j] = where(<int>j < <int>(start + LANES - stop), <real>0, <real>1)
            start = stop - LANES
            reduce_block(formula, truth + start, prediction + start, c, rows, <real><int>start, lanes, wanted, walk)
        if is_one_run(count, nothing, walk) and not walk.along_row:
            return
        for k in range(walk.parts):
            for j in range(LANES):
                wide[k][j] = combine(wide[k][j], <double>lanes[k][j], walk)
        if stop == count:
            return


cdef inline bint is_one_run(Py_ssize_t count, real precision, Walk walk) noexcept nogil:
    return walk.peaks or 2 * count <= 3 * run_length(precision)


cdef inline void reduce_along(
    void (*formula)(real, real, const real*, const real*, real*) noexcept nogil, const Operands* operands, Walk walk,
) noexcept nogil:
    """The parts, and then the flaw, go to `operands.state`."""
    cdef real c[MOST_CONSTANTS]
    cdef real lanes[PARTS + 1][LANES]
    cdef double wide[PARTS][LANES]
    cdef Py_ssize_t k
    copy_constants(operands, c)
    reduce_blocks(formula, operands, 0, operands.count, c, <const real*>operands.rows, lanes, wide, walk)
    for k in range(walk.parts):
        operands.state[k] = peak_of_lanes(wide[k]) if walk.peaks else sum_of_lanes(wide[k])
    operands.state[PARTS] = poison(any_fault(lanes[PARTS], LANES))


cdef inline void reduce_across(
    void (*formula)(real, real, const real*, const real*, real*) noexcept nogil, const Operands* operands, Walk walk,
) noexcept nogil:
    """The parts go to the output, BAND apart. Faults are added to the rows' flaws."""
    cdef real* rows = <real*>operands.rows
    cdef real* parts = <real*>operands.outputs[0]
    cdef real c[MOST_CONSTANTS]
    cdef real lanes[PARTS + 1][LANES]
    cdef double wide[PARTS][LANES]
    cdef Py_ssize_t row = 0, count = operands.count, width = operands.width, k, j
    copy_constants(operands, c)
    while row < count:
        reduce_blocks(formula, operands, row * width, LANES * width, c, rows + row, lanes, wide, walk)
        for k in range(walk.parts):
            if not is_one_run(width * LANES, c[0], walk):
                for j in range(LANES):
                    lanes[k][j] = <real>wide[k][j]
            for j in range(LANES):
                parts[k * BAND + row + j] = lanes[k][j]
        if walk.prediction_check != UNCHECKED:
            for j in range(LANES):
                rows[FLAW * BAND + row + j] += poison(lanes[PARTS][j])
        row += LANES


cdef inline Sums reduce_rows(
    void (*formula)(real, real, const real*, const real*, real*) noexcept nogil,
    const Operands* operands, TruthForm form, bint peaks, Check truth_check, Check prediction_check, int parts,
) noexcept nogil:
    """The maxima or the sums of the formula's parts."""
    cdef bint has_rows = form == ROWS or form == EITHER and operands.truth
    if operands.along_row and has_rows:
        reduce_along(formula, operands, Walk(True, False, peaks, truth_check, prediction_check, parts))
    elif operands.along_row:
        reduce_along(formula, operands, Walk(True, True, peaks, truth_check, prediction_check, parts))
    elif has_rows:
        reduce_across(formula, operands, Walk(False, False, peaks, truth_check, prediction_check, parts))
    else:
        reduce_across(formula, operands, Walk(False, True, peaks, truth_check, prediction_check, parts))
    return Sums(0, 0, 0)


cdef inline Sums finish_rows(
    void (*formula)(real, real, const real*, const real*, real*) noexcept nogil, const Operands* operands,
) noexcept nogil:
    """Each row's value."""
    cdef real* rows = <real*>operands.rows
    cdef real c[MOST_CONSTANTS]
    cdef real result[PARTS]
    cdef Py_ssize_t block, j
    copy_constants(operands, c)
    for block in range(operands.count // LANES):
        for j in range(LANES):
            apply_to_row(formula, <real>0, <real>0, c, rows + j, result)
            rows[VALUE * BAND + j] = result[0] + rows[FLAW * BAND + j]
        rows += LANES
    return Sums(0, 0, 0)


cdef inline void spread_blocks(
    void (*formula)(real, real, const real*, const real*, real*) noexcept nogil, const Operands* operands, Walk walk,
) noexcept nogil:
    cdef const real* prediction = <const real*>operands.prediction
    cdef const real* truth = prediction if walk.one_hot else <const real*>operands.truth
    cdef const real* rows = <const real*>operands.rows
    cdef const real* row
    cdef real* first_output = <real*>operands.outputs[0]
    cdef real* second_output = <real*>operands.outputs[1]
    cdef real c[MOST_CONSTANTS]
    cdef real result[PARTS]
    cdef real[LANES] first, second
    cdef real y
    cdef Py_ssize_t start = 0, width = operands.width, count = operands.count * (1 if walk.along_row else width)
    cdef int position = 0, j
    copy_constants(operands, c)
    while start < count:
        if walk.along_row:
            position = start = min(start, count - LANES)
        elif position == width:
            position, rows = 0, rows + LANES
        for j in range(LANES):
            y, row = truth_at(truth + start, rows, j, <real>position, walk), rows if walk.along_row else rows + j
            apply_to_row(formula, y, prediction[start + j], c, row, result)
            first[j], second[j] = times(row[SCALE * BAND], result[0]), times(row[SCALE * BAND], result[1])
        for j in range(LANES):
            first_output[start + j] = first[j]
        for j in range(LANES):
            second_output[start + j] = second[j]
        start += LANES
        position += 1


cdef inline Sums spread_rows(
    void (*formula)(real, real, const real*, const real*, real*) noexcept nogil, const Operands* operands,
) noexcept nogil:
    """Each element's two derivatives."""
    if operands.along_row and operands.truth:
        spread_blocks(formula, operands, Walk(True, False, False, UNCHECKED, UNCHECKED, 2))
    elif operands.along_row:
        spread_blocks(formula, operands, Walk(True, True, False, UNCHECKED, UNCHECKED, 2))
    elif operands.truth:
        spread_blocks(formula, operands, Walk(False, False, False, UNCHECKED, UNCHECKED, 2))
    else:
        spread_blocks(formula, operands, Walk(False, True, False, UNCHECKED, UNCHECKED, 2))
    return Sums(0, 0, 0)
