"""Derivatives of a model's log-likelihood in its free parameters, in the order of their layout."""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from itajax.data.cells import MISSING
from itajax.data.patterns import Patterns
from itajax.data.signs import chunks_of_signs
from itajax.models.fitting.expectation import Expectation
from itajax.models.model import Model
from itajax.models.parameters.layout import Layout
from itajax.runtime.programs import sharded_program
from itajax.runtime.sharding import joined, shard
from itajax.runtime.threads import parallel_map

_ROWS_AT_ONCE = 128
_LEAST_LEARNERS, _LEARNERS_PER_PARAMETER, _LEARNERS_AT_ONCE = 20_000, 25, 2**13


def _gradient(evaluate: Any, kernels: Any, *arguments: Any) -> dict[str, jax.Array]:
    slopes = evaluate(kernels, *arguments, careful=True).slopes
    return {name: slope.gradient for name, slope in slopes.items()}


def _row_gradients(evaluate: Any, kernels: Any, at: Any, constants: Any, rows: Any) -> Any:
    def one(row: jax.Array) -> Any:
        return _gradient(evaluate, kernels, at, constants, row[None], jnp.ones((1, 1)), None)

    return jax.vmap(one)(rows)


def _gradient_slope(evaluate: Any, kernels: Any, at: Any, direction: Any, *share: Any) -> Any:
    constants, answers, weights, n_chunks = share
    data = constants, answers[0], weights[0], n_chunks
    return jax.jvp(lambda at: _gradient(evaluate, kernels, at, *data), (at,), (direction,))[1]


_run_row_gradients = sharded_program(_row_gradients, n_static=2, may_underflow=True)
_run_gradient_slope = sharded_program(_gradient_slope, n_static=2, may_underflow=True)


def pattern_scores(model: Model, layout: Layout, codes: np.ndarray) -> Iterator[tuple[slice, Any]]:
    """Yield blocks of rows of `codes`, with the gradient of each row's log-probability."""
    sums = model.summation
    given = sums.evaluate, sums.kernels, sums.padded(model.parameters), sums.constants

    def block(start: int) -> tuple[slice, np.ndarray]:
        rows = slice(start, start + _ROWS_AT_ONCE)
        found = _run_row_gradients(*given, shard(chunks_of_signs(codes[rows], 1, _ROWS_AT_ONCE)))
        return rows, layout.summed(jax.tree.map(joined, found))[: len(codes[rows])]

    return parallel_map(block, range(0, len(codes), _ROWS_AT_ONCE))


def observed_information(model: Model, layout: Layout, patterns: Patterns) -> np.ndarray:
    """Give minus the Hessian, taking each pi as a free weight."""
    sums, is_state = model.summation, layout.is_state
    given = sums.evaluate, sums.kernels, sums.padded(model.parameters)
    shares = Expectation(sums, [patterns]).shares

    def column(index: int) -> np.ndarray:
        direction = layout.parameters(1.0 * (np.arange(len(is_state)) == index), fixed=0)
        found = (_run_gradient_slope(*given, sums.padded(direction, 0), *share) for share in shares)
        return -sum(layout.summed(shards).sum(axis=0) for shards in found)  # type: ignore[return-value]

    information, others = np.zeros((len(is_state),) * 2), np.flatnonzero(~is_state).tolist()
    for index, values in zip(others, parallel_map(column, others), strict=True):
        information[index] = information[:, index] = values
    if is_state.any():
        # A pattern's probability is linear in pi, so this block needs only first derivatives.
        by_states = np.zeros((is_state.sum(),) * 2)
        for rows, scores in pattern_scores(model, layout, patterns.codes):
            weighted = scores[:, is_state] * np.sqrt(patterns.weights[rows])[:, None]
            by_states += weighted.T @ weighted
        information[np.ix_(is_state, is_state)] = by_states
    return information


def expected_information(model: Model, layout: Layout, patterns: Patterns) -> np.ndarray:
    """Estimate the mean of the observed information, on learners who answer the same items."""
    rng, size = np.random.default_rng(0), len(layout.is_state)
    n_learners, information = (
        max(_LEAST_LEARNERS, _LEARNERS_PER_PARAMETER * size),
        np.zeros((size, size)),
    )
    for n in map(len, np.array_split(np.arange(n_learners), -(-n_learners // _LEARNERS_AT_ONCE))):
        like = patterns.codes[rng.choice(len(patterns.codes), n, p=patterns.weights / patterns.n)]
        codes = np.where(like == MISSING, like, model.draw(rng, n)[1])
        scores = np.vstack([block for _, block in pattern_scores(model, layout, codes)])
        information += scores.T @ scores
    # This divisor makes the inverse unbiased.
    return information * patterns.n / (n_learners - size)
