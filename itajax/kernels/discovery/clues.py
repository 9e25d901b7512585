"""The clues to whether i is a prerequisite of j. Each is an m × m array, or broadcasts to one.

They are brought to a size of about 1. The trained weights depend on their definitions and order.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax.numpy as jnp
from jax import lax

from itajax.kernels.discovery.rates import Rates
from itajax.kernels.discovery.violations import ONLY_J, PLAIN, Evidence, Violations, violations

if TYPE_CHECKING:
    from jaxtyping import Array, Float


def _capped(value: Array, bend: float = 3) -> Array:
    """Keep a value within ±2, flattening it from about `bend` on."""
    return 2 * value * lax.rsqrt(bend**2 + value**2)


def _of_both(*by_item: Array) -> list[Array]:
    return [side for values in by_item for side in (values[:, None], values[None])]


def _mean(values: Array, where: Array) -> Array:
    return (values * where).sum() / (where.sum() + 1e-3)


def from_association(evidence: Evidence, is_pair: Float[Array, "item item"]) -> list[Array]:
    """Do the two items go together, overall and given the others? No error rates enter here."""
    neither, only_j, only_i, both = evidence.tables[:, PLAIN]
    n = neither + only_j + only_i + both
    n_items = evidence.is_item.sum()
    margins = (neither + only_j) * (both + only_i) / (n + 1) * (neither + only_i) * (both + only_j)
    overall = (both * neither - only_i * only_j) * lax.rsqrt(margins + 1)
    strongest = (overall * is_pair).max(1)
    return [
        _capped(overall),
        *_capped(evidence.covariance * lax.rsqrt(evidence.covariance_noise + 1e-6)),
        *_of_both(_capped(strongest - 2)),
        _capped(strongest.max() - 3),
        _capped(_mean(overall, is_pair) * n_items / 2),
        jnp.log1p(n) / 3 - 2.5,
        jnp.log(n_items) - 3,
        8 * evidence.bounds[0, :, None] - 1,
        8 * evidence.bounds[1, None] - 1,
    ]


def from_violations(
    evidence: Evidence, rates: Rates, seen: Violations, belief: Array, doubt: Array
) -> list[Array]:
    """Does anyone master j without i, and would the data show it if the items were unrelated?"""
    beta, eta = rates.of_pairs
    typical, spread = rates.typical
    variance = seen.variance(beta.variance[None], eta.variance[None])
    z = seen.total * lax.rsqrt(variance)
    if_typical = violations(evidence.tables[:, ONLY_J], evidence.squares[:, ONLY_J], *typical)
    n = evidence.tables[:, PLAIN].sum(0)
    clues = [
        *_capped(z),
        _capped(if_typical.total * lax.rsqrt(if_typical.variance(*spread))),
        2 * seen.noise[ONLY_J] / variance[ONLY_J] - 1,
    ]
    for view in (PLAIN, ONLY_J):
        if_unrelated = seen.total[view] + evidence.covariance[view]
        # Loevinger's H on mastery: 1 for a prerequisite and 0 for independence, shrunk by its noise
        h = evidence.covariance[view] * if_unrelated / (if_unrelated**2 + variance[view])
        clues += [
            _capped(z[view], 15),
            _capped(if_unrelated * lax.rsqrt(variance[view])),
            _capped(h, 1.5),
            jnp.log(variance[view] / (n + 1) ** 2) / 4 + 2.5,
            # How the other pairs look tells of a general ability, and of a model that misfits.
            3 * _mean(_capped(h, 1.5), doubt),
            2 * _mean(_capped(z[view]), belief**2),
        ]
    bounds = evidence.bounds[0, :, None], evidence.bounds[1, None]
    for kind, (rate, bound) in enumerate(zip((beta, eta), bounds, strict=True)):
        clues += [
            _capped((rate.mean - typical[kind]) * lax.rsqrt(spread[kind])),
            2 * rate.variance / spread[kind],
            _capped(30 * (bound - rate.mean)),
        ]
    return clues


def from_mastery(evidence: Evidence, rates: Rates) -> list[Array]:
    """How many master each item? A prerequisite is the commoner."""
    n = evidence.answers.sum(0, keepdims=True) + 1
    shares = (evidence.answers + 0.5) / n
    # Right answers beyond the guesses, and wrong ones beyond the slips
    excess = shares - rates.own.mean[::-1]
    variance = shares * (1 - shares) / n + 1 / n**2 + rates.own.variance[::-1]
    has, lacks = (excess + jnp.sqrt(excess**2 + 4 * variance)) / 2
    odds = jnp.log(has / lacks)
    return [
        *_of_both(odds / 2, *_capped(excess * lax.rsqrt(variance), 6)),
        _capped(odds[:, None] - odds[None], 1),
        _mean(odds, evidence.is_item),
        jnp.sqrt(_mean(odds**2, evidence.is_item) + 0.01) - 1.5,
    ]


def from_order(belief: Array, doubt: Array, is_item: Array) -> list[Array]:
    """Would the pair suit a transitive relation with the other pairs, as they are believed now?"""
    yes = belief**2
    no = doubt**2
    between = yes @ yes
    direct = belief / (1 + 4 * between)
    third_items = [
        between,
        yes.T @ no,  # Prerequisites of i that j lacks
        no @ yes.T,  # Successors of j that i lacks
        yes.T @ yes,  # Shared prerequisites
        yes @ yes.T,  # Shared successors
        no @ yes,
        yes @ no,
    ]
    return [
        2 * belief - 1,
        2 * belief.T - 1,
        *map(jnp.log1p, third_items),
        *_of_both(jnp.log1p(belief.sum(0)) - 1, jnp.log1p(belief.sum(1)) - 1),
        _capped(direct.sum(1, keepdims=True) - direct, 4),
        _capped(direct.sum(0, keepdims=True) - direct, 4),
        5 * _mean(belief, belief + doubt) - 1,
        _capped(_mean(direct.sum(0), is_item)),
    ]
