"""Standard errors and intervals, from the information or by bootstrap."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from statistics import NormalDist

import numpy as np

from itajax.data.tables import contingency
from itajax.errors import InputError, TooLarge, non_negative, option
from itajax.models.fitting.optimiser import GROWTH
from itajax.models.fitting.problem import Solution
from itajax.models.inference import bootstrap, rank
from itajax.models.inference.derivatives import (
    expected_information,
    observed_information,
    pattern_scores,
)
from itajax.models.inference.diagnostics import ItemFit
from itajax.models.inference.jacobians import BOUNDARY, MAX_PARAMETERS
from itajax.models.inference.margins import Predicted, Residuals

# A direction with less than this share of its parameters' own information is flat.
_FLAT = 1e-5
# Past so many cells the observed information would take several seconds.
_MOST_OBSERVED = 2**29


@dataclass(frozen=True)
class Uncertainty:
    """What the data leave open about a fit. The rank and the information are worked out once."""

    fit: Solution
    _errors: dict[bool, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)

    @property
    def _cells(self) -> int:
        """What the observed information costs."""
        cells = len(self.fit.patterns.codes) * self.fit.model.summation.cells_per_row
        n_columns = sum(map(len, self.fit.model.parameter_names(with_states=False).values()))
        return cells * n_columns

    @property
    def is_cheap(self) -> bool:
        """Whether the rank and the information are quick enough for summaries to show them."""
        return self.fit.n_parameters <= 1_500 and self._cells <= _MOST_OBSERVED

    @cached_property
    def identifiability(self) -> rank.Identifiability:
        fit = self.fit
        return rank.analyse(fit.model, fit.problem.layout, np.random.default_rng(0), fit.patterns)

    @cached_property
    def residuals(self) -> Residuals:
        return Residuals(contingency(self.fit.patterns), Predicted.of(self.fit.model))

    @cached_property
    def item_fit(self) -> ItemFit:
        unseen = self.fit.changes.unseen if self.fit.changes else ()
        return ItemFit.of(self.fit.model, self.residuals, unseen)

    def by_block(
        self, method: str = "information", level: float = 0.95, replicates: int = 0, seed: int = 0
    ) -> dict[str, dict[str, np.ndarray]]:
        """Give columns that describe each block. Only entries of status "estimated" get numbers."""
        self._check(method, level)
        fit, layout, estimate = self.fit, self.fit.problem.layout, self.fit.point[0]
        on_boundary = np.abs(estimate - layout.boundary(estimate)) < BOUNDARY
        on_boundary |= layout.is_state & (estimate > 1 - BOUNDARY)
        loose = ~self.identifiability.is_identified
        if method == "bootstrap":
            drawn = bootstrap.resampled_estimates(fit.for_inference, replicates, seed)
            error = drawn.std(axis=0, ddof=1)
            low, high = np.quantile(drawn, [(1 - level) / 2, (1 + level) / 2], axis=0)
            if fit.problem.maximises_likelihood and self.is_cheap:
                loose |= self._by_information(True)[1]
        else:
            error, flat = self._by_information(
                method == "observed" or self._cells <= _MOST_OBSERVED
            )
            on_boundary |= error == 0  # Held there, although the search stopped a little short
            loose |= flat
            margin = NormalDist().inv_cdf((1 + level) / 2) * error
            low, high = layout.map(lambda form, *parts: form.interval(*parts), estimate, margin)
        status = np.select([loose, on_boundary], ["unidentified", "boundary"], "estimated")
        columns = {"parameter": fit.model.parameter_names(), "estimate": fit.model.parameters}
        for name, values in {"se": error, "low": low, "high": high}.items():
            columns[name] = layout.parameters(
                np.where(status == "estimated", values, np.nan), np.nan
            )
        columns["status"] = layout.parameters(status, "fixed")
        return {name: {k: np.array(x[name]) for k, x in columns.items()} for name in layout.blocks}

    def _check(self, method: str, level: float) -> None:
        if not 0 < non_negative("level", level) < 1:
            raise InputError(
                f"{option('level')} must lie between 0 and 1, such as 0.95, not {level}."
            )
        if method not in ("information", "observed", "bootstrap"):
            raise InputError(
                f"The method must be information, observed or bootstrap, not {method!r}."
            )
        if self.fit.n_parameters > MAX_PARAMETERS:
            raise TooLarge(
                f"Standard errors are computed for at most {MAX_PARAMETERS:,} parameters, but "
                f"there are {self.fit.n_parameters:,}."
            )
        if not self.fit.converged:
            raise InputError(f"There are no standard errors. {self.fit.status.advice}")
        if method != "bootstrap" and not self.fit.problem.maximises_likelihood:
            raise InputError(
                "The information says nothing of minimum discrepancy. Use the bootstrap."
            )

    def _by_information(self, is_observed: bool) -> tuple[np.ndarray, np.ndarray]:
        if is_observed not in self._errors:
            self._errors[is_observed] = self._errors_by(
                observed_information if is_observed else expected_information
            )
        return self._errors[is_observed]

    def _errors_by(self, measure: Callable[..., np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Each free parameter's standard error, and whether the likelihood is flat in it."""
        fit = self.fit.for_inference
        layout, point, patterns = fit.problem.layout, fit.point[0], fit.patterns
        information = measure(fit.model, layout, fit.patterns)
        information += layout.prior_curvature(point)
        # Hold what the likelihood presses against the boundary. What merely lies there, at the end
        # of a ridge, stays free: holding it would lend the others a precision that they lack.
        is_pressed = fit.optimiser().growth(fit.point)[0] < 1 - GROWTH
        free = ~is_pressed | (np.abs(point - layout.boundary(point)) > 1e-4)
        own = information.diagonal()
        flat = free & ~(own > 1e-7 * patterns.n)
        free &= ~flat
        scale = 1 / np.sqrt(own[free])
        sizes, directions = np.linalg.eigh(information[np.ix_(free, free)] * np.outer(scale, scale))
        firm = sizes > _FLAT
        flat[free] = np.square(directions[:, ~firm]).sum(axis=1) > 1e-3
        variance = np.zeros(len(free))
        root = directions[:, firm] * scale[:, None] / np.sqrt(sizes[firm])
        variance[free] = np.square(root).sum(axis=1)
        # The information treats the number of respondents as random. Without that, pi sums to 1.
        variance -= layout.is_state * point**2 / (patterns.n + layout.n_prior_states)
        if patterns.squares is not None:
            # The effective size is exact for weights that are unrelated to the answers. A sandwich
            # needs no such assumption, but errs low where a few rows weigh much.
            sandwich = np.zeros(free.sum())
            for rows, scores in pattern_scores(fit.model, layout, patterns.codes):
                influence = (scores - layout.is_state)[:, free] @ root @ root.T
                sandwich += patterns.squares[rows] @ influence**2
            variance[free] = np.maximum(variance[free], sandwich)
        return np.sqrt(np.maximum(variance, 0)), flat
