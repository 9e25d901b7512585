"""Bringing the answers, and a structure that a user gives, into the form that an analysis takes."""

from dataclasses import replace

import numpy as np

from itajax.data.cells import Batch
from itajax.data.items import match
from itajax.data.patterns import Patterns
from itajax.data.responses import Data, Responses, as_responses
from itajax.data.tables import check_evidence, check_size, contingency
from itajax.errors import InputError, whole_number
from itajax.models.units.base import Structure
from itajax.models.units.catalogue import units_of
from itajax.structures.skill_map import SkillMap
from itajax.structures.structure import KnowledgeStructure, SurmiseRelation, as_structure, spanning

MOST_RESPONDENTS = 100_000  # To learn from: a rate is then good to 0.003. All are scored.
MAX_ITEMS = 2_000  # Every step takes time and memory for each pair of items.


def in_order(structure: Structure, responses: Responses) -> Structure:
    """Put the structure's items in the order of the data's."""
    if not isinstance(structure, SurmiseRelation | SkillMap):
        structure = as_structure(structure)
    unanswered = tuple(name for name in responses.empty_columns if name in structure.items)
    structure = spanning(structure, responses.items + unanswered)
    if unanswered:
        kept = tuple(item for item in structure.items if item not in unanswered)
        structure = units_of(structure).restricted(kept)
    if isinstance(structure, SkillMap):
        return structure.in_order_of(responses.items)
    order = match(responses.items, structure.items, "the data", "the structure")
    if isinstance(structure, SurmiseRelation):
        return SurmiseRelation.unchecked(structure.matrix[np.ix_(order, order)], responses.items)
    return KnowledgeStructure(structure.states[:, order], responses.items)


def learning_sample(
    data: Data, min_overlap: float | None, seed: int
) -> tuple[Responses, Patterns, float]:
    """Also give the patterns to learn from, of a sample if there are very many rows, and n."""
    responses = as_responses(data)
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    if responses.is_shared:
        raise InputError("analyze and review run in one process. Several can share other commands.")
    check_size(responses.items, MAX_ITEMS)
    tables = contingency(responses)
    check_evidence(tables, min_overlap)
    if tables.n_rows <= MOST_RESPONDENTS:
        return responses, Patterns.of(responses), tables.n_respondents
    chance = MOST_RESPONDENTS / tables.n_respondents

    def thinned(batch: Batch) -> Batch:
        if batch.weights is None or batch.squares is not None:
            return batch.rows(rng.random(len(batch.codes)) < chance)
        # Each of the respondents that a row counts is drawn alone.
        whole, fraction = np.divmod(batch.weights, 1)
        counts = rng.binomial(whole.astype(np.int64), min(chance, 1))
        counts = counts + fraction * (rng.random(len(whole)) < chance)
        return replace(batch, weights=counts).rows(counts > 0)

    kept = Patterns.from_batches(responses.items, map(thinned, responses.map(_without_ids)))
    about = responses.columns, responses.weighting
    patterns = Patterns(kept.items, kept.codes, kept.weights, kept.squares, *about)
    return responses, patterns, tables.n_respondents


def _without_ids(batch: Batch) -> Batch:
    return replace(batch, ids=None, carried=None)
