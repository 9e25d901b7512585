"""Streaming the scores of a practice log to files."""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from itajax.data.attempts import Attempts
from itajax.data.practice.decoding import DecodedLog
from itajax.data.practice.pieces import Piece
from itajax.files.writing import TableWriter
from itajax.kernels.tracing.learners import Prediction
from itajax.models.tracing import stored
from itajax.models.tracing.model import TracingModel
from itajax.models.tracing.scores import Settings
from itajax.models.tracing.streaming import scored
from itajax.models.tracing.totals import TracingTotals
from itajax.output import FilePath, all_or_none, check_not_inputs


class Targets(NamedTuple):
    scores: FilePath
    state: FilePath | None = None
    attempts: FilePath | None = None  # For the prediction of each


def write_tracing_scores(
    model: TracingModel,
    log: Attempts,
    targets: Targets,
    settings: Settings,
    columns: Iterable[str] | None = None,
    start: FilePath | None = None,
) -> TracingTotals:
    """Only one piece of the log is in memory at a time. `start` is a file of states."""
    check_not_inputs(filter(None, targets), [*log.decoded.files, *([start] if start else [])])
    log = log if start else log.checked()
    totals = TracingTotals(0, {}, frozenset())
    with all_or_none(), ExitStack() as files:
        add_scores = files.enter_context(TableWriter(targets.scores).adding())
        if targets.state:
            add_state = files.enter_context(stored.writing(model, targets.state))
        if targets.attempts:
            add_attempts = files.enter_context(TableWriter(targets.attempts).adding())
        starts = stored.read(model, start) if start else ()
        for state, piece, before in scored(model, log.decoded, starts):
            scores = model.scores_of([state], settings)
            for some in scores.in_parts():
                add_scores(some.to_arrow(columns))
                totals += some.totals
            if targets.state:
                add_state(scores.state)
            if targets.attempts and piece is not None and before is not None:
                add_attempts(_attempts(log.decoded, piece, before))
        if targets.attempts and not len(log):
            add_attempts(pa.table({name: [] for name in ("row", "learner", *Prediction._fields)}))
    return totals


def _attempts(log: DecodedLog, piece: Piece, before: Prediction) -> pa.Table:
    """Rows count from 1, as in the scores of a table without IDs."""
    columns = {"row": piece.row + 1, "learner": log.ids.take(piece.learner)}
    if log.items is not None:
        columns["item"] = pa.array(log.items, pa.string()).take(piece.item)
    if log.has_skills:
        columns["skill"] = pa.array(log.skills, pa.string()).take(piece.skill)
    return pa.table(columns | {"correct": piece.is_right.view(np.int8)} | before._asdict())
