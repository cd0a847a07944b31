"""The bounds that vector_math.pxi and quick_math.pxi state, and what their functions do at the ends of their ranges."""

import functools
import importlib
import math

import numpy as np
import pytest
from mpmath import mp, mpf

import fastloss as fl
from tests.support.table import each_precision

INF, NAN = math.inf, math.nan


@pytest.fixture(params=[name for name in fl.info()["backends"] if name != "numpy"])
def apply(request):
    """Applies a primitive of each compiled backend to arrays."""
    probe = importlib.import_module(f"fastloss.kernels.{request.param}").probe

    def applied(name, dtype, *arguments):
        rows = np.array(np.broadcast_arrays(*arguments), dtype).T.tolist()
        return np.array([probe(name, dtype == "float32", *row) for row in rows])

    return applied


class Draw:
    """Arguments of one precision. Each range is sampled evenly, by magnitude, and at both its ends."""

    def __init__(self, dtype, count):
        self.rng, self.dtype, self.count, self.narrow = np.random.default_rng(0), dtype, count, dtype == "float32"
        limits = np.finfo(dtype)
        self.tiny, self.huge, self.eps = float(limits.tiny), float(limits.max), float(limits.eps)
        self.least = self.tiny if self.narrow else float(limits.smallest_subnormal)
        self.reach = 86.99 if self.narrow else 599.9

    def between(self, low, high):
        return np.append([low, high], self.rng.uniform(low, high, self.count)).astype(self.dtype)

    def sizes(self, low, high):
        inner = np.exp(self.rng.uniform(math.log(low), math.log(high), self.count))
        return np.append([low, high], inner.clip(low, high)).astype(self.dtype)

    def mixed(self, first, *others):
        values = np.choose(self.rng.integers(1 + len(others), size=len(first)), [first, *others])
        return np.append(first[:2], values[2:])

    def exponents(self, low, high):
        return self.mixed(self.between(low, high), self.between(-1.1, 1.1), self.sizes(1e-30, 1), -self.sizes(1e-30, 1))

    def positives(self, low):
        return self.mixed(self.sizes(low, self.huge), self.between(0.4, 2.5), 1 + self.exponents(-0.1, 0.1) / 100)

    def above_minus_one(self):
        wide = self.sizes(1e-30, self.huge / 4)
        return self.mixed(wide, self.between(-0.99, 2), -self.sizes(1e-30, 0.5), self.sizes(self.eps, 1) - 1)

    def pairs(self, low, high):
        b = self.sizes(low, high)
        with np.errstate(over="ignore"):
            near = (b * self.between(0.4, 2.5)).clip(low, high), (b * (1 - self.sizes(self.eps, 0.1))).clip(low, high)
        return self.mixed(self.sizes(low, high)[::-1], *near), b

    def multipliers(self):
        """A number from -4 to 4, as a head and a tail."""
        return np.round(self.between(-4, 4) * 1024) / 1024, self.between(0, 2**-11)


def shifted(draw):
    shift = np.round(draw.between(0, 1))
    return shift, np.where(shift, draw.above_minus_one(), draw.positives(draw.least))


def with_difference(draw):
    a, b = draw.pairs(2 * draw.tiny, draw.huge / 2)
    return a, b, a - b


def difference(draw):
    b = draw.between(-7000, 7000) * draw.sizes(1e-5, 1)
    return b - draw.between(0, 86), b


def shares(draw):
    return [draw.mixed(draw.between(0.001, 0.999), draw.sizes(draw.tiny, 0.5), 1 - draw.sizes(draw.eps, 0.5))]


def multiple(draw):
    return -draw.sizes(1e-3, 20), -draw.between(0, 0.7), *draw.multipliers()


# The bounds in ULP for float32 and float64, the exact function, and its arguments.
# fmt: off
SWEEPS = {
    "exp": (1.5, 1.5, mp.exp, lambda d: [d.exponents(*((-86.99, 86.99) if d.narrow else (-708.39, 709.78)))]),
    "exp_product": (5, 2, lambda a, b: mp.exp(a * b), lambda d: [d.between(-0.5, 0.5), d.between(-9.9, 9.9)]),
    "exp_difference": (1.5, 1.5, lambda a, b: mp.exp(a - b), difference),
    "expm1": (3, 3, mp.expm1, lambda d: [d.exponents(-1000, 88 if d.narrow else 709.78)]),
    "log": (2.5, 2.5, mp.log, lambda d: [d.positives(d.least)]),
    "log1p": (2.5, 2.5, mp.log1p, lambda d: [d.mixed(d.sizes(1e-30, d.huge), d.above_minus_one())]),
    "log_shifted": (2.5, 2.5, lambda shift, x: mp.log1p(x) if shift else mp.log(x), shifted),
    "log_ratio": (2.5, 2.5, lambda a, b: mp.log(a / b), lambda d: d.pairs(d.least, d.huge)),
    "quick_exp": (1.5, 1.5, mp.exp, lambda d: [d.exponents(-d.reach, d.reach)]),
    "decay": (1.5, 1.5, lambda x: mp.exp(-abs(x)), lambda d: [d.exponents(-d.reach, d.reach if d.narrow else 708.39)]),
    "bare_expm1": (3, 3, mp.expm1, lambda d: [d.exponents(*((-87, 87) if d.narrow else (-709, 709)))]),
    "bare_log": (2.5, 2.5, mp.log, lambda d: [d.positives(d.tiny)]),
    "bare_log1p": (3, 3, mp.log1p, lambda d: [d.above_minus_one()]),
    "bare_log_ratio": (2.5, 2.5, lambda a, b, _: mp.log(a / b), with_difference),
    "bare_times_log_ratio": (3, 3, lambda a, b: a * mp.log(a / b), lambda d: d.pairs(1e-30, 1e30)),
    "log1p_of_fraction": (2, 2, mp.log1p, lambda d: [d.mixed(d.between(-0.5, 1), d.sizes(d.tiny, 1))]),
    "quick_exp_multiple": (6.5, 3, lambda a, b, head, tail: mp.exp((head + tail) * (a + b)), multiple),
    "quick_power": (6, 3.5, lambda x, head, tail: x ** (head + tail), lambda d: [d.sizes(1e-9, 1e9), *d.multipliers()]),
    "bare_inverse_sqrt": (2.5, 2.5, lambda x: 1 / mp.sqrt(x), lambda d: [d.positives(d.tiny)]),
    "log_share": (2.5, 2.5, mp.log, shares),
    "log_rest": (2.5, 2.5, lambda p: mp.log1p(-p), shares),
}
# fmt: on


@functools.cache
def reference(name, dtype, count):
    """Arguments, and their exact results as a rounded part and the rest."""
    *_, function, arguments_from = SWEEPS[name]
    arguments = np.array(arguments_from(Draw(dtype, count)), dtype)
    with mp.workprec(120):
        exact = [function(*map(mpf, row)) for row in arguments.T.tolist()]
        return arguments, np.array([float(x) for x in exact]), np.array([float(x - float(x)) for x in exact])


def errors_in_ulp(apply, name, dtype, count):
    arguments, rounded, rest = reference(name, dtype, count)
    unit = np.spacing(np.abs(rounded).astype(dtype).clip(0, np.finfo(dtype).max * 0.75))
    errors = np.abs(apply(name, dtype, *arguments) - rounded - rest) / unit
    if dtype == "float64" and name in ("exp_product", "exp_difference", "quick_exp_multiple", "quick_power"):
        errors /= np.maximum(1, np.abs(np.log(rounded)))  # their bounds are for each unit of the exponent
    return errors


@pytest.mark.parametrize("count", [2000, pytest.param(100_000, marks=pytest.mark.thorough)])
@pytest.mark.parametrize("name", SWEEPS)
@each_precision
def test_the_stated_bound_holds(apply, name, dtype, count):
    assert errors_in_ulp(apply, name, dtype, count).max() <= SWEEPS[name][dtype == "float64"]


@each_precision
def test_a_rough_ratio_is_close_and_exact_for_powers_of_two(apply, dtype):
    a, b = Draw(dtype, 2000).pairs(1e-15, 1e15)
    assert apply("rough_ratio", dtype, a, b) == pytest.approx(a / b, rel=0.13, abs=0)
    assert (apply("rough_ratio", dtype, a, 2 * a) == 0.5).all()


# A function, its arguments, and its results in float32 and float64. NaN declines.
ENDS = [
    ("exp", [0], 1, 1),
    ("exp", [-INF], NAN, 0),
    ("exp", [-709], NAN, 0),
    ("exp", [710], NAN, INF),
    ("exp", [INF], NAN, INF),
    ("exp", [NAN], NAN, NAN),
    ("exp_product", [2, -400], NAN, 0),
    ("exp_difference", [-INF, 3], 0, 0),
    ("exp_difference", [-800, 3], 0, 0),
    ("exp_difference", [9000, 9000], NAN, 1),
    ("exp_difference", [NAN, 3], NAN, NAN),
    ("expm1", [0], 0, 0),
    ("expm1", [-INF], -1, -1),
    ("expm1", [710], INF, INF),
    ("expm1", [NAN], NAN, NAN),
    ("log", [0], -INF, -INF),
    ("log", [-0.0], -INF, -INF),
    ("log", [1], 0, 0),
    ("log", [INF], INF, INF),
    ("log", [NAN], NAN, NAN),
    ("log1p", [-1], -INF, -INF),
    ("log1p", [0], 0, 0),
    ("log1p", [INF], INF, INF),
    ("log1p", [NAN], NAN, NAN),
    ("log_shifted", [0, 0], -INF, -INF),
    ("log_shifted", [1, -1], -INF, -INF),
    ("log_ratio", [3, 3], 0, 0),
    ("log_ratio", [3, 0], NAN, INF),
    ("log_ratio", [1e-40, 1e-40], NAN, 0),
    ("quick_exp", [-600], NAN, NAN),
    ("quick_exp", [600], NAN, NAN),
    ("quick_exp", [NAN], NAN, NAN),
    ("decay", [709], NAN, 0),
    ("decay", [-INF], NAN, 0),
    ("decay", [NAN], NAN, NAN),
    ("bare_times_log_ratio", [0, 3], 0, 0),
    ("bare_times_log_ratio", [-0.0, 3], 0, 0),
    ("quick_power", [0, 1, 0], NAN, NAN),
    ("quick_power", [0.3, 0, 0], 1, 1),
]


@pytest.mark.parametrize(("name", "arguments", "narrow", "wide"), ENDS)
def test_the_ends_of_a_range(apply, name, arguments, narrow, wide):
    results = [apply(name, dtype, *np.c_[arguments])[0] for dtype in ("float32", "float64")]
    np.testing.assert_array_equal(results, [narrow, wide])


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("exp", [87]), ("exp", [-87]), ("decay", [87]), ("exp_product", [2, 2.5]), ("quick_power", [1e-10, 4, 0])],
)
def test_float32_declines_what_it_would_get_wrong(apply, name, arguments):
    assert np.isnan(apply(name, "float32", *np.c_[arguments]))
    assert np.isfinite(apply(name, "float64", *np.c_[arguments]))
