"""The free parameters of all blocks as one vector: no other code knows where a block lies in it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from itajax.models.parameters.blocks import FIXED, Block, Parameters
from itajax.models.parameters.transforms import Prior


class Layout:
    """The vector has an entry for each group of tied parameters. Arrays may hold many vectors."""

    def __init__(self, blocks: Iterable[Block]) -> None:
        self.blocks = {block.name: block for block in blocks}
        sizes = [len(block.members[1]) for block in self.blocks.values()]
        ends = np.cumsum(sizes).tolist()
        self._spans = [slice(end - size, end) for end, size in zip(ends, sizes, strict=True)]
        self.is_state = np.repeat([b.over == "states" for b in self.blocks.values()], sizes)
        self.n_parameters = ends[-1] - int(self.is_state.any())
        self.has_priors = any(block.prior.any() for block in self.blocks.values())
        self.n_prior_states = sum(
            block.prior.sum() for block in self.blocks.values() if block.over == "states"
        )

    def split(self, vector: np.ndarray) -> Parameters:
        return {name: vector[..., at] for name, at in zip(self.blocks, self._spans, strict=True)}

    def map(self, function: Callable[..., Any], *vectors: np.ndarray) -> np.ndarray:
        """Apply `function` to each block's transform and its part of the vectors, and join."""
        parts = zip(self.blocks.values(), self._spans, strict=True)
        return _join(function(b.transform, *(x[..., at] for x in vectors)) for b, at in parts)

    def boundary(self, vector: np.ndarray) -> np.ndarray:
        return self.map(lambda form, values: form.boundary(values), vector)

    def vector(self, parameters: Mapping[str, Any]) -> np.ndarray:
        """Take the first entry of each group."""
        return _join(parameters[k][..., np.take(*b.members)] for k, b in self.blocks.items())

    def summed(self, by_entry: Mapping[str, np.ndarray]) -> np.ndarray:
        """Add up the entries of each group, as their gradients must be."""

        def one(values: np.ndarray, order: np.ndarray, starts: np.ndarray) -> np.ndarray:
            values = values.take(order, axis=-1)
            return values if len(starts) == len(order) else np.add.reduceat(values, starts, axis=-1)

        return _join(one(by_entry[name], *block.members) for name, block in self.blocks.items())

    def parameters(self, vector: np.ndarray, fixed: Any = None) -> Parameters:
        """Give every entry its group's value. Fixed ones get their own, or else `fixed`."""
        found = self.split(vector)
        for name, block in self.blocks.items():
            if found[name].shape[-1] < len(block.group):
                values = _join([found[name], np.zeros((*vector.shape[:-1], 1), vector.dtype)])
                others = block.fixed if fixed is None else fixed
                found[name] = np.where(block.group == FIXED, others, values[..., block.group])
        return found

    def names(self, entry_names: Mapping[str, list[str]]) -> list[str]:
        """Name the groups, as "beta[a]=beta[b]"."""
        return [
            "=".join(entry_names[name][entry] for entry in group)
            for name, block in self.blocks.items()
            for group in np.split(*block.members)[1:]
        ]

    def holding(self, which: Mapping[str, np.ndarray], values: Mapping[str, Any]) -> Layout:
        blocks = self.blocks.items()
        return Layout(b.holding(which[k], values[k]) if k in which else b for k, b in blocks)

    def with_priors_up_to(self, worth: float) -> Layout:
        """Scale each prior on probabilities down to so many observations at most."""

        def scaled(block: Block) -> Block:
            own = block.prior.sum(axis=None if block.over == "states" else 0).max()
            return replace(block, prior=block.prior * worth / max(own, worth))

        return Layout(map(scaled, self.blocks.values()))

    def with_state_prior(self, counts: np.ndarray) -> Layout:
        blocks = self.blocks.values()
        return Layout(replace(b, prior=counts[None]) if b.over == "states" else b for b in blocks)

    def free_groups_within(self, which: Mapping[str, np.ndarray]) -> Parameters:
        """Blocks that `which` leaves out get no flag."""
        return {
            name: block.free_groups_within(which.get(name, np.zeros(len(block.group), bool)))
            for name, block in self.blocks.items()
        }

    def prior(self, vectors: np.ndarray) -> Prior:
        """A group counts once."""
        parts = [form.prior(values, prior) for form, values, prior in self._priors(vectors)]
        return Prior(
            np.sum([part.density for part in parts], axis=0),
            _join(part.gradient for part in parts),
            _join(np.broadcast_to(part.information, part.gradient.shape) for part in parts),
        )

    def prior_curvature(self, vector: np.ndarray) -> np.ndarray:
        from scipy.linalg import block_diag

        return block_diag(*(form.prior_curvature(*rest) for form, *rest in self._priors(vector)))

    def _priors(self, vectors: np.ndarray) -> Iterator[tuple[Any, ...]]:
        for block, at in zip(self.blocks.values(), self._spans, strict=True):
            yield block.transform, vectors[..., at], block.prior[:, np.take(*block.members)]

    def drawn(self, rng: np.random.Generator, n: int, generic: bool = False) -> np.ndarray:
        """Draw starting points, or generic ones."""
        ranges = {
            name: np.outer(b.generic if generic else b.other_starts, np.ones(len(b.group)))
            for name, b in self.blocks.items()
        }
        points = np.empty((n, len(self.is_state)))
        weights = rng.exponential(size=(n, self.is_state.sum())) + generic
        points[:, self.is_state] = weights / weights.sum(axis=1, keepdims=True)
        low, high = self.vector(ranges)[:, ~self.is_state]
        points[:, ~self.is_state] = rng.uniform(low, high, (n, len(low)))
        return points


def _join(parts: Iterable[np.ndarray]) -> np.ndarray:
    return np.concatenate(list(parts), axis=-1)
