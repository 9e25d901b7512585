"""diff of given relations, its standard error by the delta method, and a test between two."""

from dataclasses import dataclass
from math import erfc, sqrt
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from itajax.data.cells import MISSING, RIGHT, Batch
from itajax.data.responses import Data, Responses, as_responses
from itajax.data.tables import Tables, check_evidence, contingency
from itajax.derivation.candidates import Varying, check_method
from itajax.derivation.relations import aligned, for_each_relation
from itajax.errors import InputError
from itajax.kernels import inductive as kernels
from itajax.runtime.programs import program


@dataclass(frozen=True)
class DiffTest:
    difference: float  # The first relation's diff minus the second's: below 0 if it fits better
    standard_error: float
    z: float
    p_value: float  # Two-sided


def diff(
    relation: Any, data: Data, method: str = "minimized", *, min_overlap: float | None = None
) -> Any:
    """Measure how far the counterexamples lie from those that a relation expects.

    Takes one relation, a stack or a dict of them, as `ca` does. Constant items are set aside.
    """
    tables, varying = _prepare(data, method, min_overlap)
    return for_each_relation(
        lambda one: _diff(one, varying, method), relation, tables.items, "diff"
    )


def diff_error(
    relation: Any, data: Data, method: str = "minimized", *, min_overlap: float | None = None
) -> float:
    """Give the standard error of a given relation's diff, by the delta method."""
    return _contrast([relation], data, method, min_overlap)[1]


def diff_test(
    first: Any,
    second: Any,
    data: Data,
    method: str = "minimized",
    *,
    min_overlap: float | None = None,
) -> DiffTest:
    """Test whether two relations fit equally well, allowing for their sharing one sample.

    The test is for relations that were not chosen on these data.
    """
    difference, error = _contrast([first, second], data, method, min_overlap)
    z = difference / error if error else 0.0
    return DiffTest(difference, error, z, erfc(abs(z) / sqrt(2)))


def _prepare(data: Data, method: str, min_overlap: float | None) -> tuple[Tables, Varying]:
    check_method(method)
    tables = contingency(data)
    check_evidence(tables, min_overlap)
    return tables, Varying.of(tables, min_overlap)


def _among(varying: Varying, relation: np.ndarray) -> np.ndarray:
    return relation[np.ix_(varying.positions, varying.positions)]


def _diff(relation: np.ndarray, varying: Varying, method: str) -> float:
    return float(varying.measure(1 - _among(varying, relation), 1, method)[0][0])


def _diff_of_sums(sums: Any, relation: Any, n: Any, counted: Any, method: str) -> jax.Array:
    both, solved, answered = sums
    scale = n / jnp.where(counted, answered, 1)
    return kernels.diff(relation, (solved.T - both) * scale, solved * scale, n, counted, method)[0]


_slopes = program(jax.grad(_diff_of_sums), static_argnums=4)


def _contrast(
    relations: list[Any], data: Data, method: str, min_overlap: float | None
) -> tuple[float, float]:
    """Give the first relation's diff, minus any second one's, and its standard error."""
    if isinstance(data, Tables):
        raise InputError("A standard error needs the answers themselves, not their tables.")
    responses = as_responses(data)
    tables, varying = _prepare(responses, method, min_overlap)
    among = varying.tables
    sums = np.array([among.a, among.a + among.b, among.overlap], float)
    value, slopes = 0.0, np.zeros_like(sums)
    for sign, relation in zip((1, -1), relations, strict=False):
        matrix = aligned(relation, tables.items)
        value += sign * _diff(matrix, varying, method)
        slopes += sign * _slopes(
            sums, _among(varying, matrix), float(tables.n), varying.counted, method
        )
    return value, sqrt(_sum_of_squared_influences(responses, varying.positions, slopes))


def _sum_of_squared_influences(
    responses: Responses, positions: np.ndarray, slopes: np.ndarray
) -> float:
    """Each respondent moves the three sums by outer products of their answers: no 2^m table.

    The influences add up to 0, for scaling all sums alike leaves the rescaled tables as they are.
    """

    def squares(batch: Batch) -> float:
        total = 0.0
        for start in range(0, len(batch.codes), 4096):
            codes = batch.codes[start : start + 4096, positions]
            right, answered = 1.0 * (codes == RIGHT), 1.0 * (codes != MISSING)
            by_answered = right @ slopes[1] + answered @ slopes[2]
            influence = (right @ slopes[0] * right + by_answered * answered).sum(axis=1)
            weights: Any = batch.weights if batch.squares is None else batch.squares
            weights = 1 if weights is None else weights[start : start + 4096]
            total += float(np.sum(weights * np.square(influence)))
        return total

    return responses.total(float(sum(responses.map(squares))))
