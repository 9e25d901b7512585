"""Laying a history's runs out in lanes, in batches of whole learners and of a few shapes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from itajax.data.sorting import cuts
from itajax.kernels.arrays import next_power_of_two
from itajax.kernels.tracing.learners import ATTEMPTS_PER_LEARNER, Batch
from itajax.kernels.tracing.terms import Context
from itajax.models.tracing.history import History
from itajax.runtime.devices import on_cpu

# As steps × lanes. On a CPU, a batch's arrays then stay in the caches. A GPU waits for each step,
# so it takes few steps of many lanes. A few attempts take one step.
_ON_A_CPU = 128, 256
_ON_A_GPU = 16, 2**15
_FEW = 1, 2 * ATTEMPTS_PER_LEARNER


class Frame(NamedTuple):
    """The place of one batch in a history, and its shape."""

    attempts: slice
    learners: slice
    n_steps: int
    n_lanes: int

    def laid(self, values: np.ndarray, fill: int = 0, dtype: str | None = None) -> np.ndarray:
        """Lay out the batch's share of values whose last axis is for all attempts."""
        return self.laid_own(values[..., self.attempts], fill, dtype)

    def laid_own(self, values: np.ndarray, fill: int = 0, dtype: str | None = None) -> np.ndarray:
        *outer, n = values.shape
        room = np.full((*outer, self.n_lanes * self.n_steps), fill, dtype or values.dtype)
        room[..., :n] = values
        return np.ascontiguousarray(room.reshape(*outer, self.n_lanes, self.n_steps).mT)

    def in_order(self, laid: np.ndarray) -> np.ndarray:
        """Undo `laid`."""
        return laid.T.ravel()[: self.attempts.stop - self.attempts.start]

    def places(self, attempts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the steps and the lanes of attempts, from their places in the history."""
        lane, step = np.divmod(attempts - self.attempts.start, self.n_steps)
        return step, lane

    @property
    def n_learners(self) -> int:
        return self.learners.stop - self.learners.start


def frames(history: History) -> Iterator[Frame]:
    """A learner who outgrows a batch gets a wider one of their own."""
    ends = history.ends
    starts = np.append(0, ends[:-1])
    costs = np.maximum(ends - starts, ATTEMPTS_PER_LEARNER).cumsum()
    n_steps, n_lanes = _FEW if costs[-1] <= _FEW[1] else _ON_A_CPU if on_cpu() else _ON_A_GPU
    for rows in cuts(costs, n_steps * n_lanes):
        first, end = costs.searchsorted([rows.start, rows.stop], "right")
        width = max(n_lanes, next_power_of_two(-(-int(rows.stop - rows.start) // n_steps)))
        yield Frame(slice(starts[first], ends[end - 1]), slice(first, end), n_steps, width)


class Attempted(NamedTuple):
    """A history's attempts as the kernels take them, in the order of runs."""

    context: Context
    signs: np.ndarray
    learner: np.ndarray

    @classmethod
    def of(cls, history: History, n_skills: int, covariates: np.ndarray) -> "Attempted":
        """All skills that the model lacks share the place after its own."""
        piece = history.piece
        skill = np.minimum(history.skill, n_skills)
        context = Context(skill, piece.item[history.by_run], covariates, history.n_at_skill == 0)
        signs = 2 * piece.is_right[history.by_run].view(np.int8) - 1
        return cls(context, signs, history.learner)

    def batch(self, frame: Frame, precision: str) -> Batch:
        skill, item, covariates, is_new = map(np.asarray, self.context)
        context = Context(
            frame.laid(skill, dtype="int32"),
            frame.laid(item, dtype="int32"),
            frame.laid(covariates, dtype=precision),
            frame.laid(is_new, fill=True),
        )
        learner = frame.laid_own(self.learner[frame.attempts] - frame.learners.start, dtype="int32")
        return Batch(context, frame.laid(self.signs), learner)
