"""Structures and models by brute force. States are frozensets of positions, or rows of flags."""

from itertools import product

import numpy as np


def all_sets(n_items):
    return np.array(list(product([False, True], repeat=n_items)))


def as_sets(rows):
    return {frozenset(np.flatnonzero(row).tolist()) for row in rows}


def down_sets(relation):
    return np.array([s for s in all_sets(len(relation)) if not relation[np.ix_(~s, s)].any()])


def is_well_graded(sets):
    def joined(start, end):
        return start == end or any(
            start ^ {q} in sets and joined(start ^ {q}, end) for q in start ^ end
        )

    return all(joined(start, end) for start in sets for end in sets)


def joint(states, beta, eta, pi, data):
    """P(answers, state), with a row for each respondent."""
    right = np.where(states, 1 - np.asarray(beta), eta)[None]
    answers = np.asarray(data, float)[:, None, :]
    return np.where(answers == 1, right, np.where(answers == 0, 1 - right, 1)).prod(axis=2) * pi


def log_likelihood(states, beta, eta, pi, data, weights=1):
    return np.sum(weights * np.log(joint(states, beta, eta, pi, data).sum(axis=1)))


def entropy(posterior):
    return -(posterior * np.log2(posterior + 1e-300)).sum(axis=-1)


def jacobian(states, beta, eta, pi):
    """Of all 2^m probabilities in β, η and all pi but the first. It is linear in each of them."""
    patterns, m = all_sets(states.shape[1]), states.shape[1]

    def predicted(theta):
        pi = np.r_[1 - theta[2 * m :].sum(), theta[2 * m :]]
        return joint(states, theta[:m], theta[m : 2 * m], pi, patterns).sum(axis=1)

    theta = np.r_[beta, eta, pi[1:]]
    return np.array([predicted(theta + step) - predicted(theta) for step in np.eye(len(theta))]).T


def learning_probabilities(states, g):
    """The SLM's pi. Items with equal columns are one class, and `g` is by item."""
    sets, m = as_sets(states), states.shape[1]
    classes = {
        frozenset(q for q in range(m) if (states[:, q] == states[:, p]).all()) for p in range(m)
    }
    pi, ready = np.ones(len(states)), np.zeros(states.shape, bool)
    for row, state in enumerate(states):
        state = frozenset(np.flatnonzero(state).tolist())
        for members in classes:
            if members <= state:
                pi[row] *= g[min(members)]
            elif state | members in sets:
                pi[row] *= 1 - g[min(members)]
                ready[row, list(members)] = True
    return pi, ready


def ability_joint(model, data):
    """Give the states, their outer fringes, the nodes, and P(answers, node, state) for each row."""
    states = down_sets(model.relation.matrix)
    nodes = np.linspace(-1, 1, model.nodes) * min(model.nodes**0.5, 5.5)
    weights, by_node = np.exp(-(nodes**2) / 2), []
    for node, weight in zip(nodes, weights / weights.sum(), strict=True):
        g = 1 / (1 + np.exp(-model.slope * node - model.intercept))
        pi, ready = learning_probabilities(states, g)
        by_node.append(joint(states, model.beta, model.eta, weight * pi, data))
    return states, ready, nodes, np.stack(by_node, axis=1)
