"""How far each pair is from having nobody who masters j without i, once errors are allowed for.

Take (wrong on i - β_i) × (right on j - η_j) for one respondent. Its mean is 0 unless they master j
without i, and then positive. So for a prerequisite its sum has mean 0, under any weights that do
not depend on these two answers, and however the states are distributed.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from jaxtyping import Array, Float

# The views weigh respondents alike, or by their chance of mastering only j, both items, or neither.
PLAIN, ONLY_J, BOTH, NEITHER = range(4)


class Evidence(NamedTuple):
    """All that is kept of the answers. The cells are: neither, only j, only i and both right."""

    tables: Float[Array, "cell view item item"]  # Sums of the weights
    squares: Float[Array, "cell view item item"]  # Sums of their squares
    covariance: Float[Array, "view item item"]  # Within the strata, summed likewise
    covariance_noise: Float[Array, "view item item"]  # Its variance by chance
    answers: Float[Array, "2 item"]  # How many are right, and how many wrong
    # The errors in the most and the least able bin, which lie above β and η
    bounds: Float[Array, "2 item"]
    first_guess: Float[Array, "2 item"]  # Of β and η
    is_item: Float[Array, " item"]  # 0 for padding


class Violations(NamedTuple):
    total: Array
    noise: Array  # Its variance if the pair is a prerequisite and the rates are exact
    per_beta: Array  # How the total falls as β rises
    per_eta: Array

    def variance(self, of_beta: Array | float, of_eta: Array | float) -> Array:
        """Add the doubt about the rates to the noise."""
        return self.noise + self.per_beta**2 * of_beta + self.per_eta**2 * of_eta


def violations(tables: Array, squares: Array, beta: Array, eta: Array) -> Violations:
    neither, only_j, only_i, both = tables
    n = neither + only_j + only_i + both
    per_beta = only_j + both - eta * n
    per_eta = neither + only_j - beta * n
    if_wrong, if_right = (eta**2 * squares[k] + (1 - eta) ** 2 * squares[k + 1] for k in (0, 2))
    return Violations(
        only_j - eta * (neither + only_j) - beta * per_beta,
        (1 - beta) ** 2 * if_wrong + beta**2 * if_right + 1e-6,
        per_beta,
        per_eta,
    )
