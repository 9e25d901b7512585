"""The time of `discover`. `benchmarks.recovery` measures how right it is."""

from functools import partial
from pathlib import Path

import itajax
from benchmarks.harness import Case
from benchmarks.worlds import Design, World


def drawn(n: int, design: Design, folder: Path) -> World:
    return design.draw(n, seed=1001)


def wrong_share(world: World) -> float:
    return (itajax.discover(world.answers).relation.matrix != world.truth).sum() / world.truth.sum()


def is_small(share: float) -> bool:
    return share < 0.5


CASES = [
    Case(
        f"discover, {n:,} × {n_items}",
        partial(drawn, n, Design(n_items, "ability")),
        wrong_share,
        most_seconds=60,
        most_gigabytes=2,
        check=is_small,
    )
    for n, n_items in ((1_000, 20), (100_000, 50), (20_000, 300))
]
