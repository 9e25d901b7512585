"""The `itajax` command. Commands import the engine only when they run."""

from typing import Annotated

import typer

from itajax.cli.ita import ita
from itajax.cli.process import configure_jax

app = typer.Typer(
    help="Find prerequisites between items from right and wrong answers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(ita)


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
    app(prog_name="itajax")
