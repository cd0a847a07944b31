"""The row losses as loops over row `i`, for Numba. Each has the name of its array form in `formulas`."""

from math import exp, log, sqrt

import numpy as np


def cross_entropy(y: np.ndarray, p: np.ndarray, i: int, width: int) -> float:
    return -log(max(p[i, y[i]], 1e-15))


def softmax_cross_entropy(y: np.ndarray, z: np.ndarray, i: int, width: int) -> float:
    top, total = z[i, 0], 0.0
    for k in range(width):
        top = max(top, z[i, k])
    for k in range(width):
        total += exp(z[i, k] - top)
    return top + log(total) - z[i, y[i]]


def soft_softmax_cross_entropy(y: np.ndarray, z: np.ndarray, i: int, width: int) -> float:
    top, total, expected = z[i, 0], 0.0, 0.0
    for k in range(width):
        top = max(top, z[i, k])
        expected += y[i, k] * z[i, k]
    for k in range(width):
        total += exp(z[i, k] - top)
    return top + log(total) - expected


def kl_divergence(y: np.ndarray, p: np.ndarray, i: int, width: int) -> float:
    total = 0.0
    for k in range(width):
        total += y[i, k] * log(max(y[i, k] / p[i, k], 1e-30))
    return total


def kl_from_logits(y: np.ndarray, z: np.ndarray, i: int, width: int) -> float:
    top, total, divergence = z[i, 0], 0.0, 0.0
    for k in range(width):
        top = max(top, z[i, k])
    for k in range(width):
        total += exp(z[i, k] - top)
        divergence += y[i, k] * (log(max(y[i, k], 1e-30)) - z[i, k])
    return top + log(total) + divergence


def multiclass_hinge(y: np.ndarray, p: np.ndarray, i: int, width: int) -> float:
    rival = -1e30
    for k in range(width):
        rival = max(rival, -1e30 if k == y[i] else p[i, k])
    return max(1.0 + rival - p[i, y[i]], 0.0)


def cosine_distance(y: np.ndarray, p: np.ndarray, i: int, width: int) -> float:
    dot, y_norm, p_norm = 0.0, 0.0, 0.0
    for k in range(width):
        dot += y[i, k] * p[i, k]
        y_norm += y[i, k] * y[i, k]
        p_norm += p[i, k] * p[i, k]
    return 1.0 - dot / sqrt(y_norm * p_norm)
