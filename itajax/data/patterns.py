"""The distinct response patterns and their weights: all that a likelihood needs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np

from itajax.data.cells import MISSING, RIGHT, Batch
from itajax.data.items import Items, best_names, match
from itajax.data.responses import Data, OtherColumns, Responses, as_responses
from itajax.data.rows import distinct_rows, row_flags, row_words
from itajax.data.sources import PendingBatch, Source, row_slices
from itajax.errors import InputError, TooLarge

MAX_PATTERN_CELLS = 2**31

_Tally = tuple[np.ndarray, np.ndarray]


class Patterns(Responses):
    """Answers with a row for each distinct pattern that has an answer and a weight."""

    def __init__(
        self,
        items: Items,
        codes: np.ndarray,
        weights: np.ndarray,
        columns: OtherColumns = OtherColumns(),  # noqa: B008
        n_weighted_rows: int = 0,
    ) -> None:
        self._items, self.codes, self._weights = items, codes, weights
        self._columns, self.n_weighted_rows = columns, n_weighted_rows

    @property
    def _source(self) -> Source:  # type: ignore[override]
        def batch(rows: slice) -> Batch:
            return Batch(self.codes[rows], self.complete, self.weights[rows])

        def batches() -> Iterator[PendingBatch]:
            return (partial(batch, rows) for rows in row_slices(*self.codes.shape))

        return Source(self._items, batches)

    @property
    def weights(self) -> np.ndarray:
        return self._weights

    @property
    def columns(self) -> OtherColumns:
        return self._columns

    @classmethod
    def of(cls, data: Data, items: Items | None = None, owner: str = "") -> Patterns:
        """Tally `data`, with its columns in the order of the `items` of some `owner`.

        In a job of several processes, each gets the patterns of all.
        """
        given = as_responses(data)
        order = match(items or given.items, given.items, owner, "the data")
        names = best_names(items or given.items, given.items)
        found = given if isinstance(given, Patterns) else cls._tallied(given)
        if found.items == names and np.all(np.diff(order) > 0):
            return found
        return cls(
            names, found.codes[:, order], found.weights, found.columns, found.n_weighted_rows
        )

    @classmethod
    def _tallied(cls, responses: Responses) -> Patterns:
        sizes, n_items = [], len(responses.items)

        def tally(batch: Batch) -> _Tally:
            if batch.weights is not None:
                sizes.append(np.count_nonzero((batch.weights > 0) & (batch.codes.min(1) < MISSING)))
            return _tally_batch(batch)

        own = _merged_parts(responses.map(tally), n_items)
        found = responses.total(own, lambda *parts: _merged_parts(parts, n_items))
        n_rows = responses.total(int(sum(sizes)))
        return cls(responses.items, *_as_codes(found, n_items), responses.columns, n_rows)

    @classmethod
    def from_batches(cls, items: Items, batches: Iterable[Batch]) -> Patterns:
        tally = _merged_parts(map(_tally_batch, batches), len(items))
        return cls(items, *_as_codes(tally, len(items)))

    def reweighted(self, weights: np.ndarray, rows: Any = slice(None)) -> Patterns:
        """Give some of the patterns, by default all, under other weights."""
        kept = self.codes[rows], weights[rows]
        return Patterns(self.items, *kept, self.columns, self.n_weighted_rows)

    def sample(self, most: int, seed: int) -> Patterns:
        """Keep each respondent with one chance, so that about `most` patterns remain at most."""
        if len(self.codes) <= most:
            return self
        low, high, rng = 0.0, 1.0, np.random.default_rng(seed)
        whole, fraction = np.divmod(self.weights, 1)
        for _ in range(20):
            chance = (low + high) / 2
            n_kept = np.sum(1 - (1 - chance) ** np.ceil(self.weights))
            low, high = (chance, high) if n_kept < most else (low, chance)
        weights = rng.binomial(whole.astype(np.int64), high) + fraction * (
            rng.random(len(whole)) < high
        )
        return self.reweighted(weights, weights > 0)

    def weighted_count(self, code: int) -> np.ndarray:
        """Count, for each item, the respondents who have this code."""
        return np.einsum("r,ri->i", self.weights, self.codes == code)

    @cached_property
    def n(self) -> float:
        return float(self.weights.sum())

    @cached_property
    def booklets(self) -> np.ndarray:
        """For each pattern, a number for the set of items that it answers."""
        if self.complete:
            return np.zeros(len(self.codes), np.intp)
        return distinct_rows(row_words(self.codes == MISSING))[1]

    @cached_property
    def complete(self) -> bool:
        return bool(self.codes.max(initial=0) < MISSING)

    @property
    def is_sample(self) -> bool:
        """Whether the weights can stand for numbers of respondents, as shares cannot."""
        return self.n >= 0.9 * self.n_weighted_rows

    def check_sample_size(self) -> None:
        if not self.is_sample:
            raise InputError(
                "The weights average below 0.9, so the size of the sample is unknown. "
                "Scale them to sum to the number of respondents."
            )

    def resampled_weights(self, rng: np.random.Generator) -> np.ndarray:
        """Draw as many respondents, with replacement."""
        return rng.multinomial(round(self.n), self.weights / self.n).astype(float)

    def saturated_log_likelihood(self) -> float:
        """The best that any model can do, given who answered which items."""
        booklet_weights = np.bincount(self.booklets, self.weights)[self.booklets]
        return float(self.weights @ np.log(self.weights / booklet_weights))


def _tally_batch(batch: Batch) -> _Tally:
    if batch.complete:
        words, weights = _merged(row_words(batch.codes), batch.weights)
        return np.hstack([words, np.zeros_like(words)]), weights
    words = np.hstack([row_words(batch.codes == RIGHT), row_words(batch.codes == MISSING)])
    return _merged(words, batch.weights)


def _merged(words: np.ndarray, weights: np.ndarray | None) -> _Tally:
    distinct, position = distinct_rows(words)
    return distinct, np.bincount(position, weights, len(distinct)).astype(float)


def _merged_parts(parts: Iterable[_Tally], n_items: int) -> _Tally:
    def merged(held: list[_Tally]) -> _Tally:
        tally = (
            held[0] if len(held) == 1 else _merged(*map(np.concatenate, zip(*held, strict=True)))
        )
        if len(tally[1]) * n_items > MAX_PATTERN_CELLS:
            raise TooLarge(
                f"The answers hold over {MAX_PATTERN_CELLS // n_items:,} distinct patterns, more "
                "than can be fitted at once. Fit on a sample of the rows; scoring has no limit."
            )
        return tally

    held: list[_Tally] = []
    for part in parts:
        held.append(part)
        # Merging only once the new parts outweigh the old keeps the total work n log n.
        if sum(len(weights) for _, weights in held[1:]) > max(len(held[0][1]), 2**20):
            held = [merged(held)]
    return merged(held or [(np.empty((0, 2 * -(-n_items // 64)), np.uint64), np.empty(0))])


def _as_codes(tally: _Tally, n_items: int) -> _Tally:
    words, weights = tally
    half = words.shape[1] // 2
    right, missing = (row_flags(x.copy(), n_items) for x in (words[:, :half], words[:, half:]))
    keep = (weights > 0) & ~missing.all(axis=1)
    if not keep.any():
        raise InputError("There are no respondents: no row has an answer and a weight above 0.")
    return (right.view(np.uint8) + missing.view(np.uint8) * np.uint8(MISSING))[keep], weights[keep]


def all_patterns(n_items: int) -> np.ndarray:
    """List the codes of all 2^m complete patterns."""
    return (np.arange(2**n_items)[:, None] >> np.arange(n_items) & 1).astype(np.uint8)
