"""Numbering group keys: the forms that keys take, and the NumPy backend's way to number them.

A key is a string of bytes. `kernels/moments_keys.pxi` is the compiled counterpart of this module.
"""

from collections.abc import Collection
from itertools import islice
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.int32]

# What `translate` leaves in a table for a code without an id, before and after it has met that code.
UNKNOWN, WANTED = -1, -2
# What `translate` returns: the worst thing that it met.
ALL_KNOWN, SOME_WANTED, OUT_OF_RANGE = 0, 1, 2


class Spans(NamedTuple):
    """Key i is `data[starts[i]:stops[i]]`."""

    data: NDArray[np.uint8]
    starts: NDArray[Any]
    stops: NDArray[Any]

    @classmethod
    def of(cls, keys: Collection[bytes]) -> "Spans":
        return cls.packed(b"".join(keys), np.fromiter(map(len, keys), np.int64, len(keys)))

    @classmethod
    def packed(cls, data: Any, lengths: NDArray[Any]) -> "Spans":
        """Keys that lie end to end in the buffer `data`."""
        stops = np.cumsum(lengths, dtype=np.int64)
        return cls(np.frombuffer(data, np.uint8), stops - lengths, stops)

    def take(self, rows: NDArray[Any]) -> "Spans":
        return Spans(self.data, self.starts[rows], self.stops[rows])

    def to_list(self) -> list[bytes]:
        return list(map(self.data.tobytes().__getitem__, map(slice, self.starts.tolist(), self.stops.tolist())))


class Views(NamedTuple):
    """Keys in Arrow's string-view layout: four int32 to a key, pointing into `buffers`. Compiled indexes only."""

    views: NDArray[np.int32]
    buffers: list[NDArray[np.uint8]]

    def take(self, rows: NDArray[Any]) -> "Views":
        return Views(self.views.take(rows, axis=0), self.buffers)


# Each item of a 1-D array is a key of fixed width.
Keys = NDArray[Any] | Spans | Views


class KeyIndex(Protocol):
    """Gives each distinct key the next free id, from 0."""

    def __len__(self) -> int: ...

    def add(self, keys: Keys, out: Ids) -> None:
        """Write the id of each key to `out`."""

    def export(self, first: int) -> tuple[bytes, NDArray[np.int64]]:
        """The keys from id `first` on, end to end, and their lengths."""

    def truncate(self, size: int) -> None:
        """Forget all but the first `size` keys."""


class DictIndex:
    """A `KeyIndex` in a dict."""

    def __init__(self) -> None:
        self._ids: dict[bytes, int] = {}

    def __len__(self) -> int:
        return len(self._ids)

    def add(self, keys: Keys, out: Ids) -> None:
        if isinstance(keys, np.ndarray):
            raw = f"V{keys.itemsize}"
            _, first, codes = np.unique(keys.view("i8" if keys.itemsize == 8 else raw), True, True)
            order = np.argsort(first)
            ids = np.empty(len(first), np.int32)
            ids[order] = self._number(keys.view(raw)[first[order]].tolist())
            out[:] = ids[codes]
        else:
            assert isinstance(keys, Spans)
            out[:] = self._number(keys.to_list())

    def _number(self, keys: list[bytes]) -> list[int]:
        ids = self._ids
        return [ids.setdefault(key, len(ids)) for key in keys]

    def export(self, first: int) -> tuple[bytes, NDArray[np.int64]]:
        keys = list(islice(reversed(self._ids), len(self) - first))[::-1]
        return b"".join(keys), np.fromiter(map(len, keys), np.int64, len(keys))

    def truncate(self, size: int) -> None:
        while len(self._ids) > size:
            self._ids.popitem()


def translate(table: Ids, codes: NDArray[Any], out: Ids) -> int:
    """Set `out` to `table[codes]`, and mark the entries that it found `UNKNOWN` as `WANTED`."""
    if codes.min() < 0 or codes.max() >= len(table):
        return OUT_OF_RANGE
    table.take(codes.astype(np.intp, copy=False), out=out, mode="clip")
    if out.min() >= 0:
        return ALL_KNOWN
    table[codes[out < 0]] = WANTED
    return SOME_WANTED
