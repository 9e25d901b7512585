"""The cells of Arrow columns as codes, read straight from their buffers."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa

from itajax.data.cells import INVALID, MISSING, Codebook

_VALIDITY, _VALUES, _CHARACTERS = range(3)


def table_codes(table: pa.RecordBatch, codebooks: Sequence[Codebook]) -> tuple[np.ndarray, int]:
    """Give the codes of all columns, and the highest of them."""
    kind, *other_kinds = set(table.schema.types)
    has_nulls = any(column.null_count for column in table.columns)
    is_alike = not other_kinds and all(book.is_plain for book in codebooks)
    if _is_number(kind) and table.num_rows and is_alike and not has_nulls:
        return codebooks[0].of_array(table.to_tensor(row_major=False).to_numpy())
    codes = np.empty(table.shape, np.uint8, order="F")
    for index, column in enumerate(table.columns):
        codes[:, index] = column_codes(column, codebooks[index])
    return codes, int(codes.max(initial=0))


def column_codes(column: pa.Array, codebook: Codebook) -> np.ndarray:
    if column.null_count == len(column):
        return np.full(len(column), MISSING, np.uint8)
    if pa.types.is_boolean(column.type) and codebook.is_plain:
        codes = _bits(column, _VALUES)
    elif _is_number(column.type):
        codes = codebook.of_array(_numbers(column))[0]
    elif codebook.is_plain and (digits := _plain_digits(column)) is not None:
        codes = digits
    elif pa.types.is_nested(column.type) or isinstance(column.type, pa.BaseExtensionType):
        codes = np.full(len(column), INVALID, np.uint8)
    else:
        column = (as_text(column) if _is_unusual(column.type) else column).dictionary_encode()
        book = [codebook.of_text(str(value)) for value in column.dictionary.to_pylist()]
        codes = np.array(book, np.uint8).take(_numbers(column.indices), mode="clip")
    if column.null_count:
        present = _bits(column, _VALIDITY)
        codes = codes * present + (present ^ 1) * np.uint8(MISSING)
    return codes


def _is_unusual(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    is_other_text = pa.types.is_string_view(kind) or "binary" in str(kind)
    return is_other_text or pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType)


def as_text(column: pa.Array) -> pa.Array:
    """Give the cells as trimmed text, with "" for nulls."""
    import pyarrow.compute as pc

    if pa.types.is_dictionary(column.type):
        return as_text(column.dictionary).take(column.indices).fill_null("")
    if not isinstance(column.type, pa.BaseExtensionType):
        with suppress(pa.ArrowException):
            texts = pc.utf8_trim_whitespace(column.cast(pa.string()))
            return texts.fill_null("") if texts.null_count else texts  # Filling loads pandas.
    cells = (
        "" if x is None else x.hex() if isinstance(x, bytes) else str(x) for x in column.to_pylist()
    )
    return pa.array(cells, pa.string())


def as_ids(column: pa.Array) -> pa.Array:
    """Keep numbers and plain text. Other types would not survive joining and writing."""
    return (
        as_text(column)
        if _is_unusual(column.type) or pa.types.is_dictionary(column.type)
        else column
    )


def rows_named(batch: pa.RecordBatch, labels: Sequence[object]) -> np.ndarray:
    """Flag the rows that have one of these labels in their first two columns."""
    found = np.zeros(len(batch), bool)
    for column in batch.columns[:2] if labels else ():
        found |= np.isin(np.asarray(as_text(column)), list(map(str, labels)))
    return found


def sort_keys(column: pa.Array) -> np.ndarray | None:
    """Give numbers in the order of a column of numbers or of times, if every cell is one."""
    if column.null_count:
        return None
    if _is_number(column.type):
        return _numbers(column)
    for kind in (pa.int64(), pa.float64(), pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowException):
            keys = as_text(column).cast(kind)
            return _numbers(keys if _is_number(kind) else keys.cast(pa.int64()))
    return None


def numbers_if_possible(column: pa.Array) -> np.ndarray:
    with suppress(pa.ArrowException):
        if len(column) and not column.null_count:
            return _numbers(column.cast(pa.float64()))
    return np.array(["" if cell is None else str(cell) for cell in column.to_pylist()], object)


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind)


def _numbers(column: pa.Array) -> np.ndarray:
    """The values, with anything under the nulls. `to_numpy` would widen them and load pandas."""
    letter = "f" if pa.types.is_floating(column.type) else str(column.type)[0]
    width = column.type.byte_width
    values = column.buffers()[_VALUES]
    return np.frombuffer(values, f"{letter}{width}", len(column), column.offset * width)


def _bits(column: pa.Array, buffer: int) -> np.ndarray:
    skipped_bytes, start = divmod(column.offset, 8)
    packed = np.frombuffer(column.buffers()[buffer], np.uint8, offset=skipped_bytes)
    return np.unpackbits(packed, count=start + len(column), bitorder="little")[start:]


def _plain_digits(column: pa.Array) -> np.ndarray | None:
    """The codes of a text column whose cells are all "0", "1" or empty, as most are."""
    if not pa.types.is_string(column.type):
        return None
    buffers = column.buffers()
    ends = np.frombuffer(buffers[_VALUES], np.int32, len(column) + 1, 4 * column.offset)
    lengths = ends[1:] - ends[:-1]
    if lengths.max() != 1:
        return None
    digits = np.frombuffer(buffers[_CHARACTERS], np.uint8)[ends[0] : ends[-1]] - np.uint8(ord("0"))
    if digits.max() > 1:
        return None
    if len(digits) == len(column):
        return digits
    codes = np.full(len(column), MISSING, np.uint8)
    codes[np.flatnonzero(lengths > 0)] = digits
    return codes


def one_batch(table: pa.Table) -> pa.RecordBatch:
    batches = table.combine_chunks().to_batches()
    return batches[0] if batches else pa.RecordBatch.from_pylist([], schema=table.schema)
