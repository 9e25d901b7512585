"""Derivatives of a model's log-likelihood in its rates and then its pi, by autodiff."""

from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from itajax.data.cells import MISSING
from itajax.data.patterns import Patterns
from itajax.models.model import Model
from itajax.runtime.programs import sharded_program
from itajax.runtime.shapes import bucket, model_width, padded
from itajax.runtime.sharding import joined, kept, spread
from itajax.runtime.threads import parallel_map

_ROWS_AT_ONCE = 128


def _gradient(log_likelihood: Callable, point: Any, *data: Any) -> jax.Array:
    return jnp.concatenate(jax.grad(log_likelihood, (0, 1))(*point, *data))


def _row_gradients(log_likelihood: Callable, point: Any, constants: Any, rows: Any) -> jax.Array:
    return jax.vmap(lambda row: _gradient(log_likelihood, point, constants, row[None], None))(rows)


def _gradient_slope(log_likelihood: Callable, point: Any, direction: Any, *data: Any) -> jax.Array:
    def gradient(rates: jax.Array) -> jax.Array:
        return _gradient(log_likelihood, (rates, point[1]), *data)

    return jax.jvp(gradient, (point[0],), (direction,))[1]


_run_row_gradients = sharded_program(_row_gradients, n_static=1)
_run_gradient_slope = sharded_program(_gradient_slope, n_static=1)


def _responses(codes: np.ndarray, n_rows: int) -> np.ndarray:
    # The kernels take any value but 0 and 1 as missing.
    return spread(padded(codes, n_rows, model_width(codes.shape[1]), fill=MISSING))


def _padded_point(model: Model) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray]:
    """Give the model as its kernels take it, and its parameters' places in their gradient."""
    engine, (rates, pi) = model.engine, model.parameters
    point = engine.padded(rates, pi)
    return point, np.r_[engine.rate_places, len(point[0]) + np.arange(len(pi))]


def pattern_scores(model: Model, codes: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield blocks of rows of `codes`, with the gradient of each row's log-probability."""
    engine, (point, places) = model.engine, _padded_point(model)

    def block(start: int) -> tuple[slice, np.ndarray]:
        rows = slice(start, start + _ROWS_AT_ONCE)
        responses = _responses(codes[rows], _ROWS_AT_ONCE)
        scores = _run_row_gradients(engine.log_likelihood, point, engine.constants, responses)
        return rows, joined(scores)[: len(codes[rows])].take(places, axis=1)

    return parallel_map(block, range(0, len(codes), _ROWS_AT_ONCE))


def observed_information(model: Model, patterns: Patterns) -> np.ndarray:
    """Give minus the Hessian, taking each pi as a free weight."""
    engine, (point, places) = model.engine, _padded_point(model)
    n_rates, n_rows = engine.n_rates, bucket(len(patterns.codes), 64)
    weights = spread(padded(patterns.weights, n_rows))
    data = kept((engine.constants, _responses(patterns.codes, n_rows), weights))

    def column(direction: np.ndarray) -> np.ndarray:
        return _run_gradient_slope(engine.log_likelihood, point, direction, *data).sum(0)[places]

    by_rates = -np.array(list(parallel_map(column, np.eye(len(point[0]))[places[:n_rates]])))
    information = np.zeros((by_rates.shape[1],) * 2)
    information[:n_rates], information[:, :n_rates] = by_rates, by_rates.T
    if len(point[1]):
        # A pattern's probability is linear in pi, so this block needs only first derivatives.
        for rows, scores in pattern_scores(model, patterns.codes):
            weighted = scores[:, n_rates:] * np.sqrt(patterns.weights[rows])[:, None]
            information[n_rates:, n_rates:] += weighted.T @ weighted
    return information
