"""Moving between the states of a structure."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from itajax.data.rows import distinct_rows, row_flags, row_keys, row_words


class Steps:
    """Finds states by their items. Items that all states have or lack together form a class."""

    def __init__(self, states: np.ndarray) -> None:
        self._states = states
        self.words = row_words(states)
        keys = row_keys(self.words)
        self._order = np.argsort(keys, kind="stable")
        self._keys = keys[self._order]
        self._fringes = np.zeros((2, *states.shape), bool)
        self._has_fringes = np.zeros(len(states), bool)
        self.item_words = row_words(np.eye(states.shape[1], dtype=bool))

    def find(self, words: np.ndarray) -> np.ndarray:
        """Give the first position of each of these sets among the states, or -1."""
        keys = row_keys(words)
        place = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
        return np.where(self._keys[place] == keys, self._order[place], -1)

    @cached_property
    def class_index(self) -> np.ndarray:
        columns = np.packbits(self._states.T, axis=1)
        first: dict[bytes, int] = {}
        return np.array([first.setdefault(column.tobytes(), len(first)) for column in columns])

    @cached_property
    def _class_words(self) -> np.ndarray:
        return row_words(self.class_index == np.arange(self.class_index.max() + 1)[:, None])

    @cached_property
    def _in_classes(self) -> np.ndarray:
        return self._states[:, np.unique(self.class_index, return_index=True)[1]]

    def partners(self, item: int | np.intp) -> np.ndarray:
        """For each state, find the one that differs in just this item, or -1."""
        return self.find(self.words ^ self.item_words[item])

    def toggled(self, rows: np.ndarray, changes: np.ndarray) -> np.ndarray:
        """For some states and each change, find the state that differs in just those items."""
        words = self.words[rows]
        return np.stack([self.find(words ^ change) for change in changes], axis=1)

    def nearest(self, row: int, upward: bool) -> np.ndarray:
        """Find the states above, or below, that differ from this one in the fewest classes."""
        others = self.toggled(np.array([row]), self._class_words)[0]
        others = others[(others >= 0) & (self._in_classes[row] != upward)]
        if len(others):
            return others
        state = self.words[row]
        outside = state & ~self.words if upward else self.words & ~state
        others = np.flatnonzero(~outside.any(axis=1))
        others = others[others != row]
        changed = (self._in_classes[others] != self._in_classes[row]).sum(axis=1)
        return others[changed == changed.min(initial=self._states.shape[1])]

    def fringes(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the inner and the outer fringes of some states. Each is worked out only once."""
        if len(new := np.unique(rows[~self._has_fringes[rows]])):
            self._fringes[:, new] = self._find_fringes(new)
            self._has_fringes[new] = True
        return self._fringes[0].take(rows, axis=0), self._fringes[1].take(rows, axis=0)

    def fringes_of(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.fringes(self.find(row_words(states)))

    def _find_fringes(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        states = self._states[rows]
        fringe = (self.toggled(rows, self._class_words) >= 0)[:, self.class_index]
        inner, outer = fringe & states, fringe & ~states
        for side, room, upward in ((inner, states, False), (outer, ~states, True)):
            for stuck in np.flatnonzero(room.any(axis=1) & ~side.any(axis=1)):
                side[stuck] = (self._states[self.nearest(rows[stuck], upward)] ^ states[stuck]).any(
                    0
                )
        return inner, outer

    def atoms(self) -> Iterator[np.ndarray]:
        """Yield the states that are minimal among those with some item, perhaps more than once."""
        ascending = np.argsort(self._states.sum(axis=1), kind="stable")
        for column in self._states.T:
            left = self.words[ascending[column[ascending]]]
            while len(left):
                yield left[0]
                left = left[(left[0] & ~left).any(axis=1)]

    def basis(self) -> np.ndarray | None:
        """Give the atoms if the states are closed under union. Every state is a union of atoms."""
        atoms = {}
        for atom in self.atoms():
            if atom.tobytes() not in atoms and self.find(self.words | atom).min() < 0:
                return None
            atoms[atom.tobytes()] = atom
        return row_flags(distinct_rows(np.array(list(atoms.values())))[0], self._states.shape[1])

    def is_well_graded(self, is_space: bool) -> bool:
        """Tell whether every state has a one-item step towards every other state."""
        fringe = self.toggled(np.arange(len(self.words)), self.item_words) >= 0
        can_shrink = (fringe & self._states).any(axis=1) | ~self._states.any(axis=1)
        if is_space or not can_shrink.all():
            return bool(can_shrink.all())
        return all(
            np.count_nonzero(((self.words ^ state) & steps).any(axis=1)) == len(self.words) - 1
            for state, steps in zip(self.words, row_words(fringe), strict=True)
        )

    def graded(self, forward: bool) -> np.ndarray:
        """Tell for each item whether adding it to any state, or removing it, gives a state."""
        moved = (self.words | item if forward else self.words & ~item for item in self.item_words)
        return np.array([self.find(words).min() >= 0 for words in moved])
