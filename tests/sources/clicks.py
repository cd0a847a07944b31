"""A small data set of two models' click predictions, and its report worked out in plain Python."""

import math
import random
import statistics
from collections import defaultdict

import pytest

LOSSES = ["binary_cross_entropy", "brier"]
ROLES = {"y_true": "clicked", "y_pred": ["old", "new"], "sample_weight": "weight", "by": "country"}
_FORMULAS = {"binary_cross_entropy": lambda y, p: -math.log(p if y else 1 - p), "brier": lambda y, p: (y - p) ** 2}


def clicks(rows=300, seed=0):
    """A dict of lists."""
    rng = random.Random(seed)
    return {
        "clicked": [rng.randint(0, 1) for _ in range(rows)],
        "old": [round(rng.uniform(0.01, 0.99), 4) for _ in range(rows)],
        "note": [rng.choice(["a", "b c"]) for _ in range(rows)],
        "new": [round(rng.uniform(0.01, 0.99), 4) for _ in range(rows)],
        "weight": [rng.randint(1, 8) / 2 for _ in range(rows)],
        "country": [rng.choice(["NA", "007", "7", "Côte d'Ivoire"]) for _ in range(rows)],
    }


def as_csv(data, separator=","):
    rows = [data, *zip(*data.values(), strict=True)]
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def assert_matches(rows, data):
    """`rows` are the dicts of the report for LOSSES and ROLES on `data`."""
    members = defaultdict(list)
    for index, country in enumerate(data["country"]):
        members[country].append(index)
    assert len(rows) == len(members) * 4
    for row in rows:
        group = members[row["country"]]
        weights = [data["weight"][i] for i in group]
        losses = [_FORMULAS[row["loss"]](data["clicked"][i], data[row["model"]][i]) for i in group]
        mean = statistics.fmean(losses, weights)
        spread = math.hypot(*(w * (loss - mean) for w, loss in zip(weights, losses, strict=True)))
        assert row["count"] == len(group)
        assert row["value"] == pytest.approx(mean, rel=1e-12)
        assert row["stderr"] == pytest.approx(spread / sum(weights) * math.sqrt(len(group) / (len(group) - 1)))
