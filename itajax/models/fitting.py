"""Fitting a model to answers: the starts, the choice among them, and the ridge."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any, Literal, Unpack

import numpy as np

from itajax.data.items import Items, best_names, match
from itajax.data.patterns import Patterns
from itajax.data.responses import Data, as_responses
from itajax.errors import InputError, option, whole_number
from itajax.models import jobs, ridge
from itajax.models.blim import BLIM, listed
from itajax.models.constraints import ConstraintOptions, Constraints
from itajax.models.estimation import RESOLUTIONS, Estimates, Points
from itajax.models.expectation import Expectation
from itajax.models.fit import Fit
from itajax.models.model import Model
from itajax.models.problem import METHODS, Problem
from itajax.models.slm import SLM
from itajax.runtime import progress
from itajax.runtime.devices import chosen_precision
from itajax.structures.relation import SurmiseRelation
from itajax.structures.structure import KnowledgeStructure

_STARTS_PER_ROUND, _MOST_ROUNDS = 24, 8
_CELLS_FOR_ALL_STARTS = 2**22
# Starts that end this close have found the same maximum.
_SAME_MAXIMUM = 5e-4


def fit_blim(
    data: Data,
    structure: Any,
    method: Literal["ml", "em", "md", "mdml"] | str = "ml",
    starts: int | None = None,
    seed: int = 0,
    *,
    pi_prior: Any = None,
    max_passes: int = 10_000,
    **constraints: Unpack[ConstraintOptions],
) -> Fit:
    """Estimate the BLIM's error rates and state probabilities.

    Args:
        data: A `Responses`, an array or a frame.
        structure: A `KnowledgeStructure`, or a `SurmiseRelation` whose states are then listed.
        method: Maximum likelihood by gradients ("ml") or by EM ("em"); minimum discrepancy ("md");
            or maximum likelihood among the nearest states ("mdml", Heller & Wickelmaier 2013).
        starts: How many starting points to try; by default 24, more where they disagree and
            fewer on large problems. The first is always β = η = 0.1 with equally likely states.
        seed: For the other starts.
        pi_prior: The parameters of a Dirichlet prior on the states: one for all, or one for each.
        max_passes: The most passes over the data for each start.
        **constraints: `fixed_beta` and `fixed_eta`, a rate or a dict by item; `tied_beta` and
            `tied_eta`, True for all items or lists of items that share a rate; `beta_prior` and
            `eta_prior`, the (a, b) of a Beta prior.
    """
    if (method := str(method).lower()) not in METHODS:
        raise InputError(f"{option('method')} must be one of {', '.join(METHODS)}, not {method!r}.")
    structure = listed(structure)
    patterns = Patterns.of(data, structure.items, "the structure")
    model = BLIM(renamed(structure, patterns.items), 0.1, 0.1)
    rules = Constraints.of(model.items, 2 * len(model.items), len(model.pi), constraints, pi_prior)
    return _fit(
        Problem(model, rules, method, whole_number("max_passes", max_passes, 1)),
        patterns,
        starts,
        seed,
    )


def fit_slm(
    data: Data,
    relation: Any,
    starts: int | None = None,
    seed: int = 0,
    *,
    method: Literal["ml", "em"] | str = "ml",
    g_prior: tuple[float, float] | None = None,
    max_passes: int = 10_000,
    **constraints: Unpack[ConstraintOptions],
) -> Fit:
    """Estimate the simple learning model's error rates and chances of learning.

    `relation` is a `SurmiseRelation`, whose states are never listed, or a learning space.
    `g_prior` is the (a, b) of a Beta prior on each g. The other arguments are those of `fit_blim`.
    """
    if (method := str(method).lower()) not in ("ml", "em"):
        raise InputError(f"For the SLM, {option('method')} must be ml or em, not {method!r}.")
    if not isinstance(relation, SurmiseRelation | KnowledgeStructure):
        relation = SurmiseRelation(relation)
    data = as_responses(data)
    match(relation.items, data.items, "the relation", "the data")
    model = SLM(renamed(relation, best_names(relation.items, data.items)), 0.1, 0.1, 0.7)
    rules = Constraints.of(model.items, len(model.parameters[0]), 0, constraints, g_prior=g_prior)
    problem = Problem(model, rules, method, whole_number("max_passes", max_passes, 1))
    return _fit(problem, Patterns.of(data, model.items), starts, seed)


def renamed(structure: Any, items: Items) -> Any:
    if structure.items == items:
        return structure
    if isinstance(structure, SurmiseRelation):
        return SurmiseRelation.unchecked(structure.matrix, items)
    return KnowledgeStructure(structure.states, items)


def _fit(problem: Problem, patterns: Patterns, starts: int | None, seed: int) -> Fit:
    _check_possible(problem, patterns)
    problem = replace(problem, precision=chosen_precision())
    fit = (_fit_in_a_job if patterns.is_shared else _best_fit)(problem, patterns, starts, seed)
    progress.report("Fitting", 1)
    return fit


def _best_fit(problem: Problem, patterns: Patterns, starts: int | None, seed: int) -> Fit:
    fit, rules = _search(problem, patterns, starts, seed), problem.constraints
    # A prior on the states or on g decides the point of the ridge.
    is_decided = rules.state_prior.any() or rules.prior[:, 2 * len(patterns.items) :].any()
    return _settled(fit) if problem.maximises_likelihood and not is_decided else fit


def _fit_in_a_job(problem: Problem, patterns: Patterns, starts: int | None, seed: int) -> Fit:
    rates, pi = problem.model.parameters
    # The type of each field that the search decides
    kinds: dict[str, Any] = {"log_likelihood": float, "converged": bool}
    kinds |= dict.fromkeys(["passes", "starts", "starts_at_best", "batch_width"], int)

    def search() -> list[np.ndarray]:
        fit = _best_fit(problem, patterns, starts, seed)
        return [*fit.model.parameters, fit.settled, np.array([vars(fit)[k] for k in kinds], float)]

    like = [rates, pi, np.zeros(len(rates), bool), np.zeros(len(kinds))]
    local = partial(problem.expectation, [jobs.own_share(patterns)])
    *point, settled, numbers = jobs.lead_or_follow(search, like, local, (len(rates), len(pi)))
    fields = {name: kind(x) for (name, kind), x in zip(kinds.items(), numbers, strict=True)}
    # From here on one process may ask for things that the others do not.
    alone = replace(patterns, is_shared=False)
    model = problem.model.with_parameters(*point)
    return Fit(model, settled=settled, problem=problem, patterns=alone, **fields)


def _check_possible(problem: Problem, patterns: Patterns) -> None:
    """The kernels give impossible answers a floor. They show in how the floor's height matters."""
    start = problem.point_of(problem.model)
    rates = problem.constraints.rates(start.groups)
    if np.any(rates * (1 - rates) == 0) and problem.maximises_likelihood:
        expectation = Expectation(problem.model.engine, [patterns], 2)
        points = np.vstack([rates, rates.clip(1e-14, 1 - 1e-14)]), np.tile(start.pi, (2, 1))
        floored, softened = expectation(*points, np.zeros(2, int)).log_likelihood
        if softened - floored > 100 * patterns.weights.min():
            raise InputError(
                "Some answers are impossible with the rates that are fixed at 0 or 1. Fix them at "
                "a small value such as 0.001 instead."
            )


def _search(problem: Problem, patterns: Patterns, starts: int | None, seed: int) -> Fit:
    """Fit from several starts. Of those that end equally well take the first, whatever the seed."""
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    more_rounds = 0
    if starts is None:
        cells = len(patterns.codes) * problem.model.engine.cells_per_row
        affordable = max(1, _CELLS_FOR_ALL_STARTS // cells) if problem.method == "ml" else 1
        starts = min(affordable, _STARTS_PER_ROUND)
        more_rounds = min(affordable // starts, _MOST_ROUNDS) - 1
    points = _random_points(problem, whole_number("starts", starts, 1), rng)
    points[np.array([0])] = problem.point_of(problem.model)
    found = problem.solve([patterns], points)
    same = _SAME_MAXIMUM * min(1, patterns.n / len(patterns.codes))
    same = max(same, 100 * patterns.n * RESOLUTIONS[problem.precision].gradient ** 2)
    while True:
        is_best = found.log_posterior >= found.log_posterior.max() - same
        # Where few starts agree, a higher maximum may still be out there.
        if not more_rounds or is_best.mean() > 0.5:
            break
        found = found.followed_by(problem.solve([patterns], _random_points(problem, starts, rng)))
        more_rounds -= 1
    best = int(np.argmax(is_best * (1 + found.converged)))
    return Fit(
        model=_model_at(problem, found, best),
        log_likelihood=float(found.log_likelihood[best]),
        converged=bool(found.converged[best]),
        passes=int(found.passes[best]),
        starts=len(is_best),
        starts_at_best=int(is_best.sum()),
        settled=np.zeros(len(problem.constraints.group), bool),
        problem=problem,
        patterns=patterns,
        batch_width=len(points),
    )


def _random_points(problem: Problem, n: int, rng: np.random.Generator) -> Points:
    rules = problem.constraints
    is_error = rules.first_rates < 2 * len(problem.model.items)
    low, high = np.where(is_error, 0.01, 0.3), np.where(is_error, 0.4, 0.9)
    weights = rng.exponential(size=(n, len(rules.state_prior)))
    return Points(rng.uniform(low, high, (n, len(low))), weights / weights.sum(1, keepdims=True))


def _model_at(problem: Problem, found: Estimates, row: int) -> Model:
    rates = problem.constraints.rates(found.points.groups[row])
    return problem.model.with_parameters(rates, found.points.pi[row])


def _settled(fit: Fit) -> Fit:
    """Move to the rule's point of the ridge, then make up for rounding with those rates held."""
    rates, _ = fit.model.parameters
    rules = fit.problem.constraints
    # A prior already decides the rates that it covers.
    without_prior = rules.holding(rules.prior.sum(axis=0) > 0, rates)
    informed = fit.problem.estimator([fit.patterns], fit.batch_width).informed(
        fit.problem.point_of(fit.model)
    )
    idle = rules.rates(~informed[0], fixed=False)
    model, loose = ridge.settle(fit.model, without_prior, idle, fit.patterns.n)
    if not loose.any():
        return fit
    held = replace(fit.problem, constraints=rules.holding(loose, model.parameters[0]))
    point = held.point_of(model)
    if fit.converged:
        found = held.by_gradients([fit.patterns], point, fit.batch_width, warm_up=False)
    else:
        estimator = held.estimator([fit.patterns], fit.batch_width)
        found = estimator.evaluate(point, np.array([False]), np.array([0]))
    return replace(
        fit,
        model=_model_at(held, found, 0),
        log_likelihood=float(found.log_likelihood[0]),
        converged=bool(found.converged[0]),
        settled=loose,
    )
