"""Choosing between models that were fitted to the same answers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from itajax.data.items import order_if_same
from itajax.data.patterns import Patterns
from itajax.errors import InputError
from itajax.models.fitting.solution import Solution
from itajax.models.inference import bootstrap

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class RatioTest:
    statistic: float  # Twice the gain in log-likelihood
    p_value: float
    replicates: int


def compare_models(fits: Mapping[object, Solution] | Iterable[Solution]) -> pd.DataFrame:
    """Tabulate the fits, in their order, with how far each AIC and BIC lies above the best.

    Smoothed fits are compared at their maxima of the likelihood, here and in the ratio test.
    """
    import pandas as pd

    named = dict(fits) if isinstance(fits, Mapping) else dict(enumerate(fits))
    _check_same_data(list(named.values()))
    fields = ("log_likelihood", "n_parameters", "g2", "aic", "bic", "converged")
    maximised = (fit.maximised for fit in named.values())
    rows = [[getattr(fit, field) for field in fields] for fit in maximised]
    table = pd.DataFrame(rows, pd.Index(list(named), name="model"), fields)
    return table.assign(**{f"delta_{k}": table[k] - table[k].min() for k in ("aic", "bic")})


def likelihood_ratio_test(
    null: Solution, other: Solution, replicates: int = 1000, seed: int = 0
) -> RatioTest:
    """Test whether `other` fits better than it would on data that `null` had produced.

    Both are refitted to each simulated data set. χ² would be wrong: leaving out a state puts its
    probability on the boundary.
    """
    _check_same_data([null, other])
    null = null.maximised
    other = other.maximised
    if other.log_likelihood < null.log_likelihood - 1e-2:
        raise InputError("The second fit is the worse one. Pass the simpler model first.")
    gains = []
    for datasets in bootstrap.simulated_replicates(null, replicates, seed):
        reordered = [Patterns.of(dataset, other.model.items) for dataset in datasets]
        fitted = bootstrap.refit(other, reordered).log_likelihood
        gains.append(2 * (fitted - bootstrap.refit(null, datasets).log_likelihood))
    statistic = 2 * (other.log_likelihood - null.log_likelihood)
    return RatioTest(statistic, bootstrap.p_value(statistic, np.concatenate(gains)), replicates)


def _check_same_data(fits: list[Solution]) -> None:
    if not fits or not all(isinstance(fit, Solution) for fit in fits):
        raise InputError("Pass the fits to compare, as fit_blim returns them.")
    items = fits[0].patterns.items

    def tally(fit: Solution) -> Patterns:
        return Patterns.from_batches(items, Patterns.of(fit.patterns, items).batches())

    def has_same_answers(fit: Solution) -> bool:
        if order_if_same(items, fit.patterns.items) is None:
            return False
        own = tally(fit)
        first = tally(fits[0])
        return np.array_equal(own.codes, first.codes) and np.allclose(own.weights, first.weights)

    if not all(map(has_same_answers, fits[1:])):
        raise InputError("Fits can be compared only if they were made on the same answers.")
