"""The definitions, written as literally as possible. Answers are floats, NaN for missing."""

from itertools import combinations, product

import numpy as np


def weights_of(data, weights):
    weights = np.ones(len(data)) if weights is None else np.asarray(weights, float)
    return weights * ~np.isnan(data).all(axis=1)


def tables(data, weights=None):
    weights = weights_of(data, weights)
    m = data.shape[1]
    cells = np.zeros((4, m, m))
    for cell, (x, y) in enumerate([(1, 1), (1, 0), (0, 1), (0, 0)]):
        for i, j in product(range(m), repeat=2):
            cells[cell, i, j] = weights[(data[:, i] == x) & (data[:, j] == y)].sum()
    return cells


def closure(relation):
    relation = np.array(relation, bool) | np.eye(len(relation), dtype=bool)
    for k, i, j in product(range(len(relation)), repeat=3):
        relation[i, j] |= relation[i, k] & relation[k, j]
    return relation


def correlations(relation, data, weights=None, min_overlap=0):
    """Yield r and r* of each pair that CA counts."""
    weights = weights_of(data, weights)
    for i, j in combinations(range(data.shape[1]), 2):
        rows = ~np.isnan(data[:, [i, j]]).any(axis=1) & (weights > 0)
        x, y, w = data[rows, i], data[rows, j], weights[rows]
        if w.sum() < min_overlap or len(set(x)) < 2 or len(set(y)) < 2:
            continue
        covariance = np.cov(x, y, aweights=w, ddof=0)
        r = covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])
        p, q = np.average(x, weights=w), np.average(y, weights=w)
        if relation[i, j] and relation[j, i]:
            yield r, 1
        elif relation[i, j]:
            yield r, np.sqrt((1 - p) * q / ((1 - q) * p))
        elif relation[j, i]:
            yield r, np.sqrt((1 - q) * p / ((1 - p) * q))
        else:
            yield r, 0


def ca(relation, data, weights=None, min_overlap=0):
    m = data.shape[1]
    pairs = correlations(relation, data, weights, min_overlap)
    return 1 - 2 / (m * (m - 1)) * sum((r - r_star) ** 2 for r, r_star in pairs)


def consistent(relation, data, weights=None):
    fits = [not relation[np.ix_(row == 0, row == 1)].any() for row in data]
    return np.average(fits, weights=weights_of(data, weights))


def rescaled_counterexamples(data, weights=None, min_overlap=0):
    """Infinite for pairs without evidence."""
    cells = tables(data, weights)
    overlap, n = cells.sum(axis=0), weights_of(data, weights).sum()
    evidence = (overlap >= min(min_overlap, n)) & (overlap > 0)
    c = np.where(evidence, n * cells[2] / np.where(evidence, overlap, 1), np.inf).round(9)
    np.fill_diagonal(c, 0)
    return c


def ita_levels(data, weights=None, min_overlap=0):
    c = rescaled_counterexamples(data, weights, min_overlap)
    for level in np.unique(c[np.isfinite(c)]):
        closed = closure(c <= level)
        relation = (c <= level) | (closed & np.isinf(c))
        yield {
            "level": level,
            "transitive": np.array_equal(relation, closed),
            "consistent": consistent(relation, data, weights),
            "ca": ca(relation, data, weights, min_overlap),
            "n_pairs": relation.sum() - len(c),
            "relation": relation,
        }


def ita(data, weights=None, min_overlap=0, min_consistent=0):
    rows = [
        row
        for row in ita_levels(data, weights, min_overlap)
        if row["transitive"] and row["consistent"] >= min_consistent
    ]
    return max(rows, key=lambda row: round(row["ca"], 11))


def inductive_candidates(c):
    m = len(c)
    relation = np.eye(m, dtype=bool)
    for level in np.unique(c):
        new = (c <= level) & ~relation
        while True:
            both = relation | new
            offenders = [
                (i, j)
                for i, j in np.argwhere(new)
                if any(
                    (both[j, h] and not both[i, h]) or (both[h, i] and not both[h, j])
                    for h in range(m)
                )
            ]
            if not offenders:
                break
            new[tuple(np.transpose(offenders))] = False
        if new.any():
            relation = relation | new
            yield level, relation


def diff(relation, data, method, weights=None):
    """Give diff and γ. Each pair's table is rescaled to all respondents."""
    cells, m = tables(data, weights), data.shape[1]
    n = weights_of(data, weights).sum()
    a, b, c, _ = cells * n / np.maximum(cells.sum(axis=0), 1e-300)
    pairs = [(i, j) for i, j in product(range(m), repeat=2) if i != j and cells[:, i, j].sum()]

    def expected(i, j, gamma):
        s_i, s_j = a[i, j] + b[i, j], a[i, j] + c[i, j]
        if relation[i, j]:
            return gamma * s_j
        if method == "original":
            return (1 - s_i / n) * s_j * (1 - gamma)
        return s_j - s_i + gamma * s_i if relation[j, i] else (1 - s_i / n) * s_j

    def at(gamma):
        return sum((c[i, j] - expected(i, j, gamma)) ** 2 for i, j in pairs) / (m * (m - 1))

    if method == "minimized":
        curvature = at(1) - 2 * at(0) + at(-1)
        gamma = (at(-1) - at(1)) / (2 * curvature) if curvature > 1e-9 else 0
    else:
        rates = [c[p] / (a[p] + c[p]) for p in pairs if relation[p] and a[p] + c[p]]
        gamma = np.mean(rates) if rates else 0
    return at(gamma), gamma
