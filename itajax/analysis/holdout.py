"""Comparing models on respondents that neither the derivation nor the fit has seen."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from itajax.data.patterns import Patterns
from itajax.models.fit import Fit
from itajax.runtime import progress

_PARTS = 3
_GROUPS = 20  # Of held-out respondents. Their spread gives a standard error to within a sixth.
# From here on, one held-out part is precise enough.
_MANY_RESPONDENTS = 300


class Contender(NamedTuple):
    method: str
    model: str


class Trial(NamedTuple):
    method: str
    model: str
    log_likelihood: float  # For each held-out respondent
    gain_se: float  # The standard error of its difference from the first trial's
    # These are means over the splits.
    n_pairs: int
    n_direct_pairs: int
    n_related_sets: int


class Judge(NamedTuple):
    """A model that was fitted to one split's training part."""

    log_likelihood_of: Callable[[Patterns], float]
    sizes: tuple[int, int, int] = (0, 0, 0)  # The last three fields of a `Trial`

    @classmethod
    def of(cls, fit: Fit) -> "Judge":
        order = fit.model.units.order
        sizes = order.n_pairs, len(order.direct_pairs), len(fit.model.related)
        return cls(fit.log_likelihood_of, sizes)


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
    totals: dict[Contender, list[float]] = defaultdict(list)
    sizes = defaultdict(list)
    n_by_group = []
    for split, n_held_out in enumerate(held_out):
        training = patterns.with_sizes(patterns.sizes - n_held_out)
        test = patterns.with_sizes(n_held_out)
        groups = [test.with_sizes(each) for each in test.dealt(_GROUPS, split) if each.any()]
        n_by_group += [group.n for group in groups]
        progress.report("Comparing methods", split / len(held_out))
        with progress.muted():
            for contender, judge in fitted(training):
                totals[contender] += map(judge.log_likelihood_of, groups)
                sizes[contender].append(judge.sizes)
    progress.report("Comparing methods", 1)
    baseline = next(iter(totals.values()))
    trials = []
    for contender, by_group in totals.items():
        if len(sizes[contender]) == len(held_out):
            mean = sum(by_group) / sum(n_by_group)
            error = _standard_error(np.subtract(by_group, baseline), np.array(n_by_group))
            trials.append(Trial(*contender, mean, error, *map(round, np.mean(sizes[contender], 0))))
    return trials


def _standard_error(totals: np.ndarray, n: np.ndarray) -> float:
    """Give that of the mean for a respondent, from the totals of random groups of these sizes."""
    residuals = totals - n * totals.sum() / n.sum()
    return float(np.sqrt(np.sum(residuals**2 / n) / max(len(n) - 1, 1) / n.sum()))
