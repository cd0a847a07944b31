"""What only XGBoost has: names that steer early stopping, rounded metrics, links on `base_score`, several targets."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastloss as fl
from tests.integrations.boosters import problem

xgboost = pytest.importorskip("xgboost")
adapter = pytest.importorskip("fastloss.integrations.xgboost")


@pytest.mark.parametrize("loss", [*fl.losses(), "mape:eps=1", fl.Loss("brier", pos_label="a: b")], ids=str)
def test_early_stopping_reads_the_direction_from_every_name(loss):
    name = adapter.metric(loss).__name__
    assert ":" not in name
    assert " " not in name
    stopping = xgboost.callback.EarlyStopping(rounds=1)
    stopping.after_iteration(xgboost.Booster(), 0, {"valid": {name: [1.0]}})
    assert stopping.maximize == (loss == "r2")


def test_a_metric_that_rounding_would_erase_warns():
    with pytest.warns(UserWarning, match="six decimals"):
        adapter.metric("mse")(np.zeros(3), np.full(3, 1e-4))


@pytest.mark.parametrize("built_in", ["reg:squarederror", "binary:logistic", "binary:logitraw", "count:poisson"])
def test_starting_score_allows_for_the_link_of_the_named_objective(built_in):
    x, y, _ = problem("binary")
    loss, data = "binary_cross_entropy:from_logits=true", xgboost.DMatrix(x, y)
    start = [adapter.starting_score(loss, y)]
    model = xgboost.train({"objective": built_in, "eta": 0}, data, 1, obj=adapter.objective(loss), callbacks=start)
    assert_allclose(model.predict(data, output_margin=True), np.log(y.mean() / (1 - y.mean())), rtol=1e-5)


def test_starting_score_is_saved_and_kept_when_training_goes_on(tmp_path):
    x, y, _ = problem("real")
    data, objective = xgboost.DMatrix(x, y), adapter.objective("mse")
    first = xgboost.train({}, data, 2, obj=objective, callbacks=[adapter.starting_score("mse", y)])
    first.save_model(tmp_path / "model.json")
    other = [adapter.starting_score("mse", y + 100)]
    later = xgboost.train({"eta": 0}, data, 1, obj=objective, callbacks=other, xgb_model=tmp_path / "model.json")
    assert_allclose(later.predict(data), first.predict(data))


def test_cross_validation_matches_the_built_in_objective():
    x, y, _ = problem("real")
    data = xgboost.DMatrix(x, y)
    shared = {"num_boost_round": 5, "custom_metric": adapter.metric("huber:delta=2"), "as_pandas": False}
    ours = xgboost.cv({}, data, obj=adapter.objective("mse"), callbacks=[adapter.starting_score("mse", y)], **shared)
    theirs = xgboost.cv({"base_score": y.mean()}, data, **shared)
    assert_allclose(ours["test-huber(delta=2)-mean"], theirs["test-huber(delta=2)-mean"], rtol=1e-5)


@pytest.mark.parametrize("loss", ["mse", "mae"])
def test_several_targets(loss):
    x, y, weight = problem("real")
    targets = np.column_stack([y, 100 - 2 * y])
    start = [adapter.starting_score(loss, targets, weight)]
    model = xgboost.XGBRegressor(objective=adapter.objective(loss), eval_metric=adapter.metric("r2"), callbacks=start)
    model.set_params(n_estimators=30, n_jobs=1).fit(
        x, targets, sample_weight=weight, eval_set=[(x, targets)], verbose=0
    )
    each = fl.r2(targets, model.predict(x), axis=0)
    assert each.min() > 0.85
    assert model.evals_result()["validation_0"]["predictive_r2"][-1] == pytest.approx(each.mean(), abs=2e-6)
