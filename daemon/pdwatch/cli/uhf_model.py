"""`reproduce uhf-model`: the shipped UHF model, from the simulator."""

from pathlib import Path
from typing import Annotated

import typer

from pdwatch.cli.app import Json, Seed, print_json, reproduce
from pdwatch.cli.training_output import percent, showing_progress
from pdwatch.errors import UsageError


@reproduce.command("uhf-model")
def uhf_model(
    out: Annotated[Path | None, typer.Option(help="The default is the shipped model's own place.")] = None,
    sites: Annotated[int, typer.Option(min=40, max=200_000, help="Simulated sites to learn from.")] = 16_000,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Train the shipped UHF model on simulated tanks, and score it on others. It takes a few minutes."""
    from pdwatch.models.file import SHIPPED
    from pdwatch.training.shipped.uhf_model import build_uhf_model

    path = out or SHIPPED["captures"]
    if path.is_dir() or not path.parent.is_dir():
        raise UsageError(f"cannot write {path}: name a file in a folder that exists")
    with showing_progress() as progress:
        model = build_uhf_model(path, sites, seed % 2**32, progress)
    scores = model.manifest.scores
    if as_json:
        print_json({"file": str(path), "model": model.id, "simulated": True, **scores})
    else:
        print(f"Wrote {model.id} to {path}.")
        print(f"Accuracy {percent(scores['accuracy'])} on {scores['count']:,} captures: {scores['method']}.")
