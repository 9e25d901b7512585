"""JSON Lines: an object in each line, whose fields are the columns."""

import json
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from itajax.data.tabular import InMemory, Tabular
from itajax.errors import InputError
from itajax.files.failures import reading

_LARGEST_EXACT = 2**53  # Of the whole numbers in a float64

Field = tuple[str, ...]  # Its name, after that of the object in which it is nested


def json_lines(path: Path) -> Tabular:
    """The fields of a nested object become columns of their own."""
    with reading(path):
        columns = _typed_columns(path) or _text_columns(path)
    names = [field[-1] for field in columns]
    if len(set(names)) < len(names):
        names = list(map(".".join, columns))
    return InMemory(pa.table(list(columns.values()), names), str(path))


def _typed_columns(path: Path) -> dict[Field, pa.ChunkedArray] | None:
    """Arrow is many times as fast, but refuses fields of mixed types and rounds long numbers."""
    with suppress(pa.ArrowInvalid):
        nested = pyarrow.json.read_json(path)
        fields: list[Field] = []
        for outer in nested.schema:
            is_nested = pa.types.is_struct(outer.type)
            fields += [(outer.name, x.name) for x in outer.type] if is_nested else [(outer.name,)]
        columns = nested.flatten().columns
        if not any(map(_is_rounded, columns)):
            return dict(zip(fields, columns, strict=True))
    return None


def _is_rounded(column: pa.ChunkedArray) -> bool:
    is_float = pa.types.is_floating(column.type)
    return is_float and (pc.max(pc.abs(column)).as_py() or 0) >= _LARGEST_EXACT


def _text_columns(path: Path) -> dict[Field, pa.Array]:
    """Keep every value as it is written, as a cell of a CSV file would be."""
    decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str).decode
    with pa.input_stream(path) as stream:
        lines = stream.read().splitlines()
    rows = []
    for number, line in enumerate(lines, 1):
        try:
            record = decode(line.decode("utf-8-sig")) if line.strip() else None
        except ValueError, RecursionError:
            record = ()
        if isinstance(record, dict):
            rows.append(_cells(record))
        elif record is not None:
            raise InputError(f"{path}, line {number}: this is not one JSON object in UTF-8.")
    if not rows:
        raise InputError(f"{path} is empty.")
    fields = dict.fromkeys(field for row in rows for field in row)
    return {field: pa.array([row.get(field) for row in rows], pa.string()) for field in fields}


def _cells(record: dict[str, object]) -> dict[Field, str]:
    values: dict[Field, object] = {}
    for name, value in record.items():
        if isinstance(value, dict):
            values |= {(name, inner): own for inner, own in value.items()}
        else:
            values[name,] = value
    return {field: str(value) for field, value in values.items() if value is not None}
