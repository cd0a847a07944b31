# Vector maths for ordinary arguments only, at about two thirds of the operations.
#
# Outside its range a `bare_*` function gives a plausible wrong number, so its caller must rule that out. The
# `quick_*` ones give NaN there. The bounds are measured like those of vector_math.pxi.

cdef inline real if_float32(real narrow, real wide) noexcept nogil:
    return narrow if real is float else wide


cdef inline real in_reach(real exponent, real value) noexcept nogil:
    return where(absolute(exponent) < if_float32(<real>87, <real>600), value, <real>NAN)


cdef inline real quick_exp(real x) noexcept nogil:
    """Within 1.5 ULP."""
    return in_reach(x, exp_in_range(x))


cdef inline real decay(real x) noexcept nogil:
    """Within 1.5 ULP. At float64's cap the scale comes out as 0, which saves a comparison."""
    cdef real exponent, octave, r
    if real is float:
        return in_reach(x, exp_in_range(negated_size(x)))
    else:
        exponent = -minimum(absolute(x), <real>709)
        octave = nearest_octave(exponent)
        r = less_octaves(exponent, octave - rounder(x))
        return mul_add(growth_rate(r), r, <real>1) * scaled(<real>1, octave)


cdef inline real bare_expm1(real x) noexcept nogil:
    """Within 3 ULP, for abs(x) up to 87 in float32 and 709 in float64."""
    cdef real octave = nearest_octave(x)
    cdef real r = less_octaves(x, octave - rounder(x)), scale = scaled(<real>1, octave)
    return mul_add(growth_rate(r), r * scale, scale - <real>1)


cdef inline real bare_log(real x) noexcept nogil:
    """Within 2.5 ULP, for a normal x above 0."""
    return log_reduced(x, <real>0)


cdef inline real bare_times_log_ratio(real a, real b) noexcept nogil:
    """Within 3 ULP, for normal a and b above 0. A smaller a, such as 0, is multiplied by some finite number."""
    cdef real step = octaves_apart(a, b), gap = subtract_bits(a, step) - b
    return a * log_of_parts(counted(step), gap / mul_add(<real>0.5, gap, b))


cdef inline real bare_log_ratio(real a, real b, real difference) noexcept nogil:
    """Within 2.5 ULP, for normal a and b above 0, given a - b as it was before they were rounded."""
    cdef real step = octaves_apart(a, b), octaves = counted(step)
    cdef real gap = where(octaves == 0, difference, subtract_bits(a, step) - b)
    return log_of_parts(octaves, gap / mul_add(<real>0.5, gap, b))


cdef inline real bare_log_distance(real a, real b, real difference) noexcept nogil:
    return absolute(bare_log_ratio(a, b, difference))


cdef inline real bare_log1p(real x) noexcept nogil:
    """Within 3 ULP, for x above -1 and below 2^127 or 2^1023."""
    return bare_log_ratio(<real>1 + x, <real>1, x)


cdef inline real log1p_of_fraction(real x) noexcept nogil:
    """Within 2 ULP, for x from -1/2 to 1. A longer series than `log_of_parts` has takes the place of the octaves."""
    cdef real s = x / mul_add(<real>0.5, x, <real>1), z, series
    if real is float:
        z = mul_add(s, s, <real>1e-12)
        series = mul_add(<real>0.0005244433207587594, z, <real>0.00220598592228971)
        series = mul_add(mul_add(series, z, <real>0.01250236270153479), z, <real>0.08333330042087404)
    else:
        z = s * s
        series = mul_add(<real>7.707617574673917e-08, z, <real>1.678607651926927e-07)
        series = mul_add(mul_add(series, z, <real>9.156091926264143e-07), z, <real>4.0631543608565264e-06)
        series = mul_add(mul_add(series, z, <real>1.8781213458201468e-05), z, <real>8.877826873111747e-05)
        series = mul_add(mul_add(series, z, <real>0.00043402778744976297), z, <real>0.0022321428568053718)
        series = mul_add(mul_add(series, z, <real>0.012500000000004558), z, <real>0.08333333333333333)
    return mul_add(s * z, series, s)


cdef inline real log_share(real p) noexcept nogil:
    """Within 2.5 ULP, for p from 0 to 1. With `log_rest` it takes the logarithms of the smaller share and the other."""
    return where(p < <real>0.5, log(minimum(p, <real>1 - p)), log1p_of_fraction(-minimum(p, <real>1 - p)))


cdef inline real log_rest(real p) noexcept nogil:
    """Within 2.5 ULP."""
    return where(p < <real>0.5, log1p_of_fraction(-minimum(p, <real>1 - p)), log(minimum(p, <real>1 - p)))


cdef inline real quick_exp_multiple(real large, real small, real head, real tail) noexcept nogil:
    """For a multiplier within ±4 and abs(small) up to 0.7: within 6.5 ULP, or in float64 3 for each unit of exponent.

    Float32 keeps that over its whole range, since `head` times the first bits of `large` is exact.
    """
    cdef real coarse, whole, rest, octave, n
    if real is float:
        coarse = (large + <real>98304) - <real>98304
        whole, rest = head * coarse, mul_add(head + tail, (large - coarse) + small, tail * coarse)
        octave = nearest_octave(whole + rest)
        n = octave - rounder(large)
        return in_reach(whole + rest, exp_of_parts(octave, less_octaves(whole, n) + rest))
    else:
        return quick_exp((head + tail) * (large + small))


cdef inline real quick_power(real x, real head, real tail) noexcept nogil:
    """For a power within ±4: within 6 ULP, or in float64 3.5 for each unit of the result's logarithm."""
    cdef real step = octaves_apart(x, <real>1), octaves = counted(step), value
    cdef real small = mul_add(octaves, <real>-2.1219444005469057e-4, bare_log(subtract_bits(x, step)))
    if real is float:
        value = quick_exp_multiple(octaves * <real>0.693359375, small, head, tail)
    else:
        value = quick_exp((head + tail) * bare_log(x))
    return where(x >= smallest_normal(x), value, <real>NAN)


cdef inline real halved_bits(real x) noexcept nogil:
    return from_bits(bits(x) >> 1, x)


cdef inline real bare_inverse_sqrt(real x) noexcept nogil:
    """Within 2.5 ULP, for a normal x above 0, by products alone: the divider is free to work on something else.

    Halving the bits gives it to within 4%. A Chebyshev fit corrects that, and float64 takes one step more.
    """
    cdef real inverse = subtract_bits(add_bits(<real>0.966225, halved_bits(<real>1)), halved_bits(x))
    cdef real miss = mul_add(-(x * inverse), inverse, <real>1), gain
    gain = mul_add(mul_add(<real>0.27389647454868205, miss, <real>0.31394189016386737), miss, <real>0.37500148186416277)
    inverse *= mul_add(mul_add(gain, miss, <real>0.4999983146994888), miss, <real>1)
    if real is double:
        miss = mul_add(-(x * inverse), inverse, <real>1)
        inverse = mul_add(inverse * miss, mul_add(<real>0.375, miss, <real>0.5), inverse)
    return inverse


cdef inline real rough_ratio(real a, real b) noexcept nogil:
    """Within 13%, for a normal ratio of normal numbers above 0, and exact where it is a power of 2."""
    return subtract_bits(add_bits(a, <real>1), b)
