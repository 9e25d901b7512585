"""The relations that the workflow compares, and the models that it fits to them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from itajax.analysis.holdout import Judge
from itajax.analysis.search.trials import is_affordable
from itajax.data import tables
from itajax.data.cells import RIGHT, WRONG
from itajax.data.patterns import Patterns
from itajax.derivation import inductive
from itajax.derivation.candidates import Candidates
from itajax.derivation.classical import ita
from itajax.derivation.classical_result import ITAResult
from itajax.derivation.discovery import method as discovery
from itajax.derivation.discovery.result import Discovery
from itajax.errors import InputError, TooLarge
from itajax.models import effort
from itajax.models.catalogue import MODELS
from itajax.models.distributions.ability import AbilitySLM
from itajax.models.fit import Fit, fit_model
from itajax.models.fitting.estimation import Method
from itajax.models.model import Model
from itajax.models.units.base import Structure
from itajax.models.units.related import Related
from itajax.structures.known_pairs import KnownPairs
from itajax.structures.skill_map import SkillMap
from itajax.structures.structure import KnowledgeStructure, SurmiseRelation

INDEPENDENT = "independent"
ABILITY = "ability"
SEARCH = "search"
GIVEN = "given"
METHOD_NAMES = {
    ABILITY: "general ability alone",
    SEARCH: "ability, prerequisites and related sets",
    INDEPENDENT: "independent items",
    "ita": "classical item tree analysis",
    "iita": "inductive item tree analysis",
    "discover": "discover",
    GIVEN: "the given structure",
}
_STRICTER_CONFIDENCES = [0.6, 0.7, 0.8, 0.9, 0.95, 0.99]
_GATES_PER_ITEM = 8  # Even a plain diagram takes these.
# What is left of the maximum then is far less than two models differ by.
_SHORT_FIT = Method(starts=1, max_passes=60, tolerance=3e-4)
# Missing answers give nearly every pair a level of its own, which would take minutes on many items.
_LEVELS_TIMES_PAIRS = 2**26
_EXACT_RANKS = 64  # Further down the ranks, neighbouring candidates hardly differ.

MethodResult = ITAResult | inductive.IITAResult | Discovery


@dataclass(frozen=True)
class Derived:
    relation: SurmiseRelation
    result: MethodResult
    rank: int = 0  # Among the method's candidates; above 0 if its choice was too large to fit


class _Ranking(NamedTuple):
    """A method's result, and the relations to fall back on if its own is too large to fit."""

    result: MethodResult
    others: Sequence[Callable[[], SurmiseRelation]]
    most_gates: int


def discovery_among(derived: Mapping[str, Derived]) -> Discovery | None:
    return cast(Discovery, derived["discover"].result) if "discover" in derived else None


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
    if method == "ita":
        ranking = _by_ita(data, min_overlap)
    elif method == "iita":
        ranking = _by_iita(data, min_overlap, is_rival)
    else:
        ranking = _by_discover(data, min_overlap, known)
    result = ranking.result
    if not to_fit:
        return Derived(result.relation, result)
    required = known.required if method == "discover" else np.eye(len(data.items), dtype=bool)

    def if_affordable(rank: int) -> SurmiseRelation | None:
        if rank > len(ranking.others):
            return SurmiseRelation.unchecked(required, data.items)
        relation = ranking.others[rank - 1]() if rank else result.relation
        most_gates = ranking.most_gates + _GATES_PER_ITEM * len(data.items)
        return relation if is_affordable(relation, most_gates) else None

    rank, relation = _first(if_affordable, len(ranking.others) + 1)
    return Derived(relation, result, rank)


def _by_ita(data: Patterns, min_overlap: float | None) -> _Ranking:
    result = ita(data, min_overlap=min_overlap)
    columns = result.level_columns()
    ranked = np.argsort(-columns["ca"], kind="stable")
    is_transitive = columns["transitive"][ranked]
    best_first = columns["level"][ranked]
    levels = best_first[is_transitive].tolist()
    others = [partial(result.relation_at, level) for level in levels if level != result.level]
    return _Ranking(result, others, effort.rival_gates(data))


def _by_iita(data: Patterns, min_overlap: float | None, is_rival: bool) -> _Ranking:
    counts = tables.contingency(data)
    most_levels = _LEVELS_TIMES_PAIRS // len(data.items) ** 2 if is_rival else None
    candidates = Candidates.of(counts, "minimized", min_overlap, most_levels)
    result = inductive.IITAResult(counts, min_overlap, data.columns, "minimized", candidates)
    ranked = np.argsort(candidates.diff[1:], kind="stable").tolist()
    others = [partial(result.candidate, index) for index in ranked[1:]]
    return _Ranking(result, others, effort.rival_gates(data))


def _by_discover(data: Patterns, min_overlap: float | None, known: KnownPairs) -> _Ranking:
    result = discovery.discover_with(known, data, 0.5, min_overlap)
    others = [partial(result.relation_at, confidence) for confidence in _STRICTER_CONFIDENCES]
    return _Ranking(result, others, effort.MOST_RIVAL_GATES)


def _first(
    attempt: Callable[[int], SurmiseRelation | None], last: int
) -> tuple[int, SurmiseRelation]:
    """Find an early rank that succeeds, by growing steps and then bisecting. The last one must."""
    failed = -1
    rank = 0
    while (relation := attempt(rank)) is None:
        failed = rank
        rank = min(8 * rank + 1, last)
    while rank - failed > 1 + max(rank - _EXACT_RANKS, 0) // 2:
        middle = (failed + rank) // 2
        if (earlier := attempt(middle)) is None:
            failed = middle
        else:
            rank = middle
            relation = earlier
    return rank, relation


def models_for(
    structure: Structure, patterns: Patterns, related: Related | None = None
) -> dict[str, Model]:
    """Give the models that the structure allows, by their titles."""
    if related:
        return {AbilitySLM.title: AbilitySLM.initial(structure, related=related)}
    models = {}
    for family in MODELS.values():
        has_free_states = any(block.over == "states" for block in family.blocks)
        if has_free_states and not _suits_free_states(structure, patterns):
            continue
        # The structure is valid by now, so a refusal means that the model does not take it.
        try:
            models[family.title] = family.initial(structure)
        except TooLarge:
            raise
        except InputError:
            continue
    return models


def _suits_free_states(structure: Structure, patterns: Patterns) -> bool:
    """The states must be few, unless no other model takes them."""
    if isinstance(structure, SkillMap) and not structure.can_be_listed:
        return False
    if structure.n_states <= effort.rival_states(patterns):
        return True
    return isinstance(structure, KnowledgeStructure) and not structure.is_learning_space


def short_fit(model: Model, patterns: Patterns) -> Fit:
    """Fit from one start, and only as closely as a comparison of models needs."""
    return fit_model(model, patterns, _SHORT_FIT)


def rough_fit(model: Model, training: Patterns) -> Judge:
    return Judge.of(short_fit(model, training))


def independent_items(training: Patterns) -> Judge:
    def counts(patterns: Patterns) -> np.ndarray:
        return np.array([patterns.weighted_count(code) for code in (RIGHT, WRONG)])

    seen = counts(training) + 0.5
    logs = np.log(seen / seen.sum(axis=0, keepdims=True))
    return Judge(lambda test: float(np.sum(counts(test) * logs)))
