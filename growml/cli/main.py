"""The `growml` command."""

import atexit
import gc
import sys
from typing import Annotated

import typer

from growml.cli import comparing, data, fitting, models, plugins, studies
from growml.errors import GrowmlError
from growml.exiting import skip_last_collection

app = typer.Typer(
    help="Grow a small, accurate image classifier within a parameter budget and a time budget.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command()(fitting.fit)
app.command()(data.data)
app.add_typer(models.app)
app.command()(comparing.dashboard)
studies.app.command()(comparing.compare)
app.add_typer(studies.app, name="study")
app.add_typer(plugins.app, name="plugins")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version  # slow to import

        print(f"growml {version('growml')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # At the usual 2,000 objects, the collector takes a fifth of the time to import torch.
    gc.set_threshold(20_000)
    atexit.register(skip_last_collection)
    try:
        app()
    except (GrowmlError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
