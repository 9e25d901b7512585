"""Sharding rows over the local devices."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from itajax.runtime.devices import local_devices, scope

_ROWS = "rows"


def _sharding(*axes: str | None) -> jax.NamedSharding:
    return jax.NamedSharding(jax.sharding.Mesh(np.array(local_devices()), (_ROWS,)), jax.P(*axes))


def shard(array: Any, axis: int = 0) -> Any:
    """Deal the slices along `axis` round the devices, so that padding at the end is shared too.

    Zeros fill up the last round. An array that is on a device already stays there.
    """
    n_devices = len(local_devices())
    if n_devices == 1 or isinstance(array, jax.Array):
        return array
    ends = [(0, -size % n_devices * (k == axis)) for k, size in enumerate(array.shape)]
    array = np.pad(array, ends)
    order = np.arange(array.shape[axis]).reshape(-1, n_devices).T.ravel()
    with scope():
        return jax.device_put(array.take(order, axis), _sharding(*[None] * axis, _ROWS))


def joined(shards: np.ndarray, axis: int = 0) -> np.ndarray:
    """Undo `shard` on the shards' results, along their `axis`. The zeros stay."""
    shape = list(shards.shape[1:])
    shape[axis] *= len(shards)
    return np.moveaxis(shards, 0, axis + 1).reshape(shape)


def replicate(arrays: Any) -> Any:
    """Copy arrays that many calls will use to each device once, unless they are sharded."""
    place = _sharding() if len(local_devices()) > 1 else None
    with scope():
        return jax.tree.map(lambda x: x if layout_of(x) else jax.device_put(x, place), arrays)


def layout_of(array: Any) -> jax.NamedSharding | None:
    """Give the sharding of an array that is sharded."""
    sharding = getattr(array, "sharding", None)
    is_sharded = isinstance(sharding, jax.NamedSharding) and _ROWS in sharding.spec
    return sharding if is_sharded else None


def per_shard(kernel: Callable[..., Any], layouts: tuple[Any, ...]) -> Callable[..., Any]:
    """Run `kernel` on each device's shards, and stack the results.

    The host adds them up: collectives that several threads start could wait for each other.
    """
    return jax.shard_map(
        lambda *arguments: jax.tree.map(lambda x: x[None], kernel(*arguments)),
        mesh=next(filter(None, layouts)).mesh,
        in_specs=tuple(layout.spec if layout else jax.P() for layout in layouts),
        out_specs=jax.P(_ROWS),
        check_vma=False,
    )
