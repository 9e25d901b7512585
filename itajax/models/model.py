"""What users can do with any model, and what a fit asks of it."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import ClassVar, Literal, Self, Unpack, overload

import jax
import numpy as np

from itajax.data.items import Item, positions_of
from itajax.data.options import marks_by_item
from itajax.data.responses import Data, Responses
from itajax.data.schema.coding import marks_in_words
from itajax.display import Columns, Tabular, counted, paragraph
from itajax.models import simulation
from itajax.models.core import ModelCore
from itajax.models.parameters import tables
from itajax.models.parameters.blocks import Parameters
from itajax.models.parameters.constraints import Options, constrained_layout
from itajax.models.parameters.layout import Layout
from itajax.models.scoring.adaptive import AdaptiveTest, State
from itajax.models.scoring.rules import TestOptions
from itajax.models.scoring.scorer import Scorer
from itajax.models.scoring.scores import Scores
from itajax.models.scoring.simulated_tests import SimulatedTests
from itajax.output import FilePath, write_text

FILE_FORMAT = "itajax-model"
FILE_VERSION = 3

# From parameters with a row for each point, and the share who answered each item, to a matrix of
# information for each point and item
ItemCurvature = Callable[[Parameters, np.ndarray], np.ndarray]


class Model(ModelCore, Tabular):
    """A subclass declares its `blocks` and its `distribution`, and is named in the catalogue.

    Its constructor takes a structure, and then the blocks and the `settings` by name.
    """

    kind: ClassVar[str]  # In the model file and on the command line
    title: ClassVar[str]
    settings: ClassVar[tuple[str, ...]] = ()  # Further attributes, which no fit estimates
    file_version: ClassVar[int] = 1  # The first that can hold it, so that older readers can too
    index = "item"

    def score(self, data: Data, *, skip_unknown: bool = False) -> Scores:
        """Infer each learner's state. One learner may also be a dict from items to answers.

        A row's scores depend on that row alone, and a row without answers gets the prior. Items
        that the data lack are unanswered. Items that the model lacks are an error, unless
        `skip_unknown` leaves them out.
        """
        return self.scorer.score(data, skip_unknown)

    def score_batches(self, data: Data, *, skip_unknown: bool = False) -> Iterator[Scores]:
        """Yield the scores of a few thousand rows at a time, in order and in bounded memory."""
        return self.scorer.map(lambda scores: scores, data, skip_unknown)

    def predict(self, data: Data, *, skip_unknown: bool = False) -> np.ndarray:
        """Give each learner's chance of a right answer to each item, given all their answers.

        For an item that they have answered, it is the chance in another attempt. The result has a
        row for each learner, and follows the model's items.
        """
        return self.scorer.predict(data, skip_unknown)

    def next_item(self, data: Data, *, skip_unknown: bool = False) -> Item | np.ndarray | None:
        """Choose the unanswered item whose answer would tell most about the learner's state.

        For one learner (a dict or a 1-D array) give the item, and for a table an array of them;
        None where all are answered or doubtful. Of equally informative items the first is chosen.
        """
        return self.scorer.next_item(data, skip_unknown)

    def warm_up(self) -> None:
        """Compile and prepare all that adaptive tests need, so that no request has to."""
        self.scorer.warm_up()

    def adaptive_test(
        self, *, state: State | None = None, **options: Unpack[TestOptions]
    ) -> AdaptiveTest:
        """Start a test of one learner, or resume one from its `state`. See `AdaptiveTest`."""
        return AdaptiveTest(self.scorer, state, **options)

    def simulate_tests(
        self, learners: Data = 1000, **options: Unpack[TestOptions]
    ) -> SimulatedTests:
        """Run adaptive tests on so many simulated learners, or replay a table of real answers."""
        return SimulatedTests.of(self.scorer, learners, **options)

    @overload
    def simulate(
        self, n: int, seed: int = 0, *, return_states: Literal[False] = False
    ) -> Responses: ...

    @overload
    def simulate(
        self, n: int, seed: int = 0, *, return_states: Literal[True]
    ) -> tuple[Responses, np.ndarray]: ...

    def simulate(
        self, n: int, seed: int = 0, *, return_states: bool = False
    ) -> Responses | tuple[Responses, np.ndarray]:
        """Draw the answers of `n` learners as a `Responses`, and if asked also their true states.

        The answers are drawn anew, and alike, each time that they are used, so `n` may be huge.
        """
        learners = simulation.Learners(self, n, seed)
        return (learners.answers(), learners.states()) if return_states else learners.answers()

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self)

    def with_full_marks(self, full_marks: Mapping[str, float]) -> Self:
        """Give the model with other full marks for its items."""
        marks = marks_by_item(full_marks)
        positions_of(marks, self.items)
        return self.with_notes(replace(self.notes, full_marks=marks))

    def save(self, path: FilePath) -> None:
        """Write the model as JSON, from which `load_model` restores it exactly."""
        write_text(self.to_json(), path)

    def to_json(self) -> str:
        stored: dict[str, object] = {
            "format": FILE_FORMAT,
            "version": max(self.file_version, self.units.file_version, 3 * self.has_guessers),
            "model": self.kind,
            "items": self.items,
            **self.units.stored(),
        }
        for name in (*self.checked_parameters, *self.settings):
            if (values := getattr(self, name)) is not None:
                stored[name] = np.asarray(values).tolist()
        if self.doubtful_items:
            stored["doubtful_items"] = self.doubtful_items
        if self.full_marks:
            stored["full_marks"] = self.full_marks
        return json.dumps(stored, indent=1) + "\n"

    def table(self) -> Columns:
        by_item = tables.by_noun(self.parameters, self.blocks, self.units)["item"]
        return {"item": self.items, **by_item}

    def describe(self) -> str:
        return f"{self.title}: {counted(len(self.items), 'item')}, {self.units.describe()}"

    def summary(self) -> str:
        lines = [self.describe()]
        leaves = jax.tree.leaves(self)
        if all(not isinstance(x, jax.core.Tracer) and np.ndim(x) == 1 for x in leaves):
            cells = {name: np.char.mod("%.4f", x) for name, x in self.parameters.items()}
            lines.append(tables.as_text(cells, self.blocks, self.units))
        if self.full_marks:
            marks = marks_in_words(self.full_marks, len(self.items))
            lines.append(paragraph(f"Full marks: {marks}."))
        return "\n".join(lines)

    # The rest is for fitting and inference, which never ask for a model's type.

    methods: ClassVar[tuple[str, ...]] = ("map", "ml", "em")
    # A fit has converged when a Newton step, on the complete data or by the curvature, gains less.
    tolerance: ClassVar[float] = 1e-7
    may_diverge: ClassVar[bool] = False  # Whether the likelihood may have no finite maximum

    @classmethod
    def initial(cls, structure: object, **further: object) -> Self:
        """Give the model at the first start of a fit."""
        constructor: Callable[..., Self] = cls
        starts = {block.name: block.start for block in cls.blocks if block.over != "states"}
        return constructor(structure, **starts, **further)

    def layout(self, options: Options) -> Layout:
        """Apply a fit's options for fixed values, ties and priors to the blocks."""
        return constrained_layout(self.blocks, self.parameters, self.units, options)

    def priors(self, is_fitted: bool) -> Options:
        """Give the priors of the method "map", as a fit's options."""
        return {f"{block.name}_prior": block.smoothing for block in self.blocks if block.smoothing}

    @property
    def priors_follow_fit(self) -> bool:
        """Whether those depend on the estimates, so that a first search need not be exact"""
        return False

    @property
    def curvature(self) -> ItemCurvature | None:
        """Guesses each item's information about its entries of all blocks, to steer a search."""
        return None

    def refined(self) -> Self:
        """Give a model that sums more exactly, if these parameters need one."""
        return self

    def coarsened(self, share_answered: float) -> Self:
        """Give a model that sums more quickly, for learners who answer this share of the items."""
        return self

    def graded_errors(self) -> np.ndarray:
        """Flag, in a row for β and one for η, what the structure alone leaves unidentified."""
        return np.zeros((2, len(self.items)), bool)

    def ridge_errors(self) -> np.ndarray:
        """Flag the graded errors, and any more that are as good as graded at these parameters."""
        return self.graded_errors()

    def ridge(self, loose: np.ndarray) -> Callable[[np.ndarray], Parameters]:
        """Map other values of the loose errors to the blocks that then keep every prediction.

        A value outside [0, 1] means that none do.
        """
        raise NotImplementedError
