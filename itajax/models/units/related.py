"""Items in a relation, of which some sets are also related: they share a factor."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np

from itajax.data.items import Item, Items, positions_of
from itajax.display import counted, listing, quoted
from itajax.errors import InputError, TooLarge, option
from itajax.kernels.arrays import next_power_of_two
from itajax.kernels.parts.base import Part
from itajax.kernels.parts.related import RelatedSets
from itajax.kernels.population import n_factor_nodes
from itajax.models.units.base import Request, Units
from itajax.models.units.items import OrderedItems
from itajax.models.units.skills import sets_part
from itajax.runtime.shapes import bucket, model_width, padded
from itajax.structures.listing import by_size, order_ideals
from itajax.structures.skill_sets import FEW_PROFILES, SkillSet
from itajax.structures.structure import SurmiseRelation

# Sets of items, by their names
Related = Iterable[Iterable[Item]]

# A search tries many sets, which should share a few compiled programs.
_LEAST_SETS = 4
_LEAST_ITEMS = 8
_MOST_ITEMS_OF_SHORT_SET = 32  # Passages and topics are seldom longer.


def related_positions(related: Related, items: Items) -> list[np.ndarray]:
    """Check the sets that a user gives. A set of one item says nothing, and is dropped."""
    sets = []
    for names in related:
        if isinstance(names, str) or not isinstance(names, Iterable):
            raise InputError(
                f'{option("related")} takes lists of items, as [["a", "b"], ["c", "d"]]. For a '
                "file, use itajax.read_related."
            )
        sets.append(np.unique(np.array(positions_of(names, items), int)))
    n_sets = np.bincount(np.concatenate([np.zeros(0, int), *sets]), minlength=len(items))
    if n_sets.max() > 1:
        raise InputError(
            f"{quoted(items[n_sets.argmax()])} is in several related sets, but can be in only one. "
            "Join those sets, or keep it in the one that matters most."
        )
    return sorted((each for each in sets if len(each) > 1), key=min)


class RelatedItems(OrderedItems):
    """A set without pairs is summed over its factor. One with pairs has its states listed."""

    file_version: ClassVar[int] = 3

    def __init__(self, given: SurmiseRelation, sets: Sequence[np.ndarray]) -> None:
        super().__init__(given)
        self.sets = sets
        self._plain = [each for each in sets if not given.is_linked[each].any()]
        self._listed = [self._with_pairs(each) for each in sets if given.is_linked[each].any()]

    @cached_property
    def _set_of_item(self) -> np.ndarray:
        numbers = np.full(len(self.items), -1)
        for number, items in enumerate(self.sets):
            numbers[items] = number
        return numbers

    @property
    def is_related(self) -> np.ndarray:
        return self._set_of_item >= 0

    def _with_pairs(self, members: np.ndarray) -> SkillSet:
        """List the states of a set, together with the items that pairs join to it."""
        component = self.relation.component_index
        items = np.flatnonzero(np.isin(component, component[members]))
        names = tuple(self.items[item] for item in items)
        if len(np.setdiff1d(self._set_of_item[items], -1)) > 1:
            raise InputError(
                f"Prerequisites join two related sets, among {listing(names)}. Make them one set, "
                "or drop the pairs between them."
            )
        relation = self.relation.at(items)
        states = order_ideals(relation.class_order, relation.class_index, FEW_PROFILES)
        if states is None:
            raise TooLarge(
                f"A related set with prerequisites may have {FEW_PROFILES:,} states, but that of "
                f"{listing(names, 5)} has more. Split the set, or drop its pairs."
            )
        states = by_size(states)
        return SkillSet(items, items, relation, None, states, states)

    @cached_property
    def _is_elsewhere(self) -> np.ndarray:
        flags = self.is_related
        for each in self._listed:
            flags[each.items] = True
        return flags

    def parts(self, request: Request) -> tuple[Part, ...]:
        width = model_width(len(self.items)) if request.is_padded else len(self.items)
        parts = list(super().parts(request))
        # A part pads its sets to the longest, so a few long ones must not lie beside many short.
        short = [each for each in self._plain if len(each) <= _MOST_ITEMS_OF_SHORT_SET]
        long = [each for each in self._plain if len(each) > _MOST_ITEMS_OF_SHORT_SET]
        parts += [self._plain_part(sets, width, request) for sets in (short, long) if sets]
        if self._listed:
            parts.append(sets_part(self._listed, self.relation, width, has_factor=True))
        return tuple(parts)

    def _plain_part(self, sets: list[np.ndarray], width: int, request: Request) -> RelatedSets:
        n_sets = len(sets)
        size = max(map(len, sets))
        if request.is_padded:
            n_sets = bucket(n_sets, _LEAST_SETS)
            size = max(next_power_of_two(size), _LEAST_ITEMS)
        rows = [padded(each, size, fill=width) for each in sets]
        items = padded(np.stack(rows), n_sets, fill=width)
        units = padded(self.relation.class_index, width + 1, fill=width)[items]
        return RelatedSets(items, units)

    def cells_per_row(self, n_nodes: int) -> int:
        n_states = sum(len(np.asarray(each.profiles)) for each in self._listed)
        of_plain = len(self._plain) * n_nodes * n_factor_nodes(n_nodes)
        return super().cells_per_row(n_nodes) + of_plain + n_states

    def stored(self) -> dict[str, object]:
        return super().stored() | {"related": self.related}

    def renamed(self, items: Items) -> Units:
        return RelatedItems(SurmiseRelation.unchecked(self.relation.matrix, items), self.sets)

    def describe(self) -> str:
        return f"{super().describe()}, {counted(len(self.sets), 'related set')}"
