"""Counting each pair's table in strata of what the other items predict."""

from typing import NamedTuple

import numpy as np

from itajax.data.cells import Batch
from itajax.data.responses import Responses
from itajax.data.signs import chunks_of_signs
from itajax.data.tables import Tables
from itajax.kernels.discovery.strata import CENTRES, N_BINS, Predictor, stratified_tables
from itajax.runtime.devices import accelerator_cells, local_devices
from itajax.runtime.programs import sharded_program
from itajax.runtime.shapes import FEW_ROWS, batch_rows, chunk_bucket, model_width, padded
from itajax.runtime.sharding import shard

_stratified_tables = sharded_program(stratified_tables)


class Strata(NamedTuple):
    counts: np.ndarray  # i × j × bin of i × bin of j × answer to i × answer to j, in respondents
    expected: np.ndarray  # i × j × bin of i: the share right on i that the other items predict
    answers: np.ndarray  # 2 × item: how many are right, and how many wrong


def stratify(responses: Responses, tables: Tables) -> Strata:
    """`tables` are those of the `responses`."""
    m, width = len(tables.items), model_width(len(tables.items))
    predictor, expected = _regressions(tables, width)
    cells = accelerator_cells()
    size = 64 if cells is None else max(32, min(2**12, cells >> (width**2).bit_length()))

    def count(batch: Batch) -> np.ndarray:
        n_rows, n_devices = len(batch.codes), len(local_devices())
        # Two sizes serve all inputs, for unused chunks cost next to nothing.
        room = chunk_bucket(n_rows if n_rows <= FEW_ROWS else max(n_rows, batch_rows(width)), size)
        weights = np.ones(n_rows) if batch.weights is None else batch.weights
        # Of a row that stands for many, one respondent is left out of the regressions.
        own = (
            np.minimum(weights, 1) if batch.squares is None else batch.squares / (weights + 1e-300)
        )
        answers = shard(chunks_of_signs(batch.codes, size, room))
        weights, own = (shard(padded(x, room * size).reshape(room, size)) for x in (weights, own))
        n_chunks = -(-n_rows // (size * n_devices))
        return _stratified_tables(predictor, answers, weights, own, n_chunks).sum(axis=0)

    i, j = np.triu_indices(width, 1)
    found = sum(responses.map(count), np.zeros((len(i), N_BINS, N_BINS, 2, 2)))
    found = responses.total(found)
    counts = np.zeros((width, width, *found.shape[1:]))
    counts[i, j], counts[j, i] = found, found.transpose(0, 2, 1, 4, 3)
    answers = np.stack([tables.a.diagonal(), tables.d.diagonal()])
    return Strata(counts[:m, :m], expected, answers)


def _regressions(tables: Tables, width: int) -> tuple[Predictor, np.ndarray]:
    """Regress each item on the others, and give the shares right that its bins should then have."""
    m = len(tables.items)
    both, solved, overlap = tables.a, tables.a + tables.b, tables.overlap
    answered = np.maximum(overlap.diagonal(), 1)[:, None]
    mean = solved.diagonal()[:, None] / answered
    products = both - solved * mean.T - solved.T * mean + overlap * mean * mean.T
    ridge = 2 + m / 2  # More regressors need more shrinking.
    precision = np.linalg.inv(padded(products, width, width) + ridge * np.eye(width))
    own, between = precision.diagonal()[:m], precision[:m, :m] * (1 - np.eye(m))
    squares = products.diagonal()[:, None]
    explained = np.maximum(squares + ridge - 1 / (own[:, None] - between**2 / own), 0)
    # Regressors explain some of the variance by chance, and that part predicts nothing.
    by_chance = np.sum(1 - ridge * own) * (squares - explained) / answered
    beyond_chance = np.maximum(explained - by_chance, explained / 10)
    # Missing answers count as their mean, which shrinks an item's predictions by this factor.
    shrinkage = answered / overlap.diagonal().max()
    deviation = padded(np.sqrt(explained / answered * shrinkage).clip(1e-6), width, width, fill=1)
    slope = np.sqrt(beyond_chance / answered / shrinkage)
    expected = mean[..., None] + slope[..., None] * CENTRES
    return Predictor(padded(mean[:, 0], width), precision, deviation), expected
