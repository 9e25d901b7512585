"""The distributions of the states: from parameters to chances, and from counts to derivatives.

Parts know nothing of parameters. They take the log chance of each event, and give its expected
count, which is the gradient of the log-likelihood in that log chance (Fisher's identity).
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from itajax.kernels.answers import Outcomes
from itajax.kernels.arrays import Planned, dot, lifted, taken
from itajax.kernels.guessers import Guessers
from itajax.kernels.population import Population

if TYPE_CHECKING:
    from jaxtyping import Bool, Float

Parameters = Mapping[str, Array]
Logarithm = Callable[[Array], Array]

# Of probabilities that should sum to 1: room for rounded values, and for finite differences
_SUM_TOLERANCE = 1e-3


class Events(NamedTuple):
    """A number for each event of a model: its log chance, or its expected count.

    The fields that a distribution has no use for are empty.
    """

    outcomes: Outcomes
    learnt: Float[Array, "unit node"]  # The unit's prerequisites are mastered, and so is it.
    only_ready: Float[Array, "unit node"]  # They are mastered, but it is not.
    states: Float[Array, " state"]
    # With related items: `learnt` and `only_ready` again, each with a last axis for the factor
    given_factor: tuple[Array, ...] = ()
    guessers: Guessers | None = None

    def zeros(self) -> Events:
        return jax.tree.map(jnp.zeros_like, self)


class Derivatives(NamedTuple):
    """What the data say about one block of parameters."""

    gradient: Array
    information: Array  # How many observations would inform each entry if the states were known

    @classmethod
    def of_rate(cls, rate: Array, hits: Array, misses: Array) -> Derivatives:
        """From how often the rate's event is expected to have happened, and how often not."""
        # Counts that come from a difference can be rounded below 0.
        hits = jnp.where(hits < 0, 0, hits)
        misses = jnp.where(misses < 0, 0, misses)
        return cls(hits / lifted(rate) - misses / lifted(1 - rate), hits + misses)


class Curves(NamedTuple):
    """The log-odds of learning each unit, as a line in the ability."""

    slope: Float[Array, " unit"]
    intercept: Float[Array, " unit"]

    def logits(self, abilities: Planned) -> Float[Array, "unit ability"]:
        return self.slope[:, None] * abilities[None] + self.intercept[:, None]

    def taken(self, units: Planned | None) -> Curves:
        return Curves(taken(self.slope, units), taken(self.intercept, units))


@dataclass(frozen=True)
class Distribution(ABC):
    """The methods here add the error rates, which all models share, to a subclass's parameters."""

    def log_chances(self, parameters: Parameters, population: Population, log: Logarithm) -> Events:
        beta = parameters["beta"]
        eta = parameters["eta"]
        outcomes = Outcomes(*log(jnp.stack([beta, 1 - beta, eta, 1 - eta])))
        no_units = jnp.zeros((0, len(population.nodes)), beta.dtype)
        errors_alone = Events(outcomes, no_units, no_units, jnp.zeros(0, beta.dtype))
        events = self._with_states(errors_alone, parameters, population, log)
        if "guesser_share" not in parameters:
            return events
        share = parameters["guesser_share"][0]
        chance = parameters["guesser_chance"][0]
        guessers = Guessers(*log(jnp.stack([share, 1 - share, chance, 1 - chance])))
        return events._replace(guessers=guessers)

    def derivatives(
        self, parameters: Parameters, population: Population, counts: Events
    ) -> dict[str, Derivatives]:
        slips, solves, guesses, fails = counts.outcomes
        rates = {"beta": (slips, solves), "eta": (guesses, fails)}
        if counts.guessers is not None:
            is_first = jnp.arange(len(parameters["guesser_share"])) == 0
            guessing, earnest, right, wrong = (count * is_first for count in counts.guessers)
            rates |= {"guesser_share": (guessing, earnest), "guesser_chance": (right, wrong)}
        of_rates = {name: Derivatives.of_rate(parameters[name], *x) for name, x in rates.items()}
        return of_rates | self._derivatives(parameters, population, counts)

    def is_possible(self, parameters: Parameters) -> Bool[Array, ""]:
        names = parameters.keys() & {"beta", "eta", "guesser_share", "guesser_chance"}
        rates = jnp.concatenate([parameters[name] for name in sorted(names)])
        return _are_probabilities(rates) & self._is_possible(parameters)

    @abstractmethod
    def curves(self, parameters: Parameters, log_chances: Events) -> Curves: ...

    @abstractmethod
    def _with_states(
        self, errors: Events, parameters: Parameters, population: Population, log: Logarithm
    ) -> Events:
        """Fill in the log chances of the events that this distribution has."""

    @abstractmethod
    def _derivatives(
        self, parameters: Parameters, population: Population, counts: Events
    ) -> dict[str, Derivatives]: ...

    @abstractmethod
    def _is_possible(self, parameters: Parameters) -> Array: ...


class FreeStates(Distribution):
    """The BLIM's: a probability `pi` for each state."""

    def curves(self, parameters: Parameters, log_chances: Events) -> Curves:
        return _level_curves(log_chances)

    def _with_states(
        self, errors: Events, parameters: Parameters, population: Population, log: Logarithm
    ) -> Events:
        return errors._replace(states=log(parameters["pi"]))

    def _derivatives(
        self, parameters: Parameters, population: Population, counts: Events
    ) -> dict[str, Derivatives]:
        gradient = counts.states / lifted(parameters["pi"])
        return {"pi": Derivatives(gradient, jnp.full_like(gradient, counts.states.sum()))}

    def _is_possible(self, parameters: Parameters) -> Array:
        pi = parameters["pi"]
        return _are_probabilities(pi) & (jnp.abs(pi.sum() - 1) <= _SUM_TOLERANCE)


class ConstantLearning(Distribution):
    """The SLM's: whoever is ready for a unit has learnt it with the chance `g`."""

    def curves(self, parameters: Parameters, log_chances: Events) -> Curves:
        return _level_curves(log_chances)

    def _with_states(
        self, errors: Events, parameters: Parameters, population: Population, log: Logarithm
    ) -> Events:
        g = parameters["g"][:, None]
        learnt, only_ready = log(jnp.stack([g, 1 - g]))
        return errors._replace(learnt=learnt, only_ready=only_ready)

    def _derivatives(
        self, parameters: Parameters, population: Population, counts: Events
    ) -> dict[str, Derivatives]:
        learnt = counts.learnt[:, 0]
        only_ready = counts.only_ready[:, 0]
        return {"g": Derivatives.of_rate(parameters["g"], learnt, only_ready)}

    def _is_possible(self, parameters: Parameters) -> Array:
        return _are_probabilities(parameters["g"])


class LearningByAbility(Distribution):
    """That chance is logistic(`slope` · ability + `intercept`), plus any `loading` · factor."""

    def curves(self, parameters: Parameters, log_chances: Events) -> Curves:
        return Curves(parameters["slope"], parameters["intercept"])

    def _logits(self, parameters: Parameters, population: Population) -> Array:
        return Curves(parameters["slope"], parameters["intercept"]).logits(population.nodes)

    def _logits_given_factor(self, parameters: Parameters, population: Population) -> Array:
        shifts = parameters["loading"][:, None] * population.factor.nodes[None]
        return self._logits(parameters, population)[:, :, None] + shifts[:, None]

    def _with_states(
        self, errors: Events, parameters: Parameters, population: Population, log: Logarithm
    ) -> Events:
        learnt, only_ready = _log_chances(self._logits(parameters, population))
        events = errors._replace(learnt=learnt, only_ready=only_ready)
        if "loading" not in parameters:
            return events
        logits = self._logits_given_factor(parameters, population)
        return events._replace(given_factor=_log_chances(logits))

    def _derivatives(
        self, parameters: Parameters, population: Population, counts: Events
    ) -> dict[str, Derivatives]:
        logits = self._logits(parameters, population)
        gradient, information = _by_logit(logits, counts.learnt, counts.only_ready)
        derivatives = {}
        if "loading" in parameters:
            logits = self._logits_given_factor(parameters, population)
            further = _by_logit(logits, *counts.given_factor)
            gradient += further.gradient.sum(2)
            information += further.information.sum(2)
            factor = population.factor.nodes
            derivatives["loading"] = Derivatives(
                dot(further.gradient.sum(1), factor), dot(further.information.sum(1), factor**2)
            )
        nodes = population.nodes
        derivatives["slope"] = Derivatives(dot(gradient, nodes), dot(information, nodes**2))
        derivatives["intercept"] = Derivatives(gradient.sum(1), information.sum(1))
        return derivatives

    def _is_possible(self, parameters: Parameters) -> Array:
        total = parameters["slope"] + parameters["intercept"] + parameters.get("loading", 0)
        return jnp.isfinite(total).all()


def _log_chances(logits: Array) -> tuple[Array, Array]:
    log_g = jax.nn.log_sigmoid(logits)
    return log_g, log_g - logits


def _by_logit(logits: Array, learnt: Array, only_ready: Array) -> Derivatives:
    g = jax.nn.sigmoid(logits)
    not_g = jax.nn.sigmoid(-logits)
    # One observation of a rate has an information of 4 in the search's coordinates.
    return Derivatives(learnt * not_g - only_ready * g, (learnt + only_ready) * g * not_g / 4)


def _level_curves(log_chances: Events) -> Curves:
    logits = log_chances.learnt[:, 0] - log_chances.only_ready[:, 0]
    return Curves(jnp.zeros_like(logits), logits)


def _are_probabilities(values: Array) -> Array:
    return ((values >= 0) & (values <= 1)).all()
