"""The files of SPSS, Stata and SAS, with what they declare about their values."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from itajax.data.cells import MISSING
from itajax.data.codebooks import Codebook
from itajax.data.options import Options
from itajax.data.schema import names
from itajax.data.tabular import HEAD_ROWS, Chunk, Tabular
from itajax.display import listing, printable, quoted
from itajax.errors import InputError, option
from itajax.runtime.shapes import batch_rows

if TYPE_CHECKING:
    import pandas as pd

READERS = {".sav": "read_sav", ".zsav": "read_sav", ".por": "read_por"}
READERS |= {".dta": "read_dta", ".sas7bdat": "read_sas7bdat", ".xpt": "read_xport"}


class StatisticsFile(Tabular):
    """Labels and declared missing values count, unless the options name those values."""

    def __init__(self, path: Path, encoding: str | None, options: Options) -> None:
        self.path = path
        self.origin = str(path)
        self._encoding = encoding
        self._named = Codebook(options.missing, options.right, options.wrong)
        about = self._read(metadataonly=True)[1]
        self._missing_ranges = about.missing_ranges
        # Marks and chosen options are the stored numbers, whatever their labels.
        labels = {} if options.are_marks or options.key else about.variable_value_labels
        by_column = {column: self._recoding(own) for column, own in labels.items()}
        self._recodings = {column: own for column, own in by_column.items() if own}
        self.unclear_labels = {
            column: words
            for column, own in labels.items()
            if column not in self._recodings and (words := _unclear(own))
        }
        if self._recodings:
            self.notes = (f"Read by the labels of their values: {listing(self._recodings)}.",)

    def _read(self, **options: object) -> tuple[pd.DataFrame, Any]:
        import pyreadstat

        reader = READERS[self.path.suffix.lower()]
        if reader == "read_sav":
            options["user_missing"] = True
        if reader != "read_por":  # That format has one character set.
            options["encoding"] = self._encoding
        try:
            return getattr(pyreadstat, reader)(self.path, **options)
        except UnicodeError:
            raise InputError(
                f"Cannot read {self.path}: its text is in another encoding. Name that, as in "
                f"{option('encoding', 'cp1252')}."
            ) from None
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
            raise InputError(f"Cannot read {self.path}: {printable(error)}.") from None

    def _recoding(self, labels: Mapping[object, str]) -> dict[object, str]:
        """Give the cell that each value is read as, where the labels say right and wrong."""
        named = self._named.named
        answers = {x: cell for x, label in labels.items() if (cell := _answer(label))}
        if any(named(str(value)) not in (None, MISSING) for value in answers):
            return {}
        recoding = {x: label for x, label in labels.items() if named(label) is not None}
        # "Yes" and "true" may answer anything, unlike "correct".
        says_credit = any(names.means_credit(_bare(label)) for label in labels.values())
        if says_credit and any(value != int(cell) for value, cell in answers.items()):
            recoding = dict(labels) | answers | recoding
        return {value: cell for value, cell in recoding.items() if named(str(value)) is None}

    def _batch(self, start: int, n_rows: int) -> pa.RecordBatch:
        frame = self._read(row_offset=start, row_limit=n_rows)[0]
        for name, ranges in self._missing_ranges.items():
            values = frame[name].dropna().unique()
            declared = [x for x in values if any(own["lo"] <= x <= own["hi"] for own in ranges)]
            unnamed = [value for value in declared if not self._is_named(name, value)]
            frame[name] = frame[name].mask(frame[name].isin(unnamed))
        # These packages store whole numbers, such as IDs, as floats.
        frame = frame.convert_dtypes()
        for name, recoding in self._recodings.items():
            cells = {x: recoding.get(x, str(x)) for x in frame[name].dropna().unique()}
            frame[name] = frame[name].map(cells).astype("string")
        return pa.RecordBatch.from_pandas(frame, preserve_index=False)

    def _is_named(self, column: str, value: object) -> bool:
        cell = self._recodings.get(column, {}).get(value, str(value))
        return self._named.named(cell) is not None

    def head(self) -> pa.RecordBatch:
        return self._batch(0, HEAD_ROWS)

    def chunks(self) -> Iterator[Chunk]:
        start, size = 0, batch_rows(self.head().num_columns)
        while (batch := self._batch(start, size)).num_rows:
            yield partial(self.numbered, batch, start)
            start += batch.num_rows
            if batch.num_rows < size:
                break


def _bare(label: str) -> str:
    """Take "correct" from "1 = Correct answer"."""
    return " ".join(
        x for x in names.words(label) if x.isalpha() and x not in ("answer", "response")
    )


def _answer(label: str) -> str | None:
    words = _bare(label)
    if names.means_right(words) or words == "true":
        return "1"
    return "0" if names.means_wrong(words) or words == "false" else None


def _unclear(labels: Mapping[object, str]) -> str:
    """Describe the labels of 0 and 1, unless they agree with wrong and right."""
    own = {value: labels[value] for value in (0, 1) if value in labels and _bare(labels[value])}
    meant = {value: int(cell) for value, label in own.items() if (cell := _answer(label))}
    if meant and all(value == cell for value, cell in meant.items()):
        return ""
    return " and ".join(f"{value} is labelled {quoted(label)}" for value, label in own.items())
