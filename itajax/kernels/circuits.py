"""Variable elimination as an arithmetic circuit, evaluated in any semiring.

Each gate is a ⊗ b ⊕ c ⊗ d of earlier wires. Gates come in blocks of one size, so the compiled
program is one short loop, whatever the diagram. Respondents lie along the last axis.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from itajax.kernels.arrays import LOG_ZERO, TIE, Planned
from itajax.kernels.bits import gathered
from itajax.kernels.chunks import rows_within

if TYPE_CHECKING:
    from jaxtyping import Array, Float

# The wires are these two, then the inputs, then the gates.
ZERO, ONE, FIRST_INPUT = range(3)
# The inputs: a row of classes for each way that a class can stand in a state
MASTERED, READY, BLOCKED = range(3)
# On a CPU, circuits of up to so many wires run best on the first number of rows, and larger ones
# on the second. Both are quicker than 32 or 64 rows.
_FEW_WIRES = 2**13
_ROWS_IF_FEW, _ROWS_IF_MANY = 128, 16
_MOST_ROWS = 2**14  # Enough to fill a GPU


class Circuit(NamedTuple):
    """Sums, over the states of a relation, the product of each class's input."""

    gates: Planned  # blocks × 4 operands × gates
    root: Planned
    # A second circuit, of plain sums and products, gives what flows from the root through each
    # wire. Its inputs are the shares of the two terms of each gate.
    flow_gates: Planned
    input_flows: Planned  # 3 × class: its wires for the inputs
    class_index: Planned  # Of each item
    first_items: Planned  # Of each class
    # A count for each of the two. If given, later blocks are skipped, at the price of reverse mode.
    n_blocks: Planned | None = None

    @property
    def n_gates(self) -> int:
        return self.gates.shape[0] * self.gates.shape[2]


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
    takes_second = (second > first + TIE).astype(jnp.int8)
    return 1 - takes_second, takes_second


SUM = Semiring(0, 1, jnp.multiply, jnp.add, _proportions)
LOG_SUM = Semiring(LOG_ZERO, 0, jnp.add, jnp.logaddexp, _log_proportions)
LOG_MAX = Semiring(LOG_ZERO, 0, jnp.add, jnp.maximum, _winner)


def _written(values: Array, start: Array | int, rows: Array) -> Array:
    return lax.dynamic_update_slice_in_dim(values, rows, start, 0, allow_negative_indices=False)


def _wires(n_wires: int, zero: float, one: float, row: Array) -> Array:
    """Make room for the wires, of which only the first two are set."""
    # Any filler will do, but a constant one XLA would build once and then copy for each chunk.
    filler = jnp.broadcast_to(lax.stop_gradient(row[0]), (n_wires, len(row)))
    return _written(filler, 0, jnp.full((2, len(row)), jnp.array([[zero], [one]]), row.dtype))


def evaluate(
    semiring: Semiring, circuit: Circuit, inputs: Float[Array, "3 class row"]
) -> tuple[Float[Array, " row"], Float[Array, "3 class row"]]:
    """Give the root's value, and the share of it that flows through each input.

    For sums those shares are posterior probabilities; for maxima they mark the best state.
    """
    n_blocks, _, size = circuit.gates.shape
    n_flow_blocks, _, flow_size = circuit.flow_gates.shape
    flat = inputs.reshape(-1, inputs.shape[-1])
    first_gate = FIRST_INPUT + len(flat)
    first_flow = FIRST_INPUT + 2 * n_blocks * size
    values = _wires(first_gate + n_blocks * size, semiring.zero, semiring.one, flat[0])
    values = _written(values, FIRST_INPUT, flat)
    share_dtype = jax.eval_shape(semiring.shares, flat, flat)[0].dtype
    flows = _wires(first_flow + n_flow_blocks * flow_size, 0, 1, flat[0].astype(share_dtype))
    used = (n_blocks, n_flow_blocks) if circuit.n_blocks is None else circuit.n_blocks

    def upward(block: Array, wires: tuple[Array, Array]) -> tuple[Array, Array]:
        values, flows = wires
        a, b, c, d = gathered(values, gathered(circuit.gates, block))
        terms = semiring.times(a, b), semiring.times(c, d)
        shares = jnp.stack(semiring.shares(*terms), 1).reshape(2 * size, -1)
        return (
            _written(values, first_gate + size * block, semiring.plus(*terms)),
            _written(flows, FIRST_INPUT + 2 * size * block, shares),
        )

    def downward(block: Array, flows: Array) -> Array:
        a, b, c, d = gathered(flows, gathered(circuit.flow_gates, block))
        return _written(flows, first_flow + flow_size * block, a * b + c * d)

    values, flows = lax.fori_loop(0, used[0], upward, (values, flows))
    flows = lax.fori_loop(0, used[1], downward, flows)
    return values[circuit.root], gathered(flows, circuit.input_flows)


def log_inputs(learnt: Float[Array, "class row"], only_ready: Array) -> Float[Array, "3 class row"]:
    return jnp.stack([learnt, jnp.broadcast_to(only_ready, learnt.shape), jnp.zeros_like(learnt)])


def chunk_rows(circuit: Circuit, room: int | None) -> int:
    n_wires = circuit.n_gates + 3 * len(circuit.class_index)
    if room is None:
        return _ROWS_IF_FEW if n_wires <= _FEW_WIRES else _ROWS_IF_MANY
    return rows_within(room, n_wires, _MOST_ROWS)
