"""Which backend is in use."""

import contextlib
import contextvars
import functools
import os
import warnings
from collections.abc import Iterator
from typing import Any

from fastloss.backends import compiled
from fastloss.backends.interface import Backend
from fastloss.backends.numpy.backend import NumpyBackend
from fastloss.backends.threads import get_num_threads, has_openmp

NUMPY = NumpyBackend()
USABLE = ("numpy", *compiled.usable_targets())


@functools.cache
def _load(name: str) -> Backend:
    if name not in USABLE:
        raise ValueError(f"the backend {name!r} is not usable here; choose from {', '.join(USABLE)}")
    return NUMPY if name == "numpy" else compiled.CompiledBackend(name)


def _default() -> Backend:
    if name := os.environ.get("FASTLOSS_BACKEND"):
        return _load(name.strip().lower())
    if len(USABLE) == 1:
        warnings.warn(
            "fastloss's compiled kernels are missing, so it runs on NumPy, which is slower; "
            "reinstall it where a C compiler is available",
            RuntimeWarning,
            stacklevel=1,
        )
    return _load(USABLE[-1])


_current = contextvars.ContextVar("fastloss_backend", default=_default())  # noqa: B039
current = _current.get


@contextlib.contextmanager
def use_backend(name: str) -> Iterator[None]:
    """Use another of `info()["backends"]` for calls from the current thread, inside a `with` block."""
    token = _current.set(_load(name))
    try:
        yield
    finally:
        _current.reset(token)


def info() -> dict[str, Any]:
    """The backend in use, those usable here, whether the kernels have OpenMP, and the number of threads."""
    return {
        "backend": current().name,
        "backends": list(USABLE),
        "openmp": has_openmp(),
        "threads": get_num_threads(),
    }
