"""Variable elimination as an arithmetic circuit, evaluated in any semiring.

Each gate is a ⊗ b ⊕ c ⊗ d of earlier nodes. Gates come in blocks of one size, so the compiled
program is one short loop, whatever the diagram. Respondents lie along the last axis.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from itajax.kernels.underflow import is_safe, where_not_underflowed

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int

# The nodes are these two, then the inputs, then the gates.
ZERO, ONE, FIRST_INPUT = range(3)
# The inputs: a row of classes for each way that a class can stand in a state
MASTERED, READY, BLOCKED = range(3)
_TIE = 1e-9
_IN_BOUNDS: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}


class Circuit(NamedTuple):
    """Sums, over the states of a relation, the product of each class's input."""

    gates: Any  # blocks × 4 operands × gates
    root: Any
    class_index: Any  # Of each item
    first_items: Any  # Of each class
    n_blocks: Any = None  # If given, the later blocks are skipped, at the price of reverse mode


class Semiring(NamedTuple):
    zero: float
    one: float
    times: Callable[[Array, Array], Array]
    plus: Callable[[Array, Array], Array]
    # Each of two terms' share in their sum
    shares: Callable[[Array, Array], tuple[Array, Array]]


def _proportions(first: Array, second: Array) -> tuple[Array, Array]:
    total = first + second
    scale = 1 / jnp.where(total > jnp.finfo(total.dtype).tiny ** 0.9, total, 1)
    return first * scale, second * scale


def _log_proportions(first: Array, second: Array) -> tuple[Array, Array]:
    return lax.logistic(first - second), lax.logistic(second - first)


def _winner(first: Array, second: Array) -> tuple[Array, Array]:
    takes_second = (second > first + _TIE).astype(jnp.int8)
    return 1 - takes_second, takes_second


# Not -inf, whose differences are NaN
_LOG_ZERO = -1e30
SUM = Semiring(0, 1, jnp.multiply, jnp.add, _proportions)
LOG_SUM = Semiring(_LOG_ZERO, 0, jnp.add, jnp.logaddexp, _log_proportions)
LOG_MAX = Semiring(_LOG_ZERO, 0, jnp.add, jnp.maximum, _winner)


def _terms(semiring: Semiring, values: Array, operands: Array) -> tuple[Array, Array]:
    a, b, c, d = values.at[operands].get(**_IN_BOUNDS)
    return semiring.times(a, b), semiring.times(c, d)


def evaluate(
    semiring: Semiring, circuit: Circuit, inputs: Float[Array, "3 class row"]
) -> tuple[Float[Array, " row"], Float[Array, "3 class row"]]:
    """Give the root's value, and the share of it that flows through each input.

    For sums those shares are posterior probabilities; for maxima they mark the best state.
    """
    n_blocks, _, size = circuit.gates.shape
    flat = inputs.reshape(-1, inputs.shape[-1])
    first_gate = FIRST_INPUT + len(flat)
    values = jnp.full((first_gate + n_blocks * size, flat.shape[1]), semiring.zero, flat.dtype)
    values = values.at[ONE].set(semiring.one).at[FIRST_INPUT:first_gate].set(flat)
    n_blocks = n_blocks if circuit.n_blocks is None else circuit.n_blocks

    def upward(block: Array, values: Array) -> Array:
        sums = semiring.plus(*_terms(semiring, values, circuit.gates[block]))
        return lax.dynamic_update_slice_in_dim(values, sums, first_gate + size * block, 0)

    values = lax.fori_loop(0, n_blocks, upward, values)

    def with_flow_of(block: Array, flows: Array) -> tuple[Array, Array]:
        return flows, lax.dynamic_slice_in_dim(flows, first_gate + size * block, size)

    def downward(step: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        (flows, flow), block = carry, n_blocks - 1 - step
        operands = circuit.gates[block]
        first, second = semiring.shares(*_terms(semiring, values, operands))
        parts = jnp.stack([flow * first, flow * second]).repeat(2, axis=0)
        flows = flows.at[operands].add(parts, **_IN_BOUNDS)
        # Reading the next block only after these updates lets XLA make them in place.
        return with_flow_of(block - 1, flows)

    kind = jax.eval_shape(semiring.shares, flat, flat)[0].dtype
    flows = jnp.zeros_like(values, kind).at[circuit.root].set(1)
    flows, _ = lax.fori_loop(0, n_blocks, downward, with_flow_of(n_blocks - 1, flows))
    return values[circuit.root], flows[FIRST_INPUT:first_gate].reshape(inputs.shape)


def log_sum(circuit: Circuit, log_inputs: Float[Array, "3 class row"]) -> tuple[Array, Array]:
    """`evaluate` in `LOG_SUM`, by way of the far quicker `SUM` unless that underflows."""
    top = lax.stop_gradient(jnp.maximum(log_inputs[MASTERED], log_inputs[BLOCKED]))
    total, flows = evaluate(SUM, circuit, jnp.exp(log_inputs - top[None]))
    quick = jnp.log(jnp.where(is_safe(total), total, 1)) + top.sum(0), flows
    return where_not_underflowed(total, quick, lambda: evaluate(LOG_SUM, circuit, log_inputs))


def by_class(circuit: Circuit, n_classes: int, values: Float[Array, "item row"]) -> Array:
    return jnp.zeros((n_classes, values.shape[1]), values.dtype).at[circuit.class_index].add(values)


def nearest_distance(circuit: Circuit, answers: Int[Array, "item row"]) -> Array:
    """Give the Hamming distance from each row's `signs` to its nearest state.

    The circuit must have room for a class for each item.
    """
    agreement = by_class(circuit, len(answers), answers.astype(jnp.float32))
    best, _ = evaluate(LOG_MAX, circuit, jnp.stack([agreement, 0 * agreement, 0 * agreement]))
    return (answers > 0).sum(0) - best


def chunk_rows(circuit: Circuit, room: int | None) -> int:
    cells, least, most = (2**20, 16, 128) if room is None else (room, 32, 2**14)
    n_nodes = circuit.gates.size // 4 + 3 * len(circuit.class_index)
    return min(max(cells >> (n_nodes - 1).bit_length(), least), most)
