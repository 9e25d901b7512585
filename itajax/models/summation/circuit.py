"""Summing over the states of a relation by variable elimination, without a list of them."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from itajax.kernels import circuits
from itajax.kernels.likelihood import Evaluation
from itajax.models.summation.base import Summation
from itajax.runtime.devices import accelerator_cells
from itajax.structures.gates import standardised
from itajax.structures.matrices import digit_rows


class CircuitKernels(NamedTuple):
    """Each takes the parameters first."""

    evaluate: Callable[..., Evaluation]  # Then the circuit and the data
    posterior: Callable[..., Any]  # Then the circuit and one chunk of answers
    would_learn: Callable[..., np.ndarray]  # Then a generator and n; draws units × learners


class CircuitSum(Summation):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.constants  # noqa: B018  (This refuses a diagram that is too wide, before any data.)

    @staticmethod
    def evaluate(
        kernels: Any, *arguments: Any, careful: bool = True, **options: bool
    ) -> Evaluation:
        return kernels.evaluate(*arguments, **options)

    @staticmethod
    def posterior(kernels: Any, at: Any, circuit: Any) -> Any:
        return partial(kernels.posterior, at, circuit)

    @cached_property
    def constants(self) -> Any:
        return standardised(self.units.relation.circuit)

    @property
    def chunk_rows(self) -> int:
        return circuits.chunk_rows(self.constants, accelerator_cells())

    @property
    def cells_per_row(self) -> int:
        return self.units.relation.circuit.gates.size // 4 + 2 * len(self.units.items)

    def draw_states(self, parameters: Any, rng: np.random.Generator, n: int) -> np.ndarray:
        return self.units.profiles_of(self.kernels.would_learn(parameters, rng, n))

    def probing_states(self, rng: np.random.Generator) -> np.ndarray:
        relation, n = self.units.relation, len(self.units.parents)
        least = relation.matrix.T[relation.first_of_classes]
        just_ready = relation.class_order.T[:, relation.class_index]
        drawn = self.units.profiles_of(rng.random((n, n)) < rng.uniform(0.6, 1, n))
        return np.vstack([least, just_ready, least | drawn])

    def stored(self) -> dict[str, list[str]]:
        return {"relation": digit_rows(self.units.relation.matrix)}

    def _completed(self, found: dict[str, Any]) -> dict[str, np.ndarray]:
        relation, n_rows = self.units.relation, len(found["state"])
        learnt = np.packbits(found["state"].T, axis=1)[relation.first_of_classes]
        last, (parents, starts, children) = learnt.copy(), self._families
        last[parents] &= ~np.bitwise_or.reduceat(learnt[children], starts)
        inner = np.unpackbits(last[relation.class_index], axis=1, count=n_rows)
        return found | {"inner_fringe": inner.view(bool).T}

    @cached_property
    def _families(self) -> tuple[np.ndarray, ...]:
        """The classes that have children, where the children of each start, and all children."""
        parents, children = np.nonzero(self.units.relation.class_covers)
        return *np.unique(parents, return_index=True), children
