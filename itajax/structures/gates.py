"""Collecting a circuit's gates, and arranging them in blocks."""

import numpy as np

from itajax.kernels.circuits import FIRST_INPUT, ONE, ZERO, Circuit
from itajax.runtime.devices import on_cpu
from itajax.runtime.shapes import bucket, fine_bucket, model_width, padded

_BLOCK_SIZES = (8, 16, 32, 64, 128, 256, 1024)
# What one step of the loop over the blocks costs, in gates
_STEP_COST = 6


class Gates:
    def __init__(self, first_gate: int) -> None:
        self._first_gate = first_gate
        self._tables: list[np.ndarray] = []
        self.count, self.root = 0, ZERO

    def add(self, operands: np.ndarray) -> np.ndarray:
        """Give a node for each column's a ⊗ b ⊕ c ⊗ d. One that just copies a node is that node."""
        # A lone term comes first.
        operands = np.where(operands[0] == ZERO, operands[::-1], operands)
        is_copy = (operands[2] == ZERO) & (operands[:2] == ONE).any(axis=0)
        nodes = self._first_gate + self.count + np.cumsum(~is_copy) - 1
        self._tables.append(operands[:, ~is_copy])
        self.count += self._tables[-1].shape[1]
        return np.where(is_copy, operands[:2].max(axis=0), nodes)

    def scheduled(self) -> tuple[np.ndarray, np.ndarray]:
        """Give the blocks of the gates that the root needs, and the root's node."""
        first, n_nodes = self._first_gate, self._first_gate + self.count
        ends = first + np.cumsum([table.shape[1] for table in self._tables])
        spans = [slice(end - t.shape[1], end) for end, t in zip(ends, self._tables, strict=True)]
        depth, needed = np.zeros(n_nodes, int), np.arange(n_nodes) == self.root
        for span, table in zip(spans, self._tables, strict=True):
            depth[span] = 1 + depth[table].max(initial=0)
        for span, table in zip(spans[::-1], self._tables[::-1], strict=True):
            needed[table[:, needed[span]]] = True
        gates = first + np.flatnonzero(needed[first:])
        gates = gates[np.argsort(depth[gates], kind="stable")]
        # Gates of one depth may share a block.
        counts = np.bincount(depth[gates])
        size = min(_BLOCK_SIZES, key=lambda size: (-(-counts // size)).sum() * (size + _STEP_COST))
        padding = np.cumsum(-counts % size)
        place = np.arange(n_nodes)
        place[gates] = first + np.arange(len(gates)) + padding[depth[gates] - 1]
        blocks = np.full((4, len(gates) + padding[-1]), ZERO, np.int32)
        blocks[:, place[gates] - first] = place[np.hstack(self._tables)[:, gates - first]]
        blocks = np.ascontiguousarray(blocks.reshape(4, -1, size).swapaxes(0, 1))
        return blocks, np.array(place[self.root], np.int32)


def standardised(circuit: Circuit, width: int | None = None) -> Circuit:
    """Pad to `model_width` items, as many classes, and a standard number of blocks.

    With a `width` of the caller's, most circuits on a CPU get one shape, for some loss of speed.
    """
    is_coarse, n_classes = width is not None and on_cpu(), len(circuit.first_items)
    width = width or model_width(len(circuit.class_index))

    def moved(nodes: np.ndarray) -> np.ndarray:
        rows_before = np.clip((nodes - FIRST_INPUT) // n_classes, 0, 3)
        return (nodes + rows_before * (width - n_classes)).astype(np.int32)

    gates = moved(circuit.gates)
    if is_coarse:
        gates = gates.swapaxes(0, 1).reshape(4, -1, _BLOCK_SIZES[0]).swapaxes(0, 1)
        room = max(width, 16)
        while room < len(gates):
            room *= 3
    else:
        room = max(fine_bucket(len(gates)), 32) if on_cpu() else bucket(len(gates))
    # A GPU would wait for the host at each step of a loop of unknown length.
    used = np.int32(len(gates)) if on_cpu() else None
    classes = padded(circuit.class_index, width), padded(circuit.first_items, width)
    return Circuit(padded(gates, room), moved(circuit.root), *classes, used)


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
