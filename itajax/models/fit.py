"""A fitted model, and what can be asked of it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from itajax.data.items import Items
from itajax.data.patterns import Patterns
from itajax.display import Summarised
from itajax.models.fit_report import FitReport
from itajax.models.inference import goodness, rank, uncertainty
from itajax.models.inference.goodness import GoodnessOfFit
from itajax.models.inference.rank import Identifiability
from itajax.models.model import Model
from itajax.models.problem import Problem

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Summarised):
    model: Model
    log_likelihood: float
    converged: bool  # The gradient vanishes, and no probability is stuck at 0
    passes: int  # Over the data, for the chosen start
    starts: int
    starts_at_best: int  # How many starts ended as well as the chosen one
    settled: np.ndarray  # Which rates (β, then η) the data leave open, so that a rule has set them
    problem: Problem
    patterns: Patterns
    batch_width: int  # Of the search, so that later passes reuse its compiled program

    @property
    def items(self) -> Items:
        return self.model.items

    @property
    def beta(self) -> np.ndarray:
        return self.model.beta

    @property
    def eta(self) -> np.ndarray:
        return self.model.eta

    @property
    def pi(self) -> np.ndarray:
        """A BLIM's probability of each state."""
        return self.model.pi  # type: ignore[attr-defined]

    @property
    def g(self) -> np.ndarray:
        """An SLM's chance of learning each item."""
        return self.model.g  # type: ignore[attr-defined]

    @property
    def n(self) -> float:
        """The number of respondents, weighted."""
        return self.patterns.n

    @property
    def n_parameters(self) -> int:
        """The free parameters, identified or not."""
        return self.problem.constraints.n_parameters

    @cached_property
    def g2(self) -> float:
        """Twice the log-likelihood's distance from the best that any model can reach."""
        return max(0.0, 2 * (self.patterns.saturated_log_likelihood() - self.log_likelihood))

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return float(np.log(self.n) * self.n_parameters - 2 * self.log_likelihood)

    @property
    def suspect_items(self) -> Items:
        """The items with β + η ≥ 1, which masters solve no more often than others."""
        return tuple(compress(self.items, self.beta + self.eta >= 1 - 1e-6))

    @property
    def is_small(self) -> bool:
        """Whether the rank and the information are quick enough for summaries to show them."""
        cells = len(self.patterns.codes) * self.model.engine.cells_per_row
        return self.n_parameters <= 1_500 and cells * len(self.settled) <= 2**29

    @cached_property
    def identifiability(self) -> Identifiability:
        """The rank at the estimates, under the fit's constraints and with its missing cells."""
        return rank.analyse(
            self.model, self.problem.constraints, np.random.default_rng(0), self.patterns
        )

    @cached_property
    def information_errors(self) -> tuple[np.ndarray, np.ndarray]:
        return uncertainty.information_errors(self)

    def standard_errors(
        self,
        method: str = "information",
        level: float = 0.95,
        replicates: int = 1000,
        seed: int = 0,
    ) -> pd.DataFrame:
        """Tabulate each parameter's estimate, standard error, interval and status.

        `method` is "information" or "bootstrap". A parameter that is unidentified, on the boundary
        or fixed has that status, and NaN in place of a standard error and an interval.
        """
        import pandas as pd

        columns = uncertainty.parameter_columns(self, method, level, replicates, seed)
        return pd.DataFrame(columns).set_index("parameter")

    def goodness_of_fit(self, replicates: int = 1000, seed: int = 0) -> GoodnessOfFit:
        """Compare G² with that of refits to data drawn from the model, missing cells alike."""
        return goodness.goodness_of_fit(self, replicates, seed)

    def pattern_residuals(self) -> pd.DataFrame:
        """Compare each observed pattern's count with its expected one, the worst first."""
        return goodness.pattern_residuals(self)

    def pair_residuals(self) -> pd.DataFrame:
        """Compare how many solved both items of each pair with the expected number."""
        return goodness.pair_residuals(self)

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the rates by item."""
        return self.model.to_frame()

    def report(self, replicates: int = 0, seed: int = 0) -> FitReport:
        """Gather what `itajax fit` prints, with a bootstrap p-value if there are replicates."""
        return FitReport(self, self.goodness_of_fit(replicates, seed))

    def to_dict(self) -> dict[str, Any]:
        return self.report().to_dict()

    def summary(self) -> str:
        return self.report().summary()
