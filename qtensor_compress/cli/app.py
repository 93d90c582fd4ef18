"""The table of commands."""

from typing import Annotated

import typer

from .. import __version__
from .amplitude import amplitude
from .angles import angles
from .distribution import distribution
from .energy import energy
from .expectation import expectation
from .flags import with_run_flags
from .info import info
from .optimize import optimize
from .sample import sample
from .simulate import simulate

app = typer.Typer(
    add_completion=False, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
)
app.command()(with_run_flags(energy))
app.command()(with_run_flags(expectation))
app.command()(with_run_flags(amplitude))
app.command()(with_run_flags(optimize))
app.command()(with_run_flags(sample))
app.command()(with_run_flags(distribution))
app.command()(with_run_flags(simulate))
app.command()(with_run_flags(angles))
app.command()(info)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"qtensor-compress {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Simulate QAOA and quantum circuits, with the large intermediates kept in lossy compressed storage."""
