"""The distinct response patterns and their weights: all that a likelihood needs."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from itajax.data.cells import MISSING, RIGHT, Batch
from itajax.data.items import Items, best_names, match
from itajax.data.responses import Data, OtherColumns, Responses, as_responses
from itajax.data.rows import distinct_rows, row_flags, row_words
from itajax.errors import InputError, TooLarge
from itajax.runtime import hosts

MAX_PATTERN_CELLS = 2**31

_Tally = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Patterns:
    """Rows without an answer or without weight are left out."""

    items: Items
    codes: np.ndarray
    weights: np.ndarray
    columns: OtherColumns = OtherColumns()  # noqa: RUF009
    n_rows: int = 0  # How many weighted rows were tallied
    is_shared: bool = False  # Each process of a job holds them all, and works on its share

    @classmethod
    def of(cls, data: Data, items: Items | None = None, owner: str = "") -> Patterns:
        """Tally `data`, with its columns in the order of the `items` of some `owner`."""
        given = data if isinstance(data, Patterns) else as_responses(data)
        order = match(items or given.items, given.items, owner, "the data")
        names = best_names(items or given.items, given.items)
        patterns = given if isinstance(given, Patterns) else cls._tallied(given)
        return replace(patterns, items=names, codes=patterns.codes[:, order])

    @classmethod
    def _tallied(cls, responses: Responses) -> Patterns:
        sizes = []

        def tally(batch: Batch) -> _Tally:
            if batch.weights is not None:
                sizes.append(np.count_nonzero((batch.weights > 0) & (batch.codes.min(1) < MISSING)))
            return _tally_batch(batch)

        found = _merged_parts(responses.map(tally), len(responses.items))
        n_rows: Any = np.sum(sizes, dtype=np.int64)
        if responses.is_shared:
            found, n_rows = _merged(*map(hosts.concatenate, found)), hosts.total(n_rows)
        codes, weights = _as_codes(found, len(responses.items))
        return cls(
            responses.items, codes, weights, responses.columns, int(n_rows), responses.is_shared
        )

    def like(self, batches: Iterable[Batch]) -> Patterns:
        """Tally other answers to the same items."""
        tally = _merged_parts(map(_tally_batch, batches), len(self.items))
        return Patterns(self.items, *_as_codes(tally, len(self.items)))

    @cached_property
    def n(self) -> float:
        return float(self.weights.sum())

    @cached_property
    def booklets(self) -> np.ndarray:
        """For each pattern, a number for the set of items that it answers."""
        if self.complete:
            return np.zeros(len(self.codes), np.intp)
        return distinct_rows(row_words(self.codes == MISSING))[1]

    @property
    def complete(self) -> bool:
        return bool(self.codes.max() < MISSING)

    @property
    def is_sample(self) -> bool:
        """Whether the weights can stand for numbers of respondents, as shares cannot."""
        return self.n >= 0.9 * self.n_rows

    def check_sample_size(self) -> None:
        if not self.is_sample:
            raise InputError(
                "The weights average below 0.9, so the size of the sample is unknown. "
                "Scale them to "
                "sum to the number of respondents."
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
