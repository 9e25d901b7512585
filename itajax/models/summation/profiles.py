"""Summing over the profiles of a skill map, by way of the fewer states that they give."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from itajax.kernels import profiles
from itajax.models.summation.listed import Constants, ListedKernels, ListedSum, StateFlags
from itajax.runtime.shapes import fine_bucket, padded


class ProfileSum(ListedSum):
    """A free π is one of the states. Their profiles get these `shares` of it, or equal ones."""

    def __init__(self, *arguments: Any, nodes: Any = None, shares: Any = None) -> None:
        super().__init__(*arguments)
        self._nodes, self._state_of = nodes, self.units.given.state_of
        weights = np.ones(len(self._state_of)) if shares is None else shares
        self.shares = weights / np.bincount(self._state_of, weights)[self._state_of]

    @staticmethod
    def posterior(kernels: ListedKernels, at: dict, constants: Constants) -> Callable:
        listed, flags = constants
        chances = kernels.probabilities(at, flags)
        if not kernels.needs_units:
            chances = chances[flags.state_of] * flags.shares
        moments = kernels.ability_moments and kernels.ability_moments(at, flags)
        return profiles.posterior(at["beta"], at["eta"], chances, moments, flags, listed)

    @cached_property
    def flags(self) -> StateFlags:
        room = fine_bucket(size := len(self._state_of))
        state_of, shares = (padded(x, room) for x in (self._state_of, self.shares))
        learnt, ready = self._unit_flags()
        rank = padded(self._ranks(), room)
        return StateFlags(
            np.arange(room) < size, learnt, ready, self._nodes, state_of, shares, rank
        )

    def _ranks(self) -> np.ndarray:
        """Fewer skills come first, and then earlier names, so that no order of a list decides."""
        skill_map = self.units.given
        by_name = skill_map.profiles.T[np.argsort(skill_map.skills)]
        return np.argsort(np.lexsort([*~by_name[::-1], by_name.sum(axis=0)]))

    def probabilities(self, parameters: Any) -> np.ndarray:
        found = super().probabilities(parameters)
        return found if self.kernels.needs_units else found[self._state_of] * self.shares

    def draw_states(self, parameters: Any, rng: np.random.Generator, n: int) -> np.ndarray:
        return self.units.structure.states[self._state_of[self._draw(parameters, rng, n)]]

    def _completed(self, found: dict[str, Any]) -> dict[str, np.ndarray]:
        order = self.units.order
        for name in ("skills", "skills_ready", "profile"):
            found[name] = found[name][:, order.class_index]
        return super()._completed(found) | {"next_skills": order.ready(found["profile"])}
