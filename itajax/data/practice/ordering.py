"""From some learners' rows to their attempts: in order, and each attempt once."""

from typing import NamedTuple

import numpy as np

from itajax.data.log_rows import LogRows, Numbered
from itajax.data.options import REVERSED
from itajax.data.practice.pieces import taken
from itajax.data.practice.skills import SkillNames
from itajax.data.schema import order
from itajax.data.schema.doubts import Doubt, Readings
from itajax.data.schema.head import ROWS_TO_TELL
from itajax.data.sorting import changes, place_in_group, stable_order
from itajax.display import counted, quoted
from itajax.errors import InputError

_MERGE: Readings = {"such rows are one attempt at several skills": {"skill_rows": "merge"}}
_SEPARATE: Readings = {"each row is an attempt of its own": {"skill_rows": "separate"}}
# Rows in no order step back half of the time, and those with the newest first nearly always.
_BACKWARD_SHARE = 0.9


class _Echoes(NamedTuple):
    """Rows that are no attempts of their own, by their places, and those of their attempts"""

    places: np.ndarray
    attempts: np.ndarray


class Ordering:
    """The `value` of the rows that it takes is 1 for a right answer and 0 for a wrong one."""

    def __init__(self, log: LogRows, skills: SkillNames) -> None:
        self._log = log
        self._options = log.schema.options
        self._origin = log.table.origin
        self._skills = skills
        self._n_merged = 0
        self._n_dropped = 0
        self._n_tied = 0
        # Pairs of rows in the table: one that repeats an attempt, and that attempt's own
        self.echoes: list[np.ndarray] = []

    def attempts(self, rows: Numbered) -> Numbered:
        rows = taken(rows, self._sorted(rows))
        if self._log.schema.names_only_skills and rows.times:
            rows = self._as_one_item(rows)
        if rows.skill is not None and self._options.skill_rows != "separate":
            rows = self._merged(rows, rows.skill)
        if rows.times:
            rows = self._without_duplicates(rows)
            self._check_ties(rows)
        return rows

    def notes(self) -> list[str]:
        notes = [f"Their order is {order.in_words(self._log.schema)}."]
        if self._n_tied and not order.of_rows(self._options):
            notes.append(f"That leaves {counted(self._n_tied, 'tie')}, settled by the rows' order.")
        if self._n_merged:
            notes.append(
                f"Merged {counted(self._n_merged, 'row')} that gave an attempt a further skill."
            )
        if self._n_dropped:
            notes.append(f"Left out {counted(self._n_dropped, 'duplicate row')}.")
        return notes

    def _sorted(self, rows: Numbered) -> np.ndarray:
        places = np.arange(len(rows.person))[:: -1 if REVERSED in self._options.order else 1]
        places = places[stable_order(rows.person[places])]
        times = [time[places] for time in rows.times]
        is_step = ~changes(rows.person[places])[1:]
        if any((is_step & (time[1:] < time[:-1])).any() for time in times):
            places = places[np.lexsort([*reversed(times), rows.person[places]])]
        return places

    def _as_one_item(self, rows: Numbered) -> Numbered:
        """Without items, only their time and their answer say that rows may be one attempt."""
        one_item = np.zeros_like(rows.item)
        if self._options.skill_rows == "merge":
            return rows._replace(item=one_item, skill=rows.item)
        if self._options.skill_rows is None:
            moment = changes(rows.person, *rows.times)
            places, is_first = _rows_of_attempts(moment, one_item, rows.item)
            if len(places) and not len(_clashes(rows, places, is_first)):
                raise Doubt(
                    f"{self._who(rows, places[0])} and another skill at the same time, and all "
                    "such rows have the same answer.",
                    _MERGE | _SEPARATE,
                )
        return rows

    def _merged(self, rows: Numbered, skill: np.ndarray) -> Numbered:
        """Join the rows that differ only in their skill, and have one time or else are adjacent."""
        some_skill = np.zeros(rows.item.max() + 1, skill.dtype)
        some_skill[rows.item] = skill
        if np.array_equal(some_skill[rows.item], skill):
            return rows
        is_anywhere = not rows.times and self._options.skill_rows == "merge"
        moment = changes(rows.person, *(rows.times or ([] if is_anywhere else [rows.item])))
        places, is_first = _rows_of_attempts(moment, rows.item, skill)
        if len(clashes := _clashes(rows, places, is_first)):
            text = f"{self._who(rows, clashes[0])} rightly for one skill and wrongly for another."
            raise InputError(text) if self._options.skill_rows else Doubt(text, _MERGE | _SEPARATE)
        if len(places):
            attempts = np.minimum.reduceat(places, np.flatnonzero(is_first))
            skill[attempts] = self._skills.of_groups(skill[places], is_first)
            own = attempts[is_first.cumsum() - 1]
            self._n_merged += len(places) - len(attempts)
            rows = self._without(rows, _Echoes(places[places != own], own[places != own]))
        if not rows.times and not self._options.skill_rows:
            self._check_scattered_rows(rows)
        return rows

    def _check_scattered_rows(self, rows: Numbered) -> None:
        """A log that is sorted by skill has an attempt's rows far apart, with equal answers."""
        assert rows.skill is not None
        places, is_first = _rows_of_attempts(changes(rows.person), rows.item, rows.skill)
        if np.count_nonzero(~is_first) >= ROWS_TO_TELL and not len(
            _clashes(rows, places, is_first)
        ):
            raise Doubt(
                f"{self._who(rows, places[~is_first][0])} under several skills, and all such "
                "rows have the same answer.",
                _MERGE | _SEPARATE,
            )

    def _without_duplicates(self, rows: Numbered) -> Numbered:
        is_new = changes(rows.person, *rows.times)
        if is_new.all() or self._options.duplicates == "keep":
            return rows
        tied = np.flatnonzero(~is_new | ~np.roll(is_new, -1))
        columns = [is_new.cumsum(), rows.item, rows.value]
        columns += [] if rows.skill is None else [rows.skill]
        keys = [column[tied] for column in columns]
        places = tied[np.lexsort(keys)]
        is_first = changes(*(column[places] for column in columns))
        echoes = _Echoes(places[~is_first], places[is_first][is_first.cumsum() - 1][~is_first])
        if self._options.duplicates == "drop":
            self._n_dropped += len(echoes.places)
            return self._without(rows, echoes)
        # Under a coarse clock most ties are different attempts, and so the equal ones may be.
        if 2 * len(echoes.places) > np.count_nonzero(~is_new):
            readings: Readings = {"such rows are duplicates": {"duplicates": "drop"}}
            readings["each is an attempt"] = {"duplicates": "keep"}
            who = self._who(rows, echoes.places[0])
            raise Doubt(f"{who} twice at the same time, with the same answer.", readings)
        return rows

    def _check_ties(self, rows: Numbered) -> None:
        is_new = changes(rows.person, *rows.times)
        ties = np.flatnonzero(~is_new)
        self._n_tied += len(ties)
        if not len(ties) or order.of_rows(self._options):
            return
        steps = np.diff(rows.row)[(is_new & ~changes(rows.person))[1:]]
        if np.count_nonzero(steps < 0) > _BACKWARD_SHARE * len(steps):
            attempts = f"{quoted(self._log.ids[rows.person[ties[0]]].as_py())} made two attempts"
            raise order.doubt_about_ties(
                self._origin, attempts, self._log.schema, is_newest_first=True, others={}
            )

    def _without(self, rows: Numbered, echoes: _Echoes) -> Numbered:
        self.echoes.append(rows.row[np.array(echoes)])
        is_kept = np.ones(len(rows.row), bool)
        is_kept[echoes.places] = False
        return taken(rows, is_kept)

    def _who(self, rows: Numbered, place: int) -> str:
        who = quoted(self._log.ids[rows.person[place]].as_py())
        return f"{self._origin}: {who} answered {quoted(self._log.items[rows.item[place]])}"


def _rows_of_attempts(
    moment: np.ndarray, item: np.ndarray, skill: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Among one moment's rows for an item, the n-th of each skill belongs to the n-th attempt.

    Give the rows of the items that have several skills there, with a flag at each attempt's first.
    """
    key = moment.cumsum() * (int(item.max()) + 1) + item
    places = stable_order(key)
    is_new = changes(key[places])
    group = is_new.cumsum() - 1
    is_mixed = np.bincount(group, changes(skill[places]) & ~is_new) > 0
    places = places[is_mixed[group]]
    places = places[np.lexsort([skill[places], key[places]])]
    turn = place_in_group(changes(key[places], skill[places]))
    by_attempt = np.lexsort([turn, key[places]])
    return places[by_attempt], changes(key[places[by_attempt]], turn[by_attempt])


def _clashes(rows: Numbered, places: np.ndarray, is_first: np.ndarray) -> np.ndarray:
    return places[changes(rows.value[places]) & ~is_first]
