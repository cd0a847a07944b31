"""Backends, threads, and what importing the package does."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

import fastloss as fl
from tests.support.errors import refused
from tests.support.samples import draw, some_weights
from tests.support.table import MAIN_CASES, SCORES, each

BY_SPEED = ["numpy", "baseline", "avx2", "avx512"]
needs_openmp = pytest.mark.skipif(not fl.info()["openmp"], reason="built without OpenMP")


@pytest.fixture
def set_threads():
    before = fl.get_num_threads()
    yield fl.set_num_threads
    fl.set_num_threads(before)


def fresh(code, **variables):
    """What a new interpreter prints as JSON, with no thread or backend settings but these."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("OMP_", "FASTLOSS_"))}
    done = subprocess.run([sys.executable, "-c", code], env=inherited | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def fresh_info(setup="", **variables):
    return fresh(f"import json, os\n{setup}\nimport fastloss\nprint(json.dumps(fastloss.info()))", **variables)


def test_the_best_backend_is_the_default():
    info = fresh_info()
    assert "numpy" in info["backends"]
    assert info["backend"] == max(info["backends"], key=BY_SPEED.index)
    assert type(info["openmp"]) is bool
    assert 1 <= info["threads"] <= os.cpu_count()


def test_the_environment_picks_a_backend():
    assert fresh_info(FASTLOSS_BACKEND="numpy")["backend"] == "numpy"


def test_use_backend_nests_and_restores():
    before = fl.info()["backend"]
    for name in fl.info()["backends"]:
        with fl.use_backend(name):
            with pytest.raises(fl.DataError), fl.use_backend("numpy"):
                assert fl.info()["backend"] == "numpy"
                fl.mse([np.nan], [0])
            assert fl.info()["backend"] == name
    assert fl.info()["backend"] == before


def test_an_unknown_backend_lists_the_usable_ones():
    with refused("cuda", *fl.info()["backends"], error=ValueError), fl.use_backend("cuda"):
        pass


@needs_openmp
def test_the_thread_count_may_exceed_the_cores(set_threads):
    set_threads(os.cpu_count() + 3)
    assert fl.get_num_threads() == fl.info()["threads"] == os.cpu_count() + 3


@pytest.mark.parametrize("count", [0, -2, 1.5, "2"])
def test_a_bad_thread_count(count):
    with refused(error=(TypeError, ValueError)):
        fl.set_num_threads(count)


@needs_openmp
def test_threads_follow_the_openmp_variable():
    assert fresh_info(OMP_NUM_THREADS="1")["threads"] == 1


@needs_openmp
@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="no CPU affinity here")
def test_threads_follow_cpu_affinity():
    assert fresh_info("os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])")["threads"] == 1


@needs_openmp
def test_threads_follow_threadpoolctl():
    pytest.importorskip("threadpoolctl")
    code = """
import fastloss, threadpoolctl
before = fastloss.get_num_threads()
with threadpoolctl.threadpool_limits(1):
    inside = fastloss.get_num_threads()
print([before, inside, fastloss.get_num_threads()])
"""
    before, inside, after = fresh(code)
    assert (inside, after) == (1, before)


def test_importing_brings_only_numpy_and_changes_nothing():
    code = """
import json, os, sys
import numpy
def state():
    return dict(os.environ), numpy.geterr(), sys.float_info.min / 4 * 2, float(numpy.float32(1e-40) * 2)
before, modules = state(), set(sys.modules)
import fastloss
fastloss.log_cosh([1.0] * 100_000, 0.5)
packages = {name.partition(".")[0] for name in set(sys.modules) - modules if getattr(sys.modules[name], "__file__", 0)}
print(json.dumps([state() == before, sorted(packages - sys.stdlib_module_names - {"numpy"})]))
"""
    assert fresh(code) == [True, ["fastloss"]]


def test_numpys_error_settings_do_not_reach_a_result(backend):
    with np.errstate(all="raise"):
        assert fl.binary_cross_entropy([1, 0], [900.0, -np.inf], from_logits=True) == 0
        assert fl.wape([0, 0], [1, 1]) == np.inf


@each(MAIN_CASES + SCORES)
def test_the_same_bits_at_any_thread_count(backend, set_threads, case):
    shape = (2 * 6007, 3) if case.by_row else (6007 * 8, 3)
    y, p = draw(case, "float32" if case.parameters else "float64", shape[0] * 3)
    grid = y.reshape(*shape, *y.shape[1:]), p.reshape(*shape, *p.shape[1:])
    weights, results = some_weights(len(y)), set()
    for count in (1, 2, 5):
        set_threads(count)
        values = [case(y, p), case(y, p, sample_weight=weights), case(*grid, axis=0), case(*grid, axis=1)]
        results.add(np.hstack(values).tobytes())
    assert len(results) == 1
