"""Choosing a level by the distances between the answers and its states, as R's pks does."""

import numpy as np

from itajax.data.patterns import Patterns
from itajax.data.tables import ROUNDING
from itajax.derivation.sweep import Sweep
from itajax.errors import InputError, TooLarge, option
from itajax.runtime import progress
from itajax.structures.distances import distances
from itajax.structures.listing import down_sets
from itajax.structures.structure import SurmiseRelation


def measure_levels(sweep: Sweep, patterns: Patterns) -> dict[str, np.ndarray]:
    """Give n_states, fit and complexity of each level; NaN if intransitive or too large to list."""
    levels, items = sweep.levels, sweep.tables.items
    columns = np.full((3, len(levels.values)), np.nan)
    transitive = np.flatnonzero(levels.transitive)[::-1]
    for done, index in enumerate(transitive):
        progress.report("Measuring distances", done / len(transitive))
        try:
            relation = SurmiseRelation.unchecked(levels.entry <= index, items)
            states = down_sets(relation.class_order, relation.class_index)
        except TooLarge:
            break  # The lower levels have even more states.
        found = distances(states, items, patterns)
        columns[:, index] = len(states), found.fit, found.complexity
    progress.report("Measuring distances", 1)
    return dict(zip(("n_states", "fit", "complexity"), columns, strict=True))


def choose(sweep: Sweep, measures: dict[str, np.ndarray], min_consistent: float | None) -> int:
    """Give the candidate with the least fit plus complexity; of tied ones, the first."""
    total = np.where(
        sweep.candidates(min_consistent), measures["fit"] + measures["complexity"], np.nan
    )
    if np.isnan(total).all():
        raise InputError(
            "No level is both consistent enough and small enough to list its states. Lower "
            f"{option('min_consistent')}, or pass {option('select', 'ca')}."
        )
    return int(np.argmax(total <= np.nanmin(total) + ROUNDING))
