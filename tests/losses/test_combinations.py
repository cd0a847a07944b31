"""Options, layouts and sizes drawn together, for the interactions that no test of one feature reaches."""

import numpy as np
import pytest

import fastloss as fl
from tests.support.awkward import DTYPES, awkward_arrays
from tests.support.samples import extreme, ordinary
from tests.support.table import CASES

LENGTHS = (1, 2, 3, 5, 8, 16, 31, 33, 64, 100, 257, 1024, 1030, 4099, 20_011)


def check_a_combination(seed, folder, most=30_000):
    rng = np.random.default_rng(seed)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    def disguised(array):
        plain = rng.random() < 0.4
        return array if plain else pick(*awkward_arrays(array, folder, [pick(*DTYPES)] * (array is not sample.p)))[1]

    case, dtype = pick(*CASES), pick("float32", "float64")
    classes = pick(2, 3, 8, 17, 63, 64, 65, 129) if case.by_row else 1
    shape = ()
    for _ in range(pick(1, 1, 2, 2, 3)):
        shape += (pick(*(length for length in LENGTHS if length * np.prod(shape) * classes <= most)),)
    shape = tuple(rng.permutation(shape).tolist())
    sample = ordinary(case, shape, dtype, classes)

    if not case.by_row and pick(False, True):
        extremes, chosen = extreme(case, dtype), rng.random(shape) < pick(0.001, 0.05)
        extremes = extremes[extremes.losses < 1e300]
        sample[chosen] = extremes[rng.integers(len(extremes), size=chosen.sum())]

    options, weights = {}, np.ones(shape)
    if given := pick((), (), shape, shape[:1]):
        drawn = (rng.integers(0, 4, given) * pick(1, 0.37)).astype(pick("float32", "float64"))
        drawn.flat[0] = 1
        options["sample_weight"] = disguised(drawn)
        weights *= drawn.reshape(given + (1,) * (len(shape) - len(given)))

    missing = rng.random(shape) < pick(0, 0, 0.002, 0.3)
    missing.flat[0] = False
    if missing.any():
        sample.p[(missing, pick(0, -1)) if case.by_row else missing] = np.nan
        sample.losses[missing] = np.nan
        options["nan_policy"] = pick("omit", "propagate")

    y, p = disguised(sample.y), disguised(sample.p)
    axis = tuple(rng.permutation(len(shape))[: rng.integers(len(shape))].tolist()) or None
    reduction = pick("mean", "sum")
    counted = weights * ~missing if options.get("nan_policy") == "omit" else weights
    for backend in fl.info()["backends"]:
        print(backend, case, shape, y.dtype, y.strides, p.dtype, p.strides, given, axis, reduction, missing.mean())
        with fl.use_backend(backend):
            elements = case(y, p, reduction="none", **options)
            reduced = case(y, p, reduction=reduction, axis=axis, **options)
        sample.check_elements(elements.astype(dtype), weights)
        sample.check_reduced(reduced, counted, reduction, axis)


@pytest.mark.parametrize("seed", range(200))
def test_a_combination(seed, tmp_path):
    check_a_combination(seed, tmp_path)
