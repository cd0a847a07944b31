"""Makes a job of a loss's arguments: pairs their shapes, reads their labels and settles the precision."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from fastloss.catalogue.definitions import Labelling, Plan
from fastloss.inputs.columns import CONVERTED, Array, Block, Column, Index
from fastloss.inputs.containers import as_columns
from fastloss.inputs.jobs import Feature, Job, masked
from fastloss.inputs.labels import binary_labels, class_indices


def pair(plan: Plan, y_true: Any, y_pred: Any, sample_weight: Any = None, model: str | None = None) -> Job:
    """The job whose columns are the truth and the prediction, with a feature for each of the plan's kernels."""
    return pair_columns(plan, *as_columns(y_true, y_pred, sample_weight), model)


def pair_columns(
    plan: Plan, truth: Column, prediction: Column, weights: Column | None, model: str | None = None
) -> Job:
    prediction = _numbers(prediction, "y_pred")
    kernel, labelling = plan.kernels[0], plan.labelling
    if kernel.by_row:
        truth, shape = _pair_rows(plan, truth, prediction), prediction.shape[:-1]
    else:
        if truth.shape != prediction.shape:
            truth, prediction = _pair_elements(plan, truth, prediction)
        shape = truth.shape
    if weights is not None:
        weights = _pair_weights(weights, shape)

    masks = [column.mask for column in (truth, prediction, weights) if column and column.mask is not None]
    if masks:
        weights = reweighted(weights, shape, lambda index: ~np.asarray(masked(masks, index)))
    indexed = kernel.by_row and truth.shape == shape
    if labelling.pos_label is not None:
        truth = binary_labels(truth, labelling.pos_label, weights)
    elif indexed:
        truth, weights = _read_classes(labelling, truth, weights, prediction.shape[-1])
    else:
        truth = _numbers(truth, "y_true", "; for such labels pass pos_label" * (plan.definition.truth == "labels"))

    narrow, dtype = precision(plan, truth.dtype, prediction.dtype, indexed)
    features = [Feature(kernel, model=model) for kernel in plan.kernels]
    return Job(shape, [truth, prediction], weights, features, narrow, dtype, masks)


def reweighted(weights: Column | None, shape: tuple[int, ...], factor: Callable[[Index], Any]) -> Column:
    """Weights multiplied by a factor as they are read. A zero factor takes the element out whatever its weight."""
    if weights is None:
        return Column(shape, np.dtype(float), lambda index: Block(np.asarray(factor(index))), limit=CONVERTED)

    def convert(block: Block, index: Index) -> Block:
        factors, values = factor(index), block.floats()
        with np.errstate(all="ignore"):  # a negative weight stays as it is, for the error to quote
            return Block(np.where(factors == 0, 0, np.where(values < 0, values, values * factors)))

    return weights.converted(float, convert)


@functools.lru_cache(maxsize=256)
def precision(
    plan: Plan, truth: np.dtype[Any], prediction: np.dtype[Any], indexed: bool
) -> tuple[bool, type[np.floating]]:
    """Whether float32 arithmetic will do, as it holds both arguments exactly, and the dtype of the elements."""
    if prediction.kind not in "fV" or prediction.itemsize > 4:
        return False, np.float64
    whole_labels = indexed or (truth.kind != "f" and plan.definition.truth == "labels")
    narrow = whole_labels or truth.itemsize <= (4 if truth.kind == "f" else 2)
    return narrow, np.float32 if narrow or plan.kernels[0].truth.whole else np.float64


def _numbers(column: Column, argument: str, remedy: str = "") -> Column:
    if not column.numeric and 0 not in column.shape:
        kinds = {"c": "complex numbers", "M": "dates or times", "m": "durations", "U": "text", "S": "bytes"}
        held = kinds.get(column.dtype.kind, "text or other objects")
        raise TypeError(f"{argument} must hold real numbers, not {held}{remedy}")
    if column.array is not None:
        return column
    return replace(column, read=lambda index: column.read(index).decoded())


def _fit(column: Column, shape: tuple[int, ...]) -> Column | None:
    """The column in that shape, if it has it or is the (n, 1) form of it."""
    if column.shape == shape:
        return column
    return column.squeezed() if len(shape) == 1 and column.shape == (*shape, 1) else None


def _pair_elements(plan: Plan, truth: Column, prediction: Column) -> tuple[Column, Column]:
    """Two columns of unlike shapes."""
    if fitted := _fit(prediction, truth.shape):
        return truth, fitted
    if fitted := _fit(truth, prediction.shape):
        return fitted, prediction
    if not prediction.shape:
        return truth, prediction.spread(truth.shape)
    if not truth.shape:
        _numbers(truth, "y_true")
    two_classes = plan.definition.truth == "labels" and prediction.shape == (*truth.shape, 2)
    remedy = "; pass the positive class's column, y_pred[..., 1], or use cross_entropy" * two_classes
    raise ValueError(f"y_true and y_pred must have the same shape, not {truth.shape} and {prediction.shape}{remedy}")


def _pair_rows(plan: Plan, truth: Column, prediction: Column) -> Column:
    if not prediction.shape or not prediction.shape[-1]:
        raise ValueError(
            f"y_pred must have a last axis of classes or features, but its shape {prediction.shape} is empty"
        )
    form = plan.definition.truth
    if truth.shape == prediction.shape and form != "indices":
        for name, value in plan.labelling._asdict().items():
            if value is not None:
                raise ValueError(f"{name} needs y_true as class labels of shape {prediction.shape[:-1]}, not as rows")
        return truth
    if form != "rows" and (fitted := _fit(truth, prediction.shape[:-1])):
        return fitted
    shapes = {"indices": f"{prediction.shape[:-1]} (class indices)", "rows": f"{prediction.shape} (rows)"}
    wanted = " or ".join(shapes[kind] for kind in form.split(" or "))
    raise ValueError(f"y_true must have shape {wanted} beside y_pred of shape {prediction.shape}, not {truth.shape}")


def _pair_weights(weights: Column, shape: tuple[int, ...]) -> Column:
    weights = _numbers(weights, "sample_weight")
    if fitted := _fit(weights, shape):
        return fitted
    if weights.shape == shape[:1]:
        return weights.spread(shape)
    wanted = f"{shape} or {shape[:1]}" if len(shape) > 1 else f"{shape}"
    raise ValueError(f"sample_weight must have shape {wanted}, not {weights.shape}")


def _read_classes(
    labelling: Labelling, truth: Column, weights: Column | None, width: int
) -> tuple[Column, Column | None]:
    """Class indices, and weights that carry `class_weight` and `ignore_index`."""
    _, classes, ignored, class_weight = labelling
    for name, entries in ("classes", classes), ("class_weight", class_weight):
        if entries is not None and len(entries) != width:
            raise ValueError(f"{name} has {len(entries)} entries, but y_pred has {width} classes")
    if classes is None:
        truth = _numbers(truth, "y_true", "; for such labels pass classes")
        if isinstance(ignored, (str, bytes)):
            raise ValueError(f"ignore_index is text ({ignored!r}), which needs classes")
    else:
        classes = classes if ignored is None or ignored in classes else (*classes, ignored)
        truth, ignored = class_indices(truth, classes), None if ignored is None else classes.index(ignored)
    if ignored is None and class_weight is None:
        return truth, weights
    table = np.array((1, *(class_weight or ()), 1))  # a bad or missing label keeps its weight, and so its error

    def factor(index: Index) -> Array:
        block = truth.read(index)
        whole = block.values.dtype.kind == "i" and block.missing is None
        labels = block.values if whole else block.floats()
        if class_weight is None:
            return np.asarray(labels != ignored)
        positions = labels if whole else np.where(np.floor(labels) == labels, labels.clip(-1, width), -1)
        factors = table.take(np.asarray(positions, np.intp) + 1, mode="clip")
        return np.asarray(factors if ignored is None else factors * (labels != ignored))

    return truth, reweighted(weights, truth.shape, factor)
