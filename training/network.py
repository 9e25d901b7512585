"""`python -m training.network` trains the network of `discover` anew and stores its weights.

A first phase learns from studies of up to 96 items, and a short second one adds long curricula.
`--second-phase` runs only that, from the stored weights.
"""

import json
import multiprocessing
import sys
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

import itajax
from itajax.data.responses import as_responses
from itajax.derivation.discovery import network
from itajax.derivation.discovery.evidence import evidence_of, padded_evidence
from itajax.derivation.discovery.strata import stratify
from itajax.kernels.discovery.beliefs import ROUNDS, Network, believe, pairs_of
from itajax.kernels.discovery.violations import Evidence
from itajax.output import write_text
from training import worlds

# The steps of each phase, and its highest learning rate
_FIRST_PHASE, _SECOND_PHASE, _N_LONG = (24_000, 6e-3), (2_400, 2e-3), 400
_DRAWS = [draw for draw, count in worlds.SERIES.items() for _ in range(count)]
N_UNITS, N_FIXED_CLUES, N_CHANGING_CLUES = 32, 13, 50
_PAIRS_PER_STEP = 4_096
_OPTIMISER = optax.chain(
    optax.zero_nans(), optax.clip_by_global_norm(1), optax.scale_by_adam(b2=0.99)
)


class Lesson(NamedTuple):
    evidence: Evidence
    truth: np.ndarray
    rates: np.ndarray


def lesson_of(world: Any) -> Lesson:
    responses, m = as_responses(world.answers), len(world.truth)
    size = min(size for size in (*worlds.SIZES, *worlds.LONG_SIZES) if size >= m)
    evidence = evidence_of(stratify(responses, itajax.contingency(responses)))
    rates = np.pad([world.beta, world.eta], [(0, 0), (0, size - m)])
    lesson = Lesson(padded_evidence(evidence, size), np.pad(world.truth, (0, size - m)), rates)
    return jax.tree.map(np.float32, lesson)


def drawn_lesson(seed: int) -> Lesson:
    return lesson_of((_DRAWS[seed] if seed < len(_DRAWS) else worlds.draw_long)(seed))


def loss(weights: Network, lesson: Lesson) -> jax.Array:
    """The pairs' log loss, and a little of the rates'. The last rounds count most."""
    log_odds, rates = believe(weights, lesson.evidence)
    is_item, n_items = lesson.evidence.is_item, lesson.evidence.is_item.sum()
    of_pairs = optax.sigmoid_binary_cross_entropy(log_odds, lesson.truth) * pairs_of(
        lesson.evidence
    )
    variance = rates.variance + 0.002**2
    # Student's t, for the rates of top and bottom items cannot be known.
    of_rates = jnp.log(variance) / 2 + 2.5 * jnp.log1p(
        (rates.mean - lesson.rates) ** 2 / variance / 4
    )
    by_round = 2 * of_pairs.sum((1, 2)) / n_items**1.3 + 0.03 * of_rates.sum(1) @ is_item / n_items
    return jnp.average(by_round, weights=jnp.linspace(0.2, 1, ROUNDS) ** 3)


@jax.jit
def _step(weights: Network, state: Any, rate: float, lessons: Lesson) -> tuple[Network, Any, Any]:
    value, slope = jax.value_and_grad(lambda w: jax.vmap(loss, (None, 0))(w, lessons).mean())(
        weights
    )
    updates, state = _OPTIMISER.update(slope, state)
    return jax.tree.map(lambda w, u: w - rate * u, weights, updates), state, value


def _untrained(rng: np.random.Generator) -> Network:
    def layer(n_out: int, n_in: int, scale: float, bias: Any = 0) -> np.ndarray:
        slopes = rng.normal(0, scale / np.sqrt(n_in), (n_out, n_in))
        return np.c_[slopes, np.broadcast_to(bias, n_out)].astype(np.float32)

    return Network(
        layer(N_UNITS, N_FIXED_CLUES, 0.5),
        layer(N_UNITS, N_CHANGING_CLUES, 1),
        layer(N_UNITS, N_UNITS, 1),
        layer(3, N_UNITS, 0.1, [-1, -2, -2]),
    )


def train(weights: Network, lessons: list[Lesson], n_steps: int, top_rate: float) -> Network:
    rng, by_size = np.random.default_rng(0), defaultdict(list)
    for lesson in lessons:
        by_size[len(lesson.truth)].append(lesson)
    batch = {size: int(np.clip(_PAIRS_PER_STEP // size**2, 1, 32)) for size in by_size}
    odds = np.array([len(by_size[size]) / np.sqrt(batch[size]) for size in by_size])
    state, values = _OPTIMISER.init(weights), []

    def stacked(size: int, chosen: Any) -> Lesson:
        return jax.tree.map(lambda *x: np.stack(x), *(by_size[size][k] for k in chosen))

    def compiled(size: int) -> Any:
        return _step.lower(weights, state, 0.0, stacked(size, [0] * batch[size])).compile()

    with ThreadPoolExecutor() as pool:
        steps = dict(zip(by_size, pool.map(compiled, by_size), strict=True))
    for step, size in enumerate(rng.choice([*by_size], n_steps, p=odds / odds.sum()), 1):
        drawn = stacked(size, rng.integers(len(by_size[size]), size=batch[size]))
        rate = top_rate * min(1, step / 50) * (1 - step / n_steps)
        weights, state, value = steps[size](weights, state, rate, drawn)
        values.append(value)
        if not step % 400:
            print(f"Step {step:,}: loss {np.mean(values[-400:]):.3f}", flush=True)
    return weights


def store(trained: Network) -> None:
    layers = {k: np.asarray(v, float).round(4).tolist() for k, v in trained._asdict().items()}
    write_text(json.dumps(layers).replace("], ", "],\n") + "\n", network.FILE)


def _use_the_cpu() -> None:
    jax.config.update("jax_platforms", "cpu")


def lessons_of(seeds: Iterable[int]) -> list[Lesson]:
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(mp_context=context, initializer=_use_the_cpu) as pool:
        lessons = list(pool.map(drawn_lesson, seeds, chunksize=10))
    print(f"Simulated {len(lessons):,} studies.", flush=True)
    return lessons


if __name__ == "__main__":
    if "--second-phase" in sys.argv:
        start = jax.tree.map(np.float32, network.trained())
    else:
        untrained = _untrained(np.random.default_rng(0))
        start = train(untrained, lessons_of(range(len(_DRAWS))), *_FIRST_PHASE)
    mixed = *range(len(_DRAWS), len(_DRAWS) + _N_LONG), *range(0, len(_DRAWS), 6)
    store(train(start, lessons_of(mixed), *_SECOND_PHASE))
