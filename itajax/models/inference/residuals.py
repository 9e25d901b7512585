"""Tables of observed against expected counts, the largest residual first."""

import numpy as np

from itajax.data.patterns import Patterns
from itajax.display import Columns
from itajax.models.inference.bootstrap import probabilities
from itajax.models.inference.margins import Residuals
from itajax.models.model import Model


def of_patterns(model: Model, patterns: Patterns) -> Columns:
    marks = np.frombuffer(b"01.", np.uint8)[np.ascontiguousarray(patterns.codes)]
    texts = marks.view(f"S{len(model.items)}")[:, 0].astype(str)
    n = np.bincount(patterns.booklets, patterns.weights)[patterns.booklets]
    return _table({"pattern": texts}, patterns.weights, n, probabilities(model, patterns.codes))


def of_pairs(residuals: Residuals, most: int | None = None) -> Columns:
    tables = residuals.tables
    names = np.array(tables.items)
    i, j = np.nonzero(np.triu(tables.overlap, 1))
    n = tables.overlap[i, j]
    labels = {"i": names[i], "j": names[j], "n": n}
    return _table(labels, tables.a[i, j], n, residuals.predicted.both[i, j], most)


def _table(
    labels: dict[str, np.ndarray],
    observed: np.ndarray,
    n: np.ndarray,
    chance: np.ndarray,
    most: int | None = None,
) -> Columns:
    expected = n * chance
    residual = (observed - expected) / np.sqrt(np.maximum(expected * (1 - chance), 1e-12))
    columns = {**labels, "observed": observed, "expected": expected, "residual": residual}
    order = np.argsort(-np.abs(residual), kind="stable")[:most]
    return {name: values[order] for name, values in columns.items()}
