"""The options that say where a command runs."""

import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from contextvars import ContextVar
from typing import Any

import typer

OPTIONS: dict[str, tuple[Any, str, str]] = {
    "device": (str, "cpu|gpu|gpu:N", "Where to compute. Default: all GPUs, or else the CPU."),
    "precision": (str, "float64|float32", "Of scoring, and of a fit's search."),
    "coordinator": (str, "HOST:PORT", "For a job of several processes: where rank 0 listens."),
    "processes": (int, "N", "How many there are. Slurm tells this by itself."),
    "rank": (int, "N", "This one's number, from 0. Slurm tells this by itself."),
    "timeout": (int, "SECONDS", "The silence after which a process counts as lost. Default: 60."),
}

# In a job of several processes, only rank 0 prints the result and writes single files.
is_first: ContextVar[bool] = ContextVar("is_first", default=True)


@contextmanager
def running_on(given: dict[str, Any]) -> Iterator[None]:
    from itajax.errors import InputError
    from itajax.runtime import devices, hosts

    choice = {name: given.pop(name, None) for name in ("device", "precision")}
    if not given:
        with devices.using(**choice):
            yield
        return
    if "coordinator" not in given:
        raise InputError("A job of several processes needs --coordinator HOST:PORT.")
    # Gloo greets on standard output, where the result alone belongs.
    sys.stdout.flush()
    result = os.fdopen(
        os.dup(1), "w", encoding=sys.stdout.encoding, errors=sys.stdout.errors, buffering=1
    )
    os.dup2(2, 1)
    hosts.join(**given)
    is_first.set(hosts.is_first())
    try:
        with redirect_stdout(result), devices.using(**choice):
            yield
    except BaseException as error:
        if isinstance(error, InputError):
            typer.echo(f"Error: {error}", err=True)
        elif not isinstance(error, typer.Exit | SystemExit):
            traceback.print_exc()
        # An orderly exit would wait for the others, who are waiting for this one.
        os._exit(2 if isinstance(error, InputError | typer.Exit) else 1)
