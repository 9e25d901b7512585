"""What the readers of table files have in common."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

import pyarrow as pa

from itajax.data.cells import Locate
from itajax.display import printable
from itajax.errors import InputError

# Some rows, parsed when called, and the means to name any of them in a message.
Chunk = Callable[[], tuple[pa.RecordBatch, Locate]]


class TableFile(Protocol):
    def head(self) -> pa.RecordBatch: ...

    def chunks(self) -> Iterator[Chunk]: ...


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        reason = getattr(error, "strerror", None) or str(error)
        raise InputError(f"Cannot read {path}: {printable(reason).rstrip('.')}.") from None
