"""How much work is spent on what: the one place where the size of a job changes a result.

Work is counted in cells: the distinct patterns times the cells of one row's sums. A core does
about 2**29 of them in a second. The counts follow from a model's structure and are no timings, so
the same answers give the same result on any machine, and a faster kernel changes none.
"""

import numpy as np

from itajax.data.patterns import Patterns
from itajax.models.core import ModelCore
from itajax.structures.structure import SurmiseRelation


def pass_cells(model: ModelCore, patterns: Patterns) -> int:
    """Count the cells of one pass over the data."""
    return len(patterns.codes) * model.summation.cells_per_row


def _within(budget: int, cost: int, least: int, most: float = np.inf) -> int:
    """Tell how many things of this cost the budget pays for."""
    return int(np.clip(budget // max(cost, 1), least, most))


# Fits

_CELLS_OF_ALL_STARTS = 2**22  # A search takes about a hundred passes, so this is about a second.
_STARTS_PER_ROUND = 24  # A maximum that one start in eight finds is then missed in 4% of fits.
_MOST_ROUNDS = 8


def starts(model: ModelCore, patterns: Patterns) -> tuple[int, int]:
    """Give the starts in each round of a search by gradients, and the most rounds."""
    affordable = _within(_CELLS_OF_ALL_STARTS, pass_cells(model, patterns), 1)
    per_round = min(affordable, _STARTS_PER_ROUND)
    return per_round, min(affordable // per_round, _MOST_ROUNDS)


def is_plain_maximum_costly(model: ModelCore, patterns: Patterns) -> bool:
    """Its last hundredths take as many passes as all the rest, and are then left."""
    return pass_cells(model, patterns) > _CELLS_OF_ALL_STARTS // 2


# More patterns than this no longer change the prior that is chosen for a free π.
PATTERNS_FOR_SMOOTHING = 20_000

# Inference

_CELLS_OF_INFORMATION = 2**29  # The observed information takes a pass for each parameter.
_CELLS_OF_REPLICATES = 2**26  # For one pass over all of a test's replicates
# With 199 replicates, p-values are multiples of 0.005. With 24, a curve through them still holds.
LEAST_REPLICATES = 24
_MOST_REPLICATES = 199
_CELLS_OF_REFERENCE = 2**24


def is_observed_information_cheap(model: ModelCore, patterns: Patterns, n_columns: int) -> bool:
    return pass_cells(model, patterns) * n_columns <= _CELLS_OF_INFORMATION


def replicates(model: ModelCore, patterns: Patterns) -> int:
    """Give the size of a bootstrap for the test of fit."""
    cells = pass_cells(model, patterns)
    return _within(_CELLS_OF_REPLICATES, cells, LEAST_REPLICATES, _MOST_REPLICATES)


def reference_learners(model: ModelCore) -> int:
    """Tell how many learners to simulate for person fit: p-values down to 0.001, or 0.0001."""
    return _within(_CELLS_OF_REFERENCE, model.summation.cells_per_row, 500, 4096)


# The workflow, which makes many fits and should end within a minute

_CELLS_OF_LAST_FIT = 2**27  # For each of its passes
_CELLS_OF_REVIEW = 2**25
_CELLS_OF_RIVAL = 2**23
_CELLS_OF_REFITTED_TEST = 2**21
_CELLS_OF_STABILITY = 2**27
# However costly a model is, fewer patterns than this would leave its rates too rough.
_LEAST_PATTERNS = 3_000


def share_of_last_fit(model: ModelCore, patterns: Patterns) -> float:
    """Tell what share of the last fit's budget a pass over all these patterns would take."""
    return pass_cells(model, patterns) / _CELLS_OF_LAST_FIT


def affordable_sample(model: ModelCore, patterns: Patterns, seed: int, n_fits: int = 1) -> Patterns:
    """Give patterns on which so many fits cost as much as the last one may."""
    cells = n_fits * model.summation.cells_per_row
    return patterns.sample(_within(_CELLS_OF_LAST_FIT, cells, _LEAST_PATTERNS), seed)


# A search adds no pair that would take its circuit past this.
MOST_SEARCH_GATES = 1_500
_GATES_OF_SEARCH = 2**22  # Times the patterns


def search_sample(patterns: Patterns, start: SurmiseRelation | None, seed: int) -> Patterns:
    """A search makes about ten fits. It takes fewer patterns if it starts from a large relation."""
    n_patterns, n_items = patterns.codes.shape
    most = max(_LEAST_PATTERNS, 2**19 // n_items, n_patterns // 5)
    if start is not None and start.n_pairs:
        most = _within(_GATES_OF_SEARCH, start.among_linked.circuit.n_gates, 2_000, most)
    return patterns.sample(most, seed)


def search_tolerance(model: ModelCore, patterns: Patterns) -> float:
    """Tell where a search's fit may stop, for each parameter."""
    return 2e-2 if pass_cells(model, patterns) > _CELLS_OF_REVIEW else 2e-3


def review_sample(patterns: Patterns, n_states: int, seed: int) -> Patterns:
    """A review of skills makes dozens of fits. Wrong cells show in 2,000 to 10,000 patterns."""
    return patterns.sample(_within(_CELLS_OF_REVIEW, n_states, 2_000, 10_000), seed)


# Planning a larger circuit takes seconds, whatever the answers.
MOST_RIVAL_GATES = 12_000


def rival_gates(patterns: Patterns) -> int:
    """Give the most gates of a relation that is only compared. 2,000 hold most diagrams."""
    return _within(_CELLS_OF_RIVAL, len(patterns.codes), 2_000, MOST_RIVAL_GATES)


def rival_states(patterns: Patterns) -> int:
    """Give the most states on which a free π is tried. More than 2,000 are too many to estimate."""
    return _within(_CELLS_OF_RIVAL, len(patterns.codes), 100, 2_000)


def can_refit_replicates(model: ModelCore, patterns: Patterns) -> bool:
    return LEAST_REPLICATES * pass_cells(model, patterns) <= _CELLS_OF_REFITTED_TEST


def report_replicates(n_items: int) -> int:
    """Over 700 items a replicate takes seconds, and the statistic hardly varies any more."""
    return LEAST_REPLICATES if n_items <= 700 else LEAST_REPLICATES // 4


def stability_replicates(patterns: Patterns) -> int:
    """A replicate costs a closure of the pairs, and their counts at a hundred rows to a cell."""
    n_rows, n_items = patterns.codes.shape
    return _within(_CELLS_OF_STABILITY, n_items**2 * (n_items + n_rows // 100), 20, 200)


# `trace` takes random learners with up to so many attempts, for its model and for its comparison.
ATTEMPTS_OF_LAST_FIT = 20_000_000
ATTEMPTS_OF_COMPARISON = 2_000_000
