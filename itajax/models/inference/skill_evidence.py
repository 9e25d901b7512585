"""What the answers say against the cells of a skill map, and for pairs of its skills."""

from typing import Any

import numpy as np

from itajax.data.cells import MISSING, RIGHT
from itajax.data.patterns import Patterns
from itajax.data.signs import chunks_of_signs
from itajax.kernels import blim
from itajax.models.model import Model
from itajax.runtime.programs import row_program
from itajax.runtime.shapes import bucket, chunk_bucket, padded

_CELLS_AT_ONCE, _EM_STEPS = 2**22, 30
_posterior = row_program(blim.posterior)


def posterior_means(model: Model, patterns: Patterns, flags: np.ndarray) -> np.ndarray:
    """Give each pattern's posterior mean of each column of the profiles' flags."""
    sums: Any = model.summation
    chances, state_of = sums.probabilities(model.parameters) + 1e-300, model.units.given.state_of
    pi = np.bincount(state_of, chances)
    features = np.transpose([np.bincount(state_of, chances * x) for x in flags.T]) / pi[:, None]
    at, listed, size = sums.padded(model.parameters), sums.constants.listed, sums.chunk_rows
    pi, features = (
        padded(pi, room := len(listed.states)),
        padded(features, room, bucket(flags.shape[1], 64)),
    )
    answers = chunks_of_signs(patterns.codes, size, chunk_bucket(len(patterns.codes), size))
    given = at["beta"], at["eta"], pi, pi > 0, listed, features
    return _posterior(given, answers, len(patterns.codes)).means[:, : flags.shape[1]]


def cell_gains(model: Model, patterns: Patterns) -> np.ndarray:
    """Give the log-likelihood that changing each cell would gain, with its item's rates refitted.

    A row's last skill cannot be dropped, and gets -inf.
    """
    skills = model.units.given
    (n_ways, n_skills), is_open = skills.needs.shape, skills.can_take(skills.needs)
    found = np.empty((n_ways, n_skills))
    step = max(1, _CELLS_AT_ONCE // (max(len(is_open), len(patterns.codes)) * (n_skills + 1)))
    for start in range(0, n_ways, step):
        ways, flags = range(start, min(start + step, n_ways)), []
        for way in ways:
            # The row as it is, and then with each cell changed
            rows = skills.needs[way] ^ np.eye(n_skills + 1, n_skills, -1, dtype=bool)
            others = (skills.solves == skills.solves[way]) & (np.arange(n_ways) != way)
            flags.append(skills.can_take(rows) | is_open[:, others].any(axis=1, keepdims=True))
        means = np.hsplit(posterior_means(model, patterns, np.hstack(flags)), len(ways))
        for way, mastery in zip(ways, means, strict=True):
            best = _best_log_likelihoods(model, patterns, skills.solves[way], mastery)
            found[way] = best[1:] - best[0]
    return np.where(skills.needs & (skills.needs.sum(axis=1, keepdims=True) == 1), -np.inf, found)


def _best_log_likelihoods(
    model: Model, patterns: Patterns, item: int, mastery: np.ndarray
) -> np.ndarray:
    """Predict an item's answers from the others, by each column's chances of mastering it.

    The first column is the model's own. Each other implies it, or is implied by it.
    """
    rows = patterns.codes[:, item] != MISSING
    is_right, weights, mastery = (
        patterns.codes[rows, item] == RIGHT,
        patterns.weights[rows],
        mastery[rows],
    )
    beta, eta = (np.clip(x[item], 1e-4, 1 - 1e-4) for x in (model.beta, model.eta))
    # Take the item's own answer out of the posterior.
    factor = np.where(is_right, eta / (1 - beta), (1 - eta) / beta)[:, None] - 1
    has = (mastery + factor * np.minimum(mastery, mastery[:, :1])) / (1 + factor * mastery[:, :1])
    sides = [(has[side].clip(1e-9, 1 - 1e-9), weights[side]) for side in (is_right, ~is_right)]
    rates = np.array([[1 - beta, eta], [beta, 1 - eta]]).clip(0.02, 0.98)[..., None]
    for _ in range(_EM_STEPS):
        counts = []
        for (chance, own), (if_mastered, if_not) in zip(sides, rates, strict=True):
            likelihood = if_not + (if_mastered - if_not) * chance
            masters = if_mastered * (own @ (chance / likelihood))
            counts.append([masters + 1e-9, np.maximum(own.sum() - masters, 0) + 1e-9])
        rates = np.array(counts) / np.sum(counts, axis=0)
    pairs = zip(sides, rates, strict=True)
    return np.sum(
        [own @ np.log(no + (yes - no) * chance) for (chance, own), (yes, no) in pairs], axis=0
    )


def counterexample_shares(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """Give the share who have the column's skill without the row's, and that if independent."""
    profiles = model.units.given.profiles
    chances = model.summation.probabilities(model.parameters)  # type: ignore[attr-defined]
    has = chances @ profiles
    return (~profiles.T * chances) @ profiles, np.outer(1 - has, has)
