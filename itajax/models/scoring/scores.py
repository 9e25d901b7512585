"""What a model says about each learner."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from functools import cached_property, partial
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from itajax.data.cells import MISSING
from itajax.data.items import Items, as_names
from itajax.data.responses import as_numpy
from itajax.data.schema.names import find
from itajax.display import Summarised
from itajax.models.scoring.name_lists import Kinds, flags_as_text, places_as_text, places_as_tuples
from itajax.models.scoring.totals import Scored, ScoreTotals

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

# Names of columns, which may hold the wildcards * and ?
ColumnNames = str | Iterable[str] | None

# Fewer answers than this are few, unless they cover half of the items or the state is settled:
# that is, unless this share of the single diagnoses is expected to be right.
FEW_ANSWERS = 10
SETTLED = 0.95
_SUMMED = (
    *("probability", "log_likelihood", "mastery", "readiness", "outer_fringe", "few_answers"),
    *("skills", "skills_ready", "profile_probability", "guessing"),
)
_PLAIN_COLUMNS = (
    *("state", "probability", "inner_fringe", "outer_fringe", "entropy", "log_likelihood"),
    *("ability", "ability_se", "person_fit", "n_answers", "few_answers", "learn_next"),
    *("profile", "profile_probability", "next_skills", "guessing"),
)


@dataclass(frozen=True, eq=False, repr=False)
class Scores(Summarised):
    """A row for each learner, in the data's order. Columns follow the model's items."""

    about: Scored
    ids: np.ndarray | pa.Array | None
    codes: np.ndarray  # The answers: 0 for wrong, 1 for right and 2 for missing
    weights: np.ndarray | None
    carried: pa.Table | None  # The columns that `carry` named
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
    # If the model allows for guessers: the chance that this learner answered at random. All other
    # fields but the log-likelihood take the answers as earnest.
    guessing: np.ndarray | None = None
    skills: np.ndarray | None = None  # Under a skill map: the probability of each skill
    skills_ready: np.ndarray | None = None  # The probability that it can be learnt next
    profile: np.ndarray | None = None  # The skills of the likeliest profile
    profile_probability: np.ndarray | None = None
    next_skills: np.ndarray | None = None  # What can be learnt next in that profile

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
        are_few = self.n_answers < min(FEW_ANSWERS, len(self.items) / 2)
        if not are_few.any():
            return are_few
        # A few well-chosen answers can settle a state.
        return are_few & ((self.accuracy < SETTLED) | (self.n_answers < 2))

    @cached_property
    def recommended(self) -> np.ndarray:
        """`learn_next` as rows of positions, filled up with -1."""
        return self.about.recommended(self)

    @cached_property
    def learn_next(self) -> np.ndarray:
        """For each learner a tuple of up to three items, or skills, the best first."""
        return places_as_tuples(self.recommended, self.about.topics)

    @property
    def readiness(self) -> np.ndarray:
        """`ready` if the model gives it, or else the outer fringe of the likeliest state."""
        return self.outer_fringe if self.ready is None else self.ready

    @classmethod
    def joined(cls, parts: Iterable[Scores], n_rows: int | None) -> Scores:
        """Knowing the most rows saves growing the arrays and turning them round."""
        parts = iter(parts)
        first = next(parts)
        arrays = {field.name: getattr(first, field.name) for field in fields(cls)}
        columns = {
            name: np.empty((n_rows or 0, *array.shape[1:]), array.dtype, "F" if n_rows else "C")
            for name, array in arrays.items()
            if name != "ids" and isinstance(array, np.ndarray)
        }
        ids = []
        carried = []
        end = 0
        for part in chain([first], parts):
            ids.append(part.ids)
            carried.append(part.carried)
            end += len(part)
            for name, column in columns.items():
                # Growing in place never holds the scores twice, as joining them at the end would.
                if end > len(column):
                    column.resize((end, *column.shape[1:]), refcheck=False)
                column[end - len(part) : end] = getattr(part, name)
        arrays |= {name: column[:end] for name, column in columns.items()}
        if first.ids is not None:
            arrays["ids"] = np.concatenate(list(map(as_numpy, ids)))
        if first.carried is not None:
            import pyarrow as pa

            arrays["carried"] = pa.concat_tables(map(pa.table, carried))
        return cls(**arrays)

    def __len__(self) -> int:
        return len(self.state)

    def to_arrow(self, columns: ColumnNames = None) -> pa.Table:
        """Give the table that `itajax score` writes. Sets of items are names joined by ";".

        `columns` chooses some, by names that may hold the wildcards * and ?. The ID always stays.
        """
        import pyarrow as pa

        getters = self._column_getters()
        users_own = {} if self.id_name is None else {self.id_name: self.ids}
        if self.carried is not None:
            users_own |= zip(self.carried.schema.names, self.carried.columns, strict=True)
        names = list(getters)
        if asked := as_names(columns):
            asked = [name for name in asked if name in getters or name not in ("row", *users_own)]
            names = [names[index] for index in find(asked, names, "The scores")]
        renamed = {f"id_{name}" if name in getters else name: x for name, x in users_own.items()}
        return pa.table(renamed | {name: getters[name]() for name in names})

    def _column_getters(self) -> dict[str, Callable[[], np.ndarray | pa.Array]]:
        """A column is worked out only if somebody asks for it."""
        getters: dict[str, Callable[[], np.ndarray | pa.Array]] = {
            name: partial(self._column, name)
            for name in _PLAIN_COLUMNS
            if name in ("person_fit", "learn_next") or getattr(self, name) is not None
        }
        for kind, names, chances in (
            ("skill", self.about.topics, self.skills),
            ("ready", self.about.topics, self.skills_ready),
            ("mastery", self.items, self.mastery),
            ("ready", self.items, self.ready),
        ):
            if chances is not None:
                for name, column in zip(names, chances.T, strict=True):
                    getters[f"{kind}_{name}"] = partial(np.asarray, column)
        return getters

    def _column(self, name: str) -> np.ndarray | pa.Array:
        if name == "learn_next":
            return places_as_text(self.recommended, self.about.topics)
        values = getattr(self, name)
        if values.ndim == 1:
            return values
        if name in ("profile", "next_skills"):
            return flags_as_text(values, self.about.topics, self._kinds_of_profile)
        return flags_as_text(values, self.items, self._kinds_of_state)

    @cached_property
    def _kinds_of_state(self) -> Kinds:
        return Kinds.of_flags(self.state)

    @cached_property
    def _kinds_of_profile(self) -> Kinds:
        return Kinds.of_flags(np.asarray(self.profile))

    def to_frame(self, columns: ColumnNames = None) -> pd.DataFrame:
        return self.to_arrow(columns).to_pandas()

    def summary(self) -> str:
        return self.totals().summary()

    def totals(self) -> ScoreTotals:
        weights = np.ones(len(self)) if self.weights is None else self.weights
        columns = {name: getattr(self, name) for name in _SUMMED}
        columns["weight"] = np.ones(len(self))
        columns["certainty"] = 0.5 + np.abs(self.mastery - 0.5)
        if self.skills is not None:
            columns["skill_certainty"] = 0.5 + np.abs(self.skills - 0.5)
        sums = {
            name: np.einsum("r,r...->...", weights, column)
            for name, column in columns.items()
            if column is not None
        }
        return ScoreTotals(self.about, len(self), sums)
