"""Agreement with scikit-learn and PyTorch, and the differences that the migration guide lists."""

import numpy as np
import pytest

import fastloss as fl

pytestmark = pytest.mark.usefixtures("backend")

rng = np.random.default_rng(6)
N = 1500
REALS, SCORES = rng.normal(0, 2, (2, N))
AMOUNTS, FORECASTS = rng.lognormal(0, 1, (2, N))
COUNTS = rng.poisson(2, N).astype(float)
LABELS, CHANCES = rng.integers(0, 2, N).astype(float), rng.uniform(0.01, 0.99, N)
CLASSES, LOGITS = rng.integers(0, 4, N), rng.normal(0, 2, (N, 4))
SHARES, SOFT = rng.dirichlet(np.ones(4), (2, N))
WEIGHTS, CLASS_WEIGHTS = rng.uniform(0, 3, N), np.array([0.5, 1, 2, 4])

# Our loss, then its name and options in sklearn.metrics, then the data.
SKLEARN = [
    ("mse", "mean_squared_error", {}, REALS, SCORES),
    ("mse", "mean_squared_error", {}, SOFT, LOGITS),
    ("rmse", "root_mean_squared_error", {}, REALS, SCORES),
    ("mae", "mean_absolute_error", {}, REALS, SCORES),
    ("msle", "mean_squared_log_error", {}, AMOUNTS, FORECASTS),
    ("rmsle", "root_mean_squared_log_error", {}, AMOUNTS, FORECASTS),
    ("mape", "mean_absolute_percentage_error", {}, REALS, SCORES),
    ("mape:eps=2.220446049250313e-16", "mean_absolute_percentage_error", {}, COUNTS, FORECASTS),
    ("r2", "r2_score", {}, REALS, SCORES),
    ("pinball:quantile=0.8", "mean_pinball_loss", {"alpha": 0.8}, REALS, SCORES),
    ("poisson_deviance", "mean_poisson_deviance", {}, COUNTS, FORECASTS),
    ("gamma_deviance", "mean_gamma_deviance", {}, AMOUNTS, FORECASTS),
    ("tweedie_deviance", "mean_tweedie_deviance", {"power": 1.5}, COUNTS, FORECASTS),
    ("tweedie_deviance:power=0", "mean_tweedie_deviance", {}, REALS, SCORES),
    ("tweedie_deviance:power=-1", "mean_tweedie_deviance", {"power": -1}, REALS, FORECASTS),
    ("tweedie_deviance:power=3", "mean_tweedie_deviance", {"power": 3}, AMOUNTS, FORECASTS),
    ("binary_cross_entropy", "log_loss", {}, LABELS, CHANCES),
    ("cross_entropy", "log_loss", {}, CLASSES, SHARES),
    ("brier", "brier_score_loss", {}, LABELS, CHANCES),
    ("hinge", "hinge_loss", {}, LABELS, SCORES),
    ("multiclass_hinge", "hinge_loss", {}, CLASSES, LOGITS),
]

# Our loss, then its name and options in torch.nn.functional, then the data.
TORCH = [
    ("mse", "mse_loss", {}, REALS, SCORES),
    ("mae", "l1_loss", {}, REALS, SCORES),
    ("huber:delta=1.7", "huber_loss", {"delta": 1.7}, REALS, SCORES),
    ("huber", "smooth_l1_loss", {}, REALS, SCORES),
    ("binary_cross_entropy", "binary_cross_entropy", {}, SOFT, SHARES),
    ("binary_cross_entropy:from_logits=true", "binary_cross_entropy_with_logits", {}, CHANCES, SCORES),
    (
        "binary_cross_entropy:from_logits=true,pos_weight=3",
        "binary_cross_entropy_with_logits",
        {"pos_weight": np.array(3.0)},
        LABELS,
        SCORES,
    ),
    ("cross_entropy:from_logits=true", "cross_entropy", {}, CLASSES, LOGITS),
    ("cross_entropy:from_logits=true", "cross_entropy", {}, SOFT, LOGITS),
    ("cross_entropy:from_logits=true", "nll_loss", {}, CLASSES, np.log(SHARES)),
    ("cross_entropy:from_logits=true,ignore_index=2", "cross_entropy", {"ignore_index": 2}, CLASSES, LOGITS),
    ("cross_entropy:from_logits=true,label_smoothing=0.2", "cross_entropy", {"label_smoothing": 0.2}, CLASSES, LOGITS),
    (
        "cross_entropy:from_logits=true,class_weight=.5|1|2|4",
        "cross_entropy",
        {"weight": CLASS_WEIGHTS},
        CLASSES,
        LOGITS,
    ),
]


def same(value):
    return pytest.approx(np.asarray(value), rel=1e-11, abs=1e-14)


@pytest.fixture
def metrics():
    return pytest.importorskip("sklearn.metrics")


@pytest.fixture
def functional():
    """Call a function of torch.nn.functional on NumPy arrays."""
    torch = pytest.importorskip("torch")

    def call(name, *arrays, **options):
        options = {key: torch.tensor(v) if isinstance(v, np.ndarray) else v for key, v in options.items()}
        return getattr(torch.nn.functional, name)(*map(torch.tensor, arrays), **options).numpy()

    return call


@pytest.mark.parametrize(("text", "name", "options", "y", "p"), SKLEARN, ids=[row[0] for row in SKLEARN])
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
def test_scikit_learn_agrees(metrics, text, name, options, y, p, weights):
    expected = getattr(metrics, name)(y, p, sample_weight=weights, **options)
    assert fl.Loss(text)(y, p, sample_weight=weights) == same(expected)


@pytest.mark.parametrize(("text", "name", "options", "y", "p"), TORCH, ids=[row[0] for row in TORCH])
@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_pytorch_agrees(functional, text, name, options, y, p, reduction):
    assert fl.Loss(text)(y, p, reduction=reduction) == same(functional(name, p, y, reduction=reduction, **options))


def test_scikit_learn_averages_the_scores_of_columns(metrics):
    assert fl.r2(SOFT, SHARES, axis=0).mean() == same(metrics.r2_score(SOFT, SHARES))
    assert fl.rmse(SOFT, SHARES, axis=0).mean() == same(metrics.root_mean_squared_error(SOFT, SHARES))


def test_scikit_learns_multiclass_brier_sums_over_classes(metrics):
    assert 4 * fl.brier(np.eye(4)[CLASSES], SHARES) == same(metrics.brier_score_loss(CLASSES, SHARES))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_scikit_learn_clips_at_the_dtypes_epsilon(metrics, dtype):
    y, p = [1, 0], np.array([0, 0.5], dtype)
    assert fl.binary_cross_entropy(y, p, eps=np.finfo(dtype).eps) == pytest.approx(
        metrics.log_loss(y, p), rel=1e-6, abs=0
    )


def test_pytorch_stops_a_log_at_minus_100(functional):
    y, p = np.array([1.0, 0]), np.array([0, 0.5])
    assert fl.binary_cross_entropy(y, p, eps=np.exp(-100)) == same(functional("binary_cross_entropy", p, y))


def test_smooth_l1_is_huber_over_delta(functional):
    assert fl.huber(REALS, SCORES, delta=2.5) / 2.5 == same(functional("smooth_l1_loss", SCORES, REALS, beta=2.5))


def test_pytorchs_weighted_log_loss_divides_by_the_count(functional):
    expected = functional("binary_cross_entropy", CHANCES, LABELS, weight=WEIGHTS)
    assert fl.binary_cross_entropy(LABELS, CHANCES, sample_weight=WEIGHTS, reduction="sum") / N == same(expected)


def test_pytorch_weighs_each_smoothed_class_by_its_own_weight(functional):
    options = {"from_logits": True, "class_weight": CLASS_WEIGHTS, "reduction": "sum"}
    uniform = np.mean([fl.cross_entropy(np.full(N, label), LOGITS, **options) for label in range(4)])
    expected = functional("cross_entropy", LOGITS, CLASSES, weight=CLASS_WEIGHTS, label_smoothing=0.2, reduction="sum")
    assert 0.8 * fl.cross_entropy(CLASSES, LOGITS, **options) + 0.2 * uniform == same(expected)
    assert fl.cross_entropy(CLASSES, LOGITS, label_smoothing=0.2, **options) != same(expected)


def test_kl_divergence_is_pytorchs_batch_mean(functional):
    expected = functional("kl_div", np.log(SHARES), SOFT, reduction="batchmean")
    assert fl.kl_divergence(SOFT, SHARES) == same(expected)
    assert fl.kl_divergence(SOFT, np.log(SHARES), from_logits=True) == same(expected)


def test_cosine_distance_is_one_less_the_similarity(functional):
    assert fl.cosine_distance(SOFT, LOGITS, reduction="none") == same(1 - functional("cosine_similarity", SOFT, LOGITS))


def test_poisson_deviance_is_twice_the_excess_likelihood(functional):
    model, perfect = (functional("poisson_nll_loss", np.log(p), AMOUNTS) for p in (FORECASTS, AMOUNTS))
    assert fl.poisson_deviance(AMOUNTS, np.log(FORECASTS), from_log=True) == same(2 * (model - perfect))
