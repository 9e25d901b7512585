"""Learners who guess at random: each of their answers is right with one chance, whatever the item.

They are a further node of the population, which no part meets.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax.numpy as jnp

from itajax.kernels.arrays import dot

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int


class Guessers(NamedTuple):
    """A log chance for each event, or its expected count."""

    guessing: Float[Array, ""]  # A learner guesses at random,
    earnest: Float[Array, ""]  # or does not.
    right: Float[Array, ""]  # An answer of one who does is right,
    wrong: Float[Array, ""]  # or is not.

    def mixed(
        self, of_earnest: Float[Array, " row"], answers: Int[Array, "item row"]
    ) -> tuple[Float[Array, " row"], Float[Array, " row"]]:
        """From the log-likelihood of earnest answers, give that of any, and P(guessing)."""
        n_right, n_wrong = _tallies(answers, of_earnest.dtype)
        log_joint = self.guessing + n_right * self.right + n_wrong * self.wrong
        log_total = jnp.logaddexp(log_joint, self.earnest + of_earnest)
        return log_total, jnp.exp(log_joint - log_total)

    @classmethod
    def counted(
        cls, chance: Float[Array, " row"], answers: Int[Array, "item row"], weights: Array
    ) -> Guessers:
        n_right, n_wrong = _tallies(answers, chance.dtype)
        by_row = jnp.stack([chance, 1 - chance, chance * n_right, chance * n_wrong])
        return cls(*dot(by_row, weights))


def _tallies(answers: Int[Array, "item row"], dtype: jnp.dtype) -> Float[Array, "2 row"]:
    flags = jnp.stack([answers > 0, answers < 0]).astype(dtype)
    return dot(jnp.ones(len(answers), dtype), flags)
