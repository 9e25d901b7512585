"""What each learner should learn next."""

import numpy as np

from itajax.models.scoring.scores import Scores
from itajax.models.units import Units

_LENGTH = 3
# The least chance of learning something, unless that would leave a learner with nothing
_WITHIN_REACH = 0.25


def recommended(
    scores: Scores, units: Units, is_doubtful: np.ndarray, reach: np.ndarray | None
) -> np.ndarray:
    """Rank what each learner probably lacks and is probably ready for. Fill the rows up with -1."""
    has, ready = scores.known, _readiness(scores, units)
    lacks = (has < 0.5) & ~avoided(units, is_doubtful) & (scores.n_answers > 0)[:, None]
    worth = ready * (lacks & (2 * ready > 1 - has))
    # Uncertain or doubtful prerequisites may leave nothing. The lowest gaps are then the best bet.
    if len(stuck := np.flatnonzero(lacks.any(axis=1) & ~worth.any(axis=1))):
        worth[stuck] = units.order.ready(~lacks[stuck]) * (1 - has[stuck])
    if reach is not None:
        best = np.max(reach * (worth > 0), axis=1, keepdims=True)
        worth *= np.sqrt(reach) * (reach >= np.minimum(_WITHIN_REACH, best / 2))
    # Rounding must not order equivalent items, nor the order of a list tied skills.
    places = np.argsort(units.skills, kind="stable") if units.skills else np.arange(has.shape[1])
    worth = np.ascontiguousarray(
        np.ceil(1e4 * worth[:, places]) if units.skills else worth, np.float32
    )
    found, rows = np.empty((len(worth), _LENGTH), np.intp), np.arange(len(worth))
    for column in found.T:
        best = worth.argmax(axis=1)
        column[:], worth[rows, best] = np.where(worth[rows, best] > 0, places[best], -1), 0
    return found


def avoided(units: Units, is_doubtful: np.ndarray) -> np.ndarray:
    """Flag the doubtful items, or the skills that no other items need."""
    return ~units.tested_by(~is_doubtful)


def _readiness(scores: Scores, units: Units) -> np.ndarray:
    if (ready := scores.ready if scores.skills is None else scores.skills_ready) is not None:
        return ready
    # In the likeliest state's fringe, the weakest prerequisite bounds the chance closely.
    order = units.order
    has = scores.mastery.T[order.first_of_classes]
    weakest = np.array([has[parents].min(axis=0, initial=1) for parents in units.parents])
    return scores.outer_fringe * (weakest - has)[order.class_index].T
