"""What a model says about each learner."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from itajax.data.items import Items
from itajax.data.responses import as_numpy
from itajax.data.rows import distinct_rows, row_words
from itajax.display import Summarised, counted, text_table

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa


@dataclass(frozen=True, eq=False, repr=False)
class Scores(Summarised):
    """A row for each learner, in the data's order. Columns follow the model's items."""

    items: Items
    id_name: str | None
    ids: Any
    state: np.ndarray  # The likeliest state
    probability: np.ndarray  # Of that state
    mastery: np.ndarray  # The probability that each item is mastered
    inner_fringe: np.ndarray  # What can have been learnt last in the likeliest state
    outer_fringe: np.ndarray  # What can be learnt next in it
    entropy: np.ndarray  # Of the posterior over the states, in bits
    log_likelihood: np.ndarray  # Of the learner's answers
    ready: np.ndarray | None = None  # From an SLM: the chance that each item can be learnt next
    ability: np.ndarray | None = None  # From a model with one: its posterior mean
    ability_se: np.ndarray | None = None  # Its posterior standard deviation

    @classmethod
    def joined(cls, parts: Iterable[Scores]) -> Scores:
        parts = iter(parts)
        first = next(parts)
        ids = [first.ids]
        columns = {
            name: v.copy("C")
            for name, v in vars(first).items()
            if name != "ids" and isinstance(v, np.ndarray)
        }
        for part in parts:
            ids.append(part.ids)
            # Growing in place never holds the scores twice, as joining them at the end would.
            for name, column in columns.items():
                column.resize((len(column) + len(part), *column.shape[1:]), refcheck=False)
                column[-len(part) :] = getattr(part, name)
        joined = None if first.ids is None else np.concatenate(list(map(as_numpy, ids)))
        return cls(first.items, first.id_name, joined, **columns)

    def by_rows(self) -> Scores:
        """Lay the arrays out row by row, which makes joining them a plain copy."""
        arrays = {k: v for k, v in vars(self).items() if isinstance(v, np.ndarray) and v.ndim == 2}
        by_rows: dict[str, Any] = {k: np.ascontiguousarray(v) for k, v in arrays.items()}
        return replace(self, **by_rows)

    def __len__(self) -> int:
        return len(self.state)

    def to_arrow(self) -> pa.Table:
        """Give the table that `itajax score` writes. Sets of items are names joined by ";"."""
        import pyarrow as pa
        import pyarrow.compute as pc

        _, position = distinct_rows(row_words(self.state))
        examples = np.empty(position.max(initial=-1) + 1, np.intp)
        examples[position] = np.arange(len(position))
        names = pa.array(map(_field, self.items))

        def sets(flags: np.ndarray) -> pa.Array:
            rows, columns = np.nonzero(flags[examples])
            starts = np.searchsorted(rows, np.arange(len(examples) + 1)).astype(np.int32)
            texts = pc.binary_join(pa.ListArray.from_arrays(starts, names.take(columns)), ";")
            texts = texts.dictionary_encode()
            return pa.DictionaryArray.from_arrays(texts.indices.take(position), texts.dictionary)

        fields = (
            "state",
            "probability",
            "inner_fringe",
            "outer_fringe",
            "entropy",
            "log_likelihood",
        )
        values = {name: getattr(self, name) for name in (*fields, "ability", "ability_se")}
        columns = {
            name: sets(x) if x.ndim > 1 else x for name, x in values.items() if x is not None
        }
        for kind, chances in (("mastery", self.mastery), ("ready", self.ready)):
            if chances is not None:
                columns |= zip((f"{kind}_{item}" for item in self.items), chances.T, strict=True)
        if self.id_name is not None:
            name = f"id_{self.id_name}" if self.id_name in columns else self.id_name
            columns = {name: self.ids} | columns
        return pa.table(columns)

    def to_frame(self) -> pd.DataFrame:
        return self.to_arrow().to_pandas()

    def summary(self) -> str:
        return ScoreTotals.of(self).summary()


@dataclass(frozen=True, eq=False, repr=False)
class ScoreTotals:
    """Sums over learners, which can be kept while their scores stream past."""

    items: Items
    n: int
    probability: float
    log_likelihood: float
    mastery: np.ndarray
    outer_fringe: np.ndarray

    @classmethod
    def of(cls, scores: Scores) -> ScoreTotals:
        columns = scores.probability, scores.log_likelihood, scores.mastery, scores.outer_fringe
        return cls(
            scores.items, len(scores), *(column.sum(axis=0, dtype=float) for column in columns)
        )

    def as_numbers(self) -> np.ndarray:
        return np.r_[self.n, self.probability, self.log_likelihood, self.mastery, self.outer_fringe]

    @classmethod
    def of_numbers(cls, items: Items, sums: np.ndarray) -> ScoreTotals:
        return cls(items, round(sums[0]), sums[1], sums[2], *sums[3:].reshape(2, -1))

    def __add__(self, other: ScoreTotals) -> ScoreTotals:
        return ScoreTotals.of_numbers(self.items, self.as_numbers() + other.as_numbers())

    def to_dict(self) -> dict[str, Any]:
        n = max(self.n, 1)
        return {
            "n_learners": self.n,
            "log_likelihood": float(self.log_likelihood),
            "mean_probability": float(self.probability / n),
            "items": self.items,
            "mean_mastery": (self.mastery / n).tolist(),
            "share_in_outer_fringe": (self.outer_fringe / n).tolist(),
        }

    def summary(self) -> str:
        found = self.to_dict()
        columns = self.items, found["mean_mastery"], found["share_in_outer_fringe"]
        rows = [
            [item, f"{has:.1%}", f"{ready:.1%}"] for item, has, ready in zip(*columns, strict=True)
        ]
        return (
            f"Scores of {counted(self.n, 'learner')}. The likeliest state has a probability of "
            f"{found['mean_probability']:.2f} on average.\n"
            + text_table([["item", "mastered", "next to learn"], *rows])
        )


def _field(name: object) -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=";").writerow([name])
    return text.getvalue()[:-2]
