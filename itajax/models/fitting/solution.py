"""The plain result of estimating a model. `Fit` adds the inference."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from itajax.data.items import Items
from itajax.data.patterns import Patterns
from itajax.data.responses import Data
from itajax.models.fitting.expectation import Settings
from itajax.models.fitting.objective import Objective
from itajax.models.fitting.optimiser import Estimates
from itajax.models.fitting.problem import Problem, log_likelihood
from itajax.models.fitting.restart import ItemChanges
from itajax.models.fitting.status import Status
from itajax.models.model import Model

# A faint prior is worth this share of the respondents, and no more than so many of them.
_FAINT_SHARE = 0.03
_MOST_FAINT_WORTH = 30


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
    without_smoothing: Callable[[], Solution] | None = None
    changes: ItemChanges | None = None  # Of a refit

    @cached_property
    def maximised(self) -> Solution:
        """The fit by plain maximum likelihood, on which G², AIC and BIC rest."""
        return self if self.without_smoothing is None else self.without_smoothing()

    @cached_property
    def for_inference(self) -> Solution:
        """A prior that was centred on the data would count them twice, so it is made faint."""
        if not self.problem.is_prior_fitted:
            return self
        worth = min(_FAINT_SHARE * self.patterns.n, _MOST_FAINT_WORTH)
        problem = replace(self.problem, layout=self.problem.layout.with_priors_up_to(worth))
        estimates = problem.by_gradients([self.patterns], self.point, self.batch_width)
        return replace(self.moved_to(problem, estimates), problem=problem)

    def _fields(self) -> list[Any]:
        """List the fields, in their order."""
        return [getattr(self, field.name) for field in fields(self)]

    def moved_to(self, problem: Problem, estimates: Estimates) -> Solution:
        """Give the solution where a further search, of this `problem`, has ended."""
        return replace(
            Solution(*self._fields()),
            model=problem.model_at(estimates.points[0]),
            log_likelihood=float(estimates.log_likelihood[0]),
            status=Status(estimates.status[0]),
        )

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
        penalty = float(np.log(self.patterns.n)) * self.n_parameters
        return penalty - 2 * self.maximised.log_likelihood

    @property
    def suspect_items(self) -> Items:
        """The items with β + η ≥ 1, which masters solve no more often than others."""
        return tuple(compress(self.model.items, self.model.beta + self.model.eta >= 1 - 1e-6))

    @property
    def point(self) -> np.ndarray:
        return self.problem.layout.vector(self.model.parameters)[None]

    def objective(self) -> Objective:
        return self.problem.objective([self.patterns], Settings(self.batch_width))

    def log_likelihood_of(self, data: Data) -> float:
        """Give the log-likelihood of other answers, such as those that were held out."""
        patterns = Patterns.of(data, self.model.items, "the model")
        return log_likelihood(self.model, self.model.parameters, patterns, self.batch_width)
