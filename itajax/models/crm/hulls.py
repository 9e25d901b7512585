"""The convex hull of a structure's states, from their list or from the relation alone."""

import numpy as np

from itajax.data.rows import row_words
from itajax.structures.structure import KnowledgeStructure, SurmiseRelation

# Some states, and a weight for each
Weighted = tuple[np.ndarray, np.ndarray]


def _null_vector(matrix: np.ndarray) -> np.ndarray | None:
    """Write the first column that depends on earlier ones in their terms: `matrix @ x` is 0."""
    upper = np.asarray(np.linalg.qr(matrix.astype(float), mode="r"))
    first = int(np.argmin(np.r_[np.abs(upper.diagonal()) > 1e-9, False]))
    if first == matrix.shape[1]:
        return None
    earlier = np.linalg.solve(upper[:first, :first], -upper[:first, first])
    return np.r_[earlier.round(13), 1, np.zeros(matrix.shape[1] - first - 1)]


def _nnls(matrix: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Minimise |matrix @ x - target| over x ≥ 0, by Lawson and Hanson's active sets.

    SciPy's solvers, as of 1.17, can stop at a wrong answer where columns depend on each other, as
    these do. Here a column enters only if it clearly helps, which a dependent one never does.
    """
    x = np.zeros(matrix.shape[1])
    used = np.zeros(matrix.shape[1], bool)
    while (gains := (target - matrix[:, used] @ x[used]) @ matrix * ~used).max() > 1e-13:
        used[gains.argmax()] = True
        before = x.copy()
        while True:
            best = np.linalg.lstsq(matrix[:, used], target)[0]
            if np.all(best > 0):
                break
            # Go towards it until a weight reaches 0, and let that column go.
            room = np.where(best > 0, np.inf, x[used] / np.maximum(x[used] - best, 1e-300))
            x[used] += room.min() * (best - x[used])
            leaving = np.flatnonzero(used)[room.argmin()]
            x[leaving] = 0
            used[leaving] = False
        x[used] = best
        if np.array_equal(x > 0, before > 0):  # The gain was rounding.
            break
    return x


class ListedHull:
    def __init__(self, structure: KnowledgeStructure) -> None:
        self._states = structure.states
        self._steps = structure.steps

    def has_state(self, flags: np.ndarray) -> bool:
        return bool(self._steps.find(row_words(flags[None]))[0] >= 0)

    def non_state(self) -> np.ndarray | None:
        # Unless every set is a state, adding some item to some state leads outside.
        for item, words in enumerate(self._steps.item_words):
            if (places := self._steps.find(self._steps.words | words)).min() < 0:
                return self._states[places.argmin()] | (np.arange(self._states.shape[1]) == item)
        return None

    def equation(self) -> np.ndarray | None:
        return _null_vector(self._states)

    def affine_dependence(self) -> Weighted | None:
        states = self._states[: self._states.shape[1] + 2]
        weights = _null_vector(np.vstack([states.T, np.ones(len(states))]))
        return None if weights is None else (states, weights)

    def _project(self, mastery: np.ndarray, scale: np.ndarray | float = 1) -> np.ndarray:
        """Minimising |A x|² + (Σx - 1)² over x ≥ 0 and then normalising is exact on the simplex."""
        offsets = ((self._states - mastery) * scale).T
        weights = _nnls(np.vstack([offsets, np.ones(len(self._states))]), np.r_[0 * mastery, 1])
        return weights / weights.sum()

    def mixture(self, mastery: np.ndarray) -> Weighted:
        weights = self._project(mastery)
        return self._states[weights > 0], weights[weights > 0]

    def nearest(self, mastery: np.ndarray, scale: np.ndarray) -> np.ndarray:
        return self._project(mastery, scale) @ self._states

    def violated(self, mastery: np.ndarray, tolerance: float) -> tuple[np.ndarray, float] | None:
        """The way from the nearest point of the hull is normal to a separating plane."""
        normal = mastery - self._project(mastery) @ self._states
        if (size := np.abs(normal).max()) <= tolerance:
            return None
        return normal / size, float((self._states @ normal).max() / size)


class OrderPolytope:
    def __init__(self, relation: SurmiseRelation) -> None:
        self._matrix = relation.matrix
        first = relation.first_of_classes
        covers, self._twins = np.split(relation.direct_pairs, [relation.class_covers.sum()])
        # Each (i, j) here demands τ(j) ≤ τ(i). Positions -2 and -1 stand for the numbers 0 and 1.
        tops, bottoms = (first[relation.class_covers.sum(axis=axis) == 0] for axis in (1, 0))
        self._pairs = np.vstack([covers, self._twins, self._twins[:, ::-1]])
        ends = np.c_[tops, np.full(len(tops), -2)], np.c_[np.full(len(bottoms), -1), bottoms]
        self._limits = np.vstack([self._pairs, *ends])
        self.n_inequalities = len(self._limits)

    def _normals(self, pairs: np.ndarray) -> np.ndarray:
        items = np.arange(len(self._matrix))
        return 1.0 * (items == pairs[:, 1:]) - (items == pairs[:, :1])

    def inequalities(self) -> tuple[np.ndarray, np.ndarray]:
        return self._normals(self._limits), 1.0 * (self._limits[:, 0] == -1)

    def has_state(self, flags: np.ndarray) -> bool:
        return not self._matrix[np.ix_(~flags, flags)].any()

    def non_state(self) -> np.ndarray | None:
        return np.arange(len(self._matrix)) == self._pairs[0, 1] if len(self._pairs) else None

    def equation(self) -> np.ndarray | None:
        return self._normals(self._twins[:1])[0] if len(self._twins) else None

    def affine_dependence(self) -> Weighted | None:
        """Two states of which neither holds the other mix like their union and intersection."""
        related = self._matrix | self._matrix.T
        if related.all():
            return None
        left, right = self._matrix.T[list(np.unravel_index(related.argmin(), related.shape))]
        return np.array([left, right, left & right, left | right]), np.array([1, 1, -1, -1])

    def violated(self, mastery: np.ndarray, tolerance: float) -> tuple[np.ndarray, float] | None:
        higher, lower = np.r_[mastery, 0, 1][self._limits.T]
        if (lower - higher).max() <= tolerance:
            return None
        worst = self._limits[[np.argmax(lower - higher)]]
        return self._normals(worst)[0], float(worst[0, 0] == -1)

    def mixture(self, mastery: np.ndarray) -> Weighted:
        """The chain of the sets {q: τ(q) ≥ t}, each weighted by the range of t that gives it."""
        # Rounding must not lift an item above its prerequisites.
        exact = np.where(self._matrix, mastery[:, None], 1).min(axis=0).clip(0, 1)
        thresholds = np.unique(np.r_[exact, 0, 1])[::-1]
        return exact >= thresholds[:-1, None], -np.diff(thresholds)

    def nearest(self, mastery: np.ndarray, scale: np.ndarray) -> np.ndarray:
        """Isotonic regression, through its dual. Clipping it gives the bounded one."""
        if len(self._pairs):
            normals = (self._normals(self._pairs) / scale).T
            mastery = mastery - normals @ _nnls(normals, scale * mastery) / scale
        return mastery.clip(0, 1)
