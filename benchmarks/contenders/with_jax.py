"""JAX: the formula under `jit`."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from benchmarks.contenders.job import Job, warmed
from benchmarks.workloads.cell import Cell
from benchmarks.workloads.data import aligned_copy, data_of, outputs_of
from benchmarks.workloads.expression import expression

jax.config.update("jax_enable_x64", True)


def jitted(cell: Cell) -> Job:
    function = expression(cell, jnp)
    arrays = [jax.device_put(aligned_copy(array)) for array in data_of(cell).arrays]
    if cell.is_derivative:
        return warmed(Job(_reusing_outputs(function, arrays, tuple(map(jnp.array, outputs_of(cell))))))
    function = jax.jit(function)
    return warmed(Job(lambda: jax.block_until_ready(function(*arrays))))


def _reusing_outputs(function: Callable, arrays: list[jax.Array], outputs: tuple[jax.Array, ...]) -> Callable:
    """Donating the last results' buffers is JAX's form of `out=`."""
    step = jax.jit(lambda spare, *inputs: function(*inputs), donate_argnums=0, keep_unused=True)

    def run() -> tuple[jax.Array, ...]:
        nonlocal outputs
        outputs = jax.block_until_ready(step(outputs, *arrays))
        return outputs

    return run
