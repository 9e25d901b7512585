"""Linking the items that go together by pairs, which are then judged for their direction."""

from __future__ import annotations

from collections.abc import Sequence, Sized
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from itajax.analysis.search import direction
from itajax.analysis.search.grouping import forest
from itajax.analysis.search.trials import Rough, is_affordable
from itajax.derivation.discovery.result import FIRM
from itajax.models import effort
from itajax.models.distributions.ability import logistic
from itajax.structures.known_pairs import KnownPairs
from itajax.structures.structure import SurmiseRelation

# No real answers obey a model so exactly that a smaller gain for each respondent would mean
# anything. It is that of a residual correlation of 0.055.
LEAST_EFFECT = 0.0015
FIRM_LOG_ODDS = float(np.log(FIRM / (1 - FIRM)))


@dataclass(frozen=True)
class Linked:
    rough: Rough
    prior: np.ndarray  # For all pairs of items, the log-odds of a link before its evidence
    chance_of_all: float | None = None  # That the relation holds at all, if it was taken as a whole

    @property
    def pairs(self) -> np.ndarray:
        return self.rough.relation.direct_pairs

    @property
    def evidence(self) -> np.ndarray:
        return self.rough.dependence.evidence if len(self.pairs) else np.zeros(0)

    @property
    def log_odds(self) -> np.ndarray:
        """For each direct pair; infinite if it was required."""
        return self.evidence + self.prior[*self.pairs.T]

    @property
    def chances(self) -> np.ndarray:
        """That each direct pair's items are linked at all"""
        if self.chance_of_all is None:
            return logistic(self.log_odds)
        # The evidence and the confidence of `discover` rest on the same answers, so they are
        # averaged. A pair that passes only with the others is no surer than they are together.
        alone = logistic(self.evidence - np.log(self.prior.size))
        return np.minimum(logistic(self.log_odds / 2), np.maximum(self.chance_of_all, alone))

    @property
    def is_twin(self) -> np.ndarray:
        lower, upper = self.rough.relation.class_index[self.pairs.T]
        return lower == upper

    @property
    def n_open(self) -> int:
        return int(np.isfinite(self.log_odds).sum())


class Bar:
    """How much evidence a link needs. Among many, one more is less of a surprise."""

    def __init__(self, is_judged: np.ndarray, n_respondents: float) -> None:
        self._n_candidates = max(np.triu(is_judged, 1).sum(), 10)
        self._least = max(LEAST_EFFECT * n_respondents, 1)
        self._is_judged = is_judged

    def beside(self, n_links: int) -> float:
        """Give the log of the prior odds against a further link (Scott & Berger 2010)."""
        return max(np.log(self._n_candidates / (n_links + 1)), self._least)

    def among(self, evidence: np.ndarray) -> float:
        """Give the bar beside the others of these that pass it."""
        ranked = np.sort(evidence)[::-1][: len(self._is_judged)]
        n_links = sum(1 for k, each in enumerate(ranked) if each > self.beside(k))
        return self.beside(max(n_links - 1, 0))

    def cost(self, sets: Sequence[Sized]) -> float:
        """Related sets cost as much as the links that would join their items."""
        return sum(map(self.beside, range(sum(len(each) - 1 for each in sets))))

    def least_z(self, z: np.ndarray) -> float:
        return np.sqrt(2 * self.among(z[np.triu(self._is_judged, 1)].clip(0) ** 2 / 2))


class Linker:
    def __init__(
        self, alone: Rough, factors: Rough, bar: Bar, is_judged: np.ndarray, known: KnownPairs
    ) -> None:
        """`is_judged` flags the pairs that may be linked."""
        self._factors = factors
        self._bar = bar
        self._is_judged = is_judged
        self._known = known
        self._certainty = np.where(known.required, np.inf, 0)
        self.baseline = Linked(alone.moved_to(known.required), self._certainty)

    def merit(self, linked: Linked) -> float:
        """Give the gain over the baseline, less one for each pair, as in the AIC."""
        return self._gain(linked) - linked.n_open

    def _gain(self, linked: Linked) -> float:
        return linked.rough.fit.log_posterior - self.baseline.rough.fit.log_posterior

    def as_a_whole(self, relation: SurmiseRelation, confidence: np.ndarray) -> Linked | None:
        """Take the relation of `discover`, if its merit is two standard errors above 0.

        Its confidences are then the prior odds of its pairs, from even up to firm. The variance of
        a gain in log-likelihood is about twice that gain (Vuong 1989).
        """
        confidence = np.where(relation.matrix.T, np.minimum(confidence, confidence.T), confidence)
        confidence = confidence.clip(0.5, FIRM)
        prior = np.log(confidence / (1 - confidence))
        start = Linked(self._factors, self._certainty)
        linked = self.pruned(start, relation.matrix & self._is_judged, prior, may_give_up=True)
        # A pair can also gain by bending its items' curves, which its evidence leaves out.
        gain = min(self._gain(linked), linked.evidence[np.isfinite(linked.log_odds)].sum())
        z = (gain - linked.n_open) / np.sqrt(2 * max(gain, 1))
        return replace(linked, chance_of_all=NormalDist(2).cdf(z)) if z > 2 else None

    def pruned(
        self, last: Linked, edges: np.ndarray, prior: np.ndarray | None, may_give_up: bool = False
    ) -> Linked:
        """Fit these edges, and drop pairs until each is likelier than not.

        Without a `prior`, each pair must meet the `bar`.
        """
        edges = edges | self._known.required
        while True:
            rough = last.rough.moved_to(edges)
            last = Linked(
                rough, self._certainty + (self._by_bar(rough) if prior is None else prior)
            )
            if may_give_up and self.merit(last) < 0:
                return last
            edges = _without(edges, rough.relation, last.pairs[last.log_odds <= 0])
            edges |= self._known.required
            # Required pairs may restore a failed one, and trying again would then never end.
            if np.array_equal(SurmiseRelation.closure(edges).matrix, rough.relation.matrix):
                return last

    def _by_bar(self, rough: Rough) -> float:
        return -self._bar.among(Linked(rough, self._certainty).evidence)

    def outgrows_trees(self, linked: Linked) -> bool:
        """Tell whether it beats the factors, with more clear pairs than trees on their sets."""
        n_clear = np.count_nonzero(linked.evidence > self._bar.among(linked.evidence))
        n_in_trees = sum(len(members) - 1 for members in self._factors.model.related)
        is_better = linked.rough.fit.log_posterior > self._factors.fit.log_posterior
        return bool(is_better and n_clear > n_in_trees)

    def planted(self, is_open: np.ndarray) -> Linked:
        """Link each related set by a tree, which may also take the open pairs."""
        is_open = is_open.copy()
        for members in self._factors.model.units.sets:
            is_open[np.ix_(members, members)] = True
        start = Linked(self._factors, self._certainty)
        return self.grown(start, is_open) or self.baseline

    def grown(self, last: Linked, is_open: np.ndarray) -> Linked | None:
        """Add a forest of the open pairs that go together, or give None if there are none."""
        order = SurmiseRelation.closure(last.rough.relation.matrix | self._known.required)
        z = last.rough.dependence.association
        needed = min(self._bar.least_z(z), np.sqrt(2 * self._bar.beside(last.n_open)))
        is_new = self._is_judged & ~order.matrix & ~order.matrix.T
        pairs = forest(z, is_open & is_new & (z > needed))
        edges = order.matrix
        wider = self.widened(edges, self._directed(pairs), effort.MOST_SEARCH_GATES)
        return None if np.array_equal(wider, edges) else self.pruned(last, wider, None)

    def _directed(self, pairs: np.ndarray) -> np.ndarray:
        """Point each pair in its likelier direction. One that is learnt together fits either."""
        evidences = direction.log_evidences(self._factors.model, self._factors.fit.patterns, pairs)
        is_reversed = evidences[:, direction.REVERSE] > evidences[:, direction.FORWARD]
        turned = pairs[:, ::-1]
        return np.where(is_reversed[:, None], turned, pairs)

    def widened(self, edges: np.ndarray, pairs: np.ndarray, most_gates: int) -> np.ndarray:
        """Add the pairs that are allowed, or the first of them if all would be too many to sum."""
        while True:
            wider = edges.copy()
            order = SurmiseRelation.closure(edges).matrix.copy()
            for prerequisite, item in pairs.tolist():
                if self._known.allows(order, prerequisite, item):
                    wider[prerequisite, item] = True
                    order[np.ix_(order[:, prerequisite], order[item])] = True
            relation = SurmiseRelation.unchecked(order, self._factors.model.items)
            if not len(pairs) or is_affordable(relation, most_gates):
                return wider
            pairs = pairs[: len(pairs) * 2 // 3]


def _without(edges: np.ndarray, relation: SurmiseRelation, pairs: np.ndarray) -> np.ndarray:
    """Remove direct pairs. Of two equivalent items, the second leaves their class."""
    edges = edges.copy()
    index = relation.class_index
    for lower, upper in pairs:
        if index[lower] != index[upper]:
            edges[np.ix_(index == index[lower], index == index[upper])] = False
        else:
            others = (index == index[upper]) & (np.arange(len(index)) != upper)
            edges[upper, others] = False
            edges[others, upper] = False
    return edges
