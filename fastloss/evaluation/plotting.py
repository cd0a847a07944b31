"""A report as a figure: one panel per loss, one line per group, one colour per model."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastloss.evaluation.columns import Column
from fastloss.evaluation.display import key_label, printable
from fastloss.extras import require

LABEL_LENGTH = 40


def draw(columns: Mapping[str, Column], keys: Sequence[str], confidence: float, max_groups: int) -> Any:
    models, losses = columns["model"].values, columns["loss"].values
    series = list(dict.fromkeys(zip(models.tolist(), losses.tolist(), strict=True)))
    model_names, loss_names = (list(dict.fromkeys(names)) for names in zip(*series, strict=True))

    counts = columns["count"].values[:: len(series)]
    groups = np.sort(np.argsort(-counts, kind="stable")[:max_groups])
    first_rows = groups * len(series)
    labels = zip(*(columns[key].take(first_rows).to_list() for key in keys), strict=True)

    across = min(len(loss_names), 3)
    down = -(-len(loss_names) // across)
    height = 1.5 + len(groups) * (0.15 + 0.12 * len(model_names))
    figure = require("matplotlib.pyplot").figure(figsize=(2 + 3.6 * across, down * height), layout="constrained")
    panels = figure.subplots(down, across, sharey=True, squeeze=False).ravel()
    for unused in panels[len(loss_names) :]:
        unused.remove()

    markers = {}
    for place, (model, loss) in enumerate(series):
        value, low, high = (columns[name].values[first_rows + place] for name in ("value", "ci_low", "ci_high"))
        rank, panel = model_names.index(model), panels[loss_names.index(loss)]
        lines = np.arange(len(groups)) + 0.7 * ((rank + 0.5) / len(model_names) - 0.5)
        panel.hlines(lines, low, high, color=f"C{rank}")
        (markers[model],) = panel.plot(value, lines, "o", color=f"C{rank}", markersize=4)
        for row in np.flatnonzero(~np.isfinite(value)):  # A dot cannot show these.
            edge = panel.get_yaxis_transform()
            panel.text(0.99, lines[row], str(value[row]), color=f"C{rank}", ha="right", va="center", transform=edge)

    for panel, loss in zip(panels, loss_names, strict=False):
        panel.set_title(_literal(textwrap.fill(printable(loss), LABEL_LENGTH)), fontsize="medium")
        panel.grid(axis="x", alpha=0.3)
    ticks = [_literal(", ".join(_short(key_label(key)) for key in label)) for label in labels]
    panels[0].set_yticks(range(len(ticks)), ticks)
    panels[0].set_ylim(len(groups) - 0.5, -0.5)
    panels[0].set_ylabel(_literal(printable(", ".join(keys))))
    if model_names != ["y_pred"]:
        legend = figure.legend(markers.values(), ["model"] * len(markers), loc="outside upper center", ncols=4)
        for text, model in zip(legend.get_texts(), markers, strict=True):  # A legend would drop a name like _old.
            text.set_text(_literal(_short(printable(model))))
    caption = f"Values with {100 * confidence:.10g}% intervals"
    if len(groups) < len(counts):
        caption += f": the {len(groups):,} largest of {len(counts):,} groups"
    figure.supxlabel(caption, fontsize="small")
    return figure


def _short(text: str) -> str:
    half = LABEL_LENGTH // 2
    return text if len(text) <= LABEL_LENGTH else f"{text[: half - 1]}…{text[-half:]}"


def _literal(text: str) -> str:
    """Keep Matplotlib from reading text between dollar signs as a formula."""
    return text.replace("$", r"\$")
