"""Kernels as host functions: NumPy in and out, in float64, with no global setting changed."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

# XLA would split each small loop body over its own threads, which only gets in the way of ours.
_ONE_THREAD = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}


def program(
    kernel: Callable[..., Any], *, threaded: bool = False, **jit: Any
) -> Callable[..., Any]:
    """Compile `kernel` on first use. Pass `threaded` if `parallel_map` spreads its calls."""
    compiled = jax.jit(kernel, compiler_options=_ONE_THREAD if threaded else None, **jit)

    def run(*arguments: Any, **keywords: Any) -> Any:
        with jax.enable_x64(True), jax.numpy_dtype_promotion("standard"):
            return jax.tree.map(np.asarray, compiled(*arguments, **keywords))

    return run


def on_cpu() -> bool:
    return current_device().platform == "cpu"


def current_device() -> Any:
    """The device that JAX would use in this thread."""
    chosen = jax.default_device.value
    return chosen if isinstance(chosen, jax.Device) else jax.local_devices(backend=chosen)[0]


def on_device(arrays: Any) -> Any:
    """Copy arrays that many calls will use to the device once."""
    with jax.enable_x64(True):
        return jax.device_put(arrays)
