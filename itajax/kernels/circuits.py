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

from itajax.kernels.bits import gathered
from itajax.kernels.underflow import is_safe, where_not_underflowed

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int

# The nodes are these two, then the inputs, then the gates.
ZERO, ONE, FIRST_INPUT = range(3)
# The inputs: a row of classes for each way that a class can stand in a state
MASTERED, READY, BLOCKED = range(3)
_TIE = 1e-9


class Circuit(NamedTuple):
    """Sums, over the states of a relation, the product of each class's input."""

    gates: Any  # blocks × 4 operands × gates
    root: Any
    # A second circuit, of plain sums and products, gives what flows from the root through each
    # node. Its inputs are the shares of the two terms of each gate.
    flow_gates: Any
    input_flows: Any  # 3 × class: its nodes for the inputs
    class_index: Any  # Of each item
    first_items: Any  # Of each class
    # A count for each of the two. If given, later blocks are skipped, at the price of reverse mode.
    n_blocks: Any = None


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


def _written(values: Array, start: Array | int, rows: Array) -> Array:
    return lax.dynamic_update_slice_in_dim(values, rows, start, 0, allow_negative_indices=False)


def _nodes(n_nodes: int, zero: float, one: float, row: Array) -> Array:
    """Make room for the nodes, of which only the first two are set."""
    # Any filler will do, but a constant one XLA would build once and then copy for each chunk.
    filler = jnp.broadcast_to(lax.stop_gradient(row[0]), (n_nodes, len(row)))
    return _written(filler, 0, jnp.full((2, len(row)), jnp.array([[zero], [one]]), row.dtype))


def evaluate(
    semiring: Semiring, circuit: Circuit, inputs: Float[Array, "3 class row"]
) -> tuple[Float[Array, " row"], Float[Array, "3 class row"]]:
    """Give the root's value, and the share of it that flows through each input.

    For sums those shares are posterior probabilities; for maxima they mark the best state.
    """
    (n_blocks, _, size), flat = circuit.gates.shape, inputs.reshape(-1, inputs.shape[-1])
    n_flow_blocks, _, flow_size = circuit.flow_gates.shape
    first_gate, first_flow = FIRST_INPUT + len(flat), FIRST_INPUT + 2 * n_blocks * size
    values = _nodes(first_gate + n_blocks * size, semiring.zero, semiring.one, flat[0])
    values = _written(values, FIRST_INPUT, flat)
    kind = jax.eval_shape(semiring.shares, flat, flat)[0].dtype
    flows = _nodes(first_flow + n_flow_blocks * flow_size, 0, 1, flat[0].astype(kind))
    used = (n_blocks, n_flow_blocks) if circuit.n_blocks is None else circuit.n_blocks

    def upward(block: Array, nodes: tuple[Array, Array]) -> tuple[Array, Array]:
        a, b, c, d = gathered(nodes[0], gathered(circuit.gates, block))
        terms = semiring.times(a, b), semiring.times(c, d)
        shares = jnp.stack(semiring.shares(*terms), 1).reshape(2 * size, -1)
        return (
            _written(nodes[0], first_gate + size * block, semiring.plus(*terms)),
            _written(nodes[1], FIRST_INPUT + 2 * size * block, shares),
        )

    def downward(block: Array, flows: Array) -> Array:
        a, b, c, d = gathered(flows, gathered(circuit.flow_gates, block))
        return _written(flows, first_flow + flow_size * block, a * b + c * d)

    values, flows = lax.fori_loop(0, used[0], upward, (values, flows))
    flows = lax.fori_loop(0, used[1], downward, flows)
    return values[circuit.root], gathered(flows, circuit.input_flows)


def log_inputs(learnt: Float[Array, "class row"], only_ready: Array) -> Float[Array, "3 class row"]:
    return jnp.stack([learnt, jnp.broadcast_to(only_ready, learnt.shape), jnp.zeros_like(learnt)])


def log_sum(
    circuit: Circuit, learnt: Float[Array, "class row"], only_ready: Float[Array, "class 1"]
) -> tuple[Array, Array]:
    """`evaluate` these `log_inputs` in `LOG_SUM`, by way of the far quicker `SUM` if it is safe."""
    # Each class's inputs are scaled so that the largest is 1.
    is_likelier = learnt > 0
    lesser = jnp.exp(jnp.where(is_likelier, -learnt, learnt))
    has, lacks = jnp.where(is_likelier, 1, lesser), jnp.where(is_likelier, lesser, 1)
    total, flows = evaluate(SUM, circuit, jnp.stack([has, lacks * jnp.exp(only_ready), lacks]))
    scale = jnp.where(is_likelier, learnt, 0).sum(0)
    return where_not_underflowed(
        total,
        (jnp.log(jnp.where(is_safe(total), total, 1)) + scale, flows),
        lambda: evaluate(LOG_SUM, circuit, log_inputs(learnt, only_ready)),
    )


def by_class(circuit: Circuit, n_classes: int, values: Float[Array, "item row"]) -> Array:
    return jnp.zeros((n_classes, values.shape[1]), values.dtype).at[circuit.class_index].add(values)


def nearest_distance(circuit: Circuit, answers: Int[Array, "item row"]) -> Array:
    """Give the Hamming distance from each row's `signs` to its nearest state.

    The circuit must have room for a class for each item.
    """
    agreement = by_class(circuit, len(answers), answers.astype(jnp.float32))
    best, _ = evaluate(LOG_MAX, circuit, log_inputs(agreement, 0 * agreement))
    return (answers > 0).sum(0) - best


def chunk_rows(circuit: Circuit, room: int | None) -> int:
    n_nodes = circuit.gates.size // 4 + 3 * len(circuit.class_index)
    if room is None:  # On a CPU, 32 or 64 rows are slower than either of these.
        return 128 if n_nodes <= 2**13 else 16
    return min(max(room >> (n_nodes - 1).bit_length(), 32), 2**14)
