"""The one table that drives the suite: each loss with its data, its formula and its ready-made rivals."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from benchmarks.workloads import derivatives as d
from benchmarks.workloads import formulas as f

Formula = Callable[..., Any]
Rival = tuple[str, Mapping[str, Any]]
"""A library's own function: its name there, and the arguments that make it the same loss."""


@dataclass(frozen=True)
class Entry:
    function: str
    data: str
    """The name of a generator in `data.GENERATORS`."""
    formula: Formula
    derivatives: Formula | None = None
    parameters: Mapping[str, Any] = field(default_factory=dict)
    arithmetic: bool = False
    """True for an element loss with no exp or log, which has its own speed target."""
    rows: bool = False
    soft_formula: Formula | None = None
    score: Formula | None = None
    """Turns the mean loss, and the means of `truth_terms`, into a score."""
    truth_terms: tuple[Formula, ...] = ()
    sklearn: Rival | None = None
    """In `sklearn.metrics`."""
    sklearn_loss: Rival | None = None
    """In `sklearn._loss.loss`."""
    torch: Rival | None = None
    """In `torch.nn.functional`."""
    numkong: str | None = None


def _rival(name: str, **arguments: Any) -> Rival:
    return name, arguments


LOGITS = {"from_logits": True}
LOG = {"from_log": True}

# fmt: off
TABLE: dict[str, Entry] = {
    "mse": Entry(
        "mse", "reals", f.mse, d.mse, arithmetic=True, sklearn=_rival("mean_squared_error"),
        sklearn_loss=_rival("HalfSquaredError"), torch=_rival("mse_loss"), numkong="sqeuclidean"),
    "mae": Entry(
        "mae", "reals", f.mae, d.mae, arithmetic=True, sklearn=_rival("mean_absolute_error"),
        sklearn_loss=_rival("AbsoluteError"), torch=_rival("l1_loss")),
    "huber": Entry(
        "huber", "reals", f.huber, d.huber, arithmetic=True,
        sklearn_loss=_rival("HuberLoss", delta=1.0), torch=_rival("huber_loss")),
    "pseudo_huber": Entry("pseudo_huber", "reals", f.pseudo_huber, d.pseudo_huber, arithmetic=True),
    "log_cosh": Entry("log_cosh", "reals", f.log_cosh, d.log_cosh),
    "pinball": Entry(
        "pinball", "reals", f.pinball, d.pinball, {"quantile": 0.9}, arithmetic=True,
        sklearn=_rival("mean_pinball_loss", alpha=0.9), sklearn_loss=_rival("PinballLoss", quantile=0.9)),
    "msle": Entry("msle", "positives", f.msle, d.msle, sklearn=_rival("mean_squared_log_error")),
    "mape": Entry(
        "mape", "positives", f.mape, d.mape, arithmetic=True, sklearn=_rival("mean_absolute_percentage_error")),
    "smape": Entry("smape", "positives", f.smape, d.smape, arithmetic=True),
    "poisson": Entry("poisson_deviance", "counts", f.poisson, d.poisson, sklearn=_rival("mean_poisson_deviance")),
    "poisson_log": Entry(
        "poisson_deviance", "counts_from_log", f.poisson_from_log, d.poisson_from_log, LOG,
        sklearn_loss=_rival("HalfPoissonLoss")),
    "gamma": Entry("gamma_deviance", "positives", f.gamma, d.gamma, sklearn=_rival("mean_gamma_deviance")),
    "gamma_log": Entry(
        "gamma_deviance", "positives_from_log", f.gamma_from_log, d.gamma_from_log, LOG,
        sklearn_loss=_rival("HalfGammaLoss")),
    "tweedie": Entry(
        "tweedie_deviance", "counts", f.tweedie, d.tweedie, sklearn=_rival("mean_tweedie_deviance", power=1.5),
        sklearn_loss=_rival("HalfTweedieLossIdentity", power=1.5)),
    "tweedie_log": Entry(
        "tweedie_deviance", "counts_from_log", f.tweedie_from_log, d.tweedie_from_log, LOG,
        sklearn_loss=_rival("HalfTweedieLoss", power=1.5)),
    "tweedie_1.3": Entry(
        "tweedie_deviance", "counts", f.tweedie_any_power, d.tweedie_any_power, {"power": 1.3},
        sklearn=_rival("mean_tweedie_deviance", power=1.3), sklearn_loss=_rival("HalfTweedieLossIdentity", power=1.3)),
    "hinge": Entry("hinge", "margins", f.hinge, d.hinge, arithmetic=True, sklearn=_rival("hinge_loss", labels=[-1, 1])),
    "squared_hinge": Entry("squared_hinge", "margins", f.squared_hinge, d.squared_hinge, arithmetic=True),
    "bce": Entry(
        "binary_cross_entropy", "probabilities", f.log_loss, d.log_loss, soft_formula=f.soft_log_loss,
        sklearn=_rival("log_loss", labels=[0, 1]), torch=_rival("binary_cross_entropy")),
    "bce_logits": Entry(
        "binary_cross_entropy", "logits", f.logistic, d.logistic, LOGITS, soft_formula=f.logistic,
        sklearn_loss=_rival("HalfBinomialLoss"), torch=_rival("binary_cross_entropy_with_logits")),
    "brier": Entry(
        "brier", "probabilities", f.mse, d.mse, arithmetic=True, sklearn=_rival("brier_score_loss"),
        torch=_rival("mse_loss"), numkong="sqeuclidean"),
    "focal": Entry("focal", "probabilities", f.focal, d.focal),
    "focal_logits": Entry("focal", "logits", f.focal_from_logits, d.focal_from_logits, LOGITS),

    "ce": Entry("cross_entropy", "class_probabilities", f.cross_entropy, rows=True, sklearn=_rival("log_loss")),
    "ce_logits": Entry(
        "cross_entropy", "class_logits", f.softmax_cross_entropy, d.softmax_cross_entropy, LOGITS, rows=True,
        soft_formula=f.soft_softmax_cross_entropy, sklearn_loss=_rival("HalfMultinomialLoss"),
        torch=_rival("cross_entropy")),
    "kl": Entry("kl_divergence", "distributions", f.kl_divergence, rows=True, numkong="kullbackleibler"),
    "kl_logits": Entry("kl_divergence", "distribution_logits", f.kl_from_logits, None, LOGITS, rows=True),
    "multiclass_hinge": Entry(
        "multiclass_hinge", "class_logits", f.multiclass_hinge, rows=True, sklearn=_rival("hinge_loss")),
    "cosine": Entry("cosine_distance", "reals", f.cosine_distance, rows=True, numkong="angular"),

    "rmse": Entry(
        "rmse", "reals", f.mse, score=f.square_root, arithmetic=True, sklearn=_rival("root_mean_squared_error"),
        numkong="sqeuclidean"),
    "rmsle": Entry("rmsle", "positives", f.msle, score=f.square_root, sklearn=_rival("root_mean_squared_log_error")),
    "wape": Entry("wape", "positives", f.mae, score=f.ratio, truth_terms=(f.absolute_truth,), arithmetic=True),
    "r2": Entry(
        "r2", "reals", f.mse, score=f.explained_share, truth_terms=(f.truth, f.squared_truth), arithmetic=True,
        sklearn=_rival("r2_score")),
    "perplexity": Entry(
        "perplexity", "class_logits", f.softmax_cross_entropy, None, LOGITS, rows=True, score=f.exponential),
    "normalized_entropy": Entry(
        "normalized_entropy", "probabilities", f.log_loss, score=f.over_entropy, truth_terms=(f.truth,)),
}
# fmt: on

FIVE_ARITHMETIC = ("mse", "mae", "huber", "pinball", "mape")
