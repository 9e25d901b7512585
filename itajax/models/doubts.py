"""Which items a fitted model should neither recommend nor ask."""

import numpy as np

from itajax.data.cells import MISSING, RIGHT
from itajax.data.patterns import Patterns
from itajax.data.screening import Associations
from itajax.data.tables import MIN_OVERLAP, contingency
from itajax.models.core import ModelCore

# Where only a sliver of a large group met an item, they are seldom typical of it.
_ENOUGH_ANSWERS = 100
_LEAST_SHARE = 0.05
# An item that nearly all master, or nearly none, shows a miskey mainly in its rates.
_REVERSED_RATE = 0.6
_REVERSED_SUM = 0.75


def doubts(model: ModelCore, patterns: Patterns) -> np.ndarray:
    """Flag the items that look miskeyed, have too few answers, or that nobody solved.

    An item with few answers is trusted if all its skills have enough, from their other items.
    """
    tables = contingency(patterns)
    is_thin = _too_few_to_advise(tables.overlap.diagonal(), tables.n)
    is_unsolved = tables.a.diagonal() == 0
    has_thin_topic = _has_thin_topic(model, patterns) if model.skills else True
    return miskeyed(model, Associations(tables)) | np.where(is_thin, has_thin_topic, is_unsolved)


def miskeyed(model: ModelCore, associations: Associations) -> np.ndarray:
    related = model.relation.matrix | model.relation.matrix.T
    is_reversed = np.maximum(model.beta, model.eta) > _REVERSED_RATE
    is_reversed &= model.beta + model.eta > _REVERSED_SUM
    return associations.miskeyed(related) | (is_reversed & (associations.pooled(related) < 0))


def too_few(n_answers: np.ndarray, n_respondents: float) -> np.ndarray:
    return n_answers < min(MIN_OVERLAP, n_respondents / 2)


def _too_few_to_advise(n_answers: np.ndarray, n_respondents: float) -> np.ndarray:
    is_rare = n_answers < min(_ENOUGH_ANSWERS, _LEAST_SHARE * n_respondents)
    return is_rare | too_few(n_answers, n_respondents)


def _has_thin_topic(model: ModelCore, patterns: Patterns) -> np.ndarray:
    needs = model.units.needs
    is_thin = np.empty(needs.shape[1], bool)
    for topic, items in enumerate(needs.T):
        codes = patterns.codes[:, items]
        n_met = patterns.weights @ (codes != MISSING).any(axis=1)
        is_thin[topic] = _too_few_to_advise(n_met, patterns.n) or not (codes == RIGHT).any()
    return needs @ is_thin
