"""A loss with its parameters, as an object."""

import functools
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from fastloss import functions
from fastloss.catalogue import text
from fastloss.catalogue.definitions import DEFINITIONS, bind
from fastloss.engine.calls import compute, differentiate
from fastloss.functions.arguments import Axis, Data, NanPolicy, Out, Reduction, Result
from fastloss.inputs.columns import Array

_SHARED = ("sample_weight", "reduction", "axis", "nan_policy", "out")
# What other libraries call a loss. These only point the way, since their defaults and conventions differ.
_ELSEWHERE = {
    **dict.fromkeys(("log_loss", "logloss", "bce", "binary_logloss"), "binary_cross_entropy"),
    **dict.fromkeys(("mlogloss", "multi_logloss", "categorical_crossentropy"), "cross_entropy"),
    **dict.fromkeys(("mean_squared_error", "l2"), "mse"),
    **dict.fromkeys(("mean_absolute_error", "l1"), "mae"),
    "root_mean_squared_error": "rmse",
    "quantile": "pinball",
}


def losses() -> list[str]:
    """The names of all losses and scores."""
    return sorted(DEFINITIONS)


def _hint(name: str) -> str:
    import difflib

    close = difflib.get_close_matches(name, [*DEFINITIONS, *_ELSEWHERE], cutoff=0.5)
    near = dict.fromkeys(_ELSEWHERE.get(one, one) for one in (close[:1] if name in _ELSEWHERE else close))
    return f"did you mean {' or '.join(near)}?" if near else f"choose from {', '.join(losses())}"


@functools.cache
def _defaults(name: str) -> dict[str, Any]:
    if name not in DEFINITIONS:
        raise ValueError(f"unknown loss {name[:100]!r}; {_hint(name[:100].lower())}")
    return {key: value for key, value in getattr(functions, name).__kwdefaults__.items() if key not in _SHARED}


class Loss:
    """A loss or score with its parameters fixed, made from a name and keywords or from its text.

    >>> loss = Loss("huber", delta=2.0)
    >>> str(loss), loss == Loss("huber:delta=2"), loss([0], [4])
    ('huber:delta=2', True, 6.0)
    """

    __slots__ = ("plan",)

    def __init__(self, loss: "str | Loss", /, **parameters: Any) -> None:
        if isinstance(loss, Loss):
            name, given = loss.name, dict(loss.parameters)
        elif isinstance(loss, str):
            name, given = text.parse(loss)
            if twice := given.keys() & parameters.keys():
                raise ValueError(f"{min(twice)} is given twice")
        else:
            raise TypeError(f'a loss is a Loss or its text, such as "huber:delta=2", not {loss!r}')
        defaults, given = _defaults(name), given | parameters
        if unknown := given.keys() - defaults.keys():
            raise ValueError(
                f"{name} has no parameter {min(unknown)[:100]!r}; it takes {', '.join(defaults) or 'none'}"
            )
        try:
            self.plan = bind(name, **defaults | given)
        except TypeError as error:
            raise (error if parameters else ValueError(error)) from None  # in text, any bad value is bad text

    @property
    def name(self) -> str:
        return self.plan.name

    @property
    def parameters(self) -> Mapping[str, Any]:
        """All of them, defaults included."""
        return MappingProxyType(self.plan.parameters)

    @property
    def greater_is_better(self) -> bool:
        return self.plan.definition.bounds[0] < 0

    @property
    def differentiable(self) -> bool:
        return self.plan.derivatives is not None

    def replace(self, **parameters: Any) -> "Loss":
        """This loss with some parameters changed."""
        return Loss(self, **parameters)

    def __call__(
        self,
        y_true: Data,
        y_pred: Data,
        *,
        sample_weight: Data = None,
        reduction: Reduction = "mean",
        axis: Axis = None,
        nan_policy: NanPolicy = "raise",
        out: Out = None,
    ) -> Result:
        """The same as the function of this name."""
        if (reduction != "mean" or out is not None) and self.plan.definition.finish:
            raise TypeError(f"{self.name} is a function of sums, and takes no reduction or out")
        return compute(self.plan, y_true, y_pred, sample_weight, reduction, axis, nan_policy, out)

    def gradient(
        self,
        y_true: Data,
        y_pred: Data,
        *,
        sample_weight: Data = None,
        nan_policy: NanPolicy = "raise",
        out: Out = None,
    ) -> Array:
        """d(w·loss)/d(y_pred) for each element of y_pred. It is not divided by the number of rows."""
        return differentiate(self.plan, y_true, y_pred, sample_weight, nan_policy, [out])[0]

    def gradient_hessian(
        self,
        y_true: Data,
        y_pred: Data,
        *,
        sample_weight: Data = None,
        nan_policy: NanPolicy = "raise",
        out: tuple[Out, Out] | None = None,
    ) -> tuple[Array, Array]:
        """The gradient and the true diagonal of the Hessian, in one pass."""
        if out is not None and not (isinstance(out, (tuple, list)) and len(out) == 2):
            raise TypeError("out must be a pair of arrays: (gradient, hessian)")
        gradient, hessian = differentiate(self.plan, y_true, y_pred, sample_weight, nan_policy, out or (None, None))
        return gradient, hessian

    def __str__(self) -> str:
        defaults = _defaults(self.name)
        return text.spell(self.name, {key: value for key, value in self.parameters.items() if value != defaults[key]})

    def __repr__(self) -> str:
        return f"Loss({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Loss) and (self.name, self.plan.parameters) == (other.name, other.plan.parameters)

    def __hash__(self) -> int:
        return hash((self.name, frozenset(self.parameters.items())))

    def __reduce__(self) -> tuple[Any, ...]:
        return Loss, (str(self),)
