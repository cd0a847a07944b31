"""What a contender hands to the timer."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any


def _unchanged(result: Any) -> Any:
    return result


@dataclass(frozen=True)
class Job:
    run: Callable[[], Any]
    """The call that is timed. Its data is already in the contender's own types, and its code is compiled."""
    values: Callable[[Any], Any] | None = _unchanged
    """Turns what `run` returns into numbers to check, off the clock. None where it computes no loss."""
    context: Callable[[], AbstractContextManager[Any]] = nullcontext


def warmed(job: Job) -> Job:
    """Make the first call, in which a lazy compiler does its work."""
    job.run()
    return job
