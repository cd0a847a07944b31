"""A progress bar on stderr."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fastloss.extras import require


@contextmanager
def progress_bar(shown: bool, unit: str, total: int | None = None) -> Iterator[Callable[[int], object]]:
    """Give a function that moves the bar on by so many units."""
    if not shown:
        yield lambda _: None
        return
    with require("tqdm").tqdm(total=total, unit=unit, unit_scale=True, leave=False) as bar:
        yield bar.update
