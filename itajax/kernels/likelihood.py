"""The summed log-likelihood of each model, as a function of plain arrays."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from itajax.errors import InputError
from itajax.kernels.answers import are_answers, signs
from itajax.kernels.by_row import void_unless
from itajax.kernels.chunks import chunk_room, chunked
from itajax.kernels.circuits import Circuit
from itajax.kernels.distributions import (
    ConstantLearning,
    Events,
    FreeStates,
    LearningByAbility,
)
from itajax.kernels.halves import halves_of
from itajax.kernels.mixture import Mixture, Prepared, in_precision
from itajax.kernels.parts.base import Mode, Part
from itajax.kernels.parts.linked import LinkedUnits
from itajax.kernels.parts.listed import ListedStates
from itajax.kernels.parts.lone import LoneItems
from itajax.kernels.population import Population

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int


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
    is_traced = any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(states))
    flags = (jnp if is_traced else np).asarray(states, bool)
    _check_shape("pi", pi, flags.shape[:1], "a value for each state")
    _check_columns(responses, flags.shape[1])
    halves = None if is_traced else halves_of(flags)
    part = ListedStates(flags.astype(np.float32), np.ones(len(flags), bool), halves)
    mixture = Mixture(Population.normal(1), (part,), FreeStates())
    return _total(mixture, {"beta": beta, "eta": eta, "pi": pi}, responses, weights)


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
    _check_columns(responses, len(circuit.class_index))
    mixture = Mixture(Population.normal(1), (LinkedUnits.of(circuit),), ConstantLearning())
    parameters = {"beta": beta, "eta": eta, "g": _by_class("g", g, circuit)}
    is_rate = (jnp.asarray(g) >= 0) & (jnp.asarray(g) <= 1)
    return void_unless(is_rate.all(), _total(mixture, parameters, responses, weights))


def ability_log_likelihood(
    beta: Float[Array, " item"],
    eta: Float[Array, " item"],
    slope: Float[Array, " item"],
    intercept: Float[Array, " item"],
    circuit: Circuit | None,
    responses: Float[Array, "row item"],
    weights: Float[Array, " row"] | None = None,
    nodes: int = 48,
) -> Float[Array, ""]:
    """Like `slm_log_likelihood`, with `slope` and `intercept` in place of g.

    `circuit` is a relation's, or None for no pairs. `nodes`, such as a model's, must be a constant.
    """
    curves = {"slope": slope, "intercept": intercept}
    part: Part
    if circuit is None:
        n_items = np.shape(responses)[-1]
        for name, values in curves.items():
            _check_shape(name, values, (n_items,), "a value for each item")
        part = LoneItems(np.ones(n_items, bool), np.arange(n_items))
    else:
        n_items = len(circuit.class_index)
        curves = {name: _by_class(name, values, circuit) for name, values in curves.items()}
        part = LinkedUnits.of(circuit)
    _check_columns(responses, n_items)
    mixture = Mixture(Population.normal(nodes), (part,), LearningByAbility())
    return _total(mixture, {"beta": beta, "eta": eta, **curves}, responses, weights)


def _by_class(name: str, values: ArrayLike, circuit: Circuit) -> Array:
    """Give a value for each class, and check the length: JAX would read past an array's end."""
    values = jnp.asarray(values)
    if values.shape == np.shape(circuit.class_index):
        values = values[circuit.first_items]
    meaning = "a value for each item, or for each class"
    _check_shape(name, values, np.shape(circuit.first_items), meaning)
    return values


def _check_shape(name: str, array: ArrayLike, shape: tuple[int, ...], meaning: str) -> None:
    if np.shape(array) != shape:
        raise InputError(f"{name} needs {meaning}: shape {shape}, not {np.shape(array)}.")


def _check_columns(responses: ArrayLike, n_items: int) -> None:
    shape = (*np.shape(responses)[:1], n_items)
    _check_shape("responses", responses, shape, "a column for each item")


def _total(
    mixture: Mixture, given: dict[str, Array], responses: Array, weights: Array | None
) -> Array:
    """Bring a user's arguments to one precision, and the responses into chunks."""
    dtype = jnp.result_type(*map(jnp.asarray, given.values()), 0.0)
    n_rows, n_items = np.shape(responses)
    parameters = {name: jnp.asarray(values, dtype) for name, values in given.items()}
    for name in ("beta", "eta"):
        parameters[name] = jnp.broadcast_to(parameters[name], (n_items,))
    weights = jnp.asarray(jnp.ones(n_rows) if weights is None else weights, dtype)
    size = min(max(n_rows, 1), mixture.chunk_rows(chunk_room()))
    mixture = in_precision(mixture, dtype)
    chunks = chunked(signs(responses), size), chunked(weights, size)
    total = _weighted_sum(mixture, mixture.log_chances(parameters), *chunks)
    # NumPy answers that `jit` closes over are checked once, while it traces.
    cells = responses if isinstance(responses, jax.Array) else np.asarray(responses)
    is_usable = mixture.distribution.is_possible(parameters) & (weights >= 0).all()
    return void_unless(is_usable & are_answers(cells).all(), total)


@jax.custom_jvp
def _weighted_sum(
    mixture: Mixture,
    log_chances: Events,
    answers: Int[Array, "chunk item row"],
    weights: Float[Array, "chunk row"],
) -> Float[Array, ""]:
    rows, _ = Prepared(mixture, log_chances, Mode(careful=True)).expected_counts(answers, weights)
    return (rows * weights).sum()


@_weighted_sum.defjvp
def _by_expected_counts(
    primals: tuple[Mixture, Events, Array, Array], tangents: tuple[Mixture, Events, Array, Array]
) -> tuple[Array, Array]:
    """The weights are known beforehand, so the pass for the value also gives the gradient."""
    mixture, log_chances, answers, weights = primals
    _, change_of_chances, _, change_of_weights = tangents
    prepared = Prepared(mixture, log_chances, Mode(careful=True))
    rows, counts = prepared.expected_counts(answers, weights)
    changes = jax.tree.map(lambda count, change: (count * change).sum(), counts, change_of_chances)
    change = jnp.stack(jax.tree.leaves(changes)).sum() + (rows * change_of_weights).sum()
    return (rows * weights).sum(), change
