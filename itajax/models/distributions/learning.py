"""A chance of learning for each unit: the simple learning model (Doignon & Falmagne 1999)."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from itajax.errors import InputError
from itajax.kernels.distributions import ConstantLearning
from itajax.models.distributions.free import BLIM
from itajax.models.model import Model
from itajax.models.parameters.blocks import BETA, ETA, Block, Parameters, Pooled
from itajax.models.summation import Summation
from itajax.models.units.catalogue import units_of
from itajax.models.units.items import ListedItems, OrderedItems

# Most who are ready for an item have learnt it, or a long diagram would have nobody at its top.
G = Block(
    "g",
    "units",
    start=0.7,
    other_starts=(0.3, 0.9),
    generic=(0.6, 0.9),
    smoothing=Pooled(worth=4, usual=0.6, worth_of_usual=2),
)


class SLM(Model):
    """A learner who masters an item's prerequisites masters it with chance g, and no other does.

    Args:
        structure: A `SurmiseRelation`, whose states are never listed; a learning space; or a
            `SkillMap`.
        beta: The chance of failing a mastered item: one for all, one for each, or a dict by item.
        eta: The chance of solving an item that is not mastered, likewise.
        g: The chance of learning each item, or skill, likewise. Equivalent items must share theirs.
    """

    kind = "slm"
    title = "SLM"
    blocks = BETA, ETA, G
    distribution = ConstantLearning()

    def __init__(self, structure: object, beta: object, eta: object, g: object) -> None:
        units = units_of(structure)
        if isinstance(units, ListedItems) and not units.structure.is_learning_space:
            raise InputError(
                "The SLM needs a relation or a learning space: in this structure its probabilities "
                "would not sum to 1. Fit the BLIM instead."
            )
        summation = Summation(units, self.distribution, self.blocks)
        super().__init__(summation, {"beta": beta, "eta": eta, "g": g})

    @cached_property
    def g(self) -> np.ndarray:
        return self.by_name("g")

    def to_blim(self) -> BLIM:
        """Give the same model with a probability for each listed state."""
        blim = BLIM(self.units.given, self.beta, self.eta)
        listed = self._copy(replace(self.summation, units=blim.units))
        return blim.with_profiles(listed.profile_chances()).with_notes(self.notes)

    def _draw_chances_of_learning(
        self, parameters: Parameters, rng: np.random.Generator, n: int
    ) -> np.ndarray:
        return parameters["g"][:, None]

    def graded_errors(self) -> np.ndarray:
        """β of a single item at the top, and η of one at the bottom with one successor at most."""
        if not isinstance(self.units, OrderedItems):
            return super().graded_errors()
        covers = self.relation.class_covers
        is_single = np.bincount(self.relation.class_index) == 1
        is_top = ~covers.any(axis=1)
        is_bottom_of_chain = ~covers.any(axis=0) & (covers.sum(axis=1) <= 1)
        return (is_single & [is_top, is_bottom_of_chain])[:, self.relation.class_index]

    def ridge(self, loose: np.ndarray) -> Callable[[np.ndarray], Parameters]:
        """Whatever its rates, an item must be solved as often by those who are ready for it."""
        unit_of = self.relation.class_index
        solved_if_ready = self.eta + self.g * (1 - self.beta - self.eta)

        def move(errors: np.ndarray) -> Parameters:
            beta, eta = errors
            g = self.parameters["g"].copy()
            moved = np.flatnonzero((beta != self.beta) | (eta != self.eta))
            g[unit_of[moved]] = (solved_if_ready - eta)[moved] / (1 - beta - eta)[moved]
            # A bottom item's successor must be mastered as often as before.
            for place, child in np.argwhere(self.relation.class_covers[unit_of[moved]]):
                item = moved[place]
                g[child] *= self.g[item] / max(g[unit_of[item]], 1e-100)
            return {"g": g}

        return move
