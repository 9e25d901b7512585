"""What answers say about mastery, whatever the distribution of the states.

Kernels take answers as signs: 1 for right, -1 for wrong and 0 for missing, so that padding with
zeros adds nothing.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax.numpy as jnp

from itajax.kernels.arrays import Planned, dot, spread, taken

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int


class Outcomes(NamedTuple):
    """A number for each way that an answer comes about: its log chance, or its expected count."""

    slips: Float[Array, " item"]  # Mastered, and wrong
    solves: Float[Array, " item"]  # Mastered, and right
    guesses: Float[Array, " item"]  # Not mastered, and right
    fails: Float[Array, " item"]  # Not mastered, and wrong

    def taken(self, items: Planned | None) -> Outcomes:
        return Outcomes._make(taken(values, items) for values in self)

    def spread(self, items: Planned | None, n_items: int) -> Outcomes:
        return Outcomes._make(spread(values, items, n_items) for values in self)


class ItemTerms(NamedTuple):
    """log P(answers | state) is `base` plus the `log_ratio` of each item in the state."""

    base: Float[Array, " row"]
    log_ratio: Float[Array, "item row"]


def signs(responses: Float[Array, "*cell"]) -> Int[Array, "*cell"]:
    responses = jnp.asarray(responses)
    return (responses == 1).astype(jnp.int8) - (responses == 0).astype(jnp.int8)


def are_answers(responses: Planned) -> Planned:
    """Flag the cells that are 1, 0 or NaN."""
    return (responses == 0) | (responses == 1) | (responses != responses)


def by_sign(answers: Array, if_right: Array, if_wrong: Array, if_missing: Array | int = 0) -> Array:
    return jnp.where(answers > 0, if_right, jnp.where(answers < 0, if_wrong, if_missing))


def item_terms(log_chances: Outcomes, answers: Int[Array, "item row"]) -> ItemTerms:
    slip, solve, guess, fail = (values[:, None] for values in log_chances)
    return ItemTerms(
        base=by_sign(answers, guess, fail).sum(0),
        log_ratio=by_sign(answers, solve - guess, slip - fail),
    )


def count_outcomes(
    answers: Int[Array, "item row"],
    has: Float[Array, "item row"],
    lacks: Float[Array, "item row"],
    weights: Float[Array, " row"],
) -> Outcomes:
    """Sum the chances of mastering each item, and of not mastering it, by the answer given."""

    def total(is_counted: Array, chances: Array) -> Array:
        return dot(jnp.where(is_counted, chances, 0), weights)

    return Outcomes(
        slips=total(answers < 0, has),
        solves=total(answers > 0, has),
        guesses=total(answers > 0, lacks),
        fails=total(answers < 0, lacks),
    )


def correct_rates(
    beta: Float[Array, " item"],
    eta: Float[Array, " item"],
    pi: Float[Array, " state"],
    states: Float[Array, "state item"],
) -> Float[Array, " item"]:
    """The correct response model: each item's chance of a right answer."""
    return eta + (1 - beta - eta) * dot(pi, states)
