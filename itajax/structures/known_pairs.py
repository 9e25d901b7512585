"""Pairs that an expert requires or forbids."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from itajax.data.items import Item, Items
from itajax.display import paragraph, printable, quoted
from itajax.errors import InputError
from itajax.structures.matrices import pair_list, pair_matrix
from itajax.structures.structure import SurmiseRelation

# Of a prerequisite and its item
Pairs = Iterable[Sequence[Item]] | SurmiseRelation


class KnownPairs(NamedTuple):
    required: np.ndarray  # Reflexive and transitive
    forbidden: np.ndarray

    @classmethod
    def of(
        cls, items: Items, required: Pairs | None = None, forbidden: Pairs | None = None
    ) -> "KnownPairs":
        """Each is a list of (prerequisite, item) pairs, or a relation."""
        edges, barred = (_matrix(pairs, items) for pairs in (required, forbidden))
        closed = SurmiseRelation.closure(edges).matrix
        if len(clashes := np.argwhere(closed & barred)):
            import networkx as nx

            chain = [printable(items[k]) for k in nx.shortest_path(nx.DiGraph(edges), *clashes[0])]
            raise InputError(
                f"The pair {chain[0]} -> {chain[-1]} is forbidden, but follows from what is "
                f"required: {' -> '.join(chain)}. Drop one of these pairs."
            )
        return cls(closed, barred)

    def direction(self, items: Items) -> list[str]:
        """Say one required and one forbidden pair in words."""
        lines = SurmiseRelation.unchecked(self.required, items).direction("the required pairs")
        for prerequisite, item in np.argwhere(self.forbidden)[:1]:
            text = f"It is forbidden, for example, that {quoted(items[prerequisite])} must be "
            lines.append(paragraph(f"{text}mastered before {quoted(items[item])}."))
        return lines

    def allows(self, order: np.ndarray, prerequisite: int, item: int) -> bool:
        """Tell whether a pair can join a transitive `order` without implying a forbidden one."""
        below = order[:, prerequisite]
        implied = np.ix_(below, order[item])
        return not self.forbidden[implied].any()


def _matrix(pairs: Pairs | None, items: Items) -> np.ndarray:
    if isinstance(pairs, SurmiseRelation):
        pairs = pairs.spanning(items).stated_pairs
    found = pair_matrix(pair_list(() if pairs is None else pairs), items)
    return found & ~np.eye(len(items), dtype=bool)
