"""A mixture's log-probability and posterior of each row, as functions that JAX can transform.

They take rows of 1, 0 and NaN. Traced values cannot raise an error, so a row with any other cell,
and every row under impossible parameters, gives NaN: in the result and in its derivatives.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp

from itajax.kernels.answers import are_answers, signs
from itajax.kernels.chunks import chunk_room, map_rows
from itajax.kernels.distributions import Events, Parameters
from itajax.kernels.mixture import Mixture, Prepared, in_precision
from itajax.kernels.parts.base import Mode
from itajax.kernels.posterior import Posterior, posterior_kernel

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float, Int


@jax.jit
def log_prob(
    mixture: Mixture, parameters: Parameters, responses: Float[Array, "row item"]
) -> Float[Array, " row"]:
    return _for_rows(_log_prob, mixture, parameters, responses)


@jax.jit
def posterior(
    mixture: Mixture, parameters: Parameters, responses: Float[Array, "row item"]
) -> Posterior:
    return _for_rows(_posterior, mixture, parameters, responses)


def _for_rows[Tree](
    function: Callable[[Mixture, Parameters, Array], Tree],
    mixture: Mixture,
    parameters: Parameters,
    responses: Array,
) -> Tree:
    """A parameter with two axes has a row of its own for each row of the responses."""
    dtype = jnp.result_type(*parameters.values(), 0.0)
    parameters = {name: values.astype(dtype) for name, values in parameters.items()}
    mixture = in_precision(mixture, dtype)
    varying = {name: values for name, values in parameters.items() if values.ndim == 2}
    if not varying:
        return function(mixture, parameters, responses)

    def of_row(row: tuple[Parameters, Array]) -> Tree:
        own, cells = row
        results = function(mixture, {**parameters, **own}, cells[None])
        return jax.tree.map(lambda result: result[0], results)

    size = mixture.chunk_rows(chunk_room(), safely=True)
    return map_rows(jax.vmap(of_row), (varying, responses), size)


def _log_prob(mixture: Mixture, parameters: Parameters, responses: Array) -> Array:
    log_likelihood = _log_likelihoods(mixture, mixture.log_chances(parameters), signs(responses))
    is_usable = mixture.distribution.is_possible(parameters) & are_answers(responses).all(1)
    return void_unless(is_usable, log_likelihood)


def _posterior(mixture: Mixture, parameters: Parameters, responses: Array) -> Posterior:
    of_chunk = posterior_kernel(mixture, parameters)
    is_possible = mixture.distribution.is_possible(parameters)

    def of_rows(cells: Array) -> Posterior:
        is_usable = is_possible & are_answers(cells).all(1)
        results = of_chunk(signs(cells).T)
        return jax.tree.map(lambda result: void_unless(is_usable, result).T, results)

    return map_rows(of_rows, responses, mixture.scoring_rows(chunk_room()))


def void_unless(is_usable: Bool[Array, "*row"], values: Array) -> Array:
    """Give the other rows, along the last axis, NaN; or no flag, or the position -1."""
    is_usable = jnp.broadcast_to(is_usable, values.shape)
    if jnp.issubdtype(values.dtype, jnp.floating):
        # A factor reaches the derivatives too.
        return values * jnp.where(is_usable, 1, jnp.nan).astype(values.dtype)
    return values & is_usable if values.dtype == bool else jnp.where(is_usable, values, -1)


@jax.custom_jvp
def _log_likelihoods(
    mixture: Mixture, log_chances: Events, answers: Int[Array, "row item"]
) -> Float[Array, " row"]:
    prepared = Prepared(mixture, log_chances, Mode())

    def of_rows(rows: Array) -> Array:
        return prepared.applied(lambda answered: answered.log_likelihood, rows.T)

    return map_rows(of_rows, answers, mixture.chunk_rows(chunk_room()))


@_log_likelihoods.defjvp
def _by_expected_counts(
    primals: tuple[Mixture, Events, Array], tangents: tuple[Mixture, Events, Array]
) -> tuple[Array, Array]:
    """A row's gradient is its expected counts, which a fit adds up with the rows' weights.

    That sum is linear in the weights, so its transpose gives each row's change. Reverse mode
    transposes it back, and so runs the same pass as a fit.
    """
    mixture, log_chances, answers = primals
    prepared = Prepared(mixture, log_chances, Mode(careful=True))
    dtype = log_chances.learnt.dtype
    one_row = jnp.zeros((answers.shape[1], 1), answers.dtype), jnp.ones(1, dtype)
    _, shapes = jax.eval_shape(prepared.chunk_sums, *one_row)
    _, transposed_counts = jax.vjp(prepared.counts, jax.tree.map(jnp.zeros_like, shapes))
    (change_per_sum,) = transposed_counts(tangents[1])

    def changes(rows: Array) -> Array:
        weights = jnp.ones(len(rows), dtype)
        _, transposed_sums = jax.vjp(lambda w: prepared.chunk_sums(rows.T, w)[1], weights)
        return transposed_sums(change_per_sum)[0]

    return _log_likelihoods(*primals), map_rows(changes, answers, mixture.chunk_rows(chunk_room()))
