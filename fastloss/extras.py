"""Late imports of optional dependencies."""

import importlib
from typing import Any

_EXTRAS = {
    "click": "cli",
    "matplotlib": "plot",
    "pyarrow": "arrow",
    "pyspark": "spark",
    "tqdm": "files",
}


def require(module: str, extra: str | None = None) -> Any:
    """Import a module, or name the extra that brings it."""
    package = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != package:
            raise
        extra = extra or _EXTRAS.get(package, package)
        raise ModuleNotFoundError(
            f"this needs {package}, which is not installed; it comes with the extra fastloss[{extra}]", name=package
        ) from None
