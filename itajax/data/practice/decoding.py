"""From a table and the user's options to attempts, or to a question."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from itajax.data.cells import MISSING, RIGHT
from itajax.data.log_codes import LogCodes, count_values
from itajax.data.log_rows import LogRows, Numbered
from itajax.data.options import Options
from itajax.data.practice.clocks import ClockKind, ticks_per_second
from itajax.data.practice.ordering import Ordering
from itajax.data.practice.pieces import Piece, by_learners, taken
from itajax.data.practice.skills import JOINER, SkillNames
from itajax.data.schema import shape
from itajax.data.schema.doubts import Doubt
from itajax.data.schema.questions import question
from itajax.data.schema.roles import Schema
from itajax.data.sorting import changes
from itajax.data.tabular import Beginning, Tabular
from itajax.display import counted, listing, quoted
from itajax.errors import InputError, TooLarge
from itajax.runtime import progress
from itajax.runtime.spool import Spool

MAX_ROWS = 1_000_000_000
MAX_ITEMS = 500_000
MAX_SKILLS = 100_000
MAX_ATTEMPTS_OF_LEARNER = 1_000_000
_ROWS_IN_MEMORY = 2**24  # At up to 25 bytes each. A larger log waits in a temporary file.


@dataclass(frozen=True)
class DecodedLog:
    pieces: Sequence[Piece] | Spool[Piece]
    ids: pa.Array
    id_name: str
    items: Sequence[str] | None
    skills: Sequence[str]
    n_rows: int
    n_attempts: int
    clock: ClockKind | None = None  # If the log has times
    has_skills: bool = True  # If not, each item stands for a skill of its own.
    skill_map: Mapping[str, str] | None = None  # If the skills came from one
    id_case: str | None = None
    keeps_duplicates: bool = False
    carried: pa.Table | None = None  # A row for each learner
    # Pairs of rows: one that repeats an attempt, and that attempt's own
    echoes: Sequence[np.ndarray] = ()
    notes: tuple[str, ...] = ()
    full_marks: Mapping[str, float] = field(default_factory=dict)
    are_answers_presumed: bool = True  # Whether no option said which cells are right
    files: tuple[Path, ...] = ()


def decoded(table: Tabular, options: Options, skill_map: Mapping[str, str] | None) -> DecodedLog:
    if not len(table.head()) and table.has_header:  # A night without attempts
        return DecodedLog(
            [], pa.array([], pa.string()), "learner", None, [], 0, 0, files=table.files
        )
    try:
        return _Decoder(table, shape.schema_of(table, options), skill_map).log()
    except Doubt as doubt:
        with progress.muted():
            trial = partial(tried, Beginning(table), skill_map)
            raise question(doubt, options, trial, table.call) from None


def tried(table: Tabular, skill_map: Mapping[str, str] | None, options: Options) -> Schema:
    schema = shape.schema_of(table, options)
    _Decoder(table, schema, skill_map).log()
    return schema


class _Decoder:
    def __init__(self, table: Tabular, schema: Schema, skill_map: Mapping[str, str] | None) -> None:
        self._table = table
        self._schema = schema
        self._skill_map = skill_map
        self._log = LogRows(table, schema, MAX_ROWS, MAX_ITEMS)
        self._value_counts = Counter[int]()
        self._latest_time = 0.0
        self._n_attempts = 0
        self._n_unanswered = 0
        self._n_unmapped = 0
        if skill_map is not None and schema.names_only_skills:
            raise InputError(f"{table.origin} has no column of items, which a skill map needs.")

    def log(self) -> DecodedLog:
        log = self._log
        schema = self._schema
        raw_pieces = by_learners(self._batches(), lambda rows: rows.person)
        codes = LogCodes(log, self._value_counts) if schema.judges_values_last else None
        ordering = Ordering(log, own_skills := SkillNames(log.skills or log.items))
        skills = own_skills if self._skill_map is None else SkillNames([])
        skill_of_item = self._mapped(skills)
        is_small = log.n_rows <= _ROWS_IN_MEMORY
        pieces: list[Piece] | Spool[Piece] = [] if is_small else Spool()
        for raw in raw_pieces:
            if len((rows := self._answered(raw, codes, skill_of_item)).row):
                pieces.append(self._piece(ordering.attempts(rows), skill_of_item))
            progress.report("Ordering", (self._n_attempts + self._n_unanswered) / log.n_rows)
        progress.report("Ordering", 1)
        self._check_size(skills)
        coding = codes.coding if codes else schema.coding
        notes = [
            self._columns_note(),
            *ordering.notes(),
            *self._skipped_notes(skills),
            *log.notes(),
        ]
        return DecodedLog(
            pieces,
            log.ids,
            schema.names[schema.all("id")[0]],
            None if schema.names_only_skills else log.items,
            skills.names,
            log.n_rows,
            self._n_attempts,
            clock=self._clock()[0],
            has_skills=bool(log.skills) or schema.names_only_skills or self._skill_map is not None,
            skill_map=self._skill_map,
            id_case=schema.options.id_case,
            keeps_duplicates=schema.options.duplicates == "keep",
            carried=log.carried,
            echoes=ordering.echoes,
            notes=(*self._table.notes, " ".join(notes), *coding.notes(log.items)),
            full_marks=coding.full_marks_of(log.items),
            are_answers_presumed=not (coding.is_by_item or schema.options.right),
            files=self._table.files,
        )

    def _batches(self) -> Iterator[Numbered]:
        for rows in self._log.batches():
            if self._schema.judges_values_last:
                count_values(rows.item, rows.value, self._value_counts)
            if (clock := self._schema.clock) is not None:
                self._latest_time = max(self._latest_time, float(rows.times[clock].max()))
            yield rows

    def _mapped(self, skills: SkillNames) -> np.ndarray | None:
        """Give each item's skill under the map, or -1."""
        if (skill_map := self._skill_map) is None:
            return None
        items = self._log.items
        return np.array(
            [skills.number(skill_map[x]) if x in skill_map else -1 for x in items], "i4"
        )

    def _answered(
        self, rows: Numbered, codes: LogCodes | None, skill_of_item: np.ndarray | None
    ) -> Numbered:
        """Keep the rows with an answer and a skill, and let their values be their codes."""
        if codes:
            code = codes.of(rows.item, rows.value)
        else:
            book = self._schema.coding.general
            code = np.array(list(map(book.of_text, self._log.values)), np.uint8)[rows.value]
        is_kept = code != MISSING
        self._n_unanswered += int(np.count_nonzero(~is_kept))
        if skill_of_item is not None:
            is_unmapped = is_kept & (skill_of_item[rows.item] < 0)
            if is_unmapped.any() and not self._schema.options.skip_blank_skills:
                names = listing(self._log.items[k] for k in np.unique(rows.item[is_unmapped]))
                readings = {"those items are to be left out": {"skip_blank_skills": True}}
                raise Doubt(f"{self._table.origin}: the map has no skill for {names}.", readings)
            self._n_unmapped += int(np.count_nonzero(is_unmapped))
            is_kept &= ~is_unmapped
        rows = rows._replace(value=code)
        return rows if is_kept.all() else taken(rows, is_kept)

    def _piece(self, rows: Numbered, skill_of_item: np.ndarray | None) -> Piece:
        starts = np.flatnonzero(changes(rows.person))
        sizes = np.diff(starts, append=len(rows.person))
        if sizes.max() > MAX_ATTEMPTS_OF_LEARNER:
            who = self._log.ids[rows.person[starts[sizes.argmax()]]].as_py()
            raise TooLarge(
                f"{self._table.origin}: {quoted(who)} has {sizes.max():,} attempts, but a learner "
                f"may have {MAX_ATTEMPTS_OF_LEARNER:,} in one log. If this ID stands for all "
                "guests, leave it out with ignore_rows."
            )
        self._n_attempts += len(rows.row)
        skill = rows.item if rows.skill is None else rows.skill
        skill = skill if skill_of_item is None else skill_of_item[rows.item]
        return Piece(rows.person, rows.item, skill, rows.value == RIGHT, self._time(rows), rows.row)

    def _clock(self) -> tuple[ClockKind | None, float]:
        """Also give its ticks per second. Numbers that are no time since 1970 keep their unit."""
        if self._schema.clock is None:
            return None, 1
        if self._schema.has_dates:
            return "dates", 1e9
        ticks = ticks_per_second(self._latest_time)
        return ("epoch", ticks) if ticks else ("numbers", 1)

    def _time(self, rows: Numbered) -> np.ndarray | None:
        if self._schema.clock is None:
            return None
        times = rows.times[self._schema.clock]
        kind, ticks = self._clock()
        if kind == "epoch" and ticks_per_second(times.min()) not in (None, ticks):
            raise InputError(
                f"{self._table.origin} has times in different units, such as {times.min():.0f} "
                f"and {self._latest_time:.0f}. Convert them all to seconds."
            )
        return times / ticks

    def _check_size(self, skills: SkillNames) -> None:
        if len(skills.names) > MAX_SKILLS:
            raise TooLarge(
                f"{self._table.origin} has {len(skills.names):,} skills, but tracing takes at most "
                f"{MAX_SKILLS:,}. If these are items, give their skills in a column or a map."
            )

    def _columns_note(self) -> str:
        schema = self._schema
        nouns = {"id": "learners", "items": "skills" if schema.names_only_skills else "items"}
        nouns |= {"answers": "answers"} | ({} if self._skill_map else {"skills": "skills"})
        read = [
            f"{noun} from {quoted(schema.names[index])}"
            for role, noun in nouns.items()
            for index in schema.all(role)
        ]
        if self._skill_map:
            read.append("skills from the map")
        return f"Read with a row for each attempt: {', '.join(read)}."

    def _skipped_notes(self, skills: SkillNames) -> Iterator[str]:
        plain = set(self._log.skills or self._log.items)
        if example := next((x for x in skills.names if JOINER in x and x not in plain), None):
            yield f"Several skills together count as one of their own, such as {quoted(example)}."
        if self._n_unanswered:
            yield f"Left out {counted(self._n_unanswered, 'row')} without an answer that counts."
        if self._n_unmapped:
            yield f"Left out {counted(self._n_unmapped, 'row')} whose item has no skill."
