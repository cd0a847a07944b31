"""The backend on the Cython kernels."""

import importlib
import importlib.util


class CompiledBackend:
    """The module for one instruction set. Its functions are bound as they are, since a small call feels any wrapper."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.module = importlib.import_module(f"fastloss.kernels.{name}")
        self.limit: int = self.module.LIMIT
        self.quick_reduce, self.quick_write = self.module.quick_reduce, self.module.quick_write
        self.sums, self.write, self.remembering = self.module.sums, self.module.write, self.module.remembering


def _is_built(name: str) -> bool:
    return importlib.util.find_spec(f"fastloss.kernels.{name}") is not None


def usable_targets() -> list[str]:
    """The instruction sets that were built and that this processor has, the best last."""
    if not _is_built("cpu"):
        return []
    from fastloss.kernels.cpu import instruction_sets

    return [name for name in instruction_sets() if _is_built(name)]
