"""Values, standard errors and intervals."""

import numpy as np
import pytest

import fastloss as fl
from tests.evaluation.expected import close, delta_stderr, mean_and_stderr, report_of, rows_of
from tests.support import oracle
from tests.support.samples import LONG, REDUCED_BOUND, draw, ordinary, some_weights
from tests.support.table import CASES, SCORES, each, each_precision

pytestmark = pytest.mark.usefixtures("backend")


@each(CASES)
@each_precision
def test_every_loss_matches_the_oracle_in_each_group(case, dtype):
    sample, weights, keys = ordinary(case, dtype=dtype), some_weights(LONG), np.arange(LONG) % 3
    loss = fl.Loss(case.name, **case.parameters)
    rows = rows_of([loss], sample.y, sample.p) + rows_of([loss], sample.y, sample.p, sample_weight=weights, by=keys)
    for row, own in zip(rows, [np.ones(LONG), *(weights * (keys == key) for key in range(3))], strict=True):
        sample.check_reduced(row["value"], own)
        assert row["stderr"] == close(mean_and_stderr(sample.losses, own)[1], 100 * REDUCED_BOUND[dtype])
        assert (row["count"], row["weight"], row["omitted"]) == (np.count_nonzero(own), close(own.sum()), 0)


@each(SCORES)
def test_scores_and_their_differences_follow_the_delta_method(case):
    y, old = draw(case, count=12)
    new, weights = old[::-1], np.linspace(0.5, 2, 12)

    def score(p, w):
        return oracle.exact_score(getattr(oracle, case.name), y, p, w, **case.parameters)

    evaluator = fl.Evaluator([fl.Loss(case.name, **case.parameters)])
    for part in (slice(5), slice(5, None)):
        evaluator.update(y[part], {"old": old[part], "new": new[part]}, sample_weight=weights[part])
    first, second = evaluator.result()
    assert [first["value"], second["value"]] == close([float(score(old, weights)), float(score(new, weights))], 1e-12)
    assert second["stderr"] == close(delta_stderr(lambda w: score(new, w), weights), 1e-7)
    assert second["diff"] == second["value"] - first["value"]
    assert second["diff_stderr"] == close(delta_stderr(lambda w: score(new, w) - score(old, w), weights), 1e-7)


def test_intervals_agree_with_scipy():
    stats = pytest.importorskip("scipy.stats")
    old, new = np.random.default_rng(0).normal(size=(2, 777))
    evaluator = fl.Evaluator("mse")
    evaluator.update(np.zeros(777), {"old": old, "new": new})
    first, second = evaluator.result(confidence=0.9)
    assert first["stderr"] == close(stats.sem(old**2))
    assert (first["ci_low"], first["ci_high"]) == close(stats.norm.interval(0.9, np.mean(old**2), stats.sem(old**2)))
    assert second["diff"] / second["diff_stderr"] == close(stats.ttest_rel(new**2, old**2).statistic, 1e-11)
    expected = stats.norm.interval(0.9, second["diff"], second["diff_stderr"])
    assert (second["diff_ci_low"], second["diff_ci_high"]) == close(expected)
    assert [first[name] for name in ("diff", "diff_stderr", "diff_ci_low", "diff_ci_high")] == [None] * 4


@pytest.mark.parametrize("weighted", [False, True])
def test_intervals_cover_the_truth_as_often_as_they_say(weighted):
    trials, size = 1000, 600
    rng = np.random.default_rng(3)
    y, noise, more = rng.normal(size=(3, trials * size))
    models = {"old": y + 0.5 * noise, "new": y + 0.3 * noise + np.sqrt(0.07) * more}
    weights = rng.uniform(0.2, 2, len(y)) if weighted else None
    truths = {"mse": (0.25, 0.16), "rmse": (0.5, 0.4), "wape": (0.5, 0.4), "r2": (0.75, 0.84)}
    rows = rows_of(list(truths), y, models, sample_weight=weights, by=np.arange(len(y)) % trials)
    for loss, (old, new) in truths.items():
        own = [row for row in rows if (row["model"], row["loss"]) == ("new", loss)]
        assert 0.925 < np.mean([row["ci_low"] < new < row["ci_high"] for row in own]) < 0.97
        assert 0.925 < np.mean([row["diff_ci_low"] < new - old < row["diff_ci_high"] for row in own]) < 0.97


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("groups", [None, 2])
def test_a_large_shared_offset_leaves_the_stderr_accurate(weighted, groups):
    size = 200_000
    losses = 1e9 + np.random.default_rng(4).normal(size=size)
    weights, keys = some_weights(size) if weighted else np.ones(size), np.arange(size) % (groups or 1)
    row = rows_of("mae", losses, 0.0, sample_weight=weights if weighted else None, by=groups and keys)[0]
    mean, stderr = mean_and_stderr(losses[keys == 0], weights[keys == 0])
    assert (row["value"], row["stderr"]) == (close(mean), close(stderr, 1e-7))


@pytest.mark.parametrize("by", [None, np.arange(LONG) % 2])
@pytest.mark.parametrize("place", [0, 2000])
def test_an_outlier_with_a_tiny_weight_does_no_harm(by, place):
    losses, weights = 1 + 1e-3 * np.random.default_rng(5).random(LONG), np.ones(LONG)
    losses[place], weights[place] = 1e4, 1e-12
    own = slice(None, None, 1 if by is None else 2)
    row = rows_of("mae", losses, 0.0, sample_weight=weights, by=by)[0]
    assert row["stderr"] == close(mean_and_stderr(losses[own], weights[own])[1], 1e-7)


@pytest.mark.parametrize("scale", [1e-280, 1e170])
def test_weights_too_extreme_to_square_give_a_value_and_no_interval(scale):
    (row,) = rows_of("mae", [1, 2, 6], 0.0, sample_weight=np.array([1, 1, 2]) * scale)
    assert (row["value"], row["stderr"], row["ci_low"]) == (close(3.75), None, None)


@pytest.mark.parametrize("scale", [1e-200, 1e-160])
def test_tiny_weights_give_the_interval_of_ordinary_ones(scale):
    (row,) = rows_of("mae", [1, 2, 6], 0.0, sample_weight=np.array([1, 1, 2]) * scale)
    assert (row["value"], row["stderr"]) == close(mean_and_stderr([1, 2, 6], [1, 1, 2]))


def test_long_sums_stay_accurate_in_each_group():
    size = 2_500_000
    rows = rows_of("mae", np.full(size, 0.1), 0.0, sample_weight=np.full(size, 0.7), by=np.arange(size) % 2)
    assert [(row["value"], row["weight"]) for row in rows] == [close((0.1, 0.35 * size), 1e-15)] * 2


def test_nearly_identical_models_keep_an_accurate_difference():
    rng = np.random.default_rng(6)
    old = rng.uniform(1, 1000, LONG)
    new = old + 1e-9 * rng.normal(size=LONG)
    rows = rows_of("mae", np.zeros(LONG), {"old": old, "new": new, "same": old})
    assert rows[1]["diff_stderr"] == close(mean_and_stderr(new - old)[1], 1e-10)
    assert (rows[2]["diff"], rows[2]["diff_stderr"]) == (0, 0)


def test_r2_is_accurate_where_each_group_has_its_own_large_offset():
    rng = np.random.default_rng(7)
    keys = rng.integers(3, size=LONG)
    y, p = np.round(rng.normal(size=(2, LONG)) * 1024) / 1024  # Adding the offsets is exact.
    p, offsets = y + p / 2, np.array([1e9, -1e9, 0])[keys]
    evaluator = fl.Evaluator("r2")
    for part in np.array_split(np.arange(LONG), 7):
        evaluator.update((y + offsets)[part], (p + offsets)[part], by=keys[part])
    for key, row in enumerate(evaluator.result()):
        errors, spreads = (y - p)[keys == key] ** 2, (y[keys == key] - y[keys == key].mean()) ** 2
        ratio = errors.mean() / spreads.mean()
        assert row["value"] == close(1 - ratio)
        assert row["stderr"] == close(mean_and_stderr((errors - ratio * spreads) / spreads.mean())[1], 1e-11)


@pytest.mark.parametrize("truth", [0.1, 1e9 + 0.1])
def test_r2_of_a_constant_truth(truth):
    evaluator, y = fl.Evaluator("r2"), np.full(1001, truth)
    for _ in range(3):
        evaluator.update(y, {"perfect": y, "off": y + 1}, sample_weight=some_weights(1001))
    assert [row["value"] for row in evaluator.result()] == [1, 0]


def test_ratios_with_nothing_below():
    rows = rows_of(["wape", "rmse"], [0, 0], {"perfect": [0, 0], "off": [1, 1]})
    assert [(row["value"], row["stderr"]) for row in rows] == [(0, 0), (0, 0), (np.inf, None), (1, 0)]


def test_equal_losses_have_no_spread():
    for by in (None, np.arange(LONG) % 2):
        assert rows_of("mae", np.full(LONG, 0.1), 0.0, by=by)[0]["stderr"] == 0


def test_an_interval_stays_within_the_range_of_its_loss():
    rows = rows_of(["brier", "mse", "r2"], [0, 1, 1], {"old": [1, 0, 1], "new": [0, 1, 0.5]})
    assert (rows[0]["ci_high"], rows[4]["ci_low"], rows[5]["ci_high"], rows[3]["diff_ci_low"]) == (1, 0, 1, -1)
    assert rows[1]["ci_high"] > 1


@pytest.mark.parametrize(("y_pred", "value"), [([3.0], 3), ([1, np.inf, 2], np.inf)])
@pytest.mark.parametrize("grouped", [False, True])
def test_one_row_or_an_infinite_value_has_no_interval(y_pred, value, grouped):
    zeros = np.zeros(len(y_pred), int)
    row = rows_of("mae", zeros, {"old": zeros, "new": y_pred}, by=zeros if grouped else None)[1]
    assert (row["value"], row["diff"]) == (value, value)
    assert {row[name] for name in row if "stderr" in name or "ci_" in name} == {None}


@pytest.mark.parametrize("shape", [(300, 7), (300, 2, 3), (3, 70_000)])
def test_the_elements_of_a_row_are_one_observation(shape):
    rng = np.random.default_rng(8)
    errors, weights = rng.normal(size=shape) + rng.normal(size=shape[:1] + (1,) * (len(shape) - 1)), some_weights(shape)
    totals = weights.reshape(shape[0], -1).sum(axis=1)
    pooled = (weights * errors**2).reshape(shape[0], -1).sum(axis=1) / totals
    (row,) = rows_of("mse", errors, np.zeros(shape), sample_weight=weights)
    assert (row["value"], row["stderr"]) == close(mean_and_stderr(pooled, totals), 1e-11)
    assert (row["count"], row["weight"]) == (shape[0], close(weights.sum()))


def test_sequences_pool_their_tokens_and_skip_padding():
    rng = np.random.default_rng(9)
    logits, labels = rng.normal(size=(40, 6, 5)), rng.integers(5, size=(40, 6))
    labels[np.arange(6) >= rng.integers(7, size=(40, 1))] = -100
    losses = np.log(np.exp(logits).sum(-1)) - np.take_along_axis(logits, labels.clip(0)[..., None], -1)[..., 0]
    tokens = (labels >= 0).sum(axis=1)
    mean, stderr = mean_and_stderr((losses * (labels >= 0)).sum(axis=1) / tokens.clip(1), tokens)
    names = [f"{name}:from_logits=true,ignore_index=-100" for name in ("cross_entropy", "perplexity")]
    entropy, perplexity = rows_of(names, labels, logits)
    assert (entropy["value"], entropy["stderr"]) == close((mean, stderr), 1e-12)
    assert (perplexity["value"], perplexity["stderr"]) == close((np.exp(mean), np.exp(mean) * stderr), 1e-12)
    assert (entropy["count"], entropy["weight"], entropy["omitted"]) == (np.count_nonzero(tokens), tokens.sum(), 0)


def test_each_row_loss_has_its_own_weights():
    p = np.array([[0.5, 0.5], [0.25, 0.75], [0.9, 0.1]])
    losses = [fl.Loss("cross_entropy", class_weight=[1, 3]), "cross_entropy:ignore_index=0", "multiclass_hinge"]
    rows = rows_of(losses, [0, 1, 1], p, sample_weight=[2, 1, 1])
    assert [(row["count"], row["weight"]) for row in rows] == [(3, 8), (2, 2), (3, 4)]
    assert (rows[0]["value"], rows[0]["stderr"]) == close(mean_and_stderr(-np.log([0.5, 0.75, 0.1]), [2, 3, 3]))


@pytest.mark.parametrize("confidence", [0, 1, 95, np.nan])
def test_confidence_is_a_fraction(confidence):
    evaluator = fl.Evaluator("mse")
    evaluator.update([1, 2], [1, 3])
    with pytest.raises(ValueError, match="confidence"):
        evaluator.result(confidence=confidence)


def test_a_report_is_not_changed_by_later_updates():
    evaluator = fl.Evaluator("mse")
    evaluator.update([1, 2], [1, 3])
    report = evaluator.result()
    evaluator.update([1, 2], [7, 7])
    assert report.to_dicts() == report_of("mse", [1, 2], [1, 3]).to_dicts()


def test_losses_too_small_to_square_give_a_value_and_no_interval():
    (row,) = rows_of("mae", [1e-200, 3e-200], 0.0)
    assert (row["value"], row["stderr"]) == (close(2e-200), None)
