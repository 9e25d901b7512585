"""What is estimated and how, apart from the data: enough to repeat a fit on other data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from itajax.data.patterns import Patterns
from itajax.models import jobs
from itajax.models.blim import BLIM
from itajax.models.constraints import Constraints
from itajax.models.engine import Expected
from itajax.models.estimation import GAIN, Estimates, Estimator, Points
from itajax.models.expectation import Expectation
from itajax.models.model import Model

METHODS = {
    "ml": "maximum likelihood",
    "em": "maximum likelihood (EM)",
    "md": "minimum discrepancy",
    "mdml": "minimum discrepancy maximum likelihood",
}


@dataclass(frozen=True)
class Problem:
    model: Model  # At the first start
    constraints: Constraints
    method: str
    max_passes: int
    gain: float = GAIN
    precision: str = "float64"  # Of the search by gradients

    @property
    def maximises_likelihood(self) -> bool:
        return self.method in ("ml", "em")

    def point_of(self, model: Model) -> Points:
        rates, pi = model.parameters
        return Points(rates[None, self.constraints.first_rates], pi[None].copy())

    def estimator(
        self,
        datasets: Sequence[Patterns],
        n_points: int,
        nearest: bool = False,
        precision: str = "float64",
    ) -> Estimator:
        recipe, first = (n_points, nearest, precision == "float32"), datasets[0]
        expect: Callable[..., Expected]
        if first.is_shared:
            expect = jobs.leading(self.expectation([jobs.own_share(first)], *recipe), recipe)
        else:
            expect = self.expectation(datasets, *recipe)
        return Estimator(expect, self.constraints, first.n, len(first.codes), self.gain, precision)

    def expectation(
        self, datasets: Sequence[Patterns], n_points: int, nearest: bool, in_float32: bool
    ) -> Expectation:
        engine = cast(BLIM, self.model).nearest_engine if nearest else self.model.engine
        return Expectation(engine, datasets, n_points, "float32" if in_float32 else "float64")

    def by_gradients(
        self, datasets: Sequence[Patterns], starts: Points, n_points: int, warm_up: bool = True
    ) -> Estimates:
        """The log-likelihoods that are reported have float64's precision in any case."""
        estimator = self.estimator(datasets, n_points, precision=self.precision)
        found = estimator.by_gradients(starts, self.max_passes, warm_up)
        if self.precision == "float64":
            return found
        return self.estimator(datasets, n_points).evaluate(
            found.points, found.converged, found.passes
        )

    def solve(self, datasets: Sequence[Patterns], starts: Points) -> Estimates:
        """Fit one data set from each start, or each data set from its own."""
        if self.method == "ml":
            return self.by_gradients(datasets, starts, len(starts))
        estimator = self.estimator(datasets, len(starts))
        if self.method == "em":
            return estimator.by_em(starts, self.max_passes)
        nearest = self.estimator(datasets, len(starts), nearest=True)
        if self.method == "mdml":
            found = nearest.by_minimum_discrepancy(starts, self.max_passes)
            return estimator.evaluate(found.points, found.converged, found.passes)
        points = nearest.equal_shares(starts)
        return estimator.evaluate(points, np.ones(len(starts), bool), np.ones(len(starts), int))
