"""The groups that an evaluator has met: each distinct combination of keys, with an id."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastloss.backends import moments
from fastloss.backends.moments_keys import Ids, Spans
from fastloss.evaluation.columns import Column
from fastloss.evaluation.grouping import values
from fastloss.evaluation.grouping.containers import KeyColumn, Plain, naming
from fastloss.evaluation.grouping.vocabulary import Vocabulary

MAX_GROUPS = 10_000_000
MAX_KEYS = 100


class StoredKeys(NamedTuple):
    """One key column: its distinct keys, and which of them each group has."""

    kind: str | None
    keys: Spans
    of_group: Ids


StoredGroups = Mapping[str, StoredKeys]


class Groups:
    """The ids of the first two columns are numbered as a pair, that number with the third's id, and so on."""

    def __init__(self, names: tuple[str, ...]) -> None:
        if len(names) > MAX_KEYS:
            raise ValueError(f"{len(names):,} columns of keys are past the limit of {MAX_KEYS}")
        self.names = names
        self._vocabularies = {name: Vocabulary() for name in names}
        self._pairs = {name: moments.sink().KeyIndex() for name in names[1:]}

    def __len__(self) -> int:
        return len(self._pairs[self.names[-1]] if self._pairs else self._vocabularies[self.names[0]])

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Forget the groups that the block adds, if it raises."""
        vocabularies = [(words, len(words), words.kind) for words in self._vocabularies.values()]
        pairs = [(index, len(index)) for index in self._pairs.values()]
        try:
            yield
        except BaseException:
            for words, size, kind in vocabularies:
                words.restore(size, kind)
            for index, size in pairs:
                index.truncate(size)
            raise

    def number_rows(self, columns: Mapping[str, KeyColumn], start: int, out: Ids) -> None:
        """Write to `out` the group of each row from `start` on."""
        self._number(lambda name, words, ids: words.number_column(columns[name], start, ids), out)

    def number_stored(self, stored: StoredGroups) -> Ids:
        """The id here of each group that was stored elsewhere."""

        def fill(name: str, words: Vocabulary, ids: Ids) -> None:
            kind, keys, of_group = stored[name]
            ids[:] = words.ids(Plain(kind, keys), len(keys.starts))[of_group]

        out = np.empty(len(stored[self.names[0]].of_group), np.int32)
        self._number(fill, out)
        return out

    def _number(self, fill: Callable[[str, Vocabulary, Ids], None], out: Ids) -> None:
        for name, words in self._vocabularies.items():
            ids = np.empty_like(out) if name in self._pairs else out
            with naming(name):
                fill(name, words, ids)
            if name in self._pairs:
                self._pairs[name].add(np.stack([out, ids], axis=1).view(np.int64).ravel(), out)
        if len(self) > MAX_GROUPS:
            raise ValueError(
                f"grouping by {', '.join(self.names)} gives more than the limit of {MAX_GROUPS:,} groups: "
                "use coarser keys, or one evaluator for each part of the keys"
            )

    def store(self) -> StoredGroups:
        of_group = {}
        ids = np.arange(len(self), dtype=np.int32)
        for name in reversed(self._pairs):
            ids, of_group[name] = np.frombuffer(self._pairs[name].export(0)[0], np.int32).reshape(-1, 2)[ids].T
        of_group[self.names[0]] = ids
        return {
            name: StoredKeys(words.kind, words.export(), of_group[name]) for name, words in self._vocabularies.items()
        }

    def sorted_keys(self) -> tuple[list[Column], NDArray[np.intp]]:
        """The keys of all groups in sorted order, and the ids of the groups in that order."""
        columns = [(*values.decode(kind, keys), of_group) for kind, keys, of_group in self.store().values()]
        order = columns[0][1]
        if len(columns) > 1:
            order = np.lexsort([np.argsort(own_order)[of_group] for _, own_order, of_group in reversed(columns)])
        return [column.take(of_group[order]) for column, _, of_group in columns], order
