"""One more attempt of one learner: what `follow` does, without laying out any lanes."""

import numpy as np

from itajax.kernels.tracing import learners as kernels
from itajax.models.tracing.catalogue import FADING
from itajax.models.tracing.core import TracingCore
from itajax.models.tracing.following import late_attempt
from itajax.models.tracing.history import Past, form_terms
from itajax.models.tracing.state import Learners, Pairs, State
from itajax.runtime.programs import program

_one_attempt = program(kernels.one_attempt, threaded=True, static_argnums=0)
_FADING = np.array(list(FADING.values()))[:, None]


def stepped(
    model: TracingCore, state: State, item: int, skill: int, is_right: bool, time: float | None
) -> State:
    learner = state.learners
    if time is not None and time < learner.time[0]:
        raise late_attempt(state.ids[0].as_py())
    pairs, place = _with_own_row(state.pairs, skill)
    own = pairs.taken(slice(place, place + 1))
    known_skill = min(skill, len(model.skills))
    past = Past.at_present(learner, own, time)
    covariates = past.covariates(model.terms, model.background.time_unit)
    attempt = known_skill, item, not own.n_attempts[0], 2 * is_right - 1
    values = np.concatenate([attempt, covariates[:, 0], own.odds[0]])
    own.odds[0], log_likelihood = _one_attempt(model.terms, model.weights(), values)
    own.n_attempts[0] += 1
    own.n_right[0] += is_right
    own.position[0] = learner.n_attempts[0]
    own.time[0] = time or 0
    sums = learner.sums
    if model.has_forms:
        sums = _FADING * sums + form_terms(is_right, model.background.usual[known_skill])
    last_time = learner.time if time is None else own.time.copy()
    evidence = learner.evidence + log_likelihood
    later = Learners(learner.n_attempts + 1, last_time, sums, evidence, learner.digest)
    return state._replace(learners=later, pairs=pairs)


def _with_own_row(pairs: Pairs, skill: int) -> tuple[Pairs, int]:
    """Give a copy that has a row for the skill, and the place of that."""
    place = int(pairs.skill.searchsorted(skill))
    if place < len(pairs.skill) and pairs.skill[place] == skill:
        return Pairs._make(column.copy() for column in pairs), place
    new = Pairs.new(np.array([skill]), pairs.odds.shape[1])
    columns = zip(pairs, new, strict=True)
    return Pairs._make(np.concatenate([x[:place], row, x[place:]]) for x, row in columns), place
