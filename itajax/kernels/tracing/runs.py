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

from itajax.kernels.arrays import floor_of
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
    def of(cls, logits: Logits, is_new: Array) -> Transition:
        """To have a skill from the start is like learning it before the first attempt."""
        learn = Chance.of_logit(jnp.where(is_new, logits.start, logits.learn))
        return cls(learn, Chance.of_logit(jnp.where(is_new, -jnp.inf, logits.forget)))

    @property
    def of_odds(self) -> OddsMap:
        gains = self.learn.yes * self.forget.no
        still_lacks = self.learn.no + self.learn.yes * self.forget.yes
        return OddsMap(self.forget.no, gains, self.forget.yes, still_lacks)


def mastery_after(step: OddsMap, odds: Array) -> Chance:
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
        signs: Array,
        is_new: Array,
        is_first: Array,
        first_odds: Array | int = 0,
    ) -> None:
        """A run that `is_first` here, but not new, goes on from its `first_odds` of mastery."""
        self._logits = logits
        self._signs = signs
        self._is_new = is_new
        self._transition = Transition.of(logits, is_new)
        step = self._transition.of_odds
        # The first step of a run gives one result, whatever odds the run before it leaves.
        first = mastery_after(step, jnp.asarray(first_odds, signs.dtype))
        firsts = OddsMap(first.yes, first.yes, first.no, first.no)
        self._step = OddsMap._make(
            jnp.where(is_first, *each) for each in zip(firsts, step, strict=True)
        )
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
        """Give that of the log-likelihood, from the backward pass and the nodes' `posterior`."""
        a, b, c, d = self._step
        # The chance of mastery at the last attempt, given the state at this one
        had_if_has = a * self._last_odds / (a * self._last_odds + b)
        had_if_lacks = c * self._last_odds / (c * self._last_odds + d)
        has = states_before(Affine(had_if_has - had_if_lacks, had_if_lacks), reverse=True)
        weights = posterior * jnp.abs(self._signs)
        lacks = weights * (1 - has)
        has = weights * has

        # A skill that was lacking at both attempts may have been learnt and forgotten in between.
        learn, forget = self._transition
        stayed_lacking = lacks * (1 - had_if_lacks)
        in_between = stayed_lacking * learn.yes * forget.yes / d
        learnt = has * (1 - had_if_has) + in_between
        by_learn = learnt * learn.no - (stayed_lacking - in_between) * learn.yes
        by_forget = (lacks * had_if_lacks + in_between) * forget.no - has * forget.yes
        by_guess = self._signs * self._if_lacking.no * lacks.sum(1, keepdims=True)
        by_solve = self._signs * self._if_mastered.no * has.sum(1, keepdims=True)
        gradient = Logits(
            start=jnp.where(self._is_new, has * learn.no - lacks * learn.yes, 0),
            learn=jnp.where(self._is_new, 0, by_learn),
            forget=jnp.where(self._is_new, 0, by_forget),
            level=by_solve + by_guess,
            gap=(by_solve - by_guess) * jax.nn.sigmoid(self._logits.gap) / 2,
        )
        return jax.tree.map(_summed_like, gradient, self._logits)


def _summed_like(values: Array, like: Array) -> Array:
    return values if values.shape == like.shape else values.sum(1, keepdims=True)
