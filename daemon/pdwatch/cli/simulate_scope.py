"""`pdwatch simulate scope`"""

import contextlib
import signal
import threading
from pathlib import Path
from typing import Annotated

import typer

from pdwatch.cli.app import Channel, Rate, Seed, complain, positive, simulate
from pdwatch.errors import UsageError
from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.simulated.scope.faults import Fault


def _delay(value: float) -> float:
    if not 0 <= value <= 1e6:
        raise typer.BadParameter("must be from 0 to 1,000,000 seconds")
    return value


@simulate.command()
def scope(
    files: Annotated[
        list[Path] | None, typer.Argument(help="Saved captures, or folders of them, to replay in a loop.")
    ] = None,
    kind: Annotated[
        str | None,
        typer.Option(
            "--signal",
            metavar="NAME",
            help="cavity (the default), surface, corona, floating, interference, or none for a quiet plant.",
        ),
    ] = None,
    pulse_rate: Annotated[float, typer.Option(callback=positive, help="Pulses a second.")] = 50.0,
    after: Annotated[float, typer.Option(callback=_delay, help="Seconds of quiet before the pulses.")] = 0.0,
    mains: Annotated[float, typer.Option(min=10, max=1000, callback=positive, help="Mains in Hz.")] = 50.0,
    fault: Annotated[Fault | None, typer.Option(help="A fault to inject.")] = None,
    fault_after: Annotated[float, typer.Option(callback=_delay, help="Seconds before the fault.")] = 0.0,
    fault_for: Annotated[
        float | None,
        typer.Option(callback=positive, max=1e6, help="Seconds until a lasting fault is mended."),
    ] = None,
    host: Annotated[
        str | None,
        typer.Option(help="Loopback address. The default is 127.0.0.1, or another if that is taken."),
    ] = None,
    rate: Rate = None,
    channel: Channel = None,
    seed: Seed = 0,
) -> None:
    """Serve a LeCroy scope over VICP on loopback. The first line printed is its VISA resource."""
    from pdwatch_drivers.simulated.scope.feeds import Feed, Pulses, Replay
    from pdwatch_drivers.simulated.scope.server import SimulatedScope
    from pdwatch_drivers.waveforms.files import SUFFIXES, NotAWaveform, read_waveform

    if files and kind:
        raise UsageError("give either files to replay or --signal")
    captures = []
    for given in files or []:
        if not given.is_dir():
            captures.append(read_waveform(given, rate, channel).capture())
        for path in sorted(given.rglob("*")):
            if path.suffix.lower() in SUFFIXES and not path.name.startswith("."):
                with contextlib.suppress(NotAWaveform):
                    captures.append(read_waveform(path, rate, channel).capture())
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())

    with contextlib.ExitStack() as stack:
        try:
            feed: Feed
            if files:
                feed = Replay(captures, pulse_rate, after, mains_hz=mains)
            else:
                kind = (kind or "cavity").lower()
                feed = Pulses(None if kind == "none" else kind, pulse_rate, after, seed, mains_hz=mains)
            try:
                served = stack.enter_context(SimulatedScope(feed, host=host or "127.0.0.1"))
            except SourceError:
                served = stack.enter_context(SimulatedScope(feed, host=host))
        except SourceError as error:
            raise UsageError(str(error)) from None
        if fault is not None and not fault_after:
            served.inject(fault)
        print(served.resource, flush=True)
        complain(f"a simulated scope at {feed.sample_rate_hz or 5e9:g} Hz. Ctrl-C stops it")
        if fault is not None and fault_after and not stopping.wait(fault_after):
            served.inject(fault)
        if not stopping.wait(fault_for):
            served.mend()
        stopping.wait()
