"""The fringes of many states of a relation at once, worked out on bits."""

import numpy as np

from itajax.structures.structure import SurmiseRelation


class Fringes:
    def __init__(self, relation: SurmiseRelation) -> None:
        self._relation = relation
        self._children = _Neighbours(relation.class_covers)
        self._parents = _Neighbours(relation.class_covers.T)

    def of(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Flag what can have been learnt last in each state, and what can be learnt next."""
        has = np.packbits(states.T, axis=1)[self._relation.first_of_classes]

        def unpacked(bits: np.ndarray) -> np.ndarray:
            by_item = bits[self._relation.class_index]
            return np.unpackbits(by_item, axis=1, count=len(states)).view(bool).T

        return unpacked(self._children.alone(has)), unpacked(self._parents.alone(~has))


class _Neighbours:
    def __init__(self, edges: np.ndarray) -> None:
        classes, self._neighbours = np.nonzero(edges)
        self._classes, self._starts = np.unique(classes, return_index=True)

    def alone(self, bits: np.ndarray) -> np.ndarray:
        """Keep each class's bits where none of its neighbours has one."""
        kept = bits.copy()
        kept[self._classes] &= ~np.bitwise_or.reduceat(bits[self._neighbours], self._starts)
        return kept
