"""Units that are items: in a relation, or in a listed structure."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from itajax.data.items import Items
from itajax.kernels.arrays import next_power_of_two
from itajax.kernels.parts.base import Part
from itajax.kernels.parts.linked import LinkedUnits
from itajax.kernels.parts.lone import LoneItems
from itajax.models.units.base import Arrays, Request, Structure, Units
from itajax.models.units.listed import ListedUnits
from itajax.runtime.shapes import model_width, padded
from itajax.structures.fringes import Fringes
from itajax.structures.gates import standardised
from itajax.structures.listing import by_size
from itajax.structures.matrices import digit_rows
from itajax.structures.structure import KnowledgeStructure, SurmiseRelation

# At each node, so many lone items take as long as one gate.
_LONE_ITEMS_PER_GATE = 30
# A search tries many relations, which should share a few compiled programs.
_LEAST_LINKED_ROOM = 32


class OrderedItems(Units):
    """The states are those of a relation, and are never listed."""

    given: SurmiseRelation | KnowledgeStructure

    def __init__(self, given: SurmiseRelation | KnowledgeStructure) -> None:
        self.given = given

    def parts(self, request: Request) -> tuple[Part, ...]:
        """At one node, an item costs the circuit no more than it would cost alone."""
        relation = self.relation
        if request.n_nodes == 1:
            circuit = standardised(relation.circuit) if request.is_padded else relation.circuit
            return (LinkedUnits.of(circuit),)
        width = model_width(len(self.items)) if request.is_padded else len(self.items)
        lone = LoneItems(
            is_lone=padded(~relation.is_linked & ~self._is_elsewhere, width),
            unit_of_item=padded(relation.class_index, width, fill=width - 1),
        )
        return (lone, self._linked_part(width, request)) if self._is_linked.any() else (lone,)

    @cached_property
    def _is_elsewhere(self) -> np.ndarray:
        """Flags the items that a subclass gives to further parts."""
        return np.zeros(len(self.items), bool)

    @property
    def _is_linked(self) -> np.ndarray:
        return self.relation.is_linked & ~self._is_elsewhere

    @cached_property
    def _among_linked(self) -> SurmiseRelation:
        if np.array_equal(self._is_linked, self.relation.is_linked):
            return self.relation.among_linked  # This may hold its circuit already.
        return self.relation.at(np.flatnonzero(self._is_linked))

    def _linked_part(self, width: int, request: Request) -> LinkedUnits:
        items = np.flatnonzero(self._is_linked)
        units = np.unique(self.relation.class_index[items])
        circuit = self._among_linked.circuit
        if request.is_padded:
            room = min(width, max(_LEAST_LINKED_ROOM, next_power_of_two(len(items))))
            circuit = standardised(circuit, room)
            items = padded(items, room, fill=width)
            units = padded(units, room, fill=width)
        return LinkedUnits(circuit, circuit.class_index, width, items, items, units)

    def cells_per_row(self, n_nodes: int) -> int:
        if n_nodes == 1:
            return self.relation.circuit.n_gates + 2 * len(self.items)
        n_linked = int(self._is_linked.sum())
        of_linked = self._among_linked.circuit.n_gates + 2 * n_linked if n_linked else 0
        return n_nodes * (of_linked + 1 + len(self.items) // _LONE_ITEMS_PER_GATE)

    @cached_property
    def _fringes(self) -> Fringes:
        return Fringes(self.relation)

    def fringes(self, posterior: Arrays) -> Arrays:
        inner, outer = self._fringes.of(posterior["state"])
        return {"inner_fringe": inner, "outer_fringe": outer}

    def stored(self) -> dict[str, object]:
        return {"relation": digit_rows(self.relation.matrix)}

    def renamed(self, items: Items) -> Units:
        if isinstance(self.given, SurmiseRelation):
            return OrderedItems(SurmiseRelation.unchecked(self.given.matrix, items))
        return OrderedItems(KnowledgeStructure(self.given.states, items))

    def _restricted(self, items: Items, place: np.ndarray) -> Structure:
        return self.relation.among(items)


class ListedItems(ListedUnits):
    """Any knowledge structure. Its profiles are its states."""

    given: KnowledgeStructure

    def __init__(self, given: KnowledgeStructure) -> None:
        self.given = given

    def parts(self, request: Request) -> tuple[Part, ...]:
        if request.has_free_states:
            return (self._states_part(request),)
        return (self._profiles_part(request),)

    def profiles(self) -> tuple[np.ndarray, np.ndarray]:
        _, outer_fringes = self.structure.fringes()
        return self.structure.states, outer_fringes

    @property
    def state_of(self) -> np.ndarray:
        return np.arange(len(self.structure))

    def renamed(self, items: Items) -> Units:
        return ListedItems(KnowledgeStructure(self.given.states, items))

    def _restricted(self, items: Items, place: np.ndarray) -> Structure:
        if self.given.is_quasi_ordinal:
            return self.relation.among(items)
        self._refuse_new(items, place)
        return KnowledgeStructure(by_size(np.unique(self.given.states[:, place], axis=0)), items)
