"""`pdwatch reproduce emi-model`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from pdwatch.cli.app import Seed, console, progress_bar, reproduce
from pdwatch.errors import UsageError


@reproduce.command("emi-model")
def emi_model(
    out: Annotated[Path, typer.Option(help="Where to write the model.")] = Path("emi.pdmodel"),
    seed: Seed = 0,
    windows: Annotated[
        int, typer.Option(min=1000, max=2_000_000, help="Windows to learn from, each from a site of its own.")
    ] = 400_000,
) -> None:
    """Rebuild the shipped EMI model from the simulator. Allow a quarter of an hour."""
    if out.is_dir() or not out.parent.is_dir():
        raise UsageError(f"--out {out} must name a file in a folder that exists")
    from pdwatch.training.shipped.emi_model import MEMBERS, build_emi_model

    with progress_bar() as bar:
        simulated = partial(bar.advance, bar.add_task("Simulating sites", total=windows))
        fitted = partial(bar.advance, bar.add_task("Training networks", total=MEMBERS + 1))
        model = build_emi_model(out, windows, seed, simulated, fitted)
    scores = model.manifest.scores
    console().print(
        f"Wrote {model.id} to {out}. On {scores['count']} unseen simulated sites, hard cases included: "
        f"{scores['accuracy']:.1%} right, calibration error {scores['calibration_error']:.1%}.",
        soft_wrap=True,
    )
