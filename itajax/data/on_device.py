"""JAX arrays on an accelerator: checked, coded and packed where they lie, shard by shard."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from itajax.data.cells import INVALID, MISSING, RIGHT, Batch
from itajax.data.packed import PackedRows, laid_out
from itajax.kernels.bits import pack, pad_to_multiples
from itajax.runtime.devices import accelerator_cells, scope
from itajax.runtime.shapes import item_bucket

_CELLS_PER_CHUNK_CELL = 16
_HOST = "cpu"


def is_on_accelerator(data: object) -> bool:
    """Arrays whose rows are cut across devices do not count: the host puts them together."""
    if not isinstance(data, jax.Array) or isinstance(data, jax.core.Tracer):
        return False
    return (
        data.ndim == 2
        and data.size > 0
        and data.sharding.shard_shape(data.shape)[1] == data.shape[1]
        and all(device.platform != _HOST for device in data.devices())
    )


@partial(jax.jit, static_argnums=(2, 3))
def _codes(values: jax.Array, start: Any, size: int, missing: tuple[float, ...]) -> Any:
    """Give the codes of some rows, and the highest of them."""
    rows = jax.lax.dynamic_slice_in_dim(values, start, size)
    right, absent = rows == 1, rows != rows
    for number in missing:
        absent |= rows == number
    others = jnp.where(absent, jnp.uint8(MISSING), jnp.uint8(INVALID))
    codes = jnp.where(right | (rows == 0), right.astype(jnp.uint8), others)
    return codes, codes.max()


@partial(jax.jit, static_argnums=(2, 3))
def _bits(values: jax.Array, start: Any, size: int, missing: tuple[float, ...]) -> Any:
    """Give the right answers and the given ones as bits, and the highest code."""
    codes, highest = _codes(values, start, size, missing)
    planes = pack(codes == RIGHT), pack(codes < MISSING)
    return [pad_to_multiples(bits, 16, item_bucket(values.shape[1])) for bits in planes], highest


@dataclass(frozen=True)
class DeviceAnswers:
    data: jax.Array
    missing: tuple[float, ...]
    weights: np.ndarray | None
    ids: np.ndarray | None
    # Reads some rows on the host, to raise the error for an invalid cell among them
    explain: Callable[[slice], object]

    def batches(self) -> Iterator[Callable[[], Batch]]:
        """In the rows' order. The codes stay on the device."""

        def batch(*piece: Any) -> Batch:
            codes, complete, rows = self._read(_codes, *piece)
            weights, ids = (None if x is None else x[rows] for x in (self.weights, self.ids))
            return Batch(codes, complete, weights, ids)

        pieces = sorted(self._pieces(), key=lambda piece: piece[1] + piece[2])
        return (partial(batch, *piece) for piece in pieces)

    def packed(self, scale: float) -> Iterator[Callable[[], PackedRows]]:
        def batch(*piece: Any) -> PackedRows:
            (right, answered), complete, rows = self._read(_bits, *piece)
            weights = (
                None if self.weights is None else laid_out(scale * self.weights[rows], len(right))
            )
            return PackedRows(right, np.asarray(answered[:, :1]) if complete else answered, weights)

        return (partial(batch, *piece) for piece in self._pieces())

    def _pieces(self) -> Iterator[tuple[jax.Array, int, int, int]]:
        """Yield a shard, its first row's number, and a start and a size, going round the shards."""
        data = self.data
        most = _CELLS_PER_CHUNK_CELL * (accelerator_cells() or 2**20) // data.shape[1]
        shards = [
            (s.data, s.index[0].start or 0) for s in data.addressable_shards if not s.replica_id
        ]
        for start in range(0, max(len(values) for values, _ in shards), most):
            for values, offset in shards:
                if start < len(values):
                    yield values, offset, start, min(most, len(values) - start)

    def _read(
        self, kernel: Any, values: jax.Array, offset: int, start: int, size: int
    ) -> tuple[Any, bool, slice]:
        with scope():
            found, highest = kernel(values, start, size, self.missing)
        rows, highest = slice(offset + start, offset + start + size), int(highest)
        if highest == INVALID:
            self.explain(rows)
        return found, highest < MISSING, rows
