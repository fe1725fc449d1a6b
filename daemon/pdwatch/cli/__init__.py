"""The commands: parse, call, print.

Each module here adds its commands to `app`. It imports what they need inside them, so that
`--help` and `status` start quickly.
"""

import os
import pkgutil
import sys
from importlib import import_module

import typer

from pdwatch.cli.app import app, complain
from pdwatch.errors import PdwatchError, UsageError
from pdwatch_drivers.errors import SourceError


def commands() -> typer.Typer:
    # The first few set the order of `--help`.
    for name in "run", "watch", "operate", *(module.name for module in pkgutil.iter_modules(__path__)):
        import_module(f"{__name__}.{name}")
    return app


def main() -> None:
    # Our matrices are small: a BLAS thread pool only spins.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        commands()(prog_name="pdwatch")
    except (PdwatchError, SourceError, OSError) as error:
        complain(error)
        sys.exit(2 if isinstance(error, UsageError) else 1)
