"""The distinct keys of one column, each with an id."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastloss.backends import moments
from fastloss.backends.moments_keys import ALL_KNOWN, SOME_WANTED, UNKNOWN, WANTED, Ids, KeyIndex, Keys, Spans
from fastloss.evaluation.grouping import values
from fastloss.evaluation.grouping.containers import Coded, Fixed, KeyColumn, Nullable, Piece, Plain

# Integer keys from 0 up to this, or to a few times the number of keys in sight, are looked up without hashing.
SMALL_INTEGERS = 1 << 16


class Vocabulary:
    def __init__(self) -> None:
        self.kind: str | None = None
        self._compiled = moments.is_compiled()
        self._index = moments.sink().KeyIndex()
        self._drop_shortcuts()

    def _drop_shortcuts(self) -> None:
        self._small = np.empty(0, np.int32)  # The id of each small integer.
        self._fixed: tuple[Any, KeyIndex, Ids] | None = None  # A dtype, its raw items, and the id of each.

    def __len__(self) -> int:
        return len(self._index)

    def export(self) -> Spans:
        return Spans.packed(*self._index.export(0))

    def restore(self, size: int, kind: str | None) -> None:
        """Go back to when there were `size` keys."""
        self._drop_shortcuts()
        self._index.truncate(size)
        self.kind = kind

    def number_column(self, column: KeyColumn, start: int, out: Ids) -> None:
        """Write to `out` the ids of the rows from `start` on."""
        done = 0
        for length, piece in column.pieces(start, start + len(out), self._compiled):
            self._number(piece, out[done : done + length])
            done += length

    def ids(self, piece: Piece, length: int) -> Ids:
        out = np.empty(length, np.int32)
        self._number(piece, out)
        return out

    def _number(self, piece: Piece, out: Ids) -> None:
        if not len(out):
            return
        match piece:
            case Plain(kind, keys):
                self.kind = values.common_kind(self.kind, kind)
                if isinstance(keys, np.ndarray):
                    self._number_integers(keys, out)
                else:
                    self._index.add(keys, out)
            case Coded(codes, size, entries):
                self._number_coded(codes, size, entries, out)
            case Fixed(array, zoned):
                self._number_fixed(array, zoned, out)
            case Nullable(valid, inner):
                present = int(np.count_nonzero(valid))
                if present < len(out):
                    out[:] = self._add(Spans.of([values.NULL]), 1)
                out[valid] = self.ids(inner, present)

    def _add(self, keys: Keys, length: int) -> Ids:
        out = np.empty(length, np.int32)
        self._index.add(keys, out)
        return out

    def _number_integers(self, keys: NDArray[Any], out: Ids) -> None:
        def look_up() -> bool:
            return _look_up(self._small, keys, out, lambda new: self._add(new.astype(np.int64), len(new)))

        bound = max(SMALL_INTEGERS, 4 * (len(self) + len(keys)))
        if 0 <= int(keys[0]) < bound:
            if len(self._small) and look_up():
                return
            top = int(keys.max())
            if top < bound and keys.min() >= 0:
                self._small = np.concatenate(
                    [self._small, np.full(top + top // 8 + 1, UNKNOWN, np.int32)[len(self._small) :]]
                )
                if look_up():
                    return
        self._index.add(keys.astype(np.int64, copy=False), out)

    def _number_coded(self, codes: NDArray[Any], size: int, entries: Callable[[Any], Piece], out: Ids) -> None:
        """Only the entries in use become keys, so an unused category is no group."""
        if size > 8 * len(codes) and 0 <= codes.min() <= codes.max() < size:
            self._number(entries(codes.astype(np.intp)), out)
            return
        table = np.full(size, UNKNOWN, np.int32)
        for part in _lead_and_rest(len(codes), size):
            if not _look_up(table, codes[part], out[part], lambda new: self.ids(entries(new), len(new))):
                raise ValueError(f"has a code outside its dictionary of {size} entries")

    def _number_fixed(self, array: NDArray[Any], zoned: bool, out: Ids) -> None:
        if self._fixed is None or self._fixed[0] != (array.dtype, zoned):
            self._fixed = (array.dtype, zoned), moments.sink().KeyIndex(), np.empty(0, np.int32)
        form, items, ids = self._fixed
        codes = np.empty_like(out)
        items.add(array, codes)
        if len(items) > len(ids):
            new = np.frombuffer(items.export(len(ids))[0], array.dtype)
            kind, keys = values.encode(list(new) if array.dtype.kind in "Mmf" else new.tolist())
            ids = np.concatenate([ids, self.ids(Plain(values.ZONED_TIME if zoned else kind, keys), len(new))])
            self._fixed = form, items, ids
        moments.sink().translate(ids, codes, out)


def _lead_and_rest(rows: int, entries: int) -> list[slice]:
    """Rows with a new code are looked up twice. A short lead finds most codes, and spares the rest that."""
    lead = max(4096, 16 * entries)
    return [slice(lead), slice(lead, None)] if rows > 4 * lead else [slice(None)]


def _look_up(table: Ids, codes: NDArray[Any], out: Ids, resolve: Callable[[NDArray[np.intp]], Ids]) -> bool:
    """Set `out` to `table[codes]`, first filling any gaps from `resolve`. False if a code is outside the table."""
    status = moments.sink().translate(table, codes, out)
    if status == SOME_WANTED:
        wanted = np.flatnonzero(table == WANTED)
        table[wanted] = resolve(wanted)
        status = moments.sink().translate(table, codes, out)
    elif status != ALL_KNOWN:
        table[table == WANTED] = UNKNOWN
    return status == ALL_KNOWN
