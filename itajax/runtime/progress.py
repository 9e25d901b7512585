"""Long steps report how far they are. Nobody listens unless the command line does."""

from collections.abc import Callable
from contextvars import ContextVar

listener: ContextVar[Callable[[str, float], None] | None] = ContextVar("listener", default=None)


def report(step: str, share_done: float) -> None:
    if listen := listener.get():
        listen(step, share_done)
