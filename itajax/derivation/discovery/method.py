"""`discover`: from answers to a confidence in every pair."""

import jax
import numpy as np

from itajax.data.responses import Data, as_responses
from itajax.derivation.discovery import network
from itajax.derivation.discovery.evidence import evidence_of, padded_evidence
from itajax.derivation.discovery.result import Discovery, check_confidence
from itajax.derivation.discovery.strata import stratify
from itajax.derivation.tables import Tables, check_evidence, check_size, contingency
from itajax.errors import InputError
from itajax.kernels.discovery.beliefs import Network, believe
from itajax.kernels.discovery.violations import Evidence
from itajax.runtime.programs import program
from itajax.runtime.shapes import bucket
from itajax.structures.matrices import frozen

MAX_ITEMS = 300


def _last_round(weights: Network, evidence: Evidence) -> tuple[jax.Array, jax.Array]:
    log_odds, rates = believe(weights, evidence)
    return jax.nn.sigmoid(log_odds[-1]), rates.mean[-1]


_believe = program(_last_round)


def discover(
    data: Data, min_confidence: float = 0.5, *, min_overlap: float | None = None
) -> Discovery:
    """Find the prerequisites that are most likely true, with a confidence for every pair.

    Each item has its own error rates, and items that merely correlate are not related. The method
    is itajax's own and has not been peer reviewed. It draws no random numbers.

    Args:
        data: A `Responses`, an array or a frame.
        min_confidence: What a pair needs to enter the relation. The default gives the fewest wrong
            pairs; a higher one gives fewer false pairs and misses more.
        min_overlap: See `Tables.evidence`.
    """
    if isinstance(data, Tables):
        raise InputError("discover needs the answers themselves: it looks beyond pairs of items.")
    check_confidence(min_confidence)
    responses = as_responses(data)
    m = len(check_size(responses.items, MAX_ITEMS))
    tables = contingency(responses)
    check_evidence(tables, min_overlap)
    evidence = padded_evidence(evidence_of(stratify(responses, tables)), bucket(m, 24))
    chances, rates = _believe(network.trained(), evidence)
    confidence = np.where(np.eye(m, dtype=bool), 1, chances[:m, :m])
    beta, eta = rates[:, :m]
    return Discovery(
        tables, min_overlap, responses.columns, frozen(confidence), beta, eta, min_confidence
    )
