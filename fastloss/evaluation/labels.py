"""Beside `pos_label` the truth may hold one other label, however its rows are split into batches.

Without this, a misspelt `pos_label` would pass unnoticed in data that is sorted by label.
"""

from collections.abc import Hashable, Iterable, Iterator

from fastloss.inputs.jobs import Job

# From each pos_label to the other label. Both are spelt as text, so that they can be saved.
OtherLabels = dict[str, str]


def met_in(jobs: Iterable[Job]) -> Iterator[tuple[str, str]]:
    """The pairs of labels in jobs that have been read."""
    for job in jobs:
        for column in job.columns:
            if len(column.labels) == 2:
                other, positive = map(_spelt, column.labels)
                yield positive, other


def joined(known: OtherLabels, pairs: Iterable[tuple[str, str]]) -> OtherLabels:
    """The known labels and these, unless that makes three."""
    labels = dict(known)
    for positive, other in pairs:
        if labels.setdefault(positive, other) != other:
            raise ValueError(
                f"y_true holds {other} and, in earlier rows, {labels[positive]}, but there are two labels only: "
                f"pos_label={positive} and one other"
            )
    return labels


def _spelt(label: Hashable) -> str:
    """The same for 0, 0.0 and False."""
    return repr(int(label) if isinstance(label, int | float) and label % 1 == 0 else label)
