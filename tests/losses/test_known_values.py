"""Values worked out from the definitions, at the points where loss functions tend to go wrong."""

from math import exp, inf, log, log1p

import numpy as np
import pytest

import fastloss as fl
from tests.support.samples import LONG, PLACES, assert_close

pytestmark = pytest.mark.usefixtures("backend")

LOGITS = {"from_logits": True}

# What it shows: the loss, one truth, one prediction, the parameters and the value.
KNOWN = {
    "squared error is not halved": (fl.mse, 7, 4, {}, 9),
    "Huber's tail has slope delta": (fl.huber, -1, 9, {"delta": 3}, 25.5),
    "Huber's bowl is not divided by delta": (fl.huber, 1, 3, {"delta": 3}, 2),
    "pseudo-Huber far out": (fl.pseudo_huber, 4, 0, {"delta": 3}, 6),
    "pseudo-Huber with a tiny delta": (fl.pseudo_huber, 2**-58, 0, {"delta": 3 * 2**-60}, 3 * 2**-119),
    "pseudo-Huber next to zero": (fl.pseudo_huber, 0, 2**-40, {"delta": 5}, 2**-81),
    "log-cosh past the range of cosh": (fl.log_cosh, -500, 1500, {}, 2000 - log(2)),
    "log-cosh next to zero": (fl.log_cosh, 0, 2**-35, {}, 2**-71),
    "a high quantile forgives a high forecast": (fl.pinball, 10, 14, {"quantile": 0.75}, 1),
    "a high quantile punishes a low forecast": (fl.pinball, 14, 10, {"quantile": 0.75}, 3),
    "MSLE takes values above -1": (fl.msle, -0.5, 0, {}, log(2) ** 2),
    "MAPE is a fraction": (fl.mape, -8, -6, {}, 0.25),
    "MAPE of a zero truth": (fl.mape, 0, 1e-9, {}, inf),
    "MAPE of a zero that was foreseen": (fl.mape, 0, 0, {}, 0),
    "MAPE with a floor": (fl.mape, 0, 3, {"eps": 0.5}, 6),
    "sMAPE tops out at 2": (fl.smape, -3, 11, {}, 2),
    "sMAPE of two zeros": (fl.smape, 0, 0, {}, 0),
    "no events": (fl.poisson_deviance, 0, 2.25, {}, 4.5),
    "no events, none forecast": (fl.poisson_deviance, 0, 0, {}, 0),
    "an event forecast as impossible": (fl.tweedie_deviance, 1, 0, {}, inf),
    "Tweedie meets Poisson": (fl.tweedie_deviance, 8, 2, {"power": 1 + 2**-50}, 16 * log(4) - 12),
    "Tweedie meets Gamma": (fl.tweedie_deviance, 8, 2, {"power": 2 - 2**-50}, 6 - 2 * log(4)),
    "hinge reads 0 as -1": (fl.hinge, 0, 0.75, {}, 1.75),
    "hinge past the margin": (fl.hinge, -1, -4, {}, 0),
    "squared hinge": (fl.squared_hinge, 1, -2, {}, 9),
    "log loss of a negative": (fl.binary_cross_entropy, 0, 0.75, {}, log(4)),
    "log loss of a positive": (fl.binary_cross_entropy, 1, 0.125, {}, log(8)),
    "certain and right costs nothing": (fl.binary_cross_entropy, 1, 1, {}, 0),
    "certain and wrong stops at eps": (fl.binary_cross_entropy, 0, 1, {}, 15 * log(10)),
    "no eps, below the default": (fl.binary_cross_entropy, 1, 2**-90, {"eps": 0}, 90 * log(2)),
    "no eps, certain and wrong": (fl.binary_cross_entropy, 0, 1, {"eps": 0}, inf),
    "a rare event that did not happen": (fl.binary_cross_entropy, 0, 2**-60, {}, 2**-60),
    "eps does not cap a logit": (fl.binary_cross_entropy, 1, -300, LOGITS | {"eps": 0.1}, 300),
    "a logit that looks like a probability": (fl.binary_cross_entropy, 0, 0.25, LOGITS, log1p(exp(0.25))),
    "an infinite logit, right": (fl.binary_cross_entropy, 0, -inf, LOGITS, 0),
    "an infinite logit, wrong": (fl.binary_cross_entropy, 0, inf, LOGITS, inf),
    "smoothing a binary label": (fl.binary_cross_entropy, 1, 0.75, {"label_smoothing": 1}, log(16 / 3) / 2),
    "Brier counts one side": (fl.brier, 1, 0.25, {}, 0.5625),
    "focal weighs a negative by 1 - alpha": (fl.focal, 0, 0.5, {"alpha": 0.25}, 0.1875 * log(2)),
    "focal at a saturated logit": (fl.focal, 0, -1200, LOGITS | {"gamma": 0.25}, 0),
    "a class by index": (fl.cross_entropy, 1, [0.5, 0.125, 0.375], {}, log(8)),
    "a masked class": (fl.cross_entropy, 3, [-inf, 7, 7, 7], LOGITS, log(3)),
    "a masked class, one-hot": (fl.cross_entropy, [1, 0, 0, 0], [7, 7, -inf, 7], LOGITS, log(3)),
    "the true class masked": (fl.cross_entropy, 0, [-inf, 1, 2], LOGITS, inf),
    "an infinite class, right": (fl.cross_entropy, 1, [0, inf, -inf], LOGITS, 0),
    "an infinite class, wrong": (fl.cross_entropy, 0, [0, inf, 3], LOGITS, inf),
    "a dominant logit": (fl.cross_entropy, 2, [1, 1, 61, 1], LOGITS, 3 * exp(-60)),
    "large logits": (fl.cross_entropy, 0, [90_000, 90_000], LOGITS, log(2)),
    "a row slightly off is not rescaled": (fl.cross_entropy, 0, [0.5, 0.53125], {}, log(2)),
    "KL skips a class that neither has": (fl.kl_divergence, [1, 0, 0], [0.25, 0, 0.75], {}, log(4)),
    "KL of an excluded class": (fl.kl_divergence, [0.5, 0.5], [1, 0], {}, inf),
    "KL with a masked class": (fl.kl_divergence, [1, 0, 0], [2, -inf, 2], LOGITS, log(2)),
    "only the best rival counts": (fl.multiclass_hinge, 0, [1, 3, 2.5], {}, 3),
    "rivals that are all negative": (fl.multiclass_hinge, 1, [-4, -3.75, -9], {}, 0.75),
    "an infinite true score": (fl.multiclass_hinge, 1, [0, inf, -inf], {}, 0),
    "an infinite rival": (fl.multiclass_hinge, 0, [0, inf, 1], {}, inf),
    "opposite vectors": (fl.cosine_distance, [3, -4], [-6, 8], {}, 2),
    "a zero prediction has no direction": (fl.cosine_distance, [1, 2], [0, 0], {}, 1),
    "two zero vectors": (fl.cosine_distance, [0, 0], [0, 0], {}, 1),
}
each_known = pytest.mark.parametrize(("loss", "y", "p", "parameters", "value"), KNOWN.values(), ids=KNOWN)


@each_known
def test_alone(loss, y, p, parameters, value):
    assert_close(loss([y], [p], **parameters), value, 1e-13)


@each_known
@pytest.mark.parametrize(("dtype", "bound"), [("float32", 1e-6), ("float64", 1e-13)])
def test_anywhere_in_a_long_array(loss, y, p, parameters, value, dtype, bound):
    truth = np.array([y] * LONG, int if np.ndim(y) < np.ndim(p) else dtype)
    plain = np.full(np.shape(p), 1 / max(np.size(p), 2))
    rest = loss(truth[:1], [plain], **parameters)
    for place in PLACES:
        prediction = np.array([plain] * LONG, dtype)
        prediction[place] = p
        assert_close(loss(truth, prediction, reduction="none", **parameters)[place], value, 2 * bound)
        assert_close(loss(truth, prediction, reduction="sum", **parameters), value + (LONG - 1) * rest, 2 * bound)
