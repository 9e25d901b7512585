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
_MANY_RESPONDENTS = 500


class Contender(NamedTuple):
    method: str
    model: str
    smoothing: float | None = None  # Where several were tried


class Trial(NamedTuple):
    method: str
    model: str
    smoothing: float | None
    log_likelihood: float  # For each held-out respondent
    n_pairs: int  # On average over the splits


class Judge(NamedTuple):
    """A model that was fitted to one split's training part."""

    log_likelihood_of: Callable[[Patterns], float]
    n_pairs: int

    @classmethod
    def of(cls, fit: Fit) -> "Judge":
        return cls(fit.log_likelihood_of, fit.model.relation.n_pairs)


def splits(patterns: Patterns, seed: int) -> list[np.ndarray]:
    """Give, for each split, the weight of each pattern that is held out."""
    rng = np.random.default_rng(seed)
    # Whole respondents are dealt out one by one, and a fraction of one goes to a single part.
    whole, fraction = np.divmod(patterns.weights, 1)
    chances = np.full(_PARTS, 1 / _PARTS)
    dealt = rng.multinomial(whole.astype(np.int64), chances)
    parts = dealt + fraction[:, None] * rng.multinomial(1, chances, len(whole))
    usable = [part for part in parts.T if 0 < part.sum() < patterns.n]
    return usable[:1] if patterns.n >= _MANY_RESPONDENTS else usable


def compare(
    patterns: Patterns,
    held_out: list[np.ndarray],
    fitted: Callable[[Patterns], Iterable[tuple[Contender, Judge]]],
) -> list[Trial]:
    """Give each contender that could be fitted in every split, at its best smoothing."""
    values: dict[Contender, list[tuple[float, int]]] = defaultdict(list)
    for split, weights in enumerate(held_out):
        training, test = (
            patterns.reweighted(w, w > 1e-9) for w in (patterns.weights - weights, weights)
        )
        progress.report("Comparing methods", split / len(held_out))
        with progress.muted():
            for contender, judge in fitted(training):
                values[contender].append((judge.log_likelihood_of(test), judge.n_pairs))
    progress.report("Comparing methods", 1)
    n, trials = sum(weights.sum() for weights in held_out), dict[tuple, Trial]()
    for contender, found in values.items():
        total, n_pairs = np.sum(found, axis=0)
        trial = Trial(*contender, float(total / n), round(n_pairs / len(found)))
        if len(found) == len(held_out):
            best = trials.setdefault(contender[:2], trial)
            trials[contender[:2]] = max(best, trial, key=lambda each: each.log_likelihood)
    return list(trials.values())
