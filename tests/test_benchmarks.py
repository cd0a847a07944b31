"""The benchmark's own logic: that it covers the catalogue, and that it judges cells by the right rules."""

import pytest

import fastloss as fl

pytest.importorskip("tabulate")

from benchmarks.contenders import CONTENDERS
from benchmarks.reports.comparison import changes
from benchmarks.reports.run import Run, Timing
from benchmarks.reports.targets import verdicts
from benchmarks.workloads.cell import VARIATIONS, Cell
from benchmarks.workloads.forms import FORMS


def run_of(cells):
    """A run from {cell: {contender: seconds}}, in which a cell with weights reads half as much again."""
    timings = {
        Cell.parse(cell): {
            name: Timing(seconds, name, CONTENDERS[name].role, 0.0, 0, 12 if cell.endswith("weights") else 8)
            for name, seconds in times.items()
        }
        for cell, times in cells.items()
    }
    return Run(timings, {}, "")


def test_the_standard_form_has_every_loss_and_variation():
    assert {cell.entry.function for cell in FORMS["standard"]} == set(fl.losses())
    assert {cell.variation for cell in FORMS["standard"]} == set(VARIATIONS)


@pytest.mark.parametrize(
    ("cell", "others", "target"),
    [
        ("function/bce/float64/1e3/plain", {"numpy-expression": 10, "numba-serial": 1}, 2),
        ("function/bce/float32/3e4/plain", {"jax": 9, "read": 1}, 9),
        ("function/mse/float32/1e6/plain", {"jax": 9, "numba-prange": 6, "read": 1}, 6),
        ("function/mse/float32/3e7/plain", {"jax": 9, "read": 2, "read-paired": 1}, 1.15),
        ("function/bce/float32/1e6/plain", {"jax": 9, "read": 1}, 3),
        ("function/bce/float32/3e7/plain", {"jax": 9, "read": 4}, 4.6),
        ("function/bce/float32/3e7/plain", {"jax": 4.2, "read": 4}, 4.2),
        ("hessian/mse/float32/1e6/plain", {"jax": 9, "read": 1}, 3),
        ("evaluator/bce/float64/1e7/100-text-keys", {"duckdb": 9}, 3),
        ("command/bce/float64/1e7/csv", {"duckdb": 9, "decode-polars": 1}, 4.5),
        ("help/mse/float64/0/plain", {"import-numpy": 3}, 6),
    ],
)
def test_a_cell_gets_the_target_of_its_kind(cell, others, target):
    [verdict] = verdicts(run_of({cell: {"fastloss": 5, **others}}))
    assert verdict.target == pytest.approx(target)
    assert verdict.missed == (target < 4.7)


@pytest.mark.parametrize(
    ("cell", "base", "target"),
    [
        ("function/bce/float32/1e6/weights", "function/bce/float32/1e6/plain", 3),
        ("function/bce/float16/1e6/plain", "function/bce/float32/1e6/plain", 2),
        ("evaluator/mse/float64/3e7/five-losses", "evaluator/mse/float64/3e7/plain", 2),
        ("evaluator/mse/float64/1e4/plain", "function/mse/float64/1e4/plain", 2.00001),
    ],
)
def test_a_variation_is_judged_by_its_plain_cell(cell, base, target):
    [verdict] = verdicts(run_of({cell: {"fastloss": 5, "jax": 9}, base: {"fastloss": 1}}), [Cell.parse(cell)])
    assert verdict.target == pytest.approx(target)


def test_new_times_meet_saved_peers_and_the_worst_comes_first():
    mse, mae = "function/mse/float32/1e6/plain", "function/mae/float32/1e6/plain"
    before = run_of({mse: {"fastloss": 1, "jax": 2}, mae: {"fastloss": 2, "jax": 2}})
    after = run_of({mse: {"fastloss": 1}, mae: {"fastloss": 6}})
    assert [(str(v.cell), v.distance) for v in verdicts(after.over(before))] == [(mae, 3), (mse, 0.5)]
    assert [(str(change.cell), change.slowdown) for change in changes(before, after)] == [(mae, 3), (mse, 1)]
