"""A mix of calls that passes through every kind of kernel."""

import numpy as np

import fastloss as fl

PARALLEL = 200_003  # enough rows for every kernel to start its threads


def workload(seed=0, rows=PARALLEL):
    """The results as plain numbers, which are the same bits in any thread or process."""
    rng = np.random.default_rng(seed)
    labels, scores = rng.integers(0, 2, rows), rng.normal(size=rows).astype(np.float32)
    logits = rng.normal(size=(rows, 3))
    evaluator = fl.Evaluator(["mse", "hinge"])
    evaluator.update(labels, scores, by=rng.integers(0, 5, rows))
    return [
        fl.binary_cross_entropy(labels, scores, from_logits=True),
        fl.cross_entropy(labels, logits, from_logits=True),
        fl.huber(logits, 0.5, axis=0).tolist(),
        fl.Loss("log_cosh").gradient(labels, scores).sum(dtype=float),
        [row["value"] for row in evaluator.result().to_dicts()],
    ]
