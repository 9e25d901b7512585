"""The basic local independence model (Doignon & Falmagne 1999) on a list of states.

Given the answers, log P(answers | state) is a sum over the state's items plus a constant, so one
matrix product gives it for all states, or for all parts of the states' `Halves`. Respondents lie
along the last axis, where XLA vectorises.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from itajax.kernels.answers import (
    Evidence,
    by_answer,
    chunked,
    evidence,
    floored_log,
    lifted,
    map_chunks,
    sum_over_chunks,
)
from itajax.kernels.bits import pad_to_multiples
from itajax.kernels.halves import Halves, StateList, state_list
from itajax.kernels.likelihood import (
    Slope,
    check_columns,
    check_shape,
    chunk_room,
    is_distribution,
    summed_log_likelihood,
    total_log_likelihood,
)
from itajax.kernels.underflow import unless_underflowed, where_not_underflowed

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float, Int

# Log-probabilities this close are tied, so that rounding never picks the likeliest state.
_TIE = 1e-9
_LOG_ZERO = -1e30  # Not -inf, whose products with 0 are NaN


class Counts(NamedTuple):
    """Expected counts given the answers. Each is a probability times the gradient at it."""

    slips: Float[Array, " item"]
    solves: Float[Array, " item"]
    guesses: Float[Array, " item"]
    fails: Float[Array, " item"]
    states: Float[Array, " state"]


class Posterior(NamedTuple):
    likeliest: Int[Array, " row"]
    probability: Float[Array, " row"]
    mastery: Float[Array, "item row"]
    means: Float[Array, "feature row"] | None  # Of further features of the states
    entropy: Float[Array, " row"]
    log_likelihood: Float[Array, " row"]
    favoured: tuple[Array, Array] | None = None  # The first two again, under a `favour`


def _dot(left: Array, right: Array) -> Array:
    return jnp.matmul(left, right, precision=lax.Precision.HIGHEST)


class _Parts(NamedTuple):
    """The likelihoods of one half's parts, each row's relative to its likeliest part."""

    logs: Float[Array, "part row"]
    top: Float[Array, " row"]
    values: Float[Array, "part row"]

    @classmethod
    def of(cls, halves: Halves, gain: Array) -> tuple[_Parts, _Parts]:
        """`gain` follows the halves' order of the items."""

        def one(parts: Array, gain: Array) -> _Parts:
            logs = _dot(parts, gain)
            top = lax.stop_gradient(logs.max(0))
            return cls(logs, top, jnp.exp(logs - top[None]))

        n_left = halves.left.shape[1]
        return one(halves.left, gain[:n_left]), one(halves.right, gain[n_left:])


def _as_matrix(halves: Halves, by_state: Array, fill: float = 0, combine: str = "add") -> Array:
    shape = len(halves.left), len(halves.right)
    cells = jnp.full(math.prod(shape), fill, by_state.dtype).at[halves.cell]
    return getattr(cells, combine)(by_state).reshape(shape)


def _weigh(
    states: Array, log_pi: Array, gain: Array, flags: Array, weights: Array
) -> tuple[Array, Array, Array]:
    """Give the rows' log totals and means of the flags (the last is 1), and the states' counts."""
    logits = _dot(states, gain) + log_pi
    top = lax.stop_gradient(logits.max(0))
    joint = jnp.exp(logits - top[None])
    sums = _dot(flags, joint)
    return jnp.log(sums[-1]) + top, sums[:-1] / sums[-1:], _dot(joint, weights / sums[-1])


def _weigh_in_bfloat16(
    states: Array, log_pi: Array, gain: Array, flags: Array, weights: Array
) -> tuple[Array, Array, Array]:
    """The GPU's float32 lowering: split products on tensor cores, and a fused softmax."""
    logits = jnp.matmul(gain.T, states.T, precision="BF16_BF16_F32_X6") + log_pi.T
    top = lax.stop_gradient(logits.max(1, keepdims=True))
    joint = jnp.exp(logits - top)
    total = joint.sum(1, keepdims=True)
    chances = joint / total
    means = jnp.matmul(chances, flags[:-1].T, precision="BF16_BF16_F32_X3")
    return (jnp.log(total) + top)[:, 0], means.T, (chances * weights[:, None]).sum(0)


def _has_bfloat16() -> bool:
    device = jax.local_devices()[0]
    return "NVIDIA" in device.device_kind and float(device.compute_capability) >= 8


def expected_counts(
    beta: Float[Array, " item"],
    eta: Float[Array, " item"],
    pi: Float[Array, " state"],
    listed: StateList,
    answers: Int[Array, "chunk item row"],
    weights: Float[Array, "chunk row"],
    n_chunks: Int[Array, ""] | None = None,
    *,
    nearest_only: bool = False,
    careful: bool = False,
) -> tuple[Float[Array, "chunk row"], Counts]:
    """Give each row's log-likelihood and the counts, in one pass over the first `n_chunks`.

    With `nearest_only`, each row is confined to the states at the least Hamming distance from it.
    `careful` sums the chance of not mastering an item in place of subtracting that of mastering it,
    which keeps the gradient right as eta reaches 0 and takes a quarter longer.
    """
    pi, states, halves = lifted(pi), jnp.asarray(listed.states, pi.dtype), listed.halves
    if halves is None or nearest_only:
        count = _counter_of_list(beta, eta, pi, states, nearest_only, careful)
        return sum_over_chunks(count, answers, weights, n_chunks)
    halves = halves._replace(
        left=jnp.asarray(halves.left, pi.dtype), right=jnp.asarray(halves.right, pi.dtype)
    )
    beta, eta, matrix = beta[halves.order], eta[halves.order], _as_matrix(halves, pi)
    transposed, n_left = matrix.T, halves.left.shape[1]
    of_left, of_right = _flags(halves.left, careful), _flags(halves.right, careful)[:-1]

    def count_chunk(answers: Array, weights: Array) -> tuple[Array, Counts]:
        answers = answers[halves.order]
        given = evidence(beta, eta, answers)
        u, v = _Parts.of(halves, given.gain)
        left = _dot(of_left, u.values * _dot(matrix, v.values))
        right = _dot(of_right, v.values * _dot(transposed, u.values))
        total = left[-1]

        def quickly() -> tuple[Array, Counts]:
            share, n_right = weights / total, len(beta) - n_left
            has = jnp.vstack([left[:n_left], right[:n_right]])
            lacks = jnp.vstack([left[n_left:-1], right[n_right:]]) if careful else total[None] - has
            in_states = pi * _dot(u.values * share[None], v.values.T).ravel()[halves.cell]
            counts = Counts(*by_answer(answers, has, lacks, share), in_states)
            return jnp.log(total) + u.top + v.top + given.base, counts

        def by_the_list() -> tuple[Array, Counts]:
            count = _counter_of_list(beta, eta, pi, states[:, halves.order], False, careful)
            return count(answers, weights)

        return unless_underflowed(total, quickly, by_the_list)

    rows, counts = sum_over_chunks(count_chunk, answers, weights, n_chunks)
    return rows, Counts._make([*(by_item[halves.place] for by_item in counts[:4]), counts.states])


def _flags(states: Array, with_complements: bool) -> Array:
    """Give rows whose means are the chances of mastery, perhaps their complements, and 1."""
    complements = [1 - states.T] if with_complements else []
    return jnp.vstack([states.T, *complements, jnp.ones(len(states), states.dtype)])


def _counter_of_list(
    beta: Array, eta: Array, pi: Array, states: Array, nearest_only: bool, careful: bool
) -> Callable[[Array, Array], tuple[Array, Counts]]:
    log_pi, flags = jnp.log(pi), _flags(states, careful)

    def count_chunk(answers: Array, weights: Array) -> tuple[Array, Counts]:
        given = evidence(beta, eta, answers)
        eligible = log_pi[:, None]
        if nearest_only:
            closeness = _dot(states, answers.astype(states.dtype))
            eligible = jnp.where(closeness == closeness.max(0, keepdims=True), eligible, -jnp.inf)
        operands = states, eligible, given.gain, flags, weights
        if pi.dtype == jnp.float32 and _has_bfloat16():
            weighed = lax.platform_dependent(*operands, cuda=_weigh_in_bfloat16, default=_weigh)
        else:
            weighed = _weigh(*operands)
        log_total, means, in_states = weighed
        has, lacks = means[: len(beta)], means[len(beta) :] if careful else 1 - means
        return log_total + given.base, Counts(*by_answer(answers, has, lacks, weights), in_states)

    def count_in_pieces(answers: Array, weights: Array) -> tuple[Array, Counts]:
        if len(weights) <= (size := chunk_rows(len(states), chunk_room())):
            return count_chunk(answers, weights)
        pieces = chunked(answers.T, size), chunked(weights, size)
        rows, counts = sum_over_chunks(count_chunk, *pieces, None)
        return rows.ravel()[: len(weights)], counts

    return count_in_pieces


def posterior(
    beta: Float[Array, " item"],
    eta: Float[Array, " item"],
    pi: Float[Array, " state"],
    is_state: Bool[Array, " state"],
    listed: StateList,
    features: Float[Array, "state feature"] | None = None,
    favour: Float[Array, " state"] | None = None,
) -> Callable[[Int[Array, "item row"]], Posterior]:
    """Give a function that describes each row's posterior. Of tied states, it takes the first.

    A `favour`, which needs `features`, is added to the log-probabilities for a second maximum.
    """
    log_pi, (states, halves) = jnp.where(is_state, floored_log(pi), _LOG_ZERO), listed
    further = [] if features is None else [features.T]

    def described(
        given: Evidence, log_total: Array, log_best: Array, likeliest: Array, means: Array
    ) -> Posterior:
        """The last of the means is that of the log prior."""
        entropy = log_total - (means[: len(beta)] * given.gain).sum(0) - means[-1]
        return Posterior(
            likeliest.astype(jnp.int32),
            jnp.minimum(jnp.exp(log_best - log_total), 1),
            jnp.minimum(means[: len(beta)], 1),
            None if features is None else means[len(beta) : -1],
            jnp.maximum(entropy, 0) / math.log(2),
            log_total + given.base,
        )

    def by_the_list(answers: Array) -> Posterior:
        if (n_rows := answers.shape[1]) > (size := chunk_rows(len(states), chunk_room())):
            pieces = chunked(answers.T, size)
            found = map_chunks(by_the_list, pieces, len(pieces))
            return jax.tree.map(lambda x: x[..., :n_rows], found)
        given = evidence(beta, eta, answers, floored_log)
        logits = _dot(states, given.gain) + log_pi[:, None]
        top = logits.max(0)
        flags = jnp.vstack([states.T, *further, log_pi, jnp.ones_like(pi)])
        sums = _dot(flags, jnp.exp(logits - top[None]))
        first = _first(logits >= top[None] - _TIE, logits.dtype)
        found = described(given, jnp.log(sums[-1]) + top, top, first, sums[:-1] / sums[-1:])
        if favour is None:
            return found
        best = (logits := logits + favour[:, None]).max(0)
        first = _first(logits >= best[None] - _TIE, logits.dtype).astype(jnp.int32)
        return found._replace(favoured=(first, jnp.minimum(jnp.exp(best - top) / sums[-1], 1)))

    if halves is None or features is not None:
        return by_the_list
    matrix, by_log = (_as_matrix(halves, x * jnp.exp(log_pi)) for x in (1, log_pi))
    numbers = jnp.arange(len(pi))
    number = _as_matrix(halves, numbers, len(pi), "min")
    # A trace of a preference for early states settles ties. It needs float64.
    preferred = _as_matrix(halves, log_pi.astype(float) - 1e-12 * numbers, _LOG_ZERO, "max")

    def by_halves(answers: Array) -> Posterior:
        given = evidence(beta, eta, answers, floored_log)
        u, v = _Parts.of(halves, given.gain[halves.order])
        left = _dot(_flags(halves.left, False), u.values * _dot(matrix, v.values))
        right = _dot(halves.right.T, v.values * _dot(matrix.T, u.values))
        log_prior = (v.values * _dot(by_log.T, u.values)).sum(0)
        means = jnp.vstack([jnp.vstack([left[:-1], right])[halves.place], log_prior]) / left[-1:]
        wide = _Parts.of(halves, given.gain[halves.order].astype(float))
        row, column, log_best = _likeliest_cell(preferred, wide[0].logs, wide[1].logs)
        likeliest = number[row, column]
        log_best = (log_best + log_pi[likeliest] - preferred[row, column]).astype(pi.dtype)
        quick = described(given, jnp.log(left[-1]) + u.top + v.top, log_best, likeliest, means)
        return where_not_underflowed(left[-1], quick, lambda: by_the_list(answers))

    return by_halves


def _first(flags: Array, dtype: Any) -> Array:
    """Find the first true flag of each column. `argmax` is several times as slow on a CPU."""
    return jnp.where(flags, jnp.arange(len(flags), dtype=dtype)[:, None], jnp.inf).min(0)


def _likeliest_cell(prior: Array, of_left: Array, of_right: Array) -> tuple[Array, Array, Array]:
    """Maximise prior[a, b] + of_left[a] + of_right[b] for each respondent: give a, b and that."""

    def raised(best: Array, block: list[Array]) -> tuple[Array, None]:
        for of_column, of_part in zip(*block, strict=True):
            term = of_column[:, None] + of_part[None]
            best = jnp.where(term > best, term, best)  # Twice as fast as `maximum`
        return best, None

    # XLA vectorises sixteen steps that are written out, but neither fewer nor a reduction.
    blocks = [
        pad_to_multiples(x, 16, fill=_LOG_ZERO).reshape(-1, 16, x.shape[1])
        for x in (prior.T, of_right)
    ]
    by_row = of_left + lax.scan(raised, jnp.full_like(of_left, _LOG_ZERO), blocks)[0]
    best = by_row.max(0)
    row = _first(by_row == best[None], best.dtype).astype(jnp.int32)
    by_column = prior[row].T + of_right
    return row, _first(by_column == by_column.max(0)[None], best.dtype).astype(jnp.int32), best


def free_probabilities(at: dict[str, Array], flags: Any) -> Array:
    return at["pi"]


def free_slopes(at: dict[str, Array], flags: Any, counts: Array) -> dict[str, Slope]:
    return {"pi": Slope(counts / lifted(at["pi"]), jnp.full_like(counts, counts.sum()))}


def nearest_distances(
    states: Float[Array, "state item"], answers: Int[Array, "chunk item row"]
) -> tuple[Float[Array, "chunk row"], Float[Array, " state"]]:
    """Give the Hamming distance from each row to its nearest state, and the other way round.

    Only answered items count, and rows without any are nobody's nearest.
    """

    def look(nearest: Array, chunk: Array) -> tuple[Array, Array]:
        solved = (chunk > 0).sum(0, keepdims=True).astype(states.dtype)
        distances = solved - _dot(states, chunk.astype(states.dtype))
        to_rows = jnp.where((chunk != 0).any(0, keepdims=True), distances, jnp.inf).min(1)
        return jnp.minimum(nearest, to_rows), distances.min(0)

    of_states, of_rows = lax.scan(look, jnp.full(len(states), jnp.inf, states.dtype), answers)
    return of_rows, of_states


def chunk_rows(n_states: int, room: int | None, is_cut: bool = False) -> int:
    """Rows to a chunk: about what a CPU's cache holds, or enough to fill a GPU."""
    cells, most = (2**17, 256) if room is None else (room, 2**15)
    return (
        most
        if is_cut and room is None
        else min(max(cells >> (n_states - 1).bit_length(), 32), most)
    )


_log_likelihood = summed_log_likelihood(
    partial(expected_counts, careful=True), lambda beta, eta, pi: (beta, 1 - beta, eta, 1 - eta, pi)
)


def blim_log_likelihood(
    beta: Float[Array, " item"],
    eta: Float[Array, " item"],
    pi: Float[Array, " state"],
    states: Float[Array, "state item"],
    responses: Float[Array, "row item"],
    weights: Float[Array, " row"] | None = None,
) -> Float[Array, ""]:
    """Sum the log-probabilities of the `responses`, which are 1, 0 or NaN for missing.

    It works under `jit`, `grad`, `hessian` and `vmap`, in the precision of the parameters. The
    gradient costs no further pass, and memory does not grow with rows × states. It is several
    times as fast if the `states` are constants under `jit`, for then they can be cut in halves.
    Any other cell, a negative weight or an impossible parameter makes the result NaN.
    """
    if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(states)):
        listed = StateList(states := jnp.asarray(states, bool))
    else:
        listed = state_list(states := np.asarray(states, bool))  # type: ignore[assignment]
    check_shape("pi", pi, states.shape[:1], "a value for each state")
    check_columns(responses, states.shape[1])
    size = chunk_rows(len(states), chunk_room(), listed.halves is not None)
    listed = jax.tree.map(jnp.asarray, listed)
    return total_log_likelihood(
        _log_likelihood, beta, eta, pi, listed, responses, weights, size, is_distribution(pi)
    )
