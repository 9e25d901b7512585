"""From a model's expected counts to its gradient, and to a function that JAX can transform."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from itajax.errors import InputError
from itajax.kernels.answers import chunked, lifted, safe_log, signs

# Of probabilities that should sum to 1: room for rounded values, and for finite differences
_SUM_TOLERANCE = 1e-3


class Slope(NamedTuple):
    """What the data say about one block of parameters."""

    gradient: Any
    information: Any  # How many observations would inform each entry if the states were known

    @classmethod
    def of_rate(cls, rate: jax.Array, hits: jax.Array, misses: jax.Array) -> "Slope":
        """From how often the rate's event is expected to have happened, and how often not."""
        hits, misses = (jnp.where(counts < 0, 0, counts) for counts in (hits, misses))
        return cls(hits / lifted(rate) - misses / lifted(1 - rate), hits + misses)


class Evaluation(NamedTuple):
    log_likelihood: Any
    slopes: dict[str, Slope]


def error_slopes(at: dict[str, jax.Array], counts: Any) -> dict[str, Slope]:
    return {
        "beta": Slope.of_rate(at["beta"], counts.slips, counts.solves),
        "eta": Slope.of_rate(at["eta"], counts.guesses, counts.fails),
    }


def check_shape(name: str, array: Any, shape: tuple[int, ...], meaning: str) -> None:
    if np.shape(array) != shape:
        raise InputError(f"{name} needs {meaning}: shape {shape}, not {np.shape(array)}.")


def check_columns(responses: Any, n_items: int) -> None:
    shape = (*np.shape(responses)[:1], n_items)
    check_shape("responses", responses, shape, "a column for each item")


def chunk_room(device: Any = None) -> int | None:
    """Tell how many cells a chunk may have in an accelerator's memory; None on a CPU."""
    device = device or jax.local_devices()[0]
    if device.platform == "cpu":
        return None
    memory = (device.memory_stats() or {}).get("bytes_limit", 2**33)
    # Each cell takes a few arrays of eight bytes, and the data need room too.
    return 1 << ((memory // 128).bit_length() - 1)


def summed_log_likelihood(
    expected_counts: Callable[..., Any], cells: Callable[..., Any]
) -> Callable[..., jax.Array]:
    """`cells` gives, from the three parameters, the probabilities that the counts belong to."""

    @jax.custom_jvp
    def log_likelihood(*arguments: Any) -> jax.Array:
        return (expected_counts(*arguments)[0] * arguments[-1]).sum()

    @log_likelihood.defjvp
    def fisher_identity(primals: Any, tangents: Any) -> tuple[jax.Array, jax.Array]:
        """The gradient is that of the complete data's log-likelihood, at the expected counts."""
        rows, counts = expected_counts(*primals)

        def complete(*parameters: jax.Array) -> jax.Array:
            pairs = zip(counts, cells(*parameters), strict=True)
            return jnp.stack([(count * safe_log(cell)).sum() for count, cell in pairs]).sum()

        _, slope = jax.jvp(complete, primals[:3], tangents[:3])
        return (rows * primals[-1]).sum(), slope + (rows * tangents[-1]).sum()

    return log_likelihood


def total_log_likelihood(
    summed: Callable[..., jax.Array],
    beta: Any,
    eta: Any,
    prior: Any,
    structure: Any,
    responses: Any,
    weights: Any,
    chunk_rows: int,
    is_prior_possible: jax.Array,
) -> jax.Array:
    """Bring a user's arguments to one precision, and the responses into chunks.

    Traced values cannot raise an error. So bad cells and impossible parameters give NaN, in the
    result and in its derivatives.
    """
    dtype = jnp.result_type(*map(jnp.asarray, (beta, eta, prior)), 0.0)
    n_rows, n_items = np.shape(responses)
    size = min(max(n_rows, 1), chunk_rows)
    beta = jnp.broadcast_to(jnp.asarray(beta, dtype), (n_items,))
    eta = jnp.broadcast_to(jnp.asarray(eta, dtype), (n_items,))
    weights = jnp.asarray(jnp.ones(n_rows) if weights is None else weights, dtype)
    total = summed(
        beta,
        eta,
        jnp.asarray(prior, dtype),
        structure,
        chunked(signs(responses), size),
        chunked(weights, size),
    )
    are_rates_possible = are_probabilities(beta) & are_probabilities(eta) & is_prior_possible
    is_usable = are_rates_possible & _are_answers(responses) & (weights >= 0).all()
    return total * jnp.where(is_usable, 1, jnp.nan).astype(dtype)


def are_probabilities(values: ArrayLike) -> jax.Array:
    values = jnp.asarray(values)
    return ((values >= 0) & (values <= 1)).all()


def is_distribution(values: ArrayLike) -> jax.Array:
    return are_probabilities(values) & (jnp.abs(jnp.asarray(values).sum() - 1) <= _SUM_TOLERANCE)


def _are_answers(responses: ArrayLike) -> jax.Array:
    """NumPy answers that `jit` closes over are checked once, while it traces."""
    cells = responses if isinstance(responses, jax.Array) else np.asarray(responses)
    return jnp.asarray(((cells == 0) | (cells == 1) | (cells != cells)).all())
