"""The conditions of a fair timing, and the measurement of memory. These need Linux and glibc."""

import ctypes
import multiprocessing
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from benchmarks.contenders import CONTENDERS
from benchmarks.workloads.cell import Cell

CORES = sorted(os.sched_getaffinity(0))
LIBC = ctypes.CDLL(None)
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def keep_freed_memory() -> None:
    """Let temporaries of up to 32 MB reuse their pages. Left alone, glibc does so or not by the process's history."""
    LIBC.mallopt(M_MMAP_THRESHOLD, 32 << 20)
    LIBC.mallopt(M_TRIM_THRESHOLD, 512 << 20)


def confine_to(cores: int) -> None:
    """Hold every thread of this process to so many cores. Some libraries have no other limit that can change."""
    for thread in os.listdir("/proc/self/task"):
        with suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread), CORES[:cores])


def wait_until_idle() -> None:
    """Let the last library's workers stop spinning, or they would take a core from the next."""
    nap = 0.005
    for _ in range(100):
        before = time.process_time()
        time.sleep(nap)
        if time.process_time() - before < nap / 10:
            return


def cpu_seconds_of_others() -> float:
    """A clock that runs while a process other than this one and its finished children is on one of its cores."""
    lines = dict(line.split(maxsplit=1) for line in Path("/proc/stat").read_text().splitlines())
    busy = sum(int(ticks) for core in CORES[:2] for ticks in lines[f"cpu{core}"].split()[:3])  # User, nice, system.
    return busy / os.sysconf("SC_CLK_TCK") - sum(os.times()[:4])


def with_peak_memory(call: Callable[[], Any]) -> tuple[Any, float, int]:
    """The call's result, its time, and how far the resident set rose during it, in bytes."""
    LIBC.malloc_trim(0)  # Freed memory that the allocator keeps would hide the call's own.
    Path("/proc/self/clear_refs").write_text("5")
    before, start = _resident_peak(), time.perf_counter()
    result = call()
    return result, time.perf_counter() - start, _resident_peak() - before


def _resident_peak() -> int:
    return int(re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[1]) * 1024


class Neighbour:
    """A second process on the same cores, which repeats the call that is being timed."""

    def __init__(self) -> None:
        self._pipe, theirs = multiprocessing.Pipe()
        self._process = multiprocessing.get_context("spawn").Process(target=_repeat_calls, args=(theirs,), daemon=True)
        self._process.start()
        theirs.close()

    @contextmanager
    def running(self, cell: Cell, contender: str) -> Iterator[None]:
        self._pipe.send((cell, contender))
        self._pipe.recv()
        try:
            yield
        finally:
            self._pipe.send("stop")
            self._pipe.recv()

    def close(self) -> None:
        self._process.terminate()
        self._process.join()


def _repeat_calls(pipe: Connection) -> None:
    while True:
        cell, contender = pipe.recv()
        job = CONTENDERS[contender].job(cell)
        with job.context():
            pipe.send("started")
            while not pipe.poll():
                for _ in range(10):
                    job.run()
        pipe.recv()
        wait_until_idle()
        pipe.send("stopped")
