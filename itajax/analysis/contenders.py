"""The models that the workflow compares: a method's structure, under the SLM or the BLIM."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from itajax.data.responses import Responses
from itajax.derivation import inductive, tables
from itajax.derivation.classical import ita
from itajax.derivation.discovery import method as discovery
from itajax.errors import InputError
from itajax.models.catalogue import MODELS
from itajax.models.model import Model
from itajax.structures.structure import KnowledgeStructure, SurmiseRelation

BASELINE, GIVEN = "independent", "given"
METHOD_NAMES = {
    BASELINE: "independent items",
    "ita": "classical item tree analysis",
    "iita": "inductive item tree analysis",
    "discover": "discover",
    GIVEN: "the given structure",
}
# Imagined respondents behind each prior
SMOOTHINGS = (1, 4, 16)
_STRICTER_CONFIDENCES = [0.6, 0.7, 0.8, 0.9, 0.95, 0.99]
# Patterns times states or gates: what a pass may cost, for the whole workflow to take about a
# minute
_CELLS_PER_PASS = 2**24
_LEAST_GATES, _MOST_GATES, _MOST_STATES = 2_000, 50_000, 2_000


@dataclass(frozen=True)
class Derived:
    structure: SurmiseRelation | KnowledgeStructure
    result: Any = None  # Of the method
    rank: int = 0  # Among the method's candidates; above 0 if its choice was too large to fit


def methods_for(n_items: int) -> list[str]:
    limits = {"ita": tables.MAX_ITEMS, "iita": inductive.MAX_ITEMS, "discover": discovery.MAX_ITEMS}
    return [method for method, most in limits.items() if n_items <= most]


def derive(method: str, data: Responses, n_patterns: int, min_overlap: float | None) -> Derived:
    """Take the method's choice, or a good candidate that is small enough to fit."""
    empty = SurmiseRelation.unchecked(np.eye(len(data.items), dtype=bool), data.items)
    result: Any
    if method == BASELINE:
        return Derived(empty)
    if method == "ita":
        result = ita(data, min_overlap=min_overlap)
        levels = result.to_frame().sort_values("ca", ascending=False, kind="stable")["level"]
        others, candidate = [level for level in levels if level != result.level], result.relation_at
    elif method == "discover":
        result = discovery.discover(data, min_overlap=min_overlap)
        others, candidate = _STRICTER_CONFIDENCES, result.relation_at
    else:
        result = inductive.iita(data, min_overlap=min_overlap)
        others, candidate = (
            list(result.candidates["diff"].argsort(kind="stable"))[1:],
            result.candidate,
        )
    most_gates = int(
        np.clip(_CELLS_PER_PASS // n_patterns, _LEAST_GATES + 8 * len(data.items), _MOST_GATES)
    )

    def fitting(rank: int) -> SurmiseRelation | None:
        relation = (
            result.relation
            if not rank
            else empty
            if rank > len(others)
            else candidate(others[rank - 1])
        )
        return relation if relation.is_within(most_gates) else None

    rank, relation = _first(fitting, len(others) + 1)
    return Derived(relation, result, rank)


def _first(
    attempt: Callable[[int], SurmiseRelation | None], last: int
) -> tuple[int, SurmiseRelation]:
    """Find an early rank that succeeds, by doubling and then bisecting. The last one must."""
    failed, rank = -1, 0
    while (found := attempt(rank)) is None:
        failed, rank = rank, min(2 * rank + 1, last)
    while rank - failed > 1:
        middle = (failed + rank) // 2
        if (better := attempt(middle)) is None:
            failed = middle
        else:
            rank, found = middle, better
    return rank, found


def models_for(
    method: str, structure: SurmiseRelation | KnowledgeStructure, n_patterns: int
) -> dict[str, Model]:
    """Give the models that the structure allows; one with a free π only if its states are few."""
    is_small = structure.n_states <= min(_MOST_STATES, max(100, _CELLS_PER_PASS // n_patterns))
    models: dict[str, Model] = {}
    for family in MODELS.values():
        by_state = any(block.over == "states" for block in family.blocks)
        if not (by_state and models) or (is_small and method != BASELINE):
            with suppress(InputError):
                models[family.title] = family.initial(structure)
    return models


def priors(method: str, model: Model, smoothing: float) -> dict[str, Any]:
    """Give the options of a fit whose priors are each worth so many respondents."""
    options = {
        f"{block.name}_prior": block.prior_worth(smoothing, len(model.parameters[block.name]))
        for block in model.blocks
    }
    if method == BASELINE:  # Without related items, errors cannot be told from states.
        options |= {"fixed_beta": 0, "fixed_eta": 0, "beta_prior": None, "eta_prior": None}
    return options
