"""The correct response model: only each item's rate of right answers is observed (Doignon 2013).

Without errors it predicts exactly the convex hull of the states. Known errors map that hull
affinely, item by item, so every question reduces to one about the chances of mastery.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import ArrayLike

from itajax.data.items import Item, Items, positions_of
from itajax.display import Columns, Plain, Tabular, attributes, listing, paragraph
from itajax.errors import InputError
from itajax.kernels.answers import correct_rates
from itajax.models.crm.hulls import ListedHull, OrderPolytope
from itajax.models.parameters.values import distribution, values_by_name
from itajax.models.units.base import Structure
from itajax.runtime.programs import program
from itajax.structures.structure import SurmiseRelation, as_structure

# One for all items, one for each in their order, or a dict by item
Rates = ArrayLike | Mapping[Item, float]
# From each state, as its items, to its probability
Distribution = dict[Items, float]

_TOLERANCE = 1e-9  # Room for rounding in a rate
_correct_rates = program(correct_rates)


@dataclass(frozen=True, eq=False, repr=False)
class Inequality:
    """`coefficients @ rates <= bound` holds for all predicted rates."""

    items: Items
    coefficients: np.ndarray
    bound: float

    def __repr__(self) -> str:
        terms = zip(self.coefficients, self.items, strict=True)
        left = " ".join(
            f"{value:+.4g} τ({item})" for value, item in terms if abs(value) > _TOLERANCE
        )
        return f"{left} ≤ {self.bound + 0:.4g}"


@dataclass(frozen=True)
class Membership:
    """True, with a distribution that predicts the rates; or false, with a broken inequality."""

    distribution: Distribution | None
    violated: Inequality | None

    def __bool__(self) -> bool:
        return self.distribution is not None


class CRM(Tabular):
    """What a structure predicts about the items' rates of right answers.

    Args:
        structure: A `KnowledgeStructure`, or a `SurmiseRelation`, whose states are never listed.
        beta: Known chances of a slip: one for all, one for each item, or a dict by item.
        eta: Known chances of a guess. Without either this is the straight model.
        free_errors: Take β and η as unknown. Any rates are then predicted, in many ways.
    """

    index = "question"

    def __init__(
        self, structure: Structure, beta: Rates = 0, eta: Rates = 0, *, free_errors: bool = False
    ) -> None:
        self.structure: Structure
        self._hull: OrderPolytope | ListedHull
        if isinstance(structure, SurmiseRelation):
            self.structure = structure
            self._hull = OrderPolytope(structure)
        else:
            self.structure = listed = as_structure(structure)
            is_order = listed.is_quasi_ordinal
            self._hull = OrderPolytope(listed.relation()) if is_order else ListedHull(listed)
        self.items = self.structure.items
        self.free_errors = free_errors
        self.beta = values_by_name(beta, self.items, "beta")
        self.eta = values_by_name(eta, self.items, "eta")
        self._slope = 1 - self.beta - self.eta
        if useless := list(compress(self.items, self._slope <= 0)):
            raise InputError(f"β + η must be below 1, but is not for {listing(useless)}.")
        if free_errors and np.any(self._slope < 1):
            raise InputError("Pass known beta and eta, or free_errors=True, but not both.")

    def predict(self, pi: ArrayLike | Mapping[Iterable[Item], float]) -> np.ndarray:
        """Give each item's rate, from a probability for each listed state or from a dict of states.

        `itajax.kernels.correct_rates` does the same under `grad`.
        """
        if isinstance(pi, Mapping):
            states = np.array([self._flags(state) for state in pi])
            pi = list(pi.values())
        else:
            states = as_structure(self.structure).states
        return _correct_rates(
            self.beta, self.eta, distribution(pi, len(states)), states.astype(float)
        )

    def _flags(self, state: Iterable[object]) -> np.ndarray:
        flags = np.zeros(len(self.items), bool)
        flags[positions_of(state, self.items)] = True
        if not self._hull.has_state(flags):
            raise InputError(f"{{{listing(compress(self.items, flags))}}} is not a state.")
        return flags

    def _named(self, states: np.ndarray, pi: np.ndarray) -> Distribution:
        rows = zip(states, pi.tolist(), strict=True)
        return {tuple(compress(self.items, state)): p for state, p in rows if p > 1e-14}

    @cached_property
    def unpredicted_rates(self) -> np.ndarray | None:
        """The witness of testability: rates that no distribution of the states predicts."""
        if self.free_errors:
            return None
        if (stranger := self._hull.non_state()) is not None:
            return self.eta + self._slope * stranger
        if self.eta.any() or self.beta.any():
            return np.full(len(self.items), 0.0 if self.eta.any() else 1.0)
        return None

    @property
    def testable(self) -> bool:
        return self.unpredicted_rates is not None

    @cached_property
    def equation(self) -> Inequality | None:
        """The witness of numerical testability: all predicted rates meet it with equality."""
        normal = None if self.free_errors else self._hull.equation()
        return None if normal is None else self._inequality(normal, 0)

    @property
    def numerically_testable(self) -> bool:
        return self.equation is not None

    @cached_property
    def confounded(self) -> tuple[Distribution, Distribution] | None:
        """The witness of non-identifiability: two distributions that predict the same rates.

        With free errors they do so at β = η = 1/2.
        """
        if self.free_errors:
            return {(): 1.0}, {self.items: 1.0}
        if (dependence := self._hull.affine_dependence()) is None:
            return None
        states, weights = dependence
        weights = 2 * weights / np.abs(weights).sum()
        return self._named(states, weights), self._named(states, -weights)

    @property
    def identifiable(self) -> bool:
        return self.confounded is None

    def _inequality(self, on_mastery: np.ndarray, bound: float) -> Inequality:
        coefficients = on_mastery / self._slope
        return Inequality(self.items, coefficients, float(bound + coefficients @ self.eta))

    def _order_polytope(self) -> OrderPolytope:
        self._check_known_errors()
        if not isinstance(self._hull, OrderPolytope):
            raise InputError(
                "This needs a quasi-ordinal space. For other structures use membership."
            )
        return self._hull

    def _check_known_errors(self) -> None:
        if self.free_errors:
            raise InputError("With free errors all rates are predicted. Give beta and eta instead.")

    def _mastery(self, rates: Rates) -> np.ndarray:
        self._check_known_errors()
        return (values_by_name(rates, self.items, "the rates") - self.eta) / self._slope

    def facets(self) -> list[Inequality]:
        """Characterize the predictions of a quasi-ordinal space: its order polytope (Stanley 1986).

        Equivalent items, whose rates are tied, add an inequality in each direction.
        """
        return list(map(self._inequality, *self._order_polytope().inequalities(), strict=True))

    def membership(self, rates: Rates) -> Membership:
        """Tell whether these rates are predicted, with the proof either way."""
        mastery = self._mastery(rates)
        if (broken := self._hull.violated(mastery, _TOLERANCE)) is not None:
            return Membership(None, self._inequality(*broken))
        return Membership(self._named(*self._hull.mixture(mastery)), None)

    def nearest(self, rates: Rates) -> np.ndarray:
        """Give the predicted rates with the least sum of squared differences from these."""
        return self.eta + self._slope * self._hull.nearest(self._mastery(rates), self._slope)

    def chain_distribution(self, rates: Rates) -> Distribution:
        """Give the only distribution on a chain of states that predicts these rates.

        Allowing no others makes the model of a quasi-ordinal space identifiable.
        """
        self._order_polytope()
        proof = self.membership(rates)
        if proof.distribution is None:
            raise InputError(f"These rates break {proof.violated}. Take nearest(rates) first.")
        return proof.distribution

    def to_dict(self) -> Plain:
        verdicts = "testable", "numerically_testable", "identifiable"
        equation = None
        if self.equation:
            coefficients = self.equation.coefficients.tolist()
            equation = {"coefficients": coefficients, "value": self.equation.bound}
        confounded = [
            [{"state": state, "pi": chance} for state, chance in pi.items()]
            for pi in self.confounded or ()
        ]
        return {
            **attributes(self, (*verdicts, "unpredicted_rates")),
            "equation": equation,
            "confounded": confounded or None,
        }

    def _answers(self) -> dict[str, str]:
        answers = {"Testable": "no", "Numerically testable": "no", "Identifiable": "yes"}
        if self.unpredicted_rates is not None:
            rates = listing(f"{rate:.3g}" for rate in self.unpredicted_rates)
            answers["Testable"] = f"yes; it never predicts the rates {rates}"
        if self.equation:
            answers["Numerically testable"] = f"yes; {self.equation}".replace("≤", "=")
        if self.confounded:
            first, second = map(_in_words, self.confounded)
            answers["Identifiable"] = f"no; {first} predicts the same as {second}"
        characterized = "by one projection on the states' hull for each vector of rates"
        if self.free_errors:
            characterized = "all rates are predicted"
        elif isinstance(self._hull, OrderPolytope):
            characterized = f"by {self._hull.n_inequalities:,} linear inequalities"
        return answers | {"Characterizable": f"yes; {characterized}"}

    def table(self) -> Columns:
        answers = self._answers()
        return {"question": list(answers), "answer": list(answers.values())}

    def summary(self) -> str:
        errors = "free" if self.free_errors else "known" if np.any(self._slope < 1) else "no"
        lines = [f"Correct response model, with {errors} errors"]
        for question, answer in self._answers().items():
            lines.append(paragraph(f"{question}: {answer}", "  "))
        return "\n".join(lines)


def _in_words(pi: Distribution) -> str:
    terms = (f"{chance:.3g} {{{listing(state, 6)}}}" for state, chance in pi.items())
    return listing(terms, 4, " + ")
