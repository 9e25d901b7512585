"""The relations that the workflow compares, and the models that it fits to them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from itajax.analysis.holdout import Judge
from itajax.analysis.search import is_affordable
from itajax.data import tables
from itajax.data.cells import RIGHT, WRONG
from itajax.data.patterns import Patterns
from itajax.derivation import inductive
from itajax.derivation.candidates import Candidates
from itajax.derivation.classical import ita
from itajax.derivation.discovery import method as discovery
from itajax.errors import InputError, TooLarge
from itajax.models.catalogue import MODELS
from itajax.models.fit import Fit, fit_model
from itajax.models.model import Model
from itajax.structures.known_pairs import KnownPairs
from itajax.structures.skill_map import SkillMap
from itajax.structures.structure import KnowledgeStructure, SurmiseRelation, as_structure

INDEPENDENT, ABILITY, SEARCH, GIVEN = "independent", "ability", "search", "given"
METHOD_NAMES = {
    ABILITY: "general ability alone",
    SEARCH: "ability and the pairs that hold with it",
    INDEPENDENT: "independent items",
    "ita": "classical item tree analysis",
    "iita": "inductive item tree analysis",
    "discover": "discover",
    GIVEN: "the given structure",
}
_STRICTER_CONFIDENCES = [0.6, 0.7, 0.8, 0.9, 0.95, 0.99]
# Patterns times states or gates: what a pass of a model without an ability may cost
_CELLS_PER_PASS = 2**23
_LEAST_GATES, _MOST_GATES, _MOST_STATES = 2_000, 12_000, 2_000
_GAIN, _MOST_PASSES = 3e-4, 60
# Missing answers give nearly every pair a level of its own, which would take minutes on many items.
_LEVELS_TIMES_PAIRS = 2**26


@dataclass(frozen=True)
class Derived:
    structure: SurmiseRelation | KnowledgeStructure | SkillMap
    result: Any = None  # Of the method
    rank: int = 0  # Among the method's candidates; above 0 if its choice was too large to fit

    @property
    def relation(self) -> SurmiseRelation:
        return (
            self.structure
            if isinstance(self.structure, SurmiseRelation)
            else as_structure(self.structure).relation()
        )


def methods_for(n_items: int) -> list[str]:
    limits = {"ita": tables.MAX_ITEMS, "iita": inductive.MAX_ITEMS, "discover": discovery.MAX_ITEMS}
    return [method for method, most in limits.items() if n_items <= most]


def derive(
    method: str,
    data: Patterns,
    min_overlap: float | None,
    known: KnownPairs,
    to_fit: bool = True,
    is_rival: bool = False,
) -> Derived:
    """Take the method's choice; `to_fit` it, a good candidate that is small enough."""
    result: Any
    most_gates = int(np.clip(_CELLS_PER_PASS // len(data.codes), _LEAST_GATES, _MOST_GATES))
    if method == "ita":
        result = ita(data, min_overlap=min_overlap)
        columns = result.level_columns()
        ranked = np.argsort(-columns["ca"], kind="stable")
        levels = columns["level"][ranked[columns["transitive"][ranked]]].tolist()
        others, candidate = [level for level in levels if level != result.level], result.relation_at
    elif method == "discover":
        result, most_gates = discovery.discover_with(known, data, 0.5, min_overlap), _MOST_GATES
        others, candidate = _STRICTER_CONFIDENCES, result.relation_at
    else:
        counts, most = tables.contingency(data), _LEVELS_TIMES_PAIRS // len(data.items) ** 2
        found = Candidates.of(counts, "minimized", min_overlap, most if is_rival else None)
        result = inductive.IITAResult(counts, min_overlap, data.columns, "minimized", found)
        others = np.argsort(found.diff[1:], kind="stable").tolist()[1:]
        candidate = result.candidate

    def fitting(rank: int) -> SurmiseRelation | None:
        if rank > len(others):
            least = SurmiseRelation.unchecked(known.required, data.items)
            return least if method == "discover" else SurmiseRelation.empty(data.items)
        relation = candidate(others[rank - 1]) if rank else result.relation
        return relation if is_affordable(relation, most_gates + 8 * len(data.items)) else None

    rank, relation = _first(fitting, len(others) + 1) if to_fit else (0, result.relation)
    return Derived(relation, result, rank)


def _first(
    attempt: Callable[[int], SurmiseRelation | None], last: int
) -> tuple[int, SurmiseRelation]:
    """Find an early rank that succeeds, by growing steps and then bisecting. The last one must."""
    failed, rank = -1, 0
    while (found := attempt(rank)) is None:
        failed, rank = rank, min(8 * rank + 1, last)
    while rank - failed > 1 + max(rank - 64, 0) // 2:
        middle = (failed + rank) // 2
        if (better := attempt(middle)) is None:
            failed = middle
        else:
            rank, found = middle, better
    return rank, found


def models_for(
    structure: SurmiseRelation | KnowledgeStructure | SkillMap, n_patterns: int
) -> dict[str, Model]:
    """Give the models that the structure allows; one with a free π only if its states are few."""
    models = {}
    for family in MODELS.values():
        most = min(_MOST_STATES, max(100, _CELLS_PER_PASS // n_patterns))
        if any(block.over == "states" for block in family.blocks):
            is_only_one = (
                isinstance(structure, KnowledgeStructure) and not structure.is_learning_space
            )
            if structure.n_states > most and not is_only_one:
                continue
        # The structure is valid by now, so a refusal means that the model does not take it.
        try:
            models[family.title] = family.initial(structure)
        except TooLarge:
            raise
        except InputError:
            continue
    return models


def short_fit(model: Model, patterns: Patterns) -> Fit:
    """Fit from one start, and only as closely as a comparison of models needs."""
    return fit_model(model, patterns, None, 1, 0, _MOST_PASSES, gain=_GAIN)


def rough_fit(model: Model, training: Patterns) -> Judge:
    return Judge.of(short_fit(model, training))


def independent_items(training: Patterns) -> Judge:
    def counts(patterns: Patterns) -> np.ndarray:
        return np.array([patterns.weighted_count(code) for code in (RIGHT, WRONG)])

    seen = counts(training) + 0.5
    logs = np.log(seen / seen.sum(axis=0, keepdims=True))
    return Judge(lambda test: float(np.sum(counts(test) * logs)), 0)
