"""`fit_tracing`: from a practice log to a model of learning over time."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from itajax.data.attempts import Attempts, as_attempts
from itajax.data.practice.decoding import DecodedLog
from itajax.data.responses import Data
from itajax.data.sorting import changes
from itajax.display import Columns, Plain, Tabular, attributes, paragraph
from itajax.errors import InputError, TooLarge, option, whole_number
from itajax.models.fitting.status import Status
from itajax.models.tracing import advice, catalogue, estimation
from itajax.models.tracing.core import Background
from itajax.models.tracing.logs import batches_of
from itajax.models.tracing.model import TracingModel
from itajax.models.tracing.names import SkillSource, Vocabulary
from itajax.models.tracing.streaming import scored

MAX_ATTEMPTS = 50_000_000  # At about 40 bytes each
MOST_PASSES = 300  # Real logs take 20 to 40.
_PRIOR_ANSWERS = 5  # A skill's usual share of right answers starts from so many of the whole log's.
# In log-posterior, for each attempt and at least. Going on changes no prediction that matters.
_TOLERANCE = 1e-5, 0.05


@dataclass(frozen=True, eq=False, repr=False)
class TracingFit(Tabular):
    model: TracingModel
    method: str
    status: Status
    n_passes: int
    log: Attempts = field(repr=False)

    reported = ("method", "converged", "n_passes", "n_attempts", "log_likelihood")

    @property
    def converged(self) -> bool:
        return self.status is Status.CONVERGED

    @property
    def n_attempts(self) -> int:
        return len(self.log)

    @cached_property
    def log_likelihood(self) -> float:
        states = (each.state for each in scored(self.model, self.log.decoded))
        return sum(float(state.log_likelihood(self.model.population).sum()) for state in states)

    @property
    def index(self) -> str:
        return "skill"

    def table(self) -> Columns:
        return self.model.table()

    def to_dict(self) -> Plain:
        return attributes(self, self.reported) | {"skills": self.to_records()}

    def summary(self) -> str:
        how = "maximum likelihood" if self.method == "ml" else "its posterior mode"
        lines = [
            f"Fit to {self.log.describe()}, by {how}",
            *map(paragraph, self.log.decoded.notes),
            f"Log-likelihood {self.log_likelihood:,.1f}, after {self.n_passes} passes.",
        ]
        if not self.converged:
            lines.append(
                f"The fit did not converge: allow more passes with {option('max_passes')}."
            )
        return "\n".join([*lines, self.model.summary()])


def fit_tracing(
    log: Attempts | Data,
    *,
    ability: bool = True,
    forgetting: bool = True,
    item_effects: bool = True,
    relation: advice.Relation | None = None,
    method: str = "map",
    max_passes: int = MOST_PASSES,
) -> TracingFit:
    """Fit how learners come to master skills as they practise.

    With `ability`, `forgetting` and `item_effects` off, this is Bayesian knowledge tracing.

    Args:
        log: An `Attempts`, or a frame that needs no options.
        ability: Whether learners differ: in what they know at first, in how readily they learn and
            retain, and in their form.
        forgetting: Whether skills can be lost, the more so after attempts at others and, where the
            log has times, after a pause.
        item_effects: Whether a skill's items differ in their chances of a right answer.
        relation: Prerequisites among the skills, for the advice. By default those of a `SkillMap`.
        method: "map" draws each skill's weights towards the mean of all. "ml" is plain maximum
            likelihood for them, as in pyBKT, and gives wild ones to skills with few attempts.
        max_passes: The most passes over the log.
    """
    attempts = as_attempts(log).checked()
    decoded = attempts.decoded
    most_passes = whole_number("max_passes", max_passes, 1)
    if method not in ("map", "ml"):
        raise InputError(f"{option('method')} must be map or ml, not {method!r}.")
    if len(attempts) > MAX_ATTEMPTS:
        raise TooLarge(
            f"A fit takes at most {MAX_ATTEMPTS:,} attempts, but there are {len(attempts):,}. Fit "
            "a random share of the learners, and score them all."
        )
    counts = _Counts(decoded)
    has_items = bool(item_effects) and decoded.items is not None and decoded.has_skills
    features = catalogue.Features(bool(ability), bool(forgetting), has_items, counts.has_pauses)
    terms = catalogue.terms_for(features)
    vocabulary = counts.vocabulary(has_items)
    checked = advice.as_relation(attempts.relation if relation is None else relation, vocabulary)
    background = Background(vocabulary, counts.usual, counts.time_unit, checked, decoded.clock)

    blank = TracingModel({term.name: np.zeros(()) for term in terms}, {}, {}, background)
    batches = [batch for _, batch in batches_of(blank, decoded, estimation.PRECISION)]
    sizes = len(vocabulary.skills), len(vocabulary.items)
    posterior = estimation.Posterior(terms, batches, sizes, has_priors=method == "map")
    del batches
    tolerance = max(_TOLERANCE[0] * len(attempts), _TOLERANCE[1])
    weights, status, n_passes = estimation.maximise(posterior, tolerance, most_passes)
    names = (
        [term.name for term in terms],
        [term.name for term in terms if term.is_by_skill],
        [term.name for term in terms if term.is_by_item],
    )
    model = blank.replace(*(dict(zip(*x, strict=True)) for x in zip(names, weights, strict=True)))
    return TracingFit(model, method, status, n_passes, attempts)


class _Counts:
    """What one look at a log gives."""

    def __init__(self, log: DecodedLog) -> None:
        self._log = log
        n_skills = len(log.skills)
        attempts = np.zeros(n_skills)
        right = np.zeros(n_skills)
        self._pairs: list[tuple[np.ndarray, np.ndarray]] = []  # Of an item and a skill, counted
        pauses = []
        for piece in (log.pieces[number] for number in range(len(log.pieces))):
            attempts += np.bincount(piece.skill, minlength=n_skills)
            right += np.bincount(piece.skill, piece.is_right, n_skills)
            self._pairs.append(
                np.unique(piece.item.astype(np.int64) * n_skills + piece.skill, return_counts=True)
            )
            if piece.time is not None:
                steps = np.diff(piece.time)[~changes(piece.learner)[1:]]
                pauses += [np.median(steps[steps > 0])] if steps.any() else []
        self._skills = np.flatnonzero(attempts)
        overall = (right.sum() + 1) / (attempts.sum() + 2)
        shares = (right + _PRIOR_ANSWERS * overall) / (attempts + _PRIOR_ANSWERS)
        self.usual = np.append(shares[self._skills], overall)
        self.has_pauses = bool(pauses)
        self.time_unit = float(np.median(pauses)) if pauses else 1.0

    def vocabulary(self, has_item_effects: bool) -> Vocabulary:
        log = self._log
        skills = tuple(log.skills[number] for number in self._skills.tolist())
        source: SkillSource = "map" if log.skill_map else "log" if log.has_skills else "items"
        if log.items is None or source == "items":
            return Vocabulary(skills, (), {}, source, log.full_marks)
        keys, counts = map(np.concatenate, zip(*self._pairs, strict=True))
        keys, index = np.unique(keys, return_inverse=True)
        item, skill = np.divmod(keys, len(log.skills))
        ranked = np.lexsort([-np.bincount(index, counts), item])
        usual = ranked[changes(item[ranked])]
        items = tuple(log.items[number] for number in item[usual].tolist())
        of_items = dict(zip(items, (log.skills[k] for k in skill[usual].tolist()), strict=True))
        item_skills = log.skill_map or of_items
        return Vocabulary(skills, items * has_item_effects, item_skills, source, log.full_marks)
