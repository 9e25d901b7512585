"""Error rates from the pairs that are trusted to have no violations, shrunk towards each other."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax.numpy as jnp

from itajax.kernels.discovery.violations import BOTH, NEITHER, Evidence, Violations

if TYPE_CHECKING:
    from jaxtyping import Array, Float

# The prior on a test's rates of each kind, and how many items it is worth
_USUAL_RATE = 0.11
_USUAL_SPREAD = 0.045
_PRIOR_ITEMS = 1.5
_RANGE = 0.001, 0.6  # A true-or-false item is guessed half of the time.


class Normal(NamedTuple):
    mean: Array
    variance: Array


class Rates(NamedTuple):
    """The first axis is β and η."""

    typical: Normal  # Across the items
    own: Normal  # Of each item
    apart: Normal  # Of each item without what each partner says, so that no pair vouches for itself

    @property
    def of_pairs(self) -> tuple[Normal, Normal]:
        """Give β of i and η of j, for the pairs (i, j)."""
        return Normal(*(x[0] for x in self.apart)), Normal(*(x[1].T for x in self.apart))


def first_rates(evidence: Evidence) -> Rates:
    own = Normal(0.8 * evidence.first_guess + 0.005, jnp.full_like(evidence.bounds, 0.03**2))
    mean = own.mean @ evidence.is_item / evidence.is_item.sum()
    apart = (jnp.repeat(x[..., None], len(evidence.is_item), 2) for x in own)
    return Rates(Normal(mean, jnp.full_like(mean, _USUAL_SPREAD**2)), own, Normal(*apart))


def updated_rates(
    rates: Rates, evidence: Evidence, seen: Violations, trust: Float[Array, "2 item item"]
) -> Rates:
    """Each pair names the β of i and the η of j at which it has no violations. Average those."""

    def by_item(for_beta: Array, for_eta: Array) -> Array:
        return jnp.stack([for_beta, for_eta.T])

    beta, eta = rates.of_pairs
    slope = by_item(seen.per_beta[BOTH], seen.per_eta[NEITHER])
    noise = by_item(
        seen.variance(0, eta.variance[None])[BOTH], seen.variance(beta.variance[None], 0)[NEITHER]
    )
    pull = by_item(*trust) * slope / noise
    precision = pull * slope
    weighted = pull * by_item(seen.total[BOTH], seen.total[NEITHER]) + precision * rates.apart.mean
    sums = precision.sum(2, keepdims=True), weighted.sum(2, keepdims=True)
    # An item's pairs share its respondents, so together they know no more than those can tell.
    shared_noise = (rates.own.mean * (1 - rates.own.mean) / (evidence.answers + 1))[..., None]

    def posterior(prior: Normal, precision: Array, weighted: Array) -> Normal:
        """Update the prior by the pairs' total precision, and their rates weighted by theirs."""
        mean, variance = (x[:, None, None] for x in prior)
        discount = 1 / (1 + precision * shared_noise)
        new_variance = 1 / (discount * precision + 1 / variance)
        return Normal(
            jnp.clip((discount * weighted + mean / variance) * new_variance, *_RANGE), new_variance
        )

    def own(prior: Normal) -> Normal:
        return Normal(*(x[..., 0] for x in posterior(prior, *sums)))

    typical = _typical(rates.typical, own(rates.typical), evidence.is_item)
    apart = posterior(typical, jnp.maximum(sums[0] - precision, 0), sums[1] - weighted)
    return Rates(typical, own(typical), apart)


def _typical(before: Normal, own: Normal, is_item: Array) -> Normal:
    """Take a step of empirical Bayes. An item counts as far as its data decide its rate."""
    decided = 1 - own.variance / before.variance[:, None]
    offset = own.mean - before.mean[:, None]
    total = decided @ is_item + _PRIOR_ITEMS
    shift = offset @ is_item + _PRIOR_ITEMS * (_USUAL_RATE - before.mean)
    squares = (offset**2 + decided * own.variance) @ is_item + _PRIOR_ITEMS * _USUAL_SPREAD**2
    return Normal(jnp.clip(before.mean + shift / total, *_RANGE), squares / total)
