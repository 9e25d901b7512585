"""Summing over an ability's nodes, with a circuit at each for the items that have pairs."""

from functools import cached_property
from typing import Any

import numpy as np

from itajax.kernels import ability
from itajax.models.summation.circuit import CircuitSum
from itajax.runtime.devices import accelerator_cells
from itajax.runtime.shapes import model_width, padded
from itajax.structures.gates import standardised

# The cost of a gate, in lone items
_GATE = 30


class QuadratureSum(CircuitSum):
    def __init__(self, *arguments: Any, n_nodes: int) -> None:
        self.n_nodes = n_nodes
        super().__init__(*arguments)

    @cached_property
    def constants(self) -> ability.Network:
        relation, width = self.units.relation, model_width(len(self.units.items))
        is_linked, linked = relation.is_linked, (None, None, None)
        if is_linked.any():
            items = np.flatnonzero(is_linked)
            # A search tries many relations, which should share a few compiled programs.
            room = min(width, max(32, 1 << (len(items) - 1).bit_length()))
            circuit = standardised(relation.among_linked.circuit, room)
            classes = np.unique(relation.class_index[items])
            linked = circuit, *(padded(x, room, fill=width) for x in (items, classes))  # type: ignore[assignment]
        index = padded(relation.class_index, width, fill=width - 1)
        return ability.Network(
            ability.grid(self.n_nodes), index, padded(~is_linked, width), *linked
        )

    def options_for(self, is_complete: bool) -> dict[str, bool]:
        return {"complete": is_complete and self.constants.circuit is None}

    @property
    def chunk_rows(self) -> int:
        return ability.chunk_rows(self.constants, accelerator_cells())

    @property
    def cells_per_row(self) -> int:
        relation = self.units.relation
        n_gates = relation.among_linked.circuit.gates.size // 4 if relation.is_linked.any() else 0
        return self.n_nodes * (
            n_gates + 2 * int(relation.is_linked.sum()) + 1 + len(relation.items) // _GATE
        )
