# The loops over elements. Each is inlined into one stamp per formula and precision, where `formula`, `mode`, `check`
# and `outputs` are constants. A loop does not stop at a bad value: it only sees to it that the total is not finite.

cdef enum:  # The constants begin with the two domains. The formulas' own follow, in the order of loops.CONSTANTS.
    LOWEST_TRUTH
    HIGHEST_TRUTH
    LOWEST_PREDICTION
    HIGHEST_PREDICTION
    ROW_WIDTH
    MOST_CONSTANTS = 24

cdef enum Check:
    UNCHECKED  # The formula itself turns every bad value into NaN or inf.
    RANGE
    LABELS  # As RANGE, and the truth is a whole number from -1 to 1.

cdef enum Mode:
    PLAIN
    WEIGHTED
    OMITTING  # Leaves out missing values, and whatever has no weight.
    STORING  # As WEIGHTED, and keeps the terms.

cdef struct Operands:
    Py_ssize_t count  # A multiple of LANES.
    const void* constants
    const void* truth
    const void* prediction
    const void* weights
    void* outputs[2]
    double* state  # Of a row loss.
    bint along_row

cdef struct Sums:
    double total
    double weight
    double omitted

ctypedef Sums (*Loop)(const Operands*) noexcept nogil


cdef inline Py_ssize_t run_length(real x) noexcept nogil:
    """Elements between two widenings of the lanes. With an outlier, float32 keeps 1e-6 for 8 additions."""
    return LANES * (8 if real is float else 32)


cdef inline double sum_of_lanes(double* lanes) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(8):
        lanes[j] = (lanes[j] + lanes[j + 8]) + (lanes[j + 16] + lanes[j + 24])
    return ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6])) + ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7]))


cdef inline void copy_constants(const Operands* operands, real* constants) noexcept nogil:
    """A local copy is one that no store can change, so it may live in registers."""
    memcpy(constants, operands.constants, MOST_CONSTANTS * sizeof(real))


cdef inline bint is_inside(real y, real p, const real* c, Check check) noexcept nogil:
    """False for NaN."""
    cdef bint inside = (y >= c[LOWEST_TRUTH]) & (y <= c[HIGHEST_TRUTH])
    inside &= (p >= c[LOWEST_PREDICTION]) & (p <= c[HIGHEST_PREDICTION])
    return check == UNCHECKED or (inside & (y * y == absolute(y)) if check == LABELS else inside)


cdef inline bint is_outside(real y, real p, const real* c, Check check) noexcept nogil:
    """False for NaN."""
    cdef bint outside = (y < c[LOWEST_TRUTH]) | (y > c[HIGHEST_TRUTH])
    outside |= (p < c[LOWEST_PREDICTION]) | (p > c[HIGHEST_PREDICTION])
    return outside | (y * y < absolute(y)) if check == LABELS else outside


cdef inline bint is_bad_weight(real w) noexcept nogil:
    return (w < 0) | (w == <real>INFINITY)


cdef inline Sums sweep(
    void (*formula)(real, real, const real*, const real*, real*) noexcept nogil,
    const Operands* operands, Mode mode, Check check, int outputs,
) noexcept nogil:
    """The sum of the terms, which is what a total needs and tells any other caller whether all is well."""
    cdef const real* truth = <const real*>operands.truth
    cdef const real* prediction = <const real*>operands.prediction
    cdef const real* weights = <const real*>operands.weights
    cdef real* first_output = <real*>operands.outputs[0]
    cdef real* second_output = <real*>operands.outputs[1]
    cdef real c[MOST_CONSTANTS]
    cdef real result[4]
    cdef real[LANES] total, weight, omitted, first, second
    cdef double[LANES] wide_total, wide_weight, wide_omitted
    cdef real y = 0, p, w, term
    cdef bint absent
    cdef Py_ssize_t start = 0, stop, count = operands.count, j
    copy_constants(operands, c)
    for j in range(LANES):
        wide_total[j] = wide_weight[j] = wide_omitted[j] = omitted[j] = 0
    while start < count:
        stop = min(count, start + run_length(y))
        for j in range(LANES):
            total[j] = weight[j] = 0
        while start < stop:
            for j in range(LANES):
                y, p = truth[start + j], prediction[start + j]
                w = <real>1 if mode == PLAIN else weights[start + j]
                formula(y, p, c, NULL, result)
                if mode == OMITTING:
                    absent = (y != y) | (p != p) | (w != w)
                    term = where(absent, <real>0, w * result[0])
                    term = where(is_outside(y, p, c, check) | is_bad_weight(w), <real>NAN, term)
                    total[j] += where(w == 0, <real>0, term)
                    weight[j] += where(absent, <real>0, w)
                    omitted[j] += where(absent & (w != 0), <real>1, <real>0)
                elif mode == PLAIN:
                    total[j] += where(is_inside(y, p, c, check), result[0], <real>NAN)
                else:
                    term = first[j] = w * result[0]
                    if outputs == 2:
                        second[j] = w * result[1]
                        term += second[j]
                    total[j] += where(is_inside(y, p, c, check) & (w >= 0), term, <real>NAN)
                    weight[j] += w
            if mode == STORING:
                for j in range(LANES):
                    first_output[start + j] = first[j]
                if outputs == 2:
                    for j in range(LANES):
                        second_output[start + j] = second[j]
            start += LANES
        for j in range(LANES):
            wide_total[j] += total[j]
            wide_weight[j] += weight[j]
    if mode == OMITTING:
        for j in range(LANES):
            wide_omitted[j] = omitted[j]
    return Sums(
        sum_of_lanes(wide_total),
        count if mode == PLAIN else sum_of_lanes(wide_weight),
        sum_of_lanes(wide_omitted) if mode == OMITTING else 0,
    )


cdef inline Sums fold(
    void (*formula)(real, real, const real*, const real*, real*) noexcept nogil,
    const Operands* operands, Mode mode, Check check,
) noexcept nogil:
    """Σ abs(log factor) + addend, by one logarithm for each run: the formula gives factor, factor - 1 and addend.

    Beside the product of the factors runs that product less 1, which keeps the digits of a tiny loss.
    """
    cdef const real* truth = <const real*>operands.truth
    cdef const real* prediction = <const real*>operands.prediction
    cdef real c[MOST_CONSTANTS]
    cdef real result[4]
    cdef real[LANES] product, excess, addend, omitted
    cdef double[LANES] wide_total, wide_omitted
    cdef real y = 0, p, logarithm
    cdef bint absent, near_one
    cdef double left_out = 0
    cdef Py_ssize_t start = 0, stop, count = operands.count, j
    copy_constants(operands, c)
    for j in range(LANES):
        wide_total[j] = omitted[j] = 0
    while start < count:
        stop = min(count, start + run_length(y))
        for j in range(LANES):
            product[j], excess[j], addend[j] = 1, 0, 0
        while start < stop:
            for j in range(LANES):
                y, p = truth[start + j], prediction[start + j]
                formula(y, p, c, NULL, result)
                absent = mode == OMITTING and (y != y) | (p != p)
                excess[j] = mul_add(where(absent, <real>0, result[1]), product[j], excess[j])
                product[j] *= where(absent, <real>1, result[0])
                if mode == OMITTING:
                    addend[j] += where(is_outside(y, p, c, check), <real>NAN, where(absent, <real>0, result[2]))
                    omitted[j] += where(absent, <real>1, <real>0)
                else:
                    addend[j] += where(is_inside(y, p, c, check), result[2], <real>NAN)
            start += LANES
        for j in range(LANES):
            near_one = product[j] > <real>0.5
            y = where(near_one, <real>1 + excess[j], product[j])
            logarithm = absolute(log_normal(y, <real>0, True, excess[j]))
            y = where(is_finite(y) & (y >= smallest_normal(y)), addend[j], <real>NAN)
            wide_total[j] += logarithm + y
    if mode == OMITTING:
        for j in range(LANES):
            wide_omitted[j] = omitted[j]
        left_out = sum_of_lanes(wide_omitted)
    return Sums(sum_of_lanes(wide_total), count - left_out, left_out)
