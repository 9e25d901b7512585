"""Taking what users ask to have scored: a table of learners, or one learner."""

from collections.abc import Mapping

import numpy as np

from itajax.data.items import Items, positions_of
from itajax.data.options import Purpose
from itajax.data.responses import Data, Responses, as_responses, is_frame
from itajax.data.sources import as_array
from itajax.display import quoted
from itajax.errors import InputError, on_command_line, option


def is_one_learner(data: Data) -> bool:
    if isinstance(data, Responses | str) or is_frame(data):
        return False
    return hasattr(data, "keys") or as_array(data, "The answers").ndim == 1


def as_learners(
    data: Data, items: Items, skip_unknown: bool, full_marks: Mapping[str, float]
) -> Responses:
    if not is_one_learner(data):
        responses = as_responses(data, Purpose(full_marks=full_marks))
        check_full_marks(responses, full_marks)
        return responses
    is_by_item = hasattr(data, "keys")
    cells = dict(data).values() if is_by_item else data
    if any(np.ndim(cell) or hasattr(cell, "keys") for cell in cells):
        raise InputError("One learner needs one answer for each item. For several, pass a frame.")
    if not is_by_item:
        return as_responses(np.asanyarray(data)[None])
    answers = dict(data)
    if skip_unknown:
        known = set(map(str, items))
        answers = {item: answer for item, answer in answers.items() if str(item) in known}
    row = np.full((1, len(items)), None)
    row[0, positions_of(answers.keys(), items)] = list(answers.values())
    return Responses(row, items)


def check_full_marks(responses: Responses, of_model: Mapping[str, float]) -> None:
    """Refuse marks that were judged otherwise than the model's, unless their table says so."""
    read_as = responses.full_marks
    for item, marks in of_model.items():
        if item in responses.presumed_items and read_as.get(item, 1) != marks:
            remedy = "read them with full_marks=model.full_marks"
            if on_command_line.get():
                remedy = f"leave out {option('full_marks')}"
            if item in read_as:
                other = f"If its worth has changed, refit the model with {option('start')}."
            else:
                other = f"If 1 is a right answer, read them with {option('right', 1)}."
            raise InputError(
                f"The model has full marks of {marks:g} for {quoted(item)}, but the answers were "
                f"read with {read_as.get(item, 1):g}. If they are marks like the model's, "
                f"{remedy}. {other}"
            )
