"""`simulate recordings`: a labelled folder to try training on."""

from pathlib import Path
from typing import Annotated

import typer

from pdwatch.cli.app import Seed, positive, simulate
from pdwatch.cli.training_output import showing_progress


@simulate.command()
def recordings(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="Gets <label>/<site>/<recordings>.")],
    sites: Annotated[int, typer.Option(min=1, max=1000, help="Each has its own sensor and sources.")] = 5,
    takes: Annotated[int, typer.Option(min=1, max=1000, help="Recordings of each class at each site.")] = 2,
    seconds: Annotated[
        float, typer.Option(min=0.2, max=3600, callback=positive, help="Of each recording.")
    ] = 5,
    captures: Annotated[
        int | None,
        typer.Option(
            min=1, max=10_000, metavar="N", help="Write UHF captures in place of audio, N in each file."
        ),
    ] = None,
    label: Annotated[
        list[str] | None, typer.Option(help="A class to write. Repeat it; the default is all.")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Write labelled recordings of simulated sites, in the layout that `train` reads."""
    from pdwatch.training.simulation import write_recordings

    with showing_progress() as progress:
        count = write_recordings(
            directory,
            label or (),
            progress,
            site_count=sites,
            takes=takes,
            seconds=seconds,
            captures=captures,
            seed=seed,
        )
    print(f"Wrote {count} simulated recordings under {directory}.")
