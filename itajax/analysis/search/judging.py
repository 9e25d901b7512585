"""Judging whether the links between items are prerequisites."""

from typing import NamedTuple

import numpy as np

from itajax.analysis.search.direction import FORWARD, RELATED, REVERSE, TOGETHER, log_evidences
from itajax.analysis.search.links import FIRM_LOG_ODDS, Linked
from itajax.analysis.search.trials import Rough
from itajax.derivation.discovery.result import FIRM
from itajax.models.distributions.ability import logistic

# The prior chances of the two directions of an ordered pair, and that its items are learnt together
_KINDS = np.array([0.4, 0.4, 0.2])
# The prior odds that a pair is an exception to the set, or the relation, that it belongs to
_LOG_EXCEPTION = np.log(0.02)
_SHARES = np.linspace(0.01, 0.99, 50)  # Of ordered sets among all


class Judgement(NamedTuple):
    chance: np.ndarray  # That the row's item is a prerequisite of the column's; NaN if untested
    is_ordered: np.ndarray  # For each item, whether its connected set is firmly ordered


def judged(linked: Linked, factors: Rough) -> Judgement:
    """Multiply the chances that a pair is a link, that this is ordered, and that it points so."""
    pairs = linked.pairs
    evidences = log_evidences(factors.model, factors.fit.patterns, pairs, linked.rough.model)
    index = linked.rough.relation.component_index
    component = index[pairs[:, 0]]
    is_alone = np.bincount(index)[component] == 2

    # By each pair's own test, the lead of an order over a shared factor
    own_lead = np.logaddexp.reduce(evidences[:, :RELATED] + np.log(_KINDS), axis=1)
    own_lead -= evidences[:, RELATED]
    # A larger set has the lead of its predictions, and half of its pairs': they share their items.
    predictive_lead = leads(linked, factors)[pairs[:, 0]]
    set_lead = predictive_lead + np.bincount(component, own_lead)[component] / 2
    in_ordered_set = _chances_of_order(np.where(is_alone, own_lead, set_lead), component)

    # An ordered set may hold a pair that is only related, which shows in its items' predictions.
    # A related set may hold a nested pair, which shows in that pair's own test.
    of_items = np.array([_lead(linked.rough, factors, pair) for pair in pairs])
    if_ordered = np.where(is_alone, 1, logistic(of_items - _LOG_EXCEPTION))
    if_related = np.where(is_alone, 0, logistic(own_lead + _LOG_EXCEPTION))
    has_order = linked.chances * (in_ordered_set * if_ordered + (1 - in_ordered_set) * if_related)

    stands_alone = is_alone | (in_ordered_set < 0.5)
    kinds = _kinds(linked, evidences[:, :RELATED], stands_alone, predictive_lead > FIRM_LOG_ODDS)
    chance = np.full((len(index), len(index)), np.nan)
    chance[*pairs.T] = has_order * (kinds[:, FORWARD] + kinds[:, TOGETHER])
    chance[*pairs.T[::-1]] = has_order * (kinds[:, REVERSE] + kinds[:, TOGETHER])
    return Judgement(chance, np.isin(index, component[in_ordered_set > FIRM]))


def leads(linked: Linked, factors: Rough) -> np.ndarray:
    """Give each item the lead of its connected set of pairs over the factors; 0 if it has none."""
    relation = linked.rough.relation
    by_item = np.zeros(len(relation.items))
    for component in np.unique(relation.component_index[relation.is_linked]):
        items = np.flatnonzero(relation.component_index == component)
        by_item[items] = _lead(linked.rough, factors, items)
    return by_item


def _lead(first: Rough, second: Rough, items: np.ndarray) -> float:
    """Tell how much better one fit explains these items than another, in log-likelihood.

    That is half of the lead in predicting each of their answers from all others (Besag 1975), for
    there each pair counts at both of its ends. If one model is true, the variance of a lead is
    twice its size. A more variable one is scaled down to match (Royall & Tsou 2003).
    """
    ahead = first.dependence.log_prediction[:, items] - second.dependence.log_prediction[:, items]
    by_row = ahead.sum(axis=1) / 2
    weights = first.fit.patterns.weights
    lead = weights @ by_row
    return lead * min(1, 2 * abs(lead) / (weights @ by_row**2 + 1e-12))


def _chances_of_order(lead: np.ndarray, component: np.ndarray) -> np.ndarray:
    """Give the chance that each pair's set is ordered.

    Each set's chance follows the others', through the share of ordered sets. That has a Beta(1, 3)
    prior, for most items that go together in real tests have no order.
    """
    _, first, position = np.unique(component, return_index=True, return_inverse=True)
    if_ordered = np.log(_SHARES)[:, None] + lead[first]
    log_total = np.logaddexp(if_ordered, np.log1p(-_SHARES)[:, None])
    log_posterior = 2 * np.log1p(-_SHARES) + log_total.sum(axis=1)
    posterior = np.exp(log_posterior - np.logaddexp.reduce(log_posterior))
    return (posterior @ np.exp(if_ordered - log_total))[position]


def _kinds(
    linked: Linked, evidences: np.ndarray, stands_alone: np.ndarray, predicts_best: np.ndarray
) -> np.ndarray:
    """Give the chances of the two directions, and of being learnt together.

    `discover` places a pair with all other items in view. If its set then `predicts_best`, the
    pair's own test, which takes those items to be unrelated, can make the direction doubtful but
    not overturn it.
    """
    logs = evidences + np.log(_KINDS)
    if linked.chance_of_all is not None:
        is_placed = np.arange(3) == np.where(linked.is_twin, TOGETHER, FORWARD)[:, None]
        against = np.minimum(evidences - evidences[is_placed][:, None], FIRM_LOG_ODDS)
        placed = np.where(is_placed, 0, against + _LOG_EXCEPTION)
        logs = np.where((predicts_best & ~stands_alone)[:, None], placed, logs)
    # A pair's own answers hardly tell learning an item later from slipping on it more often. The
    # items that follow it do, so what a fit loses with such pairs made equivalent counts too.
    is_doubtful = np.logaddexp(logs[:, REVERSE], logs[:, TOGETHER]) > logs[:, FORWARD] - 1
    joined = np.flatnonzero(is_doubtful & ~linked.is_twin & ~stands_alone)
    if len(joined):
        edges = linked.rough.relation.matrix.copy()
        edges[*linked.pairs[joined].T[::-1]] = True
        merged = linked.rough.moved_to(edges)
        losses = [_lead(linked.rough, merged, pair) for pair in linked.pairs[joined]]
        logs[joined[:, None], [REVERSE, TOGETHER]] -= np.maximum(losses, 0)[:, None]
    return np.exp(logs - np.logaddexp.reduce(logs, axis=1, keepdims=True))
