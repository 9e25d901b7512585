"""What a table's weights mean. All later steps see them as numbers of independent respondents.

Counts are that already. Survey weights are scaled to add up to their effective size, (Σw)² / Σw²
(Kish 1965), so that no result depends on the scale that they came in.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from itajax.data.cells import MISSING, Batch
from itajax.errors import InputError, option

COUNTS, SURVEY = "counts", "survey"
KINDS_IN_WORDS = {
    COUNTS: "each row stands for so many respondents",
    SURVEY: "each row is one respondent, who matters so much",
}
# Sums of whole numbers stay exact below this.
MOST_COUNTED = 10**15


class Weighting(NamedTuple):
    kind: str | None = None  # None without weights
    scale: float = 1
    n_rows: int = 0  # That have an answer and a weight
    effective_size: float = 0

    @classmethod
    def of(cls, sums: np.ndarray, kind: str | None, if_whole: str | None) -> "Weighting":
        """Take the `kind` if there is one. Else only whole numbers can be counts.

        `if_whole` is the kind that the table's IDs or the weights' name then suggest, if any.
        """
        n_rows, n_fractions, total, squares = sums.tolist()
        if kind is None:
            kind = SURVEY if n_fractions or total > MOST_COUNTED else if_whole
        if kind is None and total > n_rows:
            readings = (
                f"If {x}, pass {option('weight_kind', k)}." for k, x in KINDS_IN_WORDS.items()
            )
            raise InputError(f"The weights are whole numbers. {' '.join(readings)}")
        kind = kind or COUNTS  # Weights of 0 and 1 mean the same either way.
        if kind == COUNTS and total > MOST_COUNTED:
            raise InputError(
                f"Counts may add up to {MOST_COUNTED:.0e} at most, but these add up to "
                f"{total:.1e}. For survey weights, pass {option('weight_kind', SURVEY)}."
            )
        scale = total / squares if kind == SURVEY and squares else 1
        return cls(kind, scale, round(n_rows), total * scale)

    def applied(self, batch: Batch) -> Batch:
        if self.kind != SURVEY or batch.weights is None or batch.squares is not None:
            return batch
        weights = self.scale * batch.weights
        return replace(batch, weights=weights, squares=weights**2)

    def n_respondents(self, total: float) -> float:
        """Give the number of respondents whose weights, as later steps see them, have this sum."""
        if self.kind != SURVEY or not self.effective_size:
            return total
        return round(total * self.n_rows / self.effective_size)


def weight_sums(batch: Batch) -> np.ndarray:
    weights: Any = batch.weights
    weights = weights[(weights > 0) & np.asarray(batch.codes.min(axis=1) < MISSING)]
    return np.array([len(weights), np.count_nonzero(weights % 1), weights.sum(), weights @ weights])


def checked_kind(kind: str | None, has_weights: bool) -> str | None:
    if kind not in (None, COUNTS, SURVEY):
        raise InputError(f"{option('weight_kind')} must be counts or survey, not {kind!r}.")
    if kind and not has_weights:
        raise InputError(f"{option('weight_kind')} needs weights. Pass {option('weights')} too.")
    return kind
