"""A model as a frozen pytree: its parameters, its pure functions, and what a subclass declares."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import compress
from types import MappingProxyType
from typing import ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from itajax.data.items import Items, match
from itajax.data.options import Purpose
from itajax.data.responses import Responses, as_responses, is_frame
from itajax.display import listing
from itajax.errors import InputError
from itajax.kernels import by_row
from itajax.kernels.arrays import Planned
from itajax.kernels.distributions import Distribution
from itajax.kernels.mixture import Mixture
from itajax.kernels.posterior import Posterior
from itajax.models.information import mutual_information
from itajax.models.notes import Doubts, ItemNotes
from itajax.models.parameters import values
from itajax.models.parameters.blocks import Block, Parameters
from itajax.models.summation import Summation
from itajax.models.units.base import Units
from itajax.models.units.listed import ListedUnits
from itajax.structures.matrices import frozen
from itajax.structures.structure import KnowledgeStructure, SurmiseRelation

# An item tells next to nothing if masters solve it by less than this more often than others do.
LEAST_REACH = 0.1


class ModelCore:
    """A distribution of states, with a chance of a slip (β) and of a guess (η) for each item.

    The leaves of the pytree are the blocks of parameters, with one entry for each unit.
    """

    blocks: tuple[Block, ...]  # On the class, those that each of its models has
    optional_blocks: ClassVar[tuple[Block, ...]] = ()
    distribution: ClassVar[Distribution]

    summation: Summation
    notes: ItemNotes
    _leaves: Mapping[str, Planned]

    def __init_subclass__(cls) -> None:
        jax.tree_util.register_pytree_with_keys(cls, cls._flattened, cls._unflattened)

    def __init__(self, summation: Summation, given: Mapping[str, object]) -> None:
        units = summation.units
        blocks = summation.blocks
        leaves = {b.name: frozen(values.checked(given[b.name], b, units)) for b in blocks}
        summation.cells_per_row  # noqa: B018  (This refuses a diagram that is too wide, at once.)
        self._fill(summation, ItemNotes(Doubts(np.zeros(len(units.items), bool))), leaves)

    def _fill(self, summation: Summation, notes: ItemNotes, leaves: Mapping[str, Planned]) -> None:
        object.__setattr__(self, "summation", summation)
        object.__setattr__(self, "blocks", summation.blocks)
        object.__setattr__(self, "notes", notes)
        object.__setattr__(self, "_leaves", leaves)

    def _flattened(
        self,
    ) -> tuple[list[tuple[jax.tree_util.GetAttrKey, Planned]], tuple[Summation, ItemNotes]]:
        keyed = [(jax.tree_util.GetAttrKey(b.name), self._leaves[b.name]) for b in self.blocks]
        return keyed, (self.summation, self.notes)

    @classmethod
    def _unflattened(cls, static: tuple[Summation, ItemNotes], leaves: Iterable[Planned]) -> Self:
        model = object.__new__(cls)
        model._fill(*static, {b.name: x for b, x in zip(static[0].blocks, leaves, strict=True)})
        return model

    def _copy(
        self, summation: Summation | None = None, notes: ItemNotes | None = None, **leaves: Planned
    ) -> Self:
        static = summation or self.summation, notes or self.notes
        return self._unflattened(static, {**self._leaves, **leaves}.values())

    def __setattr__(self, name: str, value: object = None) -> None:
        raise AttributeError(f"A model cannot be changed. Make a new one with replace({name}=...).")

    __delattr__ = __setattr__

    def __reduce__(self) -> tuple[Callable[..., Self], tuple[object, ...]]:
        return self._unflattened, ((self.summation, self.notes), list(self.parameters.values()))

    def replace(self, **changed: ArrayLike | Mapping[str | int, ArrayLike]) -> Self:
        """Give a model with other parameters, which may be traced.

        Each is one value for all, an array like the attribute of its name, or a dict for some items
        or skills. With a further first axis it has a row for each row of the answers, in
        `log_prob` and `posterior`. Impossible values give NaN there, and an error elsewhere.
        """
        blocks = {block.name: block for block in self.blocks}
        if unknown := changed.keys() - blocks.keys():
            raise TypeError(f"This model has no {min(unknown)}, but {listing(blocks)}.")
        leaves = {
            name: values.replaced(given, blocks[name], self.units, self._leaves[name])
            for name, given in changed.items()
        }
        return self._copy(None, None, **leaves)

    def log_prob(self, answers: ArrayLike) -> jax.Array:
        """Give the log-probability of each row of answers: 1, 0 or NaN, in the model's order.

        This and `posterior` work under `jit`, `grad`, `hessian`, `vmap` and `jax.export`, in JAX's
        current precision. A row with any other cell gives NaN, as do impossible parameters.
        """
        return self._by_row(by_row.log_prob, answers)

    def posterior(self, answers: ArrayLike) -> Posterior:
        """Give what `score` gives for each row of answers, as a named tuple of JAX arrays."""
        return self._by_row(by_row.posterior, answers)

    def _by_row[Result](
        self,
        kernel: Callable[[Mixture, Mapping[str, Planned], Planned], Result],
        answers: ArrayLike,
    ) -> Result:
        cells = self._cells(answers)
        rows = cells[None] if cells.ndim == 1 else cells
        for name, leaf in self._leaves.items():
            if jnp.ndim(leaf) != 1 and jnp.shape(leaf)[:-1] != rows.shape[:1]:
                raise InputError(
                    f"{name} has the shape {jnp.shape(leaf)}, but needs one axis, or else a row "
                    f"for each of the {rows.shape[0]} rows of answers. For more axes, use jax.vmap."
                )
        results = kernel(self.summation.exact, dict(self._leaves), rows)
        return jax.tree.map(lambda result: result[0], results) if cells.ndim == 1 else results

    def _cells(self, answers: ArrayLike | Responses) -> Planned:
        """Tables with names are matched by them, so that no other order of columns misleads."""
        if isinstance(answers, Responses) or is_frame(answers):
            responses = as_responses(answers, Purpose(full_marks=self.full_marks))
            order = match(self.items, responses.items, "the model", "the data", may_lack=True)
            return np.where(order >= 0, responses.to_numpy()[:, order], np.nan)
        if isinstance(answers, np.ma.MaskedArray):
            answers = np.ma.filled(answers.astype(float), np.nan)
        cells = values.numbers(answers, "The answers")
        if cells.ndim not in (1, 2) or cells.shape[-1] != len(self.items):
            raise InputError(
                f"The answers need a column for each of the {len(self.items):,} items, in one row "
                f"or a table of rows, but have the shape {cells.shape}."
            )
        return cells

    @cached_property
    def parameters(self) -> Mapping[str, np.ndarray]:
        """The leaves as read-only NumPy arrays, unless they are traced."""
        return MappingProxyType({name: values.on_host(x) for name, x in self._leaves.items()})

    @cached_property
    def checked_parameters(self) -> Mapping[str, np.ndarray]:
        """For all work on the host, which can refuse what `replace` had to take."""
        for block in self.blocks:
            values.check_leaf(self.parameters[block.name], block, self.units)
        return self.parameters

    def by_name(self, name: str) -> np.ndarray:
        """Give a block with an entry for each item, skill or state."""
        (over,) = (block.over for block in self.blocks if block.name == name)
        return values.on_host(self.units.by_name(self.parameters[name], over))

    def with_parameters(self, **changed: np.ndarray) -> Self:
        """Like `replace`, for arrays in the form of `parameters` that are known to be right."""
        return self._copy(None, None, **{k: values.on_host(x) for k, x in changed.items()})

    def with_notes(self, notes: ItemNotes) -> Self:
        return self._copy(notes=notes)

    def renamed(self, items: Items) -> Self:
        if items == self.items:
            return self
        return self._copy(replace(self.summation, units=self.units.renamed(items)))

    @cached_property
    def beta(self) -> np.ndarray:
        return self.by_name("beta")

    @cached_property
    def eta(self) -> np.ndarray:
        return self.by_name("eta")

    @property
    def units(self) -> Units:
        return self.summation.units

    @property
    def items(self) -> Items:
        return self.units.items

    @property
    def skills(self) -> Items | None:
        return self.units.skills

    @property
    def structure(self) -> KnowledgeStructure:
        """The states, listed if need be."""
        return self.units.structure

    @property
    def relation(self) -> SurmiseRelation:
        return self.units.relation

    @property
    def related(self) -> list[Items]:
        """The sets of items that share a factor beside the ability."""
        return self.units.related

    @property
    def has_guessers(self) -> bool:
        return "guesser_share" in self._leaves

    @property
    def has_ability(self) -> bool:
        return self.summation.n_nodes > 1

    @property
    def full_marks(self) -> Mapping[str, float]:
        """By item, if the model was fitted to marks."""
        return dict(self.notes.full_marks)

    @cached_property
    def is_doubtful(self) -> np.ndarray:
        """Which items had too few answers in the fit, look miskeyed or tell nothing."""
        return frozen(self.notes.doubtful.flags | (1 - self.beta - self.eta < LEAST_REACH))

    @property
    def doubtful_items(self) -> Items:
        """These are never recommended, and adaptive tests do not ask them."""
        return tuple(compress(self.items, self.is_doubtful))

    def profile_chances(self) -> np.ndarray:
        """Give the chance of each of the units' profiles, if they are listed."""
        return self.summation.profile_chances(self.checked_parameters)

    def draw(
        self, rng: np.random.Generator, n: int, all_earnest: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw the states of `n` learners, and the codes of their answers."""
        parameters = self.checked_parameters
        units = self.units
        if isinstance(units, ListedUnits):
            ends = self.profile_chances().cumsum()
            profiles = ends.searchsorted(ends[-1] * rng.random(n), "right")
            states = units.structure.states[units.state_of[profiles]]
        else:
            chances = self._draw_chances_of_learning(parameters, rng, n)
            states = units.states_of(units.profiles_of(rng.random((len(chances), n)) < chances))
        errs = rng.random(states.shape) < np.where(states, self.beta, self.eta)
        is_right = states ^ errs
        if self.has_guessers and not all_earnest:
            rows = np.flatnonzero(rng.random(n) < parameters["guesser_share"])
            is_right[rows] = rng.random((len(rows), len(self.items))) < parameters["guesser_chance"]
        return states, is_right.view(np.uint8)

    def _draw_chances_of_learning(
        self, parameters: Parameters, rng: np.random.Generator, n: int
    ) -> np.ndarray:
        """Where no states are listed, give a row for each unit: of `n` learners, or one for all."""
        raise NotImplementedError

    def chances_of_learning(self, ability: np.ndarray | None) -> np.ndarray | None:
        """Give each learner's chance of learning each topic, if it depends on their ability."""
        return None

    def question_worth(self, mastery: np.ndarray, ability_se: np.ndarray | None) -> np.ndarray:
        """Tell how much each learner's answer to each item would be worth in an adaptive test."""
        return mutual_information(mastery, self.beta, self.eta)
