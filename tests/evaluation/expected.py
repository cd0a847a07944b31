"""A report's numbers straight from their definitions, and the comparison of reports."""

import math

import numpy as np
import pytest

import fastloss as fl


def report_of(losses, y_true, y_pred, nan_policy="raise", **options):
    evaluator = fl.Evaluator(losses, nan_policy=nan_policy)
    evaluator.update(y_true, y_pred, **options)
    return evaluator.result()


def rows_of(*arguments, **options):
    return report_of(*arguments, **options).to_dicts()


def mean_and_stderr(losses, weights=None):
    weights = np.ones(len(losses)) if weights is None else np.asarray(weights, float)
    losses, weights = np.asarray(losses, float)[weights > 0], weights[weights > 0]
    count, total = len(losses), math.fsum(weights)
    mean = math.fsum(weights * losses) / total
    deviations = losses - mean
    deviations -= math.fsum(weights * deviations) / total  # What rounding the mean left over.
    return mean, math.sqrt(count / (count - 1) * math.fsum((weights * deviations) ** 2)) / total


def delta_stderr(score, weights, step=1e-5):
    """The standard error of any function of the weights, from how it moves with each of them."""
    nudges = 1 + step * np.eye(len(weights))
    moves = np.array([score(weights * nudge) - score(weights * (2 - nudge)) for nudge in nudges], float) / (2 * step)
    return math.sqrt(len(weights) / (len(weights) - 1) * np.sum(moves**2))


def close(expected, bound=1e-13):
    return pytest.approx(expected, rel=bound, abs=0, nan_ok=True)


def assert_same(rows, expected, bound=1e-10):
    assert len(rows) == len(expected)
    for row, wanted in zip(rows, expected, strict=True):
        assert row == {
            name: close(value, bound) if isinstance(value, float) else value for name, value in wanted.items()
        }
