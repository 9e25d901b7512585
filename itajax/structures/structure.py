"""Families of knowledge states, and the relations that they stand for (Doignon & Falmagne 1999)."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from itajax.data.items import Items, in_given_order, item_names, order_if_same, positions_of
from itajax.data.responses import Data
from itajax.data.rows import row_words
from itajax.display import Summarised, counted, listing, paragraph
from itajax.errors import InputError
from itajax.output import FilePath, csv_text, write_text
from itajax.structures.distances import Distances, distances
from itajax.structures.listing import by_size, check_count, delineated, down_sets, unions
from itajax.structures.matrices import boolean_matrix, compose, frozen
from itajax.structures.quasi_order import QuasiOrder
from itajax.structures.skills import skill_matrix
from itajax.structures.steps import Steps

if TYPE_CHECKING:
    import pandas as pd


class SurmiseRelation(QuasiOrder):
    """A quasi order on items: `matrix[i, j]` is true when i is a prerequisite of j.

    The matrix must be reflexive and transitive. `closure` and `from_pairs` complete any other.
    """

    def structure(self) -> KnowledgeStructure:
        """List the states: the sets of items that hold all prerequisites of their members."""
        return KnowledgeStructure.from_relation(self)


class KnowledgeStructure(Summarised):
    """The sets of items that a learner may have mastered, among them the empty and the full set.

    `states` is a 0/1 table with a row for each state, or a list of Python sets of item names.
    """

    states: np.ndarray
    items: Items

    def __init__(self, states: Any, items: Iterable[object] | None = None) -> None:
        values, self.items = _state_matrix(states, items, "The states")
        check_count(*values.shape)
        self.states = frozen(values)
        first = self.steps.find(self.steps.words)
        if len(repeats := np.flatnonzero(first != np.arange(len(first)))):
            state = "{" + listing(self.items_of(repeats[0])) + "}"
            raise InputError(f"The state {state} is listed more than once. Remove the repeats.")
        sizes = values.sum(axis=1)
        for size, name, digit in ((0, "empty", 0), (len(self.items), "full", 1)):
            if size not in sizes:
                raise InputError(f"The {name} state is missing. Add a row of only {digit}s.")

    @classmethod
    def from_relation(cls, relation: Any) -> KnowledgeStructure:
        if not isinstance(relation, SurmiseRelation):
            relation = SurmiseRelation(relation)
        return cls(by_size(down_sets(relation.class_order, relation.class_index)), relation.items)

    @classmethod
    def from_basis(cls, basis: Any, items: Iterable[object] | None = None) -> KnowledgeStructure:
        """List all unions of the given sets, which must cover the items."""
        sets, names = _state_matrix(basis, items, "The basis")
        if uncovered := list(compress(names, sets.sum(axis=0) == 0)):
            raise InputError(f"No set of the basis holds these items: {listing(uncovered)}.")
        return cls(by_size(unions(sets)), names)

    @classmethod
    def from_skill_map(
        cls, skills: Any, items: Iterable[object] | None = None
    ) -> KnowledgeStructure:
        """List what can be solved with each set of skills.

        Args:
            skills: A dict from each item to the skills that it needs, or to a list of such sets of
                which any will do. Or a 0/1 table with a column for each skill and a row for each
                way to solve an item; a frame names that item in its first column or its index.
            items: The item of each row of an array.
        """
        needs, solves, names, _ = skill_matrix(skills, items)
        return cls(by_size(delineated(needs, solves)), names)

    @cached_property
    def steps(self) -> Steps:
        return Steps(self.states)

    @property
    def n_states(self) -> int:
        return len(self.states)

    def __len__(self) -> int:
        return len(self.states)

    def items_of(self, index: Any) -> Items:
        """Name the items of the state in this row."""
        return tuple(compress(self.items, self.states[index]))

    def index(self, state: Iterable[object]) -> int:
        """Find the row of the state with these items."""
        flags = np.zeros((1, len(self.items)), bool)
        flags[0, positions_of(state, self.items)] = True
        if (index := int(self.steps.find(row_words(flags))[0])) < 0:
            raise InputError(f"{{{listing(compress(self.items, flags[0]))}}} is not a state.")
        return index

    def relation(self) -> SurmiseRelation:
        """Give the pairs (i, j) such that every state with j has i."""
        matrix = ~compose(~self.states.T, self.states)
        return SurmiseRelation.unchecked(matrix, self.items)

    @cached_property
    def _basis(self) -> np.ndarray | None:
        return self.steps.basis()

    def basis(self) -> np.ndarray:
        """Give the fewest states whose unions are all states, as rows."""
        if self._basis is None:
            raise InputError(
                "Only a space has a basis, but some union of these states is no state."
            )
        return by_size(self._basis)

    @property
    def is_space(self) -> bool:
        """Whether the union of any states is a state."""
        return self._basis is not None

    @property
    def is_quasi_ordinal(self) -> bool:
        """Whether the states are exactly those of `relation()`."""
        least_states = row_words(self.relation().matrix.T)
        return bool(self.steps.find(least_states).min() >= 0) and self.is_space

    @cached_property
    def is_well_graded(self) -> bool:
        """Whether any two states are joined by states that change just their differing items."""
        return self.steps.is_well_graded(self.is_space)

    @property
    def is_learning_space(self) -> bool:
        return self.is_space and self.is_well_graded

    @cached_property
    def forward_graded(self) -> Items:
        """The items that can be added to any state. Their η cannot be identified."""
        return tuple(compress(self.items, self.steps.graded(forward=True)))

    @cached_property
    def backward_graded(self) -> Items:
        """The items that can be removed from any state. Their β cannot be identified."""
        return tuple(compress(self.items, self.steps.graded(forward=False)))

    def fringes(self) -> tuple[np.ndarray, np.ndarray]:
        """Give the inner and the outer fringe of each state, as rows like those of `states`."""
        return self.steps.fringes(np.arange(len(self)))

    def inner_fringe(self, state: Iterable[object]) -> Items:
        """Name the items that can have been learnt last in the state with these items."""
        return self._fringe(state, 0)

    def outer_fringe(self, state: Iterable[object]) -> Items:
        """Name the items that can be learnt next.

        Equivalent items are learnt together. If no single class of them leads to a state, the
        steps with the fewest classes count, so only the full state has nothing to learn.
        """
        return self._fringe(state, 1)

    def _fringe(self, state: Iterable[object], side: int) -> Items:
        return tuple(
            compress(self.items, self.steps.fringes(np.array([self.index(state)]))[side][0])
        )

    def learning_paths(self) -> Iterator[list[Items]]:
        """Yield each way from the empty to the full state, as the items learnt at each step."""
        unfinished = [[self.index([])]]
        while unfinished:
            path = unfinished.pop()
            if len(following := self.steps.nearest(path[-1], upward=True)):
                unfinished += [[*path, row] for row in following[::-1]]
            else:
                learnt = self.states[path[1:]] ^ self.states[path[:-1]]
                yield [tuple(compress(self.items, step)) for step in learnt]

    def distances(self, data: Data) -> Distances:
        """Measure how far the answers lie from the states, and the states from the answers."""
        return distances(self.states, self.items, data)

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self.states.astype(np.int8), columns=list(self.items))

    def to_csv(self, path: FilePath | None = None) -> str:
        """Give, and write to `path`, the item names and a row of 0 and 1 for each state."""
        return write_text(
            csv_text(self.items, map(np.ndarray.tolist, self.states.view("u1"))), path
        )

    def to_dict(self) -> dict[str, Any]:
        kinds = ("is_space", "is_quasi_ordinal", "is_learning_space", "is_well_graded")
        fields = ("items", "n_states", *kinds, "forward_graded", "backward_graded")
        return {field: getattr(self, field) for field in fields}

    def summary(self) -> str:
        kind = "Knowledge space" if self.is_space else "Knowledge structure"
        traits = ["quasi-ordinal"] * self.is_quasi_ordinal
        traits += ["well graded" if self.is_well_graded else "not well graded"]
        traits += ["a learning space"] * self.is_learning_space
        size = f"{counted(len(self.items), 'item')}, {counted(len(self), 'state')}"
        lines = [
            f"{kind}: {size}; {', '.join(traits)}",
            f"Forward graded in: {listing(self.forward_graded) or 'no item'}",
            f"Backward graded in: {listing(self.backward_graded) or 'no item'}",
        ]
        return "\n".join(map(paragraph, lines))

    def __eq__(self, other: object) -> bool:
        """Structures are equal if they have the same states, in any order."""
        if not isinstance(other, KnowledgeStructure):
            return NotImplemented
        order = order_if_same(self.items, other.items)
        if order is None or len(self) != len(other):
            return False
        return bool(self.steps.find(row_words(other.states[:, order])).min() >= 0)


def as_structure(structure: Any) -> KnowledgeStructure:
    """List the states of a relation or of a skill map."""
    if callable(getattr(type(structure), "structure", None)):
        return structure.structure()
    return structure if isinstance(structure, KnowledgeStructure) else KnowledgeStructure(structure)


def spanning(structure: Any, items: Items) -> Any:
    """Extend a relation that was given by its pairs to these items. Pass anything else on."""
    return structure.spanning(items) if isinstance(structure, SurmiseRelation) else structure


def _state_matrix(states: Any, items: Any, what: str) -> tuple[np.ndarray, Items]:
    if isinstance(states, KnowledgeStructure):
        states, items = states.states, states.items if items is None else items
    is_list = isinstance(states, list | tuple | set | frozenset)
    if is_list and any(isinstance(state, set | frozenset) for state in states):
        sets = [set(state) for state in states]
        listed = (
            in_given_order(sorted(set().union(*sets), key=str)) if items is None else list(items)
        )
        items = item_names(listed, len(listed))
        states = np.zeros((len(sets), len(items)), bool)
        for row, members in zip(states, sets, strict=True):
            row[positions_of(members, items)] = True
    return boolean_matrix(states, items, what, "a row for each state")
