"""Which items a fitted model cannot rely on, and how often its diagnoses are right."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from itajax.data.items import Items
from itajax.data.screening import Associations, threshold
from itajax.data.tables import MIN_OVERLAP
from itajax.display import Summarised, listing, paragraph, records, text_table
from itajax.models.inference.margins import Residuals
from itajax.models.model import Model
from itajax.models.scoring.scores import ScoreTotals

if TYPE_CHECKING:
    import pandas as pd

_NOTABLE_MISFIT, _LEAST_REACH = 0.05, 0.1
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
class ItemFit(Summarised):
    items: Items
    n_answers: np.ndarray
    right: np.ndarray  # The share of right answers
    expected: np.ndarray  # That share under the model
    correlation: np.ndarray  # With the other items, on average
    srmsr: np.ndarray  # The root mean square of what the model misses of those correlations
    verdict: np.ndarray  # "sound", "miskeyed", "too few answers", "uninformative" or "misfit"

    @classmethod
    def of(cls, model: Model, residuals: Residuals) -> ItemFit:
        tables, relation = residuals.tables, model.relation.matrix
        associations, n = Associations(tables), tables.overlap.diagonal()
        n_pairs = residuals.is_pair.sum(axis=1).clip(1)
        mean_square = np.sum(residuals.of_pairs**2, axis=1) / n_pairs
        by_chance = np.sum(residuals.is_pair / tables.overlap.clip(1), axis=1) / n_pairs
        # Wilson and Hilferty's normal approximation to χ²
        spread = 2 / (9 * (n_pairs + 1))
        z = (np.cbrt(residuals.squares.sum(axis=1) / (n_pairs + 1)) - 1 + spread) / np.sqrt(spread)
        related, reach = relation | relation.T, 1 - model.beta - model.eta
        # An item that nearly all master, or nearly none, shows a miskey mainly in its rate.
        is_reversed = (np.maximum(model.beta, model.eta) > 0.6) & (reach < 0.25)
        is_misfit = (z > threshold(len(n))) & (mean_square - by_chance > _NOTABLE_MISFIT**2)
        is_testable = (residuals.is_pair * tables.overlap).max(axis=1) >= _OVERLAP_TO_TELL
        faults = [
            associations.miskeyed(related) | (is_reversed & (associations.pooled(related) < 0)),
            n < min(MIN_OVERLAP, tables.n / 2),
            (is_testable & ~associations.is_associated)
            | tables.constant
            | (np.abs(reach) < _LEAST_REACH),
            is_misfit & (not residuals.is_selective),
        ]
        return cls(
            model.items,
            n,
            tables.a.diagonal() / np.where(n > 0, n, np.nan),
            residuals.predicted.right,
            associations.r.sum(axis=1) / n_pairs,
            np.sqrt(mean_square),
            np.select(faults, list(_ADVICE), "sound"),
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

    def _columns(self) -> dict[str, np.ndarray]:
        return {name: values for name, values in vars(self).items() if name != "items"}

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self._columns(), pd.Index(self.items, name="item"))

    def to_records(self) -> list[dict[str, Any]]:
        return records({"item": np.array(self.items, object)} | self._columns())

    def summary(self) -> str:
        return "\n".join(map(paragraph, self.findings().values())) or "No item stands out."


@dataclass(frozen=True, eq=False, repr=False)
class Accuracy(Summarised):
    """How often the model expects its diagnoses to be right, on learners like those of the fit."""

    items: Items
    by_item: np.ndarray  # Of calling an item mastered when its probability is above a half
    state: float  # Of the likeliest state as a whole

    @classmethod
    def of(cls, totals: ScoreTotals) -> Accuracy:
        return cls(totals.items, totals.mean("certainty"), float(totals.mean("probability")))

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame({"accuracy": self.by_item}, pd.Index(self.items, name="item"))

    def to_dict(self) -> dict[str, Any]:
        return {"state": self.state, "by_item": self.by_item.tolist()}

    def sentence(self) -> str:
        return (
            f"The diagnosis of an item is expected to be right for {self.by_item.mean():.1%} of "
            f"the learners, and that of the whole state for {self.state:.1%}."
        )

    def summary(self) -> str:
        rows = ([item, f"{x:.1%}"] for item, x in zip(self.items, self.by_item, strict=True))
        return f"{paragraph(self.sentence())}\n{text_table([['item', 'accuracy'], *rows])}"
