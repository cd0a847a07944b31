"""Losses over a row of classes or features, in stages that are each a formula of single elements.

`*_peaks` gives two values whose maxima over the row become `first` and `second`. `*_parts` gives up to four whose
sums become `s0` to `s3`. `*_finish` makes the row's loss of these; `*_spread` makes each element's derivatives.
Class indices arrive as one-hot rows. `cap`, `keep` and `smoothing` are -log(eps), 1 - label_smoothing and
label_smoothing, and `width` is the length of a row.
"""

from fastloss.formulas.primitives import (
    INF,
    NAN,
    Pair,
    Parts,
    Real,
    absolute,
    bare_times_log_ratio,
    exp_difference,
    exp_in_reach,
    if_float32,
    log,
    log1p,
    log_ratio,
    maximum,
    minimum,
    sqrt,
    times,
    unless_tiny,
    where,
)


def if_distribution(total: Real, value: Real) -> Real:
    """Decline a row of probabilities that does not sum to about 1."""
    return where(absolute(total - 1) <= 0.05, value, NAN)


def smoothed(y: Real, keep: Real, smoothing: Real, width: Real) -> Real:
    return y * keep + smoothing / width


def cross_entropy_parts(y: Real, p: Real, cap: Real, keep: Real, smoothing: Real, width: Real) -> Parts:
    return times(smoothed(y, keep, smoothing, width), minimum(0 - log(p), cap)), y, p, 0


def divergence_parts(y: Real, p: Real) -> Parts:
    return times(y, log_ratio(y, p)), y, p, 0


def divergence_shortcut_parts(y: Real, p: Real) -> Parts:
    """Decline a class that is all but impossible, unless it has no truth either."""
    least = if_float32(1e-30, 1e-280)
    return bare_times_log_ratio(y, where(p > least, p, where(y == 0, 1, NAN))), y, p, 0


def distributions_finish(s0: Real, s1: Real, s2: Real) -> Real:
    return if_distribution(s1, if_distribution(s2, s0))


def labelled_parts(y: Real, p: Real) -> Parts:
    return p, 0, 0, 0


def labelled_finish(first: Real, s0: Real, cap: Real) -> Real:
    """`first` is the probability of the true class."""
    return if_distribution(s0, minimum(0 - log(first), cap))


def softmax_peaks(y: Real, z: Real) -> Pair:
    return z, 0


def below_peak(z: Real, first: Real) -> Pair:
    """exp(z - peak) and peak - z, both 0 at the peak. Counting the peaks apart keeps the digits of a tiny loss."""
    return where(z == first, 0, exp_difference(z, first)), where(z == first, 0, first - z)


def softmax_parts(y: Real, z: Real, first: Real, keep: Real, smoothing: Real, width: Real) -> Parts:
    share, gap = below_peak(z, first)
    return times(smoothed(y, keep, smoothing, width), gap), y, share, where(z == first, 1, 0)


def softmax_divergence_parts(y: Real, z: Real, first: Real) -> Parts:
    share, gap = below_peak(z, first)
    return times(y, log(y) + gap), y, share, where(z == first, 1, 0)


def softmax_finish(first: Real, s0: Real, s1: Real, s2: Real, s3: Real, keep: Real, smoothing: Real) -> Real:
    value = unless_tiny(s0 + (s1 * keep + smoothing) * log1p(s2 + (s3 - 1)))
    return if_distribution(s1, where(first == -INF, INF, value))


def softmax_spread(
    y: Real, z: Real, first: Real, s1: Real, s2: Real, s3: Real, keep: Real, smoothing: Real, width: Real
) -> Pair:
    share, _ = below_peak(z, first)
    scale = 1 / (s2 + s3)
    p = where(z == first, 1, share) * scale
    complement = where(z == first, s2 + (s3 - 1), s2 + s3 - share) * scale
    others = (s1 - y) * keep + smoothing * ((width - 1) / width)
    return p * others - complement * smoothed(y, keep, smoothing, width), (s1 * keep + smoothing) * p * complement


def labelled_softmax_parts(y: Real, z: Real, first: Real) -> Parts:
    """`first` is the logit of the true class, so no pass is spent on the maximum."""
    return where(y == 0, exp_in_reach(minimum(maximum(z, first - 80), first + 80), first), 0), 0, 0, 0


def labelled_softmax_finish(first: Real, s0: Real, width: Real) -> Real:
    """Decline a sum in which a logit that was clipped could show."""
    return where((absolute(first) < 8000) & (s0 > 1e-20 * width) & (s0 < 1e34), log1p(s0), NAN)


def margin_peaks(y: Real, p: Real) -> Pair:
    return where(y == 0, -INF, p), where(y == 0, p, -INF)


def margin_finish(first: Real, second: Real) -> Real:
    lead = second - first
    # Knuth's two-sum: next to the kink, the rounding of the difference is all that is left.
    moved = lead - second
    rounding = (second - (lead - moved)) - (first + moved)
    return where(first == second, 1, maximum((1 + lead) + where(absolute(lead) < 2, rounding, 0), 0))


def cosine_parts(y: Real, p: Real) -> Parts:
    return y * p, y * y, p * p, 0


def cosine_finish(s0: Real, s1: Real, s2: Real) -> Real:
    return where((s1 == 0) | (s2 == 0), 1, minimum(maximum(1 - s0 / sqrt(s1 * s2), 0), 2))


def cosine_shortcut_finish(s0: Real, s1: Real, s2: Real) -> Real:
    return where((minimum(s1, s2) > 1e-18) & (maximum(s1, s2) < 1e18), cosine_finish(s0, s1, s2), NAN)


def magnitude_peaks(y: Real, p: Real) -> Pair:
    return absolute(y), absolute(p)


def scaled_cosine_parts(y: Real, p: Real, first: Real, second: Real) -> Parts:
    return cosine_parts(where(first == 0, 0, y / first), where(second == 0, 0, p / second))
