"""The steps of the search.

The items that go together beyond a general ability are explained twice: by pairs, and by shared
factors. Each connected set of pairs, and each single pair, is then judged against the factors.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from itajax.analysis.search import timing
from itajax.analysis.search.grouping import clusters
from itajax.analysis.search.judging import judged, leads
from itajax.analysis.search.links import LEAST_EFFECT, Bar, Linked, Linker
from itajax.analysis.search.result import Searched
from itajax.analysis.search.trials import Rough, is_degenerate
from itajax.data.patterns import Patterns
from itajax.data.tables import contingency
from itajax.errors import InputError
from itajax.models import effort
from itajax.models.units.related import RelatedItems
from itajax.runtime import progress
from itajax.structures.known_pairs import KnownPairs
from itajax.structures.listing import order_ideals
from itajax.structures.structure import SurmiseRelation

_MOST_ROUNDS = 3  # Each can give an item a further prerequisite.
# The first sets are found under a Rasch model. With free slopes the ability would become that of
# the largest set, and with free rates it could pass through several sets in turn.
_RASCH = {"tied_slope": True, "fixed_beta": 0.02, "fixed_eta": 0.05}
_MOST_STATES_OF_SET = 256  # A found set with pairs has its states listed. More would be slow.


class Hints(NamedTuple):
    """What is known, or proposed, before the search."""

    known: KnownPairs
    discovered: SurmiseRelation | None = None  # By `discover`,
    confidence: np.ndarray | None = None  # with its confidences
    related: Sequence[np.ndarray] | None = None  # The user's sets, in place of any that are found
    proposed: np.ndarray | None = None  # An expert's pairs


def search(patterns: Patterns, hints: Hints, min_overlap: float | None, seed: int) -> Searched:
    if hints.discovered is not None and is_degenerate(hints.discovered):
        hints = hints._replace(discovered=None)
    patterns = effort.search_sample(patterns, hints.discovered, seed)
    tables = contingency(patterns)
    alone = Rough.alone(patterns)
    z = alone.dependence.association
    is_judged = tables.evidence(min_overlap) & ~np.eye(len(z), dtype=bool)
    bar = Bar(is_judged, patterns.n)
    declared = hints.related or []
    is_declared = np.isin(np.arange(len(z)), np.concatenate([np.zeros(0, int), *declared]))
    may_cluster = is_judged & np.outer(~is_declared, ~is_declared)
    factors = _factors(alone, bar, may_cluster * tables.overlap, declared)
    is_rushed = timing.rushed_items(factors, np.sqrt(2 * bar.beside(0)))
    linker = Linker(alone, factors, bar, is_judged & ~np.outer(is_rushed, is_rushed), hints.known)
    progress.report("Searching for pairs", 0.4)
    linked = _best_links(linker, factors, hints, is_declared)
    if hints.proposed is not None:
        linked = _with_proposed(linker, linked, hints.proposed)
    progress.report("Searching for pairs", 0.8)

    chance, is_ordered = judged(linked, factors)
    chance[hints.known.forbidden] = 0
    chance[hints.known.required] = 1
    evidence = np.full(z.shape, np.nan)
    evidence[*linked.pairs.T] = linked.evidence
    evidence[*linked.pairs.T[::-1]] = linked.evidence
    edges = _edges(chance, hints.known, declared)
    sets = hints.related
    if sets is None:
        sets = _remaining_sets(factors.model.units.sets, edges, is_ordered)
    nearest = linked.rough if is_ordered.any() else factors
    best = nearest.moved_to(edges, sets)
    progress.report("Searching for pairs", 1)
    return Searched(alone, best, chance, evidence, is_rushed)


def _factors(alone: Rough, bar: Bar, overlap: np.ndarray, declared: Sequence[np.ndarray]) -> Rough:
    """Cluster the items, fit a factor for each cluster, and cluster again on that ability.

    Only the pairs with an `overlap` count.
    """

    def sets_of(rough: Rough) -> list[np.ndarray]:
        z = rough.dependence.association * (overlap > 0)
        least_mean = np.sqrt(2 * LEAST_EFFECT * overlap)
        is_free = overlap.sum(axis=0) > 0
        return [*declared, *clusters(z, bar.least_z(z), least_mean, is_free)]

    if not sets_of(alone):
        return alone
    last = Rough.of(Rough.first_model(alone.model.items), alone.fit.patterns, _RASCH)
    fits: list[Rough] = []
    for _ in range(_MOST_ROUNDS):
        last = (last.moved_to if fits else last.refitted)(alone.relation.matrix, sets_of(last))
        fits.append(last)
    # The last has the sets that stand under free slopes, unless it has lost a clear one.
    return max(
        reversed(fits), key=lambda rough: rough.fit.log_posterior - bar.cost(rough.model.related)
    )


def _best_links(linker: Linker, factors: Rough, hints: Hints, is_declared: np.ndarray) -> Linked:
    """Grow links from none, and take those of `discover` instead if they have more merit."""
    whole = None
    if hints.discovered is not None and hints.discovered.n_pairs and hints.confidence is not None:
        whole = linker.as_a_whole(hints.discovered, hints.confidence)
    if whole and linker.outgrows_trees(whole):
        return whole
    # No cluster could join a declared item to another, so their pairs are tried too.
    linked = linker.planted(np.not_equal.outer(is_declared, is_declared))
    gained = linker.merit(linked)
    for _ in range(_MOST_ROUNDS - 1):
        # Each round gains less than the last, so the next ones may be unable to catch up.
        if whole and linker.merit(linked) + gained < linker.merit(whole):
            break
        # A set that shares a factor would take up ever more pairs.
        lead = leads(linked, factors)
        is_open = np.logical_or.outer(lead > 0, lead > 0) & np.outer(lead >= 0, lead >= 0)
        wider = linker.grown(linked, is_open) if is_open.any() else None
        if wider is None or linker.merit(wider) <= linker.merit(linked):
            break
        gained = linker.merit(wider) - linker.merit(linked)
        linked = wider
    return whole if whole and linker.merit(whole) > linker.merit(linked) else linked


def _with_proposed(linker: Linker, linked: Linked, pairs: np.ndarray) -> Linked:
    """An expert's word gives a pair even odds, if it had no better ones."""
    prior = linked.prior.copy()
    lower, upper = pairs.T
    prior[lower, upper] = prior[lower, upper].clip(0)
    edges = linker.widened(linked.rough.relation.matrix, pairs, effort.MOST_RIVAL_GATES)
    return replace(linker.pruned(linked, edges, prior), chance_of_all=linked.chance_of_all)


def _edges(chance: np.ndarray, known: KnownPairs, declared: Sequence[np.ndarray]) -> np.ndarray:
    """Keep the pairs that are likelier than not, the likeliest first. The user's sets go before."""
    order = known.required
    pairs = np.argwhere(chance > 0.5)
    chances = chance[chance > 0.5]
    likeliest_first = np.argsort(-chances, kind="stable")
    for prerequisite, item in pairs[likeliest_first].tolist():
        if known.allows(order, prerequisite, item):
            wider = order | np.outer(order[:, prerequisite], order[item])
            order = wider if not declared or _can_be_summed(wider, declared) else order
    return order


def _can_be_summed(order: np.ndarray, sets: Sequence[np.ndarray]) -> bool:
    try:
        RelatedItems(SurmiseRelation.unchecked(order, tuple(range(len(order)))), sets)
    except InputError:
        return False
    return True


def _remaining_sets(
    sets: Sequence[np.ndarray], edges: np.ndarray, is_ordered: np.ndarray
) -> list[np.ndarray]:
    """Take out of the sets what the pairs explain, and what could not be summed beside them."""
    relation = SurmiseRelation.closure(edges)
    index = relation.component_index
    is_taken = is_ordered & relation.is_linked
    remaining = []
    for members in sets:
        members = members[~is_taken[members]]
        if relation.is_linked[members].any():
            joined = relation.at(np.flatnonzero(np.isin(index, index[members])))
            if order_ideals(joined.class_order, joined.class_index, _MOST_STATES_OF_SET) is None:
                members = members[~relation.is_linked[members]]
        if len(np.unique(index[members])) > 1:
            remaining.append(members)
            is_taken |= np.isin(index, index[members])
    return remaining
