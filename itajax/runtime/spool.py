"""Keeping batches for another pass, in bounded memory."""

import pickle
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from typing import Generic, TypeVar

from itajax.runtime import progress

Kept = TypeVar("Kept")

_BYTES_IN_MEMORY = 2**26


class Spool(Generic[Kept]):
    """A list that moves to a nameless, private temporary file once it is large."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        self._length = 0

    def append(self, value: Kept) -> None:
        pickle.dump(value, self._file, pickle.HIGHEST_PROTOCOL)
        self._length += 1

    def replay(self, step: str) -> Iterator[Kept]:
        self._file.seek(0)
        for done in range(self._length):
            yield pickle.load(self._file)
            progress.report(step, (done + 1) / self._length)

    def close(self) -> None:
        self._file.close()
