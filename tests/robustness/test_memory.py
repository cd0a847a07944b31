"""Reads and writes stay inside their arrays, sizes and indices never wrap, and nothing leaks."""

import contextlib
import ctypes
import gc
import itertools
import mmap
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastloss as fl
from tests.robustness.isolation import THOROUGH, linux_only, run_isolated
from tests.robustness.workload import PARALLEL
from tests.support.samples import draw
from tests.support.table import MAIN_CASES, SCORES

pytestmark = pytest.mark.usefixtures("backend")

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]


def fenced(array, side):
    """A copy whose first or last byte touches a page that may not be read or written."""
    page = mmap.PAGESIZE
    usable = -(-array.nbytes // page) * page
    memory = np.frombuffer(mmap.mmap(-1, usable + 2 * page), np.uint8)
    for fence in (0, page + usable):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + fence), ctypes.c_size_t(page), 0) == 0
    start = page if side == "start" else page + usable - array.nbytes
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def every_sink(case, y, p, weight, place):
    """The results of each way to call a loss, with every array passed through `place`."""
    loss = fl.Loss(case.name, **case.parameters)
    y, p, weight = map(place, (y, p, weight))
    evaluator = fl.Evaluator([loss])
    evaluator.update(y, p, sample_weight=weight, by=place(np.arange(len(p), dtype=np.int8) % 3))
    results = [loss(y, p), loss(y, p, sample_weight=weight), [row["value"] for row in evaluator.result().to_dicts()]]
    if case not in SCORES:
        results.append(loss(y, p, reduction="none", out=place(loss(y, p, reduction="none") * 0)))
    if loss.differentiable:
        blank = np.zeros_like(loss.gradient(y, p))
        results.append(loss.gradient_hessian(y, p, sample_weight=weight, out=(place(blank), place(blank))))
    return results


def compute_against_fences():
    sizes = [*range(1, 70), 255, 256, 257, 1023, 1025, 4099, 70_001] if THOROUGH else [1, 33, 1031]
    widths = itertools.cycle([2, 3, 5, 8, 17, 31, 130])
    for case, size, dtype in itertools.product(MAIN_CASES + SCORES, sizes, ["float16", "float32", "float64"]):
        y, p = draw(case, dtype, size, classes=next(widths) if size < 5000 else 3)
        if np.array_equal(y, y.astype(np.int8)) and size % 2:
            y = y.astype(np.int8)
        weight = np.linspace(1, 2, size).astype(dtype)
        expected = every_sink(case, y, p, weight, np.copy)
        for side in ("start", "end"):
            np.testing.assert_equal(every_sink(case, y, p, weight, lambda a, side=side: fenced(a, side)), expected)
    for shape, axis, order in itertools.product([(1, 1), (3, 1031), (1031, 3), (67, 67)], [0, 1], [1, -1]):
        table = np.random.default_rng(0).normal(size=shape).astype(np.float32)
        for side in ("start", "end"):
            view = fenced(table, side)[::order, ::order]
            assert_array_equal(fl.mae(view, 0.5, axis=axis), fl.mae(table[::order, ::order], 0.5, axis=axis))


def convert_against_fences():
    dtypes = ["?", *INTEGERS, "float16", ">i2", ">f4", ">f8", "longdouble"]
    for dtype, size, side in itertools.product(dtypes, [1, 31, 1031], ["start", "end"]):
        ones = fenced(np.ones(size, dtype), side)
        hidden = np.ma.MaskedArray(ones, fenced(np.arange(size) % 2 == 1, side))
        for view in (ones, ones[::-1], ones[::2], ones[::-3], hidden):
            assert fl.mae(view, np.float32(0.5)) == fl.mae(view, 0.5, sample_weight=view) == 0.5
        assert fl.multiclass_hinge(ones, fenced(np.ones((size, 3), dtype), side)) == 1


def group_against_fences():
    import pyarrow as pa

    def place(column, side):
        buffers = [part and pa.py_buffer(fenced(np.frombuffer(part, np.uint8), side)) for part in column.buffers()]
        return pa.Array.from_buffers(column.type, len(column), buffers)

    for width, size, side in itertools.product([1, 3, 8, 13, 16, 17, 25], [1, 9, 1031], ["start", "end"]):
        names = ["ab"[row % 2] * width for row in range(size)]
        kinds = [pa.string(), pa.large_string(), pa.string_view()]
        nullable = place(pa.array([*[1.0] * size, None], pa.float32()), side)
        assert fl.mae(nullable, 0, nan_policy="omit") == 1
        for keys in (fenced(np.array(names), side), *(place(pa.array(names, kind), side) for kind in kinds)):
            evaluator = fl.Evaluator(["mae"])
            evaluator.update(np.ones(size), np.zeros(size), by=keys)
            assert {row["group"]: row["count"] for row in evaluator.result().to_dicts()} == Counter(names)


@linux_only
@pytest.mark.parametrize("scenario", [compute_against_fences, convert_against_fences, group_against_fences])
def test_arrays_at_a_page_boundary(scenario):
    if scenario is group_against_fences:
        pytest.importorskip("pyarrow")
    run_isolated(scenario)


OVERLAPS = {
    "same": lambda memory: memory[8:-8],
    "ahead": lambda memory: memory[9:-7],
    "behind": lambda memory: memory[:-16],
    "reversed": lambda memory: memory[8:-8][::-1],
}


@pytest.mark.parametrize("overlap", OVERLAPS)
@pytest.mark.parametrize("shared", ["y_true", "y_pred", "sample_weight"])
@pytest.mark.parametrize("method", ["loss", "gradient", "gradient_hessian"])
def test_out_overlapping_an_input_is_right_or_refused_untouched(method, shared, overlap):
    rng = np.random.default_rng(0)
    memory = rng.uniform(0.1, 0.9, PARALLEL + 16).astype(np.float32)
    memory[1000::1000] = 1e-42  # sends some tiles down the careful path, which reads its inputs again
    arguments = {name: rng.uniform(0.1, 0.9, PARALLEL).astype(np.float32) for name in ("y_true", "y_pred")}
    arguments[shared], out = memory[8:-8], OVERLAPS[overlap](memory)
    loss = fl.Loss("binary_cross_entropy")
    call = {
        "loss": lambda out: loss(**arguments, reduction="none", out=out),
        "gradient": lambda out: loss.gradient(**arguments, out=out),
        "gradient_hessian": lambda out: loss.gradient_hessian(**arguments, out=(out, np.empty_like(out))),
    }[method]
    expected, before = call(np.empty_like(out)), memory.copy()
    try:
        assert_array_equal(call(out), expected)
    except ValueError as refusal:
        assert "overlap" in str(refusal)
        assert_array_equal(memory, before)


def test_softmax_gradient_written_over_its_logits_is_right_or_refused():
    logits = np.random.default_rng(0).normal(size=(3000, 50))
    labels, loss = np.arange(3000) % 50, fl.Loss("cross_entropy", from_logits=True)
    expected = loss.gradient(labels, logits)
    try:
        assert_array_equal(loss.gradient(labels, logits, out=logits), expected)
    except ValueError as refusal:
        assert "overlap" in str(refusal)


@pytest.mark.thorough
def test_sparse_file_of_more_than_2_to_the_32_elements(tmp_path):
    size, far = 2**32 + 4096, 2**32 + 1001
    labels = np.memmap(tmp_path / "labels", np.int8, "w+", shape=size)
    labels[[5, 2**31 + 5, far]] = 1
    assert fl.mae(labels, np.float32(0)) == pytest.approx(3 / size, rel=1e-13, abs=0)
    assert fl.mae(labels.reshape(2, -1), 0, reduction="sum", axis=1).tolist() == [2, 1]
    assert fl.mae(labels[far % 2**31 :: 2**31], 0, reduction="sum") == 1

    evaluator = fl.Evaluator(["mae"])
    evaluator.update(labels, labels)
    assert evaluator.result().to_dicts()[0]["count"] == size

    labels[far] = 3
    with pytest.raises(ValueError, match=str(far)):
        fl.hinge(labels, labels)


def test_strides_of_more_than_2_to_the_32_bytes(tmp_path):
    memory = np.memmap(tmp_path / "sparse", np.uint8, "w+", shape=2**33 + 64).view(np.float64)
    spread = np.lib.stride_tricks.as_strided(memory, (3, 2), (2**32 + 8, 8))
    spread[:] = [[0, 1], [0, 2], [0, 6]]
    assert fl.mae(spread[::-1, 1], 0) == 3
    assert fl.mae(spread, 0, axis=0).tolist() == [0, 3]
    assert fl.multiclass_hinge([0, 0, 0], spread) == 4


def wild_indices(dtype):
    """The limits, and values that look like a valid class once cut to fewer bits."""
    limits = np.iinfo(dtype)
    values = [limits.min, limits.max, -1, 3, *(sign * 2**bits + 1 for bits in (8, 16, 32, 63) for sign in (1, -1))]
    return [value for value in values if limits.min <= value <= limits.max and value != 0]


@pytest.mark.parametrize("dtype", INTEGERS)
def test_class_indices_at_the_integer_limits_are_refused(dtype):
    scores, softmax = np.full((70, 3), 1 / 3, np.float32), fl.Loss("cross_entropy", from_logits=True)
    weighted = softmax.replace(class_weight=[1, 2, 3])
    for value in wild_indices(dtype):
        labels = np.zeros(70, dtype)
        labels[41] = value
        for call in (fl.cross_entropy, fl.multiclass_hinge, softmax, weighted, weighted.gradient):
            with pytest.raises(ValueError, match=r"y_true.*\b41\b"):
                call(labels, scores)
        assert softmax.replace(ignore_index=value)(labels, scores) == pytest.approx(np.log(3))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_keys_at_the_integer_limits_stay_apart(dtype):
    limits = np.iinfo(dtype)
    keys = [limits.min, limits.min + 1, limits.max - 1, limits.max]
    evaluator = fl.Evaluator(["mae"])
    for batch in ([3, 2], [0, 1], [0, 3]):
        evaluator.update(batch, [0, 0], by=np.array(keys, dtype)[batch])
    rows = evaluator.result().to_dicts()
    assert [(row["group"], row["value"]) for row in rows] == list(zip(keys, range(4), strict=True))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_residuals_at_the_integer_limits_do_not_wrap(dtype):
    limits = np.iinfo(dtype)
    ends = np.array([limits.min, limits.max] * 40, dtype)
    assert fl.mae(ends, ends[::-1].copy()) == pytest.approx(limits.max - limits.min, rel=1e-13)


def footprint(calls, rounds, watched=()):
    """After so many rounds of the calls: Python's blocks, resident bytes, and the references to each watched object."""
    for call in itertools.chain.from_iterable(itertools.repeat(calls, rounds)):
        with contextlib.suppress(ValueError):
            call()
    gc.collect()
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
    return np.array([sys.getallocatedblocks(), resident, *map(sys.getrefcount, watched)])


def call_many_times(rounds):
    y, p, out = np.array([0.0, 1.0, 1.0]), np.array([0.2, 0.7, 0.9]), np.empty(3)
    table, bad, names = np.full((3, 2), 0.5), np.array([0.2, np.nan, 7]), np.array(["a", "b", "a"])
    huber, evaluator = fl.Loss("huber"), fl.Evaluator(["mse"])
    calls = (
        lambda: fl.mse(y, p),
        lambda: fl.mae([1, 2], [3, 2**60 + 1], sample_weight=[1, 2]),
        lambda: fl.brier(y, p, reduction="none", out=out),
        lambda: fl.mse(table, table, axis=0),
        lambda: fl.cross_entropy(y, table),
        lambda: fl.binary_cross_entropy(y, bad),
        lambda: fl.mse(y, bad, nan_policy="omit"),
        lambda: huber.gradient_hessian(y, p),
        lambda: evaluator.update(y, p, by=y > 0),
        lambda: fl.Evaluator(["mse"]).update(y, p, by=names),
    )
    watched = (y, p, out, table, bad, names)
    before = footprint(calls, 1000, watched)
    blocks, resident, *references = footprint(calls, rounds, watched) - before
    assert blocks < rounds / 2  # one object lost by one of the calls would add `rounds`
    assert resident < 2**20
    assert not any(references)


@linux_only
def test_calls_leak_nothing():
    run_isolated(call_many_times, 100_000 if THOROUGH else 500)


def tune_a_parameter(rounds):
    y, deltas = np.ones(3), itertools.count(1.0)
    calls = [lambda: fl.huber(y, y, delta=next(deltas))]
    before = footprint(calls, 1000)
    assert (footprint(calls, rounds) - before)[0] < rounds


@linux_only
def test_new_parameters_leak_nothing_into_the_caches():
    run_isolated(tune_a_parameter, 10_000)
