"""What a model says about each learner."""

from __future__ import annotations

import csv
import io
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from itajax.data.cells import MISSING
from itajax.data.items import Items, as_names
from itajax.data.responses import as_numpy
from itajax.data.rows import distinct_rows, row_words
from itajax.data.schema.names import find
from itajax.display import Summarised
from itajax.models.scoring.totals import Scored, ScoreTotals

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

# Fewer answers than this are few, unless they cover half of the items or give this accuracy.
FEW_ANSWERS, SETTLED = 10, 0.95
_SUMMED = (
    *("probability", "log_likelihood", "mastery", "readiness", "outer_fringe", "few_answers"),
    *("skills", "skills_ready", "profile_probability"),
)
_PLAIN_COLUMNS = (
    *("state", "probability", "inner_fringe", "outer_fringe", "entropy", "log_likelihood"),
    *("ability", "ability_se", "person_fit", "n_answers", "few_answers", "learn_next"),
    *("profile", "profile_probability", "next_skills"),
)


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
    skills: np.ndarray | None = None  # Under a skill map: the probability of each skill
    skills_ready: np.ndarray | None = None  # The probability that it can be learnt next
    profile: np.ndarray | None = None  # The skills of the likeliest profile
    profile_probability: np.ndarray | None = None
    next_skills: np.ndarray | None = None  # What can be learnt next in that profile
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
    def skill_names(self) -> Items | None:
        return self.about.skills

    @property
    def known(self) -> np.ndarray:
        """`skills` under a skill map, or else `mastery`."""
        return self.mastery if self.skills is None else self.skills

    @property
    def accuracy(self) -> np.ndarray:
        """The share of the items, or skills, that is expected to be diagnosed correctly."""
        return 0.5 + np.abs(self.known - 0.5).mean(axis=1)

    @cached_property
    def n_answers(self) -> np.ndarray:
        return np.count_nonzero(self.codes != MISSING, axis=1)

    @property
    def few_answers(self) -> np.ndarray:
        """Whose scores rest on so few answers that they mostly repeat the group's."""
        found = self.n_answers < min(FEW_ANSWERS, len(self.items) / 2)
        # A few well-chosen answers can settle a state.
        return found & ((self.accuracy < SETTLED) | (self.n_answers < 2)) if found.any() else found

    @cached_property
    def recommended(self) -> np.ndarray:
        """`learn_next` as rows of positions, filled up with -1."""
        return self.about.recommended(self)

    @cached_property
    def learn_next(self) -> np.ndarray:
        """For each learner a tuple of up to three items, or skills, the best first."""
        (examples, position), names = _distinct(self.recommended), self.about.taught
        rows = (
            tuple(names[k] for k in row if k >= 0) for row in self.recommended[examples].tolist()
        )
        return np.fromiter(rows, object, len(examples))[position]

    @property
    def readiness(self) -> np.ndarray:
        """`ready` if the model gives it, or else the outer fringe of the likeliest state."""
        return self.outer_fringe if self.ready is None else self.ready

    @classmethod
    def joined(cls, parts: Iterable[Scores], n_rows: int | None) -> Scores:
        """Knowing the most rows saves growing the arrays and turning them round."""
        parts = iter(parts)
        first, ids, carried, end = next(parts), [], [], 0
        columns: dict[str, Any] = {
            name: np.empty((n_rows or 0, *x.shape[1:]), x.dtype, "F" if n_rows else "C")
            for name, x in vars(first).items()
            if name != "ids" and isinstance(x, np.ndarray)
        }
        for part in chain([first], parts):
            ids.append(part.ids)
            carried.append(part.carried)
            end += len(part)
            for name, column in columns.items():
                # Growing in place never holds the scores twice, as joining them at the end would.
                if end > len(column):
                    column.resize((end, *column.shape[1:]), refcheck=False)
                column[end - len(part) : end] = getattr(part, name)
        columns = {name: column[:end] for name, column in columns.items()}
        joined = None if first.ids is None else np.concatenate(list(map(as_numpy, ids)))
        if first.carried is not None:
            import pyarrow as pa

            columns["carried"] = pa.concat_tables(map(pa.table, carried))
        return replace(first, ids=joined, **columns)

    def __len__(self) -> int:
        return len(self.state)

    def to_arrow(self, columns: Any = None) -> pa.Table:
        """Give the table that `itajax score` writes. Sets of items are names joined by ";".

        `columns` chooses some, by names that may hold the wildcards * and ?. The ID always stays.
        """
        import pyarrow as pa

        lazy = ("person_fit", "learn_next")
        getters: dict[str, Callable[[], Any]] = {
            name: partial(self._column, name)
            for name in _PLAIN_COLUMNS
            if name in lazy or getattr(self, name) is not None
        }
        for kind, labels, chances in (
            ("skill", self.skill_names, self.skills),
            ("ready", self.skill_names, self.skills_ready),
            ("mastery", self.items, self.mastery),
            ("ready", self.items, self.ready),
        ):
            if chances is not None:
                pairs = zip(labels or (), chances.T, strict=True)
                getters |= {f"{kind}_{name}": partial(np.asarray, x) for name, x in pairs}
        own = {} if self.id_name is None else {self.id_name: self.ids}
        if self.carried is not None:
            own |= zip(self.carried.schema.names, self.carried.columns, strict=True)
        names = list(getters)
        if asked := as_names(columns):
            asked = [name for name in asked if name in getters or name not in ("row", *own)]
            names = [names[index] for index in find(asked, names, "The scores")]
        found = {name: getters[name]() for name in names}
        return pa.table({f"id_{k}" if k in getters else k: x for k, x in own.items()} | found)

    def _column(self, name: str) -> Any:
        if name == "learn_next":
            examples, position = _distinct(self.recommended)
            ranked = self.recommended[examples]
            return _texts(
                np.nonzero(ranked >= 0)[0], ranked[ranked >= 0], self.about.taught, position
            )
        if (values := getattr(self, name)).ndim == 1:
            return values
        is_skills = name in ("profile", "next_skills")
        examples, position = self._distinct_profiles if is_skills else self._distinct_states
        names = self.about.taught if is_skills else self.items
        rows, members = np.nonzero(values[examples])
        return _texts(rows, members, names, position)

    @cached_property
    def _distinct_states(self) -> tuple[np.ndarray, np.ndarray]:
        return _distinct(self.state)

    @cached_property
    def _distinct_profiles(self) -> tuple[np.ndarray, np.ndarray]:
        return _distinct(self.profile)  # type: ignore[arg-type]

    def to_frame(self, columns: Any = None) -> pd.DataFrame:
        return self.to_arrow(columns).to_pandas()

    def summary(self) -> str:
        return self.totals().summary()

    def totals(self) -> ScoreTotals:
        weights = np.ones(len(self)) if self.weights is None else self.weights
        columns = {k: getattr(self, k) for k in _SUMMED} | {"weight": np.ones(len(self))}
        columns["certainty"] = 0.5 + np.abs(self.mastery - 0.5)
        if self.skills is not None:
            columns["skill_certainty"] = 0.5 + np.abs(self.skills - 0.5)
        sums = {
            k: np.einsum("r,r...->...", weights, x) for k, x in columns.items() if x is not None
        }
        return ScoreTotals(self.about, len(self), sums)


def _distinct(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give an example of each distinct row, and each row's place among them."""
    if rows.dtype == bool:
        position = distinct_rows(row_words(rows))[1]
    else:
        keys = (rows + 1) @ (2**20) ** np.arange(rows.shape[1])
        position = np.unique(keys, return_inverse=True)[1]
    examples = np.empty(position.max(initial=-1) + 1, np.intp)
    examples[position] = np.arange(len(position))
    return examples, position


def _texts(rows: np.ndarray, members: np.ndarray, names: Items, position: np.ndarray) -> pa.Array:
    """Join the names of each distinct row's members, and give each learner their row's text."""
    import pyarrow as pa
    import pyarrow.compute as pc

    starts = np.searchsorted(rows, np.arange(position.max(initial=-1) + 2)).astype(np.int32)
    lists = pa.ListArray.from_arrays(starts, pa.array(map(_field, names)).take(members))
    texts = pc.binary_join(lists, ";").dictionary_encode()
    return pa.DictionaryArray.from_arrays(texts.indices.take(position), texts.dictionary)


def _field(name: object) -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=";").writerow([name])
    return text.getvalue()[:-2]
