"""`doctor`, `record` and `keys`: setting a site up."""

import re
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from pdwatch.cli.app import COMMISSIONING, ConfigFile, Json, app, positive, print_json, progress_bar
from pdwatch.cli.frequencies import parse_frequency
from pdwatch.errors import PdwatchError, UsageError


def _plain_name(name: str | None) -> str | None:
    if name is not None and not re.fullmatch(r"\w[\w .-]{0,99}", name):
        raise typer.BadParameter("may hold only letters, digits, spaces, dots, hyphens and underscores")
    return name


@app.command(rich_help_panel=COMMISSIONING)
def doctor(config: ConfigFile = None, as_json: Json = False) -> None:
    """Check configuration, devices, input level, models, speed, disk and clock."""
    from pdwatch.config.file import find_config
    from pdwatch.service.doctor import examine

    failed = False
    for check in examine(find_config(config)):
        failed |= check.verdict == "failed"
        if as_json:
            print_json(check._asdict(), flush=True)
        else:
            remedy = f"\n{'':8}-> {check.remedy}" if check.remedy else ""
            print(f"{check.verdict:8}{check.subject}: {check.finding}{remedy}", flush=True)
    raise typer.Exit(int(failed))


@app.command(rich_help_panel=COMMISSIONING)
def record(
    source: Annotated[str | None, typer.Argument(help="Its name, if there is more than one source.")] = None,
    config: ConfigFile = None,
    out: Annotated[Path, typer.Option(help="The folder to save in.")] = Path("recordings"),
    label: Annotated[
        str | None, typer.Option(callback=_plain_name, help="Save under OUT/LABEL, as `train` expects.")
    ] = None,
    seconds: Annotated[float, typer.Option(callback=positive, help="How much to record.")] = 60,
    frequency: Annotated[
        float | None,
        typer.Option(parser=parse_frequency, metavar="HZ", help="Only this frequency of the plan."),
    ] = None,
) -> None:
    """Save a source's signal. A running service goes on monitoring meanwhile."""
    from pdwatch.config.file import find_config
    from pdwatch.service.recording import WINDOW_S, check_frequency, listen, save, take

    settings = find_config(config)
    if source is None and len(settings.sources) != 1:
        raise UsageError(
            f"name the source to record: {', '.join(each.name for each in settings.sources) or 'none'}"
        )
    name = source or settings.sources[0].name
    check_frequency(settings, name, frequency, labelled=label is not None)
    saved = []
    try:
        with closing(listen(settings, name)) as batches, progress_bar() as progress:
            pieces = progress.track(
                take(batches, seconds, frequency), round(seconds / WINDOW_S), description=name
            )
            for path in save(pieces, out / (label or ""), name):
                saved.append(path)
    finally:
        for path in saved:
            print(path)
    if not saved:
        raise PdwatchError(f"{name} gave no usable signal in {seconds:g} s; `pdwatch doctor` may say why")


@app.command(rich_help_panel=COMMISSIONING)
def keys(
    name: Annotated[str, typer.Argument(callback=_plain_name, help="The service's or a client's name.")],
    out: Annotated[Path, typer.Option(help="The folder to save in.")] = Path(),
) -> None:
    """Make a CURVE key pair, for a feed that leaves this PC."""
    from pdwatch.feed.keys import make_keys

    public, secret = make_keys(out, name)
    print(f"{public}: the public key, for the other side\n{secret}: the secret key, which stays here")
