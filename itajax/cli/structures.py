"""Reading what experts bring: a structure or a skill map, and required and forbidden pairs."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import typer

from itajax.display import paragraph
from itajax.errors import TooLarge


def given_structure(
    path: Path,
    kind: Any,
    skill_relation: Path | None,
    heading: list[str] | None,
    items: Iterable[object] = (),
    lists_profiles: bool = False,
) -> Any:
    """Skills that are too many to score may still give few states, which are then used alone."""
    from itajax.files.structures import read_as_given, read_structure

    given = read_as_given(path, kind, skill_relation, heading or (), items)
    if kind == "skills" and not skill_relation:
        try:
            given.structure() if lists_profiles else given.check_sets()
        except TooLarge as limit:
            try:
                given = read_structure(path, kind)
            except TooLarge:
                raise limit from None
            typer.echo(paragraph(f"Only the items are scored, not the skills. {limit}"), err=True)
    return given


def known_pairs(
    heading: list[str] | None, items: Iterable[object], **files: Path | None
) -> dict[str, Any]:
    from itajax.files.structures import read_relation

    return {name: read_relation(path, heading, items) for name, path in files.items() if path}


def related_sets(path: Path | None, items: Iterable[object]) -> list[list[str]] | None:
    from itajax.files.related import read_related

    return read_related(path, items) if path else None
