"""The rules of an adaptive test: what it may ask, what it asks next, and when it ends."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from itajax.data.items import as_names, positions_of
from itajax.errors import InputError, non_negative, option, whole_number
from itajax.models.core import ModelCore
from itajax.models.information import mutual_information
from itajax.models.scoring.questions import most_telling
from itajax.models.scoring.scores import SETTLED, Scores

# In nats, about the state, of all the items that are left: a seventieth of one sure yes or no
_LEAST_INFORMATION = 0.01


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
    """`AdaptiveTest` explains the fields."""

    exclude: Sequence[str] = ()
    min_items: int = 1
    max_items: int = 30  # About a lesson
    accuracy: float = SETTLED
    ability_se: float = 0.3  # The customary one, of a reliability of 0.9
    seed: int | None = None
    variety: float = 0.1

    @classmethod
    def of(cls, options: Mapping[str, object]) -> Rules:
        """Check the options, and make them plain values."""
        if unknown := options.keys() - TestOptions.__annotations__.keys():
            raise TypeError(f"An adaptive test has no option {min(unknown)}.")
        least = whole_number("min_items", options.get("min_items", cls.min_items), 0)
        most = options.get("max_items", max(cls.max_items, least))
        seed = options.get("seed")
        return cls(
            exclude=as_names(options.get("exclude", ())),
            min_items=least,
            max_items=whole_number("max_items", most, max(least, 1)),
            accuracy=_share("accuracy", options.get("accuracy", cls.accuracy)),
            ability_se=_share("ability_se", options.get("ability_se", cls.ability_se)),
            seed=None if seed is None else whole_number("seed", seed, 0),
            variety=_share("variety", options.get("variety", cls.variety)),
        )

    def allowed(self, model: ModelCore) -> np.ndarray:
        is_allowed = ~model.is_doubtful
        is_allowed[positions_of(self.exclude, model.items)] = False
        return is_allowed

    def choice(
        self, model: ModelCore, scores: Scores, is_open: np.ndarray, step: int
    ) -> np.ndarray:
        """Give the position of each learner's next item, or -1."""
        worth = model.question_worth(scores.mastery, scores.ability_se)
        if self.seed is None:
            return most_telling(worth, is_open)
        draws = np.random.default_rng([self.seed, step]).random(is_open.shape)
        return most_telling(worth, is_open, self.variety, draws)

    def endings(
        self, model: ModelCore, scores: Scores, is_open: np.ndarray, n_asked: int
    ) -> dict[str, np.ndarray]:
        """Tell for each reason whose test it ends."""
        may_stop = scores.n_answers >= self.min_items
        has_items_left = is_open.any(axis=1)
        information = mutual_information(scores.mastery, model.beta, model.eta)
        is_exhausted = np.sum(information * is_open, axis=1) < _LEAST_INFORMATION
        is_precise = np.zeros(len(scores), bool)
        if scores.ability_se is not None and not model.skills:
            is_precise = scores.ability_se <= self.ability_se
        return {
            "accuracy": may_stop & (scores.accuracy >= self.accuracy),
            "ability_se": may_stop & is_precise,
            "nothing to gain": may_stop & is_exhausted & has_items_left,
            "max_items": np.full(len(scores), n_asked >= self.max_items),
            "no items left": ~has_items_left,
        }


def _share(name: str, given: object) -> float:
    if (share := non_negative(name, given)) > 1:
        raise InputError(f"{option(name)} must lie between 0 and 1.")
    return share
