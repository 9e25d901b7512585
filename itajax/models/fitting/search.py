"""Solving a problem: the starts, the choice among them, and the ridge."""

from dataclasses import replace

import numpy as np

from itajax.data.patterns import Patterns
from itajax.errors import InputError, whole_number
from itajax.models import effort
from itajax.models.fitting import ridge
from itajax.models.fitting.expectation import Settings
from itajax.models.fitting.optimiser import RESOLUTIONS, Estimates
from itajax.models.fitting.problem import GRADIENT_METHODS, Problem, log_likelihood
from itajax.models.fitting.solution import Solution
from itajax.models.fitting.status import Status
from itajax.models.parameters.blocks import ERRORS

# Starts that end this close have found the same maximum.
_SAME_MAXIMUM = 5e-4
# An impossible answer has a log chance of -283 in the kernels, and of -32 with this rate.
_SOFTER_FLOOR = 1e-14
_LEAST_CHANGE_IF_IMPOSSIBLE = 100


def search(problem: Problem, patterns: Patterns, starts: int | None, seed: int) -> Solution:
    """Fit from several starts. Of those that end equally well take the first, whatever the seed."""
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    layout = problem.layout
    width, most_rounds = planned_starts(problem, patterns, starts)
    points = layout.drawn(rng, width)
    points[0] = layout.vector(problem.model.parameters)
    _check_possible(problem, patterns, width)
    estimates = problem.solve([patterns], points)
    is_best = _is_best(estimates, problem, patterns)
    for _ in range(most_rounds - 1):
        # Where few starts agree, a higher maximum may still be out there.
        if is_best.mean() > 0.5:
            break
        more = problem.solve([patterns], layout.drawn(rng, width))
        estimates = Estimates._make(map(np.concatenate, zip(estimates, more, strict=True)))
        is_best = _is_best(estimates, problem, patterns)
    is_converged_best = is_best & (estimates.status == Status.CONVERGED)
    best = np.argmax(is_converged_best if is_converged_best.any() else is_best)
    solution = Solution(
        model=problem.model_at(estimates.points[best]),
        log_likelihood=float(estimates.log_likelihood[best]),
        status=Status(estimates.status[best]),
        passes=int(estimates.passes[best]),
        starts=len(is_best),
        starts_at_best=int(is_best.sum()),
        settled=np.zeros((2, len(patterns.items)), bool),
        problem=problem,
        patterns=patterns,
        batch_width=width,
    )
    # A prior or a constraint on the distribution of the states decides the point of the ridge.
    is_open = all(x.is_unconstrained for name, x in layout.blocks.items() if name not in ERRORS)
    return _settled(solution) if problem.maximises_likelihood and is_open else solution


def planned_starts(problem: Problem, patterns: Patterns, starts: int | None) -> tuple[int, int]:
    """Give the starts of each round, and the most rounds."""
    if starts is not None:
        return whole_number("starts", starts, 1), 1
    return effort.starts(problem.model, patterns) if problem.method in GRADIENT_METHODS else (1, 1)


def _is_best(estimates: Estimates, problem: Problem, patterns: Patterns) -> np.ndarray:
    """Small weights shrink all differences, and many respondents widen what rounding leaves."""
    of_weights = _SAME_MAXIMUM * min(1, patterns.n / len(patterns.codes))
    of_rounding = 100 * patterns.n * RESOLUTIONS[problem.precision].gradient ** 2
    return estimates.log_posterior >= estimates.log_posterior.max() - max(of_weights, of_rounding)


def _check_possible(problem: Problem, patterns: Patterns, width: int) -> None:
    """The kernels give impossible answers a floor. They show in how the floor's height matters."""
    start = problem.layout.parameters(problem.layout.vector(problem.model.parameters))
    softer = {name: start[name].clip(_SOFTER_FLOOR, 1 - _SOFTER_FLOOR) for name in ERRORS}
    is_inside = all(np.array_equal(start[name], softer[name]) for name in ERRORS)
    if is_inside or not problem.maximises_likelihood:
        return
    change = log_likelihood(problem.model, start | softer, patterns, width)
    change -= log_likelihood(problem.model, start, patterns, width)
    least_weight = patterns.weights.min(initial=np.inf, where=patterns.weights > 0)
    if change > _LEAST_CHANGE_IF_IMPOSSIBLE * least_weight:
        raise InputError(
            "Some answers are impossible with the rates that are fixed at 0 or 1. Fix them at "
            "a small value such as 0.001 instead."
        )


def _settled(solution: Solution) -> Solution:
    """Move to the rule's point of the ridge, then make up for rounding with those rates held."""
    layout = solution.problem.layout
    patterns = solution.patterns
    objective = solution.objective()
    is_informed = objective.is_informed(objective.at(solution.point))[0]
    is_idle = ridge.errors_of(layout.parameters(~is_informed, fixed=False))
    model, is_set = ridge.settle(solution.model, layout, is_idle, patterns.n)
    if not is_set.any():
        return solution
    layout = layout.holding(dict(zip(ERRORS, is_set, strict=True)), model.parameters)
    problem = replace(solution.problem, layout=layout)
    point = layout.vector(model.parameters)[None]
    if solution.converged:
        estimates = problem.by_gradients([patterns], point, solution.batch_width, warm_up=False)
    else:
        optimiser = problem.optimiser([patterns], Settings(solution.batch_width))
        estimates = optimiser.evaluate(point, np.array([solution.status]), np.zeros(1))
    return replace(solution.moved_to(problem, estimates), settled=is_set)
