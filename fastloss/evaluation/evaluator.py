"""The evaluator."""

import os
import threading
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from fastloss.backends.moments_table import COUNT, OMITTED
from fastloss.engine.faults import check_nan_policy
from fastloss.evaluation import saved, statistics, storage
from fastloss.evaluation.columns import key_headings
from fastloss.evaluation.grouping.containers import key_columns, read_keys
from fastloss.evaluation.jobs import Arguments
from fastloss.evaluation.repeats import Repeat
from fastloss.evaluation.report import Report
from fastloss.evaluation.scheme import Losses, Scheme, by_name, read_losses, spell
from fastloss.evaluation.state import State
from fastloss.functions.arguments import Data, NanPolicy
from fastloss.inputs.containers import refuse_reordered
from fastloss.loss import Loss

BARE_MODEL = "y_pred"
SomeLosses: TypeAlias = str | Loss | Iterable[str | Loss]


class Evaluator:
    """Losses over a stream of batches, by group, with intervals and paired comparison of models.

    `losses` lists `Loss` objects or their text, or is a dict from each model to its own list.
    `nan_policy` is "raise", "omit" or "propagate". Memory follows the number of groups, not of rows.

    >>> evaluator = Evaluator(["mse", "mae"])
    >>> evaluator.update([1, 2], [1, 4])
    >>> evaluator.update([0, 0], [0, 2])
    >>> evaluator.result()["mse"]
    2.0
    """

    def __init__(self, losses: SomeLosses | Mapping[str, SomeLosses], nan_policy: NanPolicy = "raise") -> None:
        check_nan_policy(nan_policy)
        self._losses: Losses = read_losses(losses)
        self._nan_policy = nan_policy
        self._state: State | None = None  # The first rows settle the models and keys.
        self._repeat: Repeat | None = None
        self._lock = threading.RLock()

    @property
    def nan_policy(self) -> NanPolicy:
        return self._nan_policy

    def update(
        self, y_true: Data, y_pred: Data | Mapping[str, Data], sample_weight: Data = None, by: Any = None
    ) -> None:
        """Add a batch of rows, along the first axis. If this raises, nothing has changed.

        `y_pred` is an array, or a dict from model to array whose first model is the baseline for `diff`.
        `by` is an array of group keys, or a dict of such arrays.
        """
        if by is None and self._update_as_before(y_true, y_pred, sample_weight):
            return
        named = isinstance(y_pred, Mapping)
        predictions = by_name(y_pred, "model") if named else {BARE_MODEL: y_pred}
        keys = {} if by is None else by_name(key_columns(by), "key")
        with self._lock:
            state = self._state or State(Scheme(self._losses, tuple(predictions)), tuple(keys))
            _check_same("models", sorted(state.scheme.models), sorted(predictions), "this update has")
            _check_same("keys", sorted(state.keys), sorted(keys), "this update has")
            refuse_reordered(
                {"y_true": y_true, "sample_weight": sample_weight}
                | {f"y_pred[{model!r}]" if named else model: data for model, data in predictions.items()}
                | {f"by[{name!r}]": data for name, data in keys.items()}
            )
            arguments = Arguments(y_true, predictions, sample_weight, named)
            if arguments.is_empty:
                read_keys(keys, 0)
            elif keys or not self._update_as_before(*arguments.unwrapped()):
                jobs = [arguments.job(panel, self._nan_policy == "omit") for panel in state.scheme.panels]
                state.add_rows(jobs, read_keys(keys, jobs[0].shape[0]), self._nan_policy)
                self._state, self._repeat = state, None if keys else arguments.repeat(jobs)

    def _update_as_before(self, y_true: Any, y_pred: Any, sample_weight: Any) -> bool:
        with self._lock:
            pieces = self._repeat and self._repeat.pieces(y_true, y_pred, sample_weight)
            return bool(pieces and self._state and self._state.add_pieces(pieces, self._nan_policy))

    def result(self, confidence: float = 0.95) -> Report:
        """The report of all rows so far, with normal intervals at this level of confidence."""
        if not 0 < confidence < 1:
            raise ValueError(f"confidence must be between 0 and 1, such as 0.95, not {confidence!r}")
        with self._lock:
            state = self._state
            if state is None:
                raise ValueError("nothing to average: the input is empty, and the evaluator has seen no rows")
            keys, order = ([], np.zeros(1, np.intp)) if state.groups is None else state.groups.sorted_keys()
            tables = [table.take(order, axis=0) for table in state.tables]
        if not keys and not any(table[0, COUNT] for table in tables):
            omitted = any(table[0, OMITTED] for table in tables)
            cause = (
                "all rows are missing or masked, and were omitted"
                if omitted
                else "all weights are zero, or all rows ignored"
            )
            raise ValueError(f"nothing to average: {cause}")
        series = len(state.scheme.order)
        repeated = np.repeat(np.arange(len(order)), series) if series > 1 else slice(None)
        columns = {name: key.take(repeated) for name, key in zip(key_headings(state.keys), keys, strict=True)}
        return Report(columns | statistics.tabulate(state.scheme, tables, confidence), confidence)

    def __iadd__(self, other: "Evaluator") -> "Evaluator":
        """Take in all that `other` has seen."""
        if not isinstance(other, Evaluator):
            return NotImplemented
        with other._lock:
            theirs = other._state
            snapshot = theirs and theirs.snapshot()
        with self._lock:
            if theirs and self._state:
                _check_same("models", self._state.scheme.models, theirs.scheme.models, "the other has")
                _check_same("losses", self._state.scheme.losses, theirs.scheme.losses, "the other has")
                _check_same("keys", sorted(self._state.keys), sorted(theirs.keys), "the other has")
            else:
                _check_same("losses", self._losses, other._losses, "the other has")
            if theirs and snapshot:
                state = self._state or State(theirs.scheme, theirs.keys)
                state.add_records(*snapshot)
                self._state = state
        return self

    def __add__(self, other: "Evaluator") -> "Evaluator":
        """A new evaluator that has seen the rows of both."""
        if not isinstance(other, Evaluator):
            return NotImplemented
        return self.__copy__().__iadd__(other)

    def __radd__(self, other: int) -> "Evaluator":
        """`sum` starts from 0."""
        return self.__copy__() if isinstance(other, int) and other == 0 else NotImplemented

    def __copy__(self) -> "Evaluator":
        return Evaluator(self._losses, self._nan_policy).__iadd__(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the state to a file, in one step: a crash leaves the old file or the new one."""
        storage.write_file(path, self._parts())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Evaluator":
        """Read a file that `save` wrote. A ValueError says if it is cut short, damaged, foreign or too new."""
        evaluator = cls.__new__(cls)
        try:
            evaluator.__setstate__(storage.read_file(path))
        except ValueError as error:
            raise ValueError(f"{os.fspath(path)!r} {error}") from None
        return evaluator

    def _parts(self) -> Iterable[Any]:
        with self._lock:
            return storage.pack(*saved.describe(self._losses, self._nan_policy, self._state))

    def __getstate__(self) -> bytes:
        return b"".join(self._parts())

    def __setstate__(self, data: bytes) -> None:
        self._losses, self._nan_policy, self._state = saved.restore(*storage.unpack(data))
        self._repeat = None
        self._lock = threading.RLock()

    def __repr__(self) -> str:
        return f"Evaluator({spell(self._losses)}, nan_policy={self._nan_policy!r})"


def _check_same(what: str, ours: Any, theirs: Any, where: str) -> None:
    if ours != theirs or list(ours) != list(theirs):
        raise ValueError(
            f"the {what} differ: this evaluator has {spell(ours) or 'none'}, but {where} {spell(theirs) or 'none'}"
        )
