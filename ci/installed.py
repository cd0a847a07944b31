"""Check that the fastloss in this environment is the kind of build expected, and that it does its main job.

Usage: python ci/installed.py openmp|serial|numpy
"""

import importlib.resources
import math
import os
import platform
import sys
import warnings

import numpy as np

with warnings.catch_warnings(record=True) as notices:
    warnings.simplefilter("always")
    import fastloss as fl

ROWS = 300_000


def check_kind(expected: str) -> None:
    info = fl.info()
    kind = "numpy" if info["backends"] == ["numpy"] else "openmp" if info["openmp"] else "serial"
    assert kind == expected, info
    if kind == "numpy":
        assert len(notices) == 1 and "compiled kernels are missing" in str(notices[0].message), notices
    else:
        from fastloss.kernels.cpu import instruction_sets

        assert not notices, notices[0].message
        built = os.environ.get("FASTLOSS_TARGETS")
        assert info["backends"][1:] == [name for name in instruction_sets() if not built or name in built], info
    assert kind == "openmp" or info["threads"] == 1, info
    assert importlib.resources.files(fl).joinpath("py.typed").is_file()


def check_results() -> None:
    labels, guesses = np.arange(ROWS) % 2, np.full(ROWS, 0.25, np.float32)
    assert math.isclose(fl.mse(labels, guesses), 5 / 16, rel_tol=1e-6)
    assert math.isclose(fl.binary_cross_entropy(labels, guesses), -math.log(3 / 16) / 2, rel_tol=1e-6)
    assert math.isclose(fl.cross_entropy(labels, np.zeros((ROWS, 3)), from_logits=True), math.log(3), rel_tol=1e-13)
    assert fl.Loss("mse").gradient(labels, guesses)[:2].tolist() == [0.5, -1.5]
    evaluator = fl.Evaluator(["mae"])
    evaluator.update(labels, guesses, by=labels)
    assert [row["value"] for row in evaluator.result().to_dicts()] == [0.25, 0.75]


check_kind(sys.argv[1])
for backend in fl.info()["backends"]:
    with fl.use_backend(backend):
        check_results()
print(f"Python {platform.python_version()} on {platform.machine()}, NumPy {np.__version__}: {fl.info()}")
