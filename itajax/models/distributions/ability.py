"""A chance of learning that rises with a general ability: the SLM with an ability."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from itajax.errors import InputError, whole_number
from itajax.kernels import ability
from itajax.models.model import Model
from itajax.models.parameters.blocks import BETA, ETA, Block, Parameters, Pooled
from itajax.models.parameters.transforms import Real
from itajax.models.scoring.questions import explained_variance
from itajax.models.scoring.scores import Scores
from itajax.models.summation.base import Summation
from itajax.models.summation.circuit import CircuitKernels
from itajax.models.summation.listed import ListedKernels
from itajax.models.summation.profiles import ProfileSum
from itajax.models.summation.quadrature import QuadratureSum
from itajax.models.units import units_of
from itajax.runtime.shapes import bucket

SLOPE = Block("slope", "units", Real(1.0, 1.5), 1.5, (0.5, 2.5), (0.8, 2.0))
INTERCEPT = Block("intercept", "units", Real(0.0, 2.0), 0.5, (-1.0, 2.0), (0.0, 1.5))
LEAST_NODES, MOST_NODES = 16, 256
# A typical rate, and the answers that its prior is worth
_ERROR_PRIORS = {"beta": (0.04, 15), "eta": (0.08, 10)}


def logistic(x: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(x / 2)


def _would_learn(at: Parameters, rng: np.random.Generator, n: int) -> np.ndarray:
    logits = np.outer(at["slope"], rng.normal(size=n)) + at["intercept"][:, None]
    return rng.random(logits.shape) < logistic(logits)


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
    """

    kind, title, methods = "ability", "SLM with an ability", ("map", "ml")
    blocks, settings, file_version = (BETA, ETA, SLOPE, INTERCEPT), ("nodes",), 2
    least_gain, may_diverge, priors_follow_fit = 1e-5, True, True
    on_circuit = CircuitKernels(ability.evaluate, ability.posterior, _would_learn)
    on_list = ListedKernels(
        ability.state_probabilities, ability.state_slopes, ability_moments=ability.state_moments
    )
    slope: np.ndarray
    intercept: np.ndarray
    nodes: int

    def __init__(
        self,
        relation: Any,
        beta: Any,
        eta: Any,
        slope: Any,
        intercept: Any,
        nodes: int | None = None,
    ) -> None:
        if not ((units := units_of(relation)).skills or units.is_order):
            raise InputError("An ability needs a relation, but no relation has just these states.")
        if nodes is not None and whole_number("nodes", nodes, 3) > 4 * MOST_NODES:
            raise InputError(f"nodes must be at most {4 * MOST_NODES:,}, not {nodes}.")
        vars(self)["nodes"] = nodes and int(nodes)
        super().__init__(units, beta=beta, eta=eta, slope=slope, intercept=intercept)

    def _summation(self) -> Summation:
        vars(self)["nodes"] = self.nodes or self._nodes_needed()
        if self.skills:
            return ProfileSum(self.units, self.on_list, self.blocks, nodes=ability.grid(self.nodes))
        return QuadratureSum(self.units, self.on_circuit, self.blocks, n_nodes=self.nodes)

    def refined(self) -> Self:
        needed = self._nodes_needed()
        return self if needed <= self.nodes else self.with_settings(nodes=needed)

    def priors(self, is_fitted: bool) -> dict[str, Any]:
        """The error rates start from low ones, as item response models have them.

        Once fitted, those of items with pairs are smoothed as in the SLM. Where lone items are the
        majority, theirs are drawn to the mean rate instead.
        """
        found: dict[str, Any] = {"slope_prior": 1.0, "intercept_prior": 2.0}
        if self.skills:
            return found | super().priors(is_fitted)
        is_linked = self.relation.is_linked
        is_pooled = (is_linked | (is_linked.mean() >= 0.5)) & is_fitted
        for block in (BETA, ETA):
            typical, worth = _ERROR_PRIORS[block.name]
            centre = np.mean(
                [typical, typical, *(self.parameters[block.name] if is_fitted else ())]
            )
            fields = zip(block.smoothing, (0, centre, worth), strict=True)  # type: ignore[arg-type]
            found[f"{block.name}_prior"] = Pooled(*(np.where(is_pooled, *x) for x in fields))
        return found

    def moved_to(self, relation: Any) -> AbilitySLM:
        """Give a start for a fit with other prerequisites, and units mastered about as often."""
        nodes, first = np.linspace(-2, 2, 9), relation.first_of_classes
        g, ready = (x[first] for x in self._curves(self.parameters, nodes))
        mastered, slope, intercept = g * ready, self.slope[first], self.intercept[first]
        has_moved = (relation.matrix != self.units.order.matrix).any(axis=0)[first]
        for unit in np.argsort(relation.class_order.sum(axis=0), kind="stable"):
            if has_moved[unit]:
                is_ready = g[relation.class_order[:, unit]].prod(axis=0)
                wanted = np.clip(mastered[unit] / (is_ready + 1e-9), 0.02, 0.9)
                weights = np.sqrt(np.exp(-(nodes**2) / 2) * is_ready * wanted * (1 - wanted)) + 1e-6
                line = np.polyfit(nodes, np.log(wanted / (1 - wanted)), 1, w=weights)
                slope[unit], intercept[unit] = (slope[unit] + line[0]) / 2, line[1]
                g[unit] = logistic(slope[unit] * nodes + intercept[unit])
        by_item = slope[relation.class_index], intercept[relation.class_index]
        given = self.units.given.changed(relation=relation) if self.skills else relation
        return AbilitySLM(given, self.beta, self.eta, *by_item, self.nodes)

    def _curves(self, at: Mapping[str, np.ndarray], nodes: np.ndarray) -> tuple[np.ndarray, ...]:
        """Give each item's chance of being learnt, and of being ready, at each ability."""
        g = logistic(at["slope"][..., None] * nodes + at["intercept"][..., None])
        order, index = self.units.order.class_order, self.units.order.class_index
        ready = (
            np.exp(self.units.ancestors @ np.log(g + 1e-300)) if order.any() else np.ones_like(g)
        )
        return g[..., index, :], ready[..., index, :]

    def _nodes_needed(self) -> int:
        """Space them by the least standard error of an ability, and by the steepest item."""
        g, ready = self._curves(self.parameters, np.linspace(-3, 3, 25))
        reach = 1 if self.skills else np.abs(1 - self.beta - self.eta)
        information = (reach * self.slope**2) @ (ready * g * (1 - g))
        spacing = min(1.45 / np.sqrt(1 + information.max()), 2.2 / max(np.abs(self.slope).max(), 1))
        sizes = (bucket(n) for n in range(LEAST_NODES, MOST_NODES, 8))
        return next((n for n in sizes if np.ptp(ability.grid(n)) / (n - 1) <= spacing), MOST_NODES)

    def question_worth(self, scores: Scores) -> np.ndarray:
        if self.skills:
            return super().question_worth(scores)
        return explained_variance(scores, self.beta, self.eta, self.slope, self.relation.matrix)

    def within_reach(self, scores: Scores) -> np.ndarray:
        return logistic(np.outer(self.slope, scores.ability) + self.intercept[:, None]).T  # type: ignore[arg-type]

    @property
    def curvature(self) -> Any:
        return None if self.skills else self._item_curvature

    def _item_curvature(self, at: Parameters, answered: np.ndarray) -> np.ndarray:
        """Give the information of an item's answers if the ability and the readiness were known."""
        nodes = ability.grid(LEAST_NODES)
        shares = np.exp(-(nodes**2) / 2) / np.exp(-(nodes**2) / 2).sum()
        (g, ready), beta, eta = self._curves(at, nodes), at["beta"][..., None], at["eta"][..., None]
        right, by_logit = eta + (1 - beta - eta) * g, (1 - beta - eta) * g * (1 - g)
        slopes = np.stack([-g, 1 - g, by_logit * nodes, by_logit], axis=-2)
        weights = shares * ready / (right * (1 - right) + 1e-12)
        information = (slopes * weights[..., None, :]) @ slopes.mT
        information[..., 1, 1] += (1 - ready) @ shares / (at["eta"] * (1 - at["eta"]) + 1e-12)
        return information * answered[..., None, None]
