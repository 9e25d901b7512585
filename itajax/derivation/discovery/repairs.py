"""Undoing what real answers often have and the model does not: no-shows, copies and selection."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from itajax.data.cells import MISSING, RIGHT, WRONG, Batch
from itajax.data.responses import Responses
from itajax.data.screening import selection
from itajax.data.tables import Tables

_LEAST_ITEMS = 6
# Rows that are all alike are too many from this ratio to those expected, and this z.
_SURPLUS_RATIO, _SURPLUS_Z = 1.4, 4
# Twins share their errors if they make less than this share of the other items'.
_COPY_ERRORS = 0.6
# The log odds ratio from which one item's answer decides whether another is shown
_SELECTIVE = 1.5


class Reweighting(NamedTuple):
    kept: np.ndarray  # The shares of the all-wrong and of the all-right rows that count
    surplus: np.ndarray  # How many respondents that leaves out

    @classmethod
    def of(cls, responses: Responses, tables: Tables) -> Reweighting:
        right = tables.a.diagonal() / np.maximum(tables.overlap.diagonal(), 1e-300)
        harder, easier = right <= np.median(right), right >= np.median(right)

        def tally(batch: Batch) -> np.ndarray:
            weights = _weights(batch) * (batch.codes.min(axis=1) < MISSING)
            counts = (_near(batch, weights, *kind) for kind in ((RIGHT, harder), (WRONG, easier)))
            return np.array(list(counts))

        counts = np.asarray(responses.total(sum(responses.map(tally), np.zeros((2, 1)))))
        kept = np.array([_share_expected(row[0], row[1], row[2:]) for row in counts])
        if len(tables.items) < _LEAST_ITEMS:
            kept = np.ones(2)
        return cls(kept, (1 - kept) * counts[:, 0])

    def applied(self, responses: Responses) -> Responses:
        def reweigh(batch: Batch) -> Batch:
            shares = np.ones(len(batch.codes))
            for code, share in zip((WRONG, RIGHT), self.kept, strict=True):
                shares[(batch.codes == code).all(axis=1)] = share
            squares = None if batch.squares is None else shares * batch.squares
            return replace(batch, weights=shares * _weights(batch), squares=squares)

        return responses if self.kept.min() == 1 else responses.changed(reweigh, responses.items)


def _weights(batch: Batch) -> np.ndarray:
    return np.ones(len(batch.codes)) if batch.weights is None else batch.weights


def _near(batch: Batch, weights: np.ndarray, code: int, among: np.ndarray) -> np.ndarray:
    """Weigh the complete rows with `code` nowhere, twice `among` some items, and once at each."""
    flags = batch.codes == code
    count = np.where(batch.codes.max(axis=1) < MISSING, np.count_nonzero(flags, axis=1), -1)
    once, twice = count == 1, count == 2
    both_among = np.count_nonzero(flags[twice][:, among], axis=1) == 2
    return np.r_[
        weights[count == 0].sum(), weights[twice] @ both_among, weights[once] @ flags[once] * among
    ]


def _share_expected(none: float, twice: float, once: np.ndarray) -> float:
    """Estimate the expected share of the all-wrong rows from rows with one or two lucky guesses."""
    products = (once.sum() ** 2 - once @ once) / 2
    if min(none, twice, products) <= 0:
        return 1
    share = products / twice / none
    error = np.sqrt(1 / none + 1 / twice + 4 / once.sum())
    return share if -np.log(share) > max(np.log(_SURPLUS_RATIO), _SURPLUS_Z * error) else 1


def originals(tables: Tables, confidence: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """Give each item's own position, or that of an equivalent one whose errors it repeats."""
    errors = rates.sum(axis=0)
    suspect = errors < _COPY_ERRORS * np.quantile(errors, 0.6)
    is_copy = (np.minimum(confidence, confidence.T) > 0.5) & suspect & suspect[:, None]
    # Of each group keep the item with the most answers, whatever the order of the columns.
    merit = tables.overlap.diagonal() - errors
    chosen = np.where(is_copy | np.eye(len(errors), dtype=bool), merit, -np.inf).argmax(axis=1)
    return np.where(chosen[chosen] == chosen, chosen, np.arange(len(errors)))


def under_selection(tables: Tables, confidence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Flag the pairs (i, j) where j is shown after i was solved, or i after j was failed.

    Such a design hides their counterexamples, so they get even odds.
    """
    odds = selection(tables)
    is_selected = (odds > _SELECTIVE) | (odds.T < -_SELECTIVE)
    return is_selected, np.where(is_selected, 0.5, confidence)
