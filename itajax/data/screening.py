"""What the tables of pairs show without any model: associations, miskeys and selective designs."""

from statistics import NormalDist

import numpy as np

from itajax.data.tables import Tables

# The chance that each of the tests for a miskey names any sound item
_FALSE_ALARM = 0.01
# In a large sample, sound items can be opposed by this much for other reasons.
_LEAST_OPPOSITION = 0.08


def correlations(tables: Tables) -> np.ndarray:
    """Give 0 where an item is constant among those who answered both."""
    a, b, c, d = (getattr(tables, cell) / (tables.overlap + 1e-300) for cell in "abcd")
    return (a * d - b * c) / np.sqrt((a + b) * (c + d) * (a + c) * (b + d) + 1e-300)


def z_scores(a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray) -> np.ndarray:
    """Give the signed root of each 2 × 2 table's G², which stays near normal for rare answers."""

    def entropy(*counts: np.ndarray) -> np.ndarray:
        positive = [np.where(x > 0, x, 1) for x in counts]
        terms = [x * np.log(x) for x in positive]
        return np.sum(terms, axis=0)

    a, b, c, d = (1.0 * x for x in (a, b, c, d))
    half = entropy(a, b, c, d, a + b + c + d) - entropy(a + b, c + d, a + c, b + d)
    return np.sign(a * d - b * c) * np.sqrt(2 * np.maximum(half, 0))


def threshold(n_tests: int) -> float:
    return NormalDist().inv_cdf(1 - _FALSE_ALARM / max(n_tests, 1))


class Associations:
    """How each item goes together with the others."""

    def __init__(self, tables: Tables) -> None:
        is_pair = tables.evidence() & ~np.eye(len(tables.items), dtype=bool)
        self.r = is_pair * correlations(tables)
        self.z = is_pair * z_scores(tables.a, tables.b, tables.c, tables.d)
        self.is_pair = is_pair & ~tables.constant & ~tables.constant[:, None]

    def pooled(self, partners: np.ndarray, z: np.ndarray | None = None) -> np.ndarray:
        """Pool each item's z-scores with its `partners`, allowing for their correlations."""
        used = (partners & self.is_pair).astype(np.float32)
        variance = np.vecdot(used @ self.r.clip(0).astype(np.float32) + used, used)
        return np.vecdot(used, self.z if z is None else z) / np.sqrt(variance + 1e-9)

    def miskeyed(self, related: np.ndarray | None = None) -> np.ndarray:
        """Flag the items on which those who solve the others, or the `related` ones, do worse."""
        z, m = self.z.copy(), len(self.z)
        found, groups = np.zeros(m, bool), [self.is_pair, *([] if related is None else [related])]
        for _ in range(m // 2):
            excess = np.maximum(z**2 - 4, 0)
            balance = np.vecdot(np.sign(z), excess)
            is_opposed = (z.min(axis=1) < -threshold(m * (m - 1) // 2)) & (balance < 0)
            for partners in groups:
                is_opposed |= self.pooled(partners, z) < -threshold(m)
            is_opposed &= ~found & ((z < 0) & (np.abs(self.r) > _LEAST_OPPOSITION)).any(axis=1)
            if not is_opposed.any():
                break
            # Its partners look opposed too, until it is turned round.
            worst = np.argmin(np.where(is_opposed, np.vecdot(z, np.abs(z)), np.inf))
            found[worst] = True
            z[worst] *= -1
            z[:, worst] *= -1
        return found

    @property
    def is_associated(self) -> np.ndarray:
        """Flag the items that go together with another, or with the others as a whole."""
        with_one = np.abs(self.z).max(axis=1) > threshold(len(self.z))
        return with_one | (np.abs(self.pooled(self.is_pair)) > 2.6)


def selection(tables: Tables) -> np.ndarray:
    """Give the log odds ratio by which a right answer to i brings an answer to j; 0 if unclear."""
    if tables.complete:
        return np.zeros(tables.overlap.shape)
    shown = 1.0 * (tables.a + tables.b), 1.0 * (tables.c + tables.d)
    hidden = [np.maximum(x.diagonal()[:, None] - x, 0) for x in shown]
    odds = [np.log((yes + 0.5) / (no + 0.5)) for yes, no in zip(shown, hidden, strict=True)]
    z = z_scores(shown[0], hidden[0], shown[1], hidden[1])
    return np.where(np.abs(z) > threshold(z.size) + 0.5, odds[0] - odds[1], 0)
