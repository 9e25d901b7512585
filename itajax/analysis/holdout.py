"""Comparing models on respondents that neither the derivation nor the fit has seen."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from itajax.analysis.contenders import BASELINE, SMOOTHINGS, Derived, models_for, priors
from itajax.data.patterns import Patterns
from itajax.data.responses import Responses
from itajax.models.fit import fit_model
from itajax.models.model import Model
from itajax.runtime import progress

_PARTS = 3
# From here on, one held-out part is precise enough.
_MANY_RESPONDENTS = 2_000
_GAIN, _MOST_PASSES = 1e-3, 150


@dataclass(frozen=True)
class Trial:
    method: str
    model: str
    smoothing: float
    log_likelihood: float  # For each held-out respondent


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
    methods: list[str],
    derive: Callable[[str, Responses], Derived],
) -> list[Trial]:
    """Give each contender that could be fitted in every split, at its best smoothing."""
    values: dict[tuple[str, str], list[np.ndarray]] = defaultdict(list)
    for split, weights in enumerate(held_out):
        # Both keep all patterns, so that they share one compiled program.
        training, test = map(patterns.reweighted, (patterns.weights - weights, weights))
        known: list[tuple[Any, dict[str, np.ndarray]]] = []
        for done, method in enumerate(methods):
            progress.report("Comparing methods", (split + done / len(methods)) / len(held_out))
            with progress.muted():
                structure = derive(method, training).structure
                if method != BASELINE and getattr(structure, "n_pairs", 1) == 0:
                    # No pairs is the baseline's model, under either name.
                    for kind in ("SLM", "BLIM"):
                        values[method, kind].append(values[BASELINE, "SLM"][-1])
                    continue
                # Methods often agree, and then so do their fits.
                fits = next((fits for other, fits in known if other == structure), None) or {
                    kind: _held_out(method, model, training, test)
                    for kind, model in models_for(method, structure, len(patterns.codes)).items()
                }
                known.append((structure, fits))
                for kind, value in fits.items():
                    values[method, kind].append(value)
    progress.report("Comparing methods", 1)
    n = sum(weights.sum() for weights in held_out)
    totals = {
        key: np.sum(found, axis=0) for key, found in values.items() if len(found) == len(held_out)
    }
    # A method that never found a pair needs only one row.
    totals = {
        key: v for key, v in totals.items() if key[1] == "SLM" or any(v != totals[BASELINE, "SLM"])
    }
    return [
        Trial(*key, SMOOTHINGS[total.argmax()], float(total.max() / n))
        for key, total in totals.items()
    ]


def _held_out(method: str, model: Model, training: Patterns, test: Patterns) -> np.ndarray:
    """Fit with ever less smoothing, each time from the last fit, and evaluate each."""
    found = []
    for smoothing in SMOOTHINGS[::-1]:
        options = priors(method, model, smoothing)
        fit = fit_model(model, training, starts=1, max_passes=_MOST_PASSES, gain=_GAIN, **options)
        model = fit.model
        found.append(fit.log_likelihood_of(test))
    return np.array(found[::-1])
