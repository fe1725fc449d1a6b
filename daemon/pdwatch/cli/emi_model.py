"""`pdwatch reproduce emi-model`."""

from pathlib import Path
from typing import Annotated

import typer

from pdwatch.cli.app import Seed, reproduce
from pdwatch.cli.training_output import percent, showing_progress


@reproduce.command("emi-model")
def emi_model(
    out: Annotated[Path, typer.Option(help="Where to write the model.")] = Path("emi.pdmodel"),
    seed: Seed = 0,
    windows: Annotated[
        int, typer.Option(min=1000, max=2_000_000, help="Windows to learn from, each from a site of its own.")
    ] = 400_000,
) -> None:
    """Rebuild the shipped EMI model from the simulator. Allow half an hour."""
    from pdwatch.training.replacing import check_model_path
    from pdwatch.training.shipped.emi_model import build_emi_model

    check_model_path(out)
    with showing_progress() as progress:
        model = build_emi_model(out, windows, seed, progress)
    scores = model.manifest.scores
    print(f"Wrote {model.id} to {out}.")
    print(f"Accuracy {percent(scores['accuracy'])} on {scores['count']:,} windows: {scores['method']}.")
