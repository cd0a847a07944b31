"""fastloss, through what its users call."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

import fastloss
from benchmarks.contenders.job import Job
from benchmarks.contenders.processes import python
from benchmarks.workloads.cell import Cell
from benchmarks.workloads.data import data_of, outputs_of
from benchmarks.workloads.table import FIVE_ARITHMETIC, TABLE
from benchmarks.workloads.tables import file_of, table_of

CONTAINERS = {
    "numpy": ("numpy", "asarray"),
    "pandas": ("pandas", "Series"),
    "polars": ("polars", "Series"),
    "arrow": ("pyarrow", "array"),
    "torch": ("torch", "from_numpy"),
}


def compiled(cell: Cell) -> Job:
    fastloss.set_num_threads(cell.options.threads)
    return INTERFACES[cell.interface](cell)


def fallback(cell: Cell) -> Job:
    return replace(compiled(cell), context=partial(fastloss.use_backend, "numpy"))


def _function(cell: Cell) -> Job:
    return _call(cell, getattr(fastloss, cell.entry.function), **cell.entry.parameters)


def _loss_object(cell: Cell) -> Job:
    return _call(cell, _loss(cell.loss))


def _gradient(cell: Cell) -> Job:
    return _call(cell, _loss(cell.loss).gradient, out=outputs_of(cell)[0])


def _hessian(cell: Cell) -> Job:
    return _call(cell, _loss(cell.loss).gradient_hessian, out=tuple(outputs_of(cell)))


def _evaluator(cell: Cell) -> Job:
    """One update of a running evaluator. Each update has the same rows, so the means stay as they are."""
    data, options = data_of(cell), cell.options
    evaluator = fastloss.Evaluator([_loss(name) for name in (FIVE_ARITHMETIC if options.five_losses else [cell.loss])])
    keys = table_of(cell)["key"] if options.text_keys else data.keys
    values = _means_and_mean_squares if options.five_losses else _values
    return Job(partial(evaluator.update, data.y, data.p, by=keys), lambda _: values(evaluator.result()))


def _evaluate(cell: Cell) -> Job:
    source = file_of(cell) if cell.options.file else table_of(cell)
    return Job(partial(fastloss.evaluate, source, [_loss(cell.loss)], y_true="y", y_pred="p", by=["key"]), _values)


def _command(cell: Cell) -> Job:
    options = f"--true y --pred p --by key --loss {_loss(cell.loss)} --format json".split()
    arguments = "-m", "fastloss", "evaluate", str(file_of(cell)), *options
    return python(*arguments, values=lambda text: [row["value"] for row in json.loads(text)])


def _help(cell: Cell) -> Job:
    return python("-m", "fastloss", "--help")


INTERFACES = {
    "function": _function,
    "loss": _loss_object,
    "gradient": _gradient,
    "hessian": _hessian,
    "evaluator": _evaluator,
    "evaluate": _evaluate,
    "command": _command,
    "help": _help,
}


def _call(cell: Cell, function: Callable[..., Any], **keywords: Any) -> Job:
    data, options = data_of(cell), cell.options
    if options.weighted:
        keywords["sample_weight"] = data.weights
    if options.missing:
        keywords["nan_policy"] = "omit"
    if options.axis is not None:
        keywords["axis"] = options.axis
    if options.reduction != "mean":
        keywords["reduction"] = options.reduction
    return Job(
        partial(function, _contained(data.y, options.container), _contained(data.p, options.container), **keywords)
    )


def _contained(array: np.ndarray, container: str) -> Any:
    module, constructor = CONTAINERS[container]
    return getattr(import_module(module), constructor)(array)


def _loss(name: str) -> fastloss.Loss:
    return fastloss.Loss(TABLE[name].function, **TABLE[name].parameters)


def _values(report: Any) -> list[float]:
    return [row["value"] for row in report.to_dicts()]


def _means_and_mean_squares(report: Any) -> tuple[float, ...]:
    pairs = [(row["value"], row["stderr"] ** 2 * (row["count"] - 1)) for row in report.to_dicts()]
    return tuple(number for mean, variance in pairs for number in (mean, variance + mean**2))
