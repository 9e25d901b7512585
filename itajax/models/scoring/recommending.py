"""What each learner should learn next."""

import numpy as np

from itajax.models.scoring.scores import Scores
from itajax.models.units.base import Units

_LENGTH = 3  # More would be no advice.
# The least chance of learning something, unless that would leave a learner with nothing
_WITHIN_REACH = 0.25
_STEPS_OF_WORTH = 1e4  # Skills are ranked to so many steps, so that rounding decides nothing.


def recommended(
    scores: Scores, units: Units, is_doubtful: np.ndarray, chances_of_learning: np.ndarray | None
) -> np.ndarray:
    """Rank what each learner probably lacks and is probably ready for. Fill the rows up with -1."""
    known = scores.known
    ready = _readiness(scores, units)
    lacks = (known < 0.5) & ~avoided(units, is_doubtful) & (scores.n_answers > 0)[:, None]
    is_probably_ready = 2 * ready > 1 - known  # Given that they lack it
    worth = ready * (lacks & is_probably_ready)
    # Uncertain or doubtful prerequisites may leave nothing. The lowest gaps are then the best bet.
    if len(stuck := np.flatnonzero(lacks.any(axis=1) & ~worth.any(axis=1))):
        worth[stuck] = units.order.ready(~lacks[stuck]) * (1 - known[stuck])
    if chances_of_learning is not None:
        best = np.max(chances_of_learning * (worth > 0), axis=1, keepdims=True)
        is_within_reach = chances_of_learning >= np.minimum(_WITHIN_REACH, best / 2)
        worth *= np.sqrt(chances_of_learning) * is_within_reach
    if not units.skills:
        return _best_places(worth, np.arange(len(units.items)))
    # Tied skills go by their names, and not by the order of a list.
    return _best_places(np.ceil(_STEPS_OF_WORTH * worth), np.argsort(units.skills, kind="stable"))


def _best_places(worth: np.ndarray, preference: np.ndarray) -> np.ndarray:
    """In float32, rounding does not order equivalent items."""
    worth = np.ascontiguousarray(worth[:, preference], np.float32)
    rows = np.arange(len(worth))
    ranked = np.empty((len(worth), _LENGTH), np.intp)
    for rank in range(_LENGTH):
        best = worth.argmax(axis=1)
        ranked[:, rank] = np.where(worth[rows, best] > 0, preference[best], -1)
        worth[rows, best] = 0
    return ranked


def avoided(units: Units, is_doubtful: np.ndarray) -> np.ndarray:
    """Flag the doubtful items, or the skills that no other items need."""
    return ~units.tested_by(~is_doubtful)


def _readiness(scores: Scores, units: Units) -> np.ndarray:
    ready = scores.ready if scores.skills is None else scores.skills_ready
    if ready is not None:
        return ready
    # In the likeliest state's fringe, the weakest prerequisite bounds the chance closely.
    order = units.order
    mastery = scores.mastery.T[order.first_of_classes]
    weakest = np.array([mastery[parents].min(axis=0, initial=1) for parents in units.parents])
    return scores.outer_fringe * (weakest - mastery)[order.class_index].T
