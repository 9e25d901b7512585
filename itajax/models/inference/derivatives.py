"""Derivatives of a model's log-likelihood in its free parameters, in the order of their layout."""

from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from itajax.data.cells import MISSING
from itajax.data.patterns import Patterns
from itajax.data.signs import chunks_of_signs
from itajax.kernels.distributions import Parameters
from itajax.kernels.mixture import Mixture, evaluate
from itajax.kernels.parts.base import Mode
from itajax.models.fitting.expectation import Expectation, Settings
from itajax.models.model import Model
from itajax.models.parameters.layout import Layout
from itajax.runtime.programs import sharded_program
from itajax.runtime.sharding import joined, shard
from itajax.runtime.threads import parallel_map

_ROWS_AT_ONCE = 128  # Each has a gradient, of perhaps thousands of parameters.
# With so many simulated learners, a standard error is itself good to a few percent.
_LEAST_LEARNERS = 20_000
_LEARNERS_PER_PARAMETER = 25
_LEARNERS_AT_ONCE = 2**13


def _gradient(
    mixture: Mixture, parameters: Parameters, marks_underflow: bool, *data: Array
) -> Parameters:
    mode = Mode(careful=True, marks_underflow=marks_underflow)
    derivatives = evaluate(mixture, mode, parameters, *data).derivatives
    return {name: each.gradient for name, each in derivatives.items()}


def _row_gradients(
    mixture: Mixture, parameters: Parameters, rows: Array, marks_underflow: bool
) -> Parameters:
    def of_row(row: Array) -> Parameters:
        return _gradient(mixture, parameters, marks_underflow, row[None], jnp.ones((1, 1)))

    return jax.vmap(of_row)(rows)


def _hessian_times(
    parameters: Parameters,
    direction: Parameters,
    mixture: Mixture,
    answers: Array,
    weights: Array,
    n_chunks: Array,
    marks_underflow: bool,
) -> Parameters:
    def gradient(parameters: Parameters) -> Parameters:
        return _gradient(mixture, parameters, marks_underflow, answers[0], weights[0], n_chunks)

    return jax.jvp(gradient, (parameters,), (direction,))[1]


_run_row_gradients = sharded_program(_row_gradients, may_underflow=True)
_run_hessian_times = sharded_program(_hessian_times, may_underflow=True)


def pattern_scores(
    model: Model, layout: Layout, codes: np.ndarray
) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield blocks of rows of `codes`, with the gradient of each row's log-probability."""
    mixture = model.summation.mixture
    parameters = model.summation.padded(model.parameters)

    def block(start: int) -> tuple[slice, np.ndarray]:
        rows = slice(start, start + _ROWS_AT_ONCE)
        signs = shard(chunks_of_signs(codes[rows], 1, _ROWS_AT_ONCE))
        gradients = jax.tree.map(joined, _run_row_gradients(mixture, parameters, signs))
        return rows, layout.summed(gradients)[: len(codes[rows])]

    return parallel_map(block, range(0, len(codes), _ROWS_AT_ONCE))


def observed_information(model: Model, layout: Layout, patterns: Patterns) -> np.ndarray:
    """Give minus the Hessian, taking each pi as a free weight."""
    summation = model.summation
    parameters = summation.padded(model.parameters)
    row_blocks = Expectation(summation, [patterns], Settings()).row_blocks

    def column(index: int) -> np.ndarray:
        unit_vector = 1.0 * (np.arange(layout.size) == index)
        direction = summation.padded(layout.parameters(unit_vector, fixed=0), 0)
        products = (_run_hessian_times(parameters, direction, *block) for block in row_blocks)
        return -np.sum([layout.summed(shards).sum(axis=0) for shards in products], axis=0)

    information = np.zeros((layout.size, layout.size))
    is_state = layout.is_state
    others = np.flatnonzero(~is_state).tolist()
    for index, values in zip(others, parallel_map(column, others), strict=True):
        information[index] = values
        information[:, index] = values
    if is_state.any():
        # A pattern's probability is linear in pi, so this block needs only first derivatives.
        by_states = np.zeros((is_state.sum(), is_state.sum()))
        for rows, scores in pattern_scores(model, layout, patterns.codes):
            weighted = scores[:, is_state] * np.sqrt(patterns.weights[rows])[:, None]
            by_states += weighted.T @ weighted
        information[np.ix_(is_state, is_state)] = by_states
    return information


def expected_information(model: Model, layout: Layout, patterns: Patterns) -> np.ndarray:
    """Estimate the mean of the observed information, on learners who answer the same items."""
    rng = np.random.default_rng(0)
    n_learners = max(_LEAST_LEARNERS, _LEARNERS_PER_PARAMETER * layout.size)
    information = np.zeros((layout.size, layout.size))
    for batch in np.array_split(np.arange(n_learners), -(-n_learners // _LEARNERS_AT_ONCE)):
        rows = rng.choice(len(patterns.codes), len(batch), p=patterns.weights / patterns.n)
        _, codes = model.draw(rng, len(batch))
        codes[patterns.codes[rows] == MISSING] = MISSING
        scores = np.vstack([block for _, block in pattern_scores(model, layout, codes)])
        information += scores.T @ scores
    # This divisor makes the inverse unbiased.
    return information * patterns.n / (n_learners - layout.size)
