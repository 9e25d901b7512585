"""A wide range of simulated studies, from which `discover` learns how to weigh its clues."""

from contextlib import suppress

import numpy as np

import itajax
from benchmarks import worlds

# Most items, and how often
SIZES = {4: 5, 8: 15, 12: 20, 16: 15, 24: 22, 32: 11, 48: 9, 64: 3, 96: 1}
LONG_SIZES = (160, 300)


def _size(rng: np.random.Generator) -> tuple[int, int]:
    place = _choose(rng, dict(enumerate(SIZES.values())))
    n_items = rng.integers([1, *SIZES][place], [*SIZES][place]) + 1
    return round(_log_uniform(rng, *(200, 200_000) if rng.random() < 0.9 else (20, 200))), n_items


def draw(seed: int) -> worlds.World:
    rng = np.random.default_rng([seed, 0x7EAC])
    n, n_items = _size(rng)
    n_twins = round(rng.uniform(0, 0.4) * n_items) * (rng.random() < 0.3)
    order = _order(rng, n_items - n_twins)
    classes = np.r_[np.arange(n_items - n_twins), rng.integers(n_items - n_twins, size=n_twins)]
    world = worlds.answered(rng, order, _states(rng, order, n), classes, *_rates(rng, n_items))
    if rng.random() < 0.1:  # A few who answer at random
        guessers = world.answers[: round(n * rng.uniform(0, 0.02))]
        guessers[:] = rng.random(guessers.shape) < 0.5
    world.answers[1:][_gaps(rng, n - 1, n_items)] = np.nan
    return world


def draw_hard(seed: int) -> worlds.World:
    """Items that go together with few prerequisites or none, or tests with much guessing."""
    rng = np.random.default_rng([seed, 0x4A2D])
    n, n_items = _size(rng)
    rates = _rates(rng, n_items)
    if rng.random() < 0.65:
        chance = rng.uniform(0, 0.8) / n_items * (rng.random() < 0.3)
        order = itajax.SurmiseRelation.closure(np.triu(rng.random((n_items, n_items)) < chance))
        ease = rng.uniform(-0.7, 1) + rng.uniform(0.7, 3) * rng.uniform(-1, 1, n_items)
        slopes = rng.uniform(0.3, 2.2) * rng.lognormal(0, 0.3 * rng.integers(2), n_items)
        ability = rng.normal(size=(n, 1)) * (rng.random() < 0.8)
        states = worlds.when_ready(order, rng.logistic(size=(n, n_items)) < slopes * ability + ease)
        rates = rates * rng.integers(2)
    else:
        order = _order(rng, n_items)
        states = _states(rng, order, n)
        guess = rng.choice([0.2, 0.25, 0.33, 0.5]) + rng.uniform(0, 0.07) * rng.uniform(
            -1, 1, n_items
        )
        rates = np.array([rates[0] + rng.uniform(0, 0.15) * (rng.random() < 0.25), guess])
    world = worlds.answered(rng, order, states, np.arange(n_items), *rates)
    world.answers[1:][_gaps(rng, n - 1, n_items)] = np.nan
    return world


def draw_rough(seed: int) -> worlds.World:
    """Long chains and trees, or answers that obey the model only roughly."""
    rng = np.random.default_rng([seed, 0x2009])
    n, n_items = _size(rng)
    if is_deep := rng.random() < 0.45:
        n_items = max(n_items, _size(rng)[1])
        reach, place = rng.choice([1, 1, 2, 3, 6]), np.arange(n_items)
        edges = place[:, None] == place - rng.integers(1, reach + 1, (2, 1, n_items))
        order = itajax.SurmiseRelation.closure(edges[: rng.integers(1, 3)].any(axis=0))
        n = min(n, 30_000)
    else:
        order, n = _order(rng, n_items), max(n, _size(rng)[0])
    states, rates = _states(rng, order, n), _rates(rng, n_items)
    if is_deep and rng.random() < 0.4:  # Uniform along the chain, which a short Gibbs run is not
        states = worlds.when_ready(order, place < rng.uniform(0, n_items + 1, (n, 1)))
    errors = np.where(states, *rates)
    if not is_deep:
        # People differ in care, and the able slip less and guess better.
        ability = (states.mean(axis=1) - states.mean()) / (states.mean(axis=1).std() + 1e-9)
        tilt = rng.uniform(0, 0.25) * rng.integers(2) * np.where(states, -1, 1) * ability[:, None]
        errors = errors * np.exp(tilt + rng.uniform(0, 0.5) * rng.normal(size=(n, 1)))
    answers = (states ^ (rng.random(states.shape) < errors)).astype(np.float32)
    for value in (0, 1) * (not is_deep):
        answers[rng.random(n) < rng.uniform(0, 0.03) * (rng.random() < 0.4)] = value
    answers[1:][_gaps(rng, n - 1, n_items)] = np.nan
    return worlds.World(order.matrix, answers, *rates)


def draw_long(seed: int) -> worlds.World:
    """Long curricula, in which each item needs a few of those shortly before it."""
    rng = np.random.default_rng([seed, 0x10C6])
    n, n_items = round(_log_uniform(rng, 300, 20_000)), _size(rng)[1]
    if rng.random() < 0.75:
        n_items = _choose(rng, {64: 15, 80: 10, 96: 20, 128: 15, 160: 18, 220: 8, 300: 14})
    order = worlds.curriculum(
        rng, n_items, rng.integers(3, 30), rng.integers(1, 4), rng.integers(2)
    )
    ease = rng.uniform(1.2, 3.8) + rng.normal(0, rng.uniform(0, 0.8) * rng.integers(2), n_items)
    ability = rng.uniform(0, 1.8) * (rng.random() < 0.45) * rng.normal(size=(n, 1))
    states = worlds.when_ready(order, rng.logistic(size=(n, n_items)) < ability + ease)
    world = worlds.answered(rng, order, states, np.arange(n_items), *_rates(rng, n_items))
    world.answers[1:][_gaps(rng, n - 1, n_items) & (rng.random() < 0.6)] = np.nan
    return world


def _choose(rng: np.random.Generator, odds: dict) -> object:
    return [*odds][rng.choice(len(odds), p=np.divide([*odds.values()], sum(odds.values())))]


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def _order(rng: np.random.Generator, size: int) -> itajax.SurmiseRelation:
    draws, place = rng.random((size, size)), np.arange(size)
    odds = {"random": 58, "forest": 7, "layers": 8, "points": 6, "band": 7, "topics": 5, "empty": 9}
    match _choose(rng, odds):
        case "random":
            edges = draws < 2 * rng.uniform(0.3, 3.5) / max(size - 1, rng.uniform(6, 16))
        case "forest":
            edges = place[:, None] == np.floor(draws[0] * (place + 1)) - 1
            edges = edges if rng.random() < 0.6 else edges[::-1, ::-1].T
        case "layers":
            layer = np.sort(rng.integers(rng.integers(2, 8), size=size))
            width = np.bincount(layer)[layer][:, None]
            edges = (layer[:, None] + 1 == layer) & (draws < rng.uniform(1, 3) / width)
        case "points":
            points = np.c_[place, rng.random((size, rng.integers(0, 4)))]
            edges = (points[:, None] <= points).all(axis=2)
        case "band":
            edges = (place - place[:, None] <= rng.integers(2, 9)) & (draws < rng.uniform(0.2, 0.6))
        case "topics":
            topic = rng.integers(rng.integers(2, 6), size=size)
            edges = (topic[:, None] == topic) & (draws < rng.uniform(0.15, 0.7))
        case _:
            edges = draws < 0
    return itajax.SurmiseRelation.closure(np.triu(edges))


def _states(rng: np.random.Generator, order: itajax.SurmiseRelation, n: int) -> np.ndarray:
    size = len(order.items)
    odds = {"uniform": 23, "dirichlet": 20, "ability": 32, "chance": 10, "path": 9, "implied": 6}
    kind = _choose(rng, odds if order.n_pairs else {"chance": 6, "ability": 3, "uniform": 1})
    if kind == "uniform":
        return worlds.uniform(rng, order, n)
    if kind == "dirichlet":
        states = worlds.uniform(rng, order, 20_000)
        with suppress(itajax.InputError):
            if order.is_within(20_000) and order.n_states < len(states):
                states = order.structure().states
        chances = rng.dirichlet(
            np.full(len(states), 1 if rng.random() < 0.6 else _log_uniform(rng, 0.3, 3))
        )
        return states[rng.choice(len(states), n, p=chances)]
    if kind == "path":  # Each item takes a random time once its prerequisites are done.
        done = rng.exponential(rng.lognormal(0, rng.uniform(0, 0.7), size), (n, size)).T.copy()
        for item, needs in enumerate(order.class_covers.T):
            done[item] += done[needs].max(axis=0, initial=0)
        return (done < rng.uniform(0, 1.1, n) * done.max(axis=0)).T
    slopes = (
        rng.uniform(0.5, 3) * rng.lognormal(0, 0.3 * rng.integers(2), size) * (kind != "chance")
    )
    ability = rng.normal(size=(n, 1))
    if rng.random() < 0.2:
        ability = 0.8 * ability + 0.6 * rng.normal(size=(n, 3))[:, rng.integers(3, size=size)]
    ease = rng.uniform(-0.3, 2.5) * bool(order.n_pairs) + rng.normal(0, rng.uniform(0, 1.5), size)
    if rng.random() < 0.25:  # Later items are harder.
        ease -= rng.uniform(0, 3) * np.linspace(-0.5, 0.5, size)
    odds_of_learning = slopes * ability + ease - rng.logistic(size=(n, size))
    if kind == "implied":  # Whoever learns an item picks up its prerequisites on the way.
        return (odds_of_learning > 2 * ease.mean()).astype(np.float32) @ order.matrix.T > 0
    return worlds.when_ready(order, odds_of_learning > 0)


def _rates(rng: np.random.Generator, n_items: int) -> np.ndarray:
    low = np.maximum(rng.uniform(-0.02, [0.12, 0.2])[:, None], 0)
    match _choose(rng, {"usual": 40, "any": 35, "equal": 15, "two": 10}):
        case "usual":
            return rng.uniform(0.03, 0.15, (2, n_items))
        case "any":
            return low + rng.uniform(0, 0.2, (2, 1)) * rng.random((2, n_items))
        case "equal":
            return np.full((2, n_items), max(rng.uniform(-0.01, 0.2), 0))
    return np.broadcast_to(low, (2, n_items))


def _gaps(rng: np.random.Generator, n: int, n_items: int) -> np.ndarray:
    match _choose(rng, {"none": 60, "some": 26, "most": 7, "booklets": 7}):
        case "some":
            return rng.random((n, n_items)) < rng.uniform(0.02, 0.4)
        case "most":
            return rng.random((n, n_items)) < rng.uniform(0.4, 0.85)
        case "booklets":
            n_blocks = rng.integers(3, 9)
            place = (rng.integers(n_blocks, size=n_items) - np.arange(n)[:, None]) % n_blocks
            return place >= rng.integers(2, n_blocks)
    return np.zeros((n, n_items), bool)


SERIES = {draw: 6_000, draw_hard: 1_500, draw_rough: 1_500}
