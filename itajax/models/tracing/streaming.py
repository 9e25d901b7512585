"""Scoring a log piece by piece, each from its own learners' earlier state."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from itajax.data.practice.decoding import DecodedLog
from itajax.data.practice.pieces import Piece
from itajax.kernels.tracing.learners import Prediction
from itajax.models.tracing.core import TracingCore
from itajax.models.tracing.logs import Follower, places_of
from itajax.models.tracing.state import State, in_one_type
from itajax.runtime import progress
from itajax.runtime.spool import Spool


class Scored(NamedTuple):
    """The state of some learners, with their attempts in the log if they have any"""

    state: State
    piece: Piece | None = None
    before: Prediction | None = None


def scored(model: TracingCore, log: DecodedLog, starts: Iterable[State] = ()) -> Iterator[Scored]:
    """Each learner of the log and of the `starts` comes once."""
    follower = Follower(model, log)
    spool = Spool[State]()
    places: list[list[int]] = [[] for _ in range(len(log.pieces))]
    piece_of = None
    like = State.new(log.ids[:0], 1)  # With the type of IDs and the columns of all states
    for start in starts:
        piece_of = _piece_of_learners(log) if piece_of is None else piece_of
        like = _widened(like, start, log)
        pieces = piece_of[places_of(start.ids, log.ids, log.id_case)]
        for number in np.unique(pieces):
            own = start.taken(np.flatnonzero(pieces == number))
            if number < 0:
                yield Scored(_conforming(own, like))
            else:
                places[number].append(len(spool))
                spool.append(own)
    for number, own_places in enumerate(places):
        earlier = [spool[place] for place in own_places]
        piece = log.pieces[number]
        state, before = follower.follow(
            piece, State.joined(earlier, len(model.skills)) if earlier else None
        )
        yield Scored(state if piece_of is None else _conforming(state, like), piece, before)
        progress.report("Scoring", (number + 1) / len(places))


def _piece_of_learners(log: DecodedLog) -> np.ndarray:
    """Give -1 for a learner without attempts, and at the end for one who is not in the log."""
    pieces = np.full(len(log.ids) + 1, -1, np.int32)
    for number in range(len(log.pieces)):
        pieces[log.pieces[number].learner] = number
    return pieces


def _widened(like: State, start: State, log: DecodedLog) -> State:
    names = [*start.carried, *(() if log.carried is None else log.carried.schema.names)]
    ids = in_one_type([log.ids[:1], start.ids[:1]])[0]
    return like._replace(ids=ids[:0], carried=dict.fromkeys(names))


def _conforming(state: State, like: State) -> State:
    blank = pa.nulls(len(state.ids), pa.string())
    carried = {name: state.carried.get(name, blank) for name in like.carried}
    return state._replace(ids=state.ids.cast(like.ids.type), carried=carried)
