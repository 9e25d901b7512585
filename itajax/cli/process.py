"""Settings for the command's own process. The library never makes them."""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path


def configure_jax() -> None:
    """Set defaults that JAX reads on import. The user's own settings win."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ and (folder := _private_cache()):
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")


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
