"""Updates, merges, missing values and refusals."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import fastloss as fl
from tests.evaluation.expected import assert_same, close, mean_and_stderr, report_of, rows_of
from tests.support.errors import refused
from tests.support.samples import LONG, PLACES, some_weights

pytestmark = pytest.mark.usefixtures("backend")

LOSSES = ["mse", "huber:delta=2", "wape", "r2"]


def feed(evaluator, rows, size=300, groups=4, weighted=True):
    rng = np.random.default_rng(0)
    y, old, new = rng.normal(size=(3, size))
    old[::17] = np.nan
    keys = rng.integers(groups, size=size)[rows] if groups else None
    weights = some_weights(size)[rows] if weighted else None
    evaluator.update(y[rows], {"old": old[rows], "new": new[rows]}, sample_weight=weights, by=keys)
    return evaluator


def fresh():
    return fl.Evaluator(LOSSES, nan_policy="omit")


@settings(max_examples=15, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.integers(0, 300), max_size=6), st.sampled_from([0, 4]), st.booleans(), st.randoms())
def test_batches_and_merge_order_change_only_rounding(cuts, groups, weighted, random):
    options = {"groups": groups, "weighted": weighted}
    parts = np.split(np.arange(300), sorted(cuts))
    random.shuffle(parts)
    streamed = fresh()
    for part in parts:
        feed(streamed, part, **options)
    expected = feed(fresh(), slice(None), **options).result().to_dicts()
    assert_same(streamed.result().to_dicts(), expected)
    assert_same(sum(feed(fresh(), part, **options) for part in parts).result().to_dicts(), expected)


@pytest.mark.parametrize("groups", [0, 7, 20_000])
def test_every_thread_count_gives_the_same_bits(groups):
    before, states = fl.get_num_threads(), set()
    try:
        for threads in (1, 2, 3):
            fl.set_num_threads(threads)
            states.add(pickle.dumps(feed(fresh(), slice(None), 400_000, groups)))
    finally:
        fl.set_num_threads(before)
    assert len(states) == 1


def test_threads_may_share_an_evaluator():
    evaluator = fresh()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda rows: feed(evaluator, rows, 40_000, 500), np.split(np.arange(40_000), 20)))
    assert_same(evaluator.result().to_dicts(), feed(fresh(), slice(None), 40_000, 500).result().to_dicts(), 1e-8)


def test_sums_and_copies_share_nothing_with_their_sources():
    first, second = feed(fresh(), slice(100)), feed(fresh(), slice(100, None))
    before = pickle.dumps((first, second))
    for derived in (first + second, sum([first]), fresh() + second, first + fresh(), copy.copy(first)):
        feed(derived, slice(None), groups=9)
    assert pickle.dumps((first, second)) == before


def test_adding_an_evaluator_to_itself_doubles_it():
    evaluator = feed(fresh(), slice(None))
    evaluator += evaluator
    assert_same(evaluator.result().to_dicts(), feed(fresh(), np.tile(np.arange(300), 2)).result().to_dicts())


def test_the_backend_may_change_between_updates():
    evaluator = fresh()
    for name, part in zip(fl.info()["backends"] * 3, np.split(np.arange(300), 3), strict=False):
        with fl.use_backend(name):
            feed(evaluator, part)
    assert_same(evaluator.result().to_dicts(), feed(fresh(), slice(None)).result().to_dicts())


@pytest.mark.parametrize(
    ("losses", "y_pred", "by", "mention"),
    [("mae", [1], None, "losses"), ("mse", {"net": [1]}, None, "models"), ("mse", [1], [1], "keys")],
)
def test_unlike_evaluators_do_not_merge(losses, y_pred, by, mention):
    first, second = fl.Evaluator("mse"), fl.Evaluator(losses)
    first.update([1], [1])
    second.update([1], y_pred, by=by)
    with refused(mention, error=ValueError):
        first + second
    if mention != "losses":
        with refused(mention, error=ValueError):
            first.update([1], y_pred, by=by)


def test_models_are_matched_by_name():
    evaluator = fl.Evaluator("mae")
    evaluator.update([0], {"old": [1], "new": [5]})
    evaluator.update([0], {"new": [7], "old": [3]})
    assert [(row["model"], row["value"]) for row in evaluator.result()] == [("old", 2), ("new", 6)]


def test_each_model_may_have_its_own_losses():
    losses = {"low": ["pinball:quantile=0.25"], "mid": ["mae"], "high": ["pinball:quantile=0.75", "mae"]}
    rows = rows_of(losses, [4, 8], {"high": [9, 9], "low": [0, 0], "mid": [5, 5]})
    expected = [("low", 1.5, None), ("mid", 2, None), ("high", 0.75, None), ("high", 3, 1)]
    assert [(row["model"], row["value"], row["diff"]) for row in rows] == expected
    with refused("low", "other", error=ValueError):
        rows_of(losses, [4], {"other": [1]})


@pytest.mark.parametrize("place", [0, 1_150_000])
def test_a_failed_update_changes_nothing(place):
    size = 1_200_000
    evaluator = fl.Evaluator(["mse", "brier"])
    evaluator.update([0, 1], {"old": [0.5, 0.5], "new": [0.1, 0.2]}, by=[1, 2])
    before = pickle.dumps(evaluator)
    good, bad = np.full((2, size), 0.5)
    bad[place] = 1.5
    with refused("new", 1.5, place):
        evaluator.update(np.ones(size), {"old": good, "new": bad}, by=np.arange(size) % 9)
    assert pickle.dumps(evaluator) == before


def test_a_failed_or_empty_first_update_settles_nothing():
    evaluator = fl.Evaluator("mse")
    evaluator.update([], [], by=[])
    with refused("y_pred"):
        evaluator.update([1], [np.nan], by=["a"])
    evaluator.update([1], {"net": [3]})
    evaluator.update([], {"net": []})
    assert evaluator.result()["mse"] == 4


@pytest.mark.parametrize("argument", range(4))
@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("by", [None, np.arange(LONG) // LONG])
def test_missing_values(argument, place, by):
    y, old, new, weights = arrays = np.random.default_rng(1).uniform(1, 2, (4, LONG))
    arrays[argument, place] = np.nan
    options = {"y_true": y, "y_pred": {"old": old, "new": new}, "sample_weight": weights, "by": by}
    with refused(["y_true", "old", "new", "sample_weight"][argument], place, "omit"):
        rows_of("mae", **options)

    kept = np.arange(LONG) != place
    for row, p in zip(rows_of("mae", nan_policy="omit", **options), (old, new), strict=True):
        assert (row["value"], row["stderr"]) == close(mean_and_stderr(abs(y - p)[kept], weights[kept]), 1e-12)
        assert (row["count"], row["omitted"]) == (LONG - 1, 1)

    spoilt = [np.isnan(row["value"]) for row in rows_of("mae", nan_policy="propagate", **options)]
    assert spoilt == [argument != 2, argument != 1]


def test_a_missing_element_leaves_the_rest_of_its_row():
    y = [[1, np.nan], [np.nan, np.nan], [2, 6], [7, 7]]
    models = {"old": np.zeros((4, 2)), "new": [[0, 0], [0, 0], [0, 0], [np.nan, 0]]}
    row = rows_of("mae", y, models, nan_policy="omit")[0]
    assert (row["value"], row["count"], row["weight"], row["omitted"]) == (4, 3, 4, 1)


def test_masked_rows_and_zero_weights_are_left_out_whatever_they_hold():
    y = np.ma.array([1, 9, 0, np.nan], mask=[0, 1, 0, 0])
    (row,) = rows_of("brier", y, [0.5, 0.5, 0.5, np.inf], sample_weight=[1, 1, 1, 0])
    assert (row["value"], row["count"], row["omitted"]) == (0.25, 2, 1)


def test_a_group_with_nothing_to_average_is_nan():
    rows = rows_of(["mae", "r2", "wape"], [1, np.nan, 1], 0.0, "omit", sample_weight=[1, 1, 0], by=["a", "b", "c"])
    assert [np.isnan(row["value"]) for row in rows] == [False] * 3 + [True] * 6
    assert [(row["count"], row["omitted"]) for row in rows[::3]] == [(1, 0), (0, 1), (0, 0)]


@pytest.mark.parametrize(
    ("y", "weights", "cause"), [([], None, "no rows"), ([1], [0], "zero"), ([None], None, "omitted")]
)
def test_nothing_to_average_says_why(y, weights, cause):
    with refused(cause, error=ValueError):
        report_of("mse", y, np.zeros(len(y)), "omit", sample_weight=weights)


def test_each_loss_reads_the_labels_its_own_way():
    losses = ["brier:pos_label=spam", "brier:pos_label=ham", "normalized_entropy:pos_label=spam"]
    report = report_of(losses, ["spam", "ham"], [0.75, 0.25])
    assert [report[loss] for loss in losses] == close([0.0625, 0.5625, np.log(0.75) / np.log(0.5)])
    assert report_of("cross_entropy:classes=b|a", ["a"], [[0.75, 0.25]])["cross_entropy:classes=b|a"] == close(
        np.log(4)
    )


def test_columns_pair_with_vectors_and_precisions_mix():
    y = np.array([1, 2, 4], np.float32)
    rows = rows_of("mse", y[:, None], {"single": y + 1, "double": y[:, None].astype(float) + 1e-9, "constant": 2})
    assert [row["value"] for row in rows] == [1, close(1e-18, 1e-6), close(5 / 3)]


def test_r2_refuses_to_pool_columns():
    with refused("r2", error=ValueError):
        rows_of("r2", np.eye(3), np.eye(3))


@pytest.mark.parametrize("losses", [[], {}, {"net": []}, ["msee"]])
def test_bad_losses_are_refused_at_once(losses):
    with pytest.raises(ValueError, match=r"loss"):
        fl.Evaluator(losses)


def test_a_bad_nan_policy_is_refused_at_once():
    with pytest.raises(ValueError, match="nan_policy"):
        fl.Evaluator("mse", nan_policy="drop")


def test_one_vector_in_an_arrow_array_is_one_row():
    pa = pytest.importorskip("pyarrow")
    evaluator = fl.Evaluator("cross_entropy")
    evaluator.update(pa.array([0.0, 1.0]), pa.array([0.75, 0.25]))
    assert evaluator.result()["cross_entropy"] == pytest.approx(np.log(4))


def test_a_third_label_is_refused_across_batches_merges_and_saves():
    def fed(*batches):
        evaluator = fl.Evaluator("brier:pos_label=Yes")
        for labels in batches:
            evaluator.update(labels, 0.25, by=labels)
        return pickle.loads(pickle.dumps(evaluator))

    evaluator = fed(["no"], ["Yes"], ["no", "Yes"])
    before = evaluator.result().to_dicts()
    message = "holds 'yes' and, in earlier rows, 'no', but there are two labels only: pos_label='Yes'"
    with pytest.raises(ValueError, match=message):
        evaluator.update(["yes"], 0.25, by=["yes"])
    with pytest.raises(ValueError, match=message):
        evaluator += fed(["yes"])
    assert evaluator.result().to_dicts() == before


def test_the_other_label_may_change_its_dtype():
    evaluator = fl.Evaluator("brier:pos_label=2")
    for labels in ([0, 2], [0.0, 2.0]):
        evaluator.update(labels, 0.5)
    assert evaluator.result()["brier:pos_label=2"] == 0.25


@pytest.mark.parametrize("loss", ["mse", "cross_entropy", "cosine_distance", "brier:pos_label=spam"])
def test_empty_lists_are_an_empty_update_for_any_loss(loss):
    evaluator = fl.Evaluator(loss)
    before = pickle.dumps(evaluator)
    evaluator.update([], [], sample_weight=[], by=[])
    assert pickle.dumps(evaluator) == before
    with refused("shape", error=ValueError):
        evaluator.update([], [[1.0]])


def test_models_with_unlike_kinds_of_loss_omit_the_same_rows():
    losses = {"classes": ["cross_entropy"], "score": ["mae"]}
    y_pred = {"classes": [[np.nan, 0.5], [0.5, 0.5], [0.5, 0.5], [0.9, 0.1]], "score": [9, 3, 5, np.nan]}
    rows = rows_of(losses, [0, 1, 1, 1], y_pred, "omit")
    assert [(row["value"], row["count"], row["omitted"]) for row in rows] == [(close(np.log(2)), 2, 2), (3, 2, 2)]
