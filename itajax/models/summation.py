"""All of a model but its parameters, and the host's way to run its kernels."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import jax
import numpy as np

from itajax.kernels.distributions import Distribution, Parameters
from itajax.kernels.mixture import Mixture
from itajax.kernels.parts.profiles import ListedProfiles
from itajax.kernels.population import Population
from itajax.kernels.posterior import posterior_kernel
from itajax.models.parameters.blocks import Block
from itajax.models.units.base import Arrays, Request, Units
from itajax.runtime.devices import accelerator_cells, chosen_precision, scope
from itajax.runtime.programs import program, row_program
from itajax.runtime.shapes import fine_bucket, model_width

# The fields of a posterior that have a column for each item, and for each topic
_BY_ITEM = ("mastery", "state")
_BY_TOPIC = ("ready", "skills", "skills_ready", "profile")


@dataclass(frozen=True, eq=False, repr=False)
class Summation:
    """Two are equal if they sum alike, so that equal models share what `jit` has compiled."""

    units: Units
    distribution: Distribution
    blocks: tuple[Block, ...]
    n_nodes: int = 1
    shares: np.ndarray | None = None  # With free states, each profile's weight within its state

    def _planned(self, is_padded: bool) -> Mixture:
        has_free_states = any(block.over == "states" for block in self.blocks)
        parts = self.units.parts(Request(self.n_nodes, is_padded, has_free_states, self.shares))
        population = Population.normal(self.n_nodes)
        return Mixture(population, parts, self.distribution, bool(self.units.skills))

    @cached_property
    def exact(self) -> Mixture:
        """For users' own programs, which are compiled for one model anyway"""
        return self._planned(is_padded=False)

    @cached_property
    def mixture(self) -> Mixture:
        """In the standard sizes, and tied to no device, so that later calls may choose any"""
        mixture = self._planned(is_padded=True)
        with scope():
            return jax.device_put(mixture)

    @property
    def chunk_rows(self) -> int:
        return self.mixture.chunk_rows(accelerator_cells())

    @property
    def scoring_rows(self) -> int:
        return self.mixture.scoring_rows(accelerator_cells())

    @cached_property
    def cells_per_row(self) -> int:
        return self.units.cells_per_row(self.n_nodes)

    def padded(self, parameters: Mapping[str, np.ndarray], rate: float = 0.5) -> Arrays:
        """Add items that nobody answers and states that nobody is in, along the last axes."""
        result = {}
        for block in self.blocks:
            *points, size = parameters[block.name].shape
            if block.over == "states":
                values = np.zeros((*points, fine_bucket(size)))
            else:
                width = model_width(len(self.units.names(block.over)))
                values = np.full((*points, width), rate, float)
            values[..., :size] = parameters[block.name]
            result[block.name] = values
        return result

    def scores(
        self,
        parameters: Mapping[str, np.ndarray],
        answers: np.ndarray,
        n_rows: int,
        is_quick: bool = True,
    ) -> Arrays:
        """Give the fields of `Scores` for the first rows of these chunks of signs.

        The quick kernel compiles sooner, but a row that underflows makes it compile another.
        """
        run = row_program(posterior_kernel, may_underflow=is_quick)
        model = self.mixture, self.padded(parameters)
        posterior = run(model, answers, n_rows, chosen_precision())._asdict()
        widths = dict.fromkeys(_BY_ITEM, len(self.units.items))
        widths |= dict.fromkeys(_BY_TOPIC, len(self.units.topics))
        fields = {
            name: values[:, : widths[name]] if name in widths else values
            for name, values in posterior.items()
            if values is not None
        }
        fields |= self.units.fringes(fields)
        fields.pop("state_index", None)
        return fields

    def profile_chances(self, parameters: Mapping[str, np.ndarray]) -> np.ndarray:
        """Give the chance of each profile, if they are listed."""
        (part,) = self.mixture.parts
        assert isinstance(part, ListedProfiles)
        chances = program(_profile_chances)(self.mixture, part, self.padded(parameters))
        return chances[np.asarray(part.is_profile)].clip(max=1)

    @cached_property
    def _digest(self) -> bytes:
        shares = None if self.shares is None else self.shares.tolist()
        names = [block.name for block in self.blocks]
        content = [names, self.units.items, self.units.stored(), self.n_nodes, shares]
        return hashlib.sha256(json.dumps(content).encode()).digest()

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Summation) and self._digest == other._digest)

    def __hash__(self) -> int:
        return hash(self._digest)

    def __repr__(self) -> str:
        return f"<{self.units.describe()}>"

    def __reduce__(self) -> tuple[type[Summation], tuple[object, ...]]:
        """Unpickled outside a float64 scope, arrays on the device would lose their precision."""
        return Summation, (self.units, self.distribution, self.blocks, self.n_nodes, self.shares)


def _profile_chances(mixture: Mixture, part: ListedProfiles, parameters: Parameters) -> jax.Array:
    return part.joint(mixture.log_chances(parameters), mixture.population).sum(1)
