"""How many threads the compiled backend may use."""

import contextlib
import importlib.util
import math
import operator
import os
import threading
from collections.abc import Iterator

if importlib.util.find_spec("fastloss.kernels.cpu"):
    from fastloss.kernels.cpu import openmp_limit
else:

    def openmp_limit() -> int:
        return 0


MOST = 1024
_FORKED_WITHOUT_EXEC = 0x40  # Linux's PF_FORKNOEXEC


class _Local(threading.local):
    count: int | None = None


_local = _Local()
_chosen: int | None = None


def _words(path: str) -> list[str]:
    try:
        with open(path, encoding="ascii", errors="replace") as file:
            return file.read().split()
    except OSError:
        return []


def cpu_quota(root: str = "/sys/fs/cgroup", memberships: str = "/proc/self/cgroup") -> int:
    """The tightest CPU quota of this process's control groups, version 1 or 2, and their parents."""
    quotas = [MOST]
    for membership in [*_words(memberships), "/"]:
        steps = membership.rpartition(":")[2].split("/")
        for depth in range(1, len(steps) + 1):
            group = "/".join(steps[:depth])
            quota = _words(f"{root}{group}/cpu.max") or [
                word for name in ("quota", "period") for word in _words(f"{root}/cpu{group}/cpu.cfs_{name}_us")
            ]
            if len(quota) == 2 and quota[0].isdigit():
                quotas.append(math.ceil(int(quota[0]) / int(quota[1])))
    return min(quotas)


def _was_forked() -> bool:
    """Also true where the fork came before this import, after another library had used OpenMP."""
    fields = " ".join(_words("/proc/self/stat")).rpartition(")")[2].split()
    return bool(fields) and bool(int(fields[6]) & _FORKED_WITHOUT_EXEC)


_ceiling = MOST if "OMP_NUM_THREADS" in os.environ else cpu_quota()
# With OMP_PROC_BIND or OMP_PLACES, OpenMP itself pins this thread, and its limit already reflects the affinity.
_follows_affinity = hasattr(os, "sched_getaffinity") and not any(
    name in os.environ for name in ("OMP_NUM_THREADS", "OMP_PROC_BIND", "OMP_PLACES")
)
_forked = _was_forked()


def _note_fork() -> None:
    global _forked
    _forked = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def get_num_threads() -> int:
    """The number of threads that a large call on a compiled backend would use, from the current thread."""
    if _forked:  # the parent's OpenMP workers do not exist here, and waiting for them would hang
        return 1
    if chosen := _local.count or _chosen:
        return chosen
    cores = len(os.sched_getaffinity(0)) if _follows_affinity else MOST
    return min(openmp_limit() or 1, _ceiling, cores)  # asked each time, since threadpoolctl sets it for one thread


def has_openmp() -> bool:
    return openmp_limit() > 0


def _checked(threads: int) -> int:
    if not 1 <= operator.index(threads) <= MOST:
        raise ValueError(f"the number of threads must be from 1 to {MOST}, not {threads}")
    return operator.index(threads)


def set_num_threads(threads: int | None) -> None:
    """Set the number of threads for the whole process, or with None go back to the default.

    It may exceed the number of cores. Results do not depend on it.
    """
    global _chosen
    _chosen = None if threads is None else _checked(threads)


@contextlib.contextmanager
def use_threads(threads: int) -> Iterator[None]:
    """Set the number of threads for calls from the current thread, inside a `with` block."""
    before, _local.count = _local.count, _checked(threads)
    try:
        yield
    finally:
        _local.count = before
