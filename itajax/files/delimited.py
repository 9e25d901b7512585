"""CSV files, cut at line ends into chunks that are parsed side by side, every cell as text."""

import csv
import io
import re
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from itajax.data.arrow import one_batch
from itajax.data.cells import INVALID, MISSING, Codebook, Locate
from itajax.display import counted, quoted
from itajax.errors import InputError
from itajax.files.chunks import Chunk, reading
from itajax.output import unquote_formula
from itajax.runtime import progress
from itajax.runtime.shapes import batch_rows

_DELIMITERS = ",;\t|"
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_HEAD_BYTES = 2**20
_LONGEST_LINE = 2**28


class DelimitedFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        with closing(self._pieces(_HEAD_BYTES)) as pieces:
            start = next(pieces, b"")
        self._delimiter = _delimiter(self._text(start, 1))
        self._header_lines, header = next(self._records(start, 1), (0, []))
        self.names = [unquote_formula(name.strip()) for name in header]
        self._check_header()
        self._header_bytes = sum(map(len, start.splitlines(True)[: self._header_lines]))
        self._first = start[self._header_bytes :]

    def _check_header(self) -> None:
        if not self.names:
            raise InputError(f"{self._path} is empty.")
        rest = self.names[1:] or self.names
        codes = [Codebook().of_text(name) for name in self.names]
        numbered = {"0", "1", "2"} <= set(self.names) and len(set(self.names)) == len(self.names)
        has_answers = sum(code < MISSING for code in codes) > 1 and not numbered
        if has_answers or (any(rest) and INVALID not in codes[-len(rest) :]):
            raise InputError(
                f"{self._path}, line {self._header_lines}: this looks like a row of 0 and 1, but "
                "the first line must name the items."
            )

    def head(self) -> pa.RecordBatch:
        return self._parse(self._first, self._header_lines + 1)[0]

    def chunks(self) -> Iterator[Chunk]:
        line, skip = 1 + self._header_lines, self._header_bytes
        bytes_per_row = max(2 * len(self.names), len(self._first) / (1 + _n_lines(self._first)))
        size = int(min(bytes_per_row, 4 * len(self.names)) * batch_rows(len(self.names)) * 0.95)
        for piece in self._pieces(max(size, _HEAD_BYTES), report=True):
            if rows := piece[skip:]:
                yield partial(self._parse, rows, line)
            line, skip = line + _n_lines(rows), 0

    def _pieces(self, size: int, report: bool = False) -> Generator[bytes, None, None]:
        """Cut the file into pieces of whole rows."""
        compression = _COMPRESSIONS.get(self._path.suffix.lower())
        with reading(self._path), pa.OSFile(str(self._path)) as raw:
            stream = pa.CompressedInputStream(raw, compression) if compression else raw
            piece = stream.read(size)
            while more := stream.read(size):
                if end := _last_row_end(piece):
                    yield piece[:end]
                elif len(piece) > _LONGEST_LINE:
                    raise InputError(f"{self._path} has a row without an end. Is a quote open?")
                piece = piece[end:] + more
                if report:
                    progress.report("Reading", raw.tell() / raw.size())
            yield piece
            if report:
                progress.report("Reading", 1)

    def _parse(self, rows: bytes, first_line: int) -> tuple[pa.RecordBatch, Locate]:
        def locate(row: int) -> str:
            line, _ = next(islice(self._records(rows, first_line), row, None))
            return f"{self._path}, line {line}"

        has_quotes = b'"' in rows
        numbers = [str(index) for index in range(len(self.names))]
        try:
            table = pa.csv.read_csv(
                pa.py_buffer(rows or b"\n"),
                pa.csv.ReadOptions(use_threads=False, block_size=2**20, column_names=numbers),
                pa.csv.ParseOptions(
                    delimiter=self._delimiter,
                    newlines_in_values=has_quotes,
                    invalid_row_handler=lambda row: "error" if row.text.strip() else "skip",
                ),
                pa.csv.ConvertOptions(
                    column_types=dict.fromkeys(numbers, pa.string()), check_utf8=not rows.isascii()
                ),
            )
        except pa.ArrowInvalid as error:
            self._check_rows(rows, first_line)
            raise InputError(f"Cannot read {self._path}: {quoted(error, 200)}.") from None
        # Arrow takes the rows after a stray quote into its cell.
        if has_quotes and table.num_rows < _n_lines(rows.rstrip()) + 1:
            self._check_rows(rows, first_line)
        return one_batch(table.rename_columns(self.names)), locate

    def _check_rows(self, rows: bytes, first_line: int) -> None:
        for line, record in self._records(rows, first_line):
            if len(record) != len(self.names):
                raise InputError(
                    f"{self._path}, line {line}: found {counted(len(record), 'field')}, but the "
                    f"header in line {self._header_lines} has {len(self.names):,}."
                )

    def _records(self, rows: bytes, first_line: int) -> Iterator[tuple[int, list[str]]]:
        """Parse slowly, to learn in which line each row ends."""
        text = io.StringIO(self._text(rows, first_line), newline="")
        reader = csv.reader(text, delimiter=self._delimiter, strict=True)
        line = first_line - 1
        try:
            for record in reader:
                line = first_line - 1 + reader.line_num
                if len(record) > 1 or "".join(record).strip():
                    yield line, record
        except csv.Error:
            raise InputError(
                f"{self._path}, line {line + 1}: a quote is not closed, or text follows it."
            ) from None

    def _text(self, rows: bytes, first_line: int) -> str:
        try:
            return rows.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise InputError(
                f"{self._path}, line {first_line + _n_lines(rows[: error.start])}: this is not "
                'UTF-8 text. Save the table as "CSV UTF-8" or as Parquet.'
            ) from None


def _delimiter(text: str) -> str:
    """The separator that splits the first two lines most often, outside quotes."""
    lines = [*filter(None, re.sub(r'"[^"]*"', "x", text[: 2**18]).splitlines())][:2]
    counts = {mark: [line.count(mark) for line in lines] or [0] for mark in _DELIMITERS}
    return max(counts, key=lambda mark: (min(counts[mark]), counts[mark][0]))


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
