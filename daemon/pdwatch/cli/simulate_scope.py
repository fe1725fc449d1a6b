"""`pdwatch simulate scope`"""

import contextlib
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pdwatch.cli.app import Channel, Rate, Seed, complain, positive, simulate
from pdwatch.cli.simulating import FaultAfter, FaultFor, delay, schedule_fault, stop_signal
from pdwatch.errors import UsageError
from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.simulated.scope.faults import Fault

if TYPE_CHECKING:
    from pdwatch_drivers.source import Capture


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
    after: Annotated[float, typer.Option(callback=delay, help="Seconds of quiet before the pulses.")] = 0.0,
    mains: Annotated[float, typer.Option(min=10, max=1000, callback=positive, help="Mains in Hz.")] = 50.0,
    fault: Annotated[Fault | None, typer.Option(help="A fault to inject.")] = None,
    fault_after: FaultAfter = 0.0,
    fault_for: FaultFor = None,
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

    if files and kind:
        raise UsageError("give either files to replay or --signal")
    captures = _read_captures(files or [], rate, channel)
    stopping = stop_signal()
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
        if fault is not None:
            schedule_fault(partial(served.inject, fault), served.mend, fault_after, fault_for)
        print(served.resource, flush=True)
        complain(f"a simulated scope at {feed.sample_rate_hz or 5e9:g} Hz. Ctrl-C stops it")
        stopping.wait()


def _read_captures(paths: list[Path], rate_hz: float | None, channel: int | None) -> list["Capture"]:
    """Audio and notes in a folder are passed over."""
    from pdwatch_drivers.recordings import find_recordings
    from pdwatch_drivers.waveforms.files import SUFFIXES, NotAWaveform, read_waveform

    found = find_recordings(paths)
    if found.problems:
        raise SourceError(found.problems[0])
    captures = []
    for path in found.recordings:
        if path in paths:
            captures.append(read_waveform(path, rate_hz, channel).capture())
        elif path.suffix.lower() in SUFFIXES:
            with contextlib.suppress(NotAWaveform):
                captures.append(read_waveform(path, rate_hz, channel).capture())
    return captures
