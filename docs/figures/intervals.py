"""Draw docs/images/intervals.png."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import fastloss as fl

TITLES = {"mse": "Mean squared error", "binary_cross_entropy": "Log loss"}
lengths = np.geomspace(30, 1_000_000, 60).astype(int)

rng = np.random.default_rng(0)
rate = rng.uniform(0.02, 0.98, lengths[-1])
label = rng.random(lengths[-1]) < rate

evaluator, rows = fl.Evaluator(list(TITLES)), []
for start, stop in zip([0, *lengths], lengths, strict=False):
    evaluator.update(label[start:stop], rate[start:stop])
    rows += evaluator.result().to_dicts()

figure = Figure(figsize=(9, 3.4), layout="constrained")
for panel, (loss, title) in zip(figure.subplots(1, 2), TITLES.items(), strict=True):
    value, low, high = ([row[name] for row in rows if row["loss"] == loss] for name in ("value", "ci_low", "ci_high"))
    panel.plot(lengths, value, linewidth=2, label="mean so far")
    panel.fill_between(lengths, low, high, alpha=0.25, linewidth=0, label="95% interval")
    panel.set(title=title, xlabel="rows", xscale="log", xlim=lengths[[0, -1]], ylim=(0, 2 * value[-1]))
    panel.spines[["top", "right"]].set_visible(False)
    panel.grid(alpha=0.25)
    panel.legend(frameon=False)
figure.savefig(Path(__file__).parents[1] / "images/intervals.png", dpi=110)
