"""Several processes that each read a share of the rows, joined by `jax.distributed`."""

import io
import operator
import os
import re
from collections.abc import Callable, Mapping
from functools import cache, reduce
from typing import Any

import jax
import numpy as np

from itajax.errors import InputError, option, whole_number
from itajax.runtime.devices import scope
from itajax.runtime.shapes import bucket, padded

_JOINING_SECONDS = 300
_PREEMPTION = "jax_enable_preemption_service"


def join(
    coordinator: str, processes: int | None = None, rank: int | None = None, *, timeout: int = 60
) -> None:
    """Join the other processes of a job. Call it in each of them, before anything else uses JAX.

    Args:
        coordinator: HOST:PORT of the process of rank 0, which listens on that address alone,
            or on `JAX_COORDINATOR_BIND_ADDRESS` if that is set.
        processes: How many there are. Under Slurm, leave out this and `rank`.
        rank: This one's number, from 0.
        timeout: The seconds of silence after which a process counts as lost, which ends the job.
    """
    if processes is None and rank is None and "SLURM_PROCID" in os.environ:
        processes, rank = (_slurm_number(name) for name in ("SLURM_NTASKS", "SLURM_PROCID"))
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
            local_device_ids=_own_gpus(),
            coordinator_bind_address=os.environ.get("JAX_COORDINATOR_BIND_ADDRESS", coordinator),
            # Detection would ask cloud metadata services.
            cluster_detection_method="deactivate",
            initialization_timeout=_JOINING_SECONDS,
            heartbeat_timeout_seconds=timeout,
        )
    finally:
        jax.config.update(_PREEMPTION, preemption)


def _slurm_number(name: str) -> int:
    if not os.environ.get(name, "").isdecimal():
        raise InputError(
            f"Slurm has not set {name}. Start the job with srun, or pass {option('processes')} "
            f"and {option('rank')}."
        )
    return int(os.environ[name])


def _own_gpus() -> list[int] | None:
    """Deal a node's GPUs among its Slurm tasks. None leaves all, or the user's own choice."""
    environment = os.environ
    # Such as "4(x2),3": four tasks on each of two nodes, and three on the next
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", environment.get("SLURM_STEP_TASKS_PER_NODE", ""))
    by_node = [int(tasks) for tasks, nodes in runs for _ in range(int(nodes or 1))]
    n_gpus = len(list(filter(None, environment.get("CUDA_VISIBLE_DEVICES", "").split(","))))
    if not by_node or n_gpus < 2 or "JAX_LOCAL_DEVICE_IDS" in environment:
        return None
    n_tasks, own = by_node[_slurm_number("SLURM_NODEID")], _slurm_number("SLURM_LOCALID")
    return list(range(own % n_gpus, n_gpus, n_tasks))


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


def _gather(array: np.ndarray) -> np.ndarray:
    """Stack the arrays of all processes, which must have one shape and type."""
    by_process, everywhere = _shardings()
    with scope(), jax.default_device(None):
        own = jax.device_put(np.asarray(array)[None], *by_process.addressable_devices)
        shape = jax.process_count(), *own.shape[1:]
        stacked = jax.make_array_from_single_device_arrays(shape, by_process, [own])
        return np.asarray(everywhere(stacked).addressable_data(0))


@cache
def _shardings() -> tuple[jax.NamedSharding, Any]:
    # One device of each process takes part, for they may have different numbers.
    devices = [jax.local_devices(process)[0] for process in range(jax.process_count())]
    mesh = jax.sharding.Mesh(np.array(devices), ("process",))
    everywhere = jax.jit(lambda array: array, out_shardings=jax.NamedSharding(mesh, jax.P()))
    return jax.NamedSharding(mesh, jax.P("process")), everywhere


def exchange(arrays: Mapping[str, Any]) -> list[dict[str, np.ndarray]]:
    """Give every process the named arrays of each, whatever their shapes. All must call this."""
    message = io.BytesIO()
    np.savez(message, allow_pickle=False, **arrays)
    own = np.frombuffer(message.getbuffer(), np.uint8)
    lengths = _gather(np.array(len(own)))
    received = zip(_gather(padded(own, bucket(int(lengths.max())))), lengths, strict=True)
    return [dict(np.load(io.BytesIO(row[:length].tobytes()))) for row, length in received]


def total[Value](own: Value, add: Callable[[Value, Value], Value] = operator.add) -> Value:
    """Add up a pytree of numbers in the order of the ranks, so that all get the same rounding."""
    leaves, tree = jax.tree.flatten(own)
    parts = (
        jax.tree.unflatten(tree, [x if x.ndim else x.item() for x in part.values()])
        for part in exchange({str(index): leaf for index, leaf in enumerate(leaves)})
    )
    return reduce(add, parts)
