"""L-BFGS for a batch of problems at once: the starts of a fit, or a bootstrap's replicates.

Each round asks for one evaluation of all unfinished problems, and finished ones drop out. SciPy's
version takes one problem at a time, and optax's compiles for seconds and runs every problem as long
as the slowest.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

# Takes points and the numbers of their problems; gives values and gradients.
Objective = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
# Takes the same; gives a function that divides a vector for each by a guess of the Hessian.
Preconditioner = Callable[[np.ndarray, np.ndarray], Callable[[np.ndarray], np.ndarray]]

_MEMORY = 30
_SUFFICIENT_DECREASE, _CURVATURE = 1e-4, 0.9
_MOST_TRIALS = 25
NOISE = 4e-15  # Of float64


@dataclass(frozen=True)
class Minimum:
    x: np.ndarray
    converged: np.ndarray
    evaluations: np.ndarray


def _dot(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("bp,bp->b", left, right)


def _times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.matmul(matrices, vectors[:, :, None])[:, :, 0]


class _Batch:
    """The state of the unfinished problems. Every attribute has a row for each."""

    def __init__(self, x: np.ndarray, value: np.ndarray, gradient: np.ndarray) -> None:
        n, size = x.shape
        memory = min(_MEMORY, size)
        self.problem, self.x, self.value, self.gradient = np.arange(n), x.copy(), value, gradient
        self.running, self.size = np.ones(n, bool), _dot(gradient, gradient)
        # The last steps s and changes of gradient y, in a ring; the inverse of triu(SᵀY); diag(SᵀY)
        self.s, self.y = np.zeros((2, n, memory, size))
        self.inverse, self.sy = np.zeros((n, memory, memory)), np.zeros((n, memory))
        self.n_pairs, self.scale = np.zeros(n, int), np.ones(n)
        # The line search: its direction, the next length to try, and the bracket so far
        self.direction, self.length = -gradient, np.ones(n)
        self.short, self.long, self.trials = np.zeros(n), np.full(n, np.inf), np.zeros(n, int)

    def drop_finished(self) -> None:
        vars(self).update({name: rows[self.running] for name, rows in vars(self).items()})

    def _in_use(self) -> tuple[np.ndarray, ...]:
        used = slice(self.n_pairs.max() + 1)
        return self.s[:, used], self.y[:, used], self.inverse[:, used, used], self.sy[:, used]

    def remember(self, rows: np.ndarray, s: np.ndarray, y: np.ndarray, divide: Callable) -> None:
        slot, sy = self.n_pairs[rows] % self.sy.shape[1], _dot(s, y)
        # The oldest pair leaves the inverse of a triangular matrix by leaving its row and column.
        self.inverse[rows, slot, :] = self.inverse[rows, :, slot] = 0
        changes = np.zeros_like(self.x)
        changes[rows] = y
        steps, _, inverse, _ = self._in_use()
        inverse[rows, :, slot] = -_times(inverse, _times(steps, changes))[rows] / sy[:, None]
        self.inverse[rows, slot, slot] = 1 / sy
        self.s[rows, slot], self.y[rows, slot], self.sy[rows, slot] = s, y, sy
        self.scale[rows] = sy / _dot(y, divide(changes)[rows])
        self.n_pairs[rows] += 1

    def forget(self, rows: np.ndarray) -> None:
        self.inverse[rows], self.n_pairs[rows], self.scale[rows] = 0, 0, 1

    def begin_search(self, rows: np.ndarray, divide: Callable) -> None:
        """Aim along -H g, in the compact form of Byrd, Nocedal & Schnabel (1994)."""
        s, y, inverse, sy = self._in_use()
        u = _times(inverse, _times(s, self.gradient))
        r = self.scale[:, None] * divide(self.gradient - _times(y.mT, u))
        p = _times(inverse.mT, sy * u - _times(y, r))
        direction = -(r + _times(s.mT, p))[rows]
        self.direction[rows], self.size = direction, _dot(self.gradient, divide(self.gradient))
        # The coordinates are angles, in effect, so far longer steps would wrap around.
        self.length[rows] = 1 / np.maximum(1, 4 * np.abs(direction).max(axis=1, initial=0))
        self.short[rows], self.long[rows], self.trials[rows] = 0, np.inf, 0

    def advance(self, objective: Objective, guess: Preconditioner, noise: float) -> np.ndarray:
        """Try one step, bisecting for the weak Wolfe conditions. Tell who can go no further."""
        step = self.length[:, None] * self.direction
        value, gradient = self.value.copy(), self.gradient.copy()
        live = self.running
        value[live], gradient[live] = objective((self.x + step)[live], self.problem[live])
        slope, new_slope = _dot(self.gradient, step), _dot(gradient, step)
        # Where rounding hides the decrease, the slope still shows an overshoot.
        hidden = (value <= self.value + noise * np.abs(self.value)) & (new_slope < -0.8 * slope)
        too_long = ~((value < self.value + _SUFFICIENT_DECREASE * slope) | hidden) | ~(slope < 0)
        too_short = ~too_long & (new_slope < _CURVATURE * slope)
        taken = live & ~too_long & ~too_short

        self.long = np.where(too_long, self.length, self.long)
        self.short = np.where(too_short, self.length, self.short)
        self.length = np.where(np.isinf(self.long), 3 * self.length, (self.short + self.long) / 2)
        self.trials += live
        failed = live & ~taken & (self.trials >= _MOST_TRIALS)
        stuck = failed & (self.n_pairs == 0)

        self.x[taken] += step[taken]
        divide = guess(self.x, self.problem)
        self.remember(np.flatnonzero(taken), step[taken], (gradient - self.gradient)[taken], divide)
        self.forget(failed)
        self.value[taken], self.gradient[taken] = value[taken], gradient[taken]
        self.begin_search(taken | failed, divide)
        return stuck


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
    found = Minimum(x.copy(), np.zeros(len(x), bool), np.zeros(len(x), int))
    batch = _Batch(x, *objective(x, np.arange(len(x))))
    if guess:
        batch.begin_search(batch.running, guess(x, batch.problem))
    guess = guess or (lambda x, problems: np.asarray)
    stuck, evaluations = np.zeros(len(x), bool), 1
    while True:
        converged = batch.size < tolerance**2
        done = batch.running & (converged | stuck | (evaluations >= most_evaluations))
        problems = batch.problem[done]
        found.x[problems], found.converged[problems] = batch.x[done], converged[done]
        found.evaluations[problems] = evaluations
        batch.running &= ~done
        if not batch.running.any():
            return found
        if batch.running.mean() < 0.75:
            batch.drop_finished()
        stuck, evaluations = batch.advance(objective, guess, noise), evaluations + 1
