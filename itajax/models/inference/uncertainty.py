"""Standard errors and intervals, from the information or by bootstrap."""

from dataclasses import dataclass, field
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from itajax.data.tables import contingency
from itajax.errors import InputError, TooLarge, non_negative, option
from itajax.models import effort
from itajax.models.fitting.objective import GROWTH
from itajax.models.fitting.solution import Solution
from itajax.models.inference import bootstrap, rank
from itajax.models.inference.derivatives import (
    expected_information,
    observed_information,
    pattern_scores,
)
from itajax.models.inference.item_fit import ItemFit
from itajax.models.inference.jacobians import BOUNDARY, MAX_PARAMETERS
from itajax.models.inference.margins import Predicted, Residuals
from itajax.models.parameters.tables import entry_names
from itajax.models.units.base import Arrays

# A direction with less than this share of its parameters' own information is flat, and so is a
# parameter with more than this share of its squared length in such directions.
_FLAT = 1e-5
_SHARE_IN_FLAT = 1e-3
_NO_INFORMATION = 1e-7  # For each respondent
_NEAR_BOUNDARY = 1e-4
_MOST_PARAMETERS_IN_SUMMARY = 1_500  # Factorising a larger matrix takes seconds.


class _Errors(NamedTuple):
    """For each free parameter"""

    se: np.ndarray
    is_flat: np.ndarray  # The likelihood does not change with it.


@dataclass(frozen=True)
class Uncertainty:
    """What the data leave open about a fit. The rank and the information are worked out once."""

    fit: Solution
    _errors: dict[bool, _Errors] = field(default_factory=dict)

    @property
    def _is_observed_cheap(self) -> bool:
        model = self.fit.model
        sizes = (len(model.parameters[b.name]) for b in model.blocks if b.over != "states")
        return effort.is_observed_information_cheap(model, self.fit.patterns, sum(sizes))

    @property
    def is_cheap(self) -> bool:
        """Whether the rank and the information are quick enough for summaries to show them."""
        return self.fit.n_parameters <= _MOST_PARAMETERS_IN_SUMMARY and self._is_observed_cheap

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
    ) -> dict[str, Arrays]:
        """Give columns that describe each block. Only entries of status "estimated" get numbers."""
        self._check(method, level)
        fit = self.fit
        layout = fit.problem.layout
        estimate = fit.point[0]
        is_on_boundary = np.abs(estimate - layout.boundary(estimate)) < BOUNDARY
        is_on_boundary |= layout.is_state & (estimate > 1 - BOUNDARY)
        is_loose = ~self.identifiability.is_identified
        if method == "bootstrap":
            drawn = bootstrap.resampled_estimates(fit.for_inference, replicates, seed)
            se = drawn.std(axis=0, ddof=1)
            low, high = np.quantile(drawn, [(1 - level) / 2, (1 + level) / 2], axis=0)
            if fit.problem.maximises_likelihood and self.is_cheap:
                is_loose |= self._by_information(is_observed=True).is_flat
        else:
            se, is_flat = self._by_information(method == "observed" or self._is_observed_cheap)
            is_on_boundary |= se == 0  # Held there, although the search stopped a little short
            is_loose |= is_flat
            margin = NormalDist().inv_cdf((1 + level) / 2) * se
            low, high = layout.map(lambda transform, *x: transform.interval(*x), estimate, margin)
        status = np.select([is_loose, is_on_boundary], ["unidentified", "boundary"], "estimated")

        def by_entry(values: np.ndarray) -> Arrays:
            return layout.parameters(np.where(status == "estimated", values, np.nan), np.nan)

        names = entry_names(fit.model.blocks, fit.model.units)
        columns = {
            "parameter": {name: np.array(labels) for name, labels in names.items()},
            "estimate": dict(fit.model.parameters),
            "se": by_entry(se),
            "low": by_entry(low),
            "high": by_entry(high),
            "status": layout.parameters(status, "fixed"),
        }
        return {block: {name: x[block] for name, x in columns.items()} for block in layout.blocks}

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

    def _by_information(self, is_observed: bool) -> _Errors:
        if is_observed not in self._errors:
            fit = self.fit.for_inference
            measure = observed_information if is_observed else expected_information
            information = measure(fit.model, fit.problem.layout, fit.patterns)
            self._errors[is_observed] = _errors(fit, information)
        return self._errors[is_observed]


def _errors(fit: Solution, of_data: np.ndarray) -> _Errors:
    """Invert the information in the directions in which it is not flat."""
    layout = fit.problem.layout
    point = fit.point[0]
    information = of_data + layout.prior_curvature(point)
    own = information.diagonal()
    is_free = ~_is_pressed(fit)
    is_flat = is_free & ~(own > _NO_INFORMATION * fit.patterns.n)
    is_free &= ~is_flat
    scale = 1 / np.sqrt(own[is_free])
    correlations = information[np.ix_(is_free, is_free)] * np.outer(scale, scale)
    sizes, directions = np.linalg.eigh(correlations)
    is_firm = sizes > _FLAT
    is_flat[is_free] = np.square(directions[:, ~is_firm]).sum(axis=1) > _SHARE_IN_FLAT
    root = directions[:, is_firm] * scale[:, None] / np.sqrt(sizes[is_firm])
    variance = np.zeros(layout.size)
    variance[is_free] = np.square(root).sum(axis=1)
    # The information treats the number of respondents as random. Without that, pi sums to 1.
    variance -= layout.is_state * point**2 / (fit.patterns.n + layout.n_prior_states)
    if (squares := fit.patterns.squares) is not None:
        # The effective size is exact for weights that are unrelated to the answers. A sandwich
        # needs no such assumption, but errs low where a few rows weigh much.
        sandwich = np.zeros(is_free.sum())
        for rows, scores in pattern_scores(fit.model, layout, fit.patterns.codes):
            influence = (scores - layout.is_state)[:, is_free] @ root @ root.T
            sandwich += squares[rows] @ influence**2
        variance[is_free] = np.maximum(variance[is_free], sandwich)
    return _Errors(np.sqrt(np.maximum(variance, 0)), is_flat)


def _is_pressed(fit: Solution) -> np.ndarray:
    """Flag what the likelihood presses against the boundary, and is therefore held there.

    What merely lies there, at the end of a ridge, stays free: holding it would lend the others a
    precision that they lack.
    """
    objective = fit.objective()
    growth = objective.growth(fit.point, objective.at(fit.point))
    distance = np.abs(fit.point - fit.problem.layout.boundary(fit.point))
    return ((growth < 1 - GROWTH) & (distance <= _NEAR_BOUNDARY))[0]
