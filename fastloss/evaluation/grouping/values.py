"""Each key value as bytes, the same from every container, and those bytes as values again.

Text is UTF-8. Every other kind is a count (of days or nanoseconds, for the temporal kinds), in 8 little-endian
bytes where it fits and in 16 or more where it does not. A number that is not whole is a tagged float64.
"""

import datetime
import numbers
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastloss.backends.moments_keys import Spans
from fastloss.evaluation.columns import Column

TEXT, NUMBER, BOOLEAN, DATE, DURATION = "text", "numbers", "booleans", "dates", "durations"
TIME, ZONED_TIME = "times without a time zone", "times with a time zone"
KINDS = (TEXT, NUMBER, BOOLEAN, DATE, DURATION, TIME, ZONED_TIME)

NULL = b"\xff\xfenull"  # Not UTF-8, and not the length of any number.
_FRACTION = struct.Struct("<xd")
_SORTED_BYTES = 40  # Keys that are alike for longer than this are compared as strings.
_EPOCH = datetime.datetime(1970, 1, 1)
_MICROSECOND = datetime.timedelta(microseconds=1)
_NANOSECONDS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9, "m": 60 * 10**9, "h": 3600 * 10**9}
_NANOSECONDS |= {"D": 24 * _NANOSECONDS["h"], "W": 168 * _NANOSECONDS["h"]}


def common_kind(first: str | None, second: str | None) -> str | None:
    """The kind of a column with keys of both kinds. None is the kind of nulls alone."""
    if first and second and first != second:
        raise TypeError(f"mixes {first} with {second}")
    return first or second


def encode(values: Sequence[Any]) -> tuple[str | None, Spans]:
    """The kind of these Python or NumPy values, and their bytes."""
    kind, keys = None, []
    for value in values:
        own_kind, key = (TEXT, value.encode("utf-8", "surrogatepass")) if isinstance(value, str) else _encode(value)
        if own_kind != kind:
            kind = common_kind(kind, own_kind)
        keys.append(key)
    return kind, Spans.of(keys)


def _encode(value: Any) -> tuple[str | None, bytes]:
    type_name = type(value).__name__
    if value is None or type_name in ("NAType", "NaTType", "MaskedConstant"):
        return None, NULL
    if isinstance(value, bytes):
        try:
            return TEXT, value.decode().encode()
        except UnicodeDecodeError:
            raise ValueError(f"holds bytes that are not UTF-8 text: {value[:40]!r}") from None
    if isinstance(value, bool | np.bool_):
        return BOOLEAN, _count(int(value))
    if isinstance(value, np.datetime64 | np.timedelta64):
        return _encode_numpy_time(value)
    if isinstance(value, numbers.Integral):
        return NUMBER, _count(int(value))
    if isinstance(value, numbers.Real) or type_name == "Decimal":
        if value != value:
            return None, NULL
        whole = abs(value) != float("inf") and value == int(value)
        return NUMBER, _count(int(value)) if whole else _FRACTION.pack(value)
    if isinstance(value, datetime.datetime):
        zoned = value.utcoffset() is not None
        epoch = _EPOCH.replace(tzinfo=datetime.UTC) if zoned else _EPOCH
        return ZONED_TIME if zoned else TIME, _count(_nanoseconds(value - epoch))
    if isinstance(value, datetime.date):
        return DATE, _count((value - _EPOCH.date()).days)
    if isinstance(value, datetime.timedelta):
        return DURATION, _count(_nanoseconds(value))
    if type_name in ("Interval", "Period", "UUID", "time"):  # Their text names them exactly.
        return TEXT, str(value).encode()
    raise TypeError(f"holds a value of type {type_name}, but keys are numbers, text, booleans, dates or times")


def _encode_numpy_time(value: Any) -> tuple[str | None, bytes]:
    if np.isnat(value):
        return None, NULL
    unit, step = np.datetime_data(value.dtype)
    instant = isinstance(value, np.datetime64)
    if instant and unit in ("Y", "M", "W", "D"):
        return DATE, _count(int(value.astype("M8[D]").astype(np.int64)))
    if unit not in _NANOSECONDS:
        raise TypeError(f"has the dtype {value.dtype}, which is no whole number of nanoseconds")
    return TIME if instant else DURATION, _count(int(value.astype(np.int64)) * step * _NANOSECONDS[unit])


def _nanoseconds(span: datetime.timedelta) -> int:
    return span // _MICROSECOND * 1000 + int(getattr(span, "nanoseconds", 0))  # pandas has nanoseconds.


def _count(count: int) -> bytes:
    size = 8 if -(2**63) <= count < 2**63 else max(16, count.bit_length() // 8 + 1)
    return count.to_bytes(size, "little", signed=True)


def well_formed(kind: Any, keys: Spans) -> bool:
    """Whether `encode` could have made these keys for this kind."""
    if kind == TEXT:
        return True
    lengths = keys.stops - keys.starts
    others = keys.take(np.flatnonzero((lengths != 8) | (kind not in KINDS))).to_list()
    if not all(
        key == NULL or (kind in KINDS and (len(key) >= 16 or (kind, len(key)) == (NUMBER, 9))) for key in others
    ):
        return False
    if kind != NUMBER:
        decode(kind, keys)  # A time can be out of range.
    return True


def decode(kind: str | None, keys: Spans) -> tuple[Column, NDArray[np.intp]]:
    """The values of keys that lie end to end, and the order that sorts them, with null last."""
    lengths = keys.stops - keys.starts
    null = lengths == len(NULL)
    for at, byte in enumerate(NULL):
        null[null] = keys.data[keys.starts[null] + at] == byte
    if kind == TEXT:
        values = _texts(keys)
        values[null] = ""
        order = _text_order(keys, values)
    else:
        if (lengths == 8).all():
            values = _typed(kind, keys.data.view("<i8"))
        else:
            values = _typed(kind, _narrowest([0 if key == NULL else _number(kind, key) for key in keys.to_list()]))
        order = np.argsort(values)
    if kind == NUMBER and values.dtype.kind == "f":
        values[null] = np.nan
    return Column(values, null), np.concatenate([order[~null[order]], np.flatnonzero(null)])


def _texts(keys: Spans) -> NDArray[np.object_]:
    if keys.data.all():  # Then a zero byte can part them, and all are decoded at once.
        texts = np.insert(keys.data, keys.starts[1:], 0).tobytes().decode("utf-8", "backslashreplace").split("\0")
    else:
        texts = [key.decode("utf-8", "backslashreplace") for key in keys.to_list()]
    return np.array(texts, dtype=object)


def _text_order(keys: Spans, texts: NDArray[np.object_]) -> NDArray[np.intp]:
    """UTF-8 sorts as its code points do, and integers sort far faster than strings.

    So each round sorts by the rank so far, which takes under 24 bits, and the next five bytes.
    """
    padded = np.concatenate([keys.data, np.zeros(8, np.uint8)])
    words = np.ndarray(len(keys.data) + 1, ">u8", padded, strides=(1,))  # One for each byte, from that byte on.
    ranks = np.zeros(len(texts), np.uint64)
    for skipped in range(0, _SORTED_BYTES, 5):
        starts = np.minimum(keys.starts + skipped, keys.stops)
        beyond = (8 * np.maximum(5 - (keys.stops - starts), 0)).astype(np.uint64)
        ranks = ranks << 40 | words[starts] >> 24 >> beyond << beyond
        order = np.argsort(ranks)
        rises = np.diff(ranks[order]) != 0
        if rises.all():
            return order
        ranks[order] = np.concatenate([[0], np.cumsum(rises)])
    return order[np.argsort(texts[order], kind="stable")]


def _number(kind: str | None, key: bytes) -> int | float:
    if kind == NUMBER and len(key) == _FRACTION.size:
        return float(_FRACTION.unpack(key)[0])
    return int.from_bytes(key, "little", signed=True)


def _narrowest(counts: list[int | float]) -> NDArray[Any]:
    """The numbers in a NumPy dtype that holds them all exactly, or else as objects."""
    low, high = min(counts), max(counts)
    if float in map(type, counts):
        exact = all(isinstance(count, float) or abs(count) <= 2**53 for count in counts)
        return np.array(counts, dtype=np.float64 if exact else object)
    if low >= -(2**63) and high < 2**63:
        return np.array(counts, dtype=np.int64)
    return np.array(counts, dtype=np.uint64 if low >= 0 and high < 2**64 else object)


def _typed(kind: str | None, counts: NDArray[Any]) -> NDArray[Any]:
    if kind == BOOLEAN:
        return counts.astype(bool)
    if kind == DATE:
        return counts.astype(np.int64).astype("M8[D]")
    if kind not in (TIME, ZONED_TIME, DURATION):
        return counts
    code = "m8" if kind == DURATION else "M8"
    if (counts % 1000).any():
        return counts.astype(np.int64).astype(f"{code}[ns]")
    times: NDArray[Any] = (counts // 1000).astype(np.int64).astype(f"{code}[us]")
    if kind != ZONED_TIME:
        return times
    return np.array([_EPOCH.replace(tzinfo=datetime.UTC) + span for span in times.view("m8[us]").tolist()])
