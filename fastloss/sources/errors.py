"""What can be wrong with a source, and the words for where it is."""

from collections.abc import Collection, Iterable

_LISTED_COLUMNS = 12


class SourceError(ValueError):
    """A source holds a bad value, or a file is cut or corrupt."""


class ColumnError(KeyError, ValueError):
    """A source lacks a column that the call names."""

    __str__ = ValueError.__str__  # KeyError would put the whole message in quotes


class BatchError(Exception):
    """A fault within one batch. The code that knows where the batch came from turns it into a `SourceError`."""

    def __init__(self, problem: str, *, row: int | None = None, column: str | None = None) -> None:
        super().__init__(problem)
        self.row = row
        self.column = column

    def at(self, *places: str) -> SourceError:
        """The error for users, with `places` (a file, a row) in front."""
        if self.column is not None:
            places = (*places, f"column {self.column!r}")
        return SourceError(f"{', '.join(places)}: {self}" if places else str(self))


def check_columns(wanted: Iterable[str], present: Collection[object], origin: str, advice: str = "") -> None:
    """Refuse a source in which a wanted column is absent, or is there twice."""
    names = list(present)
    for column in wanted:
        if column not in names:
            raise ColumnError(f"{origin} has no column {column!r}. {_alternatives(column, names)}{advice}")
        if names.count(column) > 1:
            raise SourceError(f"{origin} has {names.count(column)} columns named {column!r}; rename all but one")


def _alternatives(column: str, names: list[object]) -> str:
    from difflib import get_close_matches

    folded = {str(name).casefold(): name for name in names}
    if near := get_close_matches(str(column).casefold(), folded):
        return f"Did you mean {' or '.join(repr(folded[name]) for name in near)}?"
    listed = ", ".join(f"{name!r:.60}" for name in names[:_LISTED_COLUMNS])
    more = f" and {len(names) - _LISTED_COLUMNS} more" if len(names) > _LISTED_COLUMNS else ""
    return f"Its columns are {listed}{more}." if names else "It has no columns."
