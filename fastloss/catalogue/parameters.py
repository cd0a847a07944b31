"""Checks of the losses' parameters. Each gives the one spelling under which equal values compare equal."""

import math
import numbers
from collections.abc import Callable, Hashable, Iterable, Mapping, Set
from typing import Any

import numpy as np

Check = Callable[[str, Any], Any]


def _number(allowed: Callable[[float], bool], text: str) -> Check:
    def check(name: str, value: Any) -> float:
        if getattr(value, "shape", None) == ():
            value = value.item()
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            raise TypeError(f"{name} must be a number, not {value!r}")
        number: Any = value
        if not (-(2**1023) < number < 2**1023 and allowed(float(value))):
            raise ValueError(f"{name} must be {text}, not {value!r}")
        return float(value) + 0.0

    return check


def _optional(check: Check) -> Check:
    return lambda name, value: None if value is None else check(name, value)


def _flag(name: str, value: Any) -> bool:
    if not isinstance(value, (bool, np.bool_, int)) or value not in (0, 1):
        raise ValueError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def _label(name: str, value: Any) -> Hashable:
    label = value.item() if isinstance(value, np.generic) else value
    if not isinstance(label, (str, bytes, int, float)):
        raise TypeError(f"{name} must be text, a number or a boolean, not {value!r}")
    if isinstance(label, float) and not math.isfinite(label):
        raise ValueError(f"{name} must be finite, not {value!r}")
    return int(label) if isinstance(label, float) and label.is_integer() else label


def _sequence(name: str, values: Any) -> list[Any]:
    if isinstance(values, (str, bytes, Set, Mapping)) or not isinstance(values, Iterable):
        raise TypeError(f"{name} must be a sequence in the order of the columns, not {values!r}")
    if hasattr(values, "tolist"):
        return list(values.tolist())
    return list(np.asarray(values).tolist() if hasattr(values, "__array__") else values)


def _classes(name: str, values: Any) -> tuple[Hashable, ...]:
    labels = tuple(_label(name, value) for value in _sequence(name, values))
    if not labels or len(set(labels)) < len(labels):
        raise ValueError(f"{name} must list each label once, not {values!r}")
    return labels


_non_negative = _number(lambda x: x >= 0, "finite and not negative")
_fraction = _number(lambda x: 0 <= x <= 1, "in [0, 1]")


def _class_weights(name: str, values: Any) -> tuple[float, ...]:
    return tuple(_non_negative(f"{name}[{index}]", value) for index, value in enumerate(_sequence(name, values)))


_CHECKS: dict[str, Check] = {
    "alpha": _optional(_fraction),
    "class_weight": _optional(_class_weights),
    "classes": _optional(_classes),
    "delta": _number(lambda x: x >= 1e-300, "finite and above 0"),
    "eps": _non_negative,
    "from_log": _flag,
    "from_logits": _flag,
    "gamma": _non_negative,
    "ignore_index": _optional(_label),
    "label_smoothing": _fraction,
    "pos_label": _optional(_label),
    "pos_weight": _non_negative,
    "power": _number(lambda x: x <= 0 or x >= 1, "finite, and at most 0 or at least 1"),
    "quantile": _fraction,
}


def checked(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters in their canonical form, or an error that names the bad one."""
    if hasattr(weights := parameters.get("class_weight"), "keys"):
        parameters = {**parameters, "class_weight": _in_column_order(weights, parameters["classes"])}
    return {name: _CHECKS[name](name, value) for name, value in parameters.items()}


def _in_column_order(weights: Any, classes: Any) -> list[Any]:
    """Weights by label, from a mapping or a pandas Series. A Series that merely counts its rows is a sequence."""
    by_label = dict(weights.items())
    labels = range(len(by_label)) if classes is None else _classes("classes", classes)
    if set(by_label) == set(labels):
        return [by_label[label] for label in labels]
    if not isinstance(weights, Mapping) and list(by_label) == list(range(len(weights))):
        return list(weights)
    wanted = "class index from 0 up" if classes is None else f"of {list(labels)}"
    raise ValueError(f"class_weight must have one entry for each {wanted}, not for {list(by_label)}")
