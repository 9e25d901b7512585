"""The latent units: what a learner masters as a whole."""

from functools import cached_property
from typing import Any

import numpy as np

from itajax.data.items import Items
from itajax.display import listing
from itajax.structures.structure import KnowledgeStructure, SurmiseRelation, as_structure


class ItemUnits:
    """The classes of equivalent items in a relation or a knowledge structure."""

    def __init__(self, given: Any) -> None:
        self.given = given if isinstance(given, SurmiseRelation) else as_structure(given)
        self.items = self.given.items
        self.noun = "relation" if isinstance(given, SurmiseRelation) else "structure"

    @cached_property
    def structure(self) -> KnowledgeStructure:
        return as_structure(self.given)

    @cached_property
    def relation(self) -> SurmiseRelation:
        return self.given if isinstance(self.given, SurmiseRelation) else self.given.relation()

    @cached_property
    def is_order(self) -> bool:
        """Whether the relation says all that the states do."""
        return isinstance(self.given, SurmiseRelation) or self.given.is_quasi_ordinal

    @cached_property
    def parents(self) -> list[np.ndarray]:
        return list(map(np.flatnonzero, self.relation.class_covers.T))

    @cached_property
    def ancestors(self) -> np.ndarray:
        """A row for each unit, with a 1 for all that it needs."""
        return self.relation.class_order.T.astype(float)

    def renamed(self, items: Items) -> "ItemUnits":
        if isinstance(self.given, SurmiseRelation):
            return ItemUnits(SurmiseRelation.unchecked(self.given.matrix, items))
        return ItemUnits(KnowledgeStructure(self.given.states, items))

    def labels(self, over: str) -> list[str]:
        """Name the items, the units or the states."""
        if over == "items":
            return list(map(str, self.items))
        if over == "units":
            sets = self.relation.classes
        else:
            sets = list(map(self.structure.items_of, range(len(self.structure))))
        return [listing(members, len(members), ",") for members in sets]

    def by_item(self, values: np.ndarray, over: str) -> np.ndarray:
        return values[self.relation.class_index] if over == "units" else values

    def states_of(self, would_learn: np.ndarray) -> np.ndarray:
        """Turn whether each unit would be learnt once it is ready, a row for each, into states."""
        for unit in np.argsort(self.relation.class_order.sum(axis=0)):
            would_learn[unit] &= would_learn[self.parents[unit]].all(axis=0)
        return np.ascontiguousarray(would_learn[self.relation.class_index].T)
