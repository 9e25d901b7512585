"""CSV files, cut at line ends into chunks that are parsed side by side, every cell as text."""

import codecs
import csv
import io
import json
import re
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv

from itajax.data.arrow import one_batch
from itajax.data.cells import Locate
from itajax.data.schema.header import header_of
from itajax.data.tabular import Chunk, Tabular
from itajax.display import counted, quoted
from itajax.errors import InputError, option
from itajax.files.failures import reading
from itajax.files.kst import Stated, field_format
from itajax.runtime import progress
from itajax.runtime.shapes import batch_rows

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_BLANK = " \t,;|"
_HEAD_BYTES = 2**20
_LONGEST_LINE = 2**28


class DelimitedFile(Tabular):
    def __init__(
        self,
        path: Path,
        encoding: str | None,
        header: bool | int | None,
        content: bytes | None = None,
    ) -> None:
        self.path, self._content, self._encoding = path, content, "utf_8"
        self._encoding = _checked(encoding) if encoding else self._guess_encoding()
        with closing(self._pieces(_HEAD_BYTES)) as pieces:
            start = next(pieces, b"")
        text = self._text(start, 1)
        self.stated: Stated | None
        found, self.stated = field_format(text) or (
            header_of(text, header, None if content is None else ","),
            None,
        )
        self.origin, self.has_header = str(path), found.is_present
        self.full_marks = found.full_marks
        self.notes = (found.note,) if found.note else ()
        if self._encoding == "cp1252" and not encoding:
            self.notes += (
                "The text was taken as Western European; if names look wrong, pass "
                f"{option('encoding', 'cp1250')} or the like.",
            )
        self._delimiter, self._header_lines, self.names = found[:3]
        if not self.names:
            raise InputError(f"{path} is empty.")
        self._header_bytes = sum(map(len, start.splitlines(True)[: self._header_lines]))
        self._header_bytes = self._header_bytes or 3 * start.startswith(codecs.BOM_UTF8)
        self._first = start[self._header_bytes :]

    @contextmanager
    def _streams(self) -> Iterator[tuple[Any, Any]]:
        """Give the file itself, and its content in UTF-8."""
        is_text = self._content is not None
        compression = _COMPRESSIONS.get(self.path.suffix.lower())
        with (
            reading(self.path),
            pa.BufferReader(self._content) if is_text else pa.OSFile(str(self.path)) as raw,
        ):
            stream = pa.CompressedInputStream(raw, compression) if compression else raw
            if self._encoding != "utf_8":
                stream = pa.transcoding_input_stream(stream, self._encoding, "utf-8")
            try:
                yield raw, stream
            except UnicodeError:
                raise self._not_text("") from None

    def _guess_encoding(self) -> str:
        with self._streams() as (_, stream):
            start = stream.read(_HEAD_BYTES)
        # Statistical detectors misjudge tables of digits, so only what is certain counts: the marks
        # of UTF-16 and UTF-32, and whether the bytes are valid UTF-8.
        try:
            codecs.getincrementaldecoder(encoding := json.detect_encoding(start))().decode(start)
        except UnicodeError:
            return "cp1252"
        return _checked(encoding)

    def _not_text(self, place: str) -> InputError:
        return InputError(
            f"{self.path}{place}: this is not text in a known encoding. Name its encoding, as in "
            f"{option('encoding', 'cp1252')}, or save the table as UTF-8."
        )

    def head(self) -> pa.RecordBatch:
        return self._head[0]

    def locate(self, row: int) -> str:
        return self._head[1](row)

    @cached_property
    def _head(self) -> tuple[pa.RecordBatch, Locate]:
        return self._parse(self._first, self._header_lines + 1)

    def chunks(self) -> Iterator[Chunk]:
        line, skip = 1 + self._header_lines, self._header_bytes
        bytes_per_row = max(2 * len(self.names), len(self._first) / (1 + _n_lines(self._first)))
        size = int(min(bytes_per_row, 4 * len(self.names)) * batch_rows(len(self.names)) * 0.95)
        for piece in self._pieces(max(size, _HEAD_BYTES), report=True):
            if rows := piece[skip:]:
                yield partial(self._parse, rows, line)
            line, skip = line + _n_lines(rows), 0

    def ragged_rows(self) -> Iterator[list[str]]:
        """Give every line's trimmed cells, however many. It is slow, and meant for small files."""
        line = 1
        for piece in self._pieces(_HEAD_BYTES):
            lines = io.StringIO(self._text(piece, line), newline="")
            trimmed = (text.strip() + "\n" if self._delimiter == " " else text for text in lines)
            try:
                for row in csv.reader(trimmed, delimiter=self._delimiter, skipinitialspace=True):
                    yield [cell.strip() for cell in row]
            except csv.Error as error:
                raise InputError(f"Cannot read {self.path}: {error}.") from None
            line += _n_lines(piece)

    def _pieces(self, size: int, report: bool = False) -> Generator[bytes]:
        """Cut the file into pieces of whole rows."""
        with self._streams() as (raw, stream):
            piece = stream.read(size)
            while more := stream.read(size):
                if end := _last_row_end(piece):
                    yield piece[:end]
                elif len(piece) > _LONGEST_LINE:
                    raise InputError(f"{self.path} has a row without an end. Is a quote open?")
                piece = piece[end:] + more
                if report:
                    progress.report("Reading", raw.tell() / raw.size())
            yield piece
            if report:
                progress.report("Reading", 1)

    def _parse(self, rows: bytes, first_line: int) -> tuple[pa.RecordBatch, Locate]:
        def locate(row: int) -> str:
            line, _ = next(islice(self._records(rows, first_line), row, None))
            return f"{self.path}, line {line}"

        if self._delimiter == " ":
            rows = re.sub(rb'("[^"]*")|(?<![^ \r\n]) +| +(?![^\r\n])', rb"\1", rows)
        has_quotes = b'"' in rows
        numbers = [str(index) for index in range(len(self.names))]
        try:
            table = pa.csv.read_csv(
                pa.py_buffer(rows or b"\n"),
                pa.csv.ReadOptions(use_threads=False, block_size=2**20, column_names=numbers),
                pa.csv.ParseOptions(
                    delimiter=self._delimiter,
                    newlines_in_values=has_quotes,
                    invalid_row_handler=lambda row: "error" if row.text.strip(_BLANK) else "skip",
                ),
                pa.csv.ConvertOptions(
                    column_types=dict.fromkeys(numbers, pa.string()), check_utf8=not rows.isascii()
                ),
            )
        except pa.ArrowInvalid as error:
            self._check_rows(rows, first_line)
            raise InputError(f"Cannot read {self.path}: {quoted(error, 200)}.") from None
        # Arrow takes the rows after a stray quote into its cell.
        if has_quotes and table.num_rows < _n_lines(rows.rstrip()) + 1:
            self._check_rows(rows, first_line)
        return one_batch(table.rename_columns(self.names)), locate

    def _check_rows(self, rows: bytes, first_line: int) -> None:
        for line, record in self._records(rows, first_line):
            if len(record) != len(self.names):
                raise InputError(
                    f"{self.path}, line {line}: found {counted(len(record), 'field')}, but the "
                    f"table has {len(self.names):,} columns. A table needs a row for each "
                    "respondent, for each answer or for each item, and rows of one length."
                )

    def _records(self, rows: bytes, first_line: int) -> Iterator[tuple[int, list[str]]]:
        """Parse slowly, to learn in which line each row ends."""
        text = io.StringIO(self._text(rows, first_line), newline="")
        reader = csv.reader(text, delimiter=self._delimiter, strict=True)
        line = first_line - 1
        try:
            for record in reader:
                line = first_line - 1 + reader.line_num
                if len(record) == len(self.names) or "".join(record).strip():
                    yield line, record
        except csv.Error:
            raise InputError(
                f"{self.path}, line {line + 1}: a quote is not closed, or text follows it."
            ) from None

    def _text(self, rows: bytes, first_line: int) -> str:
        try:
            return rows.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise self._not_text(f", line {first_line + _n_lines(rows[: error.start])}") from None


def _checked(encoding: str) -> str:
    try:
        return codecs.lookup(encoding).name.replace("-", "_").removesuffix("_sig")
    except LookupError:
        raise InputError(f"There is no encoding named {quoted(encoding)}.") from None


def _n_lines(rows: bytes) -> int:
    return rows.count(b"\n") or rows.count(b"\r")


def _last_row_end(piece: bytes) -> int:
    """The position after the last line end that is outside quotes, or 0."""
    mark = b"\n" if b"\n" in piece else b"\r"
    end = piece.rfind(mark)
    n_quotes = piece.count(b'"', 0, end) if end > 0 and b'"' in piece else 0
    while n_quotes % 2:
        earlier = piece.rfind(mark, 0, piece.rfind(b'"', 0, end))
        n_quotes -= piece.count(b'"', earlier + 1, end)
        end = earlier
    return end + 1
