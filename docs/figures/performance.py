"""Draw docs/images/performance.png from a saved benchmark run: `python -m docs.figures.performance RUN.json`."""

import sys
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.reports.page import headlines
from benchmarks.reports.run import Run
from benchmarks.reports.text import duration

IMAGE = Path(__file__).parent.parent / "images" / "performance.png"
COLOURS = {"fastloss": "#0b6bcb", "fastest peer": "#e8871e", "NumPy expression": "#8d99a6", "scikit-learn": "#c9d0d7"}
BAR_HEIGHT = 0.2


def draw(run: Run) -> Figure:
    cells = headlines(run)
    figure = Figure(figsize=(9, 1.2 + 0.72 * len(cells)), layout="constrained")
    axes, legend = figure.subplots(), {}
    for row, cell in enumerate(cells.values()):
        ours, peer, plain = (run.fastest(cell, role) for role in ("fastloss", "peer", "expression"))
        timings = zip(COLOURS, [ours, peer, plain, run.timings[cell].get("scikit-learn")], strict=True)
        shown = {label: timing for label, timing in timings if timing}
        for place, (label, timing) in enumerate(shown.items()):
            multiple, middle = timing.seconds / ours.seconds, row + (place - (len(shown) - 1) / 2) * BAR_HEIGHT
            legend[label] = axes.barh(middle, multiple, 0.9 * BAR_HEIGHT, color=COLOURS[label])
            decimals = 2 if multiple < 1 else 1 if multiple < 10 else 0
            text = duration(ours.seconds) if timing is ours else f"{multiple:.{decimals}f}\u00d7"
            axes.bar_label(legend[label], [f"{text} {peer.contender}" if timing is peer else text], padding=3, size=8)
    axes.set_xscale("log")
    axes.set_xlim(0.7 * min(bar.get_width() for bar in axes.patches), 2 * axes.get_xlim()[1])
    axes.set_ylim(len(cells) - 0.5, -0.5)
    axes.set_xlabel("Time as a multiple of fastloss's, on two cores (log scale; shorter is faster)")
    axes.xaxis.set_major_formatter("{x:g}\u00d7")
    axes.set_yticks(range(len(cells)), [title.replace(", ", "\n") for title in cells])
    axes.tick_params(left=False)
    axes.spines[["top", "right", "left"]].set_visible(False)
    figure.legend(legend.values(), legend, loc="outside upper center", ncols=len(legend), frameon=False)
    return figure


if __name__ == "__main__":
    draw(Run.load(Path(sys.argv[1]))).savefig(IMAGE, dpi=130)
