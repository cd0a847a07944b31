"""The backend on the Cython kernels."""

from typing import Any

from fastloss.backends import threads

CompiledBackend: Any = None


def usable_targets() -> list[str]:
    return []


def has_openmp() -> bool:
    return False


def thread_count() -> int:
    return threads.count(1)
