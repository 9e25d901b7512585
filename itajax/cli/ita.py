"""`itajax ita`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from itajax.cli import options
from itajax.cli.console import command, show


def ita(
    answers: options.Answers,
    min_consistent: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE",
            help="Consider only levels that at least this share of respondents do not contradict.",
        ),
    ] = None,
    level: Annotated[
        float | None, typer.Option(metavar="L", help="Take this level in place of the best one.")
    ] = None,
    select: Annotated[
        Literal["ca", "distance"],
        typer.Option(help="Choose the largest CA, or the least fit plus complexity."),
    ] = "ca",
    details: Annotated[
        bool, typer.Option("--details", help="Also list the transitive levels and what CA loses.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the relation as CSV.")
    ] = None,
    dot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write its Hasse diagram for Graphviz.")
    ] = None,
    as_json: options.Json = False,
    min_overlap: options.MinOverlap = None,
    items: options.Items = None,
    ignore: options.Ignore = None,
    ids: options.Ids = None,
    weights: options.Weights = None,
    missing: options.Missing = None,
) -> None:
    """Find prerequisites by classical item tree analysis."""
    with command():
        options.check_outputs([out, dot], [answers])
        from itajax.derivation import classical

        data = options.read_answers(answers, items, ignore, ids, weights, missing)
        result = classical.ita(
            data, min_consistent, level=level, select=select, min_overlap=min_overlap
        )
        if out:
            result.relation.to_csv(out)
        if dot:
            result.relation.to_dot(dot)
        show(result, as_json, *([result.details()] if details else []))
