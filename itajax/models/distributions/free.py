"""A free π for each state: the basic local independence model (Doignon & Falmagne 1999)."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from itajax.errors import InputError, TooLarge, on_command_line, option
from itajax.kernels.blim import free_probabilities, free_slopes
from itajax.models.model import Model
from itajax.models.parameters.blocks import (
    BETA,
    ETA,
    Block,
    Parameters,
    distribution,
    probabilities,
)
from itajax.models.parameters.transforms import SIMPLEX
from itajax.models.summation.base import Summation
from itajax.models.summation.listed import ListedKernels, ListedSum
from itajax.models.summation.profiles import ProfileSum
from itajax.models.units import units_of
from itajax.structures.matrices import frozen
from itajax.structures.skill_map import SkillMap
from itajax.structures.structure import as_structure

# A probability that is 0 but for the tolerance of the search
_NOBODY = 1e-6
_SIZE_KNOTS = 6


class BLIM(Model):
    """A probability for each state, and errors that are independent given the state.

    Args:
        structure: A `KnowledgeStructure`; or a `SurmiseRelation` or a `SkillMap`, whose states are
            then listed. On a skill map this is the DINA model.
        beta: The chance of failing a mastered item: one for all, one for each, or a dict by item.
        eta: The chance of solving an item that is not mastered, likewise.
        pi: The probability of each state, in the structure's order. By default all are equal.
        shares: For each profile of a skill map, its share of its state. By default they are equal.
    """

    kind, title, methods = "blim", "BLIM", ("map", "ml", "em", "md", "mdml")
    blocks = BETA, ETA, Block("pi", "states", SIMPLEX)
    on_list = ListedKernels(free_probabilities, free_slopes, needs_units=False)
    settings = ("shares",)
    pi: np.ndarray
    shares: np.ndarray | None

    def __init__(
        self, structure: Any, beta: Any, eta: Any, pi: Any = None, shares: Any = None
    ) -> None:
        try:
            structure = structure if isinstance(structure, SkillMap) else as_structure(structure)
        except TooLarge as limit:
            other = option("model", "slm") if on_command_line.get() else "fit_slm"
            raise TooLarge(f"{limit} For a relation use {other}, which lists no states.") from None
        n_states = len((units := units_of(structure)).structure)
        if shares is not None:
            shares = frozen(probabilities(shares, "shares"))
            if units.state_of is None or shares.shape != units.state_of.shape or not shares.all():
                raise InputError("shares needs a value above 0 for each profile of a skill map.")
        vars(self)["shares"] = shares
        pi = distribution(np.full(n_states, 1 / n_states) if pi is None else pi, n_states)
        super().__init__(units, beta=beta, eta=eta, pi=pi)

    def _summation(self) -> Summation:
        given = self.units, self.on_list, self.blocks
        return ProfileSum(*given, shares=self.shares) if self.skills else ListedSum(*given)

    def with_profiles(self, chances: np.ndarray) -> Self:
        if (state_of := self.units.state_of) is None:
            return self.with_parameters(pi=chances)
        pi = np.bincount(state_of, chances := chances.clip(1e-300))
        return self.with_parameters(pi=pi).with_settings(shares=frozen(chances / pi[state_of]))

    def state_features(self) -> Parameters:
        states, fringes = self.units.profiles()
        sizes = states.mean(axis=1, keepdims=True) * (_SIZE_KNOTS - 1)
        near_knots = np.maximum(1 - np.abs(sizes - np.arange(_SIZE_KNOTS)), 0)
        ends = np.c_[~states.any(axis=1), states.all(axis=1)]
        return {"mastered": states, "ready": fringes, "size": np.c_[near_knots, ends]}

    def graded_errors(self) -> np.ndarray:
        graded = (self.structure.backward_graded, self.structure.forward_graded)
        return np.array([[item in items for item in self.items] for items in graded])

    def ridge_errors(self) -> np.ndarray:
        """States that nobody is in do not stand in the way of gradedness."""
        stranded = np.zeros((2, len(self.items)))
        for item, has in enumerate(self.structure.states.T):
            alone = self.structure.steps.partners(item) < 0
            stranded[:, item] = self.pi[alone & has].sum(), self.pi[alone & ~has].sum()
        return stranded < _NOBODY

    def ridge(self, loose: np.ndarray) -> Callable[[np.ndarray], Parameters]:
        sides = {}
        for item in np.flatnonzero(loose.any(axis=0)):
            partners, has = self.structure.steps.partners(item), self.structure.states[:, item]
            without = np.flatnonzero(~has & (partners >= 0))
            sides[item] = without, partners[without], has & (partners < 0), ~has & (partners < 0)

        def move(errors: np.ndarray) -> Parameters:
            pi = self.pi.copy()
            for item, (without, with_it, cannot_lose, cannot_gain) in sides.items():
                beta, eta = errors[:, item]
                more_beta, more_eta = beta - self.beta[item], eta - self.eta[item]
                lost = abs(more_beta * pi[cannot_lose].sum()) + abs(
                    more_eta * pi[cannot_gain].sum()
                )
                if lost > _NOBODY:
                    return {"pi": pi - 1}
                if more_beta or more_eta:
                    gained = (more_beta * pi[with_it] - more_eta * pi[without]) / (1 - beta - eta)
                    pi[with_it] += gained
                    pi[without] -= gained
            return {"pi": pi}

        return move
