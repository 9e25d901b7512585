"""Each learner's present mastery of each skill, in long form."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time
from functools import cached_property
from numbers import Real
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from itajax.data.items import as_names
from itajax.data.practice.clocks import ClockKind, check_kinds, ticks_per_second
from itajax.data.practice.skills import named_skill
from itajax.data.responses import as_numpy
from itajax.data.schema.names import find
from itajax.display import Columns, Plain, Tabular, listing, paragraph, quoted
from itajax.errors import InputError, TooLarge, option
from itajax.models.tracing import advice, stored
from itajax.models.tracing.core import TracingCore
from itajax.models.tracing.following import at_present
from itajax.models.tracing.logs import places_of
from itajax.models.tracing.state import Pairs, State, pair_keys
from itajax.models.tracing.stepping import stepped
from itajax.models.tracing.totals import TracingTotals
from itajax.output import FilePath
from itajax.structures.quasi_order import direction_in_words
from itajax.structures.structure import SurmiseRelation

# In the unit of the log's times, or as a date
Moment = float | date | np.datetime64

_PAIRS_AT_ONCE = 2**19
MAX_PAIRS = 200_000_000  # In memory, at 40 bytes each


class Settings(NamedTuple):
    """These change the table of the scores, and never the state."""

    relation: SurmiseRelation | None
    threshold: float = advice.THRESHOLD
    now: float | None = None
    every_skill: bool = False

    def notes(self, model: TracingCore) -> list[str]:
        """Say one pair in words, so that a relation that was read backwards shows."""
        if (relation := self.relation) is None:
            return []
        notes = [direction_in_words(pair, "the relation") for pair in relation.covering_pairs[:1]]
        known = model.vocabulary.skill_numbers
        if unknown := [name for name in relation.items if name not in known]:
            notes.append(
                f"The relation names {listing(unknown)}, which the fit did not meet. The advice "
                "ignores such a skill until a learner begins it."
            )
        return notes


def checked_threshold(threshold: float) -> float:
    if not isinstance(threshold, Real) or not 0 < float(threshold) <= 1:
        raise InputError(f"{option('threshold')} must be above 0, and 1 at most.")
    return float(threshold)


class _Rows(NamedTuple):
    learner: np.ndarray
    skill: np.ndarray
    mastery: np.ndarray
    p_right: np.ndarray
    n_attempts: np.ndarray
    n_right: np.ndarray
    recommended: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class TracingScores(Tabular):
    """A row for each skill that a learner has practised, or is recommended to.

    `mastery` is the chance that they master it now, and `p_right` that they solve a typical item of
    it next. `recommended` ranks up to three skills from 1, and is 0 for the others.
    """

    model: TracingCore
    state: State
    settings: Settings

    @property
    def ids(self) -> np.ndarray:
        """The learners, sorted."""
        return as_numpy(self.state.ids)

    @cached_property
    def skills(self) -> list[str]:
        """The model's, and after them new ones."""
        known = self.model.vocabulary.skill_numbers
        of_relation = self.settings.relation.items if self.settings.relation else ()
        new = [*self.state.new_skills, *(str(x) for x in of_relation if x not in known)]
        return [*self.model.skills, *dict.fromkeys(new)]

    @property
    def log_likelihood(self) -> np.ndarray:
        """For each learner, of all their answers so far."""
        return self.state.log_likelihood(self.model.population)

    @cached_property
    def _posterior(self) -> np.ndarray:
        log_joint = self.state.learners.evidence + self.model.population.log_weights[None]
        return np.exp(log_joint - self.log_likelihood[:, None])

    @property
    def ability(self) -> np.ndarray:
        """For each learner: how much they knew, and how readily they learn and retain."""
        return self._posterior @ self.model.population.nodes

    @property
    def ability_se(self) -> np.ndarray:
        offsets = self.model.population.nodes[None] - self.ability[:, None]
        return np.sqrt(np.sum(self._posterior * offsets**2, axis=1))

    @cached_property
    def rows(self) -> _Rows:
        """The table as arrays, with numbers that count in `ids` and in `skills`."""
        settings = self.settings
        pairs = self.state.pairs
        prerequisites = None
        further = np.arange(len(self.skills) * settings.every_skill)
        if settings.relation is not None and settings.relation.items:
            prerequisites = advice.Prerequisites.of(settings.relation, self.skills)
            further = np.union1d(further, prerequisites.skills[: prerequisites.n_in_relation])
        n_learners = len(self.state.ids)
        if settings.every_skill and n_learners * len(further) > MAX_PAIRS:
            raise TooLarge(
                f"Every skill for every learner would be over {MAX_PAIRS:,} rows. Leave out "
                f"{option('every_skill')}, or score fewer learners at a time."
            )
        step = max(1, _PAIRS_AT_ONCE // (len(further) + 1 + len(pairs.learner) // n_learners))
        parts = []
        for first in range(0, n_learners, step):
            own = pairs.taken(slice(*pairs.learner.searchsorted([first, first + step])))
            if len(further):
                learners = np.arange(first, min(first + step, n_learners))
                own = own.at(np.union1d(own.keys, pair_keys(learners[:, None], further[None])))[0]
            parts.append(self._rows_of(own, prerequisites))
        return (
            parts[0]
            if len(parts) == 1
            else _Rows._make(map(np.concatenate, zip(*parts, strict=True)))
        )

    def in_parts(self) -> Iterator[TracingScores]:
        """Split the learners, so that each part's table is of a moderate size."""
        n_learners = len(self.state.ids)
        step = (
            max(1, _PAIRS_AT_ONCE // len(self.skills)) if self.settings.every_skill else n_learners
        )
        if step >= n_learners:
            yield self
            return
        for first in range(0, n_learners, step):
            yield replace(
                self, state=self.state.taken(np.arange(first, min(first + step, n_learners)))
            )

    def _rows_of(self, pairs: Pairs, prerequisites: advice.Prerequisites | None) -> _Rows:
        model = self.model
        mastery, p_right = map(
            np.asarray, at_present(model, self.state, pairs, None, self.settings.now)
        )
        is_lacking = mastery < self.settings.threshold
        may_be_next = pairs.n_attempts > 0
        if prerequisites is not None:
            may_be_next |= np.isin(pairs.skill, prerequisites.skills[: prerequisites.n_in_relation])
            # A name that neither the model nor the learner has met may be a slip of the pen.
            is_lacking &= (pairs.skill < len(model.skills)) | (pairs.n_attempts > 0)
            may_be_next &= prerequisites.are_met(pairs, is_lacking)
        worth = (1 - mastery) * model.learning.take(pairs.skill, mode="clip")
        recommended = advice.ranks(pairs, is_lacking & may_be_next, worth, self._order_of_skills)
        rows = _Rows(
            pairs.learner,
            pairs.skill,
            mastery,
            p_right,
            pairs.n_attempts,
            pairs.n_right,
            recommended,
        )
        is_shown = self.settings.every_skill | (pairs.n_attempts > 0) | (recommended > 0)
        return rows if is_shown.all() else _Rows._make(column[is_shown] for column in rows)

    @cached_property
    def _order_of_skills(self) -> np.ndarray:
        """The model's are in its order, and new ones by name."""
        n_known = len(self.model.skills)
        return np.append(
            np.arange(n_known), n_known + np.argsort(np.argsort(self.skills[n_known:]))
        ).astype(int)

    def to_arrow(self, columns: Iterable[str] | str | None = None) -> pa.Table:
        """Give the table that `itajax score` writes.

        `columns` chooses some, by names that may hold wildcards. The learner and the skill stay.
        """
        rows = self.rows
        values = {name: getattr(rows, name) for name in _Rows._fields[2:]}
        if len(self.model.population.nodes) > 1:
            values["ability"] = self.ability[rows.learner]
            values["ability_se"] = self.ability_se[rows.learner]
        keys = {"learner": self.state.ids.take(rows.learner)}
        for name, column in self.state.carried.items():
            keys[f"id_{name}" if name in (*values, "learner", "skill") else name] = column.take(
                rows.learner
            )
        keys["skill"] = pa.array(self.skills, pa.string()).take(rows.skill)
        names = list(values)
        if asked := [name for name in as_names(columns) if name not in keys]:
            names = [names[index] for index in find(asked, names, "The scores")]
        return pa.table(keys | {name: values[name] for name in names})

    def table(self) -> Columns:
        table = self.to_arrow()
        return {name: as_numpy(table[name]) for name in table.schema.names}

    @cached_property
    def totals(self) -> TracingTotals:
        rows = self.rows
        is_started = rows.n_attempts > 0
        counts = {
            "learners": is_started,
            "attempts": rows.n_attempts,
            "right": rows.n_right,
            "mastered": is_started & (rows.mastery >= self.settings.threshold),
            "recommended": rows.recommended > 0,
        }
        sums = {k: np.bincount(rows.skill, x, len(self.skills)) for k, x in counts.items()}
        return TracingTotals.of(self.skills, len(self.model.skills), len(self.state.ids), sums)

    def summary(self) -> str:
        return "\n".join([self.totals.summary(), *map(paragraph, self.settings.notes(self.model))])

    def to_dict(self) -> Plain:
        return self.totals.to_dict()

    def save(self, path: FilePath) -> None:
        """Write all that is needed to go on, as Parquet. `model.load_scores` reads it."""
        with stored.writing(self.model, path) as add:
            add(self.state)

    def to_json(self) -> str:
        """Give the same as text, for a service's store. `model.scores_from_json` reads it."""
        return stored.to_json(self.model, self.state)

    def of(self, learner: object) -> TracingScores:
        """Give one learner's scores."""
        (row,) = places_of(pa.array([str(learner)]), self.state.ids, "keep")
        if row < 0:
            raise InputError(f"There is no learner {quoted(learner)}. See `model.new_learner`.")
        return replace(self, state=self.state.taken(np.array([row])))

    def without(self, learners: Iterable[object]) -> TracingScores:
        """Drop some learners: to erase them, or to score their whole logs again."""
        is_kept = places_of(self.state.ids, pa.array(as_names(learners), pa.string()), "keep") < 0
        if not is_kept.any():
            raise InputError("That would leave no learner.")
        return replace(self, state=self.state.taken(np.flatnonzero(is_kept)))

    def _attempt(
        self, item: object | None, skill: object | Iterable[object] | None
    ) -> tuple[np.ndarray, np.ndarray, State]:
        """Number one item and its skill, which the state then knows."""
        vocabulary = self.model.vocabulary
        name = named_skill(skill)
        if item is not None and (not name or vocabulary.settles_skill_of(str(item))):
            name = vocabulary.skill_of(str(item))
        if not name:
            raise InputError("Name the item, its skill or both.")
        new = {x: len(vocabulary.skills) + k for k, x in enumerate(self.state.new_skills)}
        number = vocabulary.number_skills([name], new)
        items = (
            np.array([len(vocabulary.items)])
            if item is None
            else vocabulary.number_items([str(item)])
        )
        return items, number, self.state._replace(new_skills=tuple(new))

    def p_right_on(self, item: object | None, skill: object | None = None) -> np.ndarray:
        """Give each learner's chance of solving this item, if it came next."""
        items, number, state = self._attempt(item, skill)
        pairs = state.pairs.at(pair_keys(np.arange(len(state.ids)), number))[0]
        prediction = at_present(
            self.model, state, pairs, items.repeat(len(state.ids)), self.settings.now
        )
        return np.asarray(prediction.p_right)

    def after(
        self,
        item: object | None,
        correct: bool | int,
        *,
        skill: object | None = None,
        time: Moment | None = None,
    ) -> TracingScores:
        """Give one learner's scores after one more attempt.

        Args:
            item: Its name, or None if only the skill is known.
            correct: 1 or True for a right answer, and 0 or False for a wrong one.
            skill: One name or several. By default the item's skill in the model.
            time: A date, or seconds since 1970. It is needed if the model forgets by time.
        """
        if len(self.state.ids) != 1:
            raise InputError("An attempt is one learner's. Choose them with `scores.of(learner)`.")
        if not isinstance(correct, Real | np.bool_) or correct not in (0, 1):
            raise InputError(f"An answer must be 1 or 0, or True or False, not {correct!r}.")
        if time is None and self.model.needs_times:
            raise InputError("This model forgets by the time that has passed, so pass time= too.")
        items, number, state = self._attempt(item, skill)
        seconds = None if time is None else in_seconds("time", time, self.model.background.clock)
        later = stepped(self.model, state, items.item(), number.item(), bool(correct), seconds)
        return TracingScores(self.model, later, self.settings)


def in_seconds(name: str, moment: Moment, of_fit: ClockKind | None) -> float:
    """A date without a zone is in UTC, as in a log."""
    seconds = np.nan
    kind: ClockKind = "dates"
    if isinstance(moment, np.datetime64):
        seconds = float((moment - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
    elif isinstance(moment, date) and moment == moment:  # NaT differs from itself.
        whole = moment if isinstance(moment, datetime) else datetime.combine(moment, time())
        seconds = whole.replace(tzinfo=whole.tzinfo or UTC).timestamp()
    elif isinstance(moment, Real):
        ticks = ticks_per_second(float(moment))
        seconds = float(moment) / (ticks or 1)
        kind = "epoch" if ticks else "numbers"
    if not np.isfinite(seconds):
        raise InputError(f"{option(name)} must be a date or a number, not {moment!r}.")
    check_kinds(of_fit, kind)
    return seconds
