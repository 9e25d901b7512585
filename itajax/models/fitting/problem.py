"""What is estimated and how, apart from the data, and the plain result of estimating it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from itajax.data.items import Items
from itajax.data.patterns import Patterns
from itajax.data.responses import Data
from itajax.models.fitting.curvature import Curvature
from itajax.models.fitting.expectation import Expectation
from itajax.models.fitting.optimiser import Estimates, Optimiser, Status
from itajax.models.fitting.restart import ItemChanges
from itajax.models.model import Model
from itajax.models.parameters.layout import Layout

METHODS = {
    "map": "smoothed maximum likelihood",
    "ml": "maximum likelihood",
    "em": "maximum likelihood (EM)",
    "md": "minimum discrepancy",
    "mdml": "minimum discrepancy maximum likelihood",
}
GRADIENT_METHODS = ("map", "ml")
# A share of the respondents, and a number of them
_FAINT, _MOST_WORTH = 0.03, 30


@dataclass(frozen=True)
class Problem:
    model: Model  # At the first start
    layout: Layout
    method: str
    max_passes: int
    gain: float
    precision: str = "float64"  # Of the search by gradients
    expectation: Callable[..., Any] = Expectation  # A job of several processes has its own.
    is_prior_fitted: bool = False  # Whether the priors were centred on these data

    @property
    def maximises_likelihood(self) -> bool:
        return self.method in ("map", "ml", "em")

    def model_at(self, point: np.ndarray) -> Model:
        return self.model.with_parameters(**self.layout.parameters(point))

    def optimiser(self, datasets: Sequence[Patterns], n_points: int, **options: Any) -> Optimiser:
        expectation = self.expectation(self.model.summation, datasets, n_points, **options)
        size, precision = (datasets[0].n, len(datasets[0].codes)), options.get("precision")
        curvature = self.model.curvature and Curvature(self.model, self.layout)
        return Optimiser(
            expectation, self.layout, *size, self.gain, precision or "float64", curvature
        )

    def by_gradients(
        self, datasets: Sequence[Patterns], starts: np.ndarray, n_points: int, warm_up: bool = True
    ) -> Estimates:
        """The log-likelihoods that are reported have float64's precision in any case."""
        optimiser = self.optimiser(datasets, n_points, precision=self.precision)
        found = optimiser.by_gradients(starts, self.max_passes, warm_up)
        if self.precision == "float64":
            return found
        return self.optimiser(datasets, n_points).evaluate(found.points, found.status, found.passes)

    def solve(self, datasets: Sequence[Patterns], starts: np.ndarray) -> Estimates:
        """Fit one data set from each start, or each data set from its own."""
        if self.method in GRADIENT_METHODS:
            return self.by_gradients(datasets, starts, len(starts))
        optimiser = self.optimiser(datasets, len(starts))
        if self.method == "em":
            return optimiser.by_em(starts, self.max_passes)
        nearest = self.optimiser(datasets, len(starts), nearest_only=True)
        if self.method == "mdml":
            found = nearest.by_minimum_discrepancy(starts, self.max_passes)
        else:
            found = nearest.equal_shares(len(starts))
        return optimiser.evaluate(found.points, found.status, found.passes)


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    model: Model
    log_likelihood: float
    status: Status  # Why the search ended
    passes: int  # Over the data, for the chosen start
    starts: int
    starts_at_best: int  # How many starts ended as well as the chosen one
    settled: np.ndarray  # Which of β (row 0) and η (row 1) the data leave open, and a rule has set
    problem: Problem
    patterns: Patterns
    batch_width: int  # Of the search, so that later passes reuse its compiled program
    without_smoothing: Callable[[], "Solution"] | None = None
    changes: ItemChanges | None = None  # Of a refit

    @cached_property
    def maximised(self) -> "Solution":
        """The fit by plain maximum likelihood, on which G², AIC and BIC rest."""
        return self if self.without_smoothing is None else self.without_smoothing()

    @cached_property
    def for_inference(self) -> "Solution":
        """A prior that was centred on the data would count them twice, so it is made faint."""
        if not self.problem.is_prior_fitted:
            return self
        layout = self.problem.layout.with_priors_up_to(min(_FAINT * self.patterns.n, _MOST_WORTH))
        problem = replace(self.problem, layout=layout)
        found = problem.by_gradients([self.patterns], self.point, self.batch_width)
        ended: Any = {
            "log_likelihood": float(found.log_likelihood[0]),
            "status": Status(found.status[0]),
        }
        return replace(self, model=problem.model_at(found.points[0]), problem=problem, **ended)

    @property
    def converged(self) -> bool:
        return self.status is Status.CONVERGED

    @property
    def n(self) -> float:
        """The number of respondents."""
        return self.patterns.n_respondents

    @property
    def log_posterior(self) -> float:
        """Up to a constant."""
        return self.log_likelihood + float(self.problem.layout.prior(self.point).density[0])

    @property
    def n_parameters(self) -> int:
        """The free parameters, identified or not."""
        return self.problem.layout.n_parameters

    @property
    def g2(self) -> float:
        """Twice the log-likelihood's distance from the best that any model can reach."""
        saturated = self.patterns.saturated_log_likelihood()
        return max(0.0, 2 * (saturated - self.maximised.log_likelihood))

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.maximised.log_likelihood

    @property
    def bic(self) -> float:
        return float(
            np.log(self.patterns.n) * self.n_parameters - 2 * self.maximised.log_likelihood
        )

    @property
    def suspect_items(self) -> Items:
        """The items with β + η ≥ 1, which masters solve no more often than others."""
        return tuple(compress(self.model.items, self.model.beta + self.model.eta >= 1 - 1e-6))

    @property
    def point(self) -> np.ndarray:
        return self.problem.layout.vector(self.model.parameters)[None]

    def optimiser(self) -> Optimiser:
        return self.problem.optimiser([self.patterns], self.batch_width)

    def log_likelihood_of(self, data: Data) -> float:
        """Give the log-likelihood of other answers, such as those that were held out."""
        patterns = Patterns.of(data, self.model.items, "the model")
        return log_likelihood(self.model, self.model.parameters, patterns, self.batch_width)


def log_likelihood(model: Model, at: Mapping, patterns: Patterns, width: int) -> float:
    point = {name: values[None] for name, values in at.items()}
    found = Expectation(model.summation, [patterns], width)(point, np.zeros(1, int))
    return float(found.log_likelihood[0])
