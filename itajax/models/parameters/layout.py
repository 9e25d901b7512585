"""The free parameters of all blocks as one vector: no other code knows where a block lies in it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from itajax.models.parameters.blocks import FIXED, ConstrainedBlock, Parameters
from itajax.models.parameters.transforms import Prior, Transform


class Layout:
    """The vector has an entry for each group of tied parameters. Arrays may hold many vectors."""

    def __init__(self, blocks: Iterable[ConstrainedBlock]) -> None:
        self.blocks = {block.declared.name: block for block in blocks}
        sizes = [len(block.firsts) for block in self.blocks.values()]
        ends = np.cumsum(sizes).tolist()
        self._spans = [slice(end - size, end) for end, size in zip(ends, sizes, strict=True)]
        self.size = ends[-1]
        self.is_state = np.repeat([block.is_of_states for block in self.blocks.values()], sizes)
        # The probabilities of the states sum to 1, so one of them is not free.
        self.n_parameters = self.size - int(self.is_state.any())
        self.has_priors = any(block.prior.any() for block in self.blocks.values())
        # How many respondents the prior on the states is worth
        self.n_prior_states = sum(b.prior.sum() for b in self.blocks.values() if b.is_of_states)

    def _pieces(self, vector: np.ndarray) -> Iterator[tuple[ConstrainedBlock, np.ndarray]]:
        for block, span in zip(self.blocks.values(), self._spans, strict=True):
            yield block, vector[..., span]

    def map(self, function: Callable[..., np.ndarray], *vectors: np.ndarray) -> np.ndarray:
        """Apply `function` to each block's transform and its piece of the vectors, and join."""
        return _join(
            function(block.transform, *(vector[..., span] for vector in vectors))
            for block, span in zip(self.blocks.values(), self._spans, strict=True)
        )

    def boundary(self, vector: np.ndarray) -> np.ndarray:
        return self.map(lambda transform, values: transform.boundary(values), vector)

    def vector(self, parameters: Parameters) -> np.ndarray:
        """Take the first entry of each group."""
        return _join(parameters[name][..., block.firsts] for name, block in self.blocks.items())

    def summed(self, by_entry: Parameters) -> np.ndarray:
        """Add up the entries of each group, as their gradients must be."""

        def by_group(values: np.ndarray, block: ConstrainedBlock) -> np.ndarray:
            values = values.take(block.members, axis=-1)
            has_ties = len(block.starts) < len(block.members)
            return np.add.reduceat(values, block.starts, axis=-1) if has_ties else values

        return _join(by_group(by_entry[name], block) for name, block in self.blocks.items())

    def parameters(
        self, vector: np.ndarray, fixed: float | str | None = None
    ) -> dict[str, np.ndarray]:
        """Give every entry its group's value. Fixed ones get `fixed`, or else their own."""
        parameters = {}
        for block, values in self._pieces(vector):
            if values.shape[-1] < len(block.group):
                # The group FIXED points at the last value, so there must be one.
                values = _join([values, np.zeros((*vector.shape[:-1], 1), vector.dtype)])
                others = block.fixed if fixed is None else fixed
                values = np.where(block.group == FIXED, others, values[..., block.group])
            parameters[block.declared.name] = values
        return parameters

    def names(self, entry_names: Mapping[str, list[str]]) -> list[str]:
        """Name the groups, as "beta[a]=beta[b]"."""
        return [
            "=".join(entry_names[name][entry] for entry in group)
            for name, block in self.blocks.items()
            for group in np.split(block.members, block.starts)[1:]
        ]

    def holding(self, which: Parameters, values: Parameters) -> Layout:
        """Fix the flagged entries at these values."""
        return Layout(
            block.holding(which[name], values[name]) if name in which else block
            for name, block in self.blocks.items()
        )

    def with_priors_up_to(self, worth: float) -> Layout:
        """Scale each prior on probabilities down to so many observations at most."""

        def scaled(block: ConstrainedBlock) -> ConstrainedBlock:
            own_worth = block.prior.sum(axis=None if block.is_of_states else 0).max()
            return replace(block, prior=block.prior * worth / max(own_worth, worth))

        return Layout(map(scaled, self.blocks.values()))

    def with_state_prior(self, counts: np.ndarray) -> Layout:
        blocks = self.blocks.values()
        return Layout(replace(b, prior=counts[None]) if b.is_of_states else b for b in blocks)

    def free_groups_within(self, which: Parameters) -> dict[str, np.ndarray]:
        """Blocks that `which` leaves out get no flag."""
        return {
            name: block.free_groups_within(which.get(name, np.zeros(len(block.group), bool)))
            for name, block in self.blocks.items()
        }

    def prior(self, vectors: np.ndarray) -> Prior:
        """Give each vector's log prior and its derivatives. Tied entries count once."""
        pieces = self._with_priors(vectors)
        priors = [transform.prior(values, prior) for transform, values, prior in pieces]
        return Prior(
            density=np.sum([prior.density for prior in priors], axis=0),
            gradient=_join(prior.gradient for prior in priors),
            information=_join(np.broadcast_to(p.information, p.gradient.shape) for p in priors),
        )

    def prior_curvature(self, vector: np.ndarray) -> np.ndarray:
        from scipy.linalg import block_diag

        pieces = self._with_priors(vector)
        return block_diag(*(transform.prior_curvature(*given) for transform, *given in pieces))

    def _with_priors(
        self, vectors: np.ndarray
    ) -> Iterator[tuple[Transform, np.ndarray, np.ndarray]]:
        for block, values in self._pieces(vectors):
            yield block.transform, values, block.prior[:, block.firsts]

    def drawn(self, rng: np.random.Generator, n: int, generic: bool = False) -> np.ndarray:
        """Draw starting points, or generic ones."""
        ranges = {}
        for name, block in self.blocks.items():
            ends = block.declared.generic if generic else block.declared.other_starts
            ranges[name] = np.outer(ends, np.ones(len(block.group)))
        points = np.empty((n, self.size))
        # These are uniform on the simplex, or for a generic point well inside it.
        weights = rng.exponential(size=(n, self.is_state.sum())) + (1 if generic else 0)
        points[:, self.is_state] = weights / weights.sum(axis=1, keepdims=True)
        low, high = self.vector(ranges)[:, ~self.is_state]
        points[:, ~self.is_state] = rng.uniform(low, high, (n, len(low)))
        return points


def _join(pieces: Iterable[np.ndarray]) -> np.ndarray:
    return np.concatenate(list(pieces), axis=-1)
