"""A free π for each state: the basic local independence model (Doignon & Falmagne 1999)."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Self, cast

import numpy as np

from itajax.errors import InputError, TooLarge, on_command_line, option
from itajax.kernels.distributions import FreeStates
from itajax.models.model import Model
from itajax.models.parameters.blocks import BETA, ETA, Block, Parameters
from itajax.models.parameters.transforms import SIMPLEX
from itajax.models.parameters.values import probabilities
from itajax.models.summation import Summation
from itajax.models.units.catalogue import listed_units
from itajax.models.units.listed import ListedUnits
from itajax.structures.matrices import frozen
from itajax.structures.skill_map import SkillMap

_NOBODY = 1e-6  # A probability that is 0 but for the tolerance of the search
_SIZE_KNOTS = 6  # Enough for a smooth distribution of the states' sizes to have two peaks


class _Moves(NamedTuple):
    """The states between which one item's rates move probability."""

    without: np.ndarray  # Those that can gain the item,
    with_it: np.ndarray  # and what they then become
    cannot_lose: np.ndarray
    cannot_gain: np.ndarray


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

    kind = "blim"
    title = "BLIM"
    blocks = BETA, ETA, Block("pi", "states", SIMPLEX)
    distribution = FreeStates()
    settings = ("shares",)
    methods = "map", "ml", "em", "md", "mdml"

    def __init__(
        self, structure: object, beta: object, eta: object, pi: object = None, shares: object = None
    ) -> None:
        units = _listed(structure)
        if pi is None:
            pi = np.full(len(units.structure), 1 / len(units.structure))
        summation = Summation(units, self.distribution, self.blocks, 1, _checked(shares, units))
        super().__init__(summation, {"beta": beta, "eta": eta, "pi": pi})

    @cached_property
    def pi(self) -> np.ndarray:
        return self.by_name("pi")

    @property
    def shares(self) -> np.ndarray | None:
        return self.summation.shares

    @property
    def units(self) -> ListedUnits:
        return cast(ListedUnits, self.summation.units)

    def profile_chances(self) -> np.ndarray:
        return self.checked_parameters["pi"][self.units.state_of] * self.units.shares(self.shares)

    def with_profiles(self, chances: np.ndarray) -> Self:
        """Give the model with these probabilities of the units' profiles."""
        if not self.skills:
            return self.with_parameters(pi=chances)
        chances = chances.clip(1e-300)
        pi = np.bincount(self.units.state_of, chances)
        shares = frozen(chances / pi[self.units.state_of])
        return self._copy(replace(self.summation, shares=shares)).with_parameters(pi=pi)

    def state_features(self) -> Parameters:
        """Give what π varies smoothly with: groups of columns from 0 to 1, by profile."""
        has, ready = self.units.profiles()
        sizes = has.mean(axis=1, keepdims=True) * (_SIZE_KNOTS - 1)
        near_knots = np.maximum(1 - np.abs(sizes - np.arange(_SIZE_KNOTS)), 0)
        ends = np.c_[~has.any(axis=1), has.all(axis=1)]
        return {"mastered": has, "ready": ready, "size": np.c_[near_knots, ends]}

    def graded_errors(self) -> np.ndarray:
        graded = (self.structure.backward_graded, self.structure.forward_graded)
        return np.array([[item in items for item in self.items] for items in graded])

    def _moves(self, item: int) -> _Moves:
        partners = self.structure.steps.partners(item)
        has = self.structure.states[:, item]
        without = np.flatnonzero(~has & (partners >= 0))
        return _Moves(without, partners[without], has & (partners < 0), ~has & (partners < 0))

    def ridge_errors(self) -> np.ndarray:
        """States that nobody is in do not stand in the way of gradedness."""
        stranded = [
            [self.pi[moves.cannot_lose].sum(), self.pi[moves.cannot_gain].sum()]
            for moves in map(self._moves, range(len(self.items)))
        ]
        return np.transpose(stranded) < _NOBODY

    def ridge(self, loose: np.ndarray) -> Callable[[np.ndarray], Parameters]:
        by_item = {item: self._moves(item) for item in np.flatnonzero(loose.any(axis=0)).tolist()}

        def move(errors: np.ndarray) -> Parameters:
            pi = self.pi.copy()
            for item, moves in by_item.items():
                beta, eta = errors[:, item]
                more_beta = beta - self.beta[item]
                more_eta = eta - self.eta[item]
                stranded = abs(more_beta * pi[moves.cannot_lose].sum())
                stranded += abs(more_eta * pi[moves.cannot_gain].sum())
                if stranded > _NOBODY:
                    return {"pi": np.full_like(pi, -1)}
                if more_beta or more_eta:
                    flow = more_beta * pi[moves.with_it] - more_eta * pi[moves.without]
                    pi[moves.with_it] += flow / (1 - beta - eta)
                    pi[moves.without] -= flow / (1 - beta - eta)
            return {"pi": pi}

        return move


def _listed(structure: object) -> ListedUnits:
    try:
        return listed_units(structure)
    except TooLarge as limit:
        other = option("model", "slm") if on_command_line.get() else "fit_slm"
        if not isinstance(structure, SkillMap):
            raise TooLarge(f"{limit} For a relation use {other}, which lists no states.") from None
        structure.check_sets()
        raise TooLarge(f"{limit} Or use {other}, which need not list them.") from None


def _checked(shares: object, units: ListedUnits) -> np.ndarray | None:
    if shares is None:
        return None
    values = probabilities(shares, "shares")
    if not units.skills or values.shape != units.state_of.shape or not values.all():
        raise InputError("shares needs a value above 0 for each profile of a skill map.")
    return frozen(values)
