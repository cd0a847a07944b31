"""Threads, forks, worker pools, other libraries' OpenMP runtimes, and Ctrl-C."""

import contextlib
import itertools
import multiprocessing
import os
import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fastloss as fl
from fastloss.backends import moments
from fastloss.backends.moments_keys import UNKNOWN
from tests.robustness.isolation import THOROUGH, linux_only, run_isolated, run_python
from tests.robustness.workload import PARALLEL, workload


def in_eight_threads(backend, job, inputs):
    def run(given):
        with fl.use_backend(backend):  # a new thread starts on the default one
            return job(given)

    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(run, inputs))


def test_eight_threads_get_what_one_does(backend):
    expected = [workload(seed) for seed in range(4)]
    repeats = 50 if THOROUGH else 2
    assert in_eight_threads(backend, workload, [*range(4)] * repeats) == expected * repeats


def test_eight_threads_share_one_evaluator(backend):
    evaluator, ones, keys = fl.Evaluator(["mae"]), np.ones(5000), np.arange(5000) % 50
    in_eight_threads(backend, lambda batch: evaluator.update(ones, 0 * ones, by=keys + batch % 2 * 50), range(64))
    assert [(row["count"], row["value"]) for row in evaluator.result().to_dicts()] == [(3200, 1)] * 100


def test_a_call_keeps_its_parameters_while_other_threads_churn_the_caches(backend):
    residuals = np.full(PARALLEL, 4096.0)

    def right(delta):
        given = residuals if delta % 16 == 0 else residuals[:3]
        return fl.huber(given, 0 * given, delta=delta) == delta * (4096 - delta / 2)

    assert all(in_eight_threads(backend, right, range(1, 2000)))


def pool_after_threads(method):
    fl.set_num_threads(2)
    expected = [workload(seed) for seed in range(2)]
    with multiprocessing.get_context(method).Pool(2) as pool:
        assert pool.map(workload, range(2)) == expected
    assert workload(0) == expected[0]


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_multiprocessing(method):
    run_isolated(pool_after_threads, method)


def in_forked_child(job):
    child = multiprocessing.get_context("fork").Process(target=job)
    child.start()
    child.join()
    assert child.exitcode == 0


def fork_while_another_thread_computes():
    fl.set_num_threads(2)
    expected, stop = workload(), threading.Event()

    def compute():
        while not stop.is_set():
            assert workload() == expected

    def ask_for_threads():
        fl.set_num_threads(4)
        assert workload() == expected

    with ThreadPoolExecutor(1) as pool:
        background = pool.submit(compute)
        try:
            for _ in range(100 if THOROUGH else 3):
                in_forked_child(ask_for_threads)
            in_forked_child(lambda: (ask_for_threads(), in_forked_child(ask_for_threads)))
        finally:
            stop.set()
        background.result()


@linux_only
def test_fork_while_another_thread_computes():
    run_isolated(fork_while_another_thread_computes)


FORK_AFTER_FOREIGN_THREADS = """
import multiprocessing, torch
{early_import}
torch.set_num_threads(2)
torch.ones(10**7).exp().sum()

def job():
    import fastloss, numpy
    fastloss.set_num_threads(2)
    assert fastloss.mse(numpy.ones(10**6), numpy.zeros(10**6)) == 1

child = multiprocessing.get_context("fork").Process(target=job)
child.start()
child.join()
assert child.exitcode == 0
"""


@linux_only
@pytest.mark.parametrize("early_import", ["import fastloss", ""], ids=["imported in parent", "imported in child"])
def test_fork_after_another_library_started_the_threads(early_import):
    pytest.importorskip("torch")
    run_python(FORK_AFTER_FOREIGN_THREADS.format(early_import=early_import))


def joblib_workers(kind):
    import joblib

    expected = [workload(seed) for seed in range(2)]
    assert joblib.Parallel(2, backend=kind)(joblib.delayed(workload)(seed) for seed in range(2)) == expected


@pytest.mark.parametrize("kind", ["loky", "threading", "multiprocessing"])
def test_joblib(kind):
    pytest.importorskip("joblib")
    run_isolated(joblib_workers, kind)


def take_turns_with_other_libraries():
    import lightgbm
    import torch
    from sklearn.ensemble import HistGradientBoostingRegressor

    x = np.random.default_rng(0).normal(size=(5000, 2))
    y, results = x[:, 0], []
    for predict in (
        lambda: torch.from_numpy(x).repeat(40, 1).tanh()[:5000, 0],
        lambda: HistGradientBoostingRegressor(max_iter=10).fit(x, y).predict(x),
        lambda: lightgbm.train({"verbosity": -1, "num_threads": 2}, lightgbm.Dataset(x, y), 10).predict(x),
    ):
        results.append(workload())
        assert fl.r2(y, predict()) > 0.7
    assert results == [workload()] * 3


@pytest.mark.parametrize(
    "order",
    [
        "fastloss, torch, sklearn, lightgbm",
        "lightgbm, sklearn, torch, fastloss",
        pytest.param("torch, fastloss, lightgbm, sklearn", marks=pytest.mark.thorough),
        pytest.param("sklearn, fastloss, lightgbm, torch", marks=pytest.mark.thorough),
    ],
)
def test_beside_other_openmp_users(order):
    for library in order.split(", "):
        pytest.importorskip(library)
    run_python(f"import {order}; import {__name__} as tests; tests.take_turns_with_other_libraries()")


def interrupt_endless_calls():
    """Each call would take hours, on arrays that take no memory."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs start with it ignored
    expected = workload()
    flat = np.broadcast_to(np.float32(1), 10**14)
    wide = np.broadcast_to(np.zeros(10, np.float32), (10**13, 10))
    evaluator = fl.Evaluator(["mse"])
    evaluator.update([1.0], [3.0])
    for call in (
        lambda: fl.log_cosh(flat, flat),
        lambda: fl.mse(wide, wide, axis=0),
        lambda: fl.mse(wide.T, wide.T, axis=1),
        lambda: fl.cross_entropy(np.broadcast_to(0, len(wide)), wide, from_logits=True),
        lambda: evaluator.update(flat, flat),
    ):
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
            call()
    assert workload() == expected
    assert evaluator.result()["mse"] == 4


@linux_only
def test_ctrl_c_stops_a_call_and_harms_nothing(backend):
    run_isolated(interrupt_endless_calls)


def change_labels_mid_call():
    """The results mean nothing, but each call must end in a result or a refusal, with no wild read or write."""
    classes = 7
    labels, keys, codes = np.zeros(PARALLEL, np.int64), np.zeros(PARALLEL, np.int64), np.zeros(PARALLEL, np.int16)
    logits, stop = np.zeros((PARALLEL, classes), np.float32), threading.Event()
    long_rows = np.zeros((PARALLEL // 100, 200), np.float32)
    softmax = fl.Loss("cross_entropy", from_logits=True, class_weight=[1] * classes)

    def scribble():
        for novel in itertools.cycle(range(2, 3000)):
            if stop.is_set():
                return
            for value in (random.choice([2**40, -(2**40), 2**63 - 1, -(2**63), classes, 200]), 1, 0, 1):
                labels[PARALLEL // 2 :: 3] = keys[::3] = value
            codes[::3] = novel

    def group_by(key):
        evaluator = fl.Evaluator(["mse"])
        evaluator.update(logits[:, 0], logits[:, 1], by=key)
        evaluator.result()

    fl.set_num_threads(2)
    with ThreadPoolExecutor(1) as pool:
        scribbler = pool.submit(scribble)
        try:
            for _ in range(100 if THOROUGH else 3):
                for call in (
                    lambda: softmax(labels, logits),
                    lambda: softmax.gradient_hessian(labels, logits),
                    lambda: fl.cross_entropy(labels, logits, from_logits=True),
                    lambda: fl.cross_entropy(labels[-len(long_rows) :], long_rows, from_logits=True),
                    lambda: fl.cross_entropy(labels, logits + 1 / classes),
                    lambda: fl.multiclass_hinge(labels, logits),
                    lambda: fl.binary_cross_entropy(labels, logits[:, 0], from_logits=True),
                    lambda: group_by(keys),
                    lambda: group_by(codes),
                    lambda: group_by({"a": codes, "b": keys}),
                ):
                    with contextlib.suppress(ValueError, IndexError):  # the second is NumPy's own check of bounds
                        call()
        finally:
            stop.set()
        scribbler.result()


def test_labels_changed_mid_call(backend):
    run_isolated(change_labels_mid_call)


def change_codes_between_two_readings():
    """A code without an id is read a second time, to mark it as wanted."""
    codes, out, stop = np.zeros(30_000, np.int64), np.empty(30_000, np.int32), threading.Event()

    def scribble():
        while not stop.is_set():
            codes[::3] = 2**40
            codes[::3] = 0

    with ThreadPoolExecutor(1) as pool:
        pool.submit(scribble)
        try:
            for _ in range(3_000):
                table = np.array([UNKNOWN, 5], np.int32)
                with contextlib.suppress(IndexError):
                    moments.sink().translate(table, codes, out)
                assert table[1] == 5
        finally:
            stop.set()


def test_codes_changed_between_two_readings(backend):
    run_isolated(change_codes_between_two_readings)
