"""The command tree, and the options and output that commands share."""

import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pdwatch.messages import encode

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress

# The panels of `pdwatch --help`.
MONITOR = "Monitor"
RECORDINGS = "Recordings"
MODELS = "Models"
COMMISSIONING = "Commissioning"

app = typer.Typer(
    help="Listen to high-voltage plant, name its discharges, and raise alarms.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
simulate = typer.Typer(help="Simulated instruments and recordings.", no_args_is_help=True)
reproduce = typer.Typer(help="Rebuild the shipped models and the papers' tables.", no_args_is_help=True)
app.add_typer(simulate, name="simulate", rich_help_panel=COMMISSIONING)
app.add_typer(reproduce, name="reproduce", rich_help_panel=MODELS)


def positive(value: float | None) -> float | None:
    """An option's callback."""
    if value is not None and not 0 < value < math.inf:
        raise typer.BadParameter("must be a number above 0")
    return value


# Not `readable`: one unreadable file must not stop the others.
Paths = Annotated[
    list[Path], typer.Argument(metavar="PATH", readable=False, help="Recordings, or their folders.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON lines and nothing else.")]
ConfigFile = Annotated[Path | None, typer.Option("--config", "-c", help="The service's configuration file.")]
ModelFile = Annotated[Path | None, typer.Option("--model", help="A model file in place of the shipped one.")]
Rate = Annotated[
    float | None,
    typer.Option("--rate", metavar="HZ", callback=positive, help="Sample rate of files that state none."),
]
Channel = Annotated[
    int | None, typer.Option(min=1, help="Channel to read, from 1. The default is the first.")
]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The same seed gives the same result.")]


def print_json(fields: dict[str, Any], *, flush: bool = False) -> None:
    sys.stdout.buffer.write(encode(fields) + b"\n")
    if flush:
        sys.stdout.buffer.flush()


def complain(problem: object) -> None:
    print(f"pdwatch: {problem}", file=sys.stderr, flush=True)


def console(*, stderr: bool = False) -> "Console":
    """Markup is off, so that users' names and notes stay text."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def progress_bar() -> "Progress":
    """On standard error, which keeps `--json` clean."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    return Progress(*columns, TimeRemainingColumn(), console=console(stderr=True), redirect_stdout=False)
