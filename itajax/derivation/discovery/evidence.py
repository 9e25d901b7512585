"""What the strata say of each pair, in a few sums that serve for any error rates."""

import numpy as np

from itajax.derivation.discovery.strata import Strata
from itajax.kernels.discovery.violations import Evidence

# Past this many respondents the tests get no sharper: no real data obey the model so exactly.
MOST_RESPONDENTS = 200_000
# A bin's own share of right answers and the regression's count alike at so many respondents.
_TRUST_IN_REGRESSION = 100
_LEAST_CHANCE, _LEAST_NOISE = 0.02, 0.003


def evidence_of(strata: Strata) -> Evidence:
    """The rates and the mastery are only guessed here: they affect the views' power, not bias."""
    m, most = len(strata.counts), strata.answers.sum(axis=0).max()
    scale = min(1, MOST_RESPONDENTS / most)
    right = _right_by_bin(strata)
    bounds = np.stack([1 - right.max(axis=2), right.min(axis=2)]).mean(axis=2).clip(0.005, 0.4)
    # Most bounds are far above their rates, so the lower ones stand in for the others.
    beta, eta = guess = np.minimum(bounds, np.quantile(bounds, 0.4, axis=1, keepdims=True))
    mastery = ((right - eta[:, None, None]) / (1 - beta - eta)[:, None, None]).clip(0, 1)
    mastery = _LEAST_CHANCE + (1 - 2 * _LEAST_CHANCE) * mastery

    def of_item(i: int) -> tuple[np.ndarray, ...]:
        views = _views(mastery[i, :, :, None], mastery[:, i, None], beta[i], eta[:, None, None])
        return _sums(scale * strata.counts[i].reshape(m, -1, 4), views.reshape(m, 4, -1))

    # From j × i × view × cell to cell × view × i × j
    sums = (np.stack(rows, axis=1).T for rows in zip(*map(of_item, range(m)), strict=True))
    return Evidence(*sums, scale * strata.answers, bounds, guess, np.ones(m))  # type: ignore[arg-type,call-arg]


def padded_evidence(evidence: Evidence, size: int) -> Evidence:
    def pad(array: np.ndarray) -> np.ndarray:
        n_axes, more = 1 + (array.ndim > 2), size - len(evidence.is_item)
        return np.pad(array, [(0, 0)] * (array.ndim - n_axes) + [(0, more)] * n_axes)

    return Evidence(*map(pad, evidence))  # type: ignore[arg-type]


def _right_by_bin(strata: Strata) -> np.ndarray:
    """Give i × j × bin shares right on i, pooled over j so that one pair's noise hardly enters."""
    pooled = strata.counts.sum(axis=1).sum(axis=(2, 4)) / (len(strata.counts) - 1)
    right, total = pooled[:, None, :, 1], pooled.sum(axis=2)[:, None]
    expected = strata.expected.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
    return (right + _TRUST_IN_REGRESSION * expected) / (total + _TRUST_IN_REGRESSION)


def _views(has_i: np.ndarray, has_j: np.ndarray, beta: float, eta: np.ndarray) -> np.ndarray:
    """Weigh each stratum by its chance of each kind of mastery, over its violations' noise."""
    noise = np.minimum(has_i, has_j) * beta + (1 - np.maximum(has_i, has_j)) * eta
    noise += beta * eta + _LEAST_NOISE
    chances = (1 - has_i) * has_j, has_i * has_j, (1 - has_i) * (1 - has_j)
    return np.stack([np.ones_like(noise), *(chance / noise for chance in chances)], axis=1)


def _sums(counts: np.ndarray, views: np.ndarray) -> tuple[np.ndarray, ...]:
    """Sum j × stratum × cell counts under j × view × stratum weights, scaled to average 1."""
    neither, only_j, only_i, both = np.split(counts, 4, axis=2)
    n = counts.sum(axis=2, keepdims=True)
    total = n.sum(axis=1, keepdims=True)
    views = views * (total + 1e-9) / (views @ n + 1e-9)
    others = np.maximum(n - 1, 1)
    covariance = (both * neither - only_i * only_j) / others
    margins = (both + only_i) * (both + only_j) * (neither + only_i) * (neither + only_j)
    by_chance = margins / (others * np.maximum(n, 1) ** 2)
    # Half an imagined respondent in each cell keeps the noise of empty cells above 0.
    imagined = (views**2 @ n + 1) / (total + 1) / 2
    return (
        views @ counts,
        views**2 @ counts + imagined,
        (views @ covariance)[..., 0],
        (views**2 @ by_chance + imagined / 16)[..., 0],
    )
