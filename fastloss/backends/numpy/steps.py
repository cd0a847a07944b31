"""What programs are made of, besides ufuncs. A step takes last an array that it may fill, which may be an argument.

A check that fails raises FloatingPointError. Arrays with an axis of classes have it first.
"""

import functools
import math
from typing import Any

import numpy as np

from fastloss.backends.numpy import sums as numpy_sums
from fastloss.backends.numpy.tasks import SMALL
from fastloss.inputs.columns import Array

Out = Array | None

_BITS: dict[int, np.dtype[Any]] = {4: np.dtype(np.uint32), 8: np.dtype(np.uint64)}
_SIGN = {size: np.array(1 << (8 * size - 1), bits) for size, bits in _BITS.items()}


def copy(x: Array, dtype: np.dtype[Any], out: Out) -> Array:
    if out is None:
        return x.astype(dtype)
    out[...] = x
    return out


@functools.cache
def _halves(dtype: np.dtype[Any]) -> Array:
    return np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(dtype)


def widened(x: Array, dtype: np.dtype[Any], out: Out) -> Any:
    """Float16 by a table, since NumPy converts it bit by bit."""
    if x.flags.fnc:  # `take` would change the order
        return widened(x.T, dtype, None).T
    return _halves(dtype).take(x.view(np.uint16), None, out, "wrap")


def store(x: Array, target: Array, out: Array) -> Array:
    """`out` is the target."""
    return copy(x, target.dtype, out)


def filled(like: Array, value: float, out: Out) -> Array:
    return np.full_like(like, value)


def transposed(x: Array, dtype: np.dtype[Any], out: Out) -> Array:
    """With each class's values together, since NumPy is slow along a short axis."""
    return copy(x, dtype, np.empty(x.shape, dtype) if out is None else out)


def maximum(a: Array, b: Array, out: Out) -> Any:
    """Against one number, NumPy clips four times as fast."""
    return np.maximum(a, b, out=out) if b.ndim or a.size <= SMALL else a.clip(b, math.inf, out)


def minimum(a: Array, b: Array, out: Out) -> Any:
    return np.minimum(a, b, out=out) if b.ndim or a.size <= SMALL else a.clip(-math.inf, b, out)


def with_sign(size: Array, sign: Array, out: Out) -> Any:
    """`np.copysign`, which is not vectorised, for a size whose own sign bit is clear."""
    if sign.size <= SMALL:
        return np.copysign(size, sign, out)
    bits = _BITS[sign.itemsize]
    out = np.empty_like(sign) if out is None else out
    np.bitwise_or(sign.view(bits) & _SIGN[sign.itemsize], size.view(bits), out.view(bits))
    return out


def select(condition: Array, a: Array, b: Array, out: Out) -> Array:
    """`np.where`, which branches on each element. A long, mixed condition is many times quicker to apply to bits."""
    if out is None:
        if condition.size <= SMALL:
            return np.where(condition, a, b)
        out = np.empty_like(max(condition, a, b, key=np.ndim), a.dtype)
    count, bits = np.count_nonzero(condition), _BITS[a.itemsize]
    if count in (0, condition.size):
        out[...] = a if count else b
    elif not a.ndim and count < condition.size // 50:
        out[...] = b
        np.copyto(out, a, where=condition)
    elif not b.ndim and not b.view(bits):
        np.multiply(a.view(bits), condition, out.view(bits), dtype=bits)
    else:
        change = np.bitwise_xor(a.view(bits), b.view(bits), np.empty_like(out, bits))
        np.bitwise_xor(np.multiply(change, condition, change), b.view(bits), out.view(bits))
    return out


# Checks


def _least(x: Array) -> Any:
    """`argmin` starts sooner, but copies an array that is read-only."""
    return x.item(x.argmin()) if x.size <= SMALL else float(np.minimum.reduce(x, None))


def _most(x: Array) -> Any:
    return x.item(x.argmax()) if x.size <= SMALL else float(np.maximum.reduce(x, None))


def check_all(condition: Array, out: None = None) -> None:
    if not (condition.item(condition.argmin()) if condition.flags.c_contiguous else condition.all()):
        raise FloatingPointError


def check_finite(x: Array | float, out: None) -> None:
    if not isinstance(x, float):
        check_all(np.isfinite(x))
    elif not math.isfinite(x):
        raise FloatingPointError


def check_range(x: Array, low: float, high: float, out: None) -> None:
    """It always refuses NaN."""
    if low == 0 and high < math.inf and x.size > SMALL:  # as bits, negative numbers are the largest
        top = float(np.maximum.reduce(x.view(_BITS[x.itemsize]), None).view(x.dtype))
        if 0 < top <= high:
            return
    if low > -math.inf and not _least(x) >= low:
        raise FloatingPointError
    if (high < math.inf or low == -math.inf) and not _most(x) <= high:
        raise FloatingPointError


def check_mean(total: Any, weight: Any, floor: float, out: None) -> None:
    if not (total >= floor * weight if isinstance(total, float) else np.all(total >= floor * weight)):
        raise FloatingPointError


# Sums, in float64


def along(x: Array, axes: tuple[int, ...], out: Out) -> Any:
    return numpy_sums.along(x, axes)


def dot(a: Array, b: Array, out: None) -> float:
    return numpy_sums.dot(a, b)


def logs_along(x: Array, axes: tuple[int, ...], less_one: bool, out: None) -> Any:
    """The sum of the logarithms of factors, or of factors given `less_one`. Along a long last axis, eight share one."""
    log, length = np.log1p if less_one else np.log, x.shape[-1]
    if length < 256 or x.ndim - 1 not in axes:
        return numpy_sums.along(log(x), axes)
    even = length - length % 8
    products = x[..., :even].reshape(*x.shape[:-1], 8, -1)
    if less_one:
        for half in 4, 2, 1:
            first, second = products[..., :half, :], products[..., half:, :]
            products = first + 1
            products *= second
            products += first
        products = products[..., 0, :]
    else:
        products = np.multiply.reduce(products, -2)
        check_range(products, 1e-290, math.inf, None)  # only float32 reports underflow
    sums = numpy_sums.along(log(products, products), axes)
    return sums if even == length else sums + numpy_sums.along(log(x[..., even:]), axes)


def plus(total: Any, other: Any, out: None) -> Any:
    return total + other


def scaled(total: Any, factor: float, out: None) -> Any:
    return total * factor + 0.0  # not -0


def length(x: Array, axes: tuple[int, ...], out: None) -> int:
    """The number of terms in a sum, with the axes counted from the last."""
    return x.shape[axes[0]] if len(axes) == 1 else math.prod([x.shape[axis] for axis in axes])


def count(mask: Array, out: None) -> int:
    return int(np.count_nonzero(mask))


# Rows


def peak(x: Array, out: Out) -> Any:
    return np.maximum.reduce(x, out=out)


def one_hot(labels: Array, like: Array, out: Out) -> Any:
    classes = np.arange(len(like), dtype=labels.dtype).reshape(-1, *(1,) * labels.ndim)
    return np.equal(classes, labels, np.empty_like(like, bool) if out is None else out)


def _rows(x: Array) -> Array:
    return x.transpose(*range(1, x.ndim), 0)


def _positions(labels: Array, x: Array) -> Any:
    return np.arange(0, x.size, len(x)).reshape(labels.shape) + labels.astype(np.intp)


def pick(labels: Array, x: Array, out: Out) -> Any:
    """Each row's value for its label."""
    return _rows(x).take(_positions(labels, x))


def odds_against(labels: Array, logits: Array, out: Out) -> Any:
    """The sum of exp(logit - the label's logit) over the other classes, with no pass spent on the differences."""
    with np.errstate(under="ignore"):
        shares = np.exp(_rows(logits), order="C")
        positions = _positions(labels, logits)
        own = shares.take(positions)
        shares.put(positions, 0)
        others = numpy_sums.along(shares, (labels.ndim,))
    tiny = 1e-25 if logits.itemsize == 4 else 1e-280  # far above all that underflowed
    check_range(own, tiny, 1 / tiny * 1e12, None)
    check_range(others, tiny, math.inf, None)
    return others / own
