"""Fixed and tied rates, and priors, on the command line."""

import csv
from typing import Annotated, Any

import typer

from itajax.errors import InputError

Fixed = Annotated[
    list[str] | None,
    typer.Option(metavar="[ITEM=]VALUE", help="Fix it for one item (repeatable) or for all."),
]
Tied = Annotated[
    list[str] | None,
    typer.Option(metavar="A,B,...|all", help="Let these items share it. Repeatable."),
]
Prior = Annotated[
    tuple[float, float] | None, typer.Option(metavar="A B", help="A Beta prior on this rate.")
]
Spread = Annotated[
    float | None,
    typer.Option(
        metavar="SD", help="A normal prior on this parameter, about its mean over the items."
    ),
]


def parse_constraints(**by_block: tuple[Fixed, Tied]) -> dict[str, Any]:
    """Turn what was given for each block of parameters into a fit's options."""
    found: dict[str, Any] = {}
    for name, (fixed, tied) in by_block.items():
        if fixed:
            found[f"fixed_{name}"] = _fixed(fixed, f"--fixed-{name}")
        if tied:
            found[f"tied_{name}"] = _tied(tied)
    return found


def _fixed(given: list[str], flag: str) -> float | dict[str, float]:
    try:
        if len(given) == 1 and "=" not in given[0]:
            return float(given[0])
        return {item: float(rate) for item, rate in (text.rsplit("=", 1) for text in given)}
    except ValueError:
        raise InputError(f"{flag} takes one value for all items, or ITEM=VALUE for each.") from None


def _tied(given: list[str]) -> bool | list[list[str]]:
    return given == ["all"] or list(csv.reader(given, skipinitialspace=True))
