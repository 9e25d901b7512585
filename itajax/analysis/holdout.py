"""Comparing models on respondents that neither the derivation nor the fit has seen."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from itajax.data.patterns import Patterns
from itajax.models.fit import Fit
from itajax.runtime import progress

_PARTS = 3
# From here on, one held-out part is precise enough.
_MANY_RESPONDENTS = 300


class Contender(NamedTuple):
    method: str
    model: str


class Trial(NamedTuple):
    method: str
    model: str
    log_likelihood: float  # For each held-out respondent
    n_pairs: int  # On average over the splits


class Judge(NamedTuple):
    """A model that was fitted to one split's training part."""

    log_likelihood_of: Callable[[Patterns], float]
    n_pairs: int

    @classmethod
    def of(cls, fit: Fit) -> "Judge":
        return cls(fit.log_likelihood_of, fit.model.units.order.n_pairs)


def splits(patterns: Patterns, seed: int) -> list[np.ndarray]:
    """Give, for each split, how many of each pattern's respondents are held out."""
    parts = patterns.dealt(_PARTS, seed)
    usable = [part for part in parts if 0 < part.sum() < patterns.sizes.sum()]
    return usable[:1] if patterns.n >= _MANY_RESPONDENTS else usable


def compare(
    patterns: Patterns,
    held_out: list[np.ndarray],
    fitted: Callable[[Patterns], Iterable[tuple[Contender, Judge]]],
) -> list[Trial]:
    """Give each contender that could be fitted in every split."""
    values: dict[Contender, list[tuple[float, float, int]]] = defaultdict(list)
    for split, sizes in enumerate(held_out):
        training = patterns.with_sizes(patterns.sizes - sizes)
        test = patterns.with_sizes(sizes)
        progress.report("Comparing methods", split / len(held_out))
        with progress.muted():
            for contender, judge in fitted(training):
                values[contender].append((judge.log_likelihood_of(test), test.n, judge.n_pairs))
    progress.report("Comparing methods", 1)
    trials = []
    for contender, by_split in values.items():
        if len(by_split) == len(held_out):
            total, n, n_pairs = np.mean(by_split, axis=0)
            trials.append(Trial(*contender, float(total / n), round(n_pairs)))
    return trials
