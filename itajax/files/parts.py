"""A folder of Parquet parts, read as one table: a share to each process."""

import re
import sys
from collections.abc import Iterable, Iterator
from copy import copy
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from itajax.data.arrow import as_text, one_batch
from itajax.data.tabular import HEAD_ROWS, Chunk, Tabular
from itajax.errors import InputError
from itajax.files.failures import reading
from itajax.files.parquet import INDEX, ParquetFile
from itajax.output import is_parquet_part
from itajax.runtime import progress

# These keep files that are no longer part of the table.
_VERSIONED = {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}
_PARTS_IN_HEAD = 8


def parts_in(folder: Path) -> list[Path]:
    """List the parts in natural order, in which 2 comes before 10."""
    import pyarrow.dataset

    for mark, kind in _VERSIONED.items():
        if any(folder.glob(mark)):
            raise InputError(
                f"The folder {folder} is a {kind} table, whose files may include removed rows. "
                "Export its current version as Parquet."
            )

    def natural(path: Path) -> list:
        return [int(x) if k % 2 else x for k, x in enumerate(re.split(r"(\d+)", str(path)))]

    with reading(folder):
        found = pyarrow.dataset.dataset(folder.absolute(), pa.schema([])).files
        paths = (folder / Path(name).relative_to(folder.absolute()) for name in found)
        parts = sorted(filter(is_parquet_part, paths), key=natural)
    if not parts:
        raise InputError(f"The folder {folder} holds no Parquet files.")
    return parts


class PartsFolder(Tabular):
    """All processes judge the columns by the same first rows, so that they agree."""

    def __init__(self, path: Path) -> None:
        self.origin, self._path, self.parts = str(path), path, parts_in(path)
        self.own = self.parts
        if "jax" in sys.modules:  # Without it there is no job to be part of.
            from itajax.runtime import hosts

            self.own, self.is_shared = self.parts[hosts.own_share()], hosts.is_one_of_several()
        self.labels = tuple(self._partition(self.parts[0]))
        heads: dict[Path, pa.RecordBatch] = {}
        for part in self.parts:
            heads[part] = ParquetFile(part).head()
            # One partition may show a single item, or a single respondent.
            if sum(map(bool, heads.values())) >= (_PARTS_IN_HEAD if self.labels else 1):
                break
        heads = {part: head for part, head in heads.items() if len(head)} or heads
        self._first, first = next(iter(heads.items()))
        self._names = [
            *first.schema.names,
            *(k for k in self.labels if k not in first.schema.names),
        ]
        if INDEX in self._names and not ParquetFile(self._first).stores(INDEX):
            self._names.remove(INDEX)
        some = [
            self._aligned(head[: HEAD_ROWS // len(heads)], part) for part, head in heads.items()
        ]
        self._places = [
            (part, row) for part, head in zip(heads, some, strict=True) for row in range(len(head))
        ]
        if any(head.schema != some[0].schema for head in some):
            some = [pa.record_batch(list(map(as_text, head.columns)), self._names) for head in some]
        self._head = one_batch(pa.Table.from_batches(some))

    def only(self, part: Path) -> "PartsFolder":
        """Give one part, with the columns judged as for the whole folder."""
        one = copy(self)
        one.own, one.is_shared = [part], False
        return one

    def head(self) -> pa.RecordBatch:
        return self._head

    def locate(self, row: int) -> str:
        part, own_row = self._places[row]
        return f"{part}, row {own_row + 1}"

    def chunks(self) -> Iterator[Chunk]:
        if not any(ParquetFile(part).head().num_rows for part in self.own):
            # Even no rows tell the type of the IDs.
            yield partial(self.numbered, self._head.slice(0, 0), 0)
        yield from self._chunks_of(self.own)

    def all_chunks(self) -> Iterator[Chunk]:
        return self._chunks_of(self.parts)

    def _chunks_of(self, parts: list[Path]) -> Iterator[Chunk]:
        for done, part in enumerate(parts):
            for batch, locate in (chunk() for chunk in _muted(ParquetFile(part).chunks())):
                yield partial(tuple, (self._aligned(batch, part), locate))  # type: ignore[misc]
            progress.report("Reading", (done + 1) / len(parts))

    def _partition(self, part: Path) -> dict[str, str]:
        folders = (name.partition("=") for name in part.parent.relative_to(self._path).parts)
        found = {unquote(name): unquote(value) for name, sign, value in folders if sign}
        return {
            name: value.replace("__HIVE_DEFAULT_PARTITION__", "") for name, value in found.items()
        }

    def _aligned(self, batch: pa.RecordBatch, part: Path) -> pa.RecordBatch:
        for name, value in self._partition(part).items():
            if name not in batch.schema.names:
                batch = batch.append_column(name, pa.repeat(value, len(batch)))
        # pandas leaves out an index that counts from 0.
        if INDEX in self._names and INDEX not in batch.schema.names:
            batch = batch.append_column(INDEX, pa.array(range(len(batch)), pa.int64()))
        if set(batch.schema.names) - {INDEX} != set(self._names) - {INDEX}:
            raise InputError(f"{part} has other columns than {self._first}.")
        return batch if batch.schema.names == self._names else batch.select(self._names)


def _muted(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    chunks = iter(chunks)
    while True:
        with progress.muted():
            chunk = next(chunks, None)
        if chunk is None:
            return
        yield chunk
