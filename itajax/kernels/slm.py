"""The simple learning model on a relation: a Bayesian network on its Hasse diagram."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp

from itajax.kernels import circuits
from itajax.kernels.answers import (
    by_answer,
    column_sums,
    evidence,
    floored_log,
    safe_log,
    sum_over_chunks,
)
from itajax.kernels.circuits import BLOCKED, MASTERED, READY, Circuit
from itajax.kernels.likelihood import (
    Evaluation,
    Slope,
    are_probabilities,
    check_columns,
    check_shape,
    chunk_room,
    error_slopes,
    summed_log_likelihood,
    total_log_likelihood,
)

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float, Int


class Counts(NamedTuple):
    """Expected counts given the answers. Each is a probability times the gradient at it."""

    slips: Float[Array, " item"]
    solves: Float[Array, " item"]
    guesses: Float[Array, " item"]
    fails: Float[Array, " item"]
    learnt: Float[Array, " class"]
    only_ready: Float[Array, " class"]


class Posterior(NamedTuple):
    state: Bool[Array, "item row"]
    outer_fringe: Bool[Array, "item row"]
    probability: Float[Array, " row"]
    mastery: Float[Array, "item row"]
    ready: Float[Array, "item row"]
    entropy: Float[Array, " row"]
    log_likelihood: Float[Array, " row"]


def _log_inputs(
    beta: Array, eta: Array, g: Array, circuit: Circuit, answers: Array, log: Callable
) -> tuple[Array, Array, Array]:
    given = evidence(beta, eta, answers, log)
    mastered = circuits.by_class(circuit, len(g), given.gain) + log(g)[:, None]
    return mastered, log(1 - g)[:, None], given.base


def expected_counts(
    beta: Float[Array, " item"],
    eta: Float[Array, " item"],
    g: Float[Array, " class"],
    circuit: Circuit,
    answers: Int[Array, "chunk item row"],
    weights: Float[Array, "chunk row"],
    n_chunks: Int[Array, ""] | None = None,
) -> tuple[Float[Array, "chunk row"], Counts]:
    """Give each row's log-likelihood and the counts, in one pass over the first `n_chunks`."""

    def count_chunk(answers: Array, weights: Array) -> tuple[Array, Counts]:
        *inputs, base = _log_inputs(beta, eta, g, circuit, answers, safe_log)
        log_total, flows = circuits.log_sum(circuit, *inputs)
        has, lacks = (
            x[circuit.class_index] for x in (flows[MASTERED], flows[READY] + flows[BLOCKED])
        )
        learnt, only_ready = jnp.matmul(flows[:BLOCKED], weights, precision="highest")
        return log_total + base, Counts(
            *by_answer(answers, has, lacks, weights), learnt, only_ready
        )

    return sum_over_chunks(count_chunk, answers, weights, n_chunks)


def evaluate(
    at: dict[str, Array], circuit: Circuit, answers: Array, weights: Array, n_chunks: Array | None
) -> Evaluation:
    rows, counts = expected_counts(
        at["beta"], at["eta"], at["g"], circuit, answers, weights, n_chunks
    )
    of_g = Slope.of_rate(at["g"], counts.learnt, counts.only_ready)
    return Evaluation((rows * weights).sum(), error_slopes(at, counts) | {"g": of_g})


def state_probabilities(at: dict[str, Array], flags: Any) -> Float[Array, " state"]:
    """Give π for listed states, from the classes that each has `learnt` and is `ready` for."""
    both, logs = (
        jnp.hstack([flags.learnt, flags.ready]),
        safe_log(jnp.r_[at["g"], 1 - at["g"]]),
    )
    return flags.is_state * jnp.exp(jnp.matmul(both, logs, precision="highest"))


def state_slopes(at: dict[str, Array], flags: Any, counts: Array) -> dict[str, Slope]:
    sums = (jnp.matmul(counts, x, precision="highest") for x in (flags.learnt, flags.ready))
    return {"g": Slope.of_rate(at["g"], *sums)}


def posterior(at: dict[str, Array], circuit: Circuit, answers: Int[Array, "item row"]) -> Posterior:
    *inputs, base = _log_inputs(at["beta"], at["eta"], at["g"], circuit, answers, floored_log)
    log_total, flows = circuits.log_sum(circuit, *inputs)
    log_best, best = circuits.evaluate(circuits.LOG_MAX, circuit, circuits.log_inputs(*inputs))
    entropy = log_total - column_sums(flows[MASTERED] * inputs[0] + flows[READY] * inputs[1])
    return Posterior(
        best[MASTERED, circuit.class_index] > 0,
        best[READY, circuit.class_index] > 0,
        jnp.minimum(jnp.exp(log_best - log_total), 1),
        jnp.minimum(flows[MASTERED, circuit.class_index], 1),
        jnp.minimum(flows[READY, circuit.class_index], 1),
        jnp.maximum(entropy, 0) / math.log(2),
        log_total + base,
    )


_log_likelihood = summed_log_likelihood(
    expected_counts, lambda beta, eta, g: (beta, 1 - beta, eta, 1 - eta, g, 1 - g)
)


def by_class_or_item(name: str, values: Any, first: Array, n_items: int, responses: Any) -> Array:
    """Give a value for each class, and check the lengths: JAX would read past an array's end."""
    values = jnp.asarray(values, jnp.result_type(jnp.asarray(values), 0.0))
    values = values[first] if values.shape == (n_items,) else values
    check_shape(name, values, first.shape, "a value for each item, or for each class")
    check_columns(responses, n_items)
    return values


def slm_log_likelihood(
    beta: Float[Array, " item"],
    eta: Float[Array, " item"],
    g: Float[Array, " class"],
    circuit: Circuit,
    responses: Float[Array, "row item"],
    weights: Float[Array, " row"] | None = None,
) -> Float[Array, ""]:
    """Like `blim_log_likelihood`. `circuit` is a relation's, and `g` follows its `classes`.

    `g` may instead follow the items, as a model's does. Each class then takes its first item's.
    """
    size, circuit = circuits.chunk_rows(circuit, chunk_room()), jax.tree.map(jnp.asarray, circuit)
    is_possible = are_probabilities(g)
    g = by_class_or_item("g", g, circuit.first_items, len(circuit.class_index), responses)
    return total_log_likelihood(
        _log_likelihood, beta, eta, g, circuit, responses, weights, size, is_possible
    )
