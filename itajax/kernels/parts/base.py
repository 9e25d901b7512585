"""What a part offers, in three steps that each do the work that the next one shares.

part.at(log_chances, ...)      a PreparedPart: once for all rows
prepared.given(answers, ...)   an AnsweredPart: once for each chunk of rows
answered.log_likelihood        at each node; its posterior follows from the nodes' posterior
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from jax import Array

from itajax.kernels.answers import Outcomes
from itajax.kernels.distributions import Curves, Events
from itajax.kernels.population import Population

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int

# Whatever a part adds up over the rows, on the way to its expected counts
Sums = tuple[Array | Outcomes, ...]


class Mode(NamedTuple):
    """What a pass over the data is for. Each mode is compiled on its own."""

    scores: bool = False  # It gives each row's posterior, and no counts.
    # The chance of not mastering an item is summed, and not taken from that of mastering it. This
    # keeps the gradient right as η reaches 0, and takes listed states a quarter longer.
    careful: bool = False
    complete: bool = False  # No answer is missing, so the wrong ones follow from the right.
    nearest_only: bool = False  # Each row is confined to the listed states that are nearest to it.
    marks_underflow: bool = False  # A row that underflows gives NaN, and no safe way is compiled.


class Marginals(NamedTuple):
    """A part's posterior. The items and topics of other parts get 0, so that parts can be added."""

    mastery: Float[Array, "item row"]
    entropy: Float[Array, " row"]  # In nats, of the state given the ability
    known: Float[Array, "topic row"] | None = None
    ready: Float[Array, "topic row"] | None = None
    # The ability's mean and standard deviation, from a part that `sums_nodes`
    ability: tuple[Array, Array] | None = None


class Choice(NamedTuple):
    """A part's likeliest state or profile, for each of some abilities of each row."""

    flags: Bool[Array, "item_or_topic row"]
    # log P(the choice, the answers | node), without the `base` of the answers' `ItemTerms`
    log_joint: Float[Array, "node row"]
    place: Int[Array, " row"] | None = None  # In a list of states


class Part(ABC):
    """A frozen dataclass of planned arrays, registered as a pytree."""

    # A part that stands alone may sum over the nodes before it meets any answers, and then gives
    # its likelihood as if there were one node.
    sums_nodes: ClassVar[bool] = False
    scores_safely: ClassVar[bool] = False  # Whether scores always take the chunks of its safe way
    gains_if_complete: ClassVar[bool] = False  # Whether `Mode.complete` repays its compiling

    @abstractmethod
    def at(self, log_chances: Events, population: Population, mode: Mode) -> PreparedPart: ...

    @abstractmethod
    def chunk_rows(self, n_nodes: int, room: int | None, safely: bool) -> int:
        """Give about the rows that a CPU's cache holds, or that fill an accelerator's `room`."""


class PreparedPart(ABC):
    @abstractmethod
    def given(self, answers: Int[Array, "item row"], safely: bool) -> AnsweredPart:
        """Take the answers to all the model's items. Only `safely` rules out an underflow."""

    @abstractmethod
    def counts(self, sums: Sums) -> Events:
        """Turn the `sums` of all chunks into the expected counts, with 0 for others' events."""


class AnsweredPart(ABC):
    """In each method, `posterior` is that of the nodes, given the answers to all parts."""

    log_likelihood: Float[Array, "node row"]
    # If the part could have underflowed, the sums that it took the logarithms of
    scaled_total: Float[Array, "node row"] | None = None

    @abstractmethod
    def sums(self, posterior: Float[Array, "node row"], weights: Float[Array, " row"]) -> Sums: ...

    @abstractmethod
    def marginals(self, posterior: Float[Array, "node row"]) -> Marginals: ...

    def best(self, curves: Curves, abilities: Array, n_starts: int, of_topics: bool) -> Choice:
        """Choose the likeliest set of items, or of topics, at each of the `abilities`.

        They run through all the rows for each of `n_starts`. Without an ability there is one, 0.
        """
        raise NotImplementedError("A part needs either `best` or `settled_choice`.")

    def settled_choice(self, posterior: Float[Array, "node row"]) -> Choice | None:
        """In place of `best`, a part for which that would be costly may choose once for all."""
        return None

    def mastery_from_others(self, posterior: Float[Array, "node row"]) -> Float[Array, "item row"]:
        """Average each item's chance of mastery, as it is without the item's own answer.

        Only the parts that the search for prerequisites fits need this.
        """
        raise NotImplementedError("A part in the search needs `mastery_from_others`.")
