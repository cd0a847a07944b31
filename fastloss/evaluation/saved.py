"""What a saved evaluator holds. Nothing that is read back is trusted before it is checked."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fastloss.backends.moments_keys import Spans
from fastloss.backends.moments_table import COUNT, OMITTED
from fastloss.engine.faults import check_nan_policy
from fastloss.evaluation import scales
from fastloss.evaluation.display import printable
from fastloss.evaluation.grouping import values
from fastloss.evaluation.grouping.groups import StoredKeys
from fastloss.evaluation.scheme import Losses, Scheme, read_losses, spell
from fastloss.evaluation.state import State
from fastloss.inputs.columns import Array


def describe(losses: Losses, nan_policy: str, state: State | None) -> tuple[dict[str, Any], list[Array]]:
    """The header, and the arrays: the state's tables, then each key column's bytes, their lengths and their groups."""
    description: dict[str, Any] = {"losses": spell(losses), "nan_policy": nan_policy, "models": None, "keys": {}}
    if state is None:
        return description, []
    groups, tables, other_labels = state.snapshot()
    description |= {"models": state.scheme.models, "keys": {name: stored.kind for name, stored in groups.items()}}
    if other_labels:
        description["other_labels"] = other_labels
    if state.scalings > scales.UNSCALED:
        description["scalings"] = state.scalings
    arrays: list[Array] = [*tables]
    for _, keys, of_group in groups.values():
        arrays += [keys.data, (keys.stops - keys.starts).astype(np.int32), of_group]
    return description, arrays


def restore(description: dict[str, Any], arrays: Sequence[Array]) -> tuple[Losses, Any, State | None]:
    try:
        losses, nan_policy = read_losses(description["losses"]), description["nan_policy"]
        check_nan_policy(nan_policy)
        remaining = iter(arrays)
        state = None if description["models"] is None else _state(losses, description, remaining)
        _require(next(remaining, None) is None, "it has arrays to spare")
    except (KeyError, TypeError, AttributeError, ValueError, OverflowError) as error:
        cause = str(error)[:300] if isinstance(error, ValueError) else "its header does not describe an evaluator"
        raise ValueError(f"is damaged, or from a newer fastloss: {printable(cause)}") from None
    return losses, nan_policy, state


def _state(losses: Losses, description: dict[str, Any], arrays: Iterator[Array]) -> State:
    def following(dtype: Any) -> Array:
        array = next(arrays, np.empty(0, bool))
        _require(array.dtype == dtype, "an array is missing or has the wrong type")
        return array

    models, kinds = description["models"], description["keys"]
    _require(all(isinstance(model, str) for model in models) and len(set(models)) == len(models), "bad model names")
    state = State(Scheme(losses, tuple(models)), tuple(kinds))
    scalings = description.get("scalings", scales.UNSCALED)
    _require(scalings in (scales.UNSCALED, scales.WEIGHTS_SCALED, scales.ALL_SCALED), "bad scalings")
    tables = [following(np.float64).reshape(-1, layout.width) for layout in state.layouts * scalings]
    records = len(tables[0]) if kinds else 1
    for table in tables:
        counts = table[:, [COUNT, OMITTED]]
        _require(len(table) == records > 0 and ((counts >= 0) & (counts < 2**62)).all(), "its counts are impossible")

    groups = {}
    for name, kind in kinds.items():
        data, lengths, of_group = following(np.uint8), following(np.int32), following(np.int32)
        fitting = (lengths >= 0).all() and lengths.sum(dtype=np.int64) == len(data)
        in_range = len(of_group) == records and 0 <= of_group.min() <= of_group.max() < len(lengths) <= records
        _require(fitting and in_range, "its keys do not match its groups")
        groups[name] = StoredKeys(kind, Spans.packed(data, lengths), of_group)
        _require(values.well_formed(kind, groups[name].keys), "its keys are not of their stated kind")
    other_labels = description.get("other_labels", {})
    _require(all(isinstance(label, str) for label in other_labels.values()), "bad labels")
    state.add_records(groups, tables, other_labels)
    _require(state.size == records, "it has a group twice")
    return state


def _require(condition: Any, problem: str) -> None:
    if not condition:
        raise ValueError(problem)
