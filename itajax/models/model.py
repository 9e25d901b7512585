"""What all models of learners' states and errors can do: score, choose items, simulate, save."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import numpy as np

from itajax.data.cells import MISSING, Batch
from itajax.data.items import Items, best_names, item_names, match, positions_of
from itajax.data.responses import Data, Responses, as_responses, is_frame
from itajax.data.signs import chunks_of_signs
from itajax.data.sources import Source, as_array
from itajax.display import Summarised, text_table
from itajax.errors import InputError, whole_number
from itajax.models.engine import Engine
from itajax.models.scores import Scores
from itajax.output import FilePath, write_text
from itajax.runtime import progress
from itajax.runtime.devices import chosen_precision, local_devices, on_cpu
from itajax.runtime.shapes import bucket, model_width
from itajax.runtime.threads import parallel_map

if TYPE_CHECKING:
    import pandas as pd

Result = TypeVar("Result")

FILE_FORMAT, FILE_VERSION = "itajax-model", 1
_CELLS_PER_SIMULATED_BATCH = 2**21


class Model(Summarised):
    """A distribution of states, with a chance of a slip (β) and of a guess (η) for each item."""

    kind: ClassVar[str]
    items: Items
    beta: np.ndarray
    eta: np.ndarray

    @property
    def parameters(self) -> tuple[np.ndarray, np.ndarray]:
        """The rates (β, η, then any others), and the probabilities that must sum to 1."""
        raise NotImplementedError

    def with_parameters(self, rates: np.ndarray, pi: np.ndarray) -> Self:
        raise NotImplementedError

    def rate_names(self) -> list[str]:
        return [f"{kind}[{item}]" for kind in ("beta", "eta") for item in self.items]

    def parameter_names(self) -> list[str]:
        """Name the rates and then the probabilities."""
        return self.rate_names()

    def rates_by_column(self, rates: np.ndarray) -> dict[str, np.ndarray]:
        """Arrange something about each rate in columns with a row for each item."""
        return dict(zip(("beta", "eta"), rates[: 2 * len(self.items)].reshape(2, -1), strict=True))

    @property
    def engine(self) -> Engine:
        raise NotImplementedError

    def draw_states(self, rng: np.random.Generator, n: int) -> np.ndarray:
        raise NotImplementedError

    def probing_states(self, rng: np.random.Generator) -> np.ndarray:
        """Give states near which, between them, every parameter shows its effect."""
        raise NotImplementedError

    @property
    def graded_rates(self) -> np.ndarray:
        """Which rates are known to be unidentified from the structure's gradedness alone."""
        return np.zeros(len(self.parameters[0]), bool)

    def ridge_rates(self) -> np.ndarray:
        """The graded rates, and any more that are as good as graded at these parameters."""
        return self.graded_rates

    def ridge(self, loose: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """Map other values of some error rates to the pi or g that keep every prediction.

        A value outside [0, 1] means that none do.
        """
        raise NotImplementedError

    def _score_chunks(self, answers: np.ndarray, n_rows: int) -> dict[str, np.ndarray]:
        """Give the fields of `Scores` for the first rows of these chunks of signs."""
        raise NotImplementedError

    def _described(
        self, posterior: Callable[..., Any], model: Any, answers: np.ndarray, n_rows: int
    ) -> dict[str, np.ndarray]:
        """Run a posterior's `row_program`, and drop the items that are padding."""
        found, m = posterior(model, answers, n_rows, chosen_precision())._asdict(), len(self.items)
        return {name: x[:, :m] if x.ndim > 1 else x for name, x in found.items() if x is not None}

    def _stored(self) -> dict[str, Any]:
        raise NotImplementedError

    def describe(self) -> str:
        raise NotImplementedError

    def score(self, data: Data) -> Scores:
        """Infer each learner's state. One learner may also be a dict from items to answers.

        A row's scores depend on that row alone, and a row without answers gets the prior.
        """
        return Scores.joined(self.map_scores(lambda scores, codes: scores.by_rows(), data))

    def score_batches(self, data: Data) -> Iterator[Scores]:
        """Yield the scores of a few thousand rows at a time, in order and in bounded memory."""
        return self.map_scores(lambda scores, codes: scores, data)

    def map_scores(
        self, function: Callable[[Scores, np.ndarray], Result], data: Data
    ) -> Iterator[Result]:
        """Apply `function` to each batch's scores and answer codes, on several threads."""
        responses = self._responses(data)
        order = match(self.items, responses.items, "the model", "the data")
        items = best_names(self.items, responses.items)
        size, cells = self.engine.chunk_rows, bucket(self.engine.cells_per_row)
        most_rows = min((2**23 if on_cpu() else 2**32) // cells, 2**21 // model_width(len(items)))
        most_chunks = max(1, most_rows // size) * len(local_devices())

        def pieces() -> Iterator[Batch]:
            is_empty = True
            batch = Batch(np.empty((0, len(items)), np.uint8), True, ids=np.empty(0, str))
            for batch in responses.batches():
                for start in range(0, len(batch.codes), most_chunks * size):
                    rows, is_empty = slice(start, start + most_chunks * size), False
                    ids = None if batch.ids is None else batch.ids[rows]
                    yield replace(batch, codes=batch.codes[rows], ids=ids)
            if is_empty:
                yield batch

        def score(batch: Batch) -> Result:
            codes = batch.codes[:, order]
            # The chunks always have one size, so that rounding is the same in any batch.
            answers = chunks_of_signs(codes, size, 1 if len(codes) <= size else most_chunks)
            ids = None if responses.id_name is None else batch.ids
            found = self._score_chunks(answers, len(codes))
            return function(Scores(items, responses.id_name, ids, **found), codes)

        return parallel_map(score, pieces())

    def next_item(self, data: Data) -> Any:
        """Choose the unanswered item whose answer would tell most about the learner's state.

        For one learner (a dict or a 1-D array) give the item, and for a table an array of them;
        None where all are answered. Of equally informative items the first is chosen.
        """

        def choose(scores: Scores, codes: np.ndarray) -> np.ndarray:
            right = self.eta + (1 - self.beta - self.eta) * scores.mastery
            noise = _entropy(self.eta) + (_entropy(self.beta) - _entropy(self.eta)) * scores.mastery
            information = np.where(np.asarray(codes) == MISSING, _entropy(right) - noise, -1)
            best = information.max(axis=1, keepdims=True)
            chosen = np.where(best[:, 0] > -1, np.argmax(information >= best - 1e-12, axis=1), -1)
            return np.array([*scores.items, None], object)[chosen]

        items = np.concatenate(list(self.map_scores(choose, data)))
        return items[0] if _is_one_learner(data) else items

    def _responses(self, data: Data) -> Responses:
        if not _is_one_learner(data):
            return as_responses(data)
        if any(
            np.ndim(cell) or hasattr(cell, "keys")
            for cell in (dict(data).values() if hasattr(data, "keys") else data)
        ):
            raise InputError(
                "One learner needs one answer for each item. For several, pass a frame."
            )
        if not hasattr(data, "keys"):
            return as_responses(np.asanyarray(data)[None])
        row = np.full((1, len(self.items)), None)
        row[0, positions_of(data.keys(), self.items)] = [answer for _, answer in data.items()]
        return Responses(row, self.items)

    def draw_answers(self, rng: np.random.Generator, states: np.ndarray) -> np.ndarray:
        errs = rng.random(states.shape) < np.where(states, self.beta, self.eta)
        return (states ^ errs).view(np.uint8)

    def simulate(self, n: int, seed: int = 0, *, return_states: bool = False) -> Any:
        """Draw the answers of `n` learners as a `Responses`, and if asked also their true states.

        The answers are drawn anew, and alike, each time that they are used, so `n` may be huge.
        """
        n, seed = whole_number("n", n, 0), whole_number("seed", seed, 0)
        size = max(1, _CELLS_PER_SIMULATED_BATCH // len(self.items))

        def draw(start: int) -> tuple[np.ndarray, np.random.Generator]:
            rng = np.random.default_rng([seed, start])
            return self.draw_states(rng, min(size, n - start)), rng

        def batch(start: int) -> Batch:
            states, rng = draw(start)
            return Batch(self.draw_answers(rng, states), complete=True)

        def batches() -> Iterator[Callable[[], Batch]]:
            for start in range(0, n, size):
                yield partial(batch, start)
                progress.report("Simulating", min(1, (start + size) / n))

        answers = Responses.from_source(Source(self.items, batches))
        if return_states:
            return answers, np.concatenate([draw(start)[0] for start in range(0, max(n, 1), size)])
        return answers

    def save(self, path: FilePath) -> None:
        """Write the model as JSON, from which `load_model` restores it exactly."""
        write_text(self.to_json(), path)

    def to_json(self) -> str:
        head = {"format": FILE_FORMAT, "version": FILE_VERSION, "model": self.kind.lower()}
        rates = {"items": self.items, "beta": self.beta.tolist(), "eta": self.eta.tolist()}
        return json.dumps(head | rates | self._stored(), indent=1) + "\n"

    def item_columns(self) -> dict[str, np.ndarray]:
        return self.rates_by_column(self.parameters[0])

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self.item_columns(), index=pd.Index(self.items, name="item"))

    def summary(self) -> str:
        columns = self.item_columns()
        rows = zip(
            self.items, *([f"{x:.4f}" for x in rates] for rates in columns.values()), strict=True
        )
        return f"{self.describe()}\n{text_table([['item', *columns], *rows])}"


def _is_one_learner(data: Data) -> bool:
    if isinstance(data, Responses | str) or is_frame(data):
        return False
    return hasattr(data, "keys") or as_array(data, "The answers").ndim == 1


def _entropy(chance: np.ndarray) -> np.ndarray:
    chance = np.clip(chance, 1e-300, 1 - 1e-16)
    return -chance * np.log(chance) - (1 - chance) * np.log1p(-chance)


def rates_by_item(given: Any, items: Items, name: str) -> np.ndarray:
    """Check one rate for all items, one for each in their order, or a dict or Series by name."""
    if hasattr(given, "keys"):
        order = match(items, item_names(given.keys(), len(given)), "the structure", name)
        given = np.array([value for _, value in given.items()])[order]
    rates = probabilities(given, name)
    if rates.shape not in ((), (len(items),)):
        raise InputError(f"{name} needs one rate, or {len(items):,}, but has shape {rates.shape}.")
    return np.broadcast_to(rates, len(items))


def probabilities(given: Any, name: str) -> np.ndarray:
    values = as_array(given, f"The values of {name}")
    if values.dtype.kind not in "iuf" or not np.all((values >= 0) & (values <= 1)):
        raise InputError(f"The values of {name} must be numbers between 0 and 1.")
    return values.astype(np.float64)


def distribution(given: Any, n_states: int) -> np.ndarray:
    pi = probabilities(given, "pi")
    if pi.shape != (n_states,):
        raise InputError(f"pi needs a value for each of {n_states:,} states, not shape {pi.shape}.")
    if (off := abs(pi.sum() - 1)) > 1e-5:
        raise InputError(f"pi must sum to 1, but sums to {pi.sum():.6g}.")
    return pi / pi.sum() if off > 1e-12 else pi
