# The loops over elements. Each is inlined into one stamp per formula and precision, where all the arguments
# but the operands are constants. A loop does not stop at a bad value: it only sees to it that the total is not finite.

cdef enum Mode:
    PLAIN = 0
    WEIGHTED = 1
    OMITTING = 2
    WEIGHTED_OMITTING = 3
    STORING = 4  # Keeps the terms.
    WEIGHTED_STORING = 5
    DOWN = 8  # Plain, over `depth` rows of `count` columns. Keeps the sum of each column.
    DOWN_OMITTING = 10  # Also keeps how many each column has missing.
    BYTES = 16  # Plain, with labels of one byte for the truth.

cdef enum:
    SHORT_LEAD = 256  # Elements by which weights and outputs are fetched ahead, and in a loop that stores all else too.

cdef struct Operands:
    Py_ssize_t count  # A multiple of LANES, or going down any number from LANES up.
    const void* constants
    const void* truth
    const void* prediction
    const void* weights  # A loop that stores takes NULL for ones.
    void* outputs[2]
    double* state  # Takes any results beyond `Sums`.
    # Memory to ask for, a block for each block done: a busy loop runs too little ahead of itself to keep it coming.
    const void* coming[2]  # The first is NULL for none.
    Py_ssize_t depth, step  # Going down: how many rows, and how far apart.
    int8_t lowest_byte  # Of the labels: 0 or -1.
    # Of a row loss.
    void* rows
    Py_ssize_t width
    bint along_row

cdef struct Sums:
    double total
    double weight
    double omitted

ctypedef Sums (*Loop)(const Operands*) noexcept nogil

# TILE ones and then LANES zeros: the weights of an unweighted tile.
cdef double WIDE_ONES[TILE + LANES]
cdef float NARROW_ONES[TILE + LANES]
WIDE_ONES[:] = NARROW_ONES[:] = [1] * TILE + [0] * LANES


cdef inline Py_ssize_t run_length(real x) noexcept nogil:
    """Elements between two widenings of the lanes. With an outlier, float32 keeps 1e-6 for 8 additions."""
    return LANES * (8 if real is float else 32)


cdef double sum_of_lanes(double* lanes) noexcept nogil:
    """Inlined, it would lose its stores, and with them its vectors."""
    cdef Py_ssize_t j
    for j in range(8):
        lanes[j] = (lanes[j] + lanes[j + 8]) + (lanes[j + 16] + lanes[j + 24])
    return ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6])) + ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7]))


cdef inline double sum_of(const real* values, Py_ssize_t count) noexcept nogil:
    """The last block steps back over values that are done, and skips them."""
    cdef double lanes[LANES]
    cdef double few = 0
    cdef int done = <int>(-count & (LANES - 1)), j
    cdef Py_ssize_t block
    if count < LANES:
        for j in range(count):
            few += values[j]
        return few
    for j in range(LANES):
        lanes[j] = where(j < done, <real>0, values[count - LANES + j])
    for block in range((count - 1) // LANES):
        for j in range(LANES):
            lanes[j] += values[block * LANES + j]
    return sum_of_lanes(lanes)


cdef inline void fetch_block(const void* array, Py_ssize_t start, size_t itemsize) noexcept nogil:
    cdef size_t line
    for line in range((LANES * itemsize + 63) // 64):
        fetch_early(<const char*><size_t>(<size_t>array + start * itemsize + 64 * line))


cdef inline void fetch_coming(const Operands* operands, Py_ssize_t start, real precision) noexcept nogil:
    if operands.coming[0]:
        fetch_block(operands.coming[0], start, sizeof(real))
        fetch_block(operands.coming[1], start, sizeof(real))


cdef inline void open_block(
    const Operands* operands, Py_ssize_t start, Mode mode, int32_t* labels, uint8_t* highest, real precision,
) noexcept nogil:
    """Fetch ahead. Bytes are widened into `labels`, and `highest` keeps how far above the lowest they have been."""
    cdef const int8_t* given = <const int8_t*>operands.truth + start
    cdef Py_ssize_t j
    if mode != BYTES:
        fetch_coming(operands, start, precision)
        return
    if operands.coming[0]:
        fetch_block(operands.coming[0], start, 1)
        fetch_block(operands.coming[1], start, sizeof(real))
    for j in range(LANES):
        highest[j] = max(highest[j], <uint8_t>(given[j] - operands.lowest_byte))
    for j in range(LANES // max(1, WIDENED)):
        if WIDENED:
            widen_bytes(given + j * WIDENED, labels + j * WIDENED)
        else:
            labels[j] = given[j]


cdef inline bint has_stray_byte(const Operands* operands, const uint8_t* highest) noexcept nogil:
    cdef uint8_t found = 0
    cdef Py_ssize_t j
    for j in range(LANES):
        found = max(found, highest[j])
    return found > 1 - operands.lowest_byte


cdef inline Py_ssize_t end_of_run(const Operands* operands, Py_ssize_t start, Mode mode, real x) noexcept nogil:
    if <int>mode & <int>DOWN:
        return start + operands.depth * operands.step
    if mode == STORING:  # Its total only has to be finite.
        return operands.count
    return min(operands.count, start + run_length(x))


cdef inline void store_block(const Operands* operands, real* output, Py_ssize_t at, const real* block) noexcept nogil:
    cdef Py_ssize_t j
    if operands.coming[0]:
        fetch_block(output, at + SHORT_LEAD, sizeof(real))
    for j in range(LANES):
        output[at + j] = block[j]


cdef inline void keep_columns(
    const Operands* operands, Py_ssize_t start, const real* sums, real* omitted, bint omitting,
) noexcept nogil:
    cdef real* kept_sums = <real*>operands.outputs[0]
    cdef real* kept_omitted = <real*>operands.outputs[1]
    cdef Py_ssize_t j
    for j in range(LANES):
        kept_sums[start + j] = sums[j]
    for j in range(LANES if omitting else 0):
        kept_omitted[start + j], omitted[j] = omitted[j], 0


cdef inline void copy_constants(const Operands* operands, real* constants) noexcept nogil:
    """A local copy is one that no store can change, so it may live in registers."""
    memcpy(constants, operands.constants, MOST_CONSTANTS * sizeof(real))


cdef inline Sums summary(
    double* total, double* weight, real* omitted, real* faults, Py_ssize_t count, Mode mode,
) noexcept nogil:
    cdef double[LANES] checked, wide_omitted
    cdef double left_out = 0
    cdef Py_ssize_t j
    for j in range(LANES):
        checked[j] = total[j] + poison(faults[j])
        wide_omitted[j] = omitted[j]
    if <int>mode & <int>OMITTING and not <int>mode & <int>DOWN:
        left_out = sum_of_lanes(wide_omitted)
    if <int>mode & <int>WEIGHTED and mode != WEIGHTED_STORING:
        return Sums(sum_of_lanes(checked), sum_of_lanes(weight), left_out)
    return Sums(sum_of_lanes(checked), count - left_out, left_out)


cdef inline Sums sweep(
    void (*formula)(real, real, const real*, const real*, real*) noexcept nogil,
    const Operands* operands, Mode mode, Check truth_check, Check prediction_check, int outputs,
) noexcept nogil:
    """The sum of the terms, which is what a total needs and tells any other caller whether all is well.

    Of several `outputs` that are not stored, the later ones' sums go to `operands.state`. A loop that stores leaves the
    weights unsummed.
    """
    cdef const real* truth = <const real*>operands.truth
    cdef const real* prediction = <const real*>operands.prediction
    cdef const real* weights = <const real*>operands.weights
    cdef bint storing = <int>mode & <int>STORING, down = <int>mode & <int>DOWN
    cdef Py_ssize_t weights_step = LANES if weights or not storing else 0
    cdef real* first_output = <real*>operands.outputs[0]
    cdef real* second_output = <real*>operands.outputs[1]
    cdef bint weighted = <int>mode & <int>WEIGHTED, omitting = <int>mode & <int>OMITTING, absent
    cdef real c[MOST_CONSTANTS]
    cdef real result[4]
    cdef real[LANES] total, second_total, third_total, weight, omitted, faults, first, second, ones
    cdef double[LANES] wide_total, wide_second, wide_third, wide_weight
    cdef int32_t labels[LANES]
    cdef uint8_t highest[LANES]
    cdef real y = 0, p, w, term, fault
    cdef Py_ssize_t start = 0, at, stop, count = operands.count, step = operands.step if down else LANES, j
    copy_constants(operands, c)
    for j in range(LANES):
        wide_total[j] = wide_second[j] = wide_third[j] = wide_weight[j] = omitted[j] = faults[j] = 0
        ones[j] = 1
    memset(highest, 0, LANES)
    if not weights_step:
        weights = ones
    while start < count:
        at = start = min(start, count - LANES) if down else start
        stop = end_of_run(operands, start, mode, y)
        for j in range(LANES):
            total[j] = second_total[j] = third_total[j] = weight[j] = 0
        while at < stop:
            open_block(operands, at, mode, labels, highest, y)
            if weighted and operands.coming[0]:
                fetch_block(weights, SHORT_LEAD, sizeof(real))
            for j in range(LANES):
                y = <real>labels[j] if mode == BYTES else truth[at + j]
                p, w = prediction[at + j], weights[j] if weighted else <real>1
                formula(y, p, c, NULL, result)
                term = first[j] = w * result[0]
                if storing and outputs == 2:
                    second[j] = w * result[1]
                    term += second[j]
                fault = pair_fault(y, p, c, truth_check, prediction_check, omitting)
                if weighted:
                    fault = or_bits(fault, unless_missing(w, fault_below(w, <real>0)) if omitting else w)
                faults[j] = or_bits(faults[j], fault)
                absent = omitting and isunordered(y, p) | (w != w)
                total[j] += where(absent, <real>0, term)
                if not storing and outputs > 1:
                    second_total[j] += where(absent, <real>0, w * result[1])
                if outputs > 2:
                    third_total[j] += where(absent, <real>0, w * result[2])
                if not storing:
                    weight[j] += where(absent, <real>0, w)
                if omitting:
                    omitted[j] += where(absent & (w != 0), <real>1, <real>0)
            if storing:
                store_block(operands, first_output, at, first)
                if outputs == 2 and second_output:
                    store_block(operands, second_output, at, second)
            at += step
            weights += weights_step
        for j in range(LANES):
            wide_total[j] += total[j]
            wide_second[j] += second_total[j]
            wide_third[j] += third_total[j]
            wide_weight[j] += weight[j]
        if down:
            keep_columns(operands, start, total, omitted, omitting)
        start = start + LANES if down else at
    if not storing and outputs > 1:
        operands.state[0] = sum_of_lanes(wide_second)
    if outputs > 2:
        operands.state[1] = sum_of_lanes(wide_third)
    if mode == BYTES and has_stray_byte(operands, highest):
        return Sums(NAN, 0, 0)
    return summary(wide_total, wide_weight, omitted, faults, count, mode)


cdef inline Sums fold(
    void (*formula)(real, real, const real*, const real*, real*) noexcept nogil,
    const Operands* operands, Mode mode, Check truth_check, Check prediction_check,
) noexcept nogil:
    """Σ scale·log factor + addend, by one logarithm for each run. The formula gives factor, factor - 1, addend, scale.

    Beside the product of the factors runs that product less 1, which keeps the digits of a tiny loss. A large loss does
    without: its product may have risen far and come back, and the excess would keep the rounding of the peak.
    """
    cdef const real* truth = <const real*>operands.truth
    cdef const real* prediction = <const real*>operands.prediction
    cdef bint omitting = <int>mode & <int>OMITTING, down = <int>mode & <int>DOWN, absent, small
    cdef real c[MOST_CONSTANTS]
    cdef real result[4]
    cdef real[LANES] product, excess, addend, omitted, faults, value
    cdef double total[LANES]
    cdef int32_t labels[LANES]
    cdef uint8_t highest[LANES]
    cdef real y = 0, p
    cdef Py_ssize_t start = 0, at, stop, count = operands.count, step = operands.step if down else LANES, j
    copy_constants(operands, c)
    for j in range(LANES):
        total[j] = omitted[j] = faults[j] = 0
    memset(highest, 0, LANES)
    while start < count:
        at = start = min(start, count - LANES) if down else start
        stop = end_of_run(operands, start, mode, y)
        for j in range(LANES):
            product[j], excess[j], addend[j] = 1, 0, 0
        while at < stop:
            open_block(operands, at, mode, labels, highest, y)
            for j in range(LANES):
                y, p = <real>labels[j] if mode == BYTES else truth[at + j], prediction[at + j]
                formula(y, p, c, NULL, result)
                faults[j] = or_bits(faults[j], pair_fault(y, p, c, truth_check, prediction_check, omitting))
                absent = omitting and isunordered(y, p)
                excess[j] = mul_add(where(absent, <real>0, result[1]), product[j], excess[j])
                product[j] *= where(absent, <real>1, result[0])
                addend[j] += where(absent, <real>0, result[2])
                if omitting:
                    omitted[j] += where(absent, <real>1, <real>0)
            at += step
        for j in range(LANES):
            faults[j] = or_bits(faults[j], fault_below(product[j], smallest_normal(y)))
            small = (product[j] > <real>0.5) & (addend[j] < <real>2)
            y = log_normal(where(small, <real>1, <real>0), where(small, excess[j], product[j]), <real>0)
            value[j] = maximum(mul_add(result[3], y, addend[j]), <real>0)
            total[j] += value[j]
        if down:
            keep_columns(operands, start, value, omitted, omitting)
        start = start + LANES if down else at
    if mode == BYTES and has_stray_byte(operands, highest):
        return Sums(NAN, 0, 0)
    return summary(total, total, omitted, faults, count, mode)
