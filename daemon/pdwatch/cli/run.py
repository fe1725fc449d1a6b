"""`run`, `demo` and `replay`: the commands that are the service."""

import logging
import math
import os
import shutil
import signal
import threading
import time
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from pdwatch.cli.app import (
    MONITOR,
    RECORDINGS,
    Channel,
    ConfigFile,
    Json,
    ModelFile,
    Paths,
    Rate,
    app,
    complain,
    positive,
)
from pdwatch.cli.lines import Printer
from pdwatch.errors import PdwatchError, UsageError

if TYPE_CHECKING:
    from pdwatch.config import Config


def _log_to_stderr(level: int) -> None:
    from pdwatch.service.child import LOG_FORMAT

    logging.basicConfig(format=LOG_FORMAT, level=logging.WARNING)
    logging.getLogger("pdwatch").setLevel(level)


@app.command(rich_help_panel=MONITOR)
def run(config: Annotated[Path, typer.Option("--config", "-c", help="The configuration file.")]) -> None:
    """Run the service."""
    from pdwatch.config import load_config

    settings = load_config(config)
    _log_to_stderr(logging.INFO)
    from pdwatch.service.lifecycle import serve

    serve(settings, config)


@app.command(rich_help_panel=MONITOR)
def demo(
    seconds: Annotated[
        float | None, typer.Option(callback=positive, help="Stop this long after starting.")
    ] = None,
    publish: Annotated[str, typer.Option(help="The feed's address.")] = "tcp://127.0.0.1:5570",
    listen: Annotated[str, typer.Option(help="The dashboard's address.")] = "127.0.0.1:8570",
    as_json: Json = False,
) -> None:
    """Run the whole service on a simulated plant, with its feed on the terminal."""
    from pdwatch.feed import Client
    from pdwatch.service.demo import demo_plant
    from pdwatch.service.lifecycle import serve
    from pdwatch.web.credential import ensure_token, sign_in_link

    _log_to_stderr(logging.WARNING)
    stopping = threading.Event()
    end_s = math.inf

    def show_feed() -> None:
        nonlocal end_s
        show = Printer(as_json)
        with Client.from_settings(config.feed) as client:
            while not stopping.is_set():
                if (message := client.receive(0.2)) is None or message["type"] == "connection":
                    continue
                if seconds and message["type"] == "window":
                    end_s = min(end_s, time.monotonic() + seconds)
                try:
                    show(message)
                except BrokenPipeError:  # as in `pdwatch demo | head`
                    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
                    end_s = 0

    with demo_plant(publish, listen) as config:
        link = sign_in_link(config.web, ensure_token(config.service.state_dir))
        complain(f"a simulated plant, in which PD sets in after 10 s. Ctrl-C stops it.\nDashboard: {link}")
        viewer = threading.Thread(target=show_feed, daemon=True)
        viewer.start()
        try:
            tidy = partial(shutil.rmtree, config.service.state_dir.parent, ignore_errors=True)
            serve(config, done=lambda _: time.monotonic() >= end_s, tidy=tidy)
        finally:
            stopping.set()
            viewer.join(1)


class _Analysis(NamedTuple):
    model: Path | None = None
    hop: int = 4000


def _configured_analysis(config: "Config", name: str | None) -> _Analysis:
    """A trial of a site's settings must use the site's model."""
    choices = {
        each.name: _Analysis(each.model, getattr(each, "hop", _Analysis().hop)) for each in config.sources
    }
    if name in choices:
        return choices[name]
    if name is not None or len(set(choices.values())) > 1:
        raise UsageError(f"say whose model to use, with --source and one of: {', '.join(choices) or 'none'}")
    return next(iter(choices.values()), _Analysis())


@app.command(rich_help_panel=RECORDINGS)
def replay(
    paths: Paths,
    speed: Annotated[
        float | None,
        typer.Option(callback=positive, help="A multiple of real time. The default is full speed."),
    ] = None,
    config: ConfigFile = None,
    like: Annotated[
        str | None, typer.Option("--source", help="The configured source whose model and hop to use.")
    ] = None,
    model: ModelFile = None,
    rate: Rate = None,
    channel: Channel = None,
    capture_rate: Annotated[
        float,
        typer.Option(callback=positive, help="Captures a second, where the files state no trigger times."),
    ] = 10,
    start: Annotated[
        datetime | None, typer.Option(help="UTC time of the first sample. Otherwise 1970.")
    ] = None,
    live: Annotated[
        bool, typer.Option("--live", help="Use the configured feed, journal and dashboard.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Play recordings in turn, as one source, through the alarm rules of --config or the defaults."""
    from pdwatch.config import Config, load_config
    from pdwatch.config.sources import ReplaySource
    from pdwatch.pipeline.fitting import Models
    from pdwatch.service.lifecycle import serve
    from pdwatch.service.rehearsal import rehearse
    from pdwatch.service.wiring import wire_replay
    from pdwatch_drivers.recordings import strays_note
    from pdwatch_drivers.replay import Replay

    settings = load_config(config) if config else Config()
    configured = _configured_analysis(settings, like)
    model = model or configured.model
    source = ReplaySource(
        hop=configured.hop,
        name="replay",
        driver="replay",
        files=tuple(paths),
        model=model,
        speed=speed or math.inf,
        rate_hz=rate,
        channel=channel,
        capture_rate_hz=capture_rate,
    )
    if live:
        if not config or as_json or start:
            raise UsageError("--live needs --config, and goes with neither --json nor --start")
        _log_to_stderr(logging.INFO)
        service = serve(
            settings.model_copy(update={"sources": (source,)}), done=lambda it: it.instruments[0].ended
        )
        raise typer.Exit(int(service.instruments[0].had_problems))
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    start_s = start.replace(tzinfo=UTC).timestamp() if start else 0.0
    wiring = wire_replay(source, start_s)
    assert isinstance(wiring.driver, Replay)
    show = Printer(as_json, results=speed is not None, flush=speed is not None)
    try:
        monitor = rehearse(wiring, Models().for_alarms(wiring.signal, model), settings.rules, show, start_s)
    finally:
        for problem in wiring.driver.problems:
            complain(problem)
        if wiring.driver.strays:
            complain(strays_note(wiring.driver.strays))
    if not monitor.labels:
        raise PdwatchError("the recordings are shorter than one window, so nothing was heard")
    if not as_json:
        heard = ", ".join(
            f"{label} {count / monitor.labels.total():.0%}" for label, count in monitor.labels.most_common()
        )
        print(f"{monitor.labels.total()} results from model {monitor.model.id}: {heard}")
    raise typer.Exit(int(bool(wiring.driver.problems)))
