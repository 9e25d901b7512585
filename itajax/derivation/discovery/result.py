"""What `discover` found: confidences, and the relation that they favour."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from itajax.data.screening import Associations
from itajax.derivation.result import DerivedRelation, pair_columns, pair_table
from itajax.display import counted, listing, paragraph, records
from itajax.errors import InputError, non_negative, option
from itajax.structures.known_pairs import KnownPairs
from itajax.structures.structure import SurmiseRelation

if TYPE_CHECKING:
    import pandas as pd

FIRM = 0.9
_LEAST_LISTED = 0.05
_SIGNIFICANCE = 0.01


@dataclass(frozen=True, eq=False, repr=False)
class Discovery(DerivedRelation):
    confidence: np.ndarray  # For each pair (i, j), the chance that i is a prerequisite of j
    beta: np.ndarray  # The error rates by which the pairs were judged
    eta: np.ndarray
    p_value: float  # The chance that independent items would give a pair that agrees as well
    min_confidence: float
    _surplus_rows: np.ndarray  # All wrong, and all right
    _originals: np.ndarray
    _is_selected: np.ndarray  # Pairs that the design keeps from being judged
    _known: KnownPairs

    @property
    def has_evidence(self) -> np.ndarray:
        """Which pairs the answers can speak for or against."""
        return self.tables.evidence(self._min_overlap) & ~self._is_selected & ~self._is_selected.T

    @property
    def n_pairs_without_evidence(self) -> int:
        return int(np.triu(~self.has_evidence, 1).sum())

    @property
    def n_left_out(self) -> float:
        """The surplus of respondents whose answers are all wrong or all right."""
        return self.tables.weighting.n_respondents(float(self._surplus_rows.sum()))

    @cached_property
    def relation(self) -> SurmiseRelation:
        return self.relation_at(self.min_confidence)

    def relation_at(self, min_confidence: float) -> SurmiseRelation:
        """Take the pairs above this confidence, surest first, unless what they imply falls short.

        A pair enters with those that transitivity adds, if their mean confidence is enough.
        """
        margin = self.confidence - check_confidence(min_confidence)
        matrix = self._known.required.copy()
        # Without any dependence, an easy item and a hard one are no reason for a pair.
        offered = np.argwhere((margin > 0) & self.has_evidence & (self.p_value < _SIGNIFICANCE))
        for i, j in offered[np.argsort(-margin[*offered.T], kind="stable")].tolist():
            if not matrix[i, j] and self._known.allows(matrix, i, j):
                implied = np.ix_(matrix[:, i], matrix[j])
                if margin[implied].sum(where=~matrix[implied]) > 0:
                    matrix[implied] = True
        return SurmiseRelation.unchecked(matrix, self.items)

    @property
    def expected_errors(self) -> tuple[float, float]:
        """By the confidences, how many of the chosen pairs are false, and how many are missed."""
        chosen = self.relation.matrix
        return float((1 - self.confidence)[chosen].sum()), float(self.confidence[~chosen].sum())

    def _pair_columns(self) -> dict[str, np.ndarray]:
        return pair_columns(self.relation, "confidence", self.confidence, _LEAST_LISTED)

    @property
    def pairs(self) -> pd.DataFrame:
        """The chosen pairs and any others above 5%, by falling confidence."""
        import pandas as pd

        return pd.DataFrame(self._pair_columns())

    def to_frame(self) -> pd.DataFrame:
        return self.pairs

    def to_dict(self) -> dict[str, Any]:
        false, missed = self.expected_errors
        return self._shared_fields() | {
            "min_confidence": self.min_confidence,
            "p_value": self.p_value,
            "n_left_out": self.n_left_out,
            "cautions": self._cautions(),
            "has_evidence": self.has_evidence.tolist(),
            "expected_false_pairs": false,
            "expected_missed_pairs": missed,
            "confidence": self.confidence.tolist(),
            "beta": self.beta.tolist(),
            "eta": self.eta.tolist(),
        }

    def details(self) -> str:
        pairs = records(self._pair_columns())
        return pair_table("pair", "confidence", pairs, len(pairs))

    def summary(self) -> str:
        pairs, (false, missed) = records(self._pair_columns()), self.expected_errors
        n_firm = sum(pair["chosen"] and pair["confidence"] >= FIRM for pair in pairs)
        doubtful = [pair for pair in pairs if 1 - FIRM < pair["confidence"] < FIRM]
        doubtful.sort(key=lambda pair: abs(pair["confidence"] - self.min_confidence))
        return "\n\n".join(
            [
                self._heading("Discovered prerequisites"),
                f"Pairs   {self.relation.n_pairs:,}, of which {n_firm:,} at a confidence of "
                f"{FIRM:.0%} or more\n"
                f"Errors  about {false:,.1f} false and {missed:,.1f} missed pairs are to "
                "be expected",
                "\n".join(self.relation.outline()),
                *[pair_table("most doubtful pairs", "confidence", doubtful, 8)] * bool(doubtful),
                *map(paragraph, self._cautions()),
            ]
        )

    def _cautions(self) -> list[str]:
        cautions, (required, forbidden) = [], self._known
        if (n_required := required.sum() - len(required)) or forbidden.any():
            cautions.append(
                f"You required {counted(n_required, 'pair')}, and forbade {forbidden.sum():,}. "
                "Their confidences are set to 1 and 0, whatever the answers say."
            )
            cautions += self._known.direction(self.items)
        if self.p_value >= _SIGNIFICANCE:
            cautions.append(
                "No pair is found, for no two items clearly agree by more than chance "
                f"(p = {self.p_value:.2f}, and it must be below {_SIGNIFICANCE})."
            )
        elif not self.relation.n_pairs:
            cautions.append(
                "Some items go together, but for no pair is a prerequisite a likely "
                "enough reason. A general ability would do the same."
            )
        for count, kind in zip(self._surplus_rows, ("wrong", "right"), strict=True):
            if count:
                cautions.append(
                    f"More rows are all {kind} than errors seem to allow: about "
                    f"{count / self.tables.n:.1%} of the respondents were left out."
                )
        return cautions + self._cautions_on_items()

    def _cautions_on_items(self) -> list[str]:
        cautions = []
        pairs = zip(self.items, (self.items[k] for k in self._originals), strict=True)
        if copies := listing(f"{item} = {other}" for item, other in pairs if item != other):
            cautions.append(
                f"These items seem to share their errors, and were placed as one: {copies}."
            )
        if opposed := listing(compress(self.items, Associations(self.tables).miskeyed())):
            cautions.append(
                f"Check the key of {opposed}: those who solve the other items do worse on it."
            )
        if self.constant_items:
            names = listing(self.constant_items)
            cautions.append(f"Constant items, whose place the answers cannot test: {names}.")
        if selected := np.triu(self._is_selected | self._is_selected.T, 1).sum():
            cautions.append(
                f"No evidence on {counted(selected, 'pair')} of items, for the answer to one "
                "decided whether the other was shown. To learn about them, show some learners "
                "items at random."
            )
        if rare := self.n_pairs_without_evidence - selected:
            cautions.append(
                f"No evidence on {counted(rare, 'pair')} of items, answered together too rarely "
                f"(see {option('min_overlap')}): such pairs are related only through other items."
            )
        return [
            *cautions,
            "The method is itajax's own and has not been peer reviewed. Its confidences "
            "were calibrated on simulated answers.",
        ]


def check_confidence(min_confidence: float) -> float:
    if not 0 < non_negative("min_confidence", min_confidence) < 1:
        raise InputError(
            f"{option('min_confidence')} must lie between 0 and 1, such as 0.9, not "
            f"{min_confidence}."
        )
    return min_confidence
