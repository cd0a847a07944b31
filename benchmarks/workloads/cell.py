"""A cell of the benchmark: one loss, through one interface, on one kind of data."""

import math
from dataclasses import dataclass, replace
from typing import Self

from benchmarks.workloads.table import TABLE, Entry, Formula


@dataclass(frozen=True)
class Variation:
    """How a cell differs from the plain mean of two contiguous NumPy arrays of one dtype, on two threads."""

    labels: str | None = None
    weighted: bool = False
    missing: float = 0.0
    soft: bool = False
    model: str = "ordinary"
    reduction: str = "mean"
    axis: int | None = None
    columns: int | None = None
    rows: int | None = None
    layout: str = "C"
    container: str = "numpy"
    threads: int = 2
    neighbour: bool = False
    five_losses: bool = False
    groups: int = 0
    text_keys: bool = False
    file: str | None = None


VARIATIONS = {
    "plain": Variation(),
    "bool-labels": Variation(labels="bool"),
    "int8-labels": Variation(labels="int8"),
    "int64-labels": Variation(labels="int64"),
    "weights": Variation(weighted=True),
    "missing-1pc": Variation(missing=0.01),
    "missing-50pc": Variation(missing=0.5),
    "soft-labels": Variation(soft=True),
    "near-perfect": Variation(model="near-perfect"),
    "rare-positives": Variation(model="rare-positives"),
    "no-reduction": Variation(reduction="none"),
    "tall-axis0": Variation(columns=10, axis=0),
    "tall-axis1": Variation(columns=10, axis=1),
    "wide-axis0": Variation(rows=20, axis=0),
    "wide-axis1": Variation(rows=20, axis=1),
    "strided": Variation(layout="strided"),
    "fortran-order": Variation(columns=10, layout="F"),
    "fortran-axis0": Variation(columns=10, layout="F", axis=0),
    "pandas": Variation(container="pandas"),
    "polars": Variation(container="polars"),
    "arrow": Variation(container="arrow"),
    "tensor": Variation(container="torch"),
    "one-thread": Variation(threads=1),
    "two-processes": Variation(neighbour=True),
    "3-classes": Variation(columns=3),
    "1000-classes": Variation(columns=1000),
    "128000-classes": Variation(columns=128_000),
    "five-losses": Variation(five_losses=True),
    "100-int-keys": Variation(groups=100),
    "100-text-keys": Variation(groups=100, text_keys=True),
    "1e5-int-keys": Variation(groups=100_000),
    "1e5-text-keys": Variation(groups=100_000, text_keys=True),
    "parquet": Variation(groups=100, text_keys=True, file="parquet"),
    "csv": Variation(groups=100, text_keys=True, file="csv"),
}

DERIVATIVES = ("gradient", "hessian")
DEFAULT_CLASSES = 10


@dataclass(frozen=True)
class Cell:
    interface: str
    """function, loss (a `Loss` object), gradient, hessian, evaluator, evaluate, command or help."""
    loss: str
    dtype: str
    elements: str
    """The number of predicted values, as it is written in the cell's name: "1e6"."""
    variation: str = "plain"

    def __str__(self) -> str:
        return f"{self.interface}/{self.loss}/{self.dtype}/{self.elements}/{self.variation}"

    @classmethod
    def parse(cls, name: str) -> Self:
        return cls(*name.split("/"))

    @property
    def entry(self) -> Entry:
        return TABLE[self.loss]

    @property
    def options(self) -> Variation:
        return VARIATIONS[self.variation]

    @property
    def formula(self) -> Formula:
        return self.entry.soft_formula if self.options.soft else self.entry.formula

    @property
    def shape(self) -> tuple[int, ...]:
        size, options = int(float(self.elements)), self.options
        if options.rows:
            return options.rows, size // options.rows
        if options.columns or self.entry.rows:
            columns = options.columns or DEFAULT_CLASSES
            return size // columns, columns
        return (size,)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_half(self) -> bool:
        return self.dtype in ("float16", "bfloat16")

    @property
    def is_derivative(self) -> bool:
        return self.interface in DERIVATIVES

    @property
    def is_process(self) -> bool:
        return self.interface in ("command", "help")

    @property
    def is_mean(self) -> bool:
        """Whether the result is one loss's mean over all the data."""
        options = self.options
        shaped = options.axis is not None or options.reduction == "none" or options.groups or options.five_losses
        return not (shaped or self.is_derivative)

    @property
    def plain(self) -> Self:
        """The cell that this one is a variation of."""
        return replace(self, variation="plain", dtype="float32" if self.is_half else self.dtype)
