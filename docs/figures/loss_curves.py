"""Draw docs/images/loss-curves.png."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import fastloss as fl

x = np.linspace(-3, 3, 601)
zeros, ones = np.zeros_like(x), np.ones_like(x)
PANELS = {
    ("Predicting a number", "residual (truth less prediction)"): {
        "mse": fl.mse(x, zeros, reduction="none"),
        "mae": fl.mae(x, zeros, reduction="none"),
        "huber": fl.huber(x, zeros, reduction="none"),
    },
    ("Predicting a class", "logit or score, where the label is 1"): {
        "binary_cross_entropy": fl.binary_cross_entropy(ones, x, from_logits=True, reduction="none"),
        "hinge": fl.hinge(ones, x, reduction="none"),
    },
}

figure, panels = plt.subplots(1, 2, figsize=(9, 3.6), sharey=True, layout="constrained")
for panel, ((title, label), curves) in zip(panels, PANELS.items(), strict=True):
    for (name, losses), style in zip(curves.items(), ("-", "--", "-."), strict=False):
        panel.plot(x, losses, style, label=name, linewidth=2)
    panel.set(title=title, xlabel=label, xlim=(-3, 3), ylim=(-0.05, 4))
    panel.spines[["top", "right"]].set_visible(False)
    panel.grid(alpha=0.25)
    panel.legend(loc="upper center", frameon=False)
panels[0].set_ylabel("loss")
figure.savefig(Path(__file__).parents[1] / "images/loss-curves.png", dpi=110)
