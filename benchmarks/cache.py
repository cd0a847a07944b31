"""Where compiled rivals and data files are kept between runs."""

import os
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "fastloss-benchmarks"


def share_with_compilers() -> None:
    """Point Numba, PyTorch and JAX at the cache. Call this before any of them is imported."""
    CACHE.mkdir(parents=True, exist_ok=True)
    os.environ.update(
        NUMBA_CACHE_DIR=str(CACHE / "numba"),
        TORCHINDUCTOR_CACHE_DIR=str(CACHE / "torch"),
        TORCHINDUCTOR_COMPILE_THREADS="1",  # A pool of compilers would start up in the middle of a timing.
        JAX_COMPILATION_CACHE_DIR=str(CACHE / "jax"),
        JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS="0",
    )
