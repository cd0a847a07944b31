"""The scorer, against scikit-learn's own scorers and metrics."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastloss import Loss
from fastloss.integrations.sklearn import scorer
from tests.integrations.boosters import problem

sklearn = pytest.importorskip("sklearn")

from sklearn import ensemble, linear_model, metrics, model_selection, naive_bayes, pipeline, svm  # noqa: E402

ENCODINGS = {"indices": [0, 1, 2], "text": ["spam", "ham", "eggs"], "numbers": [7, -3, 5]}


def labelled(kind, encoding):
    x, y, weight = problem(kind, rows=300)
    return x, np.array(ENCODINGS[encoding])[y], weight


@pytest.mark.parametrize("targets", [1, 2])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("mse", "neg_mean_squared_error"), ("mape", "neg_mean_absolute_percentage_error"), ("r2", "r2")],
)
def test_regressors(ours, theirs, targets):
    x, y, weight = problem("real", rows=300)
    y = y if targets == 1 else np.column_stack([y, y**2])
    model = linear_model.Ridge().fit(x, y)
    expected = metrics.get_scorer(theirs)(model, x, y, sample_weight=weight)
    assert scorer(ours)(model, x, y, sample_weight=weight) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("logits", [False, True])
@pytest.mark.parametrize("classifier", [linear_model.LogisticRegression(), naive_bayes.GaussianNB()])
@pytest.mark.parametrize(
    ("kind", "loss"),
    [
        ("binary", "binary_cross_entropy"),
        ("binary", "cross_entropy"),
        ("multiclass", "cross_entropy"),
        ("multiclass", "kl_divergence"),
    ],
)
def test_log_loss_follows_the_classes(kind, loss, classifier, logits, encoding):
    x, y, weight = labelled(kind, encoding)
    model = classifier.fit(x, y)
    expected = -metrics.log_loss(y, model.predict_proba(x), sample_weight=weight)
    assert scorer(Loss(loss, from_logits=logits))(model, x, y, sample_weight=weight) == pytest.approx(expected)


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize(
    ("kind", "loss"), [("binary", "hinge"), ("binary", "multiclass_hinge"), ("multiclass", "multiclass_hinge")]
)
def test_hinge_uses_the_decision_function(kind, loss, encoding):
    x, y, _ = labelled(kind, encoding)
    model = svm.LinearSVC().fit(x, y)
    assert scorer(loss)(model, x, y) == pytest.approx(-metrics.hinge_loss(y, model.decision_function(x)))


@pytest.mark.parametrize("logits", [False, True])
@pytest.mark.parametrize("positive", ["ham", "spam"])
def test_pos_label_picks_the_class(positive, logits):
    x, y, _ = labelled("binary", "text")
    model = linear_model.LogisticRegression().fit(x, y)
    loss = Loss("binary_cross_entropy", pos_label=positive, pos_weight=3, from_logits=logits)
    total = metrics.log_loss(y, model.predict_proba(x), sample_weight=np.where(y == positive, 3, 1), normalize=False)
    assert scorer(loss)(model, x, y) == pytest.approx(-total / len(y))


def test_classes_in_another_order_keep_their_weights():
    x, y, _ = labelled("multiclass", "text")
    model = linear_model.LogisticRegression().fit(x, y)
    loss = Loss("cross_entropy", classes=["spam", "ham", "eggs"], class_weight=[5, 1, 1])
    expected = metrics.log_loss(y, model.predict_proba(x), sample_weight=np.where(y == "spam", 5, 1))
    assert scorer(loss)(model, x, y) == pytest.approx(-expected)


@pytest.mark.parametrize(("kind", "loss"), [("binary", "binary_cross_entropy"), ("multiclass", "cross_entropy")])
@pytest.mark.parametrize("present", ["ham", "spam"])
def test_a_fold_with_one_class(kind, loss, present):
    x, y, _ = labelled(kind, "text")
    model = linear_model.LogisticRegression().fit(x, y)
    x, y = x[y == present], y[y == present]
    expected = metrics.log_loss(y, model.predict_proba(x), labels=model.classes_)
    assert scorer(loss)(model, x, y) == pytest.approx(-expected)


def test_multilabel():
    x, y, _ = problem("binary", rows=300)
    y = np.column_stack([y, x[:, 2] > 0, np.zeros_like(y)])
    model = ensemble.RandomForestClassifier(5, random_state=0).fit(x, y)
    first, second, _ = model.predict_proba(x)
    expected = np.mean((y - np.column_stack([first[:, 1], second[:, 1], np.zeros(len(y))])) ** 2)
    assert scorer("brier")(model, x, y) == pytest.approx(-expected)


@pytest.mark.parametrize(
    ("kind", "classifier", "loss", "message"),
    [
        ("multiclass", linear_model.LogisticRegression(), "brier", "cross_entropy"),
        ("binary", svm.LinearSVC(), "brier", "predict_proba"),
        ("binary", linear_model.LogisticRegression(), "brier:pos_label=Spam", "'Spam' is not one of"),
    ],
)
def test_a_mismatch_names_its_cause(kind, classifier, loss, message):
    x, y, _ = labelled(kind, "text")
    with pytest.raises(ValueError, match=message):
        scorer(loss)(classifier.fit(x, y), x, y)


def test_cross_val_score_in_two_processes():
    x, y, _ = labelled("multiclass", "text")
    model = pipeline.make_pipeline(linear_model.LogisticRegression())
    ours = model_selection.cross_val_score(model, x, y, scoring=scorer("cross_entropy"), n_jobs=2, error_score="raise")
    assert_allclose(ours, model_selection.cross_val_score(model, x, y, scoring="neg_log_loss"))


@pytest.mark.parametrize("routing", [False, True])
def test_grid_search_in_two_processes_passes_weights(routing):
    x, y, weight = problem("real", rows=300)
    with sklearn.config_context(enable_metadata_routing=routing):
        model = linear_model.Ridge()
        scoring = {"ours": scorer("mae"), "theirs": metrics.get_scorer("neg_mean_absolute_error")}
        if routing:
            model.set_fit_request(sample_weight=True)
            scoring["theirs"].set_score_request(sample_weight=True)
        search = model_selection.GridSearchCV(model, {"alpha": [1e4, 1]}, scoring=scoring, refit="ours", n_jobs=2)
        search.fit(x, y, sample_weight=weight)
    assert search.best_params_ == {"alpha": 1}
    assert_allclose(search.cv_results_["mean_test_ours"], search.cv_results_["mean_test_theirs"])


def test_routing_can_rename_the_weights():
    x, y, weight = problem("real", rows=300)
    with sklearn.config_context(enable_metadata_routing=True):
        ours, theirs = (
            model_selection.cross_val_score(
                linear_model.Ridge(), x, y, scoring=each.set_score_request(sample_weight="w"), params={"w": weight}
            )
            for each in (scorer("mae"), metrics.get_scorer("neg_mean_absolute_error"))
        )
    assert_allclose(ours, theirs)
