"""What only LightGBM has: a starting score that travels as a model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.integrations.boosters import problem

lightgbm = pytest.importorskip("lightgbm")
adapter = pytest.importorskip("fastloss.integrations.lightgbm")
QUIET = {"verbosity": -1, "n_jobs": 1}


def test_starting_model_works_with_named_and_categorical_columns_and_is_saved(tmp_path):
    pandas = pytest.importorskip("pandas")
    x, y, _ = problem("real")
    frame = pandas.DataFrame({"a": x[:, 0], "side": pandas.Categorical(np.where(x[:, 1] > 0, "left", "right"))})
    ours = lightgbm.LGBMRegressor(objective=adapter.objective("mse"), n_estimators=5, **QUIET)
    ours.fit(frame, y, init_model=adapter.starting_model("mse", frame, y)).booster_.save_model(tmp_path / "model.txt")
    theirs = lightgbm.LGBMRegressor(n_estimators=5, **QUIET).fit(frame, y)
    assert_allclose(
        lightgbm.Booster(model_file=tmp_path / "model.txt").predict(frame), theirs.predict(frame), rtol=1e-6
    )


def test_cross_validation_matches_the_built_in_objective():
    x, y, weight = problem("real")
    shared = {"num_boost_round": 5, "stratified": False, "feval": adapter.metric("huber:delta=2")}
    data = lightgbm.Dataset(x, y, weight=weight, free_raw_data=False)
    start = adapter.starting_model("mse", x, y, weight)
    ours = lightgbm.cv({"objective": adapter.objective("mse"), **QUIET}, data, init_model=start, **shared)
    data = lightgbm.Dataset(x, y, weight=weight, init_score=np.full(len(y), np.average(y, weights=weight)))
    theirs = lightgbm.cv({"objective": "regression", **QUIET}, data, **shared)
    assert_allclose(ours["valid huber:delta=2-mean"], theirs["valid huber:delta=2-mean"], rtol=1e-5)


def test_a_classifier_with_a_custom_objective_is_scored_on_its_logits():
    scorer = pytest.importorskip("fastloss.integrations.sklearn").scorer
    x, y, _ = problem("binary")
    labels, loss = np.array(["no", "yes"])[y], "binary_cross_entropy:from_logits=true"
    ours = lightgbm.LGBMClassifier(objective=adapter.objective(loss), n_estimators=5, **QUIET)
    ours.fit(x, labels, init_model=adapter.starting_model(loss, x, labels == "yes"))
    theirs = lightgbm.LGBMClassifier(n_estimators=5, **QUIET).fit(x, labels)
    assert scorer(loss)(ours, x, labels) == pytest.approx(scorer("binary_cross_entropy")(theirs, x, labels))
    with pytest.raises(ValueError, match="from_logits"):
        scorer("binary_cross_entropy")(ours, x, labels)


@pytest.mark.parametrize(("kind", "name"), [("binary", "binary_cross_entropy"), ("multiclass", "cross_entropy")])
def test_text_labels_start_where_their_indices_do(kind, name):
    x, y, _ = problem(kind)
    loss = f"{name}:from_logits=true"

    def scores(labels):
        model = lightgbm.LGBMClassifier(objective=adapter.objective(loss), n_estimators=2, **QUIET)
        return model.fit(x, labels, init_model=adapter.starting_model(loss, x, labels)).predict(x, raw_score=True)

    np.testing.assert_array_equal(scores(np.array(["ant", "bee", "cat"])[y]), scores(y))
