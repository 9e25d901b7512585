"""A model's kernels, and the standard sizes in which they take it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import numpy as np

from itajax.runtime.shapes import fine_bucket, model_width, padded


class Expected(NamedTuple):
    """A row for each point. Each count is a probability times the log-likelihood's slope in it."""

    log_likelihood: Any
    hits: Any  # How often the event of each rate happens, such as a slip
    misses: Any  # How often it could and does not
    states: Any


@dataclass(frozen=True)
class Engine:
    """Each kernel takes (rates, pi, constants, ...), at a `padded` point, and is hashable."""

    expect: Callable[..., Expected]  # ... chunks of answers, of weights, and their number
    log_likelihood: Callable[..., jax.Array]  # ... rows of 1, 0 and NaN, weights; differentiable
    constants: Any
    chunk_rows: int
    cells_per_row: int
    n_items: int
    n_rates: int

    @cached_property
    def rate_places(self) -> np.ndarray:
        """Where each rate stands once every kind of rate has been padded to the width."""
        kind, item = np.divmod(np.arange(self.n_rates), self.n_items)
        return kind * model_width(self.n_items) + item

    def padded(self, rates: np.ndarray, pi: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Add items that nobody answers and states that nobody is in, along the last axes."""
        n_kinds = -(-self.n_rates // self.n_items)
        wide = np.full((*rates.shape[:-1], n_kinds * model_width(self.n_items)), 0.5)
        wide[..., self.rate_places] = rates
        # Never no states: JAX 0.11 crashes on an empty array in `shard_map`.
        return wide, padded(pi, *pi.shape[:-1], fine_bucket(pi.shape[-1]) or 1)


def padded_states(flags: np.ndarray) -> np.ndarray:
    """Pad a table of states × items. Further states repeat the first, so none is ever nearer."""
    found = padded(flags.astype(np.float64), fine_bucket(len(flags)), model_width(flags.shape[1]))
    found[len(flags) :] = found[0]
    return found
