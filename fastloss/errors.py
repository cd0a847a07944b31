"""The error for a bad value in the data."""

from typing import Any


class DataError(ValueError):
    """A value that a loss cannot take, with where it stands.

    `argument` is "y_true", "y_pred" or "sample_weight", and `model` names the prediction where there are several.
    `position` is the index of the first such value, and `problem` the rest of the message.
    """

    def __init__(
        self, argument: str, problem: str, position: tuple[int, ...] | None = None, model: str | None = None
    ) -> None:
        subject = argument if model is None else f"{argument}[{model!r}]"
        place = f" at position {position[0] if len(position) == 1 else position}" if position else ""
        super().__init__(f"{subject}{place} {problem}")
        self.argument = argument
        self.problem = problem
        self.position = position
        self.model = model

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.argument, self.problem, self.position, self.model)
