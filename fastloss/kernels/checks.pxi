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
    FLOOR  # The domain has no finite top.
    RANGE
    BINARY  # 0 or 1.
    SIGNED  # -1, 0 or 1.


cdef inline real fault_below(real x, real lowest) noexcept nogil:
    """For inf and NaN, the addition carries into the sign."""
    cdef real slack = x - lowest
    return or_bits(slack, add_bits(slack, smallest_normal(x)))


cdef inline real fault_of(real x, const real* domain, Check check) noexcept nogil:
    cdef real lowest = maximum(domain[0], <real>(-FLT_MAX if real is float else -DBL_MAX))
    if check == UNCHECKED:
        return 0
    if check == FLOOR:
        return fault_below(x, lowest)
    if check == RANGE:
        return or_bits(fault_below(x, lowest), domain[HIGHEST] - x)
    return subtract_bits(<real>0, absolute(mul_add(x, x, -(x if check == BINARY else absolute(x)))))


cdef inline real unless_missing(real x, real fault) noexcept nogil:
    return where(x != x, <real>0, fault)


cdef inline real pair_fault(
    real y, real p, const real* c, Check truth_check, Check prediction_check, bint omitting,
) noexcept nogil:
    cdef real truth_fault = fault_of(y, c + LOWEST_TRUTH, truth_check)
    cdef real prediction_fault = fault_of(p, c + LOWEST_PREDICTION, prediction_check)
    if omitting:
        return or_bits(unless_missing(y, truth_fault), unless_missing(p, prediction_fault))
    return or_bits(truth_fault, prediction_fault)


cdef inline real any_fault(const real* faults, Py_ssize_t count) noexcept nogil:
    cdef uint64_t found = 0
    cdef Py_ssize_t i
    for i in range(count):
        found |= bits(faults[i])
    return from_bits(found, faults[0])


cdef inline real poison(real fault) noexcept nogil:
    """What to add to a result: NaN for a fault, and otherwise 0."""
    return where(copysign(<real>1, fault) < 0, <real>NAN, <real>0)


cdef inline bint is_outside(real y, real p, const real* c, bint whole) noexcept nogil:
    """False for NaN. A `whole` truth lies within -1 and 1, so its square tells."""
    cdef bint outside = (y < c[LOWEST_TRUTH]) | (y > c[LOWEST_TRUTH + HIGHEST])
    outside |= (p < c[LOWEST_PREDICTION]) | (p > c[LOWEST_PREDICTION + HIGHEST])
    return outside | (y * y < absolute(y)) if whole else outside


cdef inline bint is_bad_weight(real w) noexcept nogil:
    return (w < 0) | (w == <real>INFINITY)
