"""0/1 matrices whose columns are items, as users hand them in."""

from typing import Any

import numpy as np

from itajax.data.cells import RIGHT, column_place
from itajax.data.codebooks import Codebook
from itajax.data.items import Items, has_names, item_names, match, positions_of
from itajax.data.responses import is_frame
from itajax.data.schema.names import pair_columns
from itajax.data.sources import two_dimensional
from itajax.display import listing, quoted
from itajax.errors import InputError


def boolean_matrix(matrix: Any, items: Any, what: str, rows: str) -> tuple[np.ndarray, Items]:
    """Check and copy an array or a frame, and name its columns."""
    if is_frame(matrix) and items is None:
        items = getattr(matrix, "column_names", None) or list(matrix.columns)
    elif items is None and isinstance(getattr(matrix, "items", None), tuple):
        items = matrix.items  # A relation
    values = two_dimensional(matrix, what, rows)
    if not values.shape[1]:
        raise InputError(f"{what} must have at least one item.")
    names = item_names(items, values.shape[1])
    codes, highest = Codebook().of_array(values)
    if highest > RIGHT:
        row, column = np.argwhere(codes > RIGHT)[0]
        raise InputError(
            f"{what} must hold only 0 and 1, but {column_place(f'row {row}', names[column])} "
            f"holds {quoted(values[row, column])}."
        )
    return np.array(codes, bool, order="C"), names


def square_matrix(matrix: Any, items: Any) -> tuple[np.ndarray, Items]:
    """Check the matrix of a relation. A pandas frame's labelled rows are put in column order."""
    values, names = boolean_matrix(matrix, items, "A relation", "a row for each prerequisite")
    if len(values) != len(names):
        raise InputError(f"A relation must be square, but its shape is {values.shape}.")
    if is_frame(matrix) and hasattr(matrix, "index"):
        rows, columns = (item_names(axis, len(names)) for axis in (matrix.index, matrix.columns))
        if has_names(rows) or rows != tuple(range(len(rows))):
            values = values[match(columns, rows, "the relation's columns", "its rows")]
    return values, names


def pair_list(pairs: Any) -> list[Any]:
    """Take pairs from a list, an array or a frame of two columns."""
    if is_frame(pairs):
        header = list(map(str, getattr(pairs, "column_names", None) or pairs.columns))
        columns = pair_columns(header)
        if columns is None and header != ["0", "1"]:
            raise InputError(
                f"The names {listing(map(quoted, header))} do not say which column holds the "
                'prerequisites. Name the two columns of the pairs "prerequisite" and "item".'
            )
        pairs = np.asarray(pairs, object)[:, columns or slice(None)]
    found = list(pairs)
    if any(np.array(pair, object).shape != (2,) for pair in found):
        raise InputError("Each pair must be a (prerequisite, item) tuple.")
    return found


def pair_matrix(pairs: list[Any], names: Items, noun: str = "item") -> np.ndarray:
    found = np.zeros((len(names),) * 2, bool)
    ends = positions_of([end for pair in pairs for end in pair], names, noun)
    found[ends[::2], ends[1::2]] = True
    return found


def compose(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The Boolean matrix product, through BLAS."""
    return left.astype(np.float32) @ right.astype(np.float32) > 0


def digit_rows(values: np.ndarray, zero: str = "0") -> list[str]:
    """Write each row of flags or small numbers as a text, with a character for each."""
    digits = np.ascontiguousarray(values, np.uint8) + np.uint8(ord(zero))
    return digits.view(f"S{values.shape[1]}")[:, 0].astype(str).tolist()


def frozen(array: np.ndarray) -> np.ndarray:
    array.setflags(write=False)
    return array
