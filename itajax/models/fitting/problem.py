"""What is estimated and how, apart from the data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from itajax.data.patterns import Patterns
from itajax.models.fitting.curvature import Curvature
from itajax.models.fitting.expectation import Expectation, PassMaker, Settings
from itajax.models.fitting.objective import Objective
from itajax.models.fitting.optimiser import RESOLUTIONS, Estimates, Optimiser
from itajax.models.model import Model
from itajax.models.parameters.blocks import Parameters
from itajax.models.parameters.layout import Layout

METHODS = {
    "map": "smoothed maximum likelihood",
    "ml": "maximum likelihood",
    "em": "maximum likelihood (EM)",
    "md": "minimum discrepancy",
    "mdml": "minimum discrepancy maximum likelihood",
}
GRADIENT_METHODS = ("map", "ml")
# Small or fractional weights must not loosen the tolerance.
_LEAST_RESPONDENTS = 100


@dataclass(frozen=True)
class Problem:
    model: Model  # At the first start
    layout: Layout
    method: str
    max_passes: int
    tolerance: float  # In the log-likelihood that a further step would gain
    precision: str = "float64"  # Of the search by gradients
    pass_maker: PassMaker = Expectation  # A job of several processes has its own.
    is_prior_fitted: bool = False  # Whether the priors were centred on these data

    @property
    def maximises_likelihood(self) -> bool:
        return self.method in ("map", "ml", "em")

    def model_at(self, point: np.ndarray) -> Model:
        return self.model.with_parameters(**self.layout.parameters(point))

    def objective(self, datasets: Sequence[Patterns], settings: Settings) -> Objective:
        one_pass = self.pass_maker(self.model.summation, datasets, settings)
        return Objective(one_pass, self.layout, datasets[0].n)

    def optimiser(self, datasets: Sequence[Patterns], settings: Settings) -> Optimiser:
        n = max(datasets[0].n, len(datasets[0].codes), _LEAST_RESPONDENTS)
        of_items = self.model.curvature
        return Optimiser(
            self.objective(datasets, settings),
            least_gradient=np.sqrt(self.tolerance / n),
            resolution=RESOLUTIONS[settings.precision],
            curvature=Curvature(of_items, self.model.units, self.layout) if of_items else None,
        )

    def by_gradients(
        self, datasets: Sequence[Patterns], starts: np.ndarray, n_points: int, warm_up: bool = True
    ) -> Estimates:
        """The log-likelihoods that are reported have float64's precision in any case."""
        optimiser = self.optimiser(datasets, Settings(n_points, self.precision))
        estimates = optimiser.by_gradients(starts, self.max_passes, warm_up)
        if self.precision == "float64":
            return estimates
        exact = self.optimiser(datasets, Settings(n_points))
        return exact.evaluate(estimates.points, estimates.status, estimates.passes)

    def solve(self, datasets: Sequence[Patterns], starts: np.ndarray) -> Estimates:
        """Fit one data set from each start, or each data set from its own."""
        if self.method in GRADIENT_METHODS:
            return self.by_gradients(datasets, starts, len(starts))
        optimiser = self.optimiser(datasets, Settings(len(starts)))
        if self.method == "em":
            return optimiser.by_em(starts, self.max_passes)
        nearest = self.optimiser(datasets, Settings(len(starts), nearest_only=True))
        if self.method == "mdml":
            estimates = nearest.by_minimum_discrepancy(starts, self.max_passes)
        else:
            estimates = nearest.equal_shares(len(starts))
        return optimiser.evaluate(estimates.points, estimates.status, estimates.passes)


def log_likelihood(model: Model, parameters: Parameters, patterns: Patterns, width: int) -> float:
    """`width` is that of an earlier search, whose compiled program is then used again."""
    point = {name: values[None] for name, values in parameters.items()}
    one_pass = Expectation(model.summation, [patterns], Settings(width))
    return float(one_pass(point, np.zeros(1, int)).log_likelihood[0])
