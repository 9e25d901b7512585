"""Which items are prerequisites of which."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from copy import copy
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from itajax.data.items import (
    Item,
    Items,
    in_given_order,
    item_names,
    match,
    order_if_same,
)
from itajax.data.responses import Data
from itajax.display import Summarised, counted, listing, paragraph, quoted
from itajax.errors import InputError, TooLarge
from itajax.kernels.circuits import Circuit
from itajax.output import FilePath, csv_text, write_text
from itajax.structures.distances import distance_by_elimination
from itajax.structures.dot import hasse_dot
from itajax.structures.elimination import MAX_GATES, Plan, plan
from itajax.structures.gates import count_terms
from itajax.structures.matrices import compose, frozen, pair_list, pair_matrix, square_matrix

if TYPE_CHECKING:
    import pandas as pd

Pair = tuple[Item, Item]

_MOST_LINES = 40


def direction_in_words(pair: Pair, whose: str) -> str:
    prerequisite, item = map(quoted, pair)
    return paragraph(f"In {whose}, for example, {prerequisite} must be mastered before {item}.")


class QuasiOrder(Summarised):
    """All of a `SurmiseRelation` that needs no list of its states."""

    _plan: Plan | None = None
    # Of a relation that was given by its pairs: those, and whether the data may have further items
    _stated: list[Pair] | None = None
    _is_open = False
    matrix: np.ndarray
    items: Items

    def __init__(self, matrix: Any, items: Iterable[object] | None = None) -> None:
        values, self.items = square_matrix(matrix, items)
        self.matrix = frozen(values)
        if flaw := self._flaw():
            raise InputError(f"{flaw} SurmiseRelation.closure(matrix) adds the implied pairs.")

    @classmethod
    def unchecked(cls, matrix: np.ndarray, items: Items) -> Self:
        """Wrap a Boolean matrix that is a quasi order by construction."""
        relation = cls.__new__(cls)
        relation.matrix, relation.items = frozen(matrix), items
        return relation

    @classmethod
    def empty(cls, items: Items) -> Self:
        """Give the relation without pairs."""
        return cls.unchecked(np.eye(len(items), dtype=bool), items)

    @classmethod
    def closure(cls, matrix: Any, items: Iterable[object] | None = None) -> Self:
        """Build the smallest surmise relation that holds all pairs of `matrix`."""
        values, names = square_matrix(matrix, items)
        np.fill_diagonal(values, True)
        has_pairs = np.count_nonzero(values) > len(values)
        while has_pairs and not np.array_equal(wider := compose(values, values), values):
            values = wider
        return cls.unchecked(values, names)

    @classmethod
    def from_pairs(
        cls, pairs: Iterable[tuple[object, object]], items: Iterable[object] | None = None
    ) -> Self:
        """Build the closure of (prerequisite, item) pairs.

        Without `items` it has those that the pairs name, and takes any others in the data to be
        unrelated.
        """
        pairs = pair_list(pairs)
        listed = in_given_order(chain.from_iterable(pairs)) if items is None else list(items)
        names = item_names(listed, len(listed))
        found = cls.closure(matrix := pair_matrix(pairs, names), names)
        found._stated, found._is_open = found._named(matrix), items is None
        return found

    def opened(self) -> Self:
        """Give the relation as one that `spanning` may extend."""
        found = copy(self)
        found._is_open = True
        return found

    @property
    def stated_pairs(self) -> list[Pair]:
        """The pairs as they were listed, or all of a matrix."""
        return self.pairs if self._stated is None else self._stated

    def spanning(self, items: Items, noun: str = "item") -> Self:
        """Add the further `items` as unrelated ones, if this relation was given by its pairs."""
        names, own = set(map(str, items)), tuple(map(str, self.items))
        if not self._is_open or names.isdisjoint(own):
            return self
        source = "the data" if noun == "item" else f"the {noun} map"
        match(own, tuple(map(str, items)), "the relation", source, may_add=True, noun=noun)
        return self.from_pairs(self.stated_pairs, items)

    def among(self, items: Items) -> Self:
        """Keep the pairs among these items, of which the new ones are unrelated."""
        place = match(items, self.items, "the data", "the relation", may_lack=True, may_add=True)
        kept = self.matrix[np.ix_(place, place)] & np.outer(place >= 0, place >= 0)
        return self.unchecked(kept | np.eye(len(items), dtype=bool), items)

    def _flaw(self) -> str | None:
        def name(index: Any) -> str:
            return quoted(self.items[index])

        if not (diagonal := self.matrix.diagonal()).all():
            return f"The relation is not reflexive: its diagonal is 0 at {name(diagonal.argmin())}."
        if len(gaps := np.argwhere(compose(self.matrix, self.matrix) & ~self.matrix)):
            first, last = gaps[0]
            middle = np.argmax(self.matrix[first] & self.matrix[:, last])
            return (
                f"The relation is not transitive: {name(first)} is a prerequisite of "
                f"{name(middle)}, and that of {name(last)}, but the matrix has 0 for "
                f"({name(first)}, {name(last)})."
            )
        return None

    @property
    def pairs(self) -> list[Pair]:
        """All (prerequisite, item) pairs of two different items."""
        return self._named(self.matrix & ~np.eye(len(self.items), dtype=bool))

    @property
    def n_pairs(self) -> int:
        return int(np.count_nonzero(self.matrix)) - len(self.items)

    @cached_property
    def class_index(self) -> np.ndarray:
        """For each item, the position of its class in `classes`."""
        first_equivalent = np.argmax(self.matrix & self.matrix.T, axis=1)
        return frozen(np.unique(first_equivalent, return_inverse=True)[1])

    @cached_property
    def first_of_classes(self) -> np.ndarray:
        """For each class, the position of its first item."""
        return frozen(np.unique(self.class_index, return_index=True)[1])

    @property
    def classes(self) -> list[Items]:
        """The groups of items that are prerequisites of each other, single items included."""
        members: list[list[Item]] = [[] for _ in range(self.class_index.max() + 1)]
        for item, index in zip(self.items, self.class_index, strict=True):
            members[index].append(item)
        return list(map(tuple, members))

    @cached_property
    def class_order(self) -> np.ndarray:
        """The strict partial order between the classes, as a matrix."""
        first = self.first_of_classes
        return frozen(self.matrix[np.ix_(first, first)] & ~np.eye(len(first), dtype=bool))

    @cached_property
    def class_covers(self) -> np.ndarray:
        """The edges of the Hasse diagram between the classes, as a matrix."""
        return frozen(self.class_order & ~compose(self.class_order, self.class_order))

    @property
    def covering_pairs(self) -> list[Pair]:
        """The pairs of non-equivalent items with no class between them."""
        return self._named(self.class_covers[np.ix_(self.class_index, self.class_index)])

    @cached_property
    def direct_pairs(self) -> np.ndarray:
        """The diagram as rows of two positions: its edges, and then what joins equivalent items.

        The first item of each class stands for it.
        """
        first = self.first_of_classes
        first_of_item = first[self.class_index]
        twins = np.flatnonzero(first_of_item != np.arange(len(self.items)))
        edges = first[np.argwhere(self.class_covers)]
        firsts = first_of_item[twins]
        joins = np.column_stack([firsts, twins])
        return frozen(np.vstack([edges, joins]))

    @cached_property
    def edge_positions(self) -> np.ndarray:
        """The `direct_pairs`, with those of equivalent items in both directions."""
        twins = self.direct_pairs[int(self.class_covers.sum()) :]
        return frozen(np.vstack([self.direct_pairs, twins[:, ::-1]]))

    @property
    def edges(self) -> list[Pair]:
        """Few pairs from which all others follow."""
        return [(self.items[i], self.items[j]) for i, j in self.edge_positions.tolist()]

    def ready(self, states: np.ndarray) -> np.ndarray:
        """Flag what each row of flags lacks, although it has all the prerequisites."""
        return ~states & ~compose(~states, self.matrix & ~self.matrix.T)

    @cached_property
    def is_linked(self) -> np.ndarray:
        """Which items are in some pair."""
        return frozen(self.matrix.sum(axis=0) + self.matrix.sum(axis=1) > 2)

    @cached_property
    def component_index(self) -> np.ndarray:
        """For each item, a number that it shares with all that pairs join it to."""
        return self.closure(self.matrix | self.matrix.T).class_index

    @cached_property
    def among_linked(self) -> Self:
        """The relation without the items that are in no pair."""
        if self.is_linked.all():
            return self
        return self.at(np.flatnonzero(self.is_linked))

    def at(self, positions: np.ndarray) -> Self:
        """Keep the pairs among the items at these positions."""
        items = tuple(self.items[position] for position in positions)
        return self.unchecked(self.matrix[np.ix_(positions, positions)], items)

    def _named(self, matrix: np.ndarray) -> list[Pair]:
        return [(self.items[i], self.items[j]) for i, j in np.argwhere(matrix).tolist()]

    @property
    def circuit(self) -> Circuit:
        """The plan for sums over all states, as `kernels.slm_log_likelihood` takes it."""
        return self._planned(MAX_GATES).circuit

    def is_within(self, most_gates: int) -> bool:
        """Tell whether exact inference needs at most so many table cells."""
        with suppress(TooLarge):
            return self._planned(most_gates).cells <= most_gates
        return False

    def _planned(self, most_gates: int) -> Plan:
        if self._plan is None:
            self._plan = plan(self.class_covers, self.class_index, self.items, most_gates)
        return self._plan

    @cached_property
    def n_states(self) -> int:
        """The exact number of states, counted without listing them."""
        n_lone = len(self.items) - int(self.is_linked.sum())
        return 2**n_lone * (count_terms(self.among_linked.circuit) if self.n_pairs else 1)

    def distance_to_states(self, data: Data) -> np.ndarray:
        """Count each respondent's answers that disagree with the nearest state, listing none."""
        return distance_by_elimination(self.circuit, self.items, data)

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(
            self.matrix.astype(np.int8),
            index=pd.Index(self.items, name="prerequisite"),
            columns=pd.Index(self.items, name="item"),
        )

    def to_dict(self) -> dict[str, Any]:
        fields = ("items", "n_pairs", "pairs", "covering_pairs", "classes")
        return {field: getattr(self, field) for field in fields}

    def to_csv(self, path: FilePath | None = None) -> str:
        """Give, and write to `path`, the item names and then the matrix, with no row labels."""
        return write_text(csv_text(self.items, self.matrix.view(np.uint8).tolist()), path)

    def to_edge_list(self, path: FilePath | None = None) -> str:
        """Give, and write to `path`, a line of CSV for each of the `edges`."""
        return write_text(csv_text(["prerequisite", "item"], self.edges, has_text=True), path)

    def to_dot(self, path: FilePath | None = None, support: np.ndarray | None = None) -> str:
        """Give, and write to `path`, the Hasse diagram for Graphviz, prerequisites below.

        `support`, a share for each pair, sets the edges' widths; below one half they are dashed.
        """
        return write_text(
            hasse_dot(self.classes, self.class_covers, self.class_index, support), path
        )

    def summary(self) -> str:
        size = f"{counted(len(self.items), 'item')}, {counted(self.n_pairs, 'pair')}"
        return "\n".join([f"Surmise relation: {size}", *self.direction(), *self.outline()])

    def direction(self, whose: str = "the relation") -> list[str]:
        """Say one pair in words, if there is any, so that a list read backwards shows at once."""
        pairs = self._stated or self.edges
        return [direction_in_words(pairs[0], whose)] if pairs else []

    def outline(self) -> list[str]:
        """Describe the diagram, from its bottom up: a line for each class and what it needs."""
        if not self.n_pairs:
            return ["The relation is empty: no item is a prerequisite of another."]
        classes = self.classes
        names = [listing(members, 8, " = ") for members in classes]
        needs = self.class_covers.sum(axis=0) > 0
        ordered = np.argsort(self.class_order.sum(axis=0), kind="stable")
        shown = ordered[needs[ordered]][:_MOST_LINES]
        width = min(32, max((len(names[index]) for index in shown), default=0))
        lines = ["Direct prerequisites (item <- what it needs):"] * bool(len(shown))
        for index in shown:
            direct = (names[lower] for lower in np.flatnonzero(self.class_covers[:, index]))
            lines.append(f"  {names[index]:<{width}} <- {listing(direct, 8)}")
        if rest := int(needs.sum()) - len(shown):
            lines.append(f"  and {rest:,} more")
        free = listing(names[index] for index in np.flatnonzero(~needs))
        lines.append(paragraph(f"Without prerequisites: {free}"))
        if len(classes) < len(self.items):
            lines.append(
                'Items joined by "=" are equivalent: each is a prerequisite of the others.'
            )
        return lines

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.matrix, dtype, copy=copy)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, QuasiOrder):
            return NotImplemented
        order = order_if_same(self.items, other.items)
        return order is not None and np.array_equal(self.matrix, other.matrix[np.ix_(order, order)])
