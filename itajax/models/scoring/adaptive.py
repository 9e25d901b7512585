"""One learner's adaptive test."""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Unpack

import numpy as np

from itajax.data.cells import MISSING, RIGHT, WRONG
from itajax.data.items import Item, positions_of
from itajax.display import Plain, Summarised, counted, quoted
from itajax.errors import InputError
from itajax.models.scoring.rules import Rules, TestOptions
from itajax.models.scoring.scorer import Scorer
from itajax.models.scoring.scores import Scores

if TYPE_CHECKING:
    import pandas as pd

STATE_VERSION = 1
_CODES = {None: MISSING, 0: WRONG, 1: RIGHT}

State = Plain | str | bytes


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

    def __init__(
        self, scorer: Scorer, state: State | None = None, **options: Unpack[TestOptions]
    ) -> None:
        stored_options, answers = ({}, []) if state is None else _parsed(state)
        self._scorer = scorer
        self._model = scorer.model
        self._rules = Rules.of({**stored_options, **options})
        self._is_open = self._rules.allowed(self._model)[None]
        self._codes = np.full((1, len(self._model.items)), MISSING, np.uint8)
        self._answers: dict[Item, int | None] = {}
        self._scores: Scores | None = None
        for item, value in answers:
            self.answer(item, value)

    def next_item(self) -> Item | None:
        """Give the item to ask, or None if the test is done. Asking again gives the same."""
        if self.done:
            return None
        (place,) = self._rules.choice(self._model, self.scores, self._is_open, len(self._answers))
        return self._model.items[place]

    def answer(self, item: object, value: object) -> None:
        """Record 1 for right, 0 for wrong or None for skipped. Any item may be answered, once."""
        (place,) = positions_of([item], self._model.items)
        name = self._model.items[place]
        answer = _checked_answer(value)
        if name in self._answers:
            raise InputError(f"{quoted(name)} has been answered already.")
        self._answers[name] = answer
        self._codes[0, place] = _CODES[answer]
        self._is_open[0, place] = False
        self._scores = None

    @property
    def answers(self) -> dict[Item, int | None]:
        return dict(self._answers)

    @property
    def scores(self) -> Scores:
        """The learner's scores so far, as one row."""
        if self._scores is None:
            self._scores = self._scorer.score_codes(self._codes.copy())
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
    def state(self) -> Plain:
        """The options and the answers, as a JSON value."""
        answers = [list(pair) for pair in self._answers.items()]
        return {"version": STATE_VERSION, "options": asdict(self._rules), "answers": answers}

    def to_frame(self) -> pd.DataFrame:
        return self.scores.to_frame()

    def summary(self) -> str:
        ending = f"done ({self.reason})" if self.done else f"next is {quoted(self.next_item())}"
        return f"Adaptive test after {counted(len(self._answers), 'question')}: {ending}"


def _checked_answer(value: object) -> int | None:
    """NaN counts as None."""
    if value is None or (np.isscalar(value) and value != value):
        return None
    if not np.isscalar(value) or value not in (0, 1):
        raise InputError(f"An answer must be 1, 0 or None, not {quoted(value)}.")
    return int(value == 1)


def _parsed(state: State) -> tuple[Plain, list[tuple[object, object]]]:
    """Give the options and the answers."""
    try:
        stored = json.loads(state) if isinstance(state, str | bytes) else state
        are_known = TestOptions.__annotations__.keys() >= set(stored["options"])
        if stored["version"] == STATE_VERSION and are_known:
            return dict(stored["options"]), [(item, value) for item, value in stored["answers"]]
    except ValueError, TypeError, KeyError, RecursionError:
        pass
    raise InputError("This is not the state of an adaptive test. Pass test.state as it was given.")
