"""L-BFGS for a batch of problems at once: the starts of a fit, or a bootstrap's replicates.

Each round asks for one evaluation of all unfinished problems, and finished ones drop out. SciPy's
version takes one problem at a time, and optax's compiles for seconds and runs every problem as long
as the slowest. All arrays here have a row for each problem.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

# Takes points and the numbers of their problems; gives values and gradients.
Objective = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
# Divides a vector for each problem by a guess of its Hessian.
Division = Callable[[np.ndarray], np.ndarray]
# Takes points and the numbers of their problems.
Preconditioner = Callable[[np.ndarray, np.ndarray], Division]

# A pass over the data costs far more than a long memory does.
_MEMORY = 30
# Wolfe's conditions, with the usual values for quasi-Newton methods (Nocedal & Wright 2006)
_SUFFICIENT_DECREASE = 1e-4
_CURVATURE = 0.9
# Where rounding hides the decrease, a slope that has turned this far shows an overshoot. These are
# the approximate Wolfe conditions of Hager & Zhang (2005).
_OVERSHOOT = 0.8
_MOST_TRIALS = 25  # By then, bisection has shortened a step beyond any use.
# The coordinates are angles, in effect, so far longer first steps would wrap around.
_LONGEST_STEP = 0.25
# Dropping finished problems copies the others' memory, so it waits until they are a quarter.
_LEAST_RUNNING = 0.75
NOISE = 4e-15  # The relative rounding error of a sum in float64


class Minimum(NamedTuple):
    x: np.ndarray
    converged: np.ndarray
    evaluations: np.ndarray


def _dot(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("bp,bp->b", left, right)


def _times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    # BLAS would start threads, which then spin for a while and slow the next pass over the data.
    return np.einsum("bij,bj->bi", matrices, vectors)


class _Memory(NamedTuple):
    """The inverse Hessian, in the compact form of Byrd, Nocedal & Schnabel (1994)."""

    s: np.ndarray  # The last steps, in a ring
    y: np.ndarray  # Their changes of the gradient
    inverse: np.ndarray  # Of triu(SᵀY)
    sy: np.ndarray  # diag(SᵀY)
    n_pairs: np.ndarray
    scale: np.ndarray

    @classmethod
    def empty(cls, n: int, size: int) -> _Memory:
        length = min(_MEMORY, size)
        s, y = np.zeros((2, n, length, size))
        inverse = np.zeros((n, length, length))
        return cls(s, y, inverse, np.zeros((n, length)), np.zeros(n, int), np.ones(n))

    def _in_use(self) -> tuple[np.ndarray, ...]:
        used = slice(self.n_pairs.max() + 1)
        return self.s[:, used], self.y[:, used], self.inverse[:, used, used], self.sy[:, used]

    def add(self, rows: np.ndarray, s: np.ndarray, y: np.ndarray, divide: Division) -> None:
        slot = self.n_pairs[rows] % self.sy.shape[1]
        sy = _dot(s, y)
        # The oldest pair leaves the inverse of a triangular matrix by leaving its row and column.
        self.inverse[rows, slot, :] = 0
        self.inverse[rows, :, slot] = 0
        changes = np.zeros((len(self.y), y.shape[1]))
        changes[rows] = y
        steps, _, inverse, _ = self._in_use()
        inverse[rows, :, slot] = -_times(inverse, _times(steps, changes))[rows] / sy[:, None]
        self.inverse[rows, slot, slot] = 1 / sy
        self.s[rows, slot] = s
        self.y[rows, slot] = y
        self.sy[rows, slot] = sy
        self.scale[rows] = sy / _dot(y, divide(changes)[rows])
        self.n_pairs[rows] += 1

    def forget(self, rows: np.ndarray) -> None:
        self.inverse[rows] = 0
        self.n_pairs[rows] = 0
        self.scale[rows] = 1

    def times(self, gradient: np.ndarray, divide: Division) -> np.ndarray:
        s, y, inverse, sy = self._in_use()
        u = _times(inverse, _times(s, gradient))
        r = self.scale[:, None] * divide(gradient - _times(y.mT, u))
        p = _times(inverse.mT, sy * u - _times(y, r))
        return r + _times(s.mT, p)


class _LineSearch(NamedTuple):
    direction: np.ndarray
    length: np.ndarray  # The next to try
    short: np.ndarray  # The longest that was too short
    long: np.ndarray  # The shortest that was too long
    trials: np.ndarray

    @classmethod
    def along(cls, direction: np.ndarray) -> _LineSearch:
        n = len(direction)
        return cls(direction, np.ones(n), np.zeros(n), np.full(n, np.inf), np.zeros(n, int))

    def begin(self, rows: np.ndarray, direction: np.ndarray) -> None:
        largest = np.abs(direction).max(axis=1, initial=0)
        self.direction[rows] = direction
        self.length[rows] = 1 / np.maximum(1, largest / _LONGEST_STEP)
        self.short[rows] = 0
        self.long[rows] = np.inf
        self.trials[rows] = 0

    def narrow(self, is_too_short: np.ndarray, is_too_long: np.ndarray) -> None:
        """Triple the length until one is too long, and then bisect."""
        self.long[is_too_long] = self.length[is_too_long]
        self.short[is_too_short] = self.length[is_too_short]
        middle = (self.short + self.long) / 2
        self.length[:] = np.where(np.isinf(self.long), 3 * self.length, middle)
        self.trials[:] += 1


class _Place(NamedTuple):
    problem: np.ndarray
    x: np.ndarray
    value: np.ndarray
    gradient: np.ndarray
    squared_norm: np.ndarray  # Of the gradient
    is_running: np.ndarray


class _Batch:
    def __init__(self, x: np.ndarray, value: np.ndarray, gradient: np.ndarray) -> None:
        n = len(x)
        squared_norm = _dot(gradient, gradient)
        self.place = _Place(np.arange(n), x.copy(), value, gradient, squared_norm, np.ones(n, bool))
        self._memory = _Memory.empty(*x.shape)
        self._line = _LineSearch.along(-gradient)

    def drop_finished(self) -> None:
        rows = self.place.is_running
        self.place = _Place._make(field[rows] for field in self.place)
        self._memory = _Memory._make(field[rows] for field in self._memory)
        self._line = _LineSearch._make(field[rows] for field in self._line)

    def begin_search(self, rows: np.ndarray, divide: Division) -> None:
        gradient = self.place.gradient
        self._line.begin(rows, -self._memory.times(gradient, divide)[rows])
        self.place.squared_norm[:] = _dot(gradient, divide(gradient))

    def advance(self, objective: Objective, guess: Preconditioner, noise: float) -> np.ndarray:
        """Try one step, and take it if it meets Wolfe's conditions. Tell who can go no further."""
        place = self.place
        live = place.is_running
        step = self._line.length[:, None] * self._line.direction
        value = place.value.copy()
        gradient = place.gradient.copy()
        value[live], gradient[live] = objective((place.x + step)[live], place.problem[live])

        slope = _dot(place.gradient, step)
        new_slope = _dot(gradient, step)
        has_decreased = value < place.value + _SUFFICIENT_DECREASE * slope
        is_level = value <= place.value + noise * np.abs(place.value)
        may_have_decreased = is_level & (new_slope < -_OVERSHOOT * slope)
        is_too_long = ~((has_decreased | may_have_decreased) & (slope < 0))
        is_too_short = ~is_too_long & (new_slope < _CURVATURE * slope)
        self._line.narrow(is_too_short, is_too_long)

        taken = live & ~is_too_long & ~is_too_short
        failed = live & ~taken & (self._line.trials >= _MOST_TRIALS)
        is_stuck = failed & (self._memory.n_pairs == 0)
        place.x[taken] += step[taken]
        divide = guess(place.x, place.problem)
        change = (gradient - place.gradient)[taken]
        self._memory.add(np.flatnonzero(taken), step[taken], change, divide)
        self._memory.forget(failed)
        place.value[taken] = value[taken]
        place.gradient[taken] = gradient[taken]
        self.begin_search(taken | failed, divide)
        return is_stuck


def _identity(x: np.ndarray, problems: np.ndarray) -> Division:
    return np.asarray


def minimise(
    objective: Objective,
    x: np.ndarray,
    tolerance: float,
    most_evaluations: int,
    noise: float = NOISE,
    guess: Preconditioner | None = None,
) -> Minimum:
    """Descend from each row of `x` until the norm of its gradient is below `tolerance`.

    `noise` is the relative rounding error of the values. A `guess` also defines the norm.
    """
    minimum = Minimum(x.copy(), np.zeros(len(x), bool), np.zeros(len(x), int))
    batch = _Batch(x, *objective(x, np.arange(len(x))))
    if guess:
        batch.begin_search(batch.place.is_running, guess(x, batch.place.problem))
    is_stuck = np.zeros(len(x), bool)
    evaluations = 1
    while True:
        place = batch.place
        has_converged = place.squared_norm < tolerance**2
        ends = place.is_running & (has_converged | is_stuck | (evaluations >= most_evaluations))
        problems = place.problem[ends]
        minimum.x[problems] = place.x[ends]
        minimum.converged[problems] = has_converged[ends]
        minimum.evaluations[problems] = evaluations
        place.is_running[ends] = False
        if not place.is_running.any():
            return minimum
        if place.is_running.mean() < _LEAST_RUNNING:
            batch.drop_finished()
        is_stuck = batch.advance(objective, guess or _identity, noise)
        evaluations += 1
