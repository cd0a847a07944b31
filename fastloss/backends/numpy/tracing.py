"""Traces a recipe into a program: its inputs, their checks, the formulas and the sink."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastloss.backends.numpy import steps
from fastloss.backends.numpy.graph import BOOL, Graph, Value, is_number, is_whole, made_by
from fastloss.backends.numpy.programs import Program, program_of
from fastloss.backends.numpy.tasks import FLOAT32, FLOAT64, Labels, Recipe, Source, Task, decoded_dtype, takes_labels
from fastloss.backends.numpy.terms import EXACT, call
from fastloss.catalogue.domains import FINITE, NON_NEGATIVE, REAL, Domain, class_index
from fastloss.catalogue.kernels import SOFTMAX_CROSS_ENTROPY, Formula, Kernel, Stages
from fastloss.inputs.jobs import Feature

_SHORT_ROW = 48  # shorter rows are transposed if their peaks are needed


def trace(task: Task, recipe: Recipe, gaps: bool) -> Program:
    """With `gaps`, the program leaves out elements that are missing or have no weight, instead of declining."""
    with np.errstate(all="ignore"):
        tracer = _Tracer(task, recipe, gaps)
        outputs = list(map(tracer.outputs_of, task.features, recipe.formulas))
        if task.sink == "outputs":
            return tracer.writing(outputs[0])
        return tracer.giving_terms(outputs) if task.sink == "terms" else tracer.summing(outputs)


def _is_of_residual(kernel: Kernel) -> bool:
    return kernel.residual and kernel.truth is FINITE and kernel.prediction is REAL


class _Tracer:
    def __init__(self, task: Task, recipe: Recipe, gaps: bool) -> None:
        self.task, self.recipe = task, recipe
        self.axes = task.sink if isinstance(task.sink, tuple) else tuple(range(task.ndim))
        self.graph = graph = Graph(recipe.real, FLOAT64 if task.width else recipe.real, recipe.hopeful)
        self.arrays = [graph.step(None, at, dtype=one.dtype, width=one.width) for at, one in enumerate(task.sources)]
        read = sorted({at for feature in task.features for at in (feature.truth, feature.prediction)})
        self.columns: dict[int, Any] = {at: self._floats(self.arrays[at], task.sources[at]) for at in read}
        self.weights: Any = None
        self.missing: Any = False
        if task.weighted:
            self.weights = self._floats(self.arrays[task.inputs - 1], task.sources[task.inputs - 1])
        if gaps:
            self._close_gaps()
        elif task.weighted:
            self._check(self.weights, NON_NEGATIVE)

    def _floats(self, x: Value, source: Source) -> Value:
        real = self.graph.real_for(x.width)
        x.dtype = decoded_dtype(source.dtype) if source.decoded else source.dtype
        if 0 < x.width < _SHORT_ROW and any(getattr(formula, "peaks", None) for formula in self.recipe.formulas):
            x = self.graph.converted(x, real, steps.transposed)
        elif x.dtype == np.float16:
            x = self.graph.converted(x, real, steps.widened)
        elif x.dtype != real or (source.strided and not all(_is_of_residual(f.kernel) for f in self.task.features)):
            x = self.graph.converted(x, real)  # a residual reads its arguments only once
        x.dtype = real
        if source.dtype.kind == "b":
            x.range = 0, 1
        elif source.dtype.kind in "iu" and source.dtype.itemsize < 8:
            x.range = np.iinfo(source.dtype).min, np.iinfo(source.dtype).max
        elif source.dtype.kind in "iu":
            self.graph.demand(x, 1 - EXACT, EXACT - 1)
        return x

    def _close_gaps(self) -> None:
        """Put values that every domain has in their place, with a weight of 0. A gap in a row still declines."""
        weights, truths = self.weights, {feature.truth for feature in self.task.features}
        dead: Any = False if weights is None else weights == 0
        for at, x in self.columns.items():
            if not x.width:
                self.missing = self.missing | self._absent(x)
                self.columns[at] = np.where(self._absent(x) | dead, 1 if at in truths else 0.5, x)
        if weights is not None:
            self.missing = (self.missing | self._absent(weights)) & ~dead
            self._check(np.where(self._absent(weights), 0, weights), NON_NEGATIVE)
        if self.missing is not False:
            self.weights = np.where(self.missing, 0, 1 if weights is None else weights)

    def _absent(self, x: Value) -> Any:
        return False if is_whole(x) else self.graph.call(np.isnan, x)

    def _check(self, x: Any, domain: Domain) -> None:
        self.graph.demand(x, domain.low, domain.high)
        if domain.whole and not is_whole(x):
            self.graph.step(steps.check_all, np.floor(x) == x)

    def _check_labels(self, y: Value, labels: Labels) -> None:
        if is_whole(y) and labels == (0, 1):
            self.graph.demand(y, *labels)
        else:
            self.graph.step(steps.check_all, (y == labels[0]) | (y == labels[1]))
        y.labels, y.table, y.range = y, np.array(labels, y.dtype), labels

    def outputs_of(self, feature: Feature, formula: Formula | Stages) -> Sequence[Any]:
        kernel, y, p = feature.kernel, self.columns[feature.truth], self.columns[feature.prediction]
        trusted = kernel.self_checked if formula in (kernel.fold, kernel.shortcut or kernel.formula) else ""
        if _is_of_residual(kernel):  # one check of it serves for both arguments
            residual = y - p if kernel.outputs == 1 else p - y
            y, p = (residual, 0) if kernel.outputs == 1 else (0, residual)
            if not (kernel.fused or trusted):
                self.graph.demand(residual)
        else:
            if self.recipe.labels and takes_labels(kernel) and y.labels is None:
                self._check_labels(y, self.recipe.labels)
            if "y" not in trusted:
                self._check(y, class_index(p.width) if y.width < p.width else kernel.truth)
            if "p" not in trusted:
                self._check(p, kernel.prediction)
        if isinstance(formula, Stages):
            return self._rows(kernel, formula, y, p)
        result = call(formula, {"y": y, "p": p, "z": p, **kernel.constants})
        if isinstance(result, tuple):
            return result
        return [self.graph.step(steps.filled, y, result, dtype=self.graph.row_real) if is_number(result) else result]

    def _rows(self, kernel: Kernel, stages: Stages, y: Value, p: Value) -> Sequence[Any]:
        graph = self.graph
        if stages is SOFTMAX_CROSS_ENTROPY.shortcut:  # its clipping would cost more than all the rest
            return [np.log1p(graph.step(steps.odds_against, y, p, dtype=FLOAT64))]
        known: dict[str, Any] = {"y": y, "p": p, "z": p, "width": p.width, **kernel.constants}
        if not y.width:
            hot = graph.step(steps.one_hot, graph.cast(y, graph.real), p, dtype=BOOL, width=p.width)
            known["y"] = graph.converted(hot, graph.real)
        if stages.labelled:
            known["first"] = graph.step(steps.pick, y, p, dtype=graph.real)
        if stages.peaks:
            for name, x in zip(("first", "second"), call(stages.peaks, known), strict=True):
                known[name] = x if is_number(x) else graph.step(steps.peak, x, dtype=graph.real)
        if stages.parts:
            for at, x in enumerate(call(stages.parts, known)):
                known[f"s{at}"] = x * p.width if is_number(x) else graph.step(steps.along, x, (0,), dtype=FLOAT64)
        value = call(stages.finish, known)
        if stages.spread is None:
            return [value]
        graph.demand(value)
        return list(call(stages.spread, known))

    def writing(self, outputs: Sequence[Any]) -> Program:
        graph, targets = self.graph, {}
        for x, target in zip(outputs, self.arrays[self.task.inputs :], strict=False):
            x = x * self.weights if self.task.weighted else x
            if not is_number(x):
                graph.demand(x)
            if self.missing is not False:
                x = graph.call(np.where, self.missing, math.nan, x)
            fills = not is_number(x) and (x.function is np.where or isinstance(x.function, np.ufunc))
            if not fills or x.dtype != target.dtype or target.width or x.at in targets:
                x = graph.step(steps.store, x, target)
            targets[x.at] = target
        return program_of(graph, [self.missing is not False and graph.step(steps.count, self.missing)], targets)

    def giving_terms(self, outputs: Sequence[Sequence[Any]]) -> Program:
        for (terms,) in outputs:
            self.graph.demand(terms)
        missing = None if self.missing is False else self.missing
        return program_of(self.graph, [*(terms for (terms,) in outputs), self.weights, missing], {})

    def summing(self, outputs: Sequence[Sequence[Any]]) -> Program:
        graph, task = self.graph, self.task
        if self.weights is not None:
            weight = self._sum(self.weights)
        else:
            weight = graph.step(steps.length, self.arrays[0], tuple(axis - task.ndim for axis in self.axes))
        sums = [self._weighted_sum(*parts) if len(parts) == 1 else self._folded(weight, *parts) for parts in outputs]
        for total in [*sums, weight] if task.weighted else sums:
            graph.demand(total)
        return program_of(graph, [*sums, weight, 0 if self.missing is False else self._sum(self.missing)], {})

    def _sum(self, terms: Value) -> Value:
        mask = terms.arguments[0] if made_by(terms, steps.copy) else terms
        if self.task.sink == "total" and mask.dtype is BOOL:
            return self.graph.step(steps.count, mask)
        return self.graph.step(steps.along, terms, self.axes)

    def _weighted_sum(self, terms: Value) -> Value:
        """Constant factors are applied to the sum, and the last product is left to BLAS."""
        factor = 1.0
        while made_by(terms, np.negative) or (made_by(terms, np.multiply) and is_number(terms.arguments[1])):
            if terms.function is np.multiply and self.weights is not None and terms.dtype is FLOAT64:
                break  # a term that overflows must show, however small its weight
            factor *= -1 if terms.function is np.negative else float(terms.arguments[1])
            terms = terms.arguments[0]
        if self.weights is not None:
            terms = terms * self.weights
        if terms.function is np.multiply and self.task.sink == "total":
            total = self.graph.step(steps.dot, *terms.arguments)
        else:
            total = self._sum(terms)
        return total if factor == 1 else self.graph.step(steps.scaled, total, factor)

    def _folded(self, weight: Value, factor: Any, excess: Any, addend: Any, scale: float) -> Value:
        """An excess above 0 keeps every digit. The rounding of a factor, or of a product, shows in a small loss."""
        graph, exact = self.graph, excess.range[0] >= 0
        floor = 0.125 if self.recipe.real is FLOAT32 else 2**-8
        if self.recipe.multiplied and self.weights is None:
            logs = graph.step(steps.logs_along, excess if exact else factor, self.axes, exact)
            total, floor = graph.step(steps.scaled, logs, scale), 2 * floor
            if not is_number(addend, 0):
                total = graph.step(steps.plus, total, self._weighted_sum(addend))
        else:
            total = self._weighted_sum(scale * (np.log1p(excess) if exact else np.log(factor)) + addend)
        if not exact:
            graph.step(steps.check_mean, total, weight, floor)
        return total
