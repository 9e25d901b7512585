"""How unusual a learner's answers are under a model.

Each answer is compared with its chance given the learner's other answers, as in the l_z of Drasgow,
Levine & Williams (1985). Simulated learners with about as many answers turn that into a p-value.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from itajax.data.cells import MISSING, RIGHT

_ROWS_AT_ONCE = 1024


@dataclass(frozen=True, eq=False)
class PersonFit:
    beta: np.ndarray
    eta: np.ndarray
    # Draws the codes and the mastery of learners who answer so many items
    simulated: Callable[[int], tuple[np.ndarray, np.ndarray]]
    _references: dict[int, np.ndarray] = field(default_factory=dict)

    def __call__(self, codes: np.ndarray, mastery: np.ndarray) -> np.ndarray:
        """Give each row's p-value; 1 for a row with fewer than two answers."""
        n_answers, found = np.count_nonzero(codes != MISSING, axis=1), np.ones(len(codes))
        lengths = np.minimum(2 ** np.ceil(np.log2(n_answers.clip(1))), codes.shape[1]).astype(int)
        z = self._statistic(codes, mastery)
        for length in np.unique(lengths[lengths > 1]).tolist():
            if length not in self._references:
                self._references[length] = np.sort(self._statistic(*self.simulated(length)))
            reference, rows = self._references[length], lengths == length
            # Ties count half.
            below = sum(reference.searchsorted(z[rows] + margin) for margin in (-1e-4, 1e-4))
            found[rows] = (below + 1) / (2 * len(reference) + 2)
        return found

    def _statistic(self, codes: np.ndarray, mastery: np.ndarray) -> np.ndarray:
        beta, eta = (np.clip(x, 1e-4, 1 - 1e-4) for x in (self.beta, self.eta))
        if_right, if_wrong = (1 - beta) / eta, beta / (1 - eta)
        found = np.empty(len(codes))
        for start in range(0, len(codes), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            is_right, has = codes[rows] == RIGHT, mastery[rows]
            # Take the item's own answer out of its mastery.
            has = has / (has + (1 - has) * np.where(is_right, if_right, if_wrong))
            right = eta + (1 - beta - eta) * has
            logit = np.log(right / (1 - right)) * (codes[rows] != MISSING)
            variance = np.einsum("ri,ri,ri->r", right * (1 - right), logit, logit)
            found[rows] = np.einsum("ri,ri->r", is_right - right, logit) / np.sqrt(variance + 1e-9)
        return found
