"""Each way that speed takes gives what the definitions do, and gives way when the data needs care."""

import pickle

import numpy as np
import pytest

import fastloss as fl
from tests.evaluation.expected import close, mean_and_stderr, rows_of
from tests.support.errors import refused
from tests.support.samples import REDUCED_BOUND
from tests.support.table import each_precision

pytestmark = pytest.mark.usefixtures("backend")

SIZE = 150_007
FORMULAS = {
    "mse": lambda y, p: (y - p) ** 2,
    "mae": lambda y, p: abs(y - p),
    "pinball:quantile=0.25": lambda y, p: np.maximum(0.25 * (y - p), 0.75 * (p - y)),
    "mape": lambda y, p: abs(y - p) / abs(y),
}
ODDITIES = {
    "none": lambda y, p, rows: None,
    "missing": lambda y, p, rows: p.put(rows[::97], np.nan),
    "shared offset": lambda y, p, rows: p.put(rows, y[rows] + 1000),
    "perfect": lambda y, p, rows: p.put(rows, y[rows]),
    "past float32": lambda y, p, rows: p.put(rows[:1], 1e30),
}


@each_precision
@pytest.mark.parametrize("oddity", ODDITIES)
@pytest.mark.parametrize("groups", ["none", "few", "sorted", "many"])
@pytest.mark.parametrize("losses", [["mse"], list(FORMULAS)], ids=["one", "four"])
def test_unweighted_rows_with_an_odd_stretch(dtype, oddity, groups, losses):
    rng = np.random.default_rng(0)
    y, p = rng.uniform(1, 2, (2, SIZE)).astype(dtype)
    ODDITIES[oddity](y, p, np.arange(70_000, 80_000))
    keys = rng.integers({"none": 1, "many": 9000}.get(groups, 3), size=SIZE)
    keys = np.sort(keys) if groups == "sorted" else keys
    rows = rows_of(losses, y, p, "omit", by=None if groups == "none" else keys)
    for key in {keys[0], keys[70_000], keys[-1]}:
        own = keys == key
        kept = own & ~np.isnan(p)
        for row, loss in zip(rows[key * len(losses) :], losses, strict=False):
            mean, stderr = mean_and_stderr(FORMULAS[loss](y[kept].astype(float), p[kept].astype(float)))
            assert (row["count"], row["omitted"]) == (kept.sum(), own.sum() - kept.sum())
            assert row["value"] == close(mean, REDUCED_BOUND[dtype])
            assert row["stderr"] == close(stderr, 10 * REDUCED_BOUND[dtype])


@pytest.mark.parametrize("first", [1e15, 0.0, np.inf])
@pytest.mark.parametrize("by", [None, np.arange(5000) % 2])
def test_a_first_value_unlike_the_rest(first, by):
    losses = 0.1 + 1e-9 * np.random.default_rng(1).random(5000)
    losses[0] = first
    row = rows_of("mae", np.zeros(5000), losses, by=by)[0]
    if first == np.inf:
        assert (row["value"], row["stderr"]) == (np.inf, None)
    else:
        mean, stderr = mean_and_stderr(losses[:: 1 if by is None else 2])
        assert (row["value"], row["stderr"]) == (close(mean), close(stderr, 1e-10))


@pytest.mark.parametrize(("loss", "bad"), [("brier", 1.5), ("hinge", 0.5), ("mape", np.inf), ("mse", np.nan)])
def test_a_bad_value_in_a_later_update_is_refused_and_changes_nothing(loss, bad):
    y, p = np.ones(5000), np.linspace(0, 1, 5000)
    evaluator = fl.Evaluator(loss)
    evaluator.update(y, p)
    before = pickle.dumps(evaluator)
    y[3000] = bad
    with refused("y_true", 3000):
        evaluator.update(y, p)
    assert pickle.dumps(evaluator) == before


@pytest.mark.parametrize("losses", [["mse", "mae"], ["r2", "wape"], ["brier", "binary_cross_entropy"]])
@pytest.mark.parametrize("models", [["a"], ["a", "b"]])
def test_updates_of_changing_forms_give_the_bits_of_a_reloaded_evaluator(losses, models):
    """One that was just loaded has no earlier update to go by."""
    pd = pytest.importorskip("pandas")
    rng = np.random.default_rng(2)
    forms = [
        np.asarray,
        lambda x: x.astype(np.float32),
        lambda x: x[::2],
        lambda x: x[:, None],
        lambda x: np.ma.array(x, mask=x > 0.9),
        lambda x: np.where(x > 0.9, np.nan, x),
        pd.Series,
        lambda x: pd.Series(x, dtype="Float64").mask(x > 0.9),
    ]
    running, reloaded = fl.Evaluator(losses, "omit"), fl.Evaluator(losses, "omit")
    for step in range(60):
        form, size = forms[step // 3 % len(forms)], rng.choice([1, 50, 9000])
        y, weights, *predictions = map(form, rng.random((2 + len(models), size)))
        y_pred = dict(zip(models[:: -1 if step % 7 == 6 else 1], predictions, strict=True))
        reloaded = pickle.loads(pickle.dumps(reloaded))
        for evaluator in (running, reloaded):
            evaluator.update(y, y_pred, sample_weight=weights if step % 10 > 5 else None)
        assert repr(running.result().to_dicts()) == repr(reloaded.result().to_dicts())


def test_a_later_update_of_unlike_shapes_is_refused():
    evaluator = fl.Evaluator("cross_entropy")
    evaluator.update(np.zeros(4, int), np.full((4, 2), 0.5))
    with refused("shape", error=ValueError):
        evaluator.update(np.zeros(3, int), np.full((4, 2), 0.5))


@pytest.mark.parametrize("by", [None, np.arange(SIZE * 4) % 7, np.arange(SIZE * 4) % 20_000])
def test_unweighted_rows_give_the_same_bits_on_any_threads(by):
    y, p = np.random.default_rng(3).normal(size=(2, SIZE * 4)).astype(np.float32)
    p[300_000:310_000:9], states = np.nan, set()
    try:
        for threads in (1, 2, 5):
            fl.set_num_threads(threads)
            evaluator = fl.Evaluator(["mse", "huber"], "omit")
            evaluator.update(y, p, by=by)
            states.add(pickle.dumps(evaluator))
    finally:
        fl.set_num_threads(None)
    assert len(states) == 1


@pytest.mark.parametrize(("dtype", "bound"), [("float64", 1e-13), ("float32", 1e-6)])
@pytest.mark.parametrize("second_model", [False, True])
@pytest.mark.parametrize("missing", [False, True])
def test_several_losses_that_take_turns_at_long_columns(dtype, bound, second_model, missing):
    y, p, q = np.random.default_rng(9).normal(size=(3, 1_100_037)).astype(dtype)
    y[70_000 :: 999 if missing else len(y)] = np.nan
    losses = {"p": ["mse", "mae", "huber"]} | ({"q": ["pinball"]} if second_model else {})
    models = {"p": p, "q": q} if second_model else {"p": p}
    kept = ~np.isnan(y)
    for row in rows_of(losses, y, models, nan_policy="omit"):
        terms = getattr(fl, row["loss"])(y[kept].astype(float), models[row["model"]][kept], reduction="none")
        assert (row["value"], row["stderr"]) == close((terms.mean(), terms.std(ddof=1) / len(terms) ** 0.5), bound)
        assert (row["count"], row["omitted"]) == (kept.sum(), len(y) - kept.sum())
