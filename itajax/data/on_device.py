"""JAX arrays on an accelerator: checked and packed where they lie, shard by shard."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from itajax.data.packed import PackedRows
from itajax.kernels.bits import pack, pad_to_multiples
from itajax.runtime.devices import accelerator_cells

_CELLS_PER_CHUNK_CELL = 16


def is_on_accelerator(data: object) -> bool:
    if not isinstance(data, jax.Array) or isinstance(data, jax.core.Tracer):
        return False
    return (
        data.ndim == 2
        and data.size > 0
        and all(device.platform != "cpu" for device in data.devices())
    )


@partial(jax.jit, static_argnums=(2, 3))
def _pack(values: jax.Array, start: Any, size: int, width: int) -> tuple[jax.Array, ...]:
    """Give the right answers and the given ones as bits, and whether any is missing or invalid."""
    rows = jax.lax.dynamic_slice_in_dim(values, start, size)
    right, answered = rows == 1, (rows == 0) | (rows == 1)
    faults = jnp.where(answered, 0, jnp.where(rows == rows, 2, 1).astype(jnp.uint8)).max()
    return *(pad_to_multiples(pack(flags), 16, width) for flags in (right, answered)), faults


def packed_batches(
    data: jax.Array, width: int, explain: Callable[[slice], object]
) -> Iterator[Callable[[], PackedRows]]:
    """`explain` reads some rows on the host, to raise the error for an invalid cell among them."""
    most = _CELLS_PER_CHUNK_CELL * (accelerator_cells() or 2**20) // data.shape[1]

    def batch(values: jax.Array, offset: int, start: int) -> PackedRows:
        size = min(most, len(values) - start)
        with jax.enable_x64(True):
            right, answered, faults = _pack(values, start, size, width)
        if (worst := int(faults)) == 2:
            explain(slice(offset + start, offset + start + size))
        return PackedRows(right, np.asarray(answered[:, :1]) if not worst else answered, None)

    shards = [(s.data, s.index[0].start or 0) for s in data.addressable_shards if not s.replica_id]
    if any(values.shape[1] != data.shape[1] for values, _ in shards):
        shards = [(data, 0)]
    for start in range(0, max(len(values) for values, _ in shards), most):
        yield from (partial(batch, *shard, start) for shard in shards if start < len(shard[0]))
