"""A chance of learning that rises with a general ability: the SLM with an ability."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np
from jax.typing import ArrayLike

from itajax.errors import InputError, whole_number
from itajax.kernels.distributions import LearningByAbility
from itajax.kernels.population import Population, normal_nodes
from itajax.models.information import explained_variance
from itajax.models.model import ItemCurvature, Model
from itajax.models.parameters.blocks import BETA, ERROR_SMOOTHING, ETA, Block, Parameters, Pooled
from itajax.models.parameters.constraints import Options, joined_ties
from itajax.models.parameters.layout import Layout
from itajax.models.parameters.transforms import Real
from itajax.models.parameters.values import ByName, range_check, values_by_name
from itajax.models.summation import Summation
from itajax.models.units.base import Units
from itajax.models.units.catalogue import units_of
from itajax.models.units.items import ListedItems
from itajax.models.units.related import Related, RelatedItems, related_positions
from itajax.runtime.shapes import bucket
from itajax.structures.structure import SurmiseRelation

# The ranges are those that item response models show on real tests.
SLOPE = Block(
    "slope", "units", Real(1.0, 1.5), start=1.5, other_starts=(0.5, 2.5), generic=(0.8, 2.0)
)
INTERCEPT = Block(
    "intercept", "units", Real(0.0, 2.0), start=0.5, other_starts=(-1.0, 2.0), generic=(0.0, 1.5)
)
LOADING = Block(
    "loading", "units", Real(1.0, 1.5), start=1.0, other_starts=(0.5, 2.0), generic=(0.8, 1.5)
)
# Few learners guess throughout, and then among two to five options.
GUESSERS = (
    Block("guesser_share", "guessers", start=0.02, smoothing=Pooled(0, 0.01, 10)),
    Block("guesser_chance", "guessers", start=0.35, smoothing=Pooled(0, 0.35, 100)),
)
_LOADING_DEVIATION = 1.5
_KNOWN_SHARE_OF_FACTOR = 0.6  # About the correlation of a factor with its estimate from a few items
_PROBIT_SCALE = 1.7  # The logistic function is close to a normal one with this deviation.
_DEVIATIONS = {"slope_prior": 1.0, "intercept_prior": 2.0}
# For items without pairs: a typical rate of such models, and the answers that its prior is worth
_LONE_ERRORS = {"beta": (0.04, 15), "eta": (0.08, 10)}

# Fewer nodes miss even the prior's shape, and more than the most are closer than any test needs.
LEAST_NODES = 16
MOST_NODES = 256
# Sums over equally spaced nodes are good to about 1e-3 if the nodes are this close: in standard
# errors of the ability, and in the logits of the steepest unit.
_SPACING_IN_ERRORS = 1.45
_SPACING_IN_LOGITS = 2.2


def logistic(x: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(x / 2)


class AbilitySLM(Model):
    """The SLM in which a learner of ability θ ~ N(0, 1) has g = logistic(slope · θ + intercept).

    Without pairs it is the four-parameter logistic item response model, and on skills without
    pairs the higher-order DINA model.

    Args:
        relation: A `SurmiseRelation`, whose states are never listed, or a `SkillMap`.
        beta: The chance of failing a mastered item: one for all, one for each, or a dict by item.
        eta: The chance of solving an item that is not mastered, likewise.
        slope: How much the ability helps to learn each item, or skill, likewise.
        intercept: The log-odds that an average learner who is ready learns it, likewise.
            Equivalent items must share these two.
        nodes: Over how many abilities to sum. By default as many as the parameters need.
        related: Lists of items that each share a factor u ~ N(0, 1), such as a passage's.
        loading: What u adds to their log-odds, like the slope. Other items have none.
        guesser_share: The share of the learners who answer at random, if any may.
        guesser_chance: Their chance of a right answer.
    """

    kind = "ability"
    title = "SLM with an ability"
    blocks = BETA, ETA, SLOPE, INTERCEPT
    optional_blocks = LOADING, *GUESSERS
    distribution = LearningByAbility()
    settings = ("nodes",)
    file_version = 2
    methods = "map", "ml"
    tolerance = 1e-5  # The sum over the nodes is no more exact than that.
    may_diverge = True

    def __init__(
        self,
        relation: object,
        beta: object,
        eta: object,
        slope: object,
        intercept: object,
        nodes: int | None = None,
        *,
        related: Related | None = None,
        loading: object = None,
        guesser_share: object = None,
        guesser_chance: object = GUESSERS[1].start,
    ) -> None:
        units = _units(relation, related)
        given = {"beta": beta, "eta": eta, "slope": slope, "intercept": intercept}
        if units.sets:
            given["loading"] = _loadings(LOADING.start if loading is None else loading, units)
        elif loading is not None and np.any(np.asarray(loading)):
            raise InputError("A loading needs sets of related items, as related=.")
        if guesser_share is not None:
            given |= {"guesser_share": guesser_share, "guesser_chance": guesser_chance}
        blocks = tuple(b for b in (*self.blocks, *self.optional_blocks) if b.name in given)
        summation = Summation(units, self.distribution, blocks, _checked_nodes(nodes))
        super().__init__(summation, given)
        if nodes is None:
            self._fill(replace(summation, n_nodes=self._nodes_needed()), self.notes, self._leaves)

    @cached_property
    def slope(self) -> np.ndarray:
        return self.by_name("slope")

    @cached_property
    def intercept(self) -> np.ndarray:
        return self.by_name("intercept")

    @cached_property
    def loading(self) -> np.ndarray:
        """0 for an item in no related set"""
        return self.by_name("loading") if self.related else np.zeros(len(self.units.topics))

    @property
    def guesser_share(self) -> np.ndarray | None:
        return self.parameters.get("guesser_share")

    @property
    def guesser_chance(self) -> np.ndarray | None:
        return self.parameters.get("guesser_chance")

    def replace(self, **changed: ArrayLike | Mapping[str | int, ArrayLike]) -> Self:
        """See `Model.replace`. Items in no related set keep a loading of 0."""
        model = super().replace(**changed)
        if "loading" not in changed:
            return model
        loading = model._leaves["loading"]
        is_related = _is_related(self.units)[self.units.order.first_of_classes]
        return model._copy(loading=loading * np.broadcast_to(is_related, loading.shape))

    def layout(self, options: Options) -> Layout:
        """Of two related units only the product of the loadings shows, so they share one."""
        if not self.related:
            return super().layout(options)
        index = self.relation.class_index
        sizes = (len(np.unique(index[items])) for items in self.units.sets)
        twos = [names for names, size in zip(self.related, sizes, strict=True) if size == 2]
        layout = super().layout(
            {**options, "tied_loading": joined_ties(options.get("tied_loading"), twos)}
        )
        is_unrelated = ~_is_related(self.units)[self.units.order.first_of_classes]
        return layout.holding({"loading": is_unrelated}, {"loading": np.zeros(self.units.n_units)})

    @property
    def nodes(self) -> int:
        return self.summation.n_nodes

    def with_nodes(self, nodes: int) -> Self:
        """Give the model that sums over so many abilities."""
        return self._copy(replace(self.summation, n_nodes=_checked_nodes(nodes)))

    def refined(self) -> Self:
        needed = self._nodes_needed()
        return self if needed <= self.nodes else self.with_nodes(needed)

    def coarsened(self, share_answered: float) -> Self:
        """Long diagrams, and learners with few answers, need fewer nodes than the rule gives."""
        nodes = bucket(round(self.nodes * np.sqrt(share_answered) / 2))
        return self.with_nodes(max(nodes, LEAST_NODES))

    def _nodes_needed(self) -> int:
        g, ready = self._curves(self.parameters, np.linspace(-3, 3, 25))
        reach = 1 if self.skills else np.abs(1 - self.beta - self.eta)
        information = (reach * self.slope**2) @ (ready * g * (1 - g))
        least_error = 1 / np.sqrt(1 + information.max())
        steepest = max(np.abs(self.slope).max(), 1)
        spacing = min(_SPACING_IN_ERRORS * least_error, _SPACING_IN_LOGITS / steepest)
        sizes = (bucket(n) for n in range(LEAST_NODES, MOST_NODES, 8))
        return next((n for n in sizes if np.diff(normal_nodes(n))[0] <= spacing), MOST_NODES)

    def _curves(
        self, parameters: Parameters, abilities: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give each topic's chance of being learnt once ready, and of being ready, by ability."""
        order = self.units.order
        g = logistic(
            parameters["slope"][..., None] * abilities + parameters["intercept"][..., None]
        )
        ready = np.ones_like(g)
        if order.class_order.any():
            ready = np.exp(order.class_order.T.astype(float) @ np.log(g + 1e-300))
        return g[..., order.class_index, :], ready[..., order.class_index, :]

    def _draw_chances_of_learning(
        self, parameters: Parameters, rng: np.random.Generator, n: int
    ) -> np.ndarray:
        abilities = rng.normal(size=n)
        logits = np.outer(parameters["slope"], abilities) + parameters["intercept"][:, None]
        for items in self.units.sets:
            units = np.unique(self.relation.class_index[items])
            logits[units] += np.outer(parameters["loading"][units], rng.normal(size=n))
        return logistic(logits)

    @property
    def _flattening(self) -> np.ndarray:
        """Averaged over its factor, a related item's curve is flatter by about this."""
        return 1 / np.hypot(1, self.loading / _PROBIT_SCALE)

    def chances_of_learning(self, ability: np.ndarray | None) -> np.ndarray:
        logits = np.outer(self.slope, np.asarray(ability)) + self.intercept[:, None]
        return logistic(logits * self._flattening[:, None]).T

    def question_worth(self, mastery: np.ndarray, ability_se: np.ndarray | None) -> np.ndarray:
        if self.skills or ability_se is None:
            return super().question_worth(mastery, ability_se)
        trend = self.slope * self._flattening * mastery * (1 - mastery) * ability_se[:, None]
        return explained_variance(mastery, trend, self.beta, self.eta, self.relation.matrix)

    @property
    def priors_follow_fit(self) -> bool:
        return not self.skills

    def priors(self, is_fitted: bool) -> Options:
        """The error rates start from low ones, as item response models have them.

        Once fitted, those of items with pairs are smoothed as in the SLM. Where lone items are the
        majority, theirs are drawn to the mean rate instead.
        """
        priors = {**_DEVIATIONS, **super().priors(is_fitted)}
        if self.related:
            priors["loading_prior"] = _LOADING_DEVIATION
        if not self.priors_follow_fit:
            return priors
        is_linked = self.relation.is_linked
        is_pooled = (is_linked | (is_linked.mean() >= 0.5)) & is_fitted
        for name, (typical, worth) in _LONE_ERRORS.items():
            # The typical rate counts as two further items.
            centre = np.mean([typical, typical, *(self.parameters[name] if is_fitted else ())])
            priors[f"{name}_prior"] = Pooled(
                worth=np.where(is_pooled, ERROR_SMOOTHING.worth, 0),
                usual=np.where(is_pooled, ERROR_SMOOTHING.usual, centre),
                worth_of_usual=np.where(is_pooled, ERROR_SMOOTHING.worth_of_usual, worth),
            )
        return priors

    @property
    def curvature(self) -> ItemCurvature | None:
        return None if self.skills else self._item_curvature

    def _item_curvature(self, parameters: Parameters, answered: np.ndarray) -> np.ndarray:
        """Give the information of an item's answers if the ability and the readiness were known."""
        population = Population.normal(LEAST_NODES)
        nodes = np.asarray(population.nodes)
        shares = np.exp(population.log_weights)
        g, ready = self._curves(parameters, nodes)
        by_block = [nodes, np.ones_like(nodes)]
        if self.related:  # The factor is taken to be known too, and to be 1 or -1 in turn.
            factor = np.resize([1.0, -1.0], len(nodes))
            shifts = parameters["loading"][..., self.relation.class_index, None] * factor
            g = logistic(np.log(g + 1e-300) - np.log(1 - g + 1e-300) + shifts)
            by_block.append(_KNOWN_SHARE_OF_FACTOR * factor)
        eta = parameters["eta"]
        reach = (1 - parameters["beta"] - eta)[..., None]
        right = eta[..., None] + reach * g
        by_logit = reach * g * (1 - g)
        # Of the chance of a right answer, in β, η, the slope, the intercept and any loading
        gradient = np.stack([-g, 1 - g, *(by_logit * x for x in by_block)], axis=-2)
        weights = shares * ready / (right * (1 - right) + 1e-12)
        information = (gradient * weights[..., None, :]) @ gradient.mT
        # Those who are not ready tell of η alone.
        information[..., 1, 1] += (1 - ready) @ shares / (eta * (1 - eta) + 1e-12)
        return information * answered[..., None, None]

    def moved_to(self, order: SurmiseRelation, related: Related = ()) -> AbilitySLM:
        """Give a start for a fit with other pairs and sets, and units mastered about as often."""
        abilities = np.linspace(-2, 2, 9)
        first = order.first_of_classes
        g, ready = (curves[first] for curves in self._curves(self.parameters, abilities))
        mastered = g * ready
        slope = self.slope[first]
        intercept = self.intercept[first]
        has_moved = (order.matrix != self.units.order.matrix).any(axis=0)[first]
        bottom_up = np.argsort(order.class_order.sum(axis=0), kind="stable")
        for unit in bottom_up[has_moved[bottom_up]]:
            now_ready = g[order.class_order[:, unit]].prod(axis=0)
            new_slope, intercept[unit] = _line_through(abilities, mastered[unit], now_ready)
            slope[unit] = (slope[unit] + new_slope) / 2
            g[unit] = logistic(slope[unit] * abilities + intercept[unit])
        units = _units(self.units.with_order(order), related)
        loading = np.where(self.loading == 0, LOADING.start, self.loading) * _is_related(units)
        loading = loading[first][order.class_index]
        steepening = self._flattening[first] * np.hypot(1, loading[first] / _PROBIT_SCALE)
        return AbilitySLM(
            units.given,
            self.beta,
            self.eta,
            (slope * steepening)[order.class_index],
            (intercept * steepening)[order.class_index],
            self.nodes,
            related=units.related,
            loading=loading,
            guesser_share=self.guesser_share,
            guesser_chance=self.guesser_chance,
        )

    def without_guessers(self) -> AbilitySLM:
        blocks = tuple(block for block in self.blocks if block not in GUESSERS)
        static = replace(self.summation, blocks=blocks), self.notes
        return self._unflattened(static, [self._leaves[block.name] for block in blocks])


def _units(relation: object, related: Related | None) -> Units:
    units = units_of(relation)
    if isinstance(units, ListedItems):
        raise InputError("An ability needs a relation, but no relation has just these states.")
    sets = related_positions(() if related is None else related, units.items)
    if sets and units.skills:
        raise InputError("Related items need a relation. In a skill map, give each set a skill.")
    return RelatedItems(units.relation, sets) if sets else units


def _is_related(units: Units) -> np.ndarray:
    """Flag the topics in related sets, and those that are equivalent to one of them."""
    index = units.order.class_index
    return np.isin(index, index[np.concatenate([np.zeros(0, int), *units.sets])])


def _loadings(given: object, units: Units) -> np.ndarray:
    """A dict need not name the items in no set."""
    if isinstance(given, ByName):
        given = dict.fromkeys(compress(units.items, ~_is_related(units)), 0) | dict(given.items())
    return values_by_name(given, units.items, "loading", range_check(LOADING)) * _is_related(units)


def _line_through(abilities: np.ndarray, mastered: np.ndarray, ready: np.ndarray) -> np.ndarray:
    """Give the slope and the intercept with which those who are `ready` give that mastery."""
    # A start nearer to 0 or 1 would leave the search no gradient to follow.
    g = np.clip(mastered / (ready + 1e-9), 0.02, 0.9)
    weights = np.sqrt(np.exp(-(abilities**2) / 2) * ready * g * (1 - g)) + 1e-6
    return np.polyfit(abilities, np.log(g / (1 - g)), 1, w=weights)


def _checked_nodes(nodes: int | None) -> int:
    if nodes is None:
        return LEAST_NODES
    if whole_number("nodes", nodes, 3) > 4 * MOST_NODES:
        raise InputError(f"nodes must be at most {4 * MOST_NODES:,}, not {nodes}.")
    return int(nodes)
