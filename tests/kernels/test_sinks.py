"""Shapes on either side of each size at which the kernels change their way of walking an array."""

import numpy as np
import pytest

import fastloss as fl

pytestmark = pytest.mark.usefixtures("backend")
each_precision = pytest.mark.parametrize(("dtype", "bound"), [("float32", 2e-6), ("float64", 1e-13)])

SHAPES = [
    *(
        (rows, columns)
        for columns in (2, 3, 4, 5, 12, 13, 25, 32, 33, 34, 66, 67, 100)
        for rows in (31, 250_000 // columns)
    ),
    (70, 767),
    (70, 768),
    (9, 1024),
    (130, 1025),
    (131, 2047),
    (20, 2048),
    (3, 70_001),
    (4_100, 33),
    (50, 7, 40),
    (3, 300, 300),
    (2_000, 3, 2),
    (300, 1, 300),
]
WIDTHS = [1, 2, 3, 4, 5, 7, 12, 13, 33, 128, 129, 160, 1055, 1056, 2079, 2080, 40_000]


def spoil(rng, p, weighted, missing):
    """Weights, some of them 0, and predictions with a few gaps."""
    weights = rng.integers(0, 4, len(p)) / 3 if weighted else None
    if missing:
        p.flat[rng.integers(0, p.size, 1 + len(p) // 100)] = np.nan
    return weights


@each_precision
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_every_way_along_an_axis(shape, dtype, bound):
    rng = np.random.default_rng(shape)
    for order, weighted, missing in ("C", 0, 0), ("F", 0, 0), ("C", 1, 0), ("C", 0, 1), ("F", 1, 1):
        y, p = (np.asarray(rng.normal(size=shape), dtype, order) for _ in range(2))
        weights = spoil(rng, p, weighted, missing)
        terms = (y.astype(np.longdouble) - p) ** 2
        spread = np.where(np.isnan(terms), 0, 1 if weights is None else weights.reshape(-1, *[1] * (y.ndim - 1)))
        options = {"sample_weight": weights, "nan_policy": "omit"}
        for axis in (None, *range(y.ndim), (0, y.ndim - 1)):
            sums, total = np.nansum(terms * spread, axis), spread.astype(np.longdouble).sum(axis)
            with np.errstate(invalid="ignore"):
                np.testing.assert_allclose(fl.mse(y, p, axis=axis, **options), np.float64(sums / total), bound)
            np.testing.assert_allclose(fl.mse(y, p, axis=axis, reduction="sum", **options), np.float64(sums), bound)


@each_precision
@pytest.mark.parametrize("width", WIDTHS)
def test_every_way_through_rows(width, dtype, bound):
    rng = np.random.default_rng(width)
    loss, rows = fl.Loss("cross_entropy", from_logits=True), 3 + 20_000 // width
    for weighted, missing, one_hot, order in (
        (0, 0, 0, "C"),
        (1, 0, 1, "C"),
        (0, 1, 0, "C"),
        (1, 1, 0, "C"),
        (0, 0, 0, "F"),
        (1, 1, 1, "F"),
    ):
        logits, labels = rng.normal(size=(rows, width)).astype(dtype, order), rng.integers(0, width, rows)
        labels[:2] = 0, width - 1
        weights = spoil(rng, logits, weighted, missing)
        hot = labels[:, None] == np.arange(width)
        odds = np.exp(logits.astype(np.longdouble))
        shares = odds / odds.sum(axis=1, keepdims=True)
        scale = np.ones((rows, 1)) if weights is None else weights[:, None]
        truth, options = (
            hot.astype(dtype, order) if one_hot else labels,
            {"sample_weight": weights, "nan_policy": "omit"},
        )
        results = (
            loss(truth, logits, reduction="none", **options)[:, None],
            *loss.gradient_hessian(truth, logits, **options),
        )
        exact = -np.log(shares[hot])[:, None], shares - hot, shares * (1 - shares)
        for result, expected in zip(results, exact, strict=True):
            np.testing.assert_allclose(result, np.float64(np.where(scale == 0, 0, scale * expected)), bound)


@each_precision
@pytest.mark.parametrize("skew", [0, 1, 7])
def test_long_outputs_at_any_alignment(skew, dtype, bound):
    rng = np.random.default_rng(skew)
    y, p, weights = rng.random((3, 100_003)).astype(dtype)
    p[60_000] = np.nan
    room = np.full((2, len(y) + 16), -1, dtype)
    out = tuple(room[:, skew : skew + len(y)])
    fl.Loss("mse").gradient_hessian(y, p, sample_weight=weights, nan_policy="omit", out=out)
    np.testing.assert_allclose(out[0], 2 * weights * (p.astype(float) - y), bound)
    np.testing.assert_allclose(out[1], 2 * weights + 0 * p, bound)
    assert (room[:, :skew] == -1).all()
    assert (room[:, skew + len(y) :] == -1).all()


@pytest.mark.parametrize(("shape", "axis"), [((4_000, 2), 1), ((2, 4_000), 0), ((4_000, 2), 0), ((2, 4_000), 1)])
def test_a_sum_along_an_axis_may_leave_the_range_of_float32(shape, axis):
    errors = np.ones(shape, np.float32)
    errors[:2, :2] = 3e38
    sums = fl.mae(errors, np.zeros_like(errors), axis=axis, reduction="sum")
    np.testing.assert_allclose(sums, errors.sum(axis, float), 1e-6)


def log_loss_terms(y, p):
    p = p.astype(np.longdouble)
    return -(y * np.log(p) + (1 - y) * np.log1p(-p))


@each_precision
@pytest.mark.parametrize(
    "shape", [(40_000, 2), (8_000, 12), (3_001, 13), (1_500, 32), (37, 1_000), (9, 3_000)], ids=str
)
@pytest.mark.parametrize("miss", [1e-6, 0.06, 0.9])
def test_a_fold_along_an_axis(shape, miss, dtype, bound):
    """A miss of 0.06 brings a run's product next to 1/2, where its rounding shows most."""
    rng = np.random.default_rng(shape)
    y = rng.random(shape) < 0.5
    p = abs(y - miss * rng.uniform(0.9, 1.1, shape)).astype(dtype)
    soft = np.where(rng.random(shape) < 1e-4, 0.25, y).astype(dtype)
    for labels in y, y.astype(dtype), np.asfortranarray(y), soft:
        for axis in 0, 1:
            expected = np.float64(log_loss_terms(labels, p).mean(axis))
            np.testing.assert_allclose(fl.binary_cross_entropy(labels, p, axis=axis), expected, min(bound, 1e-6))


each_way_down = pytest.mark.parametrize(("shape", "axis"), [((4_000, 10), 1), ((4_000, 10), 0), ((10, 4_001), 0)])


@each_precision
@each_way_down
def test_missing_values_in_a_fold_along_an_axis(shape, axis, dtype, bound):
    rng = np.random.default_rng(shape)
    y, p = rng.integers(0, 2, shape).astype(dtype), rng.uniform(0.01, 0.99, shape).astype(dtype)
    p.flat[[15_000, -1]] = y.flat[20_011] = np.nan
    for policy, mean in ("omit", np.nanmean), ("propagate", np.mean):
        expected = np.float64(mean(log_loss_terms(y, p), axis))
        np.testing.assert_allclose(fl.binary_cross_entropy(y, p, axis=axis, nan_policy=policy), expected, bound / 2)


@each_way_down
@pytest.mark.parametrize("at", [0, 20_011, -1])
@pytest.mark.parametrize("label", [1, np.nan])
def test_a_bad_value_along_an_axis_is_refused(shape, axis, at, label):
    y, p = np.ones(shape, np.float32), np.full(shape, 0.5, np.float32)
    y.flat[at], p.flat[at] = label, 1.5
    with pytest.raises(ValueError, match=r"1\.5"):
        fl.binary_cross_entropy(y, p, axis=axis, nan_policy="omit")


BYTE_LOSSES = ["hinge", "squared_hinge", "brier", "binary_cross_entropy", "focal", "focal:gamma=1,from_logits=true"]


@each_precision
@pytest.mark.parametrize("name", BYTE_LOSSES)
@pytest.mark.parametrize("kind", ["bool", "int8", "uint8"])
def test_labels_of_one_byte_count_as_their_values(name, kind, dtype, bound):
    rng, loss = np.random.default_rng(0), fl.Loss(name)
    y = rng.integers(-1 if kind == "int8" and "hinge" in name else 0, 2, 150_001).astype(kind)
    p = rng.uniform(0.01, 0.99, len(y)).astype(dtype)
    for missing in 0, 1:
        p[100_000 : 100_000 + missing] = np.nan
        expected = np.nanmean(loss(y.astype(float), p.astype(float), reduction="none", nan_policy="omit"))
        assert loss(y, p, nan_policy="omit") == pytest.approx(expected, rel=bound / 2)


@pytest.mark.parametrize("name", BYTE_LOSSES)
@pytest.mark.parametrize("stray", [np.int8(2), np.int8(-2), np.int8(-128), np.int8(127), np.uint8(255)], ids=repr)
def test_a_stray_label_of_one_byte_is_refused(name, stray):
    y = np.ones(5_000, stray.dtype)
    y[3_000] = stray
    with pytest.raises(ValueError, match="3000"):
        fl.Loss(name)(y, np.full(len(y), 0.5, np.float32))


def test_any_byte_but_0_is_true():
    y = np.full(5_000, 7, np.uint8).view(bool)
    assert fl.brier(y, np.full(len(y), 0.5, np.float32)) == 0.25


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("infinite", [np.inf, -np.inf])
def test_a_missing_prediction_does_not_hide_an_infinite_truth(dtype, infinite):
    y, p = np.ones((2, 5_000), dtype)
    y[10], p[::100] = -np.nan, np.nan
    assert fl.mse(y, p, nan_policy="omit") == 0
    y[3_000] = infinite
    with pytest.raises(ValueError, match="3000"):
        fl.mse(y, p, nan_policy="omit")
