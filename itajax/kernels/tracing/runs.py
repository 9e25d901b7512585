"""The part of a model for runs: one learner's attempts at one skill.

Given the ability a run is a hidden chain of two states, mastered or not (Corbett & Anderson 1994).
Runs lie end to end in lanes, and all arrays here are steps × nodes × lanes.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from itajax.kernels.arrays import Planned, floor_of
from itajax.kernels.tracing.lanes import Affine, OddsMap, states_before
from itajax.kernels.tracing.terms import Logits


class Chance(NamedTuple):
    """A chance and its complement, for either may be too near 1 to give the other."""

    yes: Array
    no: Array

    @classmethod
    def of_logit(cls, logit: Array) -> Chance:
        # Within this bound, products of a few chances do not underflow.
        bound = -math.log(floor_of(logit.dtype)) / 2
        odds_against = jnp.exp(-logit.clip(-bound, bound))
        yes = 1 / (1 + odds_against)
        return cls(yes, odds_against * yes)


class Transition(NamedTuple):
    """What happens between two attempts: first learning, and then forgetting."""

    learn: Chance
    forget: Chance

    @classmethod
    def of(cls, logits: Logits, nodes: Planned) -> Transition:
        ability = nodes[None, :, None]
        learn = Chance.of_logit(logits.learn + logits.learn_slope * ability)
        return cls(learn, Chance.of_logit(logits.forget + logits.forget_slope * ability))

    @property
    def of_odds(self) -> OddsMap:
        gains = self.learn.yes * self.forget.no
        still_lacks = self.learn.no + self.learn.yes * self.forget.yes
        return OddsMap(self.forget.no, gains, self.forget.yes, still_lacks)


def mastery_after(step: OddsMap, odds: Planned) -> Chance:
    scale = 1 / (1 + odds)
    return Chance((step.a * odds + step.b) * scale, (step.c * odds + step.d) * scale)


def answer_chances(logits: Logits, signs: Array | int = 1) -> tuple[Chance, Chance]:
    """Give the chance of each answer without mastery, and with it."""
    half_gap = jax.nn.softplus(logits.gap) / 2
    if_lacking = Chance.of_logit(signs * (logits.level - half_gap))
    return if_lacking, Chance.of_logit(signs * (logits.level + half_gap))


class Runs:
    """The forward pass. A sign of 0 is padding, which starts a run and has the likelihood 1."""

    def __init__(
        self,
        logits: Logits,
        nodes: Planned,
        signs: Array,
        is_first: Planned,
        first_odds: Planned | None = None,
    ) -> None:
        """A run that began in an earlier log goes on from its `first_odds` of mastery."""
        self._logits = logits
        self._nodes = nodes
        self._signs = signs
        self._is_first = is_first
        self._transition = Transition.of(logits, nodes)
        a, b, c, d = step = self._transition.of_odds
        if first_odds is not None:  # Elsewhere they are 0, which changes nothing.
            b, d = mastery_after(step, first_odds)
        # The first step of a run gives one result, whatever odds the run before it leaves.
        self._step = OddsMap(jnp.where(is_first, b, a), b, jnp.where(is_first, d, c), d)
        self._if_lacking, self._if_mastered = answer_chances(logits, signs)
        a, b, c, d = self._step
        has = self._if_mastered.yes
        lacks = self._if_lacking.yes
        self._with_answer = OddsMap(a * has, b * has, c * lacks, d * lacks)
        self._last_odds = states_before(self._with_answer)
        self.mastery = mastery_after(self._step, self._last_odds)  # Before the answer
        likelihood = self.mastery.yes * has + self.mastery.no * lacks
        self.log_likelihood = jnp.log(likelihood) * jnp.abs(signs)

    @property
    def odds(self) -> Array:
        """Of mastery, once the answer is known"""
        return self._with_answer.apply(self._last_odds)

    def gradient(self, posterior: Array) -> Logits:
        """Give that of new runs' log-likelihood, by the backward pass and the nodes' posterior."""
        a, b, c, d = self._step
        # The chance of mastery at the last attempt, given the state at this one
        had_if_has = a * self._last_odds / (a * self._last_odds + b)
        had_if_lacks = c * self._last_odds / (c * self._last_odds + d)
        has = states_before(Affine(had_if_has - had_if_lacks, had_if_lacks), reverse=True)
        lacks = posterior * (1 - has)
        has = posterior * has

        # A skill that was lacking at both attempts may have been learnt and forgotten in between.
        learn, forget = self._transition
        lost = lacks * jnp.where(self._is_first, 0, had_if_lacks)
        gained = has * jnp.where(self._is_first, 1, 1 - had_if_has)
        in_between = (lacks - lost) * learn.yes * forget.yes / d
        by_learn = (gained + in_between) * learn.no - (lacks - lost - in_between) * learn.yes
        by_forget = (lost + in_between) * forget.no - has * forget.yes
        mastery = has.sum(1, keepdims=True)
        by_guess = self._signs * self._if_lacking.no * (1 - mastery)
        by_solve = self._signs * self._if_mastered.no * mastery

        def total(by_node: Array) -> Array:
            return by_node.sum(1, keepdims=True) * jnp.abs(self._signs)

        ability = self._nodes[None, :, None]
        return Logits(
            learn=total(by_learn),
            forget=total(by_forget),
            learn_slope=total(by_learn * ability),
            forget_slope=total(by_forget * ability),
            level=by_solve + by_guess,
            gap=(by_solve - by_guess) * jax.nn.sigmoid(self._logits.gap) / 2,
        )
