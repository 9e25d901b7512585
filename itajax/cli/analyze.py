"""`itajax analyze`"""

from pathlib import Path
from typing import Annotated

import typer

from itajax.cli import options
from itajax.cli.console import show
from itajax.cli.reading import Reader, for_pairs, reads_answers
from itajax.cli.structures import given_structure, known_pairs, related_sets


@reads_answers
def analyze(
    read: Reader,
    answers: options.Answers,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER", help="Write the report, the learners' page, the model and the scores."
        ),
    ] = None,
    method: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Keep this method's relation: discover, ita or iita."),
    ] = None,
    structure: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep this structure or skill map.")
    ] = None,
    kind: options.Kind = "states",
    skill_relation: options.SkillRelation = None,
    related: options.Related = None,
    required: options.Required = None,
    forbidden: options.Forbidden = None,
    prerequisite_column: options.PrerequisiteColumn = None,
    columns: options.Columns = None,
    seed: options.Seed = 0,
    min_overlap: options.MinOverlap = None,
    as_json: options.Json = False,
) -> None:
    """Find the prerequisites beyond general ability, score everyone and write a report."""
    from itajax.analysis import result, workflow

    read.check_folder(out, result.FILES)
    data = read(answers, for_pairs(workflow.MAX_ITEMS))
    lists = prerequisite_column, data.items
    given = given_structure(structure, kind, skill_relation, *lists) if structure else None
    known = known_pairs(*lists, required=required, forbidden=forbidden)
    found = workflow.analyze(
        data,
        method=method,
        structure=given,
        related=related_sets(related, data.items),
        seed=seed,
        min_overlap=min_overlap,
        **known,
    )
    with result.compiling_for(found.patterns):
        if out:
            found.write(out, answers.name, columns)
        show(found, as_json, options.where_to_look(out))
