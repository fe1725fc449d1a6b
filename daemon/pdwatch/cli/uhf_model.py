"""`reproduce uhf-model`: the shipped UHF model, from the simulator."""

from pathlib import Path
from typing import Annotated

import typer

from pdwatch.cli.app import Json, Seed, print_json, reproduce
from pdwatch.cli.training_output import percent, showing_progress


@reproduce.command("uhf-model")
def uhf_model(
    out: Annotated[Path, typer.Option(help="Where to write the model.")] = Path("uhf.pdmodel"),
    sites: Annotated[int, typer.Option(min=40, max=200_000, help="Simulated sites to learn from.")] = 16_000,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Train the shipped UHF model on simulated tanks, and score it on others. It takes a few minutes."""
    from pdwatch.training.replacing import check_model_path
    from pdwatch.training.shipped.uhf_model import build_uhf_model

    check_model_path(out)
    with showing_progress() as progress:
        model = build_uhf_model(out, sites, seed, progress)
    scores = model.manifest.scores
    if as_json:
        print_json({"file": str(out), "model": model.id, "simulated": True, **scores})
    else:
        print(f"Wrote {model.id} to {out}.")
        print(f"Accuracy {percent(scores['accuracy'])} on {scores['count']:,} captures: {scores['method']}.")
