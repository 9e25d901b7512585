"""Seeded answers for the benchmarks."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import itajax


def answer_blocks(n_rows: int, n_items: int, seed: int = 0) -> Iterator[np.ndarray]:
    """Each item needs enough of two correlated abilities; 5% of the answers are then flipped."""
    rng = np.random.default_rng(seed)
    needs = rng.normal(-0.4, 1, (2, n_items)).astype(np.float32)
    size = max(1, 2**24 // n_items)
    for start in range(0, n_rows, size):
        rows = min(size, n_rows - start)
        ability = (rng.normal(size=(rows, 1)) + 0.6 * rng.normal(size=(rows, 2))).astype(np.float32)
        mastered = (ability[:, :1] > needs[0]) & (ability[:, 1:] > needs[1])
        yield (mastered ^ (rng.integers(0, 20, mastered.shape, np.uint8) == 0)).view(np.int8)


def answers(n_rows: int, n_items: int, seed: int = 0) -> np.ndarray:
    return np.concatenate(list(answer_blocks(n_rows, n_items, seed)))


def names(n_items: int) -> list[str]:
    return [f"q{index}" for index in range(n_items)]


def write(path: Path, blocks: Iterator[np.ndarray], n_items: int) -> Path:
    """Write CSV or Parquet with an ID column, in row groups of pyarrow's default size."""
    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.parquet

    schema = pa.schema([("id", pa.int64()), *((name, pa.int8()) for name in names(n_items))])
    writer = pa.csv.CSVWriter if path.suffix == ".csv" else pa.parquet.ParquetWriter
    with writer(str(path), schema) as file:
        done, pending = 0, []
        for block in blocks:
            ids = np.arange(done, done := done + len(block))
            pending.append(pa.table([ids, *np.ascontiguousarray(block.T)], schema=schema))
            if sum(map(len, pending)) >= 2**20:
                file.write_table(pa.concat_tables(pending))
                pending = []
        if pending:
            file.write_table(pa.concat_tables(pending))
    return path


def relation(n_items: int, n_states: int, seed: int = 0) -> "itajax.SurmiseRelation":
    """Add random pairs until the space has shrunk to about so many states."""
    rng = np.random.default_rng(seed)
    matrix = np.eye(n_items, dtype=bool) | np.triu(np.ones((n_items, n_items), bool), 12)
    for i, j in rng.permutation(np.transpose(np.triu_indices(n_items, 1))):
        matrix[i, j] = True
        size = len(itajax.SurmiseRelation.closure(matrix).structure())
        matrix[i, j] = size >= n_states
    return itajax.SurmiseRelation.closure(matrix, names(n_items))


def sparse_order(n_items: int, n_states: int, seed: int = 0) -> "itajax.SurmiseRelation":
    """Thin out a random graph until its order has at least so many states."""
    rng = np.random.default_rng(seed)
    draws, shuffled, chance = rng.random((n_items, n_items)), rng.permutation(n_items), 0.5
    while (order := itajax.SurmiseRelation.closure(np.triu(draws < chance))).n_states < n_states:
        chance *= 0.99
    return itajax.SurmiseRelation(order.matrix[np.ix_(shuffled, shuffled)], names(n_items))


def states(kind: str, n_items: int, n_states: int, seed: int = 0) -> np.ndarray:
    """Give about so many states of a "banded" or "sparse" order, of "skills", or "random" ones."""
    rng = np.random.default_rng(seed)
    if kind == "random":
        drawn = rng.random((n_states - 2, n_items)) < 0.5
        return np.unique(np.vstack([drawn, np.zeros(n_items), np.ones(n_items)]), axis=0) > 0
    while kind == "skills":  # Each item needs one to three.
        ranks = rng.random((n_items, n_states.bit_length() + rng.integers(2))).argsort(axis=1)
        found = itajax.KnowledgeStructure.from_skill_map(ranks < rng.integers(1, 4, (n_items, 1)))
        if abs(len(found) / n_states - 1) < 0.1:
            return found.states
    order = relation if kind == "banded" else sparse_order
    return order(n_items, n_states, seed).structure().states


def blim(n_items: int, n_states: int, seed: int = 0, kind: str = "banded") -> "itajax.BLIM":
    """A model with error rates from 0.03 to 0.15 and Dirichlet state probabilities."""
    rng = np.random.default_rng(seed)
    structure = itajax.KnowledgeStructure(states(kind, n_items, n_states, seed), names(n_items))
    beta, eta = rng.uniform(0.03, 0.15, (2, n_items))
    return itajax.BLIM(structure, beta, eta, rng.dirichlet(np.ones(len(structure))))


def curriculum(n_topics: int, seed: int = 0) -> "itajax.SLM":
    """Topics of 20 items. An item needs up to two others; three links join in earlier topics."""
    rng, pairs = np.random.default_rng(seed), []
    for start in range(0, 20 * n_topics, 20):
        for item in range(1, 20):
            needs = rng.choice(item, min(item, rng.integers(0, 3)), replace=False)
            pairs += [(start + need, start + item) for need in needs]
        for _ in range(3 if start else 0):
            pairs.append((rng.integers(max(0, start - 40), start), start + rng.integers(5, 20)))
    matrix = itajax.SurmiseRelation.from_pairs(pairs, range(20 * n_topics)).matrix
    beta, eta = rng.uniform(0.03, 0.15, (2, len(matrix)))
    g = rng.uniform(0.6, 0.9, len(matrix))
    return itajax.SLM(itajax.SurmiseRelation(matrix, names(len(matrix))), beta, eta, g)


def with_ability(n_items: int, has_pairs: bool, seed: int = 0) -> "itajax.AbilitySLM":
    """Slopes run from 0.8 to 2.2. With pairs, the items form a `curriculum`."""
    rng = np.random.default_rng(seed)
    beta, eta, slope = rng.uniform([[0.01], [0.05], [0.8]], [[0.1], [0.25], [2.2]], (3, n_items))
    if has_pairs:
        relation = curriculum(n_items // 20, seed).relation
        return itajax.AbilitySLM(relation, beta, eta, slope, rng.normal(1.5, 0.7, n_items))
    relation = itajax.SurmiseRelation(np.eye(n_items), names(n_items))
    return itajax.AbilitySLM(relation, beta, eta, slope, slope * rng.normal(size=n_items))
