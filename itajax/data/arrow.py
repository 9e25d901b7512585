"""The cells of Arrow columns as codes, read straight from their buffers."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa

from itajax.data.cells import INVALID, MISSING
from itajax.data.codebooks import OUT_OF, Codebook
from itajax.errors import InputError, option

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
        return np.full(len(column), codebook.of_text(""), np.uint8)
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
        codes = codes * present + (present ^ 1) * np.uint8(codebook.of_text(""))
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


def is_among(column: pa.Array, texts: Sequence[str]) -> np.ndarray:
    import pyarrow.compute as pc

    return np.asarray(pc.is_in(as_text(column), pa.array(texts, pa.string())))


def overridden(column: pa.Array, correction: pa.Array, codebook: Codebook) -> pa.Array:
    """Put each cell of `correction` in the place of the column's, unless it is missing."""
    import pyarrow.compute as pc

    texts = as_text(correction)
    is_blank = (column_codes(texts, codebook) == MISSING) | is_among(texts, [""])
    return pc.if_else(is_blank, as_text(column), texts)


def out_of(marks: pa.Array, full_marks: pa.Array) -> pa.Array:
    """Let each cell state its own full marks."""
    import pyarrow.compute as pc

    texts = as_text(marks)
    joined = pc.binary_join_element_wise(texts, as_text(full_marks), OUT_OF)
    return pc.if_else(pc.equal(texts, ""), texts, joined)


def sort_keys(column: pa.Array, time_formats: Sequence[str] = ()) -> np.ndarray | None:
    """Give numbers in the order of a column of numbers or of times, if every cell is one."""
    if column.null_count:
        return None
    if time_formats:
        encoded = as_text(column).dictionary_encode()
        times = times_in(encoded.dictionary.to_pylist(), time_formats)
        if not np.isnat(times).any():
            return times.view(np.int64)[_numbers(encoded.indices)]
    if _is_number(column.type):
        return None if np.isnan(keys := _numbers(column)).any() else keys
    texts = as_text(column)
    for kind in (pa.int64(), pa.float64(), pa.timestamp("ns"), pa.timestamp("ns", "UTC")):
        with suppress(pa.ArrowException):
            cast = texts.cast(kind)
            return sort_keys(cast if _is_number(kind) else cast.cast(pa.int64()))
    return None


def times_in(texts: Sequence[str], formats: Sequence[str]) -> np.ndarray:
    """Read each text by the first format that suits it. Give NaT where none does."""
    import pandas as pd

    times = np.full(len(texts), np.datetime64("NaT", "ns"))
    for form in formats:
        try:
            read = pd.to_datetime(list(texts), format=form, errors="coerce", utc=True)
        except ValueError as error:
            raise InputError(f"{option('time_format', form)} cannot be used: {error}.") from None
        times = np.where(np.isnat(times), read.tz_localize(None).to_numpy("M8[ns]"), times)
    return times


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


def without_run_ends(table: pa.Table) -> pa.Table:
    """Spell out the columns that store only where each run of equal values ends."""
    for index, field in enumerate(table.schema):
        if pa.types.is_run_end_encoded(field.type):
            import pyarrow.compute as pc

            table = table.set_column(index, field.name, pc.run_end_decode(table.column(index)))
    return table
