"""What the readers of table files have in common."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from itajax.data.cells import Locate
from itajax.display import printable
from itajax.errors import InputError
from itajax.files.layout import Layout

# Some rows, parsed when called, and the means to name any of them in a message.
Chunk = Callable[[], tuple[pa.RecordBatch, Locate]]


class TableFile:
    path: Path
    layout = Layout("", 0, [])  # Of a text file
    weights: str | None = None  # A column that the kind of table marks as counts
    is_shared = False  # Its chunks are one process's share

    def head(self) -> pa.RecordBatch:
        raise NotImplementedError

    def chunks(self) -> Iterator[Chunk]:
        raise NotImplementedError

    def numbered(self, batch: pa.RecordBatch, start: int) -> tuple[pa.RecordBatch, Locate]:
        return batch, lambda row: f"{self.path}, row {start + row + 1}"


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        reason = getattr(error, "strerror", None) or str(error)
        raise InputError(f"Cannot read {path}: {printable(reason).rstrip('.')}.") from None
