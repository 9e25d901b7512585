"""Collecting a circuit's gates, and arranging them in blocks."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from itajax.kernels.circuits import FIRST_INPUT, ONE, ZERO, Circuit
from itajax.runtime.devices import on_cpu
from itajax.runtime.shapes import bucket, fine_bucket, model_width, padded

_BLOCK_SIZES = (8, 16, 32, 64, 128, 256, 1024)
# What one step of the loop over the blocks costs a GPU, in gates
_STEP_COST = 6
_FEW_GATES = 2**13


class Schedule(NamedTuple):
    table: np.ndarray  # 4 operands × gates, in layers that need only earlier ones
    size: int  # Of a block. Each layer is padded to whole blocks.
    layer_ends: list[int]  # As nodes; the inputs are the first layer.
    outputs: np.ndarray


class Gates:
    def __init__(self, first_gate: int) -> None:
        self._first_gate = first_gate
        self._tables = [np.zeros((4, 0), int)]
        self.count = 0

    def add(self, operands: np.ndarray) -> np.ndarray:
        """Give a node for each column's a ⊗ b ⊕ c ⊗ d. One that just copies a node is that node."""
        # A lone term comes first.
        operands = np.where(operands[0] == ZERO, operands[::-1], operands)
        is_copy = (operands[2] == ZERO) & (operands[:2] == ONE).any(axis=0)
        nodes = self._first_gate + self.count + np.cumsum(~is_copy) - 1
        self._tables.append(operands[:, ~is_copy])
        self.count += self._tables[-1].shape[1]
        return np.where(is_copy, operands[:2].max(axis=0), nodes)

    def scheduled(self, outputs: np.ndarray) -> Schedule:
        """Put each gate that the `outputs` need in the last layer that it can be in.

        Gates that could come earlier then fill up the layers' last blocks.
        """
        first, operands, height = self._first_gate, np.hstack(self._tables), self._heights(outputs)
        gates = np.argsort(-height, kind="stable")[: np.count_nonzero(height)]
        size = _block_size(len(gates), int(height.max(initial=0)))
        place = np.r_[:first, [-1] * self.count].astype(np.int32)
        ends, of_gates = [first], place[first:]
        for start, end in pairwise([0, *np.cumsum(np.bincount(height)[:0:-1])]):
            due, later = (x[of_gates[x] < 0] for x in (gates[start:end], gates[end:][: 64 * size]))
            ready = later[(place[operands[:, later]] >= 0).all(axis=0)]
            layer = np.concatenate([due, ready[: -len(due) % size]])
            of_gates[layer] = ends[-1] + np.arange(len(layer))
            ends.append(ends[-1] + len(layer) + -len(layer) % size)
        table = np.full((4, max(ends[-1] - first, size)), ZERO, np.int32)
        table[:, of_gates[gates] - first] = place[operands[:, gates]]
        return Schedule(table, size, ends, place[outputs])

    def _heights(self, outputs: np.ndarray) -> np.ndarray:
        """Count the gates on the longest path from each gate to an output; 0 if there is none."""
        height = np.zeros(end := self._first_gate + self.count, int)
        height[outputs] = 1
        for table in self._tables[::-1]:
            own = height[(end := end - table.shape[1]) :][: table.shape[1]]
            np.maximum.at(height, table.T.ravel(), np.repeat(own + (own > 0), 4))
        return height[self._first_gate :]

    def circuit(self, root: int, class_index: np.ndarray, first_items: np.ndarray) -> Circuit:
        own = self.scheduled(np.array(root))
        flows = _flows(own, self._first_gate)
        return Circuit(
            _in_blocks(own.table, own.size),
            np.asarray(own.outputs),
            _in_blocks(flows.table, flows.size),
            flows.outputs.reshape(3, -1),
            class_index.astype(np.int32),
            first_items.astype(np.int32),
        )


def _block_size(n_gates: int, n_layers: int) -> int:
    if on_cpu() and n_gates <= _FEW_GATES:  # A small block's operands stay in the nearest cache.
        return _BLOCK_SIZES[0]
    return min(_BLOCK_SIZES, key=lambda size: (n_gates / size + n_layers) * (size + _STEP_COST))


def _in_blocks(table: np.ndarray, size: int) -> np.ndarray:
    return np.ascontiguousarray(table.reshape(4, -1, size).swapaxes(0, 1))


def _flows(circuit: Schedule, first_gate: int) -> Schedule:
    """Build the gates for what flows through each input, from the root downward.

    A node's flow is the sum, over the terms that use it, of the gate's flow times the term's share.
    """
    table = circuit.table
    operand, gate = np.nonzero(table >= FIRST_INPUT)
    order = np.argsort(table[operand, gate], kind="stable")
    operand, gate = operand[order], gate[order]
    used, gates = table[operand, gate], Gates(FIRST_INPUT + 2 * table.shape[1])
    share = FIRST_INPUT + 2 * gate + operand // 2
    # Each node's flow as two factors. A gate of one term passes them on without multiplying.
    flow = np.tile([[ZERO], [ONE]], first_gate + table.shape[1])
    flow[0, circuit.outputs] = ONE
    passes_on = np.r_[np.zeros(first_gate, bool), table[2] == ZERO]
    for start, end in list(pairwise(np.searchsorted(used, [0, *circuit.layer_ends])))[::-1]:
        users = first_gate + gate[start:end]
        second = np.where(passes_on[users], flow[1, users], share[start:end])
        nodes, terms = _summed(gates, used[start:end], np.array([flow[0, users], second]))
        flow[:, nodes] = terms
        nodes = nodes[~passes_on[nodes]]
        flow[0, nodes] = gates.add(np.vstack([flow[:, nodes], np.full((2, len(nodes)), ZERO)]))
    return gates.scheduled(flow[0, FIRST_INPUT:first_gate])


def _summed(gates: Gates, keys: np.ndarray, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Add up the terms of each of the sorted keys two by two, until it has one term left."""
    while True:
        place = np.arange(len(keys)) - np.searchsorted(keys, keys)
        if not len(seconds := np.flatnonzero(place % 2)):
            return keys, terms
        terms[0, seconds - 1] = gates.add(np.vstack([terms[:, seconds - 1], terms[:, seconds]]))
        terms[1, seconds - 1] = ONE
        keys, terms = keys[place % 2 == 0], terms[:, place % 2 == 0]


def standardised(circuit: Circuit, width: int | None = None) -> Circuit:
    """Pad to `model_width` items, as many classes, and a standard number of blocks.

    With a `width` of the caller's, most circuits on a CPU get one shape, for some loss of speed.
    """
    is_coarse = width is not None and on_cpu()
    n_classes = len(circuit.first_items)
    width = width or model_width(len(circuit.class_index))
    gates = np.asarray(circuit.gates)
    flow_gates = np.asarray(circuit.flow_gates)
    if is_coarse:
        gates = _in_blocks(np.hstack(list(gates)), _BLOCK_SIZES[0])
        flow_gates = _in_blocks(np.hstack(list(flow_gates)), _BLOCK_SIZES[0])
    rooms = _rooms(len(gates), len(flow_gates), width if is_coarse else None)

    def moved(nodes: np.ndarray) -> np.ndarray:
        rows_before = np.clip((nodes - FIRST_INPUT) // n_classes, 0, 3)
        return (nodes + rows_before * (width - n_classes)).astype(np.int32)

    def moved_flows(nodes: np.ndarray) -> np.ndarray:
        is_gate = nodes >= FIRST_INPUT + gates.size // 2
        return (nodes + is_gate * 2 * (rooms[0] - len(gates)) * gates.shape[2]).astype(np.int32)

    return Circuit(
        padded(moved(gates), rooms[0]),
        moved(np.asarray(circuit.root)),
        padded(moved_flows(flow_gates), rooms[1]),
        padded(moved_flows(np.asarray(circuit.input_flows)), 3, width),
        padded(np.asarray(circuit.class_index), width),
        padded(np.asarray(circuit.first_items), width),
        # A GPU would wait for the host at each step of a loop of unknown length.
        np.array([len(gates), len(flow_gates)], np.int32) if on_cpu() else None,
    )


def _rooms(n_blocks: int, n_flow_blocks: int, coarse_width: int | None) -> tuple[int, int]:
    if not on_cpu():
        return bucket(n_blocks), bucket(n_flow_blocks)
    # A CPU skips the unused blocks, so one number can set both and more circuits share a program.
    needed = max(n_blocks, -(-2 * n_flow_blocks // 3))
    room = max(fine_bucket(needed), 32) if coarse_width is None else max(coarse_width, 16)
    while room < needed:
        room *= 3
    return room, 3 * room // 2


def count_terms(circuit: Circuit) -> int:
    """Evaluate with every input 1, in Python's integers: counts of states outgrow any float."""
    n_blocks, _, size = circuit.gates.shape
    first_gate = FIRST_INPUT + 3 * len(circuit.first_items)
    values = np.ones(first_gate + n_blocks * size, object)
    values[ZERO] = 0
    for block, operands in enumerate(np.asarray(circuit.gates)):
        a, b, c, d = values[operands]
        values[first_gate + block * size :][:size] = a * b + c * d
    return values[int(circuit.root)]
