"""Several processes that each read a share of the rows, joined by `jax.distributed`."""

import os
from functools import cache
from typing import Any

import jax
import numpy as np

from itajax.errors import InputError, option, whole_number
from itajax.runtime.devices import scope
from itajax.runtime.shapes import padded

_JOINING_SECONDS = 300
_PREEMPTION = "jax_enable_preemption_service"


def join(
    coordinator: str, processes: int | None = None, rank: int | None = None, *, timeout: int = 60
) -> None:
    """Join the other processes of a job. Call it in each of them, before anything else uses JAX.

    Args:
        coordinator: HOST:PORT of the process of rank 0, which listens on that address alone.
        processes: How many there are. Under Slurm, leave out this and `rank`.
        rank: This one's number, from 0.
        timeout: The seconds of silence after which a process counts as lost, which ends the job.
    """
    if processes is None and rank is None and "SLURM_PROCID" in os.environ:
        processes, rank = int(os.environ["SLURM_NTASKS"]), int(os.environ["SLURM_PROCID"])
    processes, rank = whole_number("processes", processes, 1), whole_number("rank", rank, 0)
    if rank >= processes or not coordinator.rpartition(":")[2].isdigit():
        raise InputError(
            f"{option('coordinator')} must be HOST:PORT, and {option('rank')} below {processes}."
        )
    timeout = whole_number("timeout", timeout, 1)
    # That service would swallow SIGTERM. It has no scoped setting.
    preemption = jax.config.values[_PREEMPTION]
    jax.config.update(_PREEMPTION, False)
    try:
        jax.distributed.initialize(
            coordinator,
            processes,
            rank,
            coordinator_bind_address=coordinator,
            # Detection would ask cloud metadata services.
            cluster_detection_method="deactivate",
            initialization_timeout=_JOINING_SECONDS,
            heartbeat_timeout_seconds=timeout,
        )
    finally:
        jax.config.update(_PREEMPTION, preemption)


def is_one_of_several() -> bool:
    return jax.distributed.is_initialized() and jax.process_count() > 1


def is_first() -> bool:
    return not own_share().start


def own_share() -> slice:
    return (
        slice(jax.process_index(), None, jax.process_count())
        if is_one_of_several()
        else slice(None)
    )


def gather(array: np.ndarray) -> np.ndarray:
    """Stack the arrays of all processes, which must have one shape and type. All must call this."""
    by_process, everywhere = _exchange()
    with scope(), jax.default_device(None):
        own = jax.device_put(np.asarray(array)[None], *by_process.addressable_devices)
        shape = jax.process_count(), *own.shape[1:]
        stacked = jax.make_array_from_single_device_arrays(shape, by_process, [own])
        return np.asarray(everywhere(stacked).addressable_data(0))


@cache
def _exchange() -> tuple[jax.NamedSharding, Any]:
    # One device of each process takes part, for they may have different numbers.
    devices = [jax.local_devices(process)[0] for process in range(jax.process_count())]
    mesh = jax.sharding.Mesh(np.array(devices), ("process",))
    everywhere = jax.jit(lambda array: array, out_shardings=jax.NamedSharding(mesh, jax.P()))
    return jax.NamedSharding(mesh, jax.P("process")), everywhere


def of_first(array: np.ndarray) -> np.ndarray:
    """Give every process the array of rank 0."""
    return gather(array)[0]


def total(array: Any) -> np.ndarray:
    """Add in the order of the ranks, so that all processes get the same rounding."""
    return gather(array).sum(axis=0)


def concatenate(array: np.ndarray) -> np.ndarray:
    """Join the rows of all processes, however many each has."""
    lengths = gather(np.array(len(array)))
    parts = gather(padded(array, max(1, int(lengths.max()))))
    return np.concatenate([part[:length] for part, length in zip(parts, lengths, strict=True)])
