"""Units whose states are listed."""

from __future__ import annotations

from abc import abstractmethod

import numpy as np

from itajax.kernels.halves import halves_of
from itajax.kernels.parts.listed import ListedStates
from itajax.kernels.parts.profiles import ListedProfiles
from itajax.models.units.base import Arrays, Request, Units
from itajax.runtime.shapes import fine_bucket, model_width, padded
from itajax.structures.matrices import digit_rows


class ListedUnits(Units):
    """A profile is a set of topics that a learner can have. Several may give one state."""

    @abstractmethod
    def profiles(self) -> tuple[np.ndarray, np.ndarray]:
        """List the topics that each profile has, and those that it is ready for."""

    @property
    @abstractmethod
    def state_of(self) -> np.ndarray:
        """Each profile's row in the structure"""

    def cells_per_row(self, n_nodes: int) -> int:
        return len(self.structure) + len(self.items)

    def fringes(self, posterior: Arrays) -> Arrays:
        inner, outer = self.structure.steps.fringes(posterior["state_index"])
        return {"inner_fringe": inner, "outer_fringe": outer}

    def stored(self) -> dict[str, object]:
        return {"states": digit_rows(self.structure.states)}

    def probing_states(self, rng: np.random.Generator) -> np.ndarray:
        return self.structure.states

    def shares(self, weights: np.ndarray | None) -> np.ndarray:
        """Give each profile's share of its state, by these weights or else equal ones."""
        weights = np.ones(len(self.state_of)) if weights is None else weights
        return weights / np.bincount(self.state_of, weights)[self.state_of]

    def _ranks(self) -> np.ndarray:
        return np.arange(len(self.state_of))

    def _states_part(self, request: Request) -> ListedStates:
        n_states = len(self.structure)
        states = _table(self.structure.states, len(self.items), request)
        is_state = np.arange(len(states)) < n_states
        return ListedStates(states.astype(float), is_state, halves_of(states, n_states))

    def _profiles_part(self, request: Request) -> ListedProfiles:
        first = self.order.first_of_classes
        learnt, ready = (_table(x[:, first], len(self.topics), request) for x in self.profiles())
        room = len(learnt)
        return ListedProfiles(
            listed=self._states_part(request),
            is_profile=np.arange(room) < len(self.state_of),
            learnt=learnt.astype(float),
            ready=ready.astype(float),
            unit_of_topic=padded(self.order.class_index, learnt.shape[1])
            if request.is_padded
            else self.order.class_index,
            state_of=padded(self.state_of, room),
            rank=padded(self._ranks(), room),
            shares=padded(self.shares(request.shares), room) if request.has_free_states else None,
        )


def _table(flags: np.ndarray, n_names: int, request: Request) -> np.ndarray:
    """Padding repeats the first row, so that it is never nearer to any answers."""
    if not request.is_padded:
        return flags
    table = padded(flags, fine_bucket(len(flags)), model_width(n_names)).copy()
    table[len(flags) :] = table[0]
    return table
