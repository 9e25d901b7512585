"""The message for cells that are no answers."""

import numpy as np
import pyarrow as pa

from itajax.data import cells
from itajax.data.cells import Locate
from itajax.data.roles import TOTAL_NAME
from itajax.errors import InputError, option


def invalid_cells(
    items: pa.RecordBatch, codes: np.ndarray, ids: pa.Array | None, locate: Locate
) -> InputError:
    """Name the first fault, and the options that would settle all of this batch's."""
    row, item = cells.first_invalid(codes)
    if ids is not None and TOTAL_NAME.fullmatch(str(ids[row].as_py()).strip()):
        advice = "This looks like a row of totals: delete it."
    else:
        advice = _options(*_survey(items, codes))
    place = cells.column_place(locate(row), items.schema.names[item])
    return cells.invalid_answer(place, items.column(item)[row].as_py(), advice)


def _survey(items: pa.RecordBatch, codes: np.ndarray) -> tuple[list[str], list[object]]:
    """Give the columns that seem to be no items, and the strange values in the others."""
    strangers, values = [], []
    for index in np.flatnonzero(codes.max(axis=0) == cells.INVALID).tolist():
        name, is_invalid = items.schema.names[index], codes[:, index] == cells.INVALID
        sample = items.column(index).filter(is_invalid)[:999].to_pylist()
        found = [cell if isinstance(cell, int | float) else str(cell).strip() for cell in sample]
        is_common = is_invalid.sum() > max(1, 0.4 * len(codes))
        is_unlike_codes = cells.WRONG not in codes[:, index] or len(set(found)) > 3
        if TOTAL_NAME.fullmatch(name) or (is_common and is_unlike_codes):
            strangers.append(name)
        else:
            values += found
    return strangers, list(dict.fromkeys(values))


def _options(strangers: list[str], values: list[object]) -> str:
    advice = []
    if strangers:
        advice.append(
            f"For columns that are no items, pass {option('ignore', strangers[:12])} (or, for "
            f"instance, {option('ids', strangers[0])} or {option('weights', strangers[0])})."
        )
    if len(values) > 1 or (strangers and values):
        advice.append(f"For values that stand for no answer, pass {option('missing', values[:6])}.")
    return " ".join(advice)
