"""The benchmark itself: check one contender's result in one cell, then time it."""

import time
from contextlib import ExitStack

from benchmarks.measure import confine_to, wait_until_idle, with_peak_memory
from benchmarks.workloads.data import bytes_moved
from benchmarks.workloads.expression import relative_error

SECONDS = {"fastloss": 0.15, "floor": 0.08, "peer": 0.08, "fallback": 0.03, "expression": 0.03}
"""How long each role is timed for, where that gives enough rounds."""
SHORTEST_ROUND = 0.001
SHARED_ROUND = 0.04
"""Beside another process a round must span many of the scheduler's time slices."""


def test_speed(cell, contender, benchmark, request):
    confine_to(2)
    job = contender.job(cell)
    with job.context, ExitStack() as conditions:
        confine_to(cell.options.threads)
        wait_until_idle()
        start = time.perf_counter()
        result, memory = with_peak_memory(job.run)
        first_call = time.perf_counter() - start
        error = job.values and relative_error(cell, job.values(result))
        assert error is None or error <= allowed_error(cell, contender)
        del result

        benchmark.group = str(cell)
        benchmark.extra_info.update(contender=contender.name, role=contender.role, error=error, bytes=bytes_moved(cell))
        benchmark.extra_info["memory"] = None if cell.interface in ("command", "help") else memory
        if benchmark.disabled:
            return
        if cell.options.neighbour:
            conditions.enter_context(request.getfixturevalue("neighbour").running(cell, contender.name))
        call = first_call if first_call > 0.05 else warm_up(job.run)
        iterations = max(1, int((SHARED_ROUND if cell.options.neighbour else SHORTEST_ROUND) / call))
        rounds = max(fewest_rounds(contender, call), int(SECONDS[contender.role] / (call * iterations)))
        benchmark.pedantic(job.run, rounds=rounds, iterations=iterations)


def allowed_error(cell, contender):
    """fastloss is held to what it promises. A rival need only show that it computes the same thing."""
    if contender.role in ("fastloss", "fallback"):
        return 1e-13 if cell.dtype == "float64" else 1e-6
    return 1e-7 if cell.dtype == "float64" else 0.2  # One float32 accumulator drifts this far over 3e7 terms.


def warm_up(call):
    """Wake the threads and fill the caches. Returns the time of one call."""
    calls, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < 0.015:
        call()
        calls += 1
    return elapsed / calls


def fewest_rounds(contender, call):
    if contender.role in ("fallback", "expression"):
        return 3 if call < 0.1 else 1
    return 9 if call < 0.05 else 5 if call < 0.15 else 3 if call < 1 else 1
