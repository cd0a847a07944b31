"""One job for each panel, from the arguments of an update."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fastloss.evaluation.repeats import Reading, Repeat
from fastloss.evaluation.scheme import Panel, Source
from fastloss.inputs.columns import CONVERTED, Array, Column, Index, extent
from fastloss.inputs.containers import as_column
from fastloss.inputs.jobs import Feature, Job, masked
from fastloss.inputs.pairing import pair, reweighted


class Arguments:
    """The arrays of one update. Errors give a prediction's name if the user `named` it."""

    def __init__(self, y_true: Any, predictions: Mapping[str, Any], sample_weight: Any, named: bool) -> None:
        self._truth = as_column(y_true, "y_true")
        self._weights = None if sample_weight is None else as_column(sample_weight, "sample_weight")
        self._predictions = {model: as_column(data, "y_pred") for model, data in predictions.items()}
        self._named = named

    @property
    def is_empty(self) -> bool:
        """An empty list does not tell the shape of its rows, so an empty update is never paired."""
        columns = [column for column in (*self._predictions.values(), self._weights) if column]
        return self._truth.shape[:1] == (0,) and all(column.shape[:1] in ((), (0,)) for column in columns)

    def unwrapped(self) -> tuple[Any, Any, Any]:
        """The arguments, with a NumPy array in place of each container that holds nothing else."""

        def array(column: Column | None) -> Any:
            return column if column is None or column.plain is None else column.plain

        predictions = {model: array(column) for model, column in self._predictions.items()}
        return array(self._truth), predictions if self._named else predictions.popitem()[1], array(self._weights)

    def job(self, panel: Panel, omit: bool) -> Job:
        """All the panel's sources over shared columns. Its first axis is that of the rows."""
        paired: dict[Hashable, Job] = {}
        columns: dict[Hashable, Column] = {}
        places: dict[Hashable, int] = {}
        features = []
        for source in panel.sources:
            labelling = source.plan.labelling
            reading = source.model, labelling, source.plan.definition.truth
            if reading not in paired:
                paired[reading] = self._pair(source)
            for role, column in zip((labelling, source.model), paired[reading].columns, strict=True):
                columns.setdefault(role, column)
                places.setdefault(role, len(places))
            prediction = places[labelling if source.of_truth else source.model]
            features.append(
                Feature(source.kernel, places[labelling], prediction, source.model if self._named else None)
            )

        first, *others = jobs = list(paired.values())
        for other in others:
            if other.shape != first.shape:
                raise ValueError(
                    f"the models' predictions give losses of unlike shapes: {first.shape} and {other.shape}"
                )
        if panel.layout.centred and math.prod(first.shape[1:]) > 1:
            raise ValueError("r2 takes one value for each row, as pooling columns flatters a model; group by column")
        masks = list({id(mask): mask for job in jobs for mask in job.masks}.values())
        weights = first.weights
        if masks and others:
            weights = reweighted(weights, first.shape, lambda index: ~np.asarray(masked(masks, index)))
        for model, column in self._predictions.items() if omit else ():
            if model not in places and column.shape[:1] == first.shape[:1]:
                weights = _missing_where(column, weights, first.shape)
        narrow = all(job.narrow for job in jobs)
        return Job(first.shape, list(columns.values()), weights, features, narrow, first.dtype, masks)

    def repeat(self, jobs: Sequence[Job]) -> Repeat | None:
        """The way back to these jobs, if they read plain arrays just as they are and have one element to a row."""
        columns = [self._truth, *self._predictions.values()]
        for job in jobs:
            if len(job.shape) != 1 or job.weights is not self._weights or not set(job.columns) <= set(columns):
                return None
        arrays = [column.plain for column in (*columns, self._weights) if column]
        forms = [(array.dtype, array.shape[1:]) for array in arrays if array is not None]
        readings = [Reading(list(map(columns.index, job.columns)), job.features, job.narrow) for job in jobs]
        models = list(self._predictions) if self._named else None
        return Repeat(models, self._weights is not None, forms, readings) if len(forms) == len(arrays) else None

    def _pair(self, source: Source) -> Job:
        arrays: list[Any] = [self._truth, self._predictions[source.model], self._weights]
        by_row = source.kernel.by_row
        if len(self._truth.shape) == 2 and self._truth.shape[1] == 1 and not by_row:
            arrays[0] = self._truth.squeezed()
        try:
            job = pair(source.plan, *arrays)
            if job.shape:
                return job
            arrays = [column and _as_one_row(column) for column in arrays]
            return pair(source.plan, *arrays)
        except (TypeError, ValueError) as error:
            if self._named:
                error.args = (str(error).replace("y_pred", f"y_pred[{source.model!r}]"),)
            raise


def _missing_where(prediction: Column, weights: Column | None, shape: tuple[int, ...]) -> Column:
    """Weights that are missing where a model of another panel is, so that all models omit the same rows."""
    shared = len(shape) if prediction.shape[: len(shape)] == shape else 1

    def factor(index: Index) -> Array:
        part = index[:shared]
        absent = np.isnan(prediction.read(part).decoded().floats())
        if prediction.mask is not None:
            absent = absent | prediction.mask[part]
        rows = absent.reshape(*absent.shape[:shared], *[1] * (len(shape) - shared), -1)
        return np.broadcast_to(np.where(rows.any(axis=-1), np.nan, 1.0), extent(index, shape))

    limit = max(1, CONVERTED // math.prod(prediction.shape[shared:]))
    return replace(reweighted(weights, shape, factor), limit=limit)


def _as_one_row(column: Column) -> Column:
    whole = tuple(slice(0, length) for length in column.shape)
    return replace(
        column,
        shape=(1, *column.shape),
        read=lambda index: column.read(index[1:] or whole).each(lambda part: part[None]),
        array=None,
        breaks=(),
        mask=None if column.mask is None else column.mask[None],
    )
