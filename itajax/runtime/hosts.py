"""Several processes that each read a share of the rows, joined by `jax.distributed`."""

import os
from typing import Any

import jax
import numpy as np

from itajax.errors import InputError, option, whole_number
from itajax.runtime.shapes import padded

_JOINING_SECONDS = 300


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
    jax.distributed.initialize(
        coordinator,
        processes,
        rank,
        coordinator_bind_address=coordinator,
        # Detection would ask cloud metadata services.
        cluster_detection_method="deactivate",
        initialization_timeout=_JOINING_SECONDS,
        heartbeat_timeout_seconds=whole_number("timeout", timeout, 1),
    )


def is_one_of_several() -> bool:
    return jax.distributed.is_initialized() and jax.process_count() > 1


def own_share() -> slice:
    return (
        slice(jax.process_index(), None, jax.process_count())
        if is_one_of_several()
        else slice(None)
    )


def gather(array: np.ndarray) -> np.ndarray:
    """Stack the arrays of all processes, which must have one shape and type. All must call this."""
    from jax.experimental import multihost_utils

    with jax.enable_x64(True), jax.default_device(None):
        return np.asarray(multihost_utils.process_allgather(np.asarray(array)))


def total(array: Any) -> np.ndarray:
    """Add in the order of the ranks, so that all processes get the same rounding."""
    return gather(array).sum(axis=0)


def concatenate(array: np.ndarray) -> np.ndarray:
    """Join the rows of all processes, however many each has."""
    lengths = gather(np.array(len(array)))
    parts = gather(padded(array, max(1, int(lengths.max()))))
    return np.concatenate([part[:length] for part, length in zip(parts, lengths, strict=True)])
