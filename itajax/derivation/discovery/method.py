"""`discover`: from answers to a confidence in every pair."""

from dataclasses import replace
from typing import Any

import jax
import numpy as np

from itajax.data.responses import Data, Responses, as_responses
from itajax.data.tables import Tables, check_evidence, check_size, contingency
from itajax.derivation.candidates import Varying
from itajax.derivation.discovery import network
from itajax.derivation.discovery.evidence import evidence_of, padded_evidence
from itajax.derivation.discovery.repairs import Reweighting, originals, under_selection
from itajax.derivation.discovery.result import Discovery, check_confidence
from itajax.derivation.discovery.strata import stratify
from itajax.errors import InputError
from itajax.kernels.discovery.beliefs import Network, believe
from itajax.kernels.discovery.violations import Evidence
from itajax.runtime.programs import program
from itajax.runtime.shapes import bucket
from itajax.structures.known_pairs import KnownPairs
from itajax.structures.matrices import frozen

MAX_ITEMS = 300


def _last_round(weights: Network, evidence: Evidence) -> tuple[jax.Array, jax.Array]:
    log_odds, rates = believe(weights, evidence)
    return jax.nn.sigmoid(log_odds[-1]), rates.mean[-1]


_believe = program(_last_round)


def discover(
    data: Data,
    min_confidence: float = 0.5,
    *,
    min_overlap: float | None = None,
    required: Any = None,
    forbidden: Any = None,
) -> Discovery:
    """Find the prerequisites that are most likely true, with a confidence for every pair.

    Each item has its own error rates, and items that merely correlate are not related. The method
    is itajax's own and has not been peer reviewed. It draws no random numbers.

    Args:
        data: A `Responses`, an array or a frame.
        min_confidence: What a pair needs to enter the relation. The default gives the fewest wrong
            pairs; a higher one gives fewer false pairs and misses more.
        min_overlap: See `Tables.evidence`.
        required: (prerequisite, item) pairs that the relation must have, whatever the answers say.
        forbidden: Pairs that it must not have, not even through other items.
    """
    if isinstance(data, Tables):
        raise InputError("discover needs the answers themselves: it looks beyond pairs of items.")
    check_confidence(min_confidence)
    responses = as_responses(data)
    known = KnownPairs.of(check_size(responses.items, MAX_ITEMS), required, forbidden)
    return discover_with(known, responses, min_confidence, min_overlap)


def discover_with(
    known: KnownPairs, responses: Responses, min_confidence: float, min_overlap: float | None
) -> Discovery:
    tables = contingency(responses)
    check_evidence(tables, min_overlap)
    reweighting = Reweighting.of(responses, tables)
    weighted = reweighting.applied(responses)
    counted = tables if weighted is responses else contingency(weighted)
    confidence, rates, original = _judge_copies_as_one(weighted, counted)
    is_pair = ~np.eye(len(confidence), dtype=bool)
    is_compared = (tables.evidence(min_overlap) & is_pair).any(axis=1)
    confidence = np.where(is_pair, confidence * np.outer(is_compared, is_compared), 1)
    is_selected, confidence = under_selection(tables, confidence)
    return Discovery(
        tables,
        min_overlap,
        responses.columns,
        confidence=frozen(np.where(known.required, 1, confidence * ~known.forbidden)),
        beta=rates[0],
        eta=rates[1],
        p_value=Varying.of(counted, min_overlap).chance_of_independence(),
        min_confidence=min_confidence,
        _surplus_rows=reweighting.surplus,
        _originals=original,
        _is_selected=is_selected,
        _known=known,
    )


def _judge_copies_as_one(responses: Responses, tables: Tables) -> tuple[np.ndarray, ...]:
    """Also give each item's original. Errors that two items share look like no errors at all."""
    confidence, rates = _judge(responses, tables)
    original = originals(tables, confidence, rates)
    kept, place = np.unique(original, return_inverse=True)
    if not 1 < len(kept) < len(original):
        return confidence, rates, original
    fewer = tables.of_items(kept)
    columns = responses.changed(
        lambda batch: replace(batch, codes=batch.codes[:, kept]), fewer.items
    )
    anew, rates = _judge(columns, fewer)
    confidence = np.where(place[:, None] == place, confidence, anew[np.ix_(place, place)])
    return confidence, rates[:, place], original


def _judge(responses: Responses, tables: Tables) -> tuple[np.ndarray, np.ndarray]:
    """Give the confidences, and β and η."""
    m = len(tables.items)
    evidence = padded_evidence(evidence_of(stratify(responses, tables)), bucket(m, 24))
    chances, rates = _believe(network.trained(), evidence)
    return chances[:m, :m], rates[:, :m]
