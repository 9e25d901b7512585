"""How well a fitted model describes each item."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import compress

import numpy as np

from itajax.data.items import Items
from itajax.data.screening import Associations, threshold
from itajax.data.tables import MIN_OVERLAP
from itajax.display import Columns, Tabular, listing, paragraph
from itajax.models.core import LEAST_REACH
from itajax.models.doubts import miskeyed, too_few
from itajax.models.inference.margins import Residuals
from itajax.models.model import Model

_NOTABLE_MISFIT = 0.05  # The usual bound on the SRMSR of a close fit (Maydeu-Olivares 2013)
# With fewer respondents in common, a sound item too may seem unrelated to the others.
_OVERLAP_TO_TELL = 200
_ADVICE = {
    "miskeyed": "Check the key of {}: those who solve the other items do worse here.",
    "too few answers": f"Fewer than {MIN_OVERLAP} respondents answered {{}}, so the scores for "
    "that are rough.",
    "uninformative": "The answers to {} say next to nothing about the other items.",
    "misfit": "The model describes {} poorly.",
}


@dataclass(frozen=True, eq=False, repr=False)
class ItemFit(Tabular):
    index = "item"

    items: Items
    n_answers: np.ndarray
    right: np.ndarray  # The share of right answers
    expected: np.ndarray  # That share under the model
    correlation: np.ndarray  # With the other items, on average
    srmsr: np.ndarray  # The root mean square of what the model misses of those correlations
    verdict: np.ndarray  # "sound", "miskeyed", "too few answers", "uninformative" or "misfit"

    @classmethod
    def of(cls, model: Model, residuals: Residuals, unseen: Items = ()) -> ItemFit:
        """The items that a refit kept without new answers get the verdict "unseen"."""
        tables = residuals.tables
        associations = Associations(tables)
        n_answers = tables.overlap.diagonal()
        n_pairs = residuals.is_pair.sum(axis=1).clip(1)
        mean_square = np.sum(residuals.of_pairs**2, axis=1) / n_pairs
        is_testable = (residuals.is_pair * tables.overlap).max(axis=1) >= _OVERLAP_TO_TELL
        is_unrelated = is_testable & ~associations.is_associated
        is_blunt = np.abs(1 - model.beta - model.eta) < LEAST_REACH
        verdicts = {
            "unseen": np.isin(model.items, unseen),
            "miskeyed": miskeyed(model, associations),
            "too few answers": too_few(n_answers, tables.n),
            "uninformative": is_unrelated | is_blunt | tables.constant,
            "misfit": _is_misfit(residuals, n_pairs, mean_square),
        }
        divisor = np.where(n_answers > 0, n_answers, np.nan)
        right = tables.a.diagonal() / divisor
        verdict = np.select(list(verdicts.values()), list(verdicts), "sound")
        return cls(
            items=model.items,
            n_answers=n_answers,
            right=right,
            expected=residuals.predicted.right,
            correlation=associations.r.sum(axis=1) / n_pairs,
            srmsr=np.sqrt(mean_square),
            verdict=verdict,
        )

    def with_verdict(self, verdict: str) -> Items:
        return tuple(compress(self.items, self.verdict == verdict))

    @property
    def miskeyed(self) -> Items:
        return self.with_verdict("miskeyed")

    def findings(self) -> dict[str, str]:
        """A sentence for each kind of fault that some item has."""
        names = {verdict: listing(self.with_verdict(verdict)) for verdict in _ADVICE}
        return {verdict: _ADVICE[verdict].format(x) for verdict, x in names.items() if x}

    def table(self) -> Columns:
        names = "n_answers", "right", "expected", "correlation", "srmsr", "verdict"
        return {"item": self.items, **{name: getattr(self, name) for name in names}}

    def summary(self) -> str:
        return "\n".join(map(paragraph, self.findings().values())) or "No item stands out."


def _is_misfit(residuals: Residuals, n_pairs: np.ndarray, mean_square: np.ndarray) -> np.ndarray:
    """An item's residuals must be both beyond chance and large enough to matter."""
    if residuals.is_selective:
        return np.zeros(len(n_pairs), bool)
    # Wilson and Hilferty's normal approximation to χ²
    variance = 2 / (9 * (n_pairs + 1))
    z = (np.cbrt(residuals.squares.sum(axis=1) / (n_pairs + 1)) - 1 + variance) / np.sqrt(variance)
    by_chance = np.sum(residuals.is_pair / residuals.tables.overlap.clip(1), axis=1) / n_pairs
    return (z > threshold(len(z))) & (mean_square - by_chance > _NOTABLE_MISFIT**2)
