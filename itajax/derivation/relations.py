"""Relations that users bring to be judged against data: one, a stack or a dict of them."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from itajax.data.items import Items, match
from itajax.data.sources import as_array
from itajax.structures.matrices import square_matrix
from itajax.structures.structure import SurmiseRelation


def aligned(relation: Any, items: Items) -> np.ndarray:
    """Give the relation's reflexive matrix in the order of the data's items."""
    if isinstance(relation, SurmiseRelation):
        relation = relation.spanning(items)
        matrix, names = relation.matrix, relation.items
    else:
        matrix, names = square_matrix(relation, None)
        np.fill_diagonal(matrix, True)
    order = match(items, names, "the data", "the relation")
    return matrix[order][:, order]


def for_each_relation(
    measure: Callable[[np.ndarray], float], relations: Any, items: Items, name: str
) -> Any:
    """Measure one relation (a float), a sequence of them (an array) or a dict (a Series)."""
    if isinstance(relations, Mapping):
        import pandas as pd

        values = for_each_relation(measure, list(relations.values()), items, name)
        return pd.Series(values, index=list(relations), name=name)
    if isinstance(relations, list | tuple):
        is_stack = not relations or as_array(relations[0], "A relation's rows").ndim == 2
    else:
        is_stack = as_array(relations, "A relation's rows").ndim == 3
    if is_stack:
        return np.array([measure(aligned(relation, items)) for relation in relations])
    return measure(aligned(relations, items))
