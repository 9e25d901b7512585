"""Learning curves: how each skill's answers change with the number of the attempt."""

from collections.abc import Iterable

import numpy as np

from itajax.data.practice.decoding import DecodedLog
from itajax.data.sorting import changes, place_in_group, stable_order
from itajax.display import Columns
from itajax.models.tracing.state import pair_keys
from itajax.models.tracing.streaming import Scored

N_ATTEMPTS = 15  # Few learners go further, and those are the ones who struggle.


def learning_curves(log: DecodedLog, results: Iterable[Scored]) -> Columns:
    """Give a row for each skill and attempt, with means over the learners who made it."""
    size = len(log.skills) * N_ATTEMPTS
    sums = np.zeros((4, size))
    for _, piece, before in results:
        assert piece is not None and before is not None
        keys = pair_keys(piece.learner, piece.skill)
        by_run = stable_order(keys)
        number = place_in_group(changes(keys[by_run]))
        rows = by_run[number < N_ATTEMPTS]
        cell = piece.skill[rows] * N_ATTEMPTS + number[number < N_ATTEMPTS]
        columns = np.ones(len(keys)), piece.is_right, before.p_right, before.mastery
        sums += [np.bincount(cell, np.asarray(column)[rows], size) for column in columns]
    cells = np.flatnonzero(sums[0])
    skill, number = np.divmod(cells, N_ATTEMPTS)
    n_learners, right, predicted, mastery = sums[:, cells]
    return {
        "skill": np.array(log.skills, object)[skill],
        "attempt": number + 1,
        "learners": n_learners.astype(int),
        "right": right / n_learners,
        "predicted": predicted / n_learners,
        "mastery": mastery / n_learners,
    }
