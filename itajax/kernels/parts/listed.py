"""A list of states with a probability for each, as in the BLIM (Doignon & Falmagne 1999).

log P(answers | state) is a sum over the state's items plus a constant. So one matrix product gives
it for all states, or two smaller ones for all the pieces of the states' `Halves`.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from itajax.kernels.answers import Outcomes, count_outcomes, item_terms
from itajax.kernels.arrays import LOG_ZERO, TIE, Planned, dot, first_true
from itajax.kernels.bits import pad_to_multiples
from itajax.kernels.chunks import rows_within
from itajax.kernels.distributions import Curves, Events
from itajax.kernels.halves import Halves
from itajax.kernels.parts.base import (
    AnsweredPart,
    Choice,
    Marginals,
    Mode,
    Part,
    PreparedPart,
    Sums,
)
from itajax.kernels.population import Population
from itajax.kernels.underflow import above_underflow

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int

# On a CPU: the cells that its second cache holds, and the rows past which products gain nothing
_CELLS_IN_CACHE = 2**17
_MOST_ROWS_ON_A_CPU = 256
# Each state is made this much less likely than the one before, to settle ties. It needs float64.
_PREFERENCE = 1e-12
# XLA vectorises this many steps that are written out, but neither fewer nor a reduction.
_UNROLLED_STEPS = 16


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class ListedStates(Part):
    sums_nodes: ClassVar[bool] = True

    states: Planned  # states × items, as floats
    is_state: Planned  # Padding repeats the first state, so that it is never nearer to any answers.
    halves: Halves | None = None

    def at(self, log_chances: Events, population: Population, mode: Mode) -> PreparedStates:
        return PreparedStates(self, log_chances, mode)

    def chunk_rows(self, n_nodes: int, room: int | None, safely: bool) -> int:
        if room is None and self.halves is not None and not safely:
            return _MOST_ROWS_ON_A_CPU
        return list_chunk_rows(len(self.states), room)


def list_chunk_rows(n_states: int, room: int | None) -> int:
    if room is None:
        return rows_within(_CELLS_IN_CACHE, n_states, _MOST_ROWS_ON_A_CPU)
    return rows_within(room, n_states)


class PreparedStates(PreparedPart):
    """With `features` of the states, each row's posterior also gives their means."""

    def __init__(
        self,
        part: ListedStates,
        log_chances: Events,
        mode: Mode,
        features: Float[Array, "state feature"] | None = None,
    ) -> None:
        self.part = part
        self.log_chances = log_chances
        self.mode = mode
        self.log_pi = jnp.where(part.is_state, log_chances.states, LOG_ZERO)
        further = [self.log_pi[None]] if mode.scores else []
        further += [] if features is None else [features.T]
        self.flags = _flags(part.states, mode.careful, further)
        self._cut = None
        if part.halves is not None and features is None and not mode.nearest_only:
            self._cut = _Cut(self, part.halves)

    def given(self, answers: Int[Array, "item row"], safely: bool) -> AnsweredPart:
        if self._cut is None or safely:
            return AnsweredList(self, answers)
        return _AnsweredHalves(self, self._cut, answers)

    def counts(self, sums: Sums) -> Events:
        outcomes, states = sums
        return self.log_chances.zeros()._replace(
            outcomes=Outcomes(*outcomes), states=jnp.asarray(states)
        )

    def state_at(self, index: Int[Array, " row"]) -> Array:
        return jnp.take((self.part.states > 0).T, index, axis=1, mode="clip")


def _flags(states: Planned, with_complements: bool, further: list[Array]) -> Array:
    """Give rows whose means are the chances of mastery, perhaps of none, any `further`, and 1."""
    complements = [1 - states.T] if with_complements else []
    return jnp.vstack([states.T, *complements, *further, jnp.ones(len(states), states.dtype)])


def _entropy(log_total: Array, mastery: Array, log_ratio: Array, log_prior: Array) -> Array:
    """It is the mean of log P(answers) - log P(answers, state), in which the `base` cancels."""
    return log_total - (mastery * log_ratio).sum(0) - log_prior


class _Weighed(NamedTuple):
    logits: Float[Array, "state row"]
    top: Float[Array, " row"]
    joint: Float[Array, "state row"]  # exp(logits - top)
    sums: Float[Array, "flag row"]  # Of the flags, weighted by that


def _weigh(states: Array, log_pi: Array, log_ratio: Array, flags: Array) -> _Weighed:
    logits = dot(states, log_ratio) + log_pi
    top = lax.stop_gradient(logits.max(0))
    joint = jnp.exp(logits - top[None])
    return _Weighed(logits, top, joint, dot(flags, joint))


def _weigh_in_bfloat16(states: Array, log_pi: Array, log_ratio: Array, flags: Array) -> _Weighed:
    """The GPU's float32 lowering: split products on tensor cores, with the states last."""
    logits = jnp.matmul(log_ratio.T, states.T, precision="BF16_BF16_F32_X6") + log_pi.T
    top = lax.stop_gradient(logits.max(1))
    joint = jnp.exp(logits - top[:, None])
    sums = jnp.matmul(joint, flags[:-1].T, precision="BF16_BF16_F32_X3")
    return _Weighed(logits.T, top, joint.T, jnp.vstack([sums.T, joint.sum(1)]))


def _has_bfloat16() -> bool:
    device = jax.local_devices()[0]
    return "NVIDIA" in device.device_kind and float(device.compute_capability) >= 8


class AnsweredList(AnsweredPart):
    """The plain way: an exponential for each state."""

    def __init__(self, prepared: PreparedStates, answers: Int[Array, "item row"]) -> None:
        self._prepared = prepared
        self._answers = answers
        self._terms = item_terms(prepared.log_chances.outcomes, answers)
        states = jnp.asarray(prepared.part.states)
        log_pi = prepared.log_pi[:, None]
        if prepared.mode.nearest_only:
            closeness = dot(states, answers.astype(states.dtype))
            log_pi = jnp.where(closeness == closeness.max(0, keepdims=True), log_pi, -jnp.inf)
        operands = states, log_pi, self._terms.log_ratio, prepared.flags
        if states.dtype == jnp.float32 and not prepared.mode.scores and _has_bfloat16():
            weighed = lax.platform_dependent(*operands, cuda=_weigh_in_bfloat16, default=_weigh)
        else:
            weighed = _weigh(*operands)
        self._weighed = weighed
        self._total = weighed.sums[-1]
        self._log_total = jnp.log(self._total) + weighed.top
        self.log_likelihood = (self._log_total + self._terms.base)[None]
        means = weighed.sums[:-1] / self._total[None]
        self._mastery, self._further_means = jnp.split(means, [len(answers)])

    def sums(self, posterior: Float[Array, "node row"], weights: Float[Array, " row"]) -> Sums:
        lacks = self._further_means if self._prepared.mode.careful else 1 - self._mastery
        outcomes = count_outcomes(self._answers, self._mastery, lacks, weights)
        return outcomes, dot(self._weighed.joint, weights / self._total)

    def marginals(self, posterior: Float[Array, "node row"]) -> Marginals:
        log_prior = self._further_means[0]
        entropy = _entropy(self._log_total, self._mastery, self._terms.log_ratio, log_prior)
        return Marginals(self._mastery, entropy)

    @property
    def feature_means(self) -> Float[Array, "feature row"]:
        return self._further_means[1:]

    def best(self, curves: Curves, abilities: Array, n_starts: int, of_topics: bool) -> Choice:
        """Of tied states, take the first."""
        logits = self._weighed.logits
        index = first_true(logits >= self._weighed.top[None] - TIE, logits.dtype)
        log_best = jnp.take_along_axis(logits, index[None], axis=0, mode="clip")
        return Choice(self._prepared.state_at(index), log_best, index)

    def best_with(self, log_factor: Float[Array, " state"]) -> tuple[Array, Array]:
        """Give the best state and its log joint, with each probability times a factor."""
        logits = self._weighed.logits + log_factor[:, None]
        top = logits.max(0)
        return first_true(logits >= top[None] - TIE, logits.dtype), top[None]


class _Cut:
    """π as a matrix, with a row for each piece of the left half and a column for each right one."""

    def __init__(self, prepared: PreparedStates, halves: Halves) -> None:
        self.halves = halves
        self.outcomes = prepared.log_chances.outcomes.taken(halves.order)
        self.left_flags = _flags(halves.left, prepared.mode.careful, [])
        self.right_flags = _flags(halves.right, prepared.mode.careful, [])[:-1]
        self.pi = jnp.exp(prepared.log_pi)
        self.matrix = self._as_matrix(self.pi)
        self.transposed = self.matrix.T
        self.pi_log_pi = self._as_matrix(self.pi * prepared.log_pi)
        # For the likeliest state: the first state in each cell, and its log chance
        numbers = jnp.arange(len(self.pi))
        log_pi = lax.stop_gradient(prepared.log_pi).astype(float)
        self.number = -self._largest_in_cells(-numbers, -len(numbers))
        self.preferred = self._largest_in_cells(log_pi - _PREFERENCE * numbers, LOG_ZERO)

    @property
    def _shape(self) -> tuple[int, int]:
        return len(self.halves.left), len(self.halves.right)

    def _as_matrix(self, by_state: Array) -> Array:
        cells = jnp.zeros(math.prod(self._shape), by_state.dtype)
        return cells.at[self.halves.cell].add(by_state).reshape(self._shape)

    def _largest_in_cells(self, by_state: Array, least: float) -> Array:
        cells = jnp.full(math.prod(self._shape), least, by_state.dtype)
        return cells.at[self.halves.cell].max(by_state).reshape(self._shape)


class _Pieces(NamedTuple):
    """The likelihoods of one half's pieces, each row's relative to its likeliest piece."""

    logs: Float[Array, "piece row"]
    top: Float[Array, " row"]
    values: Float[Array, "piece row"]

    @classmethod
    def of(cls, pieces: Planned, log_ratio: Array) -> _Pieces:
        logs = dot(pieces, log_ratio)
        top = lax.stop_gradient(logs.max(0))
        return cls(logs, top, jnp.exp(logs - top[None]))

    @classmethod
    def of_both(cls, halves: Halves, log_ratio: Array) -> tuple[_Pieces, _Pieces]:
        left, right = jnp.split(log_ratio, [halves.left.shape[1]])
        return cls.of(halves.left, left), cls.of(halves.right, right)


class _AnsweredHalves(AnsweredPart):
    """The quick way: P(answers) is uᵀΠv, with an exponential for each piece of a half.

    The items are in the halves' order, until results leave this class.
    """

    def __init__(self, prepared: PreparedStates, cut: _Cut, answers: Array) -> None:
        self._prepared = prepared
        self._cut = cut
        self._answers = answers[cut.halves.order]
        self._terms = item_terms(cut.outcomes, self._answers)
        self._u, self._v = u, v = _Pieces.of_both(cut.halves, self._terms.log_ratio)
        left = dot(cut.left_flags, u.values * dot(cut.matrix, v.values))
        right = dot(cut.right_flags, v.values * dot(cut.transposed, u.values))
        self._total = above_underflow(left[-1])
        self.scaled_total = self._total[None]
        self._log_total = jnp.log(self._total) + u.top + v.top
        self.log_likelihood = (self._log_total + self._terms.base)[None]
        n_left = cut.halves.left.shape[1]
        n_right = cut.halves.right.shape[1]
        # These are not yet divided by the total.
        self._has = jnp.vstack([left[:n_left], right[:n_right]])
        if prepared.mode.careful:
            self._lacks = jnp.vstack([left[n_left:-1], right[n_right:]])
        else:
            self._lacks = self._total[None] - self._has

    def sums(self, posterior: Float[Array, "node row"], weights: Float[Array, " row"]) -> Sums:
        halves = self._cut.halves
        share = weights / self._total
        outcomes = count_outcomes(self._answers, self._has, self._lacks, share)
        in_cells = dot(self._u.values * share[None], self._v.values.T)
        return outcomes.taken(halves.place), self._cut.pi * in_cells.ravel()[halves.cell]

    def marginals(self, posterior: Float[Array, "node row"]) -> Marginals:
        mastery = self._has / self._total[None]
        by_piece = self._v.values * dot(self._cut.pi_log_pi.T, self._u.values)
        log_prior = by_piece.sum(0) / self._total
        entropy = _entropy(self._log_total, mastery, self._terms.log_ratio, log_prior)
        return Marginals(mastery[self._cut.halves.place], entropy)

    def best(self, curves: Curves, abilities: Array, n_starts: int, of_topics: bool) -> Choice:
        left, right = _Pieces.of_both(self._cut.halves, self._terms.log_ratio.astype(float))
        row, column = _best_cell(self._cut.preferred, *lax.stop_gradient((left.logs, right.logs)))
        index = self._cut.number[row, column].astype(jnp.int32)
        log_best = self._prepared.log_pi[index][None]
        log_best += jnp.take_along_axis(self._u.logs, row[None], axis=0, mode="clip")
        log_best += jnp.take_along_axis(self._v.logs, column[None], axis=0, mode="clip")
        return Choice(self._prepared.state_at(index), log_best, index)


def _best_cell(prior: Array, of_left: Array, of_right: Array) -> tuple[Array, Array]:
    """Give, for each row, the a and b that maximise prior[a, b] + of_left[a] + of_right[b]."""

    def raised(best: Array, block: tuple[Array, Array]) -> tuple[Array, None]:
        for of_column, of_piece in zip(*block, strict=True):
            term = of_column[:, None] + of_piece[None]
            best = jnp.where(term > best, term, best)  # Twice as fast as `maximum`
        return best, None

    def in_blocks(by_column: Array) -> Array:
        padded = pad_to_multiples(by_column, _UNROLLED_STEPS, fill=LOG_ZERO)
        return padded.reshape(-1, _UNROLLED_STEPS, by_column.shape[1])

    blocks = in_blocks(prior.T), in_blocks(of_right)
    best_of_columns, _ = lax.scan(raised, jnp.full_like(of_left, LOG_ZERO), blocks)
    by_row = of_left + best_of_columns
    row = first_true(by_row == by_row.max(0)[None], by_row.dtype)
    by_column = prior[row].T + of_right
    return row, first_true(by_column == by_column.max(0)[None], by_row.dtype)
