# Whether values are in their domains, in two ways.
#
# The hot loops gather faults: numbers whose sign bit is set if a value may be bad or missing. That takes a subtraction
# and some logic, where a chain of comparisons would double the time of a cheap loss. It also suspects -0 and inf, so
# the last word goes to `is_outside`.

cdef enum:  # A kernel's constants begin with its domains. The formulas' own follow, in the order of CONSTANTS.
    LOWEST_TRUTH = 0
    LOWEST_PREDICTION = 2
    HIGHEST = 1  # After the lowest.
    ROW_WIDTH = 4
    MOST_CONSTANTS = 24

cdef enum Check:
    UNCHECKED  # The formula itself turns every bad value into NaN or inf.
    FINITE
    RESIDUAL  # Their difference is finite, which vouches for both. Not for a loop that omits.
    FLOOR  # The domain has no finite top.
    FRACTION  # From 0 to 1.
    BINARY  # 0 or 1.
    SIGNED  # -1, 0 or 1.


cdef inline real fault_below(real x, real lowest) noexcept nogil:
    """For inf and NaN, the addition carries into the sign."""
    cdef real slack = x - lowest
    return or_bits(slack, add_bits(slack, smallest_normal(x)))


cdef inline real fault_of(real x, const real* domain, Check check) noexcept nogil:
    cdef real lowest = maximum(domain[0], <real>(-FLT_MAX if real is float else -DBL_MAX)), stray
    if check == UNCHECKED:
        return 0
    if check == FINITE:
        return add_bits(absolute(x), smallest_normal(x))
    if check == FLOOR:
        return fault_below(x, lowest)
    if check == FRACTION:  # The bits of positive numbers are in their order, with NaN last.
        return or_bits(x, subtract_bits(<real>1, x))
    stray = mul_add(x, x, -(x if check == BINARY else absolute(x)))
    return or_bits(stray, subtract_bits(<real>0, stray))


cdef inline real unless_missing(real x, real fault) noexcept nogil:
    return where(x != x, <real>0, fault)


cdef inline real fault_if_present(real x, const real* domain, Check check) noexcept nogil:
    if check == FINITE:  # A NaN keeps the sign that `absolute` gives it.
        return <real>(FLT_MAX if real is float else DBL_MAX) - absolute(x)
    return unless_missing(x, fault_of(x, domain, check))


cdef inline real pair_fault(
    real y, real p, const real* c, Check truth_check, Check prediction_check, bint omitting,
) noexcept nogil:
    if omitting:
        return or_bits(
            fault_if_present(y, c + LOWEST_TRUTH, truth_check),
            fault_if_present(p, c + LOWEST_PREDICTION, prediction_check),
        )
    if truth_check == RESIDUAL:
        return fault_of(p - y, c, FINITE)
    return or_bits(fault_of(y, c + LOWEST_TRUTH, truth_check), fault_of(p, c + LOWEST_PREDICTION, prediction_check))


cdef inline real any_fault(const real* faults, Py_ssize_t count) noexcept nogil:
    cdef uint64_t found = 0
    cdef Py_ssize_t i
    for i in range(count):
        found |= bits(faults[i])
    return from_bits(found, faults[0])


cdef inline real poison(real fault) noexcept nogil:
    """What to add to a result: NaN for a fault, and otherwise 0."""
    return where(copysign(<real>1, fault) < 0, <real>NAN, <real>0)


cdef inline bint is_outside(real y, real p, const real* c) noexcept nogil:
    """False for NaN."""
    cdef bint outside = (y < c[LOWEST_TRUTH]) | (y > c[LOWEST_TRUTH + HIGHEST])
    return outside | (p < c[LOWEST_PREDICTION]) | (p > c[LOWEST_PREDICTION + HIGHEST])


cdef inline bint is_bad_weight(real w) noexcept nogil:
    return (w < 0) | (w == <real>INFINITY)
