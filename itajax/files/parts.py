"""A folder of Parquet parts, read as one table: a share to each process."""

from collections.abc import Iterator
from copy import copy
from functools import partial
from pathlib import Path

import pyarrow as pa

from itajax.errors import InputError
from itajax.files.chunks import Chunk, TableFile
from itajax.files.parquet import ParquetFile
from itajax.runtime import hosts, progress


def parts_in(folder: Path) -> list[Path]:
    """List the parts by name. Spark and Dask mark what is not a part with "_" or "."."""
    parts = sorted(
        p
        for p in folder.rglob("*.parquet")
        if p.is_file() and not any(n.startswith(("_", ".")) for n in p.relative_to(folder).parts)
    )
    if not parts:
        raise InputError(f"The folder {folder} holds no .parquet files.")
    return parts


class PartsFolder(TableFile):
    """All processes judge the columns by the first part that has rows, so that they agree."""

    def __init__(self, path: Path) -> None:
        self.path, parts = path, parts_in(path)
        self.is_shared = hosts.is_one_of_several()
        self._own = parts[hosts.own_share()]
        for part in parts:
            self._head, self._first = ParquetFile(part).head(), part
            if self._head.num_rows:
                break

    def only(self, part: Path) -> "PartsFolder":
        """Give one part, with the columns judged as for the whole folder."""
        one = copy(self)
        one._own, one.is_shared = [part], False
        return one

    def head(self) -> pa.RecordBatch:
        return self._head

    def chunks(self) -> Iterator[Chunk]:
        if not any(ParquetFile(part).head().num_rows for part in self._own):
            # Even no rows tell the type of the IDs.
            yield partial(self.numbered, self._head.slice(0, 0), 0)
        for done, part in enumerate(self._own):
            chunks = ParquetFile(part).chunks()
            while True:
                with progress.muted():
                    chunk = next(chunks, None)
                if chunk is None:
                    break
                yield self._aligned(chunk, part)
            progress.report("Reading", (done + 1) / len(self._own))

    def _aligned(self, chunk: Chunk, part: Path) -> Chunk:
        table, locate = chunk()
        names = self._head.schema.names
        if table.schema.names != names:
            if sorted(table.schema.names) != sorted(names):
                raise InputError(f"{part} has other columns than {self._first}.")
            table = table.select(names)
        return lambda: (table, locate)
