"""The benchmark itself: check one contender's result in one cell, then time it.

A shared machine changes speed from one second to the next. So each cell has several laps, in which the contenders
that decide its verdict take turns, and a contender's time is the median of its best lap. A close race has more laps.
"""

import math
import time
from contextlib import nullcontext
from dataclasses import dataclass
from functools import lru_cache

from benchmarks.contenders.job import Job
from benchmarks.measure import confine_to, wait_until_idle, with_peak_memory
from benchmarks.workloads.data import bytes_moved
from benchmarks.workloads.expression import relative_error

LAP_SECONDS = 0.03
ROUND_SECONDS = 0.001
SHARED_ROUND_SECONDS = 0.04
"""Beside another process a round must span many of the scheduler's time slices."""
IN_THE_RUNNING = 2
"""A contender that is this many times slower than another in its role sits out the later laps."""
USUAL_LAPS = 3
CLOSE = 1.3
"""After the usual laps, only fastloss and the peers that are within this factor of it go on, if there are any."""


@dataclass
class Entrant:
    job: Job
    facts: dict
    seconds: float


@lru_cache(maxsize=1)
def entrants_of(cell):
    return {}


def test_speed(cell, contender, lap, benchmark, request):
    entrants = entrants_of(cell)
    if contender not in entrants:
        entrants[contender] = checked_entrant(cell, contender)
    entrant = entrants[contender]
    if benchmark.disabled or not takes_part(cell, contender, lap):
        return

    benchmark.group = str(cell)
    benchmark.extra_info.update(entrant.facts)
    shared = cell.options.neighbour
    company = request.getfixturevalue("neighbour").running(cell, contender.name) if shared else nullcontext()
    wait_until_idle()
    with entrant.job.context(), company:
        call = entrant.seconds if entrant.seconds > LAP_SECONDS else warm_up(entrant.job.run)
        iterations = math.ceil((SHARED_ROUND_SECONDS if shared else ROUND_SECONDS) / call)
        rounds = max(5 if call < 0.02 else 3 if call < 0.06 else 1, int(LAP_SECONDS / (call * iterations)))
        benchmark.pedantic(entrant.job.run, rounds=rounds, iterations=iterations)
    entrant.seconds = min(entrant.seconds, benchmark.stats["median"])


def takes_part(cell, contender, lap):
    entrants = entrants_of(cell)
    best = min(other.seconds for rival, other in entrants.items() if rival.role == contender.role)
    if lap <= USUAL_LAPS:
        return lap == 1 or entrants[contender].seconds <= IN_THE_RUNNING * best
    return contender in close_race(cell, lap)


@lru_cache(maxsize=1)
def close_race(cell, lap):
    """Settled before the lap, so that both sides run as often."""
    times = {contender: entrant.seconds for contender, entrant in entrants_of(cell).items()}
    ours, peers = ([contender for contender in times if contender.role == role] for role in ("fastloss", "peer"))
    close = [peer for peer in peers for own in ours if 1 / CLOSE < times[peer] / times[own] < CLOSE]
    return [*ours, *close] if close else []


def checked_entrant(cell, contender):
    confine_to(2)  # A thread pool takes its size from the cores that it sees when it starts.
    job = contender.job(cell)
    confine_to(cell.options.threads)
    with job.context():
        result, seconds, memory = with_peak_memory(job.run)
        error = job.values and relative_error(cell, job.values(result))
    assert error is None or error <= allowed_error(cell, contender)
    facts = {"contender": contender.name, "role": contender.role, "error": error, "bytes": bytes_moved(cell)}
    return Entrant(job, facts | {"memory": None if cell.is_process else memory}, seconds)


def allowed_error(cell, contender):
    """fastloss is held to what it promises. A rival need only show that it computes the same thing."""
    if contender.role in ("fastloss", "fallback"):
        return 1e-13 if cell.dtype == "float64" else 1e-6
    return 1e-7 if cell.dtype == "float64" else 0.2  # One float32 accumulator drifts this far over 3e7 terms.


def warm_up(call):
    """Wake the threads and fill the caches. Returns the time of one call."""
    calls, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < 0.01:
        call()
        calls += 1
    return elapsed / calls
