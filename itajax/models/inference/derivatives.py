"""Derivatives of a model's log-likelihood in its rates and then its pi, by autodiff."""

from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from itajax.data.cells import MISSING
from itajax.data.patterns import Patterns
from itajax.models.model import Model
from itajax.runtime.devices import on_device
from itajax.runtime.programs import program
from itajax.runtime.shapes import bucket, padded
from itajax.runtime.threads import parallel_map

_ROWS_AT_ONCE = 128


def _gradient(log_likelihood: Callable, point: Any, *data: Any) -> jax.Array:
    return jnp.concatenate(jax.grad(log_likelihood, (0, 1))(*point, *data))


def _row_gradients(log_likelihood: Callable, point: Any, constants: Any, rows: Any) -> jax.Array:
    return jax.vmap(lambda row: _gradient(log_likelihood, point, constants, row[None], None))(rows)


def _gradient_slope(log_likelihood: Callable, point: Any, direction: Any, data: Any) -> jax.Array:
    def gradient(rates: jax.Array) -> jax.Array:
        return _gradient(log_likelihood, (rates, point[1]), *data)

    return jax.jvp(gradient, (point[0],), (direction,))[1]


_run_row_gradients = program(_row_gradients, threaded=True, static_argnums=0)
_run_gradient_slope = program(_gradient_slope, threaded=True, static_argnums=0)


def _responses(codes: np.ndarray, n_rows: int) -> np.ndarray:
    # The kernels take any value but 0 and 1 as missing.
    return padded(codes, n_rows, fill=MISSING)


def pattern_scores(model: Model, codes: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield blocks of rows of `codes`, with the gradient of each row's log-probability."""
    engine, point = model.engine, model.parameters

    def block(start: int) -> tuple[slice, np.ndarray]:
        rows = slice(start, start + _ROWS_AT_ONCE)
        responses = _responses(codes[rows], _ROWS_AT_ONCE)
        scores = _run_row_gradients(engine.log_likelihood, point, engine.constants, responses)
        return rows, scores[: len(codes[rows])]

    return parallel_map(block, range(0, len(codes), _ROWS_AT_ONCE))


def observed_information(model: Model, patterns: Patterns) -> np.ndarray:
    """Give minus the Hessian, taking each pi as a free weight."""
    engine, point = model.engine, model.parameters
    n_rates, n_rows = len(point[0]), bucket(len(patterns.codes), 64)
    data = on_device(
        (engine.constants, _responses(patterns.codes, n_rows), padded(patterns.weights, n_rows))
    )

    def column(direction: np.ndarray) -> np.ndarray:
        return _run_gradient_slope(engine.log_likelihood, point, direction, data)

    by_rates = -np.array(list(parallel_map(column, np.eye(n_rates))))
    information = np.zeros((by_rates.shape[1],) * 2)
    information[:n_rates], information[:, :n_rates] = by_rates, by_rates.T
    if len(point[1]):
        # A pattern's probability is linear in pi, so this block needs only first derivatives.
        for rows, scores in pattern_scores(model, patterns.codes):
            weighted = scores[:, n_rates:] * np.sqrt(patterns.weights[rows])[:, None]
            information[n_rates:, n_rates:] += weighted.T @ weighted
    return information
