"""What the answers say against the cells of a skill map, and for pairs of its skills.

The model here is a BLIM on that map, which lists its profiles.
"""

from typing import NamedTuple

import numpy as np

from itajax.data.cells import MISSING, RIGHT
from itajax.data.patterns import Patterns
from itajax.data.signs import chunks_of_signs
from itajax.kernels.posterior import feature_means_kernel
from itajax.models.model import Model
from itajax.runtime.programs import row_program
from itajax.runtime.shapes import bucket, chunk_bucket, fine_bucket, padded
from itajax.structures.skill_map import SkillMap

_CELLS_AT_ONCE = 2**22  # They take 32 MB.
_LEAST_FEATURES = 64  # So that most maps share one compiled program
_EM_STEPS = 30  # For two rates, that is as good as converged.
_feature_means = row_program(feature_means_kernel)


def cell_gains(model: Model, skills: SkillMap, patterns: Patterns) -> np.ndarray:
    """Give the log-likelihood that changing each cell would gain, with its item's rates refitted.

    A row's last skill cannot be dropped, and gets -inf.
    """
    n_ways, n_skills = skills.needs.shape
    is_open = skills.can_take(skills.needs)

    def masters(way: int) -> np.ndarray:
        """Flag who masters the way's item: as its row is, and then with each cell changed."""
        rows = skills.needs[way] ^ np.eye(n_skills + 1, n_skills, -1, dtype=bool)
        others = (skills.solves == skills.solves[way]) & (np.arange(n_ways) != way)
        return skills.can_take(rows) | is_open[:, others].any(axis=1, keepdims=True)

    gains = np.empty((n_ways, n_skills))
    step = max(1, _CELLS_AT_ONCE // (max(len(is_open), len(patterns.codes)) * (n_skills + 1)))
    for start in range(0, n_ways, step):
        ways = range(start, min(start + step, n_ways))
        means = _posterior_means(model, skills, patterns, np.hstack(list(map(masters, ways))))
        for way, mastery in zip(ways, np.hsplit(means, len(ways)), strict=True):
            best = _best_log_likelihoods(model, patterns, skills.solves[way], mastery)
            gains[way] = best[1:] - best[0]
    return np.where(skills.needs & (skills.needs.sum(axis=1, keepdims=True) == 1), -np.inf, gains)


def _posterior_means(
    model: Model, skills: SkillMap, patterns: Patterns, flags: np.ndarray
) -> np.ndarray:
    """Give each pattern's posterior mean of each column of the profiles' flags."""
    summation = model.summation
    chances = model.profile_chances() + 1e-300
    pi = np.bincount(skills.state_of, chances)
    features = np.transpose([np.bincount(skills.state_of, chances * x) / pi for x in flags.T])
    features = padded(features, fine_bucket(len(pi)), bucket(flags.shape[1], _LEAST_FEATURES))
    n_rows = len(patterns.codes)
    size = summation.scoring_rows
    signs = chunks_of_signs(patterns.codes, size, chunk_bucket(n_rows, size))
    constants = summation.mixture, summation.padded(model.parameters), features
    return _feature_means(constants, signs, n_rows)[:, : flags.shape[1]]


class _Side(NamedTuple):
    """Those who solved an item, or those who failed it."""

    mastery: np.ndarray  # Their chances by each column, given their other answers
    weights: np.ndarray

    def likelihoods(self, rates: np.ndarray) -> np.ndarray:
        """`rates` are the chances of their answer with mastery, and without."""
        return rates[1] + (rates[0] - rates[1]) * self.mastery

    def counts(self, rates: np.ndarray) -> np.ndarray:
        """Give how many are expected to be masters, and how many not."""
        masters = rates[0] * (self.weights @ (self.mastery / self.likelihoods(rates)))
        return np.array([masters, np.maximum(self.weights.sum() - masters, 0)]) + 1e-9


def _best_log_likelihoods(
    model: Model, patterns: Patterns, item: int, mastery: np.ndarray
) -> np.ndarray:
    """Predict an item's answers from the others, by each column's chances of mastering it.

    The first column is the model's own. Each other implies it, or is implied by it.
    """
    rows = patterns.codes[:, item] != MISSING
    is_right = patterns.codes[rows, item] == RIGHT
    weights = patterns.weights[rows]
    mastery = mastery[rows]
    beta, eta = np.clip([model.beta[item], model.eta[item]], 1e-4, 1 - 1e-4)
    # Take the item's own answer out of the posterior.
    own = mastery[:, :1]
    factor = np.where(is_right, eta / (1 - beta), (1 - eta) / beta)[:, None] - 1
    has = ((mastery + factor * np.minimum(mastery, own)) / (1 + factor * own)).clip(1e-9, 1 - 1e-9)
    sides = [_Side(has[side], weights[side]) for side in (is_right, ~is_right)]
    # EM would take long to leave a start nearer to 0 or 1.
    rates = np.array([[1 - beta, eta], [beta, 1 - eta]]).clip(0.02, 0.98)[..., None]
    for _ in range(_EM_STEPS):
        counts = np.array([side.counts(x) for side, x in zip(sides, rates, strict=True)])
        rates = counts / counts.sum(axis=0)
    pairs = zip(sides, rates, strict=True)
    return np.sum([side.weights @ np.log(side.likelihoods(x)) for side, x in pairs], axis=0)


def counterexample_shares(model: Model, skills: SkillMap) -> tuple[np.ndarray, np.ndarray]:
    """Give the share who have the column's skill without the row's, and that if independent."""
    chances = model.profile_chances()
    has = chances @ skills.profiles
    return (~skills.profiles.T * chances) @ skills.profiles, np.outer(1 - has, has)
