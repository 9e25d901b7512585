"""Following learners through their attempts, from where an earlier state left them."""

from typing import NamedTuple

import numpy as np

from itajax.data.practice.pieces import Piece
from itajax.display import quoted
from itajax.errors import InputError
from itajax.kernels.tracing import learners as kernels
from itajax.kernels.tracing.learners import ATTEMPTS_PER_LEARNER, Prediction, Resumed
from itajax.kernels.tracing.terms import Context
from itajax.models.tracing.batches import Attempted, Frame, frames
from itajax.models.tracing.core import TracingCore
from itajax.models.tracing.history import History, Past
from itajax.models.tracing.state import Pairs, State
from itajax.runtime.devices import on_cpu
from itajax.runtime.programs import program
from itajax.runtime.threads import side_by_side

_trace = program(kernels.trace, threaded=True, static_argnums=0)
_present = program(kernels.present, threaded=True, static_argnums=0)
# Pairs to a call: one learner's, and many, on a CPU and on a GPU
_FEW_PAIRS = 128
_MANY_PAIRS = 2**13, 2**18


class Followed(NamedTuple):
    state: State
    before: Prediction  # For each attempt of the piece


def follow(model: TracingCore, piece: Piece, start: State) -> Followed:
    """The piece's learners are rows of the `start`, and its skills and items the model's."""
    history = History(piece, start)
    _check_order(history, start)
    attempted, sums = prepared(model, history)
    n_nodes = len(model.population.nodes)
    before = Prediction(*np.empty((2, len(piece.row))))
    odds = np.empty((len(history.firsts), n_nodes))
    evidence = np.empty((len(history.rows), n_nodes))
    weights = model.weights()

    def run(frame: Frame) -> None:
        runs = slice(*history.firsts.searchsorted([frame.attempts.start, frame.attempts.stop]))
        batch = attempted.batch(frame, "float64")
        traced = _trace(model.terms, weights, batch, _resumed(history, start, frame, runs))
        for whole, laid in zip(before, traced.before, strict=True):
            whole[frame.attempts] = frame.in_order(laid)
        step, lane = frame.places(history.lasts[runs])
        odds[runs] = traced.odds[step, :, lane]
        evidence[frame.learners] = traced.evidence[:, : frame.n_learners].T

    side_by_side(run, list(frames(history)))
    return Followed(history.after(sums, odds, evidence), before)


def prepared(model: TracingCore, history: History) -> tuple[Attempted, np.ndarray | None]:
    """Also give the forms' sums, if the model has forms."""
    background = model.background
    sums = None
    if model.has_forms:
        sums = history.fading_sums(background.usual.take(history.piece.skill, mode="clip"))
    covariates = history.past(sums).covariates(model.terms, background.time_unit)
    return Attempted.of(history, len(model.skills), covariates), sums


def _resumed(history: History, start: State, frame: Frame, runs: slice) -> Resumed:
    size = frame.n_steps * frame.n_lanes
    step, lane = frame.places(history.by_run[frame.attempts])
    by_run = frame.laid_own(step * frame.n_lanes + lane, dtype="int32")
    is_attempt = frame.laid_own(np.ones(len(step), bool))
    by_time = np.zeros(size, np.int32)
    by_time[by_run[is_attempt]] = np.flatnonzero(is_attempt)
    odds = evidence = None
    if len(start.pairs.learner):
        n_nodes = start.learners.evidence.shape[1]
        odds = np.zeros((frame.n_steps, n_nodes, frame.n_lanes))
        step, lane = frame.places(history.firsts[runs])
        odds[step, :, lane] = history.before.odds[runs]
        evidence = np.zeros((n_nodes, size // ATTEMPTS_PER_LEARNER))
        evidence[:, : frame.n_learners] = start.learners.evidence[history.rows[frame.learners]].T
    is_first = frame.laid(history.is_first, fill=True)
    is_learners_first = frame.laid(history.is_learners_first, fill=True)
    return Resumed(
        is_first, is_learners_first, by_time.reshape(by_run.shape), by_run, odds, evidence
    )


def _check_order(history: History, start: State) -> None:
    if (time := history.piece.time) is None:
        return
    is_early = time[history.is_learners_first] < start.learners.time[history.rows]
    if is_early.any():
        raise late_attempt(start.ids[history.rows[is_early.argmax()]].as_py())


def late_attempt(who: object) -> InputError:
    return InputError(
        f"{quoted(who)} has an attempt from before the last one in the earlier scores. If these "
        "rows were scored already, leave them out. If they came late, score the whole log again, "
        "or in Python that learner's from `scores.without([learner])`."
    )


def at_present(
    model: TracingCore, state: State, pairs: Pairs, items: np.ndarray | None, now: float | None
) -> Prediction:
    """Predict a further attempt for each of the pairs, at its item or else at a typical one."""
    n_pairs = len(pairs.learner)
    size = _FEW_PAIRS if n_pairs <= _FEW_PAIRS else _MANY_PAIRS[not on_cpu()]
    item = np.full(n_pairs, len(model.items)) if items is None else items
    prediction = Prediction(*np.empty((2, n_pairs)))
    weights = model.weights()

    def run(start: int) -> None:
        rows = slice(start, start + size)
        own = pairs.taken(rows)
        frame = Frame(slice(len(own.learner)), slice(0), 1, size)
        past = Past.at_present(state.learners, own, now)
        context = Context(
            frame.laid_own(np.minimum(own.skill, len(model.skills)), dtype="int32"),
            frame.laid_own(item[rows], dtype="int32"),
            frame.laid_own(past.covariates(model.terms, model.background.time_unit)),
            frame.laid_own(own.n_attempts == 0),
        )
        by_node = own.odds, state.learners.evidence[own.learner]
        odds, evidence = (frame.laid_own(x.T).swapaxes(0, 1) for x in by_node)
        results = _present(model.terms, weights, context, odds, evidence)
        for whole, laid in zip(prediction, results, strict=True):
            whole[rows] = laid[0, : len(own.learner)]

    side_by_side(run, range(0, n_pairs, size))
    return prediction
