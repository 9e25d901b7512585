"""`itajax analyze`"""

from pathlib import Path
from typing import Annotated

import typer

from itajax.cli import options
from itajax.cli.console import show
from itajax.cli.reading import Reader, reads_answers
from itajax.errors import InputError


@reads_answers
def analyze(
    read: Reader,
    answers: options.Answers,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER", help="Write report.html, relation.csv, model.json and scores.csv."
        ),
    ] = None,
    method: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Keep this method's relation: discover, ita or iita."),
    ] = None,
    structure: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep this structure.")
    ] = None,
    kind: options.Kind = "states",
    seed: options.Seed = 0,
    min_overlap: options.MinOverlap = None,
    as_json: options.Json = False,
) -> None:
    """Find the prerequisites beyond general ability, score everyone and write a report."""
    from itajax.analysis import result, workflow
    from itajax.files.structures import read_as_given

    if out and out.is_file():
        raise InputError(f"Cannot write into {out}: it is a file, not a folder.")
    if out and out.expanduser().is_dir():
        options.check_outputs(
            [out / name for name in result.FILES], [answers, structure or answers]
        )
    given = read_as_given(structure, kind) if structure else None
    found = workflow.analyze(
        read(answers), method=method, structure=given, seed=seed, min_overlap=min_overlap
    )
    if out:
        found.write(out, answers.name)
    last = (
        f"Open {out / result.FILES[0]}."
        if out
        else "For a report and the scores, pass --out FOLDER."
    )
    show(found, as_json, last)
