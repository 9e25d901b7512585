"""What a model says about each learner."""

from __future__ import annotations

import csv
import io
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from itajax.data.items import Items
from itajax.data.responses import as_numpy
from itajax.data.rows import distinct_rows, row_words
from itajax.data.weights import COUNTS, Weighting
from itajax.display import Summarised, counted, listing, paragraph, text_table

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

_SUMMED = ("probability", "log_likelihood", "mastery", "readiness", "outer_fringe")


class Scored(NamedTuple):
    """What all batches of one table's scores share."""

    items: Items
    id_name: str | None
    absent_items: Items  # That the data lack
    weighting: Weighting
    person_fit: Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False, repr=False)
class Scores(Summarised):
    """A row for each learner, in the data's order. Columns follow the model's items."""

    about: Scored
    ids: Any
    codes: np.ndarray  # The answers: 0 for wrong, 1 for right and 2 for missing
    weights: np.ndarray | None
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
    carried: Any = None  # The Arrow columns that `carry` named

    @property
    def items(self) -> Items:
        return self.about.items

    @property
    def id_name(self) -> str | None:
        return self.about.id_name

    @cached_property
    def person_fit(self) -> np.ndarray:
        """A p-value: how many of the model's own learners answer at least as inconsistently."""
        return self.about.person_fit(self.codes, self.mastery)

    @property
    def readiness(self) -> np.ndarray:
        """`ready` if the model gives it, or else the outer fringe of the likeliest state."""
        return self.outer_fringe if self.ready is None else self.ready

    @classmethod
    def joined(cls, parts: Iterable[Scores]) -> Scores:
        parts = iter(parts)
        first = next(parts)
        ids, carried = [first.ids], [first.carried]
        columns: dict[str, Any] = {
            name: v.copy("C")
            for name, v in vars(first).items()
            if name != "ids" and isinstance(v, np.ndarray)
        }
        for part in parts:
            ids.append(part.ids)
            carried.append(part.carried)
            # Growing in place never holds the scores twice, as joining them at the end would.
            for name, column in columns.items():
                column.resize((len(column) + len(part), *column.shape[1:]), refcheck=False)
                column[-len(part) :] = getattr(part, name)
        joined = None if first.ids is None else np.concatenate(list(map(as_numpy, ids)))
        if first.carried is not None:
            import pyarrow as pa

            columns["carried"] = pa.concat_tables(map(pa.table, carried))
        return replace(first, ids=joined, **columns)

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
        values = {
            name: getattr(self, name) for name in (*fields, "ability", "ability_se", "person_fit")
        }
        columns = {
            name: sets(x) if x.ndim > 1 else x for name, x in values.items() if x is not None
        }
        for kind, chances in (("mastery", self.mastery), ("ready", self.ready)):
            if chances is not None:
                columns |= zip((f"{kind}_{item}" for item in self.items), chances.T, strict=True)
        own = {} if self.id_name is None else {self.id_name: self.ids}
        if self.carried is not None:
            own |= zip(self.carried.schema.names, self.carried.columns, strict=True)
        return pa.table({f"id_{k}" if k in columns else k: x for k, x in own.items()} | columns)

    def to_frame(self) -> pd.DataFrame:
        return self.to_arrow().to_pandas()

    def summary(self) -> str:
        return ScoreTotals.of(self).summary()


@dataclass(frozen=True, eq=False, repr=False)
class ScoreTotals:
    """Weighted sums over learners, which can be kept while their scores stream past."""

    about: Scored
    n_rows: int
    sums: dict[str, np.ndarray]

    @classmethod
    def of(cls, scores: Scores) -> ScoreTotals:
        weights = np.ones(len(scores)) if scores.weights is None else scores.weights
        columns = {k: getattr(scores, k) for k in _SUMMED} | {"weight": np.ones(len(scores))}
        columns["certainty"] = 0.5 + np.abs(scores.mastery - 0.5)
        sums = {name: np.einsum("r,r...->...", weights, x) for name, x in columns.items()}
        return cls(scores.about, len(scores), sums)

    def __add__(self, other: ScoreTotals) -> ScoreTotals:
        sums = {name: values + other.sums[name] for name, values in self.sums.items()}
        return ScoreTotals(self.about, self.n_rows + other.n_rows, sums)

    @property
    def items(self) -> Items:
        return self.about.items

    @property
    def n(self) -> float:
        """The number of learners."""
        return float(self.sums["weight"]) if self.about.weighting.kind == COUNTS else self.n_rows

    def mean(self, name: str) -> np.ndarray:
        return self.sums[name] / (self.sums["weight"] or 1)

    def to_dict(self) -> dict[str, Any]:
        return {
            "n_learners": self.n,
            "log_likelihood": float(self.sums["log_likelihood"]),
            "mean_probability": float(self.mean("probability")),
            "items": self.items,
            "absent_items": self.about.absent_items,
            "mean_mastery": self.mean("mastery").tolist(),
            "share_ready": self.mean("readiness").tolist(),
            "share_in_outer_fringe": self.mean("outer_fringe").tolist(),
        }

    def summary(self) -> str:
        columns = zip(self.items, self.mean("mastery"), self.mean("readiness"), strict=True)
        rows = [[item, f"{has:.1%}", f"{ready:.1%}"] for item, has, ready in columns]
        text = (
            f"Scores of {counted(self.n, 'learner')}. The likeliest state has a probability of "
            f"{self.mean('probability'):.2f} on average."
        )
        if kind := self.about.weighting.kind:
            text += f" The shares use the {'counts' if kind == COUNTS else 'survey weights'}."
        if absent := self.about.absent_items:
            text += f" The data lack {counted(len(absent), 'item')} of the model, taken as "
            text += f"unanswered: {listing(absent)}."
        return f"{paragraph(text)}\n" + text_table([["item", "mastered", "ready to learn"], *rows])


def _field(name: object) -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=";").writerow([name])
    return text.getvalue()[:-2]
