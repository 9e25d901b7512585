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
from itajax.data.weights import Weighting
from itajax.errors import InputError, TooLarge

MAX_PATTERN_CELLS = 2**31

# The patterns as words, and rows of their weights and of any squared weights
_Tally = tuple[np.ndarray, np.ndarray]


class Patterns(Responses):
    """Answers with a row for each distinct pattern that has an answer and a weight.

    `squares` sums the squared weights of each pattern's respondents. Counts need none.
    """

    def __init__(
        self,
        items: Items,
        codes: np.ndarray,
        weights: np.ndarray,
        squares: np.ndarray | None = None,
        columns: OtherColumns = OtherColumns(),  # noqa: B008
        weighting: Weighting = Weighting(),  # noqa: B008
    ) -> None:
        self._items, self.codes, self._weights, self.squares = items, codes, weights, squares
        self._columns, self.weighting = columns, weighting

    def __reduce__(self) -> tuple[Any, ...]:
        about = self.columns, self.weighting
        return Patterns, (self.items, self.codes, self.weights, self.squares, *about)

    @property
    def _source(self) -> Source:  # type: ignore[override]
        def batch(rows: slice) -> Batch:
            squares = None if self.squares is None else self.squares[rows]
            return Batch(self.codes[rows], self.complete, self.weights[rows], squares=squares)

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
        if unanswered := tuple(name for name in given.empty_columns if name in (items or ())):
            given = given.of_items(given.items + unanswered)
        order = match(items or given.items, given.items, owner, "the data")
        names = best_names(items or given.items, given.items)
        found = given if isinstance(given, Patterns) else cls._tallied(given)
        if found.items == names and np.all(np.diff(order) > 0):
            return found
        about = found.columns, found.weighting
        return cls(names, found.codes[:, order], found.weights, found.squares, *about)

    @classmethod
    def _tallied(cls, responses: Responses) -> Patterns:
        own = _merged_parts(responses.map(_tally_batch), len(responses.items))
        found = responses.total(own, lambda *parts: _merged_parts(parts, len(responses.items)))
        about = responses.columns, responses.weighting
        return cls(responses.items, *_as_codes(found, len(responses.items)), *about)

    @classmethod
    def from_batches(cls, items: Items, batches: Iterable[Batch]) -> Patterns:
        tally = _merged_parts(map(_tally_batch, batches), len(items))
        return cls(items, *_as_codes(tally, len(items)))

    @cached_property
    def sizes(self) -> np.ndarray:
        """How many respondents gave each pattern; of unequal weights, their effective number."""
        sizes = self.weights if self.squares is None else self.weights**2 / (self.squares + 1e-300)
        return np.maximum(np.rint(sizes), 1).astype(np.int64)

    def taken(self, rows: np.ndarray | slice) -> Patterns:
        sums = self.weights[rows], None if self.squares is None else self.squares[rows]
        return Patterns(self.items, self.codes[rows], *sums, self.columns, self.weighting)

    def with_sizes(self, sizes: np.ndarray) -> Patterns:
        """Give so many of each pattern's respondents, each with their own weight."""
        rows = sizes > 0
        each = self.weights[rows] / self.sizes[rows]
        weights = each * sizes[rows]
        squares = None if self.squares is None else each * weights
        return Patterns(
            self.items, self.codes[rows], weights, squares, self.columns, self.weighting
        )

    def resampled_sizes(self, rng: np.random.Generator) -> np.ndarray:
        """Draw as many respondents, with replacement."""
        return rng.multinomial(self.sizes.sum(), self.sizes / self.sizes.sum())

    def dealt(self, n_parts: int, seed: int) -> np.ndarray:
        """Deal the respondents into parts at random. Give a row of sizes for each."""
        chances = np.full(n_parts, 1 / n_parts)
        return np.random.default_rng(seed).multinomial(self.sizes, chances).T

    def sample(self, most: int, seed: int) -> Patterns:
        """Keep each respondent with one chance, so that about `most` patterns remain at most."""
        if len(self.codes) <= most:
            return self
        low, high = 0.0, 1.0
        for _ in range(20):
            chance = (low + high) / 2
            n_kept = np.sum(1 - (1 - chance) ** self.sizes)
            low, high = (chance, high) if n_kept < most else (low, chance)
        return self.with_sizes(np.random.default_rng(seed).binomial(self.sizes, high))

    def weighted_count(self, code: int) -> np.ndarray:
        """Count, for each item, the respondents who have this code."""
        return np.einsum("r,ri->i", self.weights, self.codes == code)

    @cached_property
    def n(self) -> float:
        """The number of respondents; with survey weights, their effective number."""
        return float(self.weights.sum())

    @property
    def n_respondents(self) -> float:
        return self.weighting.n_respondents(self.n)

    @cached_property
    def booklets(self) -> np.ndarray:
        """For each pattern, a number for the set of items that it answers."""
        if self.complete:
            return np.zeros(len(self.codes), np.intp)
        return distinct_rows(row_words(self.codes == MISSING))[1]

    @cached_property
    def complete(self) -> bool:
        return bool(self.codes.max(initial=0) < MISSING)

    def saturated_log_likelihood(self) -> float:
        """The best that any model can do, given who answered which items."""
        booklet_weights = np.bincount(self.booklets, self.weights)[self.booklets]
        return float(self.weights @ np.log(self.weights / booklet_weights))


def _tally_batch(batch: Batch) -> _Tally:
    sums = [batch.weights] if batch.squares is None else [batch.weights, batch.squares]
    if batch.complete:
        words, sums = _merged(row_words(batch.codes), sums)
        return np.hstack([words, np.zeros_like(words)]), sums
    words = np.hstack([row_words(batch.codes == RIGHT), row_words(batch.codes == MISSING)])
    return _merged(words, sums)


def _merged(words: np.ndarray, sums: Any) -> Any:
    distinct, position = distinct_rows(words)
    return distinct, np.array([np.bincount(position, row, len(distinct)) for row in sums], float)


def _merged_parts(parts: Iterable[_Tally], n_items: int) -> _Tally:
    def merged(held: list[_Tally]) -> _Tally:
        words, sums = zip(*held, strict=True)
        tally = held[0] if len(held) == 1 else _merged(np.vstack(words), np.hstack(sums))
        if len(tally[0]) * n_items > MAX_PATTERN_CELLS:
            raise TooLarge(
                f"The answers hold over {MAX_PATTERN_CELLS // n_items:,} distinct patterns, more "
                "than can be fitted at once. Fit on a sample of the rows; scoring has no limit."
            )
        return tally

    held: list[_Tally] = []
    for part in parts:
        held += [part] if len(part[0]) else []
        # Merging only once the new parts outweigh the old keeps the total work n log n.
        if held and sum(len(words) for words, _ in held[1:]) > max(len(held[0][0]), 2**20):
            held = [merged(held)]
    return merged(held or [(np.empty((0, 2 * -(-n_items // 64)), np.uint64), np.empty((1, 0)))])


def _as_codes(tally: _Tally, n_items: int) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    words, sums = tally
    half = words.shape[1] // 2
    right, missing = (row_flags(x.copy(), n_items) for x in (words[:, :half], words[:, half:]))
    keep = (sums[0] > 0) & ~missing.all(axis=1)
    if not keep.any():
        raise InputError("There are no respondents: no row has an answer and a weight above 0.")
    codes = right.view(np.uint8) + missing.view(np.uint8) * np.uint8(MISSING)
    return codes[keep], sums[0, keep], sums[1, keep] if len(sums) > 1 else None


def all_patterns(n_items: int) -> np.ndarray:
    """List the codes of all 2^m complete patterns."""
    return (np.arange(2**n_items)[:, None] >> np.arange(n_items) & 1).astype(np.uint8)
