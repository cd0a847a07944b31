# Branch-free exp and log, since a call to libm stops vectorisation.
# Each bound is the worst error that tests/kernels/test_vector_math.py finds in 100,000 arguments, rounded up.
#
# Float64 is right for every argument. Float32 gives NaN where being right would cost time, and the tile is redone.

cdef inline real smallest_normal(real like) noexcept nogil:
    return <real>(FLT_MIN if real is float else DBL_MIN)


cdef inline real add_bits(real a, real b) noexcept nogil:
    return from_bits(bits(a) + bits(b), a)


cdef inline real subtract_bits(real a, real b) noexcept nogil:
    return from_bits(bits(a) - bits(b), a)


cdef inline real or_bits(real a, real b) noexcept nogil:
    return from_bits(bits(a) | bits(b), a)


cdef inline real negated_size(real x) noexcept nogil:
    """-abs(x), which compilers spend two operations on."""
    return or_bits(x, -<real>0.0)


cdef inline real fraction_bits(real x) noexcept nogil:
    return from_bits(bits(x) & (bits(smallest_normal(x)) - 1), x)


cdef inline real exponent_bits(real x, real bias) noexcept nogil:
    """The bits above the fraction, as a number, less `bias`. AVX2 cannot convert a 64-bit integer directly."""
    cdef real unit = <real>(2.0**23 if real is float else 2.0**52)
    if real is float:
        return <real>(<int32_t>(<uint32_t>bits(x) >> 23)) - bias
    else:
        return from_bits(bits(x) >> 52 | bits(unit), x) - (unit + bias)


cdef inline real rounder(real x) noexcept nogil:
    """Adding this rounds a number to an integer, which then stands in the lowest bits."""
    return <real>(1.5 * 2.0**23 if real is float else 1.5 * 2.0**52)


cdef inline real nearest_octave(real x) noexcept nogil:
    """x / log 2, still with `rounder` added."""
    return mul_add(x, <real>1.4426950408889634, rounder(x))


cdef inline real scaled(real x, real octave) noexcept nogil:
    """x·2^n, for an n from `nearest_octave` that keeps the result a normal number."""
    if real is float:
        return add_bits(x, from_bits(<uint32_t>(<uint32_t>bits(octave) << 23), x))
    else:
        return add_bits(x, from_bits(bits(octave) << 52, x))


cdef inline real less_octaves(real x, real n) noexcept nogil:
    """x - n log 2. The first part of log 2 is short, so its product is exact."""
    if real is float:
        return mul_add(n, <real>2.1219444005469057e-4, mul_add(n, <real>-0.693359375, x))
    else:
        return mul_add(n, <real>-1.9082149292705877e-10, mul_add(n, <real>-0.6931471803691238, x))


cdef inline real growth_rate(real r) noexcept nogil:
    """expm1(r) / r for abs(r) up to log(2) / 2, from a Chebyshev fit."""
    cdef real square, even, odd
    if real is float:
        even = mul_add(<real>0.0013926203361634337, r, <real>0.008363194882419041)
        even = mul_add(mul_add(even, r, <real>0.0416665544984137), r, <real>0.166665768946066)
        return mul_add(mul_add(even, r, <real>0.5), r, <real>1)
    else:
        square = r * r  # Two short chains keep the processor busier than one long one.
        odd = mul_add(<real>2.51004110820149e-08, square, <real>2.7557268406190795e-06)
        even = mul_add(<real>2.7620121717381933e-07, square, <real>2.4801521225986432e-05)
        odd = mul_add(mul_add(odd, square, <real>0.00019841269863088255), square, <real>0.008333333333330055)
        even = mul_add(mul_add(even, square, <real>0.0013888888917258759), square, <real>0.04166666666662404)
        odd = mul_add(odd, square, <real>0.16666666666666669)
        even = mul_add(even, square, <real>0.5000000000000001)
        return mul_add(mul_add(odd, r, even), r, <real>1)


cdef inline real exp_of_parts(real octave, real r) noexcept nogil:
    return scaled(mul_add(growth_rate(r), r, <real>1), octave)


cdef inline real exp_in_range(real x) noexcept nogil:
    cdef real octave = nearest_octave(x)
    return exp_of_parts(octave, less_octaves(x, octave - rounder(x)))


cdef inline real unless_overflowing(real x, real value) noexcept nogil:
    cdef real highest = <real>(88.0 if real is float else 709.782712893384)
    return where(x <= highest, value, x + <real>INFINITY)


cdef inline real saturated(real x, real value) noexcept nogil:
    """exp(x), given its value for arguments in range."""
    cdef real lowest = <real>(-87.0 if real is float else -708.3964185322641)
    return where(x < lowest, <real>0, unless_overflowing(x, value))


cdef inline real exp(real x) noexcept nogil:
    """Within 1.5 ULP. Float64 gives 0 for a result below the normal numbers."""
    if real is float:
        return where(absolute(x) < <real>87, exp_in_range(x), <real>NAN)
    else:
        return saturated(x, exp_in_range(x))


cdef inline real exp_product(real a, real b) noexcept nogil:
    """Within 5 ULP in float32. Float64 rounds the product, and is within 2 ULP for each unit of it."""
    cdef real octave, n, r
    if real is float:
        octave = nearest_octave(a * b)
        n = octave - rounder(a)
        r = mul_add(n, <real>2.1219444005469057e-4, mul_add(a, b, n * <real>-0.693359375))
        return unless_amplified(absolute(a * b), exp_of_parts(octave, r))
    else:
        return exp(a * b)


cdef inline real exp_in_reach(real a, real b) noexcept nogil:
    """Float32 splits b, which a whole row shares, so that its first part and the octaves add up exactly."""
    cdef real coarse = (b + <real>24576) - <real>24576, octave = nearest_octave(a - b), n = octave - rounder(a)
    if real is float:
        a -= mul_add(n, <real>0.693359375, coarse)
        return exp_of_parts(octave, a + mul_add(n, <real>2.1219444005469057e-4, coarse - b))
    else:
        return exp_in_range(a - b)


cdef inline real exp_difference(real a, real b) noexcept nogil:
    """Within 1.5 ULP; in float64, which rounds the difference, for each unit of that."""
    if real is float:
        return saturated(a - where(absolute(b) < <real>8000, b, <real>NAN), exp_in_reach(a, b))
    else:
        return exp(a - b)


cdef inline real expm1(real x) noexcept nogil:
    """Within 3 ULP."""
    cdef real floored = maximum(x, <real>-40), octave = nearest_octave(floored)
    cdef real r = less_octaves(floored, octave - rounder(x)), half = scaled(<real>0.5, octave)
    cdef real value = mul_add(half * growth_rate(r), r, half - <real>0.5)  # Halved, as the scale may be 2^1024.
    return unless_overflowing(x, value + value)


cdef inline real log_of_parts(real octaves, real s) noexcept nogil:
    """octaves·log 2 + 2 atanh(s/2) for abs(s) up to 0.4, from a Chebyshev fit."""
    cdef real z, square, series, odd
    if real is float:
        z = mul_add(s, s, <real>1e-12)  # The addend spares a tiny s an underflow.
        series = mul_add(<real>0.0023406324175959713, z, <real>0.012493400987870384)
        series = mul_add(series, z, <real>0.08333339228222371)
    else:
        z = s * s
        square = z * z
        series = mul_add(<real>4.614162889700961e-06, square, <real>8.87920687262086e-05)
        odd = mul_add(<real>1.8656703231952267e-05, square, <real>0.0004340270053745115)
        series = mul_add(mul_add(series, square, <real>0.0022321428778822243), square, <real>0.08333333333333368)
        series = mul_add(mul_add(odd, square, <real>0.012499999999791567), z, series)
    return mul_add(octaves, <real>0.6931471805599453, mul_add(s * z, series, s))


cdef inline real made_normal(real x) noexcept nogil:
    return x if real is float else where(x < DBL_MIN, x * <real>2.0**54, x)


cdef inline real octaves_gained(real x) noexcept nogil:
    """By `made_normal`."""
    return <real>0 if real is float else where(x < DBL_MIN, <real>54, <real>0)


cdef inline real octaves_apart(real a, real b) noexcept nogil:
    """What to take from the bits of a to bring it within a factor of 1.5 of b."""
    cdef real distance = add_bits(subtract_bits(a, b), subtract_bits(<real>1.5, <real>1))
    return from_bits(bits(distance) & bits(<real>-INFINITY), a)


cdef inline real counted(real step) noexcept nogil:
    """The octaves in a step from `octaves_apart`. AVX2 cannot convert a 64-bit integer directly."""
    if real is float:
        return <real>(<int32_t>bits(step) >> 23)
    else:
        return from_bits(bits(step) >> 52 ^ bits(<real>(2.0**52 + 2048)), step) - <real>(2.0**52 + 2048)


cdef inline real log_reduced(real x, real extra_octaves) noexcept nogil:
    """log(x·2^-extra_octaves) for a normal x."""
    cdef real step = octaves_apart(x, <real>1), moved = subtract_bits(x, step)
    return log_of_parts(counted(step) - extra_octaves, (moved - <real>1) / mul_add(<real>0.5, moved, <real>0.5))


cdef inline real log_normal(real shift, real x, real extra_octaves) noexcept nogil:
    """log((shift + x)·2^-extra_octaves) for a shift of 0 or 1 and a normal sum, whose rounding does not show."""
    cdef real moved = add_bits(shift + x, subtract_bits(<real>1, <real>0.7071067811865476))
    cdef real octaves = exponent_bits(moved, <real>(127 if real is float else 1023) + extra_octaves)
    cdef real step = subtract_bits(from_bits(bits(moved) & bits(<real>INFINITY), x), <real>1)
    cdef real f = subtract_bits(x, step) + mul_add(subtract_bits(<real>2, step), <real>0.5 * shift, <real>-1)
    return log_of_parts(octaves, f / mul_add(<real>0.5, f, <real>1))


cdef inline real log_at_the_ends(real x, real value) noexcept nogil:
    """Float32 counts what is below its normal numbers as 0."""
    cdef bint nothing = x < <real>FLT_MIN if real is float else x == 0
    return where(nothing, <real>-INFINITY, where(x < <real>INFINITY, value, x))


cdef inline real log(real x) noexcept nogil:
    """Within 2.5 ULP, for x of 0 or more."""
    return log_at_the_ends(x, log_reduced(made_normal(x), octaves_gained(x)))


cdef inline real log1p(real x) noexcept nogil:
    """Within 2.5 ULP, for x of -1 or more."""
    return log_at_the_ends(<real>1 + x, log_normal(<real>1, x, <real>0))


cdef inline real log_shifted(real shift, real x) noexcept nogil:
    """Within 2.5 ULP."""
    cdef real total = shift + x, normal = x if real is float else where(total < DBL_MIN, made_normal(total), x)
    return log_at_the_ends(total, log_normal(shift, normal, octaves_gained(total)))


cdef inline real log_ratio(real a, real b) noexcept nogil:
    """Within 2.5 ULP, by one division, for finite a above 0 and finite b of 0 or more.

    The difference of their bits is log2(a/b) to within 0.09, which tells how many octaves to move a towards b.
    """
    cdef real half = subtract_bits(<real>1.5, <real>1)
    cdef real distance = add_bits(subtract_bits(made_normal(a), made_normal(b)), subtract_bits(<real>-1.5, <real>1))
    cdef real octaves = exponent_bits(distance, <real>(256 if real is float else 2048))
    cdef real base = add_bits(fraction_bits(made_normal(b)), <real>1)
    cdef real moved = add_bits(subtract_bits(base, half), fraction_bits(distance)), gap = moved - base
    cdef real s = gap / mul_add(<real>0.5, gap, base)
    if real is float:
        return where(minimum(a, b) >= <real>FLT_MIN, log_of_parts(octaves, s), <real>NAN)
    else:
        return where(b == 0, <real>INFINITY, log_of_parts(octaves + (octaves_gained(b) - octaves_gained(a)), s))
