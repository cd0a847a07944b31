"""Which cells each form of the suite runs. Each form holds the one before it."""

from collections.abc import Iterable
from itertools import product

from benchmarks.workloads.cell import Cell
from benchmarks.workloads.table import TABLE

CORE = ["mse", "mae", "huber", "hinge", "bce", "bce_logits"]
ELEMENT = [name for name, entry in TABLE.items() if not entry.rows and not entry.score]
ROW = [name for name, entry in TABLE.items() if entry.rows and not entry.score]
DIFFERENTIABLE = [name for name, entry in TABLE.items() if entry.derivatives]

BOTH = "float32 float64"
LABELS = "bool-labels int8-labels int64-labels soft-labels rare-positives"
DATA = "weights missing-1pc missing-50pc near-perfect no-reduction"
LAYOUTS = "tall-axis0 tall-axis1 wide-axis0 wide-axis1 strided fortran-order fortran-axis0"
SETTINGS = "pandas polars arrow tensor one-thread two-processes"
KEYS = "100-int-keys 100-text-keys 1e5-int-keys 1e5-text-keys"


def _grid(*choices: str | Iterable[str]) -> list[Cell]:
    """Every combination of interface, loss, dtype, size and variation. A string lists its choices with spaces."""
    return [Cell(*fields) for fields in product(*(c.split() if isinstance(c, str) else c for c in choices))]


QUICK = [
    *_grid("function", CORE, BOTH, "1e3 1e6 3e7"),
    *_grid("function", "ce_logits", "float32", "1e6"),
    *_grid("hessian", "bce_logits", "float32", "1e6"),
    *_grid("evaluator", "bce", "float64", "1e7", "100-int-keys"),
    *_grid("evaluate", "bce", "float64", "1e7", "parquet"),
]

STANDARD = [
    *QUICK,
    *_grid("function", TABLE, "float64", "1e3"),
    *_grid("function", TABLE, BOTH, "1e6"),
    *_grid("function", "mse bce", "float32", "10 3e4 77777"),
    *_grid("function", "mse bce_logits", "float16", "1e6"),
    *_grid("function", "mse bce", "float32", "1e6", f"{DATA} {LAYOUTS} {SETTINGS}"),
    *_grid("function", "bce", "float32", "1e6", LABELS),
    *_grid("function", "bce_logits", "float32", "1e6", "int8-labels soft-labels weights rare-positives"),
    *_grid("function", "hinge", "float32", "1e6", "int8-labels"),
    *_grid("function", "ce_logits", "float32", "1e6", "3-classes 1000-classes soft-labels weights"),
    *_grid("function", "ce_logits", "float32 float16 bfloat16", "3e7", "128000-classes"),
    *_grid("function", "cosine kl", "float32", "1e6", "1000-classes"),
    *_grid("loss", "huber", "float64", "1e3 1e6"),
    *_grid("hessian", DIFFERENTIABLE, "float32", "1e6"),
    *_grid("gradient hessian", "mse bce_logits", "float64", "1e6"),
    *_grid("hessian", "bce_logits", "float32", "1e6", "weights"),
    *_grid("hessian", "bce_logits", "float64", "1e7"),
    *_grid("evaluator function", "mse bce", "float64", "1e4"),
    *_grid("evaluator", "mse", "float64", "3e7", "plain five-losses"),
    *_grid("evaluator", "bce", "float64", "1e7", KEYS),
    *_grid("evaluate", "bce", "float64", "1e7", "100-text-keys"),
    *_grid("evaluate command", "bce", "float64", "1e7", "parquet csv"),
    *_grid("help", "mse", "float64", "0"),
]

FULL = [
    *STANDARD,
    *_grid("function", TABLE, BOTH, "1e3 3e4 1e6 3e7"),
    *_grid("function", ELEMENT, "float32", "10 1000003"),
    *_grid("function", ELEMENT, "float16", "1e6"),
    *_grid("function", ELEMENT, "float32", "1e6", "weights missing-1pc no-reduction"),
    *_grid("function", CORE, BOTH, "1e6", f"{DATA} {LAYOUTS} {SETTINGS}"),
    *_grid("function", "mse bce", "float32", "3e7", f"{DATA} {LAYOUTS}"),
    *_grid("function", "bce bce_logits", BOTH, "1e6 3e7", LABELS),
    *_grid("function", ROW, BOTH, "1e6", "3-classes 1000-classes weights no-reduction fortran-order"),
    *_grid("loss", TABLE, "float64", "1e3 1e6"),
    *_grid("gradient hessian", DIFFERENTIABLE, BOTH, "1e6"),
    *_grid("hessian", CORE, BOTH, "3e4 3e7"),
    *_grid("evaluator function", TABLE, "float64", "1e4"),
    *_grid("evaluator evaluate", ELEMENT, "float64", "1e6", "100-int-keys"),
    *_grid("evaluator", "mse", "float32", "3e7", "plain five-losses"),
    *_grid("evaluate", "bce", "float64", "1e7", KEYS),
]

FORMS = {
    name: list(dict.fromkeys(cells)) for name, cells in {"quick": QUICK, "standard": STANDARD, "full": FULL}.items()
}
