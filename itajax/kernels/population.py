"""The population of learners: a few abilities, called nodes, and the share of learners at each."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from itajax.kernels.arrays import Planned, dot

if TYPE_CHECKING:
    from jaxtyping import Array, Float

# Beyond so many standard deviations lie four learners in a hundred million.
_WIDEST = 5.5


class Population(NamedTuple):
    nodes: Planned
    log_weights: Planned

    @classmethod
    def normal(cls, n_nodes: int) -> Population:
        """Space the nodes equally over a standard normal ability. One node means no ability."""
        nodes = normal_nodes(n_nodes)
        log_density = -np.square(nodes) / 2
        return cls(nodes, log_density - np.logaddexp.reduce(log_density))

    @property
    def has_ability(self) -> bool:
        return len(self.nodes) > 1

    @property
    def factor(self) -> Population:
        """The nodes of the factor that a set of related items shares"""
        nodes, log_weights = Population.normal(n_factor_nodes(len(self.nodes)))
        return Population(nodes.astype(self.nodes.dtype), log_weights.astype(self.nodes.dtype))

    def given(
        self, log_likelihood: Float[Array, "node row"]
    ) -> tuple[Float[Array, " row"], Float[Array, "node row"]]:
        """Sum over the nodes. Give each row's log-probability, and its posterior of the nodes."""
        if not self.has_ability:
            return log_likelihood[0], jnp.ones_like(log_likelihood)
        log_joint = log_likelihood + self.log_weights[:, None]
        top = lax.stop_gradient(log_joint.max(0))
        joint = jnp.exp(log_joint - top[None])
        total = joint.sum(0)
        return jnp.log(total) + top, joint * (1 / total)[None]

    def mean(self, posterior: Float[Array, "node row"]) -> Float[Array, " row"]:
        return dot(self.nodes, posterior)

    def deviation(self, posterior: Float[Array, "node row"]) -> Float[Array, " row"]:
        offsets = self.nodes[:, None] - self.mean(posterior)[None]
        return jnp.sqrt((posterior * jnp.square(offsets)).sum(0))


def normal_nodes(n_nodes: int) -> np.ndarray:
    """More nodes lie closer together, and also reach further out."""
    reach = min(math.sqrt(n_nodes), _WIDEST) if n_nodes > 1 else 0
    return np.linspace(-reach, reach, n_nodes)


def n_factor_nodes(n_nodes: int) -> int:
    """A few items tell little of their factor, so it needs fewer nodes than the ability."""
    return 7 if n_nodes <= 16 else 11
