"""From the association that a model leaves between items to sets of them, and to trees of pairs."""

import numpy as np


def clusters(
    z: np.ndarray, least_z: float, least_mean: np.ndarray, is_free: np.ndarray
) -> list[np.ndarray]:
    """Cluster the free items by average linkage on their z-scores.

    A cluster stands if its two halves go together by a combined z-score of `least_z`, and by that
    of `least_mean` on average. Two sets stay apart if they go together half as much as each does.
    """
    from scipy.cluster.hierarchy import linkage

    items = np.flatnonzero(is_free)
    n_items = len(items)
    if n_items < 2:
        return []
    top = z.max()
    distances = top - z[np.ix_(items, items)][np.triu_indices(n_items, 1)]
    members = list(items[:, None])
    sets: list[list[np.ndarray]] = [[] for _ in range(n_items)]
    for *halves, distance, _ in linkage(distances, "average"):
        left, right = map(int, halves)
        mean = top - distance
        across = np.ix_(members[left], members[right])
        is_clear = mean * np.sqrt(z[across].size) > least_z and mean > least_mean[across].mean()
        parts = sets[left] + sets[right]
        members.append(np.sort(np.r_[members[left], members[right]]))
        if is_clear:
            within = min((_mean_within(z, part) for part in parts), default=0)
            is_clear = mean > within / (2 if len(parts) > 1 else 4)
        sets.append([members[-1]] if is_clear else parts)
    return sets[-1]


def _mean_within(z: np.ndarray, items: np.ndarray) -> float:
    block = z[np.ix_(items, items)]
    return (block.sum() - block.trace()) / (block.size - len(block))


def forest(z: np.ndarray, is_open: np.ndarray) -> np.ndarray:
    """Give the open pairs of the greatest z-scores that close no circle (Chow & Liu 1968)."""
    from scipy.sparse.csgraph import minimum_spanning_tree

    lengths = np.where(np.triu(is_open, 1), z.max() + 1 - z, 0)
    pairs = np.transpose(minimum_spanning_tree(lengths).nonzero())
    return pairs[np.argsort(-z[*pairs.T], kind="stable")]
