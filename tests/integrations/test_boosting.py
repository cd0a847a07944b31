"""Objectives, metrics and starting scores, proved on the real XGBoost and LightGBM."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastloss as fl
from tests.integrations.boosters import Booster, problem

LOGISTIC = "binary_cross_entropy:from_logits=true"
SOFTMAX = "cross_entropy:from_logits=true"


@pytest.fixture(params=["xgboost-native", "xgboost-sklearn", "lightgbm-native", "lightgbm-sklearn"])
def booster(request):
    library, interface = request.param.split("-")
    return Booster(library, native=interface == "native")


@pytest.fixture(params=["xgboost", "lightgbm"])
def native(request):
    return Booster(request.param, native=True)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("kind", "loss", "built_in"),
    [
        ("real", "mse", "squared"),
        ("binary", LOGISTIC, "logistic"),
        ("positive", "gamma_deviance:from_log=true", "gamma"),
    ],
)
def test_objective_and_start_give_the_built_in_model(booster, kind, loss, built_in, weighted):
    x, y, weight = problem(kind)
    weight = weight if weighted else None
    ours, theirs = booster.fit(x, y, weight, loss=loss), booster.fit(x, y, weight, built_in=built_in)
    assert_allclose(ours.predict(x), theirs.predict(x), atol=2e-5)


@pytest.mark.parametrize("start", [True, False])
@pytest.mark.parametrize("unit", [0.1, 1e5])
def test_pinball_covers_its_quantile_of_held_out_rows_in_any_unit(booster, unit, start):
    x, y, _ = problem("real", rows=24_000)
    y, booster.rate = y * unit, 0.1
    forecast = booster.fit(x[:16_000], y[:16_000], loss="pinball:quantile=0.9", rounds=100, start=start).predict(
        x[16_000:]
    )
    assert np.mean(y[16_000:] <= forecast) == pytest.approx(0.9, abs=0.025)
    best_possible = 0.1755 * unit  # the normal density at its 0.9 quantile
    assert fl.pinball(y[16_000:], forecast, quantile=0.9) < 1.15 * best_possible


TRAINABLE = [
    *[("real", loss) for loss in ["mae", "huber:delta=0.01", "pseudo_huber", "log_cosh", "tweedie_deviance:power=0"]],
    *[("positive", loss) for loss in ["mae", "log_cosh", "msle", "mape", "smape", "poisson_deviance:from_log=true"]],
    *[("positive", f"tweedie_deviance:power={power},from_log=true") for power in [-1, 0, 1.5, 3]],
    *[("binary", loss) for loss in ["hinge", "squared_hinge", "focal:from_logits=true,alpha=0.25", LOGISTIC]],
    ("multiclass", SOFTMAX),
    ("multiclass", SOFTMAX + ",label_smoothing=0.05"),
]


@pytest.mark.parametrize(("kind", "loss"), TRAINABLE)
def test_every_objective_learns(booster, kind, loss):
    x, y, weight = problem(kind)
    new_x, new_y, new_weight = problem(kind, seed=1)
    first, last = (booster.fit(x, y, weight, loss=loss, rounds=rounds).predict(new_x) for rounds in (1, 40))
    loss = fl.Loss(loss)
    assert loss(new_y, last, sample_weight=new_weight) < 0.75 * loss(new_y, first, sample_weight=new_weight)


@pytest.mark.parametrize("loss", ["mae", "huber", "log_cosh"])
def test_robust_objectives_ignore_wild_labels(native, loss):
    x, y, _ = problem("real", rows=4000)
    spoilt = np.where(np.arange(len(y)) % 20 == 0, 1e6, y)
    assert fl.mae(y, native.fit(x, spoilt, loss=loss, rounds=100).predict(x)) < 0.9  # the noise alone costs 0.8


def test_mae_learns_a_target_that_is_mostly_zero(native):
    x, y, _ = problem("positive", rows=4000)
    y = np.where(x[:, 2] > 0.5, y, 0)
    assert fl.mae(y, native.fit(x, y, loss="mae", rounds=100).predict(x)) < 0.3 * fl.mae(y, 0)


def test_msle_survives_scores_below_its_domain(native):
    gradient, hessian = native.adapter.objective("msle")(np.array([0.0, 3.0]), np.array([-2.0, -1.0]))
    assert (gradient < 0).all()
    assert (hessian > 0).all()


@pytest.mark.parametrize(("kind", "loss"), [("real", "mse"), *TRAINABLE])
def test_a_weight_counts_as_that_many_copies(native, kind, loss):
    _, y, _ = problem(kind, rows=60)
    rng = np.random.default_rng(0)
    scores = rng.uniform(0.5, 3, (60, 3) if kind == "multiclass" else 60)
    copies = rng.integers(0, 4, 60)
    rows = np.repeat(np.arange(60), copies)
    objective = native.adapter.objective(loss)
    for weighted, copied in zip(objective(y, scores, copies * 1.0), objective(y[rows], scores[rows]), strict=True):
        expected = np.zeros_like(scores)
        np.add.at(expected, rows, copied)
        assert_allclose(weighted, expected, rtol=1e-10)


@pytest.mark.parametrize(("kind", "loss"), [("real", "pinball:quantile=0.9"), *TRAINABLE])
def test_the_starting_score_is_the_best_constant(booster, kind, loss):
    x, y, weight = problem(kind, rows=301)
    booster.rate = 1e-6
    start = booster.fit(x, y, weight, loss=loss, rounds=1).predict(x).astype(np.float64)
    loss = fl.Loss(loss)
    nudges = np.eye(3) if kind == "multiclass" else [1]
    best = loss(y, start, sample_weight=weight)
    assert all(best < loss(y, start + step * nudge, sample_weight=weight) for nudge in nudges for step in (-0.05, 0.05))


@pytest.mark.parametrize(
    ("kind", "loss", "watch"),
    [
        *[("real", "mse", watch) for watch in ["mse", "r2", "mape", "mape:eps=0.5", "pinball:quantile=0.4"]],
        ("binary", LOGISTIC, LOGISTIC),
        ("multiclass", SOFTMAX, "perplexity:from_logits=true"),
    ],
)
def test_metric_is_weighted_and_stops_early_the_right_way(booster, kind, loss, watch):
    valid = x, y, weight = problem(kind, seed=1)
    fit = booster.fit(*problem(kind), loss=loss, rounds=300, watch=watch, valid=valid)
    watch = fl.Loss(watch)
    assert 10 < fit.best_round < 290
    assert fit.history[fit.best_round] == (max if watch.greater_is_better else min)(fit.history)
    at_best = booster.fit(*problem(kind), loss=loss, rounds=fit.best_round + 1).predict(x)
    assert fit.history[fit.best_round] == pytest.approx(watch(y, at_best, sample_weight=weight), abs=2e-6)


def test_metric_sees_probabilities_beside_a_built_in_objective(booster):
    data = x, y, weight = problem("binary")
    fit = booster.fit(*data, built_in="logistic", rounds=5, watch="binary_cross_entropy", valid=data)
    expected = fl.binary_cross_entropy(y, fit.predict(x), from_logits=True, sample_weight=weight)
    assert fit.history[-1] == pytest.approx(expected, abs=2e-6)


def test_metric_on_probabilities_refuses_raw_scores(booster):
    data = problem("binary")
    with pytest.raises(ValueError, match="from_logits"):
        booster.fit(*data, loss=LOGISTIC, watch="binary_cross_entropy", valid=data)


@pytest.mark.parametrize(
    ("loss", "remedy"),
    [
        ("binary_cross_entropy", LOGISTIC),
        ("brier", LOGISTIC),
        ("focal:gamma=1", "focal:gamma=1,from_logits=true"),
        ("cross_entropy", SOFTMAX),
        ("poisson_deviance", "poisson_deviance:from_log=true"),
        ("tweedie_deviance", "tweedie_deviance:from_log=true"),
        ("r2", "no derivatives"),
        ("multiclass_hinge", "no derivatives"),
    ],
)
def test_an_objective_that_cannot_work_is_refused_with_the_remedy(native, loss, remedy):
    with pytest.raises(ValueError, match=remedy):
        native.adapter.objective(loss)


@pytest.mark.parametrize(
    ("loss", "label", "score", "remedy"), [("mape", 0, 1, "eps"), ("poisson_deviance:from_log=true", 1, 1e3, "start")]
)
def test_infinite_derivatives_stop_training(native, loss, label, score, remedy):
    with pytest.raises(ValueError, match=remedy):
        native.adapter.objective(loss)(np.full(3, label), np.full(3, score, dtype=float))


def test_adapters_survive_pickling(native):
    y, scores = np.array([1.0, 5.0]), np.array([2.0, 2.0])
    for original in (native.adapter.objective("huber:delta=2"), native.adapter.metric("huber:delta=2")):
        copy = pickle.loads(pickle.dumps(original))
        np.testing.assert_equal(copy(y, scores), original(y, scores))
        assert "huber:delta=2" in repr(copy)


def test_a_row_loss_on_a_booster_with_one_output_names_the_remedy(booster):
    x, y, _ = problem("binary")
    with pytest.raises(ValueError, match="binary_cross_entropy"):
        booster.fit(x, y, loss="cross_entropy:from_logits=true", start=False)
    with pytest.raises(ValueError, match="binary_cross_entropy"):
        booster.fit(x, y, built_in="logistic", watch="cross_entropy", valid=(x, y, None))


def test_an_objective_cannot_name_labels_by_text(native):
    with pytest.raises(ValueError, match="class indices"):
        native.adapter.objective("focal:from_logits=true,pos_label=yes")
