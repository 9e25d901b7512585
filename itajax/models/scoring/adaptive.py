"""Adaptive tests: one learner's, and many simulated ones."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from numbers import Integral
from typing import TYPE_CHECKING, Any, Protocol, TypedDict

import numpy as np

from itajax.data.cells import MISSING, RIGHT, WRONG
from itajax.data.items import Item, Items, as_names, positions_of
from itajax.data.responses import Responses
from itajax.display import Summarised, counted, paragraph, quoted, text_table
from itajax.errors import InputError, non_negative, option, whole_number
from itajax.models.scoring import questions
from itajax.models.scoring.questions import most_telling
from itajax.models.scoring.scores import SETTLED, Scores
from itajax.runtime import progress

if TYPE_CHECKING:
    import pandas as pd

STATE_VERSION = 1
# In nats, about the state, of all the items that are left
_LEAST_INFORMATION = 0.01


class Tested(Protocol):
    """What a test needs of a `Model`."""

    items: Items
    beta: np.ndarray
    eta: np.ndarray

    @property
    def is_doubtful(self) -> np.ndarray: ...

    def score(self, data: Any) -> Scores: ...

    def score_codes(self, codes: np.ndarray) -> Scores: ...

    def question_worth(self, scores: Scores) -> np.ndarray: ...

    def draw(self, rng: np.random.Generator, n: int) -> tuple[np.ndarray, np.ndarray]: ...


class TestOptions(TypedDict, total=False):
    exclude: Iterable[object]
    min_items: int
    max_items: int
    accuracy: float
    ability_se: float
    seed: int | None
    variety: float


@dataclass(frozen=True)
class Rules:
    exclude: Any = ()
    min_items: int = 1
    max_items: int = 30
    accuracy: float = SETTLED
    ability_se: float = 0.3
    seed: int | None = None
    variety: float = 0.1

    @classmethod
    def of(cls, options: Any) -> Rules:
        """Check the options, and make them plain values."""
        if unknown := options.keys() - {field.name for field in fields(cls)}:
            raise TypeError(f"An adaptive test has no option {min(unknown)}.")
        given = cls(**options)
        least = whole_number("min_items", given.min_items, 0)
        most = given.max_items if "max_items" in options else max(given.max_items, least)
        shares = {
            k: non_negative(k, getattr(given, k)) for k in ("accuracy", "variety", "ability_se")
        }
        if too_high := [name for name, share in shares.items() if share > 1]:
            raise InputError(f"{option(too_high[0])} must lie between 0 and 1.")
        seed = None if given.seed is None else whole_number("seed", given.seed, 0)
        most = whole_number("max_items", most, max(least, 1))
        return cls(as_names(given.exclude), least, most, seed=seed, **shares)

    def allowed(self, model: Tested) -> np.ndarray:
        found = ~model.is_doubtful
        found[positions_of(self.exclude, model.items)] = False
        return found

    def choice(self, model: Tested, scores: Scores, is_open: np.ndarray, step: int) -> np.ndarray:
        worth = model.question_worth(scores)
        if self.seed is None:
            return most_telling(worth, is_open)
        draws = np.random.default_rng([self.seed, step]).random(is_open.shape)
        return most_telling(worth, is_open, self.variety, draws)

    def endings(
        self, model: Tested, scores: Scores, is_open: np.ndarray, n_asked: int
    ) -> dict[str, Any]:
        """Tell for each reason whose test it ends."""
        may_stop = scores.n_answers >= self.min_items
        information = questions.information(scores.mastery, model.beta, model.eta)
        is_precise = scores.ability_se is not None and not scores.skill_names
        return {
            "accuracy": may_stop & (scores.accuracy >= self.accuracy),
            "ability_se": may_stop & (is_precise and scores.ability_se <= self.ability_se),  # type: ignore[operator]
            "nothing to gain": may_stop
            & (np.sum(information * is_open, axis=1) < _LEAST_INFORMATION)
            & is_open.any(axis=1),
            "max_items": np.full(len(scores), n_asked >= self.max_items),
            "no items left": ~is_open.any(axis=1),
        }


class AdaptiveTest(Summarised):
    """One learner's test, from `model.adaptive_test()`. Threads may share a model, but not a test.

    Args:
        state: What `state` gave earlier, or its JSON text, to resume that test.
        exclude: Items not to ask. The model's `doubtful_items` are never asked either.
        min_items, max_items: The least answers and the most questions: by default 1 and 30.
        accuracy: Stop once this share of the items, or of the skills, is expected to be diagnosed
            correctly: by default 0.95.
        ability_se: With an ability and no skills, also stop once its standard error is this small:
            by default 0.3.
        seed: Choose at random among the nearly best items. Give each learner their own.
        variety: By what share of the best item's worth those may fall short: by default 0.1.
    """

    def __init__(self, model: Tested, state: Any = None, **options: Any) -> None:
        stored, answers = ({}, []) if state is None else _parsed(state)
        self._model, self._rules = model, Rules.of(stored | options)
        self._is_open = self._rules.allowed(model)[None]
        self._codes = np.full((1, len(model.items)), MISSING, np.uint8)
        self._answers: dict[Item, int | None] = {}
        self._scores: Scores | None = None
        for item, value in answers:
            self.answer(item, value)

    def next_item(self) -> Item | None:
        """Give the item to ask, or None if the test is done. Asking again gives the same."""
        if self.done:
            return None
        given = self._model, self.scores, self._is_open, len(self._answers)
        return self._model.items[self._rules.choice(*given)[0]]

    def answer(self, item: object, value: Any) -> None:
        """Record 1 for right, 0 for wrong or None for skipped. Any item may be answered, once."""
        (place,) = positions_of([item], self._model.items)
        if value is not None and not (np.isscalar(value) and (value in (0, 1) or value != value)):
            raise InputError(f"An answer must be 1, 0 or None, not {quoted(value)}.")
        if (item := self._model.items[place]) in self._answers:
            raise InputError(f"{quoted(item)} has been answered already.")
        self._answers[item] = None if value is None or value != value else int(value)  # type: ignore[arg-type]
        self._codes[0, place] = {None: MISSING, 0: WRONG, 1: RIGHT}[self._answers[item]]
        self._is_open[0, place], self._scores = False, None

    @property
    def answers(self) -> dict[Item, int | None]:
        return dict(self._answers)

    @property
    def scores(self) -> Scores:
        """The learner's scores so far, as one row."""
        if self._scores is None:
            self._scores = self._model.score_codes(self._codes.copy())
        return self._scores

    @property
    def reason(self) -> str | None:
        """Why it is done: the option that says so, "nothing to gain" or "no items left"."""
        endings = self._rules.endings(self._model, self.scores, self._is_open, len(self._answers))
        return next((reason for reason, holds in endings.items() if holds[0]), None)

    @property
    def done(self) -> bool:
        return self.reason is not None

    @property
    def state(self) -> dict[str, Any]:
        """The options and the answers, as a JSON value."""
        answers = [list(pair) for pair in self._answers.items()]
        return {"version": STATE_VERSION, "options": asdict(self._rules), "answers": answers}

    def to_frame(self) -> pd.DataFrame:
        return self.scores.to_frame()

    def summary(self) -> str:
        ending = f"done ({self.reason})" if self.done else f"next is {quoted(self.next_item())}"
        return f"Adaptive test after {counted(len(self._answers), 'question')}: {ending}"


def _parsed(state: Any) -> tuple[dict[str, Any], list[Any]]:
    try:
        state = json.loads(state) if isinstance(state, str | bytes) else state
        known = {field.name for field in fields(Rules)}
        if state["version"] == STATE_VERSION and known.issuperset(state["options"]):
            return dict(state["options"]), [(item, value) for item, value in state["answers"]]
    except (ValueError, TypeError, KeyError, RecursionError):
        pass
    raise InputError("This is not the state of an adaptive test. Pass test.state as it was given.")


@dataclass(frozen=True, eq=False, repr=False)
class SimulatedTests(Summarised):
    """Everyone is asked up to `max_items`, so that longer tests can be judged too."""

    asked: np.ndarray  # For each learner the items' positions, in order; then -1
    accuracies: np.ndarray  # For each learner the expected one after 0, 1, 2, ... questions
    n_questions: np.ndarray  # After which the stopping rule would end each learner's test

    @classmethod
    def of(cls, model: Tested, learners: Any, **options: Any) -> SimulatedTests:
        rules = Rules.of(options)
        if isinstance(learners, Integral):
            rng = np.random.default_rng(rules.seed or 0)
            given = model.draw(rng, whole_number("learners", learners, 1))[1]
        else:
            given = model.score(learners).codes
        if not len(given):
            raise InputError("There are no learners to test.")
        codes, is_open = np.full_like(given, MISSING), rules.allowed(model) & (given != MISSING)
        n_steps = min(rules.max_items, int(is_open.sum(axis=1).max(initial=0)))
        asked, accuracies, is_over = np.full((len(given), n_steps), -1), [], []
        for step in range(n_steps + 1):
            with progress.muted():
                scores = model.score(Responses(codes, model.items, missing=MISSING))
            accuracies.append(scores.accuracy)
            is_over.append(
                np.any(list(rules.endings(model, scores, is_open, step).values()), axis=0)
            )
            if step < n_steps:
                asked[:, step] = chosen = rules.choice(model, scores, is_open, step)
                cells = np.flatnonzero(chosen >= 0), chosen[chosen >= 0]
                codes[cells], is_open[cells] = given[cells], False
            progress.report("Testing", step / max(n_steps, 1))
        return cls(asked, np.transpose(accuracies), np.argmax(is_over, axis=0))

    def questions_for(self, accuracy: float) -> int | None:
        """Tell how many questions give this accuracy on average; None if these are too few."""
        enough = np.flatnonzero(
            self.accuracies.mean(axis=0) >= Rules.of({"accuracy": accuracy}).accuracy
        )
        return int(enough[0]) if len(enough) else None

    def _columns(self) -> dict[str, np.ndarray]:
        steps = np.arange(self.accuracies.shape[1])
        done = np.mean(self.n_questions[:, None] <= steps, axis=0)
        return {"questions": steps, "accuracy": self.accuracies.mean(axis=0), "done": done}

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self._columns()).set_index("questions")

    def to_dict(self) -> dict[str, Any]:
        columns = {name: values.tolist() for name, values in self._columns().items()}
        return {"mean_questions": float(self.n_questions.mean())} | columns

    def summary(self) -> str:
        last = self.accuracies[np.arange(len(self.asked)), self.n_questions]
        text = (
            f"Adaptive tests of {counted(len(self.asked), 'learner')} end after "
            f"{self.n_questions.mean():.1f} questions on average, when {last.mean():.1%} of the "
            "single diagnoses are expected to be right."
        )
        rows = [
            [n, f"{x:.1%}", f"{y:.0%}"] for n, x, y in zip(*self._columns().values(), strict=True)
        ]
        return f"{paragraph(text)}\n{text_table([['questions', 'accuracy', 'tests done'], *rows])}"
