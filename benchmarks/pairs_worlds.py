"""Logistic answers that go together for other reasons than prerequisites, or also for those."""

import numpy as np

import itajax

WITHOUT_PAIRS = ("ability", "testlets", "abilities", "guessers", "time")


def draw(kind: str, n_items: int, n: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Give the answers and the true relation. The kind "mixed" has pairs beside its testlets."""
    rng = np.random.default_rng([seed, n_items, n, *kind.encode()])
    truth = np.eye(n_items, dtype=bool)
    abilities = _abilities(rng, kind, n_items, n)
    logits = rng.uniform(0.8, 2.2, n_items) * (abilities - rng.normal(-0.2, 0.9, n_items))
    beta = np.zeros(n_items)
    eta = (rng.random() < 0.5) * rng.uniform(0.05, 0.25, n_items)
    if kind == "mixed":
        beta, eta = rng.uniform(0.03, 0.15, (2, n_items))
    if kind in ("testlets", "mixed"):
        for number, items in enumerate(_sets(rng, n_items)):
            if kind == "mixed" and number % 2:
                _link(rng, items[:5], truth, logits, abilities)
            else:
                loadings = rng.uniform(1, 2.5) * rng.uniform(0.8, 1.2, len(items))
                logits[:, items] += np.outer(rng.normal(size=n), loadings)
    truth = itajax.SurmiseRelation.closure(truth).matrix
    is_mastered = (rng.logistic(size=logits.shape) > logits).astype(np.float32) @ truth == 0
    answers = rng.random(logits.shape) < np.where(is_mastered, 1 - beta, eta)
    is_hit = rng.random(n) < rng.uniform(0.1, 0.35)
    if kind == "guessers":
        answers[is_hit] = rng.random((is_hit.sum(), n_items)) < rng.choice([0.25, 0.5])
    if kind == "time":
        stops = n_items - rng.integers(1, 2 * n_items // 5 + 1, n)
        answers &= ~is_hit[:, None] | (np.arange(n_items) < stops[:, None])
    return answers.astype(np.float32), truth


def _abilities(rng: np.random.Generator, kind: str, n_items: int, n: int) -> np.ndarray:
    """Give a column for each item. A lone ability is skewed in two samples of three."""
    if kind == "abilities":
        correlation = rng.uniform(0.3, 0.8)
        own = np.sqrt(1 - correlation) * rng.normal(size=(n, rng.integers(2, 4)))
        abilities = own + np.sqrt(correlation) * rng.normal(size=(n, 1))
        return abilities[:, np.arange(n_items) % abilities.shape[1]]
    skew = rng.integers(-1, 2) if kind == "ability" else 0
    ability = skew * (rng.gamma(2, size=n) - 2) / 2**0.5 if skew else rng.normal(size=n)
    return np.tile(ability[:, None], n_items)


def _sets(rng: np.random.Generator, n_items: int) -> list[np.ndarray]:
    """Put most items into sets of two to six."""
    ends = np.cumsum(rng.integers(2, 7, n_items))
    return np.split(rng.permutation(n_items), ends[ends <= 0.85 * n_items])[:-1]


def _link(
    rng: np.random.Generator,
    items: np.ndarray,
    edges: np.ndarray,
    logits: np.ndarray,
    abilities: np.ndarray,
) -> None:
    """Make the items a chain or a tree, in which most who are ready learn the next."""
    for place, item in enumerate(items):
        logits[:, item] = rng.uniform(0.8, 2) * abilities[:, item] + rng.normal(1, 0.6)
        if place:
            edges[items[rng.integers(max(place - 2, 0), place)], item] = True
