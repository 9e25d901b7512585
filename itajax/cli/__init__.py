"""The `itajax` command. Commands import the engine only when they run."""

from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from itajax.cli.analyze import analyze
from itajax.cli.check import check
from itajax.cli.derive import discover, iita, ita
from itajax.cli.fit import fit
from itajax.cli.inspect import inspect
from itajax.cli.process import (
    clean_up_when_terminated,
    collect_seldom,
    configure_jax,
    print_any_text,
)
from itajax.cli.review import review
from itajax.cli.score import plan_test, score, simulate
from itajax.cli.trace import trace
from itajax.errors import command_line, shell_word


class _Commands(TyperGroup):
    def parse_args(self, context: Any, arguments: list[str]) -> list[str]:
        """Keep the command as it was typed, so that a message can offer it with more options."""
        command_line.set(" ".join(["itajax", *map(shell_word, arguments)]))
        return super().parse_args(context, arguments)


app = typer.Typer(
    cls=_Commands,
    help="From right and wrong answers to prerequisites, models and learners' states.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    analyze,
    trace,
    inspect,
    review,
    discover,
    ita,
    iita,
    fit,
    score,
    check,
    simulate,
    plan_test,
):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"itajax {version('itajax')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    pass


def main() -> None:
    configure_jax()
    collect_seldom()
    clean_up_when_terminated()
    print_any_text()
    # On Windows, Click would take the wildcards for columns to be those for files.
    app(prog_name="itajax", windows_expand_args=False)
