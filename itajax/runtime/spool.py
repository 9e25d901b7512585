"""Keeping batches for another pass, in bounded memory."""

import os
import pickle
import weakref
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile, gettempdir
from threading import Lock

from itajax.errors import InputError
from itajax.runtime import progress

_BYTES_IN_MEMORY = 2**26


class Spool[Kept]:
    """A list that moves to a nameless, private temporary file once it is large."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        self._offsets: list[int] = []
        self._lock = Lock()
        self.close = weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return len(self._offsets)

    def append(self, value: Kept) -> None:
        self._offsets.append(self._file.seek(0, os.SEEK_END))
        try:
            pickle.dump(value, self._file, pickle.HIGHEST_PROTOCOL)
        except OSError as error:
            raise InputError(
                f"Cannot write a temporary file in {gettempdir()}: {error.strerror}. Set TMPDIR "
                "to a folder with more room."
            ) from None

    def __getitem__(self, index: int) -> Kept:
        with self._lock:
            self._file.seek(self._offsets[index])
            return pickle.load(self._file)

    def replay(self, step: str) -> Iterator[Kept]:
        for index in range(len(self)):
            yield self[index]
            progress.report(step, (index + 1) / len(self))
