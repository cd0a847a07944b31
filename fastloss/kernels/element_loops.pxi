# The loops over elements. Each is inlined into one stamp per formula and precision, where all the arguments
# but the operands are constants. A loop does not stop at a bad value: it only sees to it that the total is not finite.

cdef enum Mode:
    PLAIN = 0
    WEIGHTED = 1
    OMITTING = 2
    WEIGHTED_OMITTING = 3
    STORING = 5  # Weighted, and keeps the terms.
    ADDING = 8  # Adds each term to its place in the output, and has no total.

cdef struct Operands:
    Py_ssize_t count  # A multiple of LANES.
    const void* constants
    const void* truth
    const void* prediction
    const void* weights  # A loop that stores takes NULL for ones.
    void* outputs[2]
    double* state  # Takes any results beyond `Sums`.
    # Memory to ask for, a block for each block done: a busy loop runs too little ahead of itself to keep it coming.
    const void* coming[2]  # The first is NULL for none.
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


cdef inline double sum_of_lanes(double* lanes) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(8):
        lanes[j] = (lanes[j] + lanes[j + 8]) + (lanes[j + 16] + lanes[j + 24])
    return ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6])) + ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7]))


cdef inline void fetch_coming(const Operands* operands, Py_ssize_t start, real precision) noexcept nogil:
    cdef size_t k, line
    if not operands.coming[0]:
        return
    for k in range(2):
        for line in range(LANES * sizeof(real) // 64):
            fetch_early(<const char*><size_t>(<size_t>operands.coming[k] + start * sizeof(real) + 64 * line))


cdef inline void copy_constants(const Operands* operands, real* constants) noexcept nogil:
    """A local copy is one that no store can change, so it may live in registers."""
    memcpy(constants, operands.constants, MOST_CONSTANTS * sizeof(real))


cdef inline Sums summary(
    double* total, double* weight, real* omitted, real* faults, Py_ssize_t count, Mode mode,
) noexcept nogil:
    cdef double wide_omitted[LANES]
    cdef double left_out = 0
    cdef Py_ssize_t j
    for j in range(LANES):
        total[j] += poison(faults[j])
        wide_omitted[j] = omitted[j]
    if <int>mode & <int>OMITTING:
        left_out = sum_of_lanes(wide_omitted)
    return Sums(sum_of_lanes(total), sum_of_lanes(weight) if <int>mode & <int>WEIGHTED else count - left_out, left_out)


cdef inline Sums sweep(
    void (*formula)(real, real, const real*, const real*, real*) noexcept nogil,
    const Operands* operands, Mode mode, Check truth_check, Check prediction_check, int outputs,
) noexcept nogil:
    """The sum of the terms, which is what a total needs and tells any other caller whether all is well.

    Of several `outputs` that are not stored, the later ones' sums go to `operands.state`.
    """
    cdef const real* truth = <const real*>operands.truth
    cdef const real* prediction = <const real*>operands.prediction
    cdef const real* weights = <const real*>operands.weights
    cdef Py_ssize_t weights_step = LANES if weights or mode != STORING else 0
    cdef real* first_output = <real*>operands.outputs[0]
    cdef real* second_output = <real*>operands.outputs[1]
    cdef bint weighted = <int>mode & <int>WEIGHTED, omitting = <int>mode & <int>OMITTING, absent
    cdef real c[MOST_CONSTANTS]
    cdef real result[4]
    cdef real[LANES] total, second_total, third_total, weight, omitted, faults, first, second
    cdef double[LANES] wide_total, wide_second, wide_third, wide_weight
    cdef real y = 0, p, w, term, fault
    cdef Py_ssize_t start = 0, stop, count = operands.count, j
    copy_constants(operands, c)
    if not weights_step:
        weights = <const real*>NARROW_ONES if real is float else <const real*>WIDE_ONES
    for j in range(LANES):
        wide_total[j] = wide_second[j] = wide_third[j] = wide_weight[j] = omitted[j] = faults[j] = 0
    while start < count:
        stop = min(count, start + run_length(y))
        for j in range(LANES):
            total[j] = second_total[j] = third_total[j] = weight[j] = 0
        while start < stop:
            fetch_coming(operands, start, y)
            for j in range(LANES):
                y, p, w = truth[start + j], prediction[start + j], weights[j] if weighted else <real>1
                formula(y, p, c, NULL, result)
                term = first[j] = w * result[0]
                if mode == ADDING:
                    first[j] += first_output[start + j]
                if mode == STORING and outputs == 2:
                    second[j] = w * result[1]
                    term += second[j]
                fault = pair_fault(y, p, c, truth_check, prediction_check, omitting)
                if weighted:
                    fault = or_bits(fault, unless_missing(w, fault_below(w, <real>0)) if omitting else w)
                faults[j] = or_bits(faults[j], fault)
                absent = omitting and (y != y) | (p != p) | (w != w)
                total[j] += where(absent or mode == ADDING, <real>0, term)
                if mode != STORING and outputs > 1:
                    second_total[j] += where(absent, <real>0, w * result[1])
                if outputs > 2:
                    third_total[j] += where(absent, <real>0, w * result[2])
                weight[j] += where(absent, <real>0, w)
                if omitting:
                    omitted[j] += where(absent & (w != 0), <real>1, <real>0)
            if mode == STORING or mode == ADDING:
                for j in range(LANES):
                    first_output[start + j] = first[j]
                if outputs == 2 and second_output:
                    for j in range(LANES):
                        second_output[start + j] = second[j]
            start += LANES
            weights += weights_step
        for j in range(LANES):
            wide_total[j] += total[j]
            wide_second[j] += second_total[j]
            wide_third[j] += third_total[j]
            wide_weight[j] += weight[j]
    if mode != STORING and outputs > 1:
        operands.state[0] = sum_of_lanes(wide_second)
    if outputs > 2:
        operands.state[1] = sum_of_lanes(wide_third)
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
    cdef bint omitting = mode == OMITTING, absent, small
    cdef real c[MOST_CONSTANTS]
    cdef real result[4]
    cdef real[LANES] product, excess, addend, omitted, faults
    cdef double total[LANES]
    cdef real y = 0, p
    cdef Py_ssize_t start = 0, stop, count = operands.count, j
    copy_constants(operands, c)
    for j in range(LANES):
        total[j] = omitted[j] = faults[j] = 0
    while start < count:
        stop = min(count, start + run_length(y))
        for j in range(LANES):
            product[j], excess[j], addend[j] = 1, 0, 0
        while start < stop:
            fetch_coming(operands, start, y)
            for j in range(LANES):
                y, p = truth[start + j], prediction[start + j]
                formula(y, p, c, NULL, result)
                faults[j] = or_bits(faults[j], pair_fault(y, p, c, truth_check, prediction_check, omitting))
                absent = omitting and (y != y) | (p != p)
                excess[j] = mul_add(where(absent, <real>0, result[1]), product[j], excess[j])
                product[j] *= where(absent, <real>1, result[0])
                addend[j] += where(absent, <real>0, result[2])
                if omitting:
                    omitted[j] += where(absent, <real>1, <real>0)
            start += LANES
        for j in range(LANES):
            faults[j] = or_bits(faults[j], fault_below(product[j], smallest_normal(y)))
            small = (product[j] > <real>0.5) & (addend[j] < <real>2)
            y = log_normal(where(small, <real>1, <real>0), where(small, excess[j], product[j]), <real>0)
            total[j] += maximum(mul_add(result[3], y, addend[j]), <real>0)
    return summary(total, total, omitted, faults, count, mode)
