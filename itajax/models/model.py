"""What all models of learners' states and errors can do: score, choose items, simulate, save."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sized
from functools import cached_property, partial
from itertools import compress
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, Self, Unpack

import numpy as np

from itajax.data.cells import MISSING, RIGHT, Batch
from itajax.data.items import Items, positions_of
from itajax.data.options import Purpose, marks_by_item
from itajax.data.responses import Data, Responses, is_frame
from itajax.data.schema.coding import marks_in_words
from itajax.data.signs import chunks_of_signs
from itajax.data.sources import Source
from itajax.display import Summarised, counted, listing, paragraph, text_table
from itajax.errors import InputError, whole_number
from itajax.models.parameters.blocks import Block, Parameters
from itajax.models.parameters.layout import Layout
from itajax.models.scoring.adaptive import AdaptiveTest, SimulatedTests, TestOptions
from itajax.models.scoring.batches import (
    Result,
    as_learners,
    is_one_learner,
    item_places,
    map_scores,
)
from itajax.models.scoring.person_fit import PersonFit
from itajax.models.scoring.questions import information, most_telling
from itajax.models.scoring.recommending import recommended
from itajax.models.scoring.scores import Scored, Scores
from itajax.models.summation.base import Summation
from itajax.models.summation.circuit import CircuitKernels, CircuitSum
from itajax.models.summation.listed import ListedKernels, ListedSum
from itajax.models.summation.profiles import ProfileSum
from itajax.models.units import Units
from itajax.output import FilePath, write_text
from itajax.runtime import progress
from itajax.runtime.shapes import FEW_ROWS
from itajax.structures.matrices import frozen
from itajax.structures.structure import KnowledgeStructure, SurmiseRelation

if TYPE_CHECKING:
    import pandas as pd

FILE_FORMAT, FILE_VERSION = "itajax-model", 2
LEAST_REACH = 0.1  # Of 1 - β - η, for an answer to tell something
_CELLS_PER_SIMULATED_BATCH = 2**21


class Model(Summarised):
    """A distribution of states, with a chance of a slip (β) and of a guess (η) for each item.

    A subclass declares its blocks of parameters, which its constructor takes by name after the
    structure, and its kernels for each way of summing. Each block becomes an attribute.
    """

    kind: ClassVar[str]  # In the model file and on the command line
    title: ClassVar[str]
    file_version: ClassVar[int] = 1  # The first that can hold it, so that older readers can too
    methods: ClassVar[tuple[str, ...]] = ("map", "ml", "em")
    # A fit has converged when a Newton step, on the complete data or by `curvature`, gains less.
    least_gain: ClassVar[float] = 1e-7
    may_diverge: ClassVar[bool] = False  # Whether the likelihood may have no finite maximum
    priors_follow_fit: ClassVar[bool] = False
    blocks: ClassVar[tuple[Block, ...]]
    settings: ClassVar[tuple[str, ...]] = ()  # Further arguments, which no fit estimates
    on_list: ClassVar[ListedKernels]
    on_circuit: ClassVar[CircuitKernels | None] = None

    items: Items
    units: Units
    summation: Summation
    parameters: Mapping[str, np.ndarray]  # With one entry for each unit, where attributes repeat it
    beta: np.ndarray
    eta: np.ndarray
    # By item, if the model was fitted to marks. Scoring reads later marks by them.
    full_marks: Mapping[str, float] = MappingProxyType({})

    def __init__(self, units: Any, **given: Any) -> None:
        for block in self.blocks:
            if block.over != "states":
                given[block.name] = block.checked(given[block.name], units)
            if block.over == "units":
                given[block.name] = _by_unit(given[block.name], units, block.name)
        self._assemble(units, given)

    def _assemble(self, units: Units, parameters: Any, **others: Any) -> Self:
        own = {block.name: frozen(np.array(parameters[block.name])) for block in self.blocks}
        vars(self).update(others, items=units.items, units=units, parameters=MappingProxyType(own))
        vars(self).update({b.name: frozen(units.by_name(own[b.name], b.over)) for b in self.blocks})
        vars(self)["summation"] = others.get("summation") or self._summation()
        return self

    def _summation(self) -> Summation:
        if self.on_circuit and self.units.is_order:
            return CircuitSum(self.units, self.on_circuit, self.blocks)
        return (ProfileSum if self.skills else ListedSum)(self.units, self.on_list, self.blocks)

    def _copy(self, units: Units, parameters: Any, **changed: Any) -> Self:
        kept = self._settings | self._notes
        return object.__new__(type(self))._assemble(units, parameters, **kept | changed)

    @property
    def _notes(self) -> dict[str, Any]:
        """What the model knows of its items beside the parameters"""
        return {"full_marks": dict(self.full_marks), "_find_doubts": vars(self).get("_find_doubts")}

    def with_full_marks(self, full_marks: Mapping[str, float]) -> Self:
        """Give the model with other full marks for its items."""
        marks = marks_by_item(full_marks)
        positions_of(marks, self.items)
        return self._copy(self.units, self.parameters, summation=self.summation, full_marks=marks)

    def purpose(self, skip_unknown: bool = False) -> Purpose:
        """Tell a reader what answers this model can score."""
        check = partial(item_places, self.items, skip_unknown=skip_unknown)
        return Purpose(check, self.full_marks)

    def doubting(self, find: Callable[[], np.ndarray]) -> Self:
        """Give the model with a function that flags its `doubtful_items`, when first asked."""
        return self._copy(self.units, self.parameters, summation=self.summation, _find_doubts=find)

    @cached_property
    def is_doubtful(self) -> np.ndarray:
        """Which items had too few answers in the fit, look miskeyed or tell nothing."""
        # The function holds the fit's answers, which the model should not keep.
        find = vars(self).get("_find_doubts")
        found = frozen((1 - self.beta - self.eta < LEAST_REACH) | (find() if find else False))
        vars(self)["_find_doubts"] = found.copy
        return found

    @property
    def doubtful_items(self) -> Items:
        """These are never recommended, and adaptive tests do not ask them."""
        return tuple(compress(self.items, self.is_doubtful))

    @property
    def _settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.settings}

    def __setattr__(self, name: str, value: object = None) -> None:
        raise AttributeError(f"A model cannot be changed. Make a new one with another {name}.")

    __delattr__ = __setattr__

    def __getstate__(self) -> tuple[Any, ...]:
        # Unpickled outside a float64 scope, the arrays on the device would lose their precision.
        return (
            self.units,
            dict(self.parameters),
            self._settings | self._notes | {"_find_doubts": self.is_doubtful.copy},
        )

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._assemble(state[0], state[1], **state[2])

    @classmethod
    def initial(cls, structure: Any) -> Self:
        """Give the model at the first start of a fit."""
        return cls(structure, **{b.name: b.start for b in cls.blocks if b.over != "states"})

    def with_parameters(self, **changed: np.ndarray) -> Self:
        """Give a model with other `parameters`, unchecked, that shares this one's plan of sums."""
        return self._copy(self.units, {**self.parameters, **changed}, summation=self.summation)

    def with_settings(self, **changed: Any) -> Self:
        return self._copy(self.units, self.parameters, **changed)

    def renamed(self, items: Items) -> Self:
        return (
            self if items == self.items else self._copy(self.units.renamed(items), self.parameters)
        )

    def priors(self, is_fitted: bool) -> dict[str, Any]:
        """Give the priors of the method "map", as a fit's options."""
        return {f"{block.name}_prior": block.smoothing for block in self.blocks if block.smoothing}

    def state_features(self) -> Parameters:
        """If π is free, give what it varies smoothly with: groups of columns from 0 to 1."""
        return {}

    def with_profiles(self, chances: np.ndarray) -> Self:
        """If π is free, give the model with these probabilities of the units' profiles."""
        raise NotImplementedError

    @property
    def curvature(self) -> Any:
        """Guesses each item's information about its entries of all blocks, to steer a search."""
        return None

    def within_reach(self, scores: Scores) -> np.ndarray | None:
        """Give each learner's chance of learning each item or skill, if it depends on them."""
        return None

    def refined(self) -> Self:
        """Give a model that sums more exactly, if these parameters need one."""
        return self

    @property
    def structure(self) -> KnowledgeStructure:
        """The states, listed if need be."""
        return self.units.structure

    @property
    def relation(self) -> SurmiseRelation:
        return self.units.relation

    @property
    def skills(self) -> Items | None:
        return self.units.skills

    def layout(self, options: Mapping[str, Any]) -> Layout:
        """Apply a fit's options for fixed values, ties and priors to the blocks."""
        if unknown := options.keys() - {name for block in self.blocks for name in block.options}:
            raise TypeError(f"Unexpected keyword arguments: {listing(sorted(unknown))}")
        sizes = map(len, self.parameters.values())
        blocks = zip(self.blocks, sizes, strict=True)
        return Layout(block.constrained(size, self.units, options) for block, size in blocks)

    def parameter_names(self, with_states: bool = True) -> dict[str, list[str]]:
        return {
            block.name: [f"{block.name}[{label}]" for label in self.units.labels(block.over)]
            for block in self.blocks
            if with_states or block.over != "states"
        }

    def tables(self, by_block: Mapping[str, Any] | None = None) -> dict[str, dict[str, np.ndarray]]:
        """Arrange the parameters, or something about each, in columns by "item" and by "skill"."""
        values, found = by_block or self.parameters, dict[str, dict[str, np.ndarray]]()
        for block in (block for block in self.blocks if block.over != "states"):
            column = self.units.by_name(np.asarray(values[block.name]), block.over)
            found.setdefault(self.units.noun_of(block.over), {})[block.name] = column
        return found

    def text_tables(self, cells: Mapping[str, Any], titles: Mapping[str, str]) -> str:
        """Lay out a text for each parameter, under each block's title."""
        texts = []
        for noun, columns in self.tables(cells).items():
            names = self.units.names("units" if noun == "skill" else "items")
            rows = zip(names, *columns.values(), strict=True)
            texts.append(text_table([[noun, *(titles.get(k, k) for k in columns)], *rows]))
        return "\n\n".join(texts)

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

    def score(self, data: Data, *, skip_unknown: bool = False) -> Scores:
        """Infer each learner's state. One learner may also be a dict from items to answers.

        A row's scores depend on that row alone, and a row without answers gets the prior. Items
        that the data lack are unanswered. Items that the model lacks are an error, unless
        `skip_unknown` leaves them out.
        """
        given = as_learners(data, self.items, skip_unknown, self.full_marks)
        is_table = is_frame(data) and isinstance(data, Sized) and not given.is_log
        most_rows = len(data) if is_table else given.known_rows
        return Scores.joined(self.score_batches(given, skip_unknown=skip_unknown), most_rows)

    def score_batches(self, data: Data, *, skip_unknown: bool = False) -> Iterator[Scores]:
        """Yield the scores of a few thousand rows at a time, in order and in bounded memory."""
        return self.map_scores(lambda scores: scores, data, skip_unknown)

    def map_scores(
        self, function: Callable[[Scores], Result], data: Data, skip_unknown: bool = False
    ) -> Iterator[Result]:
        """Apply `function` to each batch's scores, on several threads."""
        learners = as_learners(data, self.items, skip_unknown, self.full_marks)
        given = self.summation, self.parameters, self.scored
        return map_scores(*given, function, learners, skip_unknown)

    @cached_property
    def scored(self) -> Scored:
        """What the scores of any learners share"""
        person_fit = PersonFit(self.beta, self.eta, self._simulated_scores)
        return Scored(self.items, self.skills, person_fit, self._recommended)

    def _recommended(self, scores: Scores) -> np.ndarray:
        return recommended(scores, self.units, self.is_doubtful, self.within_reach(scores))

    def _simulated_scores(self, n_answers: int) -> tuple[np.ndarray, np.ndarray]:
        rng, affordable = np.random.default_rng(n_answers), 2**24 // self.summation.cells_per_row
        codes = self.draw(rng, int(np.clip(affordable, 500, FEW_ROWS)))[1]
        codes[rng.random(codes.shape).argsort(axis=1) >= n_answers] = MISSING
        with progress.muted():
            return codes, self.score(Responses(codes, self.items, missing=MISSING)).mastery

    def predict(self, data: Data, *, skip_unknown: bool = False) -> np.ndarray:
        """Give each learner's chance of a right answer to each item, given all their answers.

        For an item that they have answered, it is the chance in another attempt. The result has a
        row for each learner, and follows the model's items.
        """
        return np.concatenate(list(self.map_scores(self._right, data, skip_unknown)))

    def _right(self, scores: Scores) -> np.ndarray:
        return self.eta + (1 - self.beta - self.eta) * scores.mastery

    def next_item(self, data: Data, *, skip_unknown: bool = False) -> Any:
        """Choose the unanswered item whose answer would tell most about the learner's state.

        For one learner (a dict or a 1-D array) give the item, and for a table an array of them;
        None where all are answered or doubtful. Of equally informative items the first is chosen.
        """

        def choose(scores: Scores) -> np.ndarray:
            worth = information(scores.mastery, self.beta, self.eta)
            chosen = most_telling(worth, (scores.codes == MISSING) & ~self.is_doubtful)
            return np.array([*scores.items, None], object)[chosen]

        items = np.concatenate(list(self.map_scores(choose, data, skip_unknown)))
        return items[0] if is_one_learner(data) else items

    def question_worth(self, scores: Scores) -> np.ndarray:
        """Tell how much each learner's answer to each item would be worth in an adaptive test."""
        return information(scores.mastery, self.beta, self.eta)

    def score_codes(self, codes: np.ndarray) -> Scores:
        """Score one row of codes at once, with one program whatever the answers."""
        found = self.summation.scores(self.parameters, chunks_of_signs(codes, 1, 1), 1, False)
        return Scores(self.scored, None, codes, None, **found)

    def warm_up(self) -> None:
        """Compile and prepare all that adaptive tests need, so that no request has to."""
        m = len(self.items)
        for n_answers in 2 ** np.arange(m.bit_length() + 1):
            codes = np.where(np.arange(m) < n_answers, RIGHT, MISSING).astype(np.uint8)
            self.score_codes(codes[None]).to_arrow()

    def adaptive_test(self, *, state: Any = None, **options: Unpack[TestOptions]) -> AdaptiveTest:
        """Start a test of one learner, or resume one from its `state`. See `AdaptiveTest`."""
        return AdaptiveTest(self, state, **options)

    def simulate_tests(
        self, learners: Any = 1000, **options: Unpack[TestOptions]
    ) -> SimulatedTests:
        """Run adaptive tests on so many simulated learners, or replay a table of real answers."""
        return SimulatedTests.of(self, learners, **options)

    def draw(self, rng: np.random.Generator, n: int) -> tuple[np.ndarray, np.ndarray]:
        """Draw the states of `n` learners, and the codes of their answers."""
        states = self.summation.draw_states(self.parameters, rng, n)
        errs = rng.random(states.shape) < np.where(states, self.beta, self.eta)
        return states, (states ^ errs).view(np.uint8)

    def simulate(self, n: int, seed: int = 0, *, return_states: bool = False) -> Any:
        """Draw the answers of `n` learners as a `Responses`, and if asked also their true states.

        The answers are drawn anew, and alike, each time that they are used, so `n` may be huge.
        """
        n, seed = whole_number("n", n, 0), whole_number("seed", seed, 0)
        size = max(1, _CELLS_PER_SIMULATED_BATCH // len(self.items))

        def draw(start: int) -> tuple[np.ndarray, np.ndarray]:
            return self.draw(np.random.default_rng([seed, start]), min(size, n - start))

        def batches() -> Iterator[Callable[[], Batch]]:
            for start in range(0, n, size):
                yield partial(lambda start: Batch(draw(start)[1], complete=True), start)
                progress.report("Simulating", min(1, (start + size) / n))

        answers = Responses.from_source(Source(self.items, batches))
        if return_states:
            return answers, np.concatenate([draw(start)[0] for start in range(0, max(n, 1), size)])
        return answers

    def save(self, path: FilePath) -> None:
        """Write the model as JSON, from which `load_model` restores it exactly."""
        write_text(self.to_json(), path)

    def to_json(self) -> str:
        version = FILE_VERSION if self.skills else self.file_version
        head = {"format": FILE_FORMAT, "version": version, "model": self.kind, "items": self.items}
        stored = head | self.units.stored() | self.summation.stored()
        for name in (*self.parameters, *self.settings):
            if (values := getattr(self, name)) is not None:
                stored[name] = np.asarray(values).tolist()
        stored |= {"doubtful_items": self.doubtful_items} if self.doubtful_items else {}
        stored |= {"full_marks": dict(self.full_marks)} if self.full_marks else {}
        return json.dumps(stored, indent=1) + "\n"

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self.tables()["item"], index=pd.Index(self.items, name="item"))

    def describe(self) -> str:
        return f"{self.title}: {counted(len(self.items), 'item')}, {self.units.describe()}"

    def summary(self) -> str:
        cells = {name: np.char.mod("%.4f", values) for name, values in self.parameters.items()}
        lines = [self.describe(), self.text_tables(cells, {})]
        if self.full_marks:
            lines.append(
                paragraph(f"Full marks: {marks_in_words(self.full_marks, len(self.items))}.")
            )
        return "\n".join(lines)


def _by_unit(by_item: np.ndarray, units: Units, name: str) -> np.ndarray:
    values = by_item[units.order.first_of_classes]
    if differing := list(compress(units.order.items, units.by_name(values, "units") != by_item)):
        raise InputError(
            f"Equivalent items are learnt together and must share {name}: {listing(differing)}."
        )
    return values
