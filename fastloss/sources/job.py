"""What to compute from a source: the losses, and the part that each column plays."""

from __future__ import annotations

import codecs
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from fastloss.errors import DataError
from fastloss.evaluation import Evaluator
from fastloss.evaluation.evaluator import SomeLosses
from fastloss.evaluation.scheme import read_losses
from fastloss.functions.arguments import NanPolicy
from fastloss.inputs.columns import Column
from fastloss.inputs.containers import as_column, refuse_reordered
from fastloss.loss import Loss
from fastloss.sources import vectors
from fastloss.sources.errors import BatchError

Columns: TypeAlias = str | Sequence[str]
Losses: TypeAlias = SomeLosses | Mapping[str, SomeLosses]

SEVERAL_COLUMNS = "y_pred={'net': ['p0', 'p1']}"  # the example in messages


class Job:
    """Feeds the columns of any table to an evaluator. Small, so that it can be sent to a cluster's workers."""

    def __init__(
        self,
        losses: Losses,
        *,
        y_true: Columns,
        y_pred: Columns | Mapping[str, Columns],
        sample_weight: str | None = None,
        by: Columns | None = None,
        nan_policy: NanPolicy = "raise",
    ) -> None:
        if not isinstance(y_pred, Mapping):
            y_pred = {column: column for column in _names("y_pred", y_pred)}
        self._truth = _names("y_true", y_true)
        self._models = {str(model): _names("y_pred", columns) for model, columns in y_pred.items()}
        self._weight = [] if sample_weight is None else _names("sample_weight", [sample_weight])
        self._keys = [] if by is None else _names("by", by)
        self._nan_policy = nan_policy
        if not (self._truth and self._models and all(self._models.values())):
            raise ValueError("y_true and y_pred must each name at least one column")

        self._losses = read_losses(losses)
        if isinstance(self._losses, dict):
            if set(self._losses) != set(self._models):
                raise ValueError(
                    f"losses are given for the models {list(self._losses)}, but y_pred has {list(self._models)}"
                )
            self._every_loss = tuple(loss for own in self._losses.values() for loss in own)
        else:
            self._every_loss = self._losses
        self.evaluator()  # refuses a bad call before any data is read

        predictions = [column for columns in self._models.values() for column in columns]
        self._scored = list(dict.fromkeys([*self._truth, *predictions, *self._weight]))
        self._vector_columns = {
            columns[0]: loss
            for model, columns in self._models.items()
            for loss in (self._losses[model] if isinstance(self._losses, dict) else self._losses)
            if len(columns) == 1 and loss.plan.kernels[0].by_row
        }
        labels = self._truth if any(map(_has_text_labels, self._every_loss)) else []
        #: Every column to read, once.
        self.columns = list(dict.fromkeys([*self._scored, *self._keys]))
        #: The columns that a text file must give as typed.
        self.text_columns = {*labels, *self._keys}
        #: The columns that must be numbers. One that is also a key is in both sets.
        self.number_columns = set(self._scored) - set(labels)

    def evaluator(self) -> Evaluator:
        """A new evaluator for this job."""
        return Evaluator(self._losses, nan_policy=self._nan_policy)

    def update(self, evaluator: Evaluator, table: Any, keys: Any = None) -> int:
        """Add the rows of `table`, which gives a column for a name, and return how many there are.

        The keys come from the table `keys`, if there is one.
        """
        given = {name: table[name] for name in self.columns}
        refuse_reordered({f"the column {name!r}": column for name, column in given.items()})
        columns = {name: as_column(given[name], name) for name in self._scored}
        if not (shape := columns[self._truth[0]].shape):
            raise BatchError("must hold a value for each row", column=self._truth[0])
        if blank := [name for name in columns if vectors.is_blank(columns[name], name in self._vector_columns)]:
            columns |= vectors.stand_ins(blank, columns, self._truth, self._every_loss)
        self._check_shapes(columns, shape[0])
        try:
            evaluator.update(
                vectors.joined(columns, self._truth),
                {model: vectors.joined(columns, names) for model, names in self._models.items()},
                sample_weight=vectors.joined(columns, self._weight) if self._weight else None,
                by={name: (given if keys is None else keys)[name] for name in self._keys} or None,
            )
        except DataError as error:
            row = error.position[0] if error.position else None
            raise BatchError(f"{error.argument} {error.problem}", row=row, column=self._column_of(error)) from None
        except TypeError as error:
            raise TypeError(self._with_columns(str(error))) from None
        except ValueError as error:
            raise vectors.ragged_row(given) or BatchError(self._with_columns(str(error))) from None
        return shape[0]

    def _check_shapes(self, columns: dict[str, Column], rows: int) -> None:
        for name, column in columns.items():
            if column.shape and column.shape[0] != rows:  # a scalar stands for a constant prediction
                raise BatchError(f"has {column.shape[0]} rows, but {self._truth[0]!r} has {rows}", column=name)
        for name, loss in self._vector_columns.items():
            if rows and len(columns[name].shape) < 2:  # or the whole batch would pass for one vector
                raise TypeError(
                    f"{loss.name} needs a vector in each row, but the column {name!r} holds single values; give a "
                    f"list-typed column or several columns, as in {SEVERAL_COLUMNS}, or a binary loss"
                )

    def _with_columns(self, message: str) -> str:
        """The message, with the columns behind the first of the arguments that it names."""
        for argument, names in (("y_true", self._truth), ("sample_weight", self._weight)):
            message = message.replace(argument, f"{argument} (column {','.join(map(str, names))!r})", 1)
        return message

    def _column_of(self, error: DataError) -> str:
        if error.argument == "y_pred":
            names = self._models[error.model] if error.model is not None else next(iter(self._models.values()))
        else:
            names = self._truth if error.argument == "y_true" else self._weight
        if len(names) > 1 and error.position and len(error.position) > 1:
            return names[error.position[1]]
        return ",".join(map(str, names))


@dataclass(frozen=True)
class CsvOptions:
    """How to read CSV. What is None is found from each file."""

    separator: str | None = None
    decimal: str | None = None
    skip_rows: int | None = None
    encoding: str = "utf-8"

    def __post_init__(self) -> None:
        separator = self.separator
        if separator is not None and not (len(separator) == 1 and separator.isascii() and separator not in '"\r\n'):
            raise ValueError(f"separator must be one ASCII character, not {separator!r}")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', not {self.decimal!r}")
        if self.skip_rows is not None and self.skip_rows < 0:
            raise ValueError(f"skip_rows must not be negative, and is {self.skip_rows}")
        try:
            "".encode(codecs.lookup(self.encoding).name)
        except LookupError:
            raise ValueError(f"unknown text encoding {self.encoding!r}") from None


def _names(argument: str, given: Columns) -> list[str]:
    """One name or several as a list. pandas and dicts also have integers for names."""
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if hasattr(given, "dtype") or not all(isinstance(name, str | int) for name in names):
        raise TypeError(f"{argument} takes the names of columns, not their values; for arrays use an Evaluator")
    if len(set(names)) < len(names):
        raise ValueError(f"{argument} names a column twice: {names}")
    return names


def _has_text_labels(loss: Loss) -> bool:
    labels = [loss.parameters.get("pos_label"), *(loss.parameters.get("classes") or ())]
    return any(isinstance(label, str) for label in labels)
