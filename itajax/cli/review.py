"""`itajax review`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from itajax.cli import options
from itajax.cli.console import show
from itajax.cli.reading import Reader, for_pairs, reads_answers
from itajax.cli.structures import related_sets
from itajax.output import all_or_none


@reads_answers
def review(
    read: Reader,
    answers: options.Answers,
    expert_map: Annotated[
        Path,
        typer.Argument(metavar="MAP", help="A list of pairs, a relation's table, or a skill map."),
    ],
    kind: Annotated[
        Literal["relation", "skills"], typer.Option(help="What the MAP file holds.")
    ] = "relation",
    skill_relation: options.SkillRelation = None,
    related: options.Related = None,
    prerequisite_column: options.PrerequisiteColumn = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the verdicts, or changes, as CSV.")
    ] = None,
    diagram: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the result, as .svg, .png or .pdf.")
    ] = None,
    seed: options.Seed = 0,
    min_overlap: options.MinOverlap = None,
    as_json: options.Json = False,
) -> None:
    """Say which parts of an expert's prerequisites or skill map the answers support."""
    read.check_outputs(out, diagram)
    from itajax.analysis.preparing import MAX_ITEMS
    from itajax.analysis.review import review
    from itajax.files.structures import read_as_given
    from itajax.report.pictures import kind_of

    if diagram:
        kind_of(diagram)
    data = read(answers, for_pairs(MAX_ITEMS))
    given = read_as_given(expert_map, kind, skill_relation, prerequisite_column or (), data.items)
    found = review(
        given, data, related=related_sets(related, data.items), seed=seed, min_overlap=min_overlap
    )
    with all_or_none():
        if out:
            found.to_csv(out)
        if diagram:
            found.draw().save(diagram)
    show(found, as_json)
