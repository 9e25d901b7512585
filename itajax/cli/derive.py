"""`itajax discover`, `itajax ita` and `itajax iita`"""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from itajax.cli import options
from itajax.cli.console import Findings, show
from itajax.cli.hardware import is_first
from itajax.cli.reading import Reader, for_pairs, reads_answers
from itajax.cli.structures import known_pairs
from itajax.errors import InputError
from itajax.output import all_or_none


@reads_answers
def discover(
    read: Reader,
    answers: options.Answers,
    min_confidence: Annotated[
        float,
        typer.Option(metavar="SHARE", help="What a pair needs. Raise it for fewer false pairs."),
    ] = 0.5,
    details: Annotated[
        bool, typer.Option("--details", help="Also list the pairs' confidences.")
    ] = False,
    out: options.RelationOut = None,
    edges: options.Edges = None,
    dot: options.Dot = None,
    as_json: options.Json = False,
    min_overlap: options.MinOverlap = None,
    required: options.Required = None,
    forbidden: options.Forbidden = None,
    prerequisite_column: options.PrerequisiteColumn = None,
) -> None:
    """Find the likeliest true prerequisites, with a confidence for each."""
    read.check_outputs(out, edges, dot)
    from itajax.derivation.discovery import method

    data = read(answers, for_pairs(method.MAX_ITEMS))
    known = known_pairs(prerequisite_column, data.items, required=required, forbidden=forbidden)
    result = method.discover(data, min_confidence, min_overlap=min_overlap, **known)
    _write(result.relation, out, edges, dot, result.confidence)
    show(result, as_json, *[result.details()] * details)


@reads_answers
def ita(
    read: Reader,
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
    out: options.RelationOut = None,
    edges: options.Edges = None,
    dot: options.Dot = None,
    bootstrap: options.Stability = 0,
    seed: options.Seed = 0,
    as_json: options.Json = False,
    min_overlap: options.MinOverlap = None,
) -> None:
    """Find prerequisites by classical item tree analysis."""
    read.check_outputs(out, edges, dot)
    if bootstrap and (level is not None or select != "ca"):
        raise InputError("--bootstrap repeats the choice by CA: drop --level and --select.")
    from itajax.data.tables import MAX_ITEMS
    from itajax.derivation import classical

    data = read(answers, for_pairs(MAX_ITEMS))
    result = classical.ita(
        data, min_consistent, level=level, select=select, min_overlap=min_overlap
    )
    stable = None
    if bootstrap:
        from itajax.derivation.stability import stability

        stable = stability(
            data, "ita", bootstrap, seed, min_consistent=min_consistent, min_overlap=min_overlap
        )
    _finish(result, stable, details, out, edges, dot, as_json)


@reads_answers
def iita(
    read: Reader,
    answers: options.Answers,
    method: Annotated[
        Literal["minimized", "corrected", "original"],
        typer.Option(help="How diff expects the counterexamples."),
    ] = "minimized",
    details: Annotated[bool, typer.Option("--details", help="Also list the candidates.")] = False,
    out: options.RelationOut = None,
    edges: options.Edges = None,
    dot: options.Dot = None,
    bootstrap: options.Stability = 0,
    seed: options.Seed = 0,
    as_json: options.Json = False,
    min_overlap: options.MinOverlap = None,
) -> None:
    """Find prerequisites by inductive item tree analysis."""
    read.check_outputs(out, edges, dot)
    from itajax.derivation import inductive
    from itajax.derivation.stability import stability

    data = read(answers, for_pairs(inductive.MAX_ITEMS))
    result = inductive.iita(data, method, min_overlap=min_overlap)
    stable = (
        stability(data, method, bootstrap, seed, min_overlap=min_overlap) if bootstrap else None
    )
    _finish(result, stable, details, out, edges, dot, as_json)


def _write(
    relation: Any, out: Path | None, edges: Path | None, dot: Path | None, support: Any = None
) -> None:
    if not is_first.get():
        return
    with all_or_none():
        if out:
            relation.to_csv(out)
        if edges:
            relation.to_edge_list(edges)
        if dot:
            relation.to_dot(dot, support)


def _finish(
    result: Any,
    stable: Any,
    details: bool,
    out: Path | None,
    edges: Path | None,
    dot: Path | None,
    as_json: bool,
) -> None:
    _write(result.relation, out, edges, dot)
    if as_json:
        show(Findings("", result.to_dict() | {"stability": stable and stable.to_dict()}), True)
    else:
        show(
            result,
            False,
            *([stable.summary()] if stable else []),
            *([result.details()] if details else []),
        )
