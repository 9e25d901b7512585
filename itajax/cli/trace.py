"""`itajax trace`, and `itajax score` with a tracing model"""

from __future__ import annotations

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from itajax.cli import options
from itajax.cli.console import Findings, show
from itajax.cli.reading import Reader, reads_attempts
from itajax.display import paragraph
from itajax.errors import InputError

if TYPE_CHECKING:
    from itajax.models.tracing.model import TracingModel
    from itajax.structures.structure import SurmiseRelation

Log = Annotated[
    Path,
    typer.Argument(
        metavar="LOG", help="A row for each attempt: a file, or a folder of Parquet parts."
    ),
]
Relation = Annotated[
    Path | None, typer.Option(metavar="FILE", help="For tracing: prerequisites among the skills.")
]
Threshold = Annotated[
    float | None,
    typer.Option(metavar="P", help="For tracing: the mastery that ends practice. Default: 0.7."),
]


@reads_attempts
def trace(
    read: Reader,
    log: Log,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER", help="Write both pages, the model, the scores and their state."
        ),
    ] = None,
    ability: Annotated[bool, typer.Option(help="Whether learners differ.")] = True,
    forgetting: Annotated[bool, typer.Option(help="Whether skills can be lost.")] = True,
    item_effects: Annotated[bool, typer.Option(help="Whether a skill's items differ.")] = True,
    relation: Relation = None,
    prerequisite_column: options.PrerequisiteColumn = None,
    threshold: Threshold = None,
    columns: options.Columns = None,
    seed: options.Seed = 0,
    max_passes: Annotated[int | None, typer.Option(metavar="N", help="Of each fit.")] = None,
    as_json: options.Json = False,
) -> None:
    """Follow learners through a practice log: fit, test, score and report."""
    from itajax.analysis.tracing import result, workflow
    from itajax.data.options import Purpose
    from itajax.models.tracing.advice import THRESHOLD
    from itajax.models.tracing.fit import MOST_PASSES

    read.check_folder(out, result.FILES)
    attempts = read.attempts(log, Purpose())
    tracing = workflow.trace(
        attempts,
        ability=ability,
        forgetting=forgetting,
        item_effects=item_effects,
        relation=_relation(relation, prerequisite_column, attempts.skills),
        threshold=THRESHOLD if threshold is None else threshold,
        seed=seed,
        max_passes=MOST_PASSES if max_passes is None else max_passes,
    )
    if out:
        tracing.write(out, log.name, columns)
    show(tracing, as_json, options.where_to_look(out))


def _relation(
    path: Path | None, heading: list[str] | None, skills: tuple[str, ...]
) -> SurmiseRelation | None:
    from itajax.files.structures import read_relation

    return read_relation(path, heading, skills) if path else None


class TracingOptions(NamedTuple):
    """Those of `itajax score` that only a tracing model takes"""

    start: Path | None
    state: Path | None
    predictions: Path | None
    relation: Path | None
    prerequisite_column: list[str] | None
    threshold: float | None
    now: str | None
    every_skill: bool | None


def score_log(
    read: Reader,
    log: Path,
    model: TracingModel,
    out: Path,
    columns: list[str] | None,
    given: TracingOptions,
) -> Findings:
    from itajax.files.tracing import Targets, write_tracing_scores
    from itajax.files.writing import TableWriter
    from itajax.models.tracing import advice, stored

    # Whatever can be refused is refused before the log is read.
    read.check_outputs(out, given.state, given.predictions)
    for table in filter(None, (out, given.predictions)):
        TableWriter(table)
    if given.state:
        stored.check_name(given.state)
    if given.start:
        next(stored.read(model, given.start))
    settings = model.settings(
        _relation(given.relation, given.prerequisite_column, model.skills),
        advice.THRESHOLD if given.threshold is None else given.threshold,
        None if given.now is None else _moment(given.now),
        bool(given.every_skill),
    )
    attempts = read.attempts(log, model.vocabulary.purpose)
    targets = Targets(out, given.state, given.predictions)
    totals = write_tracing_scores(model, attempts, targets, settings, columns, given.start)
    notes = attempts.decoded.notes
    lines = [*map(paragraph, notes), totals.summary(), *map(paragraph, settings.notes(model))]
    return Findings("\n".join(lines), totals.to_dict() | {"reading_notes": notes})


def _moment(text: str) -> float | datetime:
    from itajax.data.cells import as_number

    try:
        return datetime.fromisoformat(text) if (number := as_number(text)) is None else number
    except ValueError:
        raise InputError(f"--now takes a time such as 2030-01-31T14:05, not {text!r}.") from None
