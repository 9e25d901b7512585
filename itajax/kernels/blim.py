"""The basic local independence model (Doignon & Falmagne 1999) on a list of states.

Given the answers, log P(answers | state) is a sum over the state's items plus a constant, so one
matrix product gives it for all states. Respondents lie along the last axis, where XLA vectorises.
"""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from itajax.kernels.answers import (
    by_answer,
    evidence,
    floored_log,
    safe_log,
    sum_over_chunks,
)
from itajax.kernels.likelihood import chunk_room, summed_log_likelihood, total_log_likelihood

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int

# Log-probabilities this close are tied, so that rounding never picks the likeliest state.
_TIE = 1e-9
NO_STATE = -1.0  # For the posterior, the probability of a state that is only padding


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
    flags: Float[Array, "flag row"] | None  # The chance that the state has each further flag
    entropy: Float[Array, " row"]
    log_likelihood: Float[Array, " row"]


def _dot(left: Array, right: Array) -> Array:
    return jnp.matmul(left, right, precision=lax.Precision.HIGHEST)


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
    states: Float[Array, "state item"],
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
    log_pi, n_items, states = safe_log(pi), len(beta), jnp.asarray(states, pi.dtype)
    flags = jnp.vstack([states.T, *[1 - states.T] * careful, jnp.ones_like(pi)])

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
        has, lacks = means[:n_items], means[n_items:] if careful else 1 - means
        return log_total + given.base, Counts(*by_answer(answers, has, lacks, weights), in_states)

    return sum_over_chunks(count_chunk, answers, weights, n_chunks)


def posterior(
    beta: Float[Array, " item"],
    eta: Float[Array, " item"],
    pi: Float[Array, " state"],
    states: Float[Array, "state item"],
    flags: Float[Array, "state flag"] | None,
    answers: Int[Array, "item row"],
) -> Posterior:
    """Describe each row's posterior over the states. Of tied states, the first is the likeliest."""
    log_pi = jnp.where(pi == NO_STATE, -1e30, floored_log(pi))
    given = evidence(beta, eta, answers, floored_log)
    logits = _dot(states, given.gain) + log_pi[:, None]
    top = logits.max(0)
    joint = jnp.exp(logits - top[None])
    # The last two rows give the total, and the mean log prior that the entropy needs.
    further = [] if flags is None else [flags.T]
    sums = _dot(jnp.vstack([states.T, *further, log_pi, jnp.ones_like(pi)]), joint)
    means, log_total = sums / sums[-1:], jnp.log(sums[-1]) + top
    index = jnp.arange(len(pi), dtype=logits.dtype)[:, None]
    likeliest = jnp.where(logits >= top[None] - _TIE, index, jnp.inf).min(0).astype(jnp.int32)
    entropy = log_total - (means[: len(beta)] * given.gain).sum(0) - means[-2]
    return Posterior(
        likeliest,
        jnp.minimum(1 / sums[-1], 1),
        jnp.minimum(means[: len(beta)], 1),
        None if flags is None else jnp.minimum(means[len(beta) : -2], 1),
        jnp.maximum(entropy, 0) / math.log(2),
        log_total + given.base,
    )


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


def chunk_rows(n_states: int, room: int | None) -> int:
    """Rows to a chunk: about what a CPU's cache holds, or enough to fill a GPU."""
    cells, least, most = (2**17, 32, 256) if room is None else (room, 32, 2**15)
    return min(max(cells >> (n_states - 1).bit_length(), least), most)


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
    gradient costs no further pass, and memory does not grow with rows × states.
    """
    size = chunk_rows(len(states), chunk_room())
    states = jnp.asarray(states, bool)
    return total_log_likelihood(_log_likelihood, beta, eta, pi, states, responses, weights, size)
