"""One long recurrence, cut into lanes that run side by side.

An array has the steps on its first axis and the lanes on its last, and the sequence runs down each
lane in turn. Each step is a map of the state, and maps compose. So each lane's map is found first,
then the state with which each lane begins, and then all states. No run is thus too long for a lane.

The first step of the sequence must ignore its state, as the start of a run does.
"""

from __future__ import annotations

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array, lax


class Affine(NamedTuple):
    """x → slope · x + shift"""

    slope: Array
    shift: Array

    @classmethod
    def identity(cls, one: Array) -> Self:
        return cls(one, 0 * one)

    def then(self, other: Affine) -> Affine:
        return Affine(other.slope * self.slope, other.apply(self.shift))

    def apply(self, x: Array) -> Array:
        return self.slope * x + self.shift


class OddsMap(NamedTuple):
    """odds → (a · odds + b) / (c · odds + d): a step of a chain of two states"""

    a: Array
    b: Array
    c: Array
    d: Array

    @classmethod
    def identity(cls, one: Array) -> Self:
        return cls(one, 0 * one, 0 * one, one)

    def then(self, other: OddsMap) -> OddsMap:
        """Multiply the matrices. Their scale does not matter, so it is kept from underflowing."""
        scale = 1 / (self.a + self.b + self.c + self.d)
        return OddsMap(
            (other.a * self.a + other.b * self.c) * scale,
            (other.a * self.b + other.b * self.d) * scale,
            (other.c * self.a + other.d * self.c) * scale,
            (other.c * self.b + other.d * self.d) * scale,
        )

    def apply(self, odds: Array) -> Array:
        return (self.a * odds + self.b) / (self.c * odds + self.d)


def states_before[Map: (Affine, OddsMap)](steps: Map, reverse: bool = False) -> Array:
    """Give the state that each step takes. That of the first is the one that the last leaves."""
    shape = jnp.broadcast_shapes(*(x.shape[1:] for x in steps))
    one = jnp.ones(shape, steps[0].dtype)
    onward = -1 if reverse else 1

    def extend(so_far: Map, step: Map) -> tuple[Map, None]:
        return so_far.then(step), None

    def double(power: Array, stretch: Map) -> Map:
        earlier: Map = jax.tree.map(lambda x: jnp.roll(x, onward << power, axis=-1), stretch)
        return earlier.then(stretch)

    def advance(state: Array, step: Map) -> tuple[Array, Array]:
        return step.apply(state), state

    of_lanes, _ = lax.scan(extend, steps.identity(one), steps, reverse=reverse)
    # Stretches wrap around, which is harmless: the first step forgets all that comes before it.
    from_start = lax.fori_loop(0, (shape[-1] - 1).bit_length(), double, of_lanes)
    entries = jnp.roll(from_start.apply(one), onward, axis=-1)
    return lax.scan(advance, entries, steps, reverse=reverse)[1]
