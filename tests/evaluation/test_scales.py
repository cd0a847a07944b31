"""Data and weights at the ends of float64's range."""

import pickle
from fractions import Fraction

import numpy as np
import pytest

import fastloss as fl
from tests.evaluation.expected import close, rows_of

pytestmark = pytest.mark.usefixtures("backend")

ROWS = 70
Y, P, Q = np.random.default_rng(0).uniform(1, 2, (3, ROWS))
W = np.random.default_rng(1).integers(1, 4, ROWS).astype(float)
DEGREES = {"rmse": 1, "r2": 0, "wape": 0, "mae": 1}
# As exponents of two, so that scaling is exact.
DATA = [-1000, -600, -520, -480, 0, 480, 520, 600, 1022]
WEIGHTS = [-1074, -1000, -400, 0, 400, 1021]
# Like the functions, an evaluator has no scale for a product of weight and loss that is this far out of range.
WEIGHTED = [(data, weights) for data in DATA for weights in WEIGHTS if abs(data + weights) < 1300]


def values_of(evaluator):
    return [row["value"] for row in evaluator.result().to_dicts()]


@pytest.mark.parametrize(("data", "weights"), [*((data, None) for data in DATA), *WEIGHTED])
def test_scaled_data_and_weights_give_the_scaled_value(data, weights):
    plain = None if weights is None else W
    y, p, w = np.ldexp(Y, data), np.ldexp(P, data), None if weights is None else np.ldexp(W, weights)
    losses = list(DEGREES)
    expected = [np.ldexp(fl.Loss(loss)(Y, P, sample_weight=plain), data * DEGREES[loss]) for loss in losses]
    streamed, parts = fl.Evaluator(losses), []
    for rows in np.split(np.arange(ROWS), [1, 40]):
        parts.append(fl.Evaluator(losses))
        for evaluator in (streamed, parts[-1]):
            evaluator.update(y[rows], p[rows], None if w is None else w[rows])
    assert values_of(streamed) == close(expected)
    assert values_of(sum(pickle.loads(pickle.dumps(parts)))) == close(expected)
    assert streamed.result().to_dicts()[0]["count"] == ROWS


@pytest.mark.parametrize("order", [1, -1])
def test_each_group_has_its_own_scale(order):
    scales = [(0, 0), (-1000, 0), (1022, 0), (0, -1074), (0, 1021), (-600, 1021), (600, -1000), (1, 0)]
    evaluator = fl.Evaluator(list(DEGREES))
    evaluator.update(np.zeros(500), np.ones(500), by=-1 - np.arange(500))  # Later updates are then of few groups.
    for half in np.split(np.arange(ROWS), 2):
        for key, (data, weights) in list(enumerate(scales))[::order]:
            y, p, w = np.ldexp(Y[half], data), np.ldexp(P[half], data), np.ldexp(W[half], weights)
            evaluator.update(y, p, w, by=np.full(len(half), key))
    expected = [
        np.ldexp(fl.Loss(loss)(Y, P, sample_weight=W), data * degree)
        for data, _ in scales
        for loss, degree in DEGREES.items()
    ]
    assert values_of(evaluator) == close([1, 0, np.inf, 1] * 500 + expected)


def test_ordinary_rows_after_a_total_weight_that_overflows():
    evaluator = fl.Evaluator("r2")
    for y, p, w in ((Y, P, np.ldexp(W, 1021)), (Y + 100, P + 100, np.ldexp(W, 1021)), (Y, Q, W)):
        evaluator.update(y, p, w)
    assert values_of(evaluator) == close([fl.r2([*Y, *Y + 100], [*P, *P + 100], sample_weight=[*W, *W])])


def test_groups_of_unlike_scales_in_one_update():
    scales = np.repeat([[-1000, 0], [0, 0], [1022, 0], [0, -1074], [0, 1021]], ROWS, axis=0).T
    y, p, w = (np.ldexp(np.tile(values, 5), scale) for values, scale in zip((Y, P, W), scales[[0, 0, 1]], strict=True))
    rows = rows_of(["rmse", "r2"], y, p, sample_weight=w, by=np.arange(5).repeat(ROWS))
    assert [row["value"] for row in rows[::2]] == close(np.ldexp(fl.rmse(Y, P, sample_weight=W), scales[0, ::ROWS]))
    assert [row["value"] for row in rows[1::2]] == close([fl.r2(Y, P, sample_weight=W)] * 5)


@pytest.mark.parametrize("exponents", [(-700, 0), (0, -700), (700, 0), (0, 700), (-700, 700), (-460, -470), (505, 510)])
def test_batches_of_unlike_scales(exponents):
    evaluator = fl.Evaluator(["rmse", "r2"])
    for exponent in exponents:
        evaluator.update(np.ldexp(Y, exponent), np.ldexp(P, exponent))
    y, p = (np.concatenate([np.ldexp(values, at - max(exponents)) for at in exponents]) for values in (Y, P))
    assert values_of(evaluator) == close([np.ldexp(fl.rmse(y, p), max(exponents)), fl.r2(y, p)])


@pytest.mark.parametrize("exponent", [-700, 700])
def test_intervals_and_differences_scale_too(exponent):
    models = {"old": np.ldexp(P, exponent), "new": np.ldexp(Q, exponent)}
    found = rows_of(["rmse", "r2"], np.ldexp(Y, exponent), models)
    for row, plain in zip(found, rows_of(["rmse", "r2"], Y, {"old": P, "new": Q}), strict=True):
        for name in ("value", "stderr", "diff", "diff_stderr")[: 2 if row["model"] == "old" else 4]:
            assert row[name] == close(np.ldexp(plain[name], exponent * DEGREES[row["loss"]]), 1e-11)


def test_each_model_has_its_own_scale():
    rows = rows_of("rmse", [0, 0], {"near": [3e-200, 3e-200], "fair": [2, 2], "far": [1e200, 1e200], "exact": [0, 0]})
    assert [row["value"] for row in rows] == close([3e-200, 2, 1e200, 0])
    assert [row["diff"] for row in rows[1:]] == close([2, 1e200, -3e-200])


@pytest.mark.parametrize(
    ("loss", "y", "p", "expected"),
    [
        ("rmse", [5e-324], [0], 5e-324),
        ("rmse", [1e300, 1e-200], [1e300, 0], 1e-200 / 2**0.5),
        ("rmse", [[1e-200, 1e-200], [1e-200, 1e-200]], 0.0, 1e-200),
        ("rmse", [1e-200, 1e200], [0, np.inf], np.inf),
        ("rmsle", [3e-200, 5], [0, 5], 3e-200 / 2**0.5),
        ("mae", [[1e308, 1e308], [1e308, 1e308]], 0.0, 1e308),
        ("mse", [1e154] * 3, 0.0, 1e308),
        ("poisson_deviance:from_log=true", [0] * 5, [708.0] * 5, 2 * np.exp(708.0)),
        ("r2", [1e-200] * 3, [1e-200] * 3, 1),
        ("r2", [1e200] * 3, [1e200] * 3, 1),
        ("r2", [1e-200] * 3, [0] * 3, 0),
        ("r2", [0] * 3, [1e-200] * 3, 0),
        ("r2", [1, 2], [1, 1e200], -np.inf),
        ("r2", [-1e-200, 1e-200], [1, 1], -np.inf),
        ("r2", [1e100] * 7, [0] * 7, 0),
        ("r2", [1e150] * 7, [2e150] * 7, 0),
        ("r2", [1e250] * 7, [2e250] * 7, 0),
        ("r2", [0.1] * 7, [0] * 7, 0),
        ("rmsle", [1e-200, 1], [0, np.inf], np.inf),
        ("r2", [0, 2e-200], [1e-90, 0], float(1 - Fraction(1e-90) ** 2 / 2 / Fraction(1e-200) ** 2)),
    ],
)
def test_single_cases(loss, y, p, expected):
    assert fl.Loss(loss)(y, p) == close(expected)
    assert rows_of(loss, y, p)[0]["value"] == close(expected)


def test_scores_of_squares_beside_other_losses():
    rows = rows_of(["rmsle", "brier", "binary_cross_entropy", "msle"], [0, 1], [3e-200, 1])
    assert [row["value"] for row in rows] == close([3e-200 / 2**0.5, 0, 1.5e-200, 0])
    labelled = rows_of(["rmse", "brier:pos_label=0"], [0, 0], [3e-200, 3e-200])
    assert [row["value"] for row in labelled] == close([3e-200, 1])


def test_missing_values_among_tiny_ones():
    y, p = [3e-200, np.nan, 3e-200], [0, 0, 0]
    (row,) = rows_of("rmse", y, p, nan_policy="omit")
    assert (row["value"], row["count"], row["omitted"]) == (close(3e-200), 2, 1)
    assert np.isnan(rows_of("rmse", y, p, nan_policy="propagate")[0]["value"])


def test_perfect_predictions_take_no_more_room():
    perfect, other = fl.Evaluator(["rmse", "r2"]), fl.Evaluator(["rmse", "r2"])
    perfect.update(Y.round() - 1, Y.round() - 1)
    other.update(Y, P)
    assert len(pickle.dumps(perfect)) == len(pickle.dumps(other))
