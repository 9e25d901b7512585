"""Rounds of weighing the clues on every pair, and of estimating the error rates from the pairs.

One small network, the same for all pairs and rounds, turns a pair's clues into its log-odds and
into how far it may speak for its two rates. It was trained on simulations.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from itajax.kernels.discovery import clues
from itajax.kernels.discovery.rates import Normal, Rates, first_rates, updated_rates
from itajax.kernels.discovery.violations import Evidence, violations

if TYPE_CHECKING:
    from jaxtyping import Array, Float

ROUNDS = 8


class Network(NamedTuple):
    """Each layer's last column is its bias."""

    fixed: Float[Array, "unit clue"]  # For the clues that stay the same in all rounds
    changing: Float[Array, "unit clue"]
    hidden: Float[Array, "unit unit"]
    output: Float[Array, "3 unit"]


def _layer(weights: Array, inputs: Array) -> Array:
    return jnp.tensordot(weights[:, :-1], inputs, 1) + weights[:, -1, None, None]


def pairs_of(evidence: Evidence) -> Float[Array, "item item"]:
    is_item = evidence.is_item
    return jnp.outer(is_item, is_item) * (1 - jnp.eye(len(is_item), dtype=is_item.dtype))


def believe(network: Network, evidence: Evidence) -> tuple[Float[Array, "round item item"], Normal]:
    """Give each round's log-odds that i is a prerequisite of j, and its β and η."""
    is_pair = pairs_of(evidence)

    def weighed(weights: Array, found: list[Array]) -> Array:
        return _layer(weights, jnp.stack([jnp.broadcast_to(x, is_pair.shape) for x in found]))

    fixed = weighed(network.fixed, clues.from_association(evidence, is_pair))

    def one_round(state: tuple[Array, Rates], _: None) -> tuple[tuple, tuple[Array, Normal]]:
        belief, rates = state
        doubt, (beta, eta) = is_pair - belief, rates.of_pairs
        found = violations(evidence.tables, evidence.squares, beta.mean[None], eta.mean[None])
        changing = [
            *clues.from_violations(evidence, rates, found, belief, doubt),
            *clues.from_mastery(evidence, rates),
            *clues.from_order(belief, doubt, evidence.is_item),
        ]
        units = jax.nn.relu(fixed + weighed(network.changing, changing))
        units += jax.nn.relu(_layer(network.hidden, units))
        log_odds = 2 * _layer(network.output, units)
        chances = jax.nn.sigmoid(log_odds) * is_pair[None]
        rates = updated_rates(rates, evidence, found, chances[1:])
        return (chances[0], rates), (log_odds[0], rates.own)

    start = jnp.zeros_like(is_pair), first_rates(evidence)
    return lax.scan(jax.checkpoint(one_round), start, None, ROUNDS)[1]
