"""A vector in each row of a table: from a list-typed column, or from several columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastloss.extras import require
from fastloss.inputs.columns import Block, Column, side_by_side
from fastloss.loss import Loss
from fastloss.sources.errors import BatchError

_WIDEST_STAND_IN = 1 << 18


def joined(columns: dict[str, Column], names: list[str]) -> Column:
    """The one column of that name, or several as a matrix that is put together block by block as it is read."""
    parts = [columns[name] for name in names]
    if len(parts) == 1:
        return parts[0]
    for name, part in zip(names, parts, strict=True):
        if len(part.shape) != 1:
            raise BatchError("must hold one value in each row, to be one of several columns", column=name)
    matrix = side_by_side(parts, parts[0].shape[0])
    if any(part.mask is not None for part in parts):
        matrix.mask = np.column_stack(
            [np.zeros(part.shape, bool) if part.mask is None else part.mask for part in parts]
        )
    return matrix


def ragged_row(columns: dict[str, Any]) -> BatchError | None:
    """The error for the first list in an Arrow column that is longer or shorter than those before it."""
    for name, column in columns.items():
        if hasattr(getattr(column, "type", None), "value_field"):
            lengths = require("pyarrow.compute").list_value_length(column).to_pylist()
            width = next((length for length in lengths if length is not None), None)
            for row, length in enumerate(lengths):
                if length not in (width, None):
                    return BatchError(
                        f"the list has length {length}, and those before it {width}", row=row, column=name
                    )
    return None


def is_blank(column: Column, needs_vectors: bool) -> bool:
    """Whether a column of vectors has none in this batch. Their length is then unknown, and reads as 1 or as none."""
    if not (column.shape[1:] == (1,) or (needs_vectors and len(column.shape) == 1)):
        return False
    missing = _whole(column).missing
    return missing is not None and bool(missing.all())


def stand_ins(
    blank: list[str], columns: dict[str, Column], truth: list[str], losses: Sequence[Loss]
) -> dict[str, Column]:
    """For each blank column, missing vectors of a length that suits the rest of the batch."""
    shapes = [column.shape[1:] for name, column in columns.items() if name not in blank]
    shapes += [(len(loss.parameters.get(name) or ()),) for loss in losses for name in ("classes", "class_weight")]
    shapes.append((len(truth),))
    first = columns[truth[0]]
    by_row = any(loss.plan.kernels[0].by_row for loss in losses)
    if by_row and len(first.shape) == 1 and first.numeric and max(map(sum, shapes)) < 2:
        indices = _whole(first).decoded().floats()
        shapes.append((int(indices.max(initial=0, where=indices < _WIDEST_STAND_IN)) + 1,))
    missing = np.broadcast_to(np.nan, (first.shape[0], *max(shapes, key=sum)))
    return dict.fromkeys(blank, Column.of(missing))


def _whole(column: Column) -> Block:
    return column.read((slice(0, column.shape[0]),))
