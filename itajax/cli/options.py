"""Arguments and options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from itajax.errors import InputError

if TYPE_CHECKING:
    from itajax.data.responses import Responses

Answers = Annotated[
    Path,
    typer.Argument(
        metavar="ANSWERS",
        help="A CSV or Parquet file: a row for each respondent, a column of 0 and 1 for each item.",
    ),
]
Structure = Annotated[
    Path,
    typer.Argument(
        metavar="STRUCTURE",
        help="A file with a header of items and a row of 0 and 1 for each state.",
    ),
]
Kind = Annotated[
    Literal["states", "relation", "basis", "skills"],
    typer.Option(help="What the STRUCTURE file holds. `itajax ita --out` writes a relation."),
]
RelationOut = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write the relation as CSV.")
]
Dot = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write its Hasse diagram for Graphviz.")
]
Stability = Annotated[
    int, typer.Option(metavar="N", help="Measure each pair's support in N bootstrap replicates.")
]
Seed = Annotated[int, typer.Option(metavar="N", help="The seed of the random numbers.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Items = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN", help="Use only this column as an item. Repeat for each."),
]
Ignore = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="Leave this column out. Repeatable.")
]
Ids = Annotated[str | None, typer.Option(metavar="COLUMN", help="The column of IDs.")]
Weights = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="The column that says how many respondents a row is."),
]
Missing = Annotated[
    list[str] | None,
    typer.Option(metavar="VALUE", help="A value that stands for no answer. Repeatable."),
]
MinOverlap = Annotated[
    float | None,
    typer.Option(
        metavar="N",
        help="Judge a pair only if N respondents answered both items. Default: 30, or half of all.",
    ),
]


def read_answers(
    path: Path, items: Items, ignore: Ignore, ids: Ids, weights: Weights, missing: Missing
) -> "Responses":
    from itajax.files.responses import read_responses

    return read_responses(
        path,
        items=items or None,
        ignore=ignore or (),
        ids=ids,
        weights=weights,
        missing=missing or (),
    )


def check_outputs(outputs: list[Path | None], inputs: list[Path]) -> None:
    """Refuse, before any work, outputs that would fail or replace another file of this run."""
    taken = [path.expanduser().resolve() for path in inputs]
    for path in map(Path.expanduser, filter(None, outputs)):
        if path.resolve() in taken:
            raise InputError(f"Writing {path} would replace a file that this command uses.")
        if path.is_dir() or not path.resolve().parent.is_dir():
            raise InputError(f"Cannot write {path}: name a file in a folder that exists.")
        taken.append(path.resolve())
