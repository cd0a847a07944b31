"""Translates labels of any kind into the numbers that kernels take."""

import functools
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fastloss.inputs.columns import Array, Block, Column, Index

UNKNOWN = -2  # outside every label's domain, so the engine reports it unless its weight is zero
_FEW = 6  # up to here, a comparison with each label beats a search


def binary_labels(column: Column, pos_label: Hashable, weights: Column | None) -> Column:
    """1 for `pos_label` and 0 for the one other label, which is the first that takes part."""
    _refuse_other_kind(column, [pos_label], "pos_label")
    labels = [pos_label]

    def convert(block: Block, index: Index) -> Block:
        block = _marked(block)
        found = _positions(block, labels)
        if len(labels) == 1:
            others = (found == UNKNOWN) if block.missing is None else (found == UNKNOWN) & ~block.missing
            if weights is not None:
                others &= weights.read(index).floats() != 0
            if others.any():
                labels.insert(0, _label_at(block, int(others.argmax())))
                if _kind(labels[0]) != _kind(pos_label):
                    kinds = f"{_kind(pos_label)} and {_kind(labels[0])}"
                    raise ValueError(f"pos_label is {pos_label!r}, but y_true holds {labels[0]!r}: {kinds}")
                return Block(_positions(block, labels), block.missing)
            found = np.asarray(found == 0).view(np.int8)
        return Block(found, block.missing)

    def complaint(index: Index) -> str:
        label = _label_at(column.read(index), 0)
        return f"is {label!r}, but there are two labels only: pos_label={pos_label!r} and one other, here {labels[0]!r}"

    return replace(column.converted(np.int8, convert), complaint=complaint, labels=labels)


def class_indices(column: Column, classes: Sequence[Hashable]) -> Column:
    """The position of each label in `classes`."""
    _refuse_other_kind(column, classes, "classes")

    def complaint(index: Index) -> str:
        shown = ", ".join(map(repr, classes[:10])) + (", ..." if len(classes) > 10 else "")
        return f"is {_label_at(column.read(index), 0)!r}, which is not among the classes ({shown})"

    def convert(block: Block, index: Index) -> Block:
        return Block(_positions(block, classes), _marked(block).missing)

    return replace(column.converted(np.int32, convert), complaint=complaint)


def _kind(label: Hashable) -> str:
    return "text" if isinstance(label, str) else "bytes" if isinstance(label, bytes) else "a number"


def _refuse_other_kind(column: Column, labels: Sequence[Hashable], parameter: str) -> None:
    if column.dtype.kind not in "OUS" and not column.numeric:
        raise TypeError(f"y_true must hold text, numbers or booleans as labels, not {column.dtype}")
    if column.numeric and column.dtype != bool and all(isinstance(label, (str, bytes)) for label in labels):
        raise ValueError(f"{parameter} has text ({labels[0]!r}), but y_true holds numbers")


def _marked(block: Block) -> Block:
    """With NaN counted as missing."""
    values = block.numbers()
    if values.dtype.kind != "f":
        return block
    return Block(values, np.isnan(values) if block.missing is None else np.isnan(values) | block.missing)


def _label_at(block: Block, position: int) -> Any:
    label = block.numbers().flat[position]
    label = label if block.categories is None else block.categories[label]
    return label.item() if isinstance(label, np.generic) else label


def _positions(block: Block, labels: Sequence[Hashable]) -> Array:
    """Each value's position in `labels`, or UNKNOWN."""
    if block.categories is not None:
        return Block(block.values, None, _positions(Block(block.categories), labels)).decoded().values
    values = block.numbers()
    if len(labels) <= _FEW:
        found = np.full(values.shape, UNKNOWN, np.int8)
        for position, label in enumerate(labels):
            found += np.asarray(values == label) * np.int8(position - UNKNOWN)
        return found
    table, ordered, order = _lookups(tuple(labels))
    if not _searchable(values, ordered):
        return np.fromiter((table.get(value, UNKNOWN) for value in values.flat), np.int32).reshape(values.shape)
    nearest = np.searchsorted(ordered[:-1], values)
    return np.where(ordered[nearest] == values, order[nearest], UNKNOWN)


def _searchable(values: Array, labels: Array) -> bool:
    """Whether NumPy compares the two exactly. It would round large integers of unlike kinds to float64."""
    kinds = {values.dtype.kind, labels.dtype.kind}
    if kinds <= set("biuf"):
        return bool(np.result_type(values, labels).kind != "f" or -(2**53) < labels[0] <= labels[-1] < 2**53)
    return kinds in ({"U"}, {"S"})


@functools.lru_cache(maxsize=4)
def _lookups(labels: tuple[Hashable, ...]) -> tuple[dict[Hashable, int], Array, Array]:
    table = {label: position for position, label in enumerate(labels)}
    if len(set(map(_kind, labels))) > 1:  # NumPy would spell the numbers as text
        return table, np.array(labels, object), np.arange(len(labels))
    order = np.argsort(np.array(labels)).astype(np.int32)
    return table, np.array(labels)[order], order
