"""Settings for the command's own process. The library never makes them."""

import atexit
import codecs
import gc
import io
import os
import re
import signal
import sys
import unicodedata
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

CACHE_BYTES = 2**28


def configure_jax() -> None:
    """Set defaults that JAX reads on import. The user's own settings win."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ and (folder := _private_cache()):
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
        _prune(folder)
        warnings.filterwarnings("always", "Error reading persistent compilation cache")
        warnings.showwarning = partial(_heal, folder, warnings.showwarning)


def collect_seldom() -> None:
    """Imports and tracing make millions of lasting objects, which each collection visits."""
    gc.set_threshold(200_000, 20, 100)
    atexit.register(gc.freeze)


def _prune(folder: Path) -> None:
    """Remove the entries that were used longest ago, down to the limit of size."""
    with suppress(OSError):
        entries, size = [(path.stat(), path) for path in folder.glob("*-cache")], 0
        for status, path in sorted(entries, key=lambda x: -max(x[0].st_atime, x[0].st_mtime)):
            if (size := size + status.st_size) > CACHE_BYTES:
                path.unlink(missing_ok=True)


def _heal(folder: Path, show: Callable[..., None], message: object, *place: object) -> None:
    """JAX warns of a damaged entry and compiles anew, but stores that only if the entry is gone."""
    if damaged := re.match(
        r"Error reading persistent compilation cache entry for '(\w+)'", str(message)
    ):
        for path in folder.glob(f"{damaged[1]}-*"):
            with suppress(OSError):
                path.unlink()
    elif not str(message).startswith("Error writing persistent compilation cache"):
        show(message, *place)


def print_any_text() -> None:
    """A pipe on Windows cannot hold every character, which must not cost the whole result."""
    codecs.register_error("spelled_out", _spelled_out)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="spelled_out")


def _spelled_out(error: UnicodeError) -> tuple[str, int]:
    """Write a Greek letter as its name, and any other character as its escape."""
    assert isinstance(error, UnicodeEncodeError)
    char = error.object[error.start]
    greek = re.fullmatch(r"GREEK \w+ LETTER (\w+)", unicodedata.name(char, ""))
    return greek[1].lower() if greek else ascii(char)[1:-1], error.start + 1


def clean_up_when_terminated() -> None:
    """Leave through the `finally` blocks, which remove unfinished files."""
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))


def _private_cache() -> Path | None:
    """A folder for compiled programs that only this user can write to, for they are run as code."""
    with suppress(OSError, RuntimeError):
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "itajax"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
        is_private = os.name == "nt" or (
            status.st_uid == os.getuid() and not status.st_mode & 0o077
        )
        if is_private and os.access(folder, os.W_OK):
            return folder
    return None
