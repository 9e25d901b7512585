"""The model that `fit_tracing` gives: its predictions, its scores and its file."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypedDict, Unpack

import jax
import jax.numpy as jnp
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jax.typing import ArrayLike

from itajax.data.attempts import Attempts, as_attempts
from itajax.data.items import as_names, item_names
from itajax.data.responses import Data
from itajax.display import Plain, frame, listing
from itajax.errors import InputError, option
from itajax.kernels.arrays import Planned
from itajax.kernels.tracing.learners import Prediction, log_likelihoods
from itajax.kernels.tracing.terms import Weights
from itajax.models.tracing import advice, catalogue, stored
from itajax.models.tracing.core import Background, TracingCore
from itajax.models.tracing.logs import Follower, batches_of
from itajax.models.tracing.names import Vocabulary
from itajax.models.tracing.scores import (
    Moment,
    Settings,
    TracingScores,
    checked_threshold,
    in_seconds,
)
from itajax.models.tracing.state import State
from itajax.models.tracing.streaming import scored
from itajax.output import FilePath, write_text
from itajax.structures.structure import SurmiseRelation

if TYPE_CHECKING:
    import pandas as pd

Changes = Mapping[str, ArrayLike] | None

_EDGE = 1e-12  # A chance of 0 or 1 is kept so far inside, for its log-odds must be finite.
_log_likelihoods = jax.jit(log_likelihoods, static_argnums=0)


class ScoreOptions(TypedDict, total=False):
    relation: advice.Relation | None
    threshold: float
    now: Moment | None
    every_skill: bool


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False, repr=False)
class TracingModel(TracingCore):
    """For each learner and skill, a state that is mastered or not, and that changes over time.

    It comes from `fit_tracing`, `load_model` or `from_chances`. A `log` is an `Attempts`, or a
    frame that needs no options. New learners, skills and items start from the mean of their kind.
    """

    @classmethod
    def from_chances(
        cls,
        skills: Iterable[object],
        start: ArrayLike,
        learn: ArrayLike,
        beta: ArrayLike,
        eta: ArrayLike,
        forget: ArrayLike | None = None,
    ) -> TracingModel:
        """Build Bayesian knowledge tracing. Each chance is one for all skills, or one for each."""
        names = tuple(map(str, item_names(listed := as_names(skills), len(listed))))
        given = {"start": start, "learn": learn, "beta": beta, "eta": eta, "forget": forget}
        logits = {k: _logits(k, x, len(names)) for k, x in given.items() if x is not None}
        solve = -logits.pop("beta")
        guess = logits.pop("eta")
        if not np.all(solve > guess):
            raise InputError(
                "beta + eta must be below 1, or a right answer would speak against mastery."
            )
        logits |= {"level": (solve + guess) / 2, "gap": np.log(np.expm1(solve - guess))}
        mean = {name: np.asarray(values.mean()) for name, values in logits.items()}
        by_skill = {name: values - mean[name] for name, values in logits.items()}
        return cls(mean, by_skill, {}, Background(Vocabulary(names), np.full(len(names) + 1, 0.5)))

    def replace(
        self, mean: Changes = None, by_skill: Changes = None, by_item: Changes = None
    ) -> TracingModel:
        """Give a model with other weights, or with further terms. They may be traced."""
        shapes = (), (len(self.skills),), (len(self.items),)
        tables = self.mean, self.by_skill, self.by_item
        means, of_skills, of_items = (
            {**table, **{name: _weight(name, x, shape) for name, x in (changes or {}).items()}}
            for table, changes, shape in zip(tables, (mean, by_skill, by_item), shapes, strict=True)
        )
        means = dict.fromkeys([*of_skills, *of_items], np.zeros(())) | means
        return TracingModel(means, of_skills, of_items, self.background)

    def with_relation(self, relation: advice.Relation | None) -> TracingModel:
        """Give the model with other prerequisites among its skills. Only its advice changes."""
        checked = advice.as_relation(relation, self.vocabulary)
        return replace(self, background=replace(self.background, relation=checked))

    def _attempts(self, log: Attempts | Data) -> Attempts:
        return as_attempts(log, self.vocabulary.purpose)

    def log_prob(self, log: Attempts | Data) -> jax.Array:
        """Give the log-probability of each learner's answers, in the order of the log's `ids`.

        This works under `jit`, `grad` and `hessian` for the model, in JAX's current precision.
        """
        decoded = self._attempts(log).decoded
        dtype = jnp.zeros(()).dtype
        mean, *effects = self.rows_of_weights()
        tables = (
            jnp.pad(jnp.array(rows, dtype).reshape(len(rows), n), [(0, 0), (0, 1)])
            for rows, n in zip(effects, (len(self.skills), len(self.items)), strict=True)
        )
        weights = Weights(jnp.array(mean, dtype), *tables)
        by_learner = jnp.zeros(len(decoded.ids), dtype)
        for learners, batch in batches_of(self, decoded, dtype.name):
            own = _log_likelihoods(self.terms, weights, batch)[: len(learners)]
            by_learner = by_learner.at[learners].set(own)
        return by_learner

    def predict(self, log: Attempts | Data, start: TracingScores | None = None) -> np.ndarray:
        """Give each row's chance of a right answer, from that learner's earlier attempts alone.

        The rows are in the table's order. One that is no attempt, as without an answer, gets NaN.
        `start` holds the scores of the attempts before this log.
        """
        return np.asarray(self._predictions(self._attempts(log), start).p_right)

    def history(self, log: Attempts | Data, start: TracingScores | None = None) -> pd.DataFrame:
        """Give, for each row as in `predict`, the `mastery` before that attempt and `p_right`."""
        return frame(self._predictions(self._attempts(log), start)._asdict())

    def _predictions(self, log: Attempts, start: TracingScores | None) -> Prediction:
        by_row = np.full((2, log.n_rows), np.nan)
        for each in scored(self, log.decoded, self._states(start)):
            if each.piece is not None:
                by_row[:, each.piece.row] = each.before
        # A duplicate may itself have further rows, which were merged before it was dropped.
        for echoes, attempts in reversed(log.decoded.echoes):
            by_row[:, echoes] = by_row[:, attempts]
        return Prediction(*by_row)

    def score(
        self,
        log: Attempts | Data,
        start: TracingScores | None = None,
        *,
        relation: advice.Relation | None = None,
        threshold: float = advice.THRESHOLD,
        now: Moment | None = None,
        every_skill: bool = False,
    ) -> TracingScores:
        """Give each learner's present mastery of each skill, and what to practise next.

        Args:
            start: The scores of earlier attempts. The result is that of the whole log.
            relation: Prerequisites among the skills, in place of the model's. Its skills may be
                recommended before their first attempt, and none is before its prerequisites.
            threshold: The mastery from which a skill needs no more practice.
            now: For a model that forgets by time, the present. By default each learner's last
                attempt.
            every_skill: Whether to list the skills that a learner has not practised too.
        """
        settings = self.settings(relation, threshold, now, every_skill)
        starts = self._states(start)
        attempts = self._attempts(log)
        decoded = (attempts if starts else attempts.checked()).decoded
        if len(decoded.pieces) == 1:
            states = [
                Follower(self, decoded).follow(decoded.pieces[0], next(iter(starts), None)).state
            ]
        else:
            states = [each.state for each in scored(self, decoded, starts)]
        return self.scores_of(states, settings)

    def settings(
        self,
        relation: advice.Relation | None = None,
        threshold: float = advice.THRESHOLD,
        now: Moment | None = None,
        every_skill: bool = False,
    ) -> Settings:
        """Check the options of `score`."""
        if now is not None and not self.needs_times:
            raise InputError(f"This model does not forget by time, so it takes no {option('now')}.")
        checked = (
            self.relation if relation is None else advice.as_relation(relation, self.vocabulary)
        )
        present = None if now is None else in_seconds("now", now, self.background.clock)
        return Settings(checked, checked_threshold(threshold), present, bool(every_skill))

    def _states(self, start: TracingScores | None) -> list[State]:
        if start is None:
            return []
        if not isinstance(start, TracingScores):
            raise InputError("start must be scores, as `model.score` or `model.load_scores` gives.")
        if start.model is not self and start.model.fingerprint != self.fingerprint:
            raise InputError(
                "start comes from another model. After a new fit, score the whole log again."
            )
        return [start.state]

    def scores_of(self, states: Iterable[State], settings: Settings) -> TracingScores:
        """Join the states of different learners, in the order of their IDs."""
        state = State.joined(list(states), len(self.skills))
        if settings.now is not None and settings.now < state.learners.time.min():
            raise InputError(f"{option('now')} is before every learner's last attempt.")
        if len(state.ids) > 1:
            state = state.taken(np.asarray(pc.sort_indices(state.ids)).astype(np.int64))
        return TracingScores(self, state, settings)

    def new_learner(self, learner: str | int, **options: Unpack[ScoreOptions]) -> TracingScores:
        """Give the scores of a learner without attempts, to go on from with `after`.

        Here and in the next two methods, the `options` are those of `score`.
        """
        is_number = isinstance(learner, int) and abs(learner) < 2**63
        state = State.new(
            pa.array([learner if is_number else str(learner)]), len(self.population.nodes)
        )
        return self.scores_of([state], self.settings(**options))

    def load_scores(self, path: FilePath, **options: Unpack[ScoreOptions]) -> TracingScores:
        """Restore what `scores.save` or `itajax score --state` wrote with this model."""
        return self.scores_of(stored.read(self, path), self.settings(**options))

    def scores_from_json(self, text: str | bytes, **options: Unpack[ScoreOptions]) -> TracingScores:
        return self.scores_of([stored.from_json(self, text)], self.settings(**options))

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=1, allow_nan=False) + "\n"

    def save(self, path: FilePath) -> None:
        """Write the model as JSON, from which `load_model` restores it exactly."""
        write_text(self.to_json(), path)

    @classmethod
    def from_dict(cls, stored: Plain) -> TracingModel:
        skills, items = (
            tuple(map(str, item_names(x, len(x)))) for x in (stored["skills"], stored["items"])
        )
        item_skills = {str(item): str(skill) for item, skill in dict(stored["item_skills"]).items()}
        marks = {str(item): float(x) for item, x in dict(stored["full_marks"]).items()}
        vocabulary = Vocabulary(skills, items, item_skills, stored["skills_from"], marks)
        usual = np.array(stored["usual"], float).reshape(len(skills) + 1)
        if not (np.all((usual > 0) & (usual < 1)) and 0 < stored["time_unit"] < np.inf):
            raise InputError("its usual shares or its unit of time are impossible.")
        empty = cls(
            {},
            {},
            {},
            Background(vocabulary, usual, float(stored["time_unit"]), None, stored["clock"]),
        )
        model = empty.replace(*(dict(stored[kind]) for kind in ("mean", "by_skill", "by_item")))
        if lacking := {"start", "learn", "level", "gap"} - model.mean.keys():
            raise InputError(f"it has no weight for {listing(sorted(lacking))}.")
        if "relation" not in stored:
            return model
        names = stored["relation"]["skills"]
        pairs = [(names[lower], names[upper]) for lower, upper in stored["relation"]["pairs"]]
        return model.with_relation(SurmiseRelation.from_pairs(pairs, names))


def _logits(name: str, chances: ArrayLike, n_skills: int) -> np.ndarray:
    values = np.asarray(chances, float)
    if values.shape not in ((), (n_skills,)) or not np.all((values >= 0) & (values <= 1)):
        raise InputError(
            f"{name} must be a chance from 0 to 1, or one for each of the {n_skills:,} skills."
        )
    inside = np.broadcast_to(values.clip(_EDGE, 1 - _EDGE), n_skills)
    return np.log(inside) - np.log1p(-inside)


def _weight(name: str, given: ArrayLike, shape: tuple[int, ...]) -> Planned:
    if name not in catalogue.TERMS_BY_NAME:
        raise InputError(f"There is no term {name!r}, but {listing(catalogue.TERMS_BY_NAME, 40)}.")
    is_traced = isinstance(given, jax.core.Tracer)
    values = given if isinstance(given, jax.core.Tracer) else np.array(given, float)
    if values.shape != shape or not (is_traced or np.isfinite(values).all()):
        raise InputError(f"The weights of {name} must be finite numbers of the shape {shape}.")
    return values
