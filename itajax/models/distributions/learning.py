"""A chance of learning for each unit: the simple learning model (Doignon & Falmagne 1999)."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from itajax.errors import InputError
from itajax.kernels import slm
from itajax.models.distributions.free import BLIM
from itajax.models.model import Model
from itajax.models.parameters.blocks import BETA, ETA, Block, Parameters, Pooled
from itajax.models.summation.circuit import CircuitKernels
from itajax.models.summation.listed import ListedKernels, ListedSum
from itajax.models.units import units_of

G = Block(
    "g",
    "units",
    start=0.7,
    other_starts=(0.3, 0.9),
    generic=(0.6, 0.9),
    smoothing=Pooled(4, 0.6, 2),
)


def _would_learn(at: Parameters, rng: np.random.Generator, n: int) -> np.ndarray:
    return rng.random((len(at["g"]), n)) < at["g"][:, None]


class SLM(Model):
    """A learner who masters an item's prerequisites masters it with chance g, and no other does.

    Args:
        structure: A `SurmiseRelation`, whose states are never listed; a learning space; or a
            `SkillMap`.
        beta: The chance of failing a mastered item: one for all, one for each, or a dict by item.
        eta: The chance of solving an item that is not mastered, likewise.
        g: The chance of learning each item, or skill, likewise. Equivalent items must share theirs.
    """

    kind, title = "slm", "SLM"
    blocks = BETA, ETA, G
    on_list = ListedKernels(slm.state_probabilities, slm.state_slopes)
    on_circuit = CircuitKernels(slm.evaluate, slm.posterior, _would_learn)
    g: np.ndarray

    def __init__(self, structure: Any, beta: Any, eta: Any, g: Any) -> None:
        units = units_of(structure)
        if not (units.skills or units.is_order or units.structure.is_learning_space):
            raise InputError(
                "The SLM needs a relation or a learning space: in this structure its probabilities "
                "would not sum to 1. Fit the BLIM instead."
            )
        super().__init__(units, beta=beta, eta=eta, g=g)

    def to_blim(self) -> BLIM:
        """Give the same model with a probability for each listed state."""
        listed = self.summation if self.skills else ListedSum(self.units, self.on_list, self.blocks)
        given = self.units.given if self.skills else self.structure
        chances = listed.probabilities(self.parameters)  # type: ignore[attr-defined]
        blim = BLIM(given, self.beta, self.eta).with_profiles(chances)
        return blim.with_full_marks(self.full_marks).doubting(self.is_doubtful.copy)

    def graded_errors(self) -> np.ndarray:
        """β of a lone item at the top, and η of one at the bottom with one successor at most."""
        covers, index = self.relation.class_covers, self.relation.class_index
        alone, n_children = (np.bincount(index) == 1) & self.units.is_order, covers.sum(axis=1)
        return (alone & [n_children == 0, (n_children <= 1) & ~covers.any(axis=0)])[:, index]

    def ridge(self, loose: np.ndarray) -> Callable[[np.ndarray], Parameters]:
        relation, index = self.relation, self.relation.class_index
        solved_if_ready = self.eta + self.g * (1 - self.beta - self.eta)

        def move(errors: np.ndarray) -> Parameters:
            (beta, eta), g = errors, self.parameters["g"].copy()
            moved = np.flatnonzero((beta != self.beta) | (eta != self.eta))
            g[index[moved]] = (solved_if_ready - eta)[moved] / (1 - beta - eta)[moved]
            # A bottom item's successor must be mastered as often as before.
            for root, child in np.argwhere(relation.class_covers[index[moved]]):
                g[child] *= self.g[moved[root]] / max(g[index[moved[root]]], 1e-100)
            return {"g": g}

        return move
