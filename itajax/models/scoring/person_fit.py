"""How unusual a learner's answers are under a model.

Each answer is compared with its chance given the learner's other answers, as in the l_z of Drasgow,
Levine & Williams (1985). Simulated learners with about as many answers turn that into a p-value.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from itajax.data.cells import MISSING, RIGHT

_ROWS_AT_ONCE = 1024  # So that the arrays stay in the cache
_LEAST_RATE = 1e-4  # A rate of 0 would make one odd answer infinitely unusual.
_TIE = 1e-4  # Statistics this close are equal but for rounding.


@dataclass(frozen=True, eq=False)
class PersonFit:
    beta: np.ndarray
    eta: np.ndarray
    # Draws the codes and the mastery of learners who answer so many items
    simulated: Callable[[int], tuple[np.ndarray, np.ndarray]]
    _references: dict[int, np.ndarray] = field(default_factory=dict)

    def __call__(self, codes: np.ndarray, mastery: np.ndarray) -> np.ndarray:
        """Give each row's p-value; 1 for a row with fewer than two answers."""
        n_answers = np.count_nonzero(codes != MISSING, axis=1)
        # Rounded up to a power of two, the lengths need only a few simulations.
        lengths = np.minimum(2 ** np.ceil(np.log2(n_answers.clip(1))), codes.shape[1]).astype(int)
        z = self._statistics(codes, mastery)
        p_values = np.ones(len(codes))
        for length in np.unique(lengths[lengths > 1]).tolist():
            reference = self._reference(length)
            rows = lengths == length
            n_below = reference.searchsorted(z[rows] - _TIE)
            n_below_or_tied = reference.searchsorted(z[rows] + _TIE)
            p_values[rows] = (n_below + n_below_or_tied + 1) / (2 * len(reference) + 2)
        return p_values

    def _reference(self, length: int) -> np.ndarray:
        if length not in self._references:
            self._references[length] = np.sort(self._statistics(*self.simulated(length)))
        return self._references[length]

    def _statistics(self, codes: np.ndarray, mastery: np.ndarray) -> np.ndarray:
        z = np.empty(len(codes))
        for start in range(0, len(codes), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            z[rows] = self._standardised_log_likelihood(codes[rows], mastery[rows])
        return z

    def _standardised_log_likelihood(self, codes: np.ndarray, mastery: np.ndarray) -> np.ndarray:
        beta, eta = np.clip([self.beta, self.eta], _LEAST_RATE, 1 - _LEAST_RATE)
        is_right = codes == RIGHT
        # Take the item's own answer out of its mastery.
        own_ratio = np.where(is_right, (1 - beta) / eta, beta / (1 - eta))
        mastery = mastery / (mastery + (1 - mastery) * own_ratio)
        right = eta + (1 - beta - eta) * mastery
        logit = np.log(right / (1 - right)) * (codes != MISSING)
        variance = np.einsum("ri,ri,ri->r", right * (1 - right), logit, logit)
        return np.einsum("ri,ri->r", is_right - right, logit) / np.sqrt(variance + 1e-9)
