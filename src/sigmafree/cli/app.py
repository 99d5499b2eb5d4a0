"""The commands, gathered."""

from typing import Annotated

import typer

from sigmafree import __version__
from sigmafree.cli.align import align
from sigmafree.cli.calibrate import calibrate
from sigmafree.cli.demo import demo
from sigmafree.cli.fit import fit
from sigmafree.cli.match import match
from sigmafree.cli.train import train
from sigmafree.cli.verify import verify
from sigmafree.cli.warmup import warmup

# Rich's help would take longer to import than all the rest.
app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"sigmafree {__version__}")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["-h", "--help"]})
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Robust model fitting with no threshold.

    Exit codes: 0 a model, 1 no model, 2 bad input.
    """


for command in (fit, match, align, verify, calibrate, train, demo, warmup):
    app.command()(command)
