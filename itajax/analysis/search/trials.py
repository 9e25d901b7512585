"""The rough fits that a search compares."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from itajax.data.items import Items
from itajax.data.patterns import Patterns
from itajax.models import effort
from itajax.models.distributions.ability import GUESSERS, LEAST_NODES, AbilitySLM
from itajax.models.fit import Fit, fit_model
from itajax.models.fitting.estimation import Method
from itajax.models.inference.dependence import Dependence
from itajax.models.parameters.constraints import Options
from itajax.runtime import progress
from itajax.structures.structure import SurmiseRelation

_MOST_PASSES = 30  # From a nearby fit, the log-posterior is then within about one of its maximum.


@dataclass(frozen=True)
class Rough:
    fit: Fit

    @classmethod
    def of(cls, start: AbilitySLM, patterns: Patterns, options: Options | None = None) -> Rough:
        tolerance = effort.search_tolerance(start, patterns)
        method = Method(starts=1, max_passes=_MOST_PASSES, tolerance=tolerance)
        with progress.muted():
            return cls(fit_model(start, patterns, method, options))

    @staticmethod
    def first_model(items: Items) -> AbilitySLM:
        """Give general ability alone, with room for learners who guess at random."""
        no_pairs = SurmiseRelation.empty(items)
        return AbilitySLM.initial(no_pairs, nodes=LEAST_NODES, guesser_share=GUESSERS[0].start)

    @classmethod
    def alone(cls, patterns: Patterns) -> Rough:
        return cls.of(cls.first_model(patterns.items), patterns)

    @property
    def model(self) -> AbilitySLM:
        return cast(AbilitySLM, self.fit.model)

    @property
    def relation(self) -> SurmiseRelation:
        return self.model.relation

    @cached_property
    def dependence(self) -> Dependence:
        return Dependence.of(self.model, self.fit.patterns)

    def moved_to(self, edges: np.ndarray, sets: Sequence[np.ndarray] = ()) -> Rough:
        """Give the fit with the relation that these edges imply, and with these related sets."""
        has_same_sets = sorted(map(list, sets)) == sorted(map(list, self.model.units.sets))
        if has_same_sets and np.array_equal(
            SurmiseRelation.closure(edges).matrix, self.relation.matrix
        ):
            return self
        return self.refitted(edges, sets)

    def refitted(self, edges: np.ndarray, sets: Sequence[np.ndarray]) -> Rough:
        items = self.model.items
        related = [[items[item] for item in each] for each in sets]
        start = self.model.moved_to(SurmiseRelation.closure(edges, items), related)
        return Rough.of(start, self.fit.patterns)


def is_affordable(relation: SurmiseRelation, most_gates: int) -> bool:
    # Planning a diagram with more edges would take long, and hardly ever succeeds.
    if relation.class_covers.sum() > most_gates // 6:
        return False
    return not relation.n_pairs or relation.among_linked.is_within(most_gates)


def is_degenerate(relation: SurmiseRelation) -> bool:
    """Tell whether most items are equivalent, which says only that they all correlate."""
    return bool(np.bincount(relation.class_index).max() > max(0.75 * len(relation.items), 3))
