"""A tracing model's weights, as a pytree, and the chances that they stand for."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import jax
import numpy as np

from itajax.data.practice.clocks import ClockKind
from itajax.display import Columns, Plain, Tabular, counted, text_table
from itajax.errors import InputError
from itajax.kernels.arrays import Planned, next_power_of_two
from itajax.kernels.population import Population
from itajax.kernels.tracing.learners import N_NODES
from itajax.kernels.tracing.terms import ABILITY, Terms, Weights
from itajax.models.distributions.ability import logistic
from itajax.models.model import FILE_FORMAT, FILE_VERSION
from itajax.models.tracing import catalogue
from itajax.models.tracing.names import Vocabulary
from itajax.runtime.devices import local_devices, scope
from itajax.runtime.shapes import padded
from itajax.structures.structure import SurmiseRelation

KIND = "tracing"
# For the skills and for the items. Most models then share one compiled program.
_LEAST_ROOMS = 2**10, 2**15


def as_tables(weights: Weights, precision: str) -> Weights:
    """Pad the effects to standard sizes, with at least one 0 for new skills and items."""
    mean, *effects = (np.asarray(table, precision) for table in weights)
    tables = (
        padded(table, len(table), max(least, next_power_of_two(table.shape[1] + 1)))
        for table, least in zip(effects, _LEAST_ROOMS, strict=True)
    )
    return Weights(mean, *tables)


@dataclass(frozen=True, eq=False)
class Background:
    """All of a model but its weights."""

    vocabulary: Vocabulary
    # The usual share of right answers for each skill, and last for a new one
    usual: np.ndarray
    time_unit: float = 1  # The usual time between two attempts of a learner
    relation: SurmiseRelation | None = None
    clock: ClockKind | None = None


@dataclass(frozen=True, eq=False, repr=False)
class TracingCore(Tabular):
    """Each dict is by the terms' names. A term's weight is its mean plus its effects."""

    mean: Mapping[str, Planned]
    by_skill: Mapping[str, Planned]
    by_item: Mapping[str, Planned]
    background: Background = field(metadata={"static": True})

    @cached_property
    def terms(self) -> Terms:
        return tuple(
            term._replace(is_by_skill=name in self.by_skill, is_by_item=name in self.by_item)
            for name, term in catalogue.TERMS_BY_NAME.items()
            if name in self.mean
        )

    @property
    def vocabulary(self) -> Vocabulary:
        return self.background.vocabulary

    @property
    def skills(self) -> tuple[str, ...]:
        return self.vocabulary.skills

    @property
    def items(self) -> tuple[str, ...]:
        """Those that have effects of their own."""
        return self.vocabulary.items

    @property
    def relation(self) -> SurmiseRelation | None:
        return self.background.relation

    @cached_property
    def covariates(self) -> frozenset[str]:
        return frozenset(term.covariate for term in self.terms)

    @cached_property
    def population(self) -> Population:
        return Population.normal(N_NODES if ABILITY in self.covariates else 1)

    @property
    def has_forms(self) -> bool:
        return not self.covariates.isdisjoint(catalogue.FADING)

    @property
    def needs_times(self) -> bool:
        return catalogue.PAUSE in self.covariates

    def rows_of_weights(self) -> tuple[list[Planned], list[Planned], list[Planned]]:
        """Give the fields of `Weights` as lists."""
        names = [term.name for term in self.terms]
        mean, by_skill, by_item = (
            [table[name] for name in names if name in table]
            for table in (self.mean, self.by_skill, self.by_item)
        )
        return mean, by_skill, by_item

    @cached_property
    def _weights_by_device(self) -> dict[jax.Device, Weights]:
        return {}

    def weights(self) -> Weights:
        """They stay on the device, so that a call for one attempt copies no table."""
        device = local_devices()[0]
        if device not in self._weights_by_device:
            mean, *effects = self.rows_of_weights()
            tables = (
                np.array(rows, float).reshape(len(rows), n)
                for rows, n in zip(effects, (len(self.skills), len(self.items)), strict=True)
            )
            weights = as_tables(Weights(np.array(mean, float), *tables), "float64")
            if not all(np.isfinite(table).all() for table in map(np.asarray, weights)):
                raise InputError("A tracing model's weights must be finite numbers.")
            with scope():
                self._weights_by_device[device] = jax.device_put(weights, device)
        return self._weights_by_device[device]

    def __getstate__(self) -> dict[str, object]:
        """What is cached belongs to this process."""
        return {name: getattr(self, name) for name in ("mean", "by_skill", "by_item", "background")}

    def of_skills(self, name: str) -> np.ndarray:
        """Give a term's weight for each skill, for an item without effects."""
        effects = self.by_skill.get(name, np.zeros(len(self.skills)))
        return np.asarray(self.mean.get(name, 0), float) + np.asarray(effects, float)

    @cached_property
    def learning(self) -> np.ndarray:
        """`learn`, and last that of a new skill"""
        return np.append(self.learn, logistic(np.asarray(self.mean["learn"], float)))

    # These five are for each skill, where the ability and all other covariates are 0.

    @property
    def start(self) -> np.ndarray:
        return logistic(self.of_skills("start"))

    @property
    def learn(self) -> np.ndarray:
        return logistic(self.of_skills("learn"))

    @property
    def forget(self) -> np.ndarray:
        return logistic(self.of_skills("forget")) * ("forget" in self.mean)

    @property
    def beta(self) -> np.ndarray:
        return logistic(-self.of_skills("level") - np.logaddexp(0, self.of_skills("gap")) / 2)

    @property
    def eta(self) -> np.ndarray:
        return logistic(self.of_skills("level") - np.logaddexp(0, self.of_skills("gap")) / 2)

    @property
    def index(self) -> str:
        return "skill"

    def table(self) -> Columns:
        names = "start", "learn", "forget", "beta", "eta"
        return {"skill": self.skills} | {name: getattr(self, name) for name in names}

    def describe(self) -> str:
        features = {
            "an ability": ABILITY in self.covariates,
            "forgetting by time" if self.needs_times else "forgetting": "forget" in self.mean,
            f"effects of {counted(len(self.items), 'item')}": bool(self.by_item),
        }
        parts = [counted(len(self.skills), "skill"), *(x for x in features if features[x])]
        return f"{'Tracing' if parts[1:] else 'Plain tracing'} model: {', '.join(parts)}"

    def summary(self) -> str:
        if any(isinstance(leaf, jax.core.Tracer) for leaf in self.mean.values()):
            return self.describe()
        names, *columns = self.table().values()
        rows = zip(names, *(np.char.mod("%.3f", np.asarray(x)) for x in columns), strict=True)
        return "\n".join([self.describe(), text_table([list(self.table()), *rows])])

    def _stored(self) -> Plain:
        vocabulary = self.vocabulary
        weights = {"mean": self.mean, "by_skill": self.by_skill, "by_item": self.by_item}
        return {
            "format": FILE_FORMAT,
            "version": FILE_VERSION,
            "model": KIND,
            "skills": vocabulary.skills,
            "items": vocabulary.items,
            **{
                kind: {name: np.asarray(table[name], float).tolist() for name in sorted(table)}
                for kind, table in weights.items()
            },
            "usual": self.background.usual.tolist(),
            "time_unit": float(self.background.time_unit),
            "clock": self.background.clock,
            "skills_from": vocabulary.source,
            "item_skills": vocabulary.item_skills,
            "full_marks": vocabulary.full_marks,
        }

    def to_dict(self) -> Plain:
        """Give what the model file holds."""
        if self.relation is None:
            return self._stored()
        edges = self.relation.edge_positions.tolist()
        return self._stored() | {"relation": {"skills": self.relation.items, "pairs": edges}}

    @cached_property
    def fingerprint(self) -> str:
        """Equal for models that give equal mastery, whatever their relations."""
        keys = "skills", "items", "mean", "by_skill", "by_item", "usual", "time_unit"
        stored = self._stored()
        return hashlib.sha256(json.dumps([stored[key] for key in keys]).encode()).hexdigest()[:32]
