"""Answers as the models' kernels take them: signs, in chunks × items × rows."""

from functools import partial
from typing import Any

import jax
import numpy as np

from itajax.data.cells import RIGHT, WRONG
from itajax.kernels.answers import signs
from itajax.kernels.bits import pad_to_multiples
from itajax.kernels.chunks import chunked
from itajax.runtime.devices import scope
from itajax.runtime.shapes import model_width


def chunks_of_signs(codes: Any, size: int, n_chunks: int) -> Any:
    """Pad the rows and the items with zeros. Codes on a device stay there."""
    if isinstance(codes, jax.Array):
        with scope():
            return _on_device(codes, size, n_chunks)
    n_rows, n_items = codes.shape
    found = np.zeros((model_width(n_items), n_chunks * size), np.int8)
    found[:n_items, :n_rows] = ((codes == RIGHT).view(np.int8) - (codes == WRONG).view(np.int8)).T
    return np.ascontiguousarray(found.reshape(len(found), n_chunks, size).swapaxes(0, 1))


@partial(jax.jit, static_argnums=(1, 2))
def _on_device(codes: jax.Array, size: int, n_chunks: int) -> jax.Array:
    width = model_width(codes.shape[1])
    return chunked(pad_to_multiples(signs(codes), n_chunks * size, width), size)
