"""A named block of parameters: as a model declares it, and as one fit constrains it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from itajax.models.parameters.transforms import RATE, Transform
from itajax.models.units.base import Axis

Parameters = Mapping[str, np.ndarray]

FIXED = -1  # The group of an entry that is not estimated


class Pooled(NamedTuple):
    """A prior that draws rates towards each other, and more weakly towards a usual value.

    Each field holds one value for all entries, or one for each.
    """

    worth: float | np.ndarray  # In observations
    usual: float | np.ndarray
    worth_of_usual: float | np.ndarray

    @property
    def pseudo_counts(self) -> np.ndarray:
        worth, usual, own = np.broadcast_arrays(*np.atleast_1d(*self))
        return np.array([own * usual, own * (1 - usual), worth])


@dataclass(frozen=True)
class Block:
    name: str
    over: Axis
    transform: Transform = RATE
    start: float = 0.1  # Of a fit's first search
    other_starts: tuple[float, float] = (0.01, 0.4)  # The range that the others are drawn from
    generic: tuple[float, float] = (0.03, 0.15)  # A range of values with no special property
    smoothing: Pooled | None = None  # The prior of the method "map"

    @property
    def options(self) -> list[str]:
        """The keywords of a fit that concern this block."""
        constraints = [] if self.over == "states" else [f"fixed_{self.name}", f"tied_{self.name}"]
        return [*constraints, f"{self.name}_prior"]


# docs/models.md gives the priors in words, and docs/benchmarks.md the calibration that they reach.
ERROR_SMOOTHING = Pooled(worth=30, usual=0.14, worth_of_usual=4)
BETA = Block("beta", "items", smoothing=ERROR_SMOOTHING)
ETA = Block("eta", "items", smoothing=ERROR_SMOOTHING)
ERRORS = (BETA.name, ETA.name)


@dataclass(frozen=True)
class ConstrainedBlock:
    """The entries of a group are tied: they share one value."""

    declared: Block
    group: np.ndarray  # For each entry, or FIXED
    fixed: np.ndarray  # The values of the fixed entries
    prior: np.ndarray  # A column for each entry, in the form that the transform takes

    @property
    def transform(self) -> Transform:
        return self.declared.transform

    @property
    def is_of_states(self) -> bool:
        return self.declared.over == "states"

    @property
    def is_unconstrained(self) -> bool:
        return not self.prior.any() and len(self.firsts) == len(self.group)

    def holding(self, which: np.ndarray, values: np.ndarray) -> ConstrainedBlock:
        """Fix some more entries, whole groups of them."""
        is_free = (self.group != FIXED) & ~which
        group = np.full(len(is_free), FIXED)
        group[is_free] = np.unique(self.group[is_free], return_inverse=True)[1]
        return replace(self, group=group, fixed=np.where(which, values, self.fixed))

    def free_groups_within(self, which: np.ndarray) -> np.ndarray:
        """Keep those of some entries that are free, and tied to no entry outside them."""
        return (self.group != FIXED) & ~np.isin(self.group, self.group[~which])

    @cached_property
    def members(self) -> np.ndarray:
        """The free entries, group by group"""
        return np.argsort(self.group, kind="stable")[np.count_nonzero(self.group == FIXED) :]

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each group starts among the members"""
        return np.unique(self.group[self.members], return_index=True)[1]

    @cached_property
    def firsts(self) -> np.ndarray:
        """Each group's first entry"""
        return self.members[self.starts]
