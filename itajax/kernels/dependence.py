"""What a model with an ability leaves unexplained between items, and what its pairs explain."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp

from itajax.kernels.ability import AtNodes, Network, added, logits_at
from itajax.kernels.answers import evidence
from itajax.kernels.circuits import MASTERED

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int


class Dependence(NamedTuple):
    # Each answer less its chance given the ability and the other answers: the posterior mean,
    residual: Float[Array, "item row"]
    # and how that changes with one standard error of the ability
    drift: Float[Array, "item row"]
    evidence: Float[Array, "pair row"]


def dependence(
    at: dict[str, Array], network: Network, pairs: Int[Array, "2 pair"], answers: Array
) -> Dependence:
    """`pairs` holds prerequisites and their items, by their places among the linked items.

    A pair's evidence is the log-likelihood that is lost if its two classes are made independent
    given the ability and all other answers, each keeping its own chance of mastery. Two equivalent
    items stand for the second one and the rest of their class.
    """
    beta, eta, nodes = at["beta"], at["eta"], network.nodes
    model = AtNodes(beta, eta, logits_at(at, nodes), network)
    given, gain = model.given(answers), evidence(beta, eta, answers).gain
    centred = nodes[:, None] - (nodes @ given.nodes)[None]
    centred /= jnp.sqrt((given.nodes * centred**2).sum(0) + 1e-12)[None]
    # The chance of mastery without the item's own answer, averaged plainly and against the ability
    g = network.is_lone[:, None] * jax.nn.sigmoid(model.logits[network.class_index])
    mastery, trend = g @ given.nodes, g @ (given.nodes * centred)
    lost = jnp.zeros((pairs.shape[1], answers.shape[1]))
    if network.circuit is not None:
        index, own = network.circuit.class_index, gain.at[network.items].get(mode="clip")
        has = given.flows[MASTERED][index]
        unbiased = has * jnp.exp(-own)[:, None]
        weighed = given.nodes[None] * unbiased / (unbiased + _rest(given.nodes[None], has) + 1e-300)
        mastery = added(mastery, network.items, weighed.sum(1))
        trend = added(trend, network.items, (weighed * centred[None]).sum(1))
        lower, upper = model.linked_evidence(answers)[0][index[pairs]]
        is_one_class = (index[pairs[0]] == index[pairs[1]])[:, None]
        upper = jnp.where(is_one_class, own[pairs[1]], upper)
        lower = jnp.where(is_one_class, lower - upper, lower)
        lost = _lost(given.nodes[None], has[pairs], jnp.exp(lower), jnp.exp(upper))
    reach, is_answered = (1 - beta - eta)[:, None], answers != 0
    residual = (answers > 0) - eta[:, None] - reach * mastery
    return Dependence(is_answered * residual, is_answered * reach * trend, lost)


def _rest(whole: Array, part: Array) -> Array:
    return jnp.maximum(whole - part, 0)


def _lost(nodes: Array, has: Array, lower: Array, upper: Array) -> Array:
    """`lower` and `upper` are the likelihood ratios of the two classes' answers."""
    lower, upper = lower[:, None], upper[:, None]
    neither = _rest(nodes, has[0])
    only_lower, both = _rest(has[0], has[1]) / lower, has[1] / (lower * upper)
    of_lower, of_upper = neither + (only_lower + both) * lower, neither + only_lower + both * upper
    return -jnp.log((of_lower * of_upper / (neither + only_lower + both + 1e-300)).sum(1))
