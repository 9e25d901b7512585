"""Scoring the answers that users bring: of any size, in any form, and with any of the items."""

from collections.abc import Callable, Iterator, Sized
from functools import partial
from itertools import compress

import numpy as np

from itajax.data.cells import MISSING, RIGHT, Batch
from itajax.data.items import Item, Items, best_names, match
from itajax.data.options import Purpose
from itajax.data.responses import Data, Responses, is_frame
from itajax.data.signs import chunks_of_signs
from itajax.models import effort
from itajax.models.core import ModelCore
from itajax.models.information import mutual_information
from itajax.models.scoring.batches import batches_with_room
from itajax.models.scoring.learners import as_learners, is_one_learner
from itajax.models.scoring.person_fit import PersonFit
from itajax.models.scoring.questions import most_telling
from itajax.models.scoring.recommending import recommended
from itajax.models.scoring.scores import Scores
from itajax.models.scoring.totals import Scored
from itajax.runtime import progress
from itajax.runtime.threads import parallel_map


class Scorer:
    """`Model` documents the methods that it passes on to this."""

    def __init__(self, model: ModelCore) -> None:
        self.model = model
        self._parameters = dict(model.checked_parameters)
        person_fit = PersonFit(model.beta, model.eta, self._simulated_scores)
        self._about = Scored(model.items, model.skills, person_fit, self._recommended)

    def purpose(self, skip_unknown: bool = False) -> Purpose:
        """Tell a reader what answers the model can score."""
        check = partial(_item_places, self.model.items, skip_unknown=skip_unknown)
        return Purpose(check, self.model.full_marks)

    def score(self, data: Data, skip_unknown: bool = False) -> Scores:
        learners = as_learners(data, self.model.items, skip_unknown, self.model.full_marks)
        most_rows = learners.known_rows
        if is_frame(data) and isinstance(data, Sized) and not learners.is_log:
            most_rows = len(data)
        return Scores.joined(self.map(lambda scores: scores, learners, skip_unknown), most_rows)

    def map[Result](
        self, function: Callable[[Scores], Result], data: Data, skip_unknown: bool = False
    ) -> Iterator[Result]:
        """Apply `function` to each batch's scores, on several threads."""
        model = self.model
        learners = as_learners(data, model.items, skip_unknown, model.full_marks)
        places = _item_places(model.items, learners.items, skip_unknown)
        items = best_names(model.items, learners.items)
        about = self._about._replace(
            items=items,
            id_name=learners.id_name,
            absent_items=tuple(compress(items, places < 0)),
            weighting=learners.weighting,
        )
        # The chunks always have one size, so that rounding is the same in any batch.
        chunk_rows = model.summation.scoring_rows

        def score(task: tuple[Batch, int]) -> Result:
            batch, n_chunks = task
            codes = batch.codes[:, places]
            if about.absent_items:
                codes = np.where(places < 0, np.uint8(MISSING), codes)
            signs = chunks_of_signs(codes, chunk_rows, n_chunks)
            fields = model.summation.scores(self._parameters, signs, len(codes))
            ids = None if about.id_name is None else batch.ids
            codes = np.asarray(codes)
            return function(Scores(about, ids, codes, batch.weights, batch.carried, **fields))

        return parallel_map(score, batches_with_room(model.summation, learners))

    def score_codes(self, codes: np.ndarray) -> Scores:
        """Score one row of codes at once, with one program whatever the answers."""
        signs = chunks_of_signs(codes, 1, 1)
        fields = self.model.summation.scores(self._parameters, signs, 1, is_quick=False)
        return Scores(self._about, None, codes, None, None, **fields)

    def predict(self, data: Data, skip_unknown: bool) -> np.ndarray:
        eta = self.model.eta
        reach = 1 - self.model.beta - eta

        def chances(scores: Scores) -> np.ndarray:
            if_earnest = eta + reach * scores.mastery
            if scores.guessing is None:
                return if_earnest
            if_guessing = self._parameters["guesser_chance"]
            return if_earnest + scores.guessing[:, None] * (if_guessing - if_earnest)

        return np.concatenate(list(self.map(chances, data, skip_unknown)))

    def next_item(self, data: Data, skip_unknown: bool) -> Item | np.ndarray | None:
        model = self.model

        def choose(scores: Scores) -> np.ndarray:
            worth = mutual_information(scores.mastery, model.beta, model.eta)
            chosen = most_telling(worth, (scores.codes == MISSING) & ~model.is_doubtful)
            return np.array([*scores.items, None], object)[chosen]

        items = np.concatenate(list(self.map(choose, data, skip_unknown)))
        return items[0] if is_one_learner(data) else items

    def warm_up(self) -> None:
        """Person fit simulates learners for each power of two of the number of answers."""
        n_items = len(self.model.items)
        for n_answers in 2 ** np.arange(n_items.bit_length() + 1):
            codes = np.where(np.arange(n_items) < n_answers, RIGHT, MISSING).astype(np.uint8)
            self.score_codes(codes[None]).to_arrow()

    def _recommended(self, scores: Scores) -> np.ndarray:
        chances = self.model.chances_of_learning(scores.ability)
        return recommended(scores, self.model.units, self.model.is_doubtful, chances)

    def _simulated_scores(self, n_answers: int) -> tuple[np.ndarray, np.ndarray]:
        """Give the codes and the mastery of learners who each answer so many items at random."""
        rng = np.random.default_rng(n_answers)
        _, codes = self.model.draw(rng, effort.reference_learners(self.model), all_earnest=True)
        codes[rng.random(codes.shape).argsort(axis=1) >= n_answers] = MISSING
        with progress.muted():
            return codes, self.score(Responses(codes, self.model.items, missing=MISSING)).mastery


def _item_places(own: Items, offered: Items, skip_unknown: bool) -> np.ndarray:
    """Find each of a model's items among the data's, or give -1."""
    return match(own, offered, "the model", "the data", may_lack=True, may_add=skip_unknown)
