"""Fixed and tied rates, and priors, on the command line."""

import csv
from typing import Annotated, Any

import typer

from itajax.errors import InputError

Fixed = Annotated[
    list[str] | None,
    typer.Option(metavar="[ITEM=]RATE", help="Fix this rate for one item (repeatable) or for all."),
]
Tied = Annotated[
    list[str] | None,
    typer.Option(metavar="A,B,...|all", help="Let these items share the rate. Repeatable."),
]
Prior = Annotated[
    tuple[float, float] | None, typer.Option(metavar="A B", help="A Beta prior on this rate.")
]


def parse_constraints(
    fixed_beta: Fixed, fixed_eta: Fixed, tied_beta: Tied, tied_eta: Tied
) -> dict[str, Any]:
    return {
        "fixed_beta": _fixed(fixed_beta or [], "--fixed-beta"),
        "fixed_eta": _fixed(fixed_eta or [], "--fixed-eta"),
        "tied_beta": _tied(tied_beta or []),
        "tied_eta": _tied(tied_eta or []),
    }


def _fixed(given: list[str], flag: str) -> float | dict[str, float]:
    try:
        if len(given) == 1 and "=" not in given[0]:
            return float(given[0])
        return {item: float(rate) for item, rate in (text.rsplit("=", 1) for text in given)}
    except ValueError:
        raise InputError(f"{flag} takes one rate for all items, or ITEM=RATE for each.") from None


def _tied(given: list[str]) -> bool | list[list[str]]:
    return given == ["all"] or list(csv.reader(given, skipinitialspace=True))
