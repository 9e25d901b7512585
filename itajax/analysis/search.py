"""Searching for the prerequisites that hold when a general ability is allowed for.

Two relations compete. One grows from no pairs: each round adds the pairs whose answers go together
more than the model predicts, refits it, and drops the pairs that then have too little evidence.
The other is that of `discover`, less the pairs that the evidence speaks against.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from statistics import NormalDist
from typing import cast

import numpy as np

from itajax.data.cells import RIGHT, WRONG
from itajax.data.patterns import Patterns
from itajax.data.tables import contingency
from itajax.models.distributions.ability import LEAST_NODES, AbilitySLM, logistic
from itajax.models.fit import Fit, fit_model
from itajax.models.fitting.estimation import Method
from itajax.models.inference.dependence import Dependence
from itajax.runtime import progress
from itajax.structures.known_pairs import KnownPairs
from itajax.structures.structure import SurmiseRelation

_MOST_ROUNDS, MOST_GATES = 6, 1_500
# The search uses a sample of the patterns where they are more than it needs, or can afford.
_ENOUGH_PATTERNS, _ENOUGH_CELLS, _LEAST_PATTERNS, _GATES_PER_PASS = 3_000, 2**19, 2_000, 2**22
# Where a fit stops, for each parameter: usually, and if a pass costs more than so many cells
_GAINS, _LARGE_PASS, _MOST_PASSES = (2e-3, 2e-2), 2**25, 30
# What all fits of a search may cost before it stops adding pairs
_MOST_CELLS = 2**31
# No real answers obey a model so exactly that a smaller gain for each respondent would mean a pair.
_LEAST_EFFECT = 0.0015
# The first pair needs this much more evidence, so that an ability alone seldom gets any.
_FIRST_PAIR = 2.5
# A pair is tried if its z-score falls short of the evidence that it needs by less than this.
_SLACK, _SLACK_IF_NOMINATED = 0.5, 1.0
# The most log-odds that the confidence of `discover` adds to a pair's evidence
_MOST_TRUST = 2.0
# What each of its direct pairs must add to the log-likelihood, and all of them beyond a first pair
_COST_OF_DISCOVERED, _COST_OF_DISCOVERY = 1.25, 12.0
_DECISIVE = 6  # Times that cost for each pair
# Between the two relations, the better log-posterior wins, less this for each direct pair.
_COST_IN_CONTEST = 1.25
_NEARLY_ALL = 0.75


@dataclass(frozen=True)
class Tested:
    """A fitted relation, and what its direct pairs had going for them before the answers."""

    fit: Fit
    prior_log_odds: np.ndarray  # For all pairs of items
    most_support: np.ndarray | float = 1.0  # For each direct pair

    @property
    def model(self) -> AbilitySLM:
        return cast(AbilitySLM, self.fit.model)

    @cached_property
    def dependence(self) -> Dependence:
        return Dependence.of(self.model, self.fit.patterns)

    @property
    def log_odds(self) -> np.ndarray:
        """For each direct pair."""
        return self.dependence.evidence + self.prior_log_odds[*self.dependence.pairs.T]

    @property
    def is_open(self) -> np.ndarray:
        """Which direct pairs were not required."""
        return np.isfinite(self.log_odds)

    @cached_property
    def support(self) -> np.ndarray:
        """The chance of each pair of items. One that follows from others has its weakest link's."""
        relation, index = self.model.relation, self.model.relation.class_index
        chances = np.minimum(logistic(self.log_odds), self.most_support)
        found = np.eye(index.max() + 1)
        links = sorted(
            zip(index[self.dependence.pairs].tolist(), chances, strict=True),
            key=lambda link: relation.class_order[:, link[0][1]].sum(),
        )
        within = np.ones(len(found))
        for (lower, upper), chance in links:
            found[:, upper] = np.maximum(found[:, upper], np.minimum(found[:, lower], chance))
            within[upper] = min(within[upper], chance if lower == upper else 1)
        np.fill_diagonal(found, within)
        return np.where(np.eye(len(index), dtype=bool), 1, found[np.ix_(index, index)])


def is_degenerate(relation: SurmiseRelation) -> bool:
    """Tell whether nearly all items are equivalent, which says only that they all correlate."""
    return bool(np.bincount(relation.class_index).max() > max(_NEARLY_ALL * len(relation.items), 3))


def is_affordable(relation: SurmiseRelation, most_gates: int) -> bool:
    # Planning a diagram with more edges would take long, and hardly ever succeeds.
    if relation.class_covers.sum() > most_gates // 6:
        return False
    return not relation.n_pairs or relation.among_linked.is_within(most_gates)


def fit_ability_alone(patterns: Patterns) -> Fit:
    start = AbilitySLM.initial(SurmiseRelation.empty(patterns.items))
    return _fit_roughly(start.with_nodes(LEAST_NODES), patterns)


def _fit_roughly(start: AbilitySLM, patterns: Patterns) -> Fit:
    is_large = len(patterns.codes) * start.summation.cells_per_row > _LARGE_PASS
    with progress.muted():
        return fit_model(start, patterns, Method(None, 1, 0, _MOST_PASSES, _GAINS[is_large]))


def search(
    patterns: Patterns,
    relations: dict[str, SurmiseRelation],
    confidence: np.ndarray | None,
    min_overlap: float | None,
    seed: int,
    known: KnownPairs,
) -> tuple[Fit, Tested]:
    """Give the fit without pairs, and the best relation, which may be that one.

    `relations` are the other methods' by name, and `confidence` is that of `discover`.
    """
    n, m = patterns.codes.shape
    most = max(_ENOUGH_PATTERNS, _ENOUGH_CELLS // m, n // 5)
    discovered = relations.get("discover")
    if discovered is not None and discovered.n_pairs and not is_degenerate(discovered):
        n_gates = discovered.among_linked.circuit.n_gates
        most = min(most, max(_LEAST_PATTERNS, _GATES_PER_PASS // n_gates))
    else:
        discovered = None
    patterns, nominated = patterns.sample(most, seed), np.zeros((m, m), bool)
    for relation in relations.values():
        nominated[*relation.direct_pairs.T] = nominated[*relation.direct_pairs.T[::-1]] = True
    alone = fit_ability_alone(patterns)
    searching = Search(alone, contingency(patterns).evidence(min_overlap), known)
    found = searching.best(nominated, discovered, confidence)
    progress.report("Searching for pairs", 1)
    return alone, found


class Search:
    def __init__(self, alone: Fit, is_judged: np.ndarray, known: KnownPairs) -> None:
        """`is_judged` flags the pairs that enough respondents answered."""
        self._patterns, self._is_judged = alone.patterns, is_judged
        self._cells = self._last_cells = 0
        self._n_candidates = max(np.triu(is_judged, 1).sum(), 10)
        # The required pairs are part of the baseline, and are certain.
        self._known, self._certainty = known, np.where(known.required, np.inf, 0)
        self._alone = Tested(alone, self._certainty)
        self._alone = Tested(self._refitted(self._alone, known.required), self._certainty)
        right, wrong = map(self._patterns.weighted_count, (RIGHT, WRONG))
        self._ease = (right + 0.5) / (right + wrong + 1)

    def best(
        self,
        nominated: np.ndarray,
        discovered: SurmiseRelation | None,
        confidence: np.ndarray | None,
    ) -> Tested:
        """Give the better of the two relations, or no pairs if neither is worth its pairs."""
        rival, to_beat = self._alone, 0.0
        if discovered is not None and confidence is not None:
            found = self._discovered(discovered, confidence)
            costs = np.full(found.is_open.sum(), _COST_OF_DISCOVERED)
            if (margin := self._worth(found, costs) - self._cost(0) - _COST_OF_DISCOVERY) > 0:
                rival = found = self._as_a_whole(found, margin)
                to_beat = self._merit(found)
            # A contest with a large relation of such strength would take long, and be lost.
            if self._worth(found, _DECISIVE * costs) > 0 and 4 * self._cells > _MOST_CELLS:
                return found
        grown = self._grown(nominated, to_beat)
        is_real = self._worth(grown, self._cost(np.arange(grown.is_open.sum()))) > _FIRST_PAIR
        return grown if is_real and self._merit(grown) > to_beat else rival

    def _as_a_whole(self, tested: Tested, margin: float) -> Tested:
        """Pairs that pass only together get no more support than their set has.

        The variance of a gain in log-likelihood between samples is about twice that gain.
        """
        of_set = NormalDist(0, np.sqrt(2 * self._gain(tested))).cdf(margin)
        alone = logistic(tested.dependence.evidence - self._cost(0))
        return replace(tested, most_support=np.where(tested.is_open, np.maximum(of_set, alone), 1))

    def _cost(self, n_others: int | np.integer | np.ndarray) -> np.ndarray:
        """The evidence that a pair needs. Among many true pairs, one more is less of a surprise."""
        least = max(_LEAST_EFFECT * self._patterns.n, 1)
        return np.maximum(np.log(self._n_candidates / (n_others + 1)), least)

    def _gain(self, tested: Tested) -> float:
        return tested.fit.log_posterior - self._alone.fit.log_posterior

    def _merit(self, tested: Tested) -> float:
        return self._gain(tested) - _COST_IN_CONTEST * len(tested.model.relation.direct_pairs)

    def _worth(self, tested: Tested, costs: np.ndarray) -> float:
        """A pair can also gain by bending its items' curves, which its evidence leaves out."""
        return (
            min(self._gain(tested), tested.dependence.evidence[tested.is_open].sum()) - costs.sum()
        )

    def _refitted(self, last: Tested, edges: np.ndarray) -> Fit:
        relation = SurmiseRelation.closure(edges, self._patterns.items)
        if relation == self._alone.model.relation:
            return self._alone.fit
        fit = _fit_roughly(last.model.moved_to(relation), self._patterns)
        per_pass = len(self._patterns.codes) * fit.model.summation.cells_per_row
        self._last_cells = (fit.passes + 2) * per_pass
        self._cells += self._last_cells
        return fit

    def _discovered(self, relation: SurmiseRelation, confidence: np.ndarray) -> Tested:
        confidence = np.where(relation.matrix.T, np.minimum(confidence, confidence.T), confidence)
        odds = confidence / np.maximum(1 - confidence, 1e-9)
        trust = np.log(odds.clip(1, np.exp(_MOST_TRUST)))
        return self.pruned(relation, trust, self._alone, _COST_OF_DISCOVERED)

    def pruned(
        self, relation: SurmiseRelation, prior_log_odds: np.ndarray, tested: Tested, cost: float = 0
    ) -> Tested:
        """Fit a relation from `tested`, and drop its pairs until each is likelier than not.

        Give up on one that gains less than this `cost` for each pair.
        """
        edges = relation.matrix | self._known.required
        while True:
            tested = Tested(self._refitted(tested, edges), prior_log_odds + self._certainty)
            is_hopeless = self._gain(tested) < cost * tested.is_open.sum()
            if is_hopeless or not self._drop_failed(tested, edges):
                return tested

    def _grown(self, nominated: np.ndarray, to_beat: float) -> Tested:
        edges, tested = self._known.required.copy(), self._alone
        is_open, merit = self._is_judged.copy(), 0.0
        for done in count(1):
            progress.report("Searching for pairs", min(done / (_MOST_ROUNDS + 2), 0.99))
            changed = self._drop_failed(tested, edges)
            if done <= _MOST_ROUNDS and self._cells + 3 * self._last_cells < _MOST_CELLS:
                changed |= self._add_likely(tested, edges, is_open, nominated)
            if not changed:
                break
            tested = self._by_multiplicity(self._refitted(tested, edges))
            gained, merit = self._merit(tested) - merit, self._merit(tested)
            # Each round gains less than the last, so this one may be unable to catch up.
            if to_beat and merit + 2 * max(gained, 0) < to_beat:
                return self._alone
        return tested

    def _by_multiplicity(self, fit: Fit) -> Tested:
        tested = Tested(fit, np.zeros(self._is_judged.shape))
        n_likely = int(np.count_nonzero(tested.dependence.evidence > 2))
        tested.prior_log_odds[:] = self._certainty - self._cost(max(n_likely - 1, 0))
        return tested

    def _drop_failed(self, tested: Tested, edges: np.ndarray) -> bool:
        """Remove from `edges` the direct pairs that are less likely than not."""
        index = tested.model.relation.class_index
        failed = tested.dependence.pairs[tested.log_odds <= 0]
        for lower, upper in failed:
            if index[lower] != index[upper]:
                edges[np.ix_(index == index[lower], index == index[upper])] = False
            else:
                others = (index == index[upper]) & (np.arange(len(index)) != upper)
                edges[upper, others] = edges[others, upper] = False
        edges |= self._known.required
        # Required pairs may restore a failed one, and trying again would then never end.
        return not np.array_equal(
            SurmiseRelation.closure(edges).matrix, tested.model.relation.matrix
        )

    def _add_likely(
        self, tested: Tested, edges: np.ndarray, is_open: np.ndarray, nominated: np.ndarray
    ) -> bool:
        """Add to `edges` at most one new pair for each item. No pair is tried twice."""
        z, items = tested.dependence.association, self._patterns.items
        needed = np.sqrt(2 * self._cost(np.count_nonzero(tested.log_odds > 0)))
        slack = np.where(nominated, _SLACK_IF_NOMINATED, _SLACK)
        likely = np.argwhere(np.triu(is_open & (z > needed - slack), 1))
        order, taken = SurmiseRelation.closure(edges).matrix.copy(), np.zeros(len(z), bool)
        new = []
        for i, j in likely[np.argsort(-z[*likely.T], kind="stable")].tolist():
            if not (taken[i] or taken[j] or order[i, j] or order[j, i]):
                i, j = (i, j) if self._ease[i] >= self._ease[j] else (j, i)
                if self._known.allows(order, i, j):
                    order[np.ix_(order[:, i], order[j])] = taken[i] = taken[j] = True
                    new.append((i, j))
        # Where all of them would make the diagram too wide to sum, the likelier half may not.
        while new:
            wider = edges.copy()
            wider[*np.transpose(new)] = True
            if is_affordable(SurmiseRelation.closure(wider, items), MOST_GATES):
                edges[:], is_open[*np.sort(new).T] = wider, False
                return True
            new = new[: len(new) // 2]
        return False
