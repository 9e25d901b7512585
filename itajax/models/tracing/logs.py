"""Following a log's pieces: matching their learners to those of an earlier state."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from itajax.data.arrow import as_text
from itajax.data.practice.clocks import check_kinds
from itajax.data.practice.decoding import DecodedLog
from itajax.data.practice.pieces import Piece
from itajax.data.sorting import changes, place_in_group
from itajax.display import quoted
from itajax.errors import InputError, option
from itajax.kernels.tracing.learners import Batch
from itajax.models.tracing.batches import frames
from itajax.models.tracing.core import TracingCore
from itajax.models.tracing.following import Followed, follow, prepared
from itajax.models.tracing.history import History
from itajax.models.tracing.names import Translation
from itajax.models.tracing.state import State, concatenated, in_one_type

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # Odd, and with well mixed bits
_DIGEST_BITS = 48  # Any program then keeps a digest exact in JSON.
# Without times, fewer learners could well repeat their last attempts by chance.
_LEARNERS_TO_TELL = 20


def batches_of(
    model: TracingCore, log: DecodedLog, precision: str
) -> Iterator[tuple[np.ndarray, Batch]]:
    """Yield each batch of a whole log, with the numbers of its learners there."""
    follower = Follower(model, log)
    for number in range(len(log.pieces)):
        piece = log.pieces[number]
        own, start = follower.aligned(piece, None)
        history = History(own, start)
        attempted = prepared(model, history)[0]
        learners = piece.learner[history.is_learners_first]
        for frame in frames(history):
            yield learners[frame.learners], attempted.batch(frame, precision)


class Follower:
    """Follows the pieces of one log."""

    def __init__(self, model: TracingCore, log: DecodedLog) -> None:
        self._model = model
        self._log = log
        self._translation = Translation(model.vocabulary, log)
        if model.needs_times and log.n_attempts:
            if log.clock is None:
                raise InputError(
                    "This model forgets by the time that has passed, so the attempts need times "
                    f"too. Name their column with {option('order')}."
                )
            check_kinds(model.background.clock, log.clock)

    def follow(self, piece: Piece, start: State | None) -> Followed:
        """The state keeps the learners of the `start` who are not in the piece."""
        piece, start = self.aligned(piece, start)
        followed = follow(self._model, piece, start)
        is_first = changes(piece.learner)
        rows = piece.learner[is_first]
        digests = _digests(piece, is_first)
        can_tell = piece.time is not None or len(rows) >= _LEARNERS_TO_TELL
        is_repeat = can_tell and np.array_equal(digests, start.learners.digest[rows])
        if is_repeat and not self._log.keeps_duplicates:
            raise InputError(
                "These attempts are just those that the earlier scores took last, so they were "
                f"scored already. If they are new, read them with {option('duplicates', 'keep')}."
            )
        followed.state.learners.digest[rows] = digests
        return followed

    def aligned(self, piece: Piece, start: State | None) -> tuple[Piece, State]:
        """Give the piece as `follow` takes it, and a state with room for its new learners."""
        model = self._model
        is_first = changes(piece.learner)
        numbers = piece.learner[is_first]
        state = State.new(self._log.ids.take(numbers), len(model.population.nodes))
        state = state._replace(new_skills=self._translation.new_skills)
        if (carried := self._log.carried) is not None:
            columns = (as_text(column.take(numbers).combine_chunks()) for column in carried.columns)
            state = state._replace(carried=dict(zip(carried.schema.names, columns, strict=True)))
        rows = np.arange(len(numbers))
        if start is not None:
            rows, state = self._continuing(start, state)
        return self._translation.of(piece)._replace(learner=rows[is_first.cumsum() - 1]), state

    def _continuing(self, start: State, fresh: State) -> tuple[np.ndarray, State]:
        """Add the new learners to the start, and give the row of each of the `fresh` ones."""
        rows = places_of(fresh.ids, start.ids, self._log.id_case)
        new = np.flatnonzero(rows < 0)
        rows[new] = len(start.ids) + np.arange(len(new))
        n_known = len(self._model.skills)
        state = State.joined([start, fresh.taken(new)], n_known) if len(new) else start
        names = list(dict.fromkeys([*fresh.new_skills, *state.new_skills]))
        # The log's own columns are the later ones.
        n_rows = len(state.ids)
        latest = np.arange(n_rows)
        latest[rows] = n_rows + np.arange(len(rows))
        carried = {
            name: concatenated([state.carried.get(name, pa.nulls(n_rows)), column]).take(latest)
            for name, column in fresh.carried.items()
        }
        state = state._replace(carried={**state.carried, **carried})
        return rows, state.with_new_skills(names, n_known)


def _digests(piece: Piece, is_first: np.ndarray) -> np.ndarray:
    """Give a number for each learner that changes with any of their attempts."""
    columns = [place_in_group(is_first) + 1, piece.item, piece.skill, piece.is_right]
    columns += [] if piece.time is None else [piece.time.view(np.int64)]
    mixed = np.zeros(len(is_first), np.uint64)
    for column in columns:
        mixed += column.astype(np.uint64)
        mixed *= _MULTIPLIER
        mixed ^= mixed >> 32
    sums = np.add.reduceat(mixed, np.flatnonzero(is_first))
    return (sums >> 64 - _DIGEST_BITS).astype(np.int64)


def places_of(ids: pa.Array, among: pa.Array, id_case: str | None) -> np.ndarray:
    """Give -1 for an ID that is not `among` the others. Letter case is treated as within a log."""
    ids, among = in_one_type([ids, among])
    places = np.array(pc.index_in(ids, among).fill_null(-1), np.int64)
    if id_case == "keep" or not pa.types.is_string(ids.type) or places.min(initial=0) >= 0:
        return places
    if id_case is None:
        _check_numbers(ids.filter(places < 0), among)
    in_any_case = np.asarray(pc.index_in(pc.utf8_lower(ids), pc.utf8_lower(among)).fill_null(-1))
    others = np.flatnonzero((places < 0) & (in_any_case >= 0))
    if len(others) and id_case is None:
        first, second = ids[others[0]].as_py(), among[in_any_case[others[0]]].as_py()
        raise InputError(
            f"The log and the earlier scores have the IDs {quoted(first)} and {quoted(second)}. "
            f"Read the log with {option('id_case', 'ignore')} if they are one learner, or with "
            f"{option('id_case', 'keep')} if they are two."
        )
    return np.where(places < 0, in_any_case, places)


def _check_numbers(new: pa.Array, among: pa.Array) -> None:
    """A spreadsheet turns the ID 007 into 7, and a frame with a gap turns that into 7.0."""
    plain = [pc.replace_substring_regex(ids, r"^0*(\d+?)(\.0)?$", r"\1") for ids in (new, among)]
    places = np.asarray(pc.index_in(*plain).fill_null(-1))
    if len(alike := np.flatnonzero(places >= 0)):
        first = new[alike[0]].as_py()
        second = among[places[alike[0]]].as_py()
        raise InputError(
            f"The log and the earlier scores have the IDs {quoted(first)} and {quoted(second)}. If "
            f"they are one learner, spell them alike; if not, pass {option('id_case', 'keep')}."
        )
