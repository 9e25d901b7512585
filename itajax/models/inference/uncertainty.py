"""Standard errors and intervals, from the observed information or by bootstrap."""

from __future__ import annotations

from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np

from itajax.errors import InputError, TooLarge, non_negative, option
from itajax.models.constraints import FIXED
from itajax.models.inference import bootstrap
from itajax.models.inference.derivatives import observed_information
from itajax.models.inference.jacobians import BOUNDARY, MAX_PARAMETERS

if TYPE_CHECKING:
    from itajax.models.fit import Fit

# A direction with less than this share of its parameters' own information is flat.
_FLAT = 1e-5


def parameter_columns(
    fit: Fit, method: str, level: float, replicates: int, seed: int
) -> dict[str, np.ndarray]:
    """Describe each rate and then each pi. Only those of status "estimated" get numbers."""
    if not 0 < non_negative("level", level) < 1:
        raise InputError(f"{option('level')} must lie between 0 and 1, such as 0.95, not {level}.")
    if method not in ("information", "bootstrap"):
        raise InputError(f'The method must be "information" or "bootstrap", not {method!r}.')
    fit.patterns.check_sample_size()
    if fit.n_parameters > MAX_PARAMETERS:
        raise TooLarge(
            f"Standard errors are computed for at most {MAX_PARAMETERS:,} parameters, but "
            f"there are {fit.n_parameters:,}."
        )
    if not fit.converged:
        raise InputError(
            "The fit did not converge, so it has no standard errors. Allow more passes."
        )
    rules = fit.problem.constraints
    point = fit.problem.point_of(fit.model)
    estimate = np.r_[point.groups[0], point.pi[0]]
    on_boundary = np.minimum(estimate, 1 - estimate) < BOUNDARY
    loose = ~fit.identifiability.is_identified
    if method == "bootstrap":
        drawn = bootstrap.resampled_estimates(fit, replicates, seed)
        error = drawn.std(axis=0, ddof=1)
        low, high = np.quantile(drawn, [(1 - level) / 2, (1 + level) / 2], axis=0)
        if fit.problem.maximises_likelihood and fit.is_small:
            loose |= fit.information_errors[1]
    elif not fit.problem.maximises_likelihood:
        raise InputError("The information says nothing of minimum discrepancy. Use the bootstrap.")
    else:
        error, flat = fit.information_errors
        on_boundary |= error == 0  # Held there, although the search stopped a little short
        loose |= flat
        low, high = _interval(estimate, error, level)
    status = np.select([loose, on_boundary], ["unidentified", "boundary"], "estimated")

    def for_all_rates(values: np.ndarray, fixed: object) -> np.ndarray:
        rates = np.where(rules.group == FIXED, fixed, np.append(values, values[:1])[rules.group])  # type: ignore[call-overload]
        return np.r_[rates, values[rules.n_groups :]]

    numbers = {"se": error, "low": low, "high": high}
    return {
        "parameter": np.array(fit.model.parameter_names()),
        "estimate": np.concatenate(fit.model.parameters),
        **{
            k: for_all_rates(np.where(status == "estimated", v, np.nan), np.nan)
            for k, v in numbers.items()
        },
        "status": for_all_rates(status, "fixed"),
    }


def information_errors(fit: Fit) -> tuple[np.ndarray, np.ndarray]:
    """Give each free parameter's standard error, and whether the likelihood is flat in it."""
    rules, point = fit.problem.constraints, fit.problem.point_of(fit.model)
    rates, pi = point.groups[0], point.pi[0]
    information = rules.by_group(rules.by_group(observed_information(fit.model, fit.patterns)).T)
    hits, misses = rules.prior[:, rules.first_rates]
    information[np.diag_indices_from(information)] += np.r_[
        hits / rates**2 + misses / (1 - rates) ** 2, rules.state_prior / np.maximum(pi, 1e-100) ** 2
    ]
    # Hold what the likelihood presses against the boundary. What merely lies there, at the end of
    # a ridge, stays free: holding it would lend the others a precision that they lack.
    growth = np.hstack(fit.problem.estimator([fit.patterns], fit.batch_width).growth(point))[0]
    free = (growth > 1 - 3e-3) | (np.r_[np.minimum(rates, 1 - rates), pi] > 1e-4)
    own = information.diagonal()
    flat = free & ~(own > 1e-7 * fit.n)
    free &= ~flat
    scale = 1 / np.sqrt(own[free])
    sizes, directions = np.linalg.eigh(information[np.ix_(free, free)] * np.outer(scale, scale))
    firm = sizes > _FLAT
    flat[free] = np.square(directions[:, ~firm]).sum(axis=1) > 1e-3
    variance = np.zeros(len(free))
    variance[free] = np.square(directions[:, firm] * scale[:, None]) @ (1 / sizes[firm])
    # The information treats the number of respondents as random. Taking that out makes pi sum to 1.
    variance[len(rates) :] -= pi**2 / (fit.n + rules.state_prior.sum())
    return np.sqrt(np.maximum(variance, 0)), flat


def _interval(
    estimate: np.ndarray, error: np.ndarray, level: float
) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's interval, for as many trials as would give this standard error."""
    z = NormalDist().inv_cdf((1 + level) / 2)
    spread = np.square(z * error) / np.maximum(estimate * (1 - estimate), 1e-100)
    centre = (estimate + spread / 2) / (1 + spread)
    half = np.sqrt(np.square(z * error) + np.square(spread / 2)) / (1 + spread)
    return np.clip(centre - half, 0, 1), np.clip(centre + half, 0, 1)
