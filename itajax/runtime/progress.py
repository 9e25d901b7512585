"""Long steps report how far they are. Nobody listens unless the command line does."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

listener: ContextVar[Callable[[str, float], None] | None] = ContextVar("listener", default=None)


def report(step: str, share_done: float) -> None:
    if listen := listener.get():
        listen(step, share_done)


@contextmanager
def muted() -> Iterator[None]:
    """Silence steps that are repeated within a larger one."""
    token = listener.set(None)
    try:
        yield
    finally:
        listener.reset(token)
