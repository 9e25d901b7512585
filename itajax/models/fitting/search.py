"""Solving a problem: the starts, the choice among them, and the ridge."""

from dataclasses import replace

import numpy as np

from itajax.data.patterns import Patterns
from itajax.errors import InputError, whole_number
from itajax.models.fitting import ridge
from itajax.models.fitting.optimiser import RESOLUTIONS, Estimates, Status
from itajax.models.fitting.problem import GRADIENT_METHODS, Problem, Solution, log_likelihood
from itajax.models.parameters.blocks import ERRORS

_STARTS_PER_ROUND, _MOST_ROUNDS = 24, 8
_CELLS_FOR_ALL_STARTS = 2**22
# Starts that end this close have found the same maximum.
_SAME_MAXIMUM = 5e-4


def search(problem: Problem, patterns: Patterns, starts: int | None, seed: int) -> Solution:
    """Fit from several starts. Of those that end equally well take the first, whatever the seed."""
    rng, layout = np.random.default_rng(whole_number("seed", seed, 0)), problem.layout
    starts, more_rounds = planned_starts(problem, patterns, starts)
    points = layout.drawn(rng, starts)
    points[0] = layout.vector(problem.model.parameters)
    _check_possible(problem, patterns, len(points))
    found = problem.solve([patterns], points)
    same = _SAME_MAXIMUM * min(1, patterns.n / len(patterns.codes))
    same = max(same, 100 * patterns.n * RESOLUTIONS[problem.precision].gradient ** 2)
    while True:
        is_best = found.log_posterior >= found.log_posterior.max() - same
        # Where few starts agree, a higher maximum may still be out there.
        if not more_rounds or is_best.mean() > 0.5:
            break
        more = problem.solve([patterns], layout.drawn(rng, starts))
        found = Estimates(*map(np.concatenate, zip(found, more, strict=True)))
        more_rounds -= 1
    best = int(np.argmax(is_best * (1 + (found.status == Status.CONVERGED))))
    solution = Solution(
        model=problem.model_at(found.points[best]),
        log_likelihood=float(found.log_likelihood[best]),
        status=Status(found.status[best]),
        passes=int(found.passes[best]),
        starts=len(is_best),
        starts_at_best=int(is_best.sum()),
        settled=np.zeros((2, len(patterns.items)), bool),
        problem=problem,
        patterns=patterns,
        batch_width=len(points),
    )
    # A prior or a constraint on the distribution of the states decides the point of the ridge.
    others = (block for name, block in layout.blocks.items() if name not in ERRORS)
    is_decided = any(b.prior.any() or len(b.members[1]) < len(b.group) for b in others)
    return _settled(solution) if problem.maximises_likelihood and not is_decided else solution


def planned_starts(problem: Problem, patterns: Patterns, starts: int | None) -> tuple[int, int]:
    """Give the starts of each round, and how many rounds may follow the first."""
    if starts is not None:
        return whole_number("starts", starts, 1), 0
    cells = len(patterns.codes) * problem.model.summation.cells_per_row
    affordable = max(1, _CELLS_FOR_ALL_STARTS // cells) if problem.method in GRADIENT_METHODS else 1
    starts = min(affordable, _STARTS_PER_ROUND)
    return starts, min(affordable // starts, _MOST_ROUNDS) - 1


def _check_possible(problem: Problem, patterns: Patterns, width: int) -> None:
    """The kernels give impossible answers a floor. They show in how the floor's height matters."""
    start = problem.layout.parameters(problem.layout.vector(problem.model.parameters))
    softer = {name: start[name].clip(1e-14, 1 - 1e-14) for name in ERRORS}
    if problem.maximises_likelihood and any((start[k] != x).any() for k, x in softer.items()):
        floored, softened = (
            log_likelihood(problem.model, at, patterns, width) for at in (start, start | softer)
        )
        if softened - floored > 100 * patterns.weights.min(
            initial=np.inf, where=patterns.weights > 0
        ):
            raise InputError(
                "Some answers are impossible with the rates that are fixed at 0 or 1. Fix them at "
                "a small value such as 0.001 instead."
            )


def _settled(found: Solution) -> Solution:
    """Move to the rule's point of the ridge, then make up for rounding with those rates held."""
    layout = found.problem.layout
    idle = layout.parameters(~found.optimiser().informed(found.point)[0], fixed=False)
    model, loose = ridge.settle(found.model, layout, ridge.errors_of(idle), found.patterns.n)
    if not loose.any():
        return found
    layout = layout.holding(dict(zip(ERRORS, loose, strict=True)), model.parameters)
    held = replace(found, model=model, problem=replace(found.problem, layout=layout))
    if found.converged:
        last = held.problem.by_gradients([held.patterns], held.point, held.batch_width, False)
    else:
        last = held.optimiser().evaluate(held.point, np.array([found.status]), np.zeros(1))
    return replace(
        found,
        model=held.problem.model_at(last.points[0]),
        log_likelihood=float(last.log_likelihood[0]),
        status=Status(last.status[0]),
        settled=loose,
    )
