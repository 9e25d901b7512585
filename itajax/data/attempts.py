"""A practice log: each learner's attempts, in the order of time."""

from __future__ import annotations

import os
from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Unpack

import numpy as np

from itajax.data.frames import log_table
from itajax.data.options import AttemptOptions, Options, Purpose
from itajax.data.practice.decoding import decoded
from itajax.data.practice.pieces import Piece, joined, taken
from itajax.data.practice.skills import ItemSkills, QMatrix, skill_by_item
from itajax.data.responses import Data, as_numpy, is_frame
from itajax.data.tabular import Tabular
from itajax.display import Summarised, counted, frame, paragraph
from itajax.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


class _Placeholder(str):
    """Stands for the user's own variable in an offered call."""

    __repr__ = str.__str__


class Attempts(Summarised):
    """A log with a row for each attempt: the learner, the item or skill or both, and the answer.

    Columns are found by their names. Where that is unclear, the error gives the complete call for
    each reading. The options for answers, marks and keys are those of `Responses`.

    Args:
        data: A pandas, Polars or Arrow table. For files, see `read_attempts`.
        skills: A `SkillMap`, or a dict from each item to its skill or skills, in place of a column.
            Without either, each item is a skill. Several skills together are one of their own.
        ids, item_column, skill_column, answer_column: The names of those columns.
        order: The columns that put each learner's attempts in order. Instead, or after them for
            ties, "file" says that the oldest row is first, and "reversed" that the newest is. If
            one holds times, skills can be forgotten by them.
        skill_rows: Whether to "merge" the rows that differ only in their skill into one attempt,
            or to keep them "separate". By default they are merged if they have one time or, in a
            log without times, if they are adjacent.
        duplicates: Whether to "drop" or to "keep" rows that are alike even in their time.
        skip_blank_skills: Whether to leave out the rows that have no skill.
        carry: Columns to copy into the scores, from each learner's first row.
    """

    def __init__(
        self, data: Data, *, skills: ItemSkills | None = None, **options: Unpack[AttemptOptions]
    ) -> None:
        if isinstance(data, str | os.PathLike):
            raise InputError(f"To use a file, pass itajax.read_attempts({os.fspath(data)!r}).")
        if not is_frame(data):
            raise InputError(
                "A practice log must be a table with named columns and a row for each attempt, "
                f"not a {type(data).__name__}."
            )
        self._read(log_table(data), Options(**options), skills)

    @classmethod
    def from_table(cls, table: Tabular, options: Options, skills: ItemSkills | None) -> Attempts:
        attempts = cls.__new__(cls)
        attempts._read(table, options, skills)
        return attempts

    def _read(self, table: Tabular, options: Options, skills: ItemSkills | None) -> None:
        has_map = skills is not None or options.purpose.has_skill_map
        purpose = replace(options.purpose, is_tracing=True, has_skill_map=has_map)
        function, first, own = table.call
        own = own if skills is None else {"skills": _Placeholder("skills")} | own
        table.call = "Attempts" if function == "Responses" else "read_attempts", first, own
        skill_map = None if skills is None else skill_by_item(skills)
        self.decoded = decoded(table, replace(options, purpose=purpose), skill_map)
        # The prerequisites among the skills, if a `SkillMap` has any
        self.relation = (skills.relation.pairs or None) if isinstance(skills, QMatrix) else None

    def __len__(self) -> int:
        return self.decoded.n_attempts

    @property
    def n_rows(self) -> int:
        """Those of the table. Rows without an answer, and further rows of an attempt, count too."""
        return self.decoded.n_rows

    @property
    def ids(self) -> np.ndarray:
        """The learners, in the order of their first rows."""
        return as_numpy(self.decoded.ids)

    @property
    def items(self) -> tuple[str, ...] | None:
        return None if self.decoded.items is None else tuple(self.decoded.items)

    def _counts(self, field: str, size: int) -> np.ndarray:
        counts = (np.bincount(getattr(piece, field), minlength=size) for piece in self.pieces())
        return sum(counts, np.zeros(size, np.int64))

    @property
    def sizes(self) -> np.ndarray:
        """The number of attempts for each of the `ids`."""
        return self._counts("learner", len(self.decoded.ids))

    @property
    def skills(self) -> tuple[str, ...]:
        """Those that were attempted."""
        names = self.decoded.skills
        return tuple(names[k] for k in np.flatnonzero(self._counts("skill", len(names))).tolist())

    @property
    def has_times(self) -> bool:
        return self.decoded.clock is not None

    def checked(self) -> Attempts:
        """Refuse an empty log. That is of use only to go on from earlier scores."""
        if not len(self):
            raise InputError("The log holds no answers.")
        return self

    def pieces(self) -> Iterator[Piece]:
        pieces = self.decoded.pieces
        return (pieces[number] for number in range(len(pieces)))

    def of_learners(self, is_kept: np.ndarray) -> Attempts:
        """Keep, in memory, the attempts of the learners who are flagged in the order of `ids`."""
        is_kept = np.asarray(is_kept)
        if is_kept.shape != (len(self.decoded.ids),) or is_kept.dtype != bool:
            raise InputError(f"Give True or False for each of the {len(self.decoded.ids):,} IDs.")
        pieces = [taken(piece, is_kept[piece.learner]) for piece in self.pieces()]
        if not (pieces := [piece for piece in pieces if len(piece.row)]):
            raise InputError("Those learners have no attempts.")
        n_attempts = sum(len(piece.row) for piece in pieces)
        kept = copy(self)
        kept.decoded = replace(self.decoded, pieces=pieces, n_attempts=n_attempts)
        return kept

    def to_frame(self) -> pd.DataFrame:
        """List the attempts as they were understood, by learner and time, with their `row`."""
        log = self.decoded
        attempts = joined(list(self.checked().pieces()))
        columns = {"learner": self.ids[attempts.learner]}
        if log.items is not None:
            columns["item"] = np.array(log.items, object)[attempts.item]
        columns["skill"] = np.array(log.skills, object)[attempts.skill]
        columns["correct"] = attempts.is_right.astype(np.int8)
        if attempts.time is not None:
            columns["time"] = attempts.time
        return frame(columns | {"row": attempts.row}, "row")

    def describe(self) -> str:
        sizes = {"attempt": len(self), "learner": int(np.count_nonzero(self.sizes))}
        if self.items is not None and self.decoded.has_skills:
            sizes["item"] = int(np.count_nonzero(self._counts("item", len(self.items))))
        sizes["skill"] = len(self.skills)
        return ", ".join(counted(size, noun) for noun, size in sizes.items())

    def summary(self) -> str:
        return "\n".join([f"Practice log: {self.describe()}", *map(paragraph, self.decoded.notes)])


def as_attempts(data: Attempts | Data, purpose: Purpose | None = None) -> Attempts:
    """A frame is read under the default options."""
    if isinstance(data, Attempts):
        return data
    if purpose is None or not is_frame(data):
        return Attempts(data)
    return Attempts.from_table(log_table(data), Options(purpose=purpose), None)
