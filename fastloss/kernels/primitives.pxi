# The twins of formulas/primitives.py that need no polynomial.

cdef inline real where(bint condition, real a, real b) noexcept nogil:
    return a if condition else b


cdef inline uint64_t bits(real x) noexcept nogil:
    cdef uint32_t half = 0
    cdef uint64_t whole = 0
    memcpy(<void*>&half if real is float else <void*>&whole, &x, sizeof(real))
    return half if real is float else whole


cdef inline real from_bits(uint64_t word, real like) noexcept nogil:
    cdef uint32_t half = <uint32_t>word
    memcpy(&like, <void*>&half if real is float else <void*>&word, sizeof(real))
    return like


cdef uint16_t NO_BITS = int("0")  # The compiler cannot know that it is 0, and no store of numbers can change it.


cdef inline real disguised(real x) noexcept nogil:
    """Against a constant, GCC would compare and blend where one instruction gives the maximum."""
    return from_bits(bits(x) | NO_BITS, x) if is_constant(x) else x


cdef inline real maximum(real a, real b) noexcept nogil:
    b = disguised(b)
    return b if b > a else a


cdef inline real minimum(real a, real b) noexcept nogil:
    b = disguised(b)
    return b if b < a else a


cdef inline real absolute(real x) noexcept nogil:
    return fabsf(<float>x) if real is float else c_fabs(x)


cdef inline real copysign(real size, real sign) noexcept nogil:
    return copysignf(<float>size, <float>sign) if real is float else c_copysign(size, sign)


cdef inline real sqrt(real x) noexcept nogil:
    return sqrtf(<float>x) if real is float else c_sqrt(x)


cdef inline real times(real factor, real x) noexcept nogil:
    return where(factor == 0, <real>0, factor * x)


cdef inline real unless_tiny(real x) noexcept nogil:
    return where(absolute(x) > <real>1e-25, x, <real>NAN) if real is float else x


cdef inline real unless_amplified(real gain, real x) noexcept nogil:
    return where(gain < <real>5, x, <real>NAN) if real is float else x


cdef inline real in_float64(real x) noexcept nogil:
    return <real>NAN if real is float else x


cdef inline real mul_add(real a, real b, real c) noexcept nogil:
    """The only fused multiplication: the compiler's own would make r·r - q·q differ from 0 for r = q."""
    if not HAS_FMA:
        return a * b + c
    return fmaf(<float>a, <float>b, <float>c) if real is float else c_fma(a, b, c)


cdef inline bint is_finite(real x) noexcept nogil:
    return absolute(x) < <real>INFINITY


cdef inline void add_exactly(double* total, double term) noexcept nogil:
    """Knuth's two-sum: total[1] gathers what total[0] rounds off."""
    cdef double before = total[0], after = before + term, taken = after - before
    total[0] = after
    total[1] += (before - (after - taken)) + (term - taken)


cdef inline double read_exactly(const double* total) noexcept nogil:
    """The error of an infinite sum is NaN, and means nothing."""
    return total[0] + total[1] if is_finite(total[0]) else total[0]
