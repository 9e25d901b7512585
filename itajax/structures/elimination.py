"""Planning variable elimination on a Hasse diagram, as a circuit of sums and products.

A table keeps only the assignments that respect the order, which for related classes are far fewer
than all. Many direct prerequisites are first joined a few at a time, by nodes that stand for "and".
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from itajax.data.items import Items
from itajax.data.rows import distinct_rows, row_keys, row_words
from itajax.display import listing
from itajax.errors import TooLarge
from itajax.kernels.circuits import BLOCKED, FIRST_INPUT, MASTERED, ONE, READY, ZERO, Circuit
from itajax.structures.gates import Gates
from itajax.structures.listing import order_ideals

MAX_GATES = 1_000_000
# Below this, a better plan could not make up for the time to find it.
_FEW_GATES_PER_CLASS = 12
# On wider graphs the better heuristic takes many seconds, and still ends too wide.
_WIDEST_TO_IMPROVE, _SMALL_SCOPE = 32, 8


class _TooWide(Exception):
    def __init__(self, variables: list[int]) -> None:
        self.variables = variables


class Plan(NamedTuple):
    circuit: Circuit
    cells: int  # The least budget within which it can be built


def plan(
    covers: np.ndarray, class_index: np.ndarray, items: Items, most_gates: int = MAX_GATES
) -> Plan:
    """Try a few ways to join prerequisites and to order the classes. Keep the smallest circuit.

    The budget decides only whether a plan is found, not which.
    """
    from networkx.algorithms.approximation import treewidth_min_degree, treewidth_min_fill_in

    best, few = None, _FEW_GATES_PER_CLASS * len(covers)
    widest: list[int] = []
    most_parents = int(covers.sum(axis=0).max())
    for joined in sorted({min(most_parents, k) for k in (2, 4, 8)}):
        parents = _with_joins(covers, max(joined, 2))
        families = [[*ups, child] for child, ups in enumerate(parents)]
        width = 0
        for heuristic in (treewidth_min_degree, treewidth_min_fill_in):
            if (best is not None and best.cells <= few) or width > _WIDEST_TO_IMPROVE:
                break
            width, order = _order(families, heuristic)
            budget = max(most_gates, few) if best is None else best.cells - 1
            builder = _Builder(parents, len(covers), budget)
            try:
                builder.eliminate(order)
                best = builder
            except _TooWide as error:
                widest = widest or builder.classes_behind(error.variables)
    if best is None:
        names = [item for item, index in zip(items, class_index, strict=True) if index in widest]
        raise TooLarge(
            f"The diagram is too wide for exact inference: it needs over {most_gates:,} "
            "table cells. "
            "It is widest among these items, so drop some of them or of their pairs: "
            f"{listing(names, 40)}."
        )
    classes = class_index, np.unique(class_index, return_index=True)[1]
    return Plan(best.gates.circuit(best.root, *classes), best.cells)


def _order(families: list[list[int]], heuristic: Callable) -> tuple[int, list[int]]:
    """Give a tree decomposition's width, and its variables from the leaves inward."""
    import networkx as nx

    graph = nx.empty_graph(len(families))
    graph.add_edges_from(edge for family in families for edge in combinations(family, 2))
    width, tree = heuristic(graph)
    bags = nx.dfs_preorder_nodes(tree)
    return width, list(dict.fromkeys(variable for bag in bags for variable in sorted(bag)))[::-1]


def _with_joins(covers: np.ndarray, most: int) -> list[list[int]]:
    """List each variable's parents, at most so many. Variables past the classes are joins."""
    from networkx.algorithms.approximation import treewidth_min_degree

    parents = [np.flatnonzero(column).tolist() for column in covers.T]
    # Joining prerequisites in the order in which they would go anyway keeps neighbours together.
    edges = np.argwhere(covers & (covers.sum(axis=0) <= most)).tolist()
    place = np.argsort(_order([*edges, *[[]] * len(covers)], treewidth_min_degree)[1])
    joins: dict[tuple[int, ...], int] = {}
    for child in range(len(covers)):
        left = sorted(parents[child], key=lambda parent: (-covers[parent].sum(), place[parent]))
        while len(left) > most:
            pair = tuple(left[:2])
            if pair not in joins:
                joins[pair] = len(parents)
                parents.append(list(pair))
            left[:2] = [joins[pair]]
        parents[child] = left
    return parents


@dataclass(frozen=True)
class _Table:
    """The nodes that hold a function of some variables. Assignments that are not listed give 0."""

    scope: list[int]
    rows: np.ndarray
    nodes: np.ndarray

    def at(self, scope: list[int], rows: np.ndarray) -> np.ndarray:
        if not self.scope:
            return np.full(len(rows), self.nodes[0])
        own = row_keys(row_words(self.rows))
        order = np.argsort(own)
        wanted = row_keys(row_words(rows[:, np.searchsorted(scope, self.scope)]))
        found = order[np.minimum(np.searchsorted(own, wanted, sorter=order), len(own) - 1)]
        return np.where(own[found] == wanted, self.nodes[found], ZERO)


_UNIT = _Table([], np.zeros((1, 0), bool), np.array([ONE]))


@lru_cache(2**13)
def _small_ideals(order: bytes, size: int) -> np.ndarray | None:
    """The same few small orders come up in every plan."""
    return order_ideals(np.frombuffer(order, bool).reshape(size, size), np.arange(size), 2**size)


class _Builder:
    def __init__(self, parents: list[list[int]], n_classes: int, most_gates: int) -> None:
        import networkx as nx

        self._parents, self._n_classes, self._most_gates = parents, n_classes, most_gates
        self.gates, self.cells = Gates(FIRST_INPUT + 3 * n_classes), 0
        # For each variable, those that must hold if it does
        self._below = np.eye(len(parents), dtype=bool)
        for variable in list(nx.topological_sort(nx.DiGraph(dict(enumerate(parents)))))[::-1]:
            self._below[variable] = self._below[[variable, *parents[variable]]].any(axis=0)
        for join in range(n_classes, len(parents)):
            self._below[:, join] = self._below[:, parents[join]].all(axis=1)

    def classes_behind(self, variables: list[int]) -> list[int]:
        variables = list(variables)
        for variable in variables:
            variables += self._parents[variable] * (variable >= self._n_classes)
        return [variable for variable in variables if variable < self._n_classes]

    def _assignments(self, scope: list[int]) -> np.ndarray:
        order = self._below[np.ix_(scope, scope)].T
        # Joins of the same classes imply each other; either may be taken as the lower.
        strict = order & (~order.T | np.triu(order, 1))
        most = self._most_gates - self.gates.count
        if len(scope) <= _SMALL_SCOPE:
            rows = _small_ideals(strict.tobytes(), len(scope))
        else:
            rows = order_ideals(strict, np.arange(len(scope)), most)
        if rows is None or len(rows) > most:
            raise _TooWide(scope)
        self.cells = max(self.cells, self.gates.count + len(rows))
        return rows

    def _own_table(self, variable: int) -> _Table:
        scope = sorted([variable, *self._parents[variable]])
        rows = self._assignments(scope)
        holds = rows[:, scope.index(variable)]
        ready = rows[:, np.searchsorted(scope, self._parents[variable])].all(axis=1)
        if variable >= self._n_classes:
            return _Table(scope, rows[holds == ready], np.full(np.sum(holds == ready), ONE))
        stand = np.select([holds, ready], [MASTERED, READY], BLOCKED)
        return _Table(scope, rows, FIRST_INPUT + stand * self._n_classes + variable)

    def _combine(self, left: _Table, right: _Table, summed: int | None) -> _Table:
        scope = sorted({*left.scope, *right.scope})
        rows = self._assignments(scope) if scope else _UNIT.rows
        factors = np.array([left.at(scope, rows), right.at(scope, rows)])
        possible = (factors != ZERO).all(axis=0)
        rows, factors = rows[possible], factors[:, possible]
        column, position, term = None, np.arange(len(rows)), np.zeros(len(rows), int)
        if summed is not None:
            term = rows[:, column := scope.index(summed)].astype(int)
            rows[:, column] = False
            position = distinct_rows(row_words(rows))[1]
            rows = np.delete(rows[np.unique(position, return_index=True)[1]], column, axis=1)
            scope.remove(summed)
        operands = np.full((2, 2, len(rows)), ZERO)
        operands[term, :, position] = factors.T
        return _Table(scope, rows, self.gates.add(operands.reshape(4, -1)))

    def eliminate(self, order: list[int]) -> None:
        place = np.argsort(order)
        buckets: list[list[_Table]] = [[] for _ in range(len(order) + 1)]

        def file(table: _Table) -> None:
            buckets[place[table.scope].min(initial=len(order))].append(table)

        # A variable's own table is built only when its turn comes, which it may never do.
        due: list[list[int]] = [[] for _ in buckets]
        for variable in order:
            due[place[[variable, *self._parents[variable]]].min()].append(variable)
        for bucket, own, summed in zip(buckets, due, [*order, None], strict=True):
            bucket[:0] = map(self._own_table, own)
            # The smallest tables meet first, and the sum comes with the last product.
            while len(bucket) > 2:
                bucket.sort(key=lambda table: len(table.rows))
                bucket[:] = [*bucket[2:], self._combine(bucket[0], bucket[1], None)]
            result = self._combine(bucket[0], [*bucket, _UNIT][1], summed)
            if summed is not None:
                file(result)
        self.root = int(result.nodes[0])
