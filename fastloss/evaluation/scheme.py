"""Which moments to keep for some models and their losses.

Losses that weigh the rows alike share a panel: one table, filled in one pass. Most evaluators have one panel.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

from fastloss.backends.moments_table import Layout
from fastloss.catalogue.definitions import Plan
from fastloss.catalogue.kernels import Kernel
from fastloss.loss import Loss

MAX_SERIES = 10_000

# The same losses for every model, or each model's own.
Losses = tuple[Loss, ...] | dict[str, tuple[Loss, ...]]


class Source(NamedTuple):
    """A term to compute for each row. One that is `of_truth` does not read the prediction, and serves all models."""

    model: str
    plan: Plan
    kernel: Kernel
    of_truth: bool


class Series(NamedTuple):
    """One model's loss, as a function of the means of `features`. Only the first of them depends on the model.

    `baseline` is the place of the series to compare with. `difference` is this first feature less the baseline's.
    It has its own moments because, for near-identical models, var(a) + var(b) - 2 cov(a, b) is all rounding.
    """

    model: str
    loss: Loss
    features: tuple[int, ...]
    baseline: int | None = None
    difference: int | None = None


class Panel(NamedTuple):
    """`degrees` has the features of scores made of squares, each with the power of y and p that it grows by."""

    sources: list[Source]
    layout: Layout
    series: list[Series]
    degrees: dict[int, int]
    squares: list[int]  # The columns that hold those scores' totals of squares.


class Scheme:
    """`order` lists each model's losses as the report does. Losses by model bring their own models."""

    def __init__(self, losses: Losses, models: tuple[str, ...]) -> None:
        self.losses = losses if isinstance(losses, dict) else dict.fromkeys(models, losses)
        self.models = tuple(self.losses)
        if not self.models:
            raise ValueError("y_pred must hold at least one model")
        _check_size(sum(map(len, self.losses.values())))
        self.order = [(model, loss) for model, own in self.losses.items() for loss in own]
        members: dict[Hashable, list[tuple[str, Loss]]] = {}
        for model, loss in self.order:
            members.setdefault(_weighing(loss.plan), []).append((model, loss))
        self.panels = [_panel(own) for own in members.values()]


def read_losses(losses: Any) -> Losses:
    """One loss, several, or a dict from model to either, without repeats."""
    if not isinstance(losses, Mapping):
        return _read_list(losses)
    _check_size(len(losses))
    return {model: _read_list(own) for model, own in by_name(losses, "model").items()} or _read_list([])


def _read_list(losses: Any) -> tuple[Loss, ...]:
    given = list(losses) if isinstance(losses, Iterable) and not isinstance(losses, str) else [losses]
    if not given:
        raise ValueError("losses must name at least one loss, for every model")
    _check_size(len(given))
    return tuple(dict.fromkeys(map(Loss, given)))


def _check_size(series: int) -> None:
    if series > MAX_SERIES:
        raise ValueError(f"{series:,} pairs of a model and a loss are past the limit of {MAX_SERIES:,}")


def by_name(items: Mapping[Any, Any], what: str) -> dict[str, Any]:
    """The same items with text for names."""
    named = {str(name): item for name, item in items.items()}
    if len(named) < len(items):
        raise ValueError(f"two {what}s have the same name as text: {list(items)}")
    return named


def spell(names: Any) -> Any:
    """Losses or names, or a dict of them, as lists of text."""
    return {key: spell(own) for key, own in names.items()} if isinstance(names, dict) else [str(one) for one in names]


def _weighing(plan: Plan) -> Hashable:
    labelling = plan.labelling
    reweighs = labelling.ignore_index is not None or labelling.class_weight is not None
    return labelling if reweighs else plan.kernels[0].by_row


def _panel(members: Sequence[tuple[str, Loss]]) -> Panel:
    needs = [
        [Source(model, loss.plan, kernel, at > 0) for at, kernel in enumerate(loss.plan.kernels)]
        for model, loss in members
    ]
    distinct: dict[Hashable, Source] = {}
    for source in sorted((source for own in needs for source in own), key=_is_centred):
        distinct.setdefault(_identity(source), source)
    places = {identity: place for place, identity in enumerate(distinct)}
    centred = any(map(_is_centred, distinct.values()))

    series: list[Series] = []
    baselines: dict[Loss, int] = {}
    differences: dict[tuple[int, int], int] = {}
    pairs: set[tuple[int, int]] = set()
    for (model, loss), own in zip(members, needs, strict=True):
        features = tuple(places[_identity(source)] for source in own)
        if loss.plan.definition.centred:
            features += (len(distinct),)
        pairs.update(combinations_with_replacement(sorted(features), 2))
        if (baseline := baselines.setdefault(loss, len(series))) == len(series):
            series.append(Series(model, loss, features))
            continue
        shared = series[baseline].features
        difference = differences.setdefault((features[0], shared[0]), len(distinct) + centred + len(differences))
        pairs.update(
            (feature, difference) for feature in (difference, *(shared if loss.plan.definition.finish else ()))
        )
        series.append(Series(model, loss, features, baseline, difference))
    layout = Layout(len(distinct), centred, list(differences), sorted(pairs))
    degrees = {one.features[0]: 2 for one in series if one.loss.plan.definition.degree is not None}
    if centred:
        degrees |= {layout.deviation: 1, layout.deviation + 1: 2}
    squares = [layout.total(feature) for feature, degree in degrees.items() if degree == 2]
    degrees |= {at: 2 for (first, _), at in differences.items() if first in degrees}
    return Panel(list(distinct.values()), layout, series, degrees, squares)


def _is_centred(source: Source) -> bool:
    return source.of_truth and source.plan.definition.centred


def _identity(source: Source) -> Hashable:
    """Equal for sources with the same values, such as the squared error of both mse and rmse."""
    kernel = source.kernel
    formula = kernel.formula, kernel.truth, kernel.prediction, tuple(kernel.constants.items())
    return None if source.of_truth else source.model, source.plan.labelling, formula, _is_centred(source)
