"""Arguments and options that several commands share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import typer

from itajax.errors import InputError
from itajax.output import check_not_inputs

Answers = Annotated[
    Path,
    typer.Argument(
        metavar="ANSWERS",
        help=(
            "A table of right (1) and wrong (0) answers: CSV, Parquet, Excel, SPSS, Stata, "
            "SAS, JSON Lines, KST or SRBT, or a folder of Parquet parts."
        ),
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
    typer.Option(help="What the STRUCTURE file holds. A list of pairs is recognised by itself."),
]
SkillRelation = Annotated[
    Path | None, typer.Option(metavar="FILE", help="With --kind skills: their prerequisites.")
]
Related = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="A list of items and the passage, or topic, that each is on."
    ),
]
Required = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A list of pairs that must be in the relation.")
]
Forbidden = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A list of pairs that must not be in it.")
]
PrerequisiteColumn = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME|1st|2nd",
        help="In a list of pairs: the prerequisites' heading, or their place if it has no header.",
    ),
]
Edges = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write the relation as a list of pairs.")
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME", help="Write only this column of scores; * is a wildcard. Repeatable."
    ),
]
ModelFile = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A model file, as `--out` writes it.")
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
MinOverlap = Annotated[
    float | None,
    typer.Option(
        metavar="N",
        help="Judge a pair only if N respondents answered both items. Default: 30, or half of all.",
    ),
]


def where_to_look(folder: Path | None) -> str:
    if folder is None:
        return "For a report and the scores, pass --out FOLDER."
    report, learners = (folder / name for name in ("report.html", "learners.html"))
    return f"Open {report} for the group, and {learners} for each learner."


def check_outputs(outputs: Sequence[Path | None], inputs: Sequence[Path | None]) -> None:
    """Refuse, before any work, outputs that would fail or replace another file of this run."""
    paths = [path.expanduser() for path in outputs if path]
    check_not_inputs(paths, filter(None, inputs))
    for number, path in enumerate(paths):
        if path.resolve() in map(Path.resolve, paths[:number]):
            raise InputError(f"Writing {path} would replace another output of this command.")
        if path.is_dir() or not path.resolve().parent.is_dir():
            raise InputError(f"Cannot write {path}: name a file in a folder that exists.")
