"""`pdwatch simulate receiver`"""

import contextlib
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pdwatch.cli.app import Seed, complain, positive, simulate
from pdwatch.cli.frequencies import parse_frequency
from pdwatch.cli.simulating import FaultAfter, FaultFor, schedule_fault, stop_signal
from pdwatch.errors import UsageError
from pdwatch.messages import frequency_text
from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.simulated.receiver.faults import Fault

if TYPE_CHECKING:
    from pdwatch_drivers.simulated.receiver.plant import Emission


@simulate.command()
def receiver(
    emit: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LABEL:HZ[:DB]",
            help="A source in the plant, such as arcing:2M:30, with its level over the noise. "
            "Repeat it for more. The default is an exciter at 200k, a broadcast at 909k and PD at 8.2M.",
        ),
    ] = None,
    speed: Annotated[float, typer.Option(callback=positive, help="A multiple of real time.")] = 1.0,
    mains: Annotated[float, typer.Option(min=45, max=65, callback=positive, help="Mains in Hz.")] = 50.0,
    link: Annotated[Path | None, typer.Option(help="A lasting name for the pty, as a symbolic link.")] = None,
    play: Annotated[
        str | None, typer.Option(metavar="DEVICE", help="Send the audio to this sound card output.")
    ] = None,
    fault: Annotated[Fault | None, typer.Option(help="A fault to inject.")] = None,
    fault_after: FaultAfter = 0.0,
    fault_for: FaultFor = None,
    seed: Seed = 0,
) -> None:
    """Serve an EB200 receiver on a pty. The first line printed is the port to open."""
    from pdwatch_drivers.simulated.receiver.plant import USUAL_PLANT, Plant
    from pdwatch_drivers.simulated.receiver.server import SimulatedEb200

    if play and speed != 1:
        raise UsageError("a sound card plays in real time: leave out --speed")
    if fault is Fault.UNPLUG and fault_for and not link:
        raise UsageError("it comes back on another pty: give --link, and open that")
    emissions = [_emission(text) for text in emit] if emit else USUAL_PLANT
    stopping = stop_signal()
    with contextlib.ExitStack() as stack:
        try:
            served = stack.enter_context(SimulatedEb200(Plant(emissions, mains, seed), speed, link))
        except SourceError as error:
            raise UsageError(str(error)) from None
        schedule_fault(partial(served.inject, fault), partial(served.inject, None), fault_after, fault_for)
        print(served.port, flush=True)
        heard = ", ".join(f"{each.label} at {frequency_text(each.frequency_hz)}" for each in emissions)
        complain(f"a simulated EB200 that hears {heard}. Ctrl-C stops it")
        if play:
            served.play(play, stopping)
        stopping.wait()


def _emission(text: str) -> "Emission":
    from pdwatch_drivers.simulated.emi.sites import EMITTERS
    from pdwatch_drivers.simulated.receiver.plant import Emission

    label, *numbers = text.lower().split(":")
    if label not in EMITTERS:
        raise UsageError(f"--emit {text}: the label must be one of {', '.join(EMITTERS)}")
    with contextlib.suppress(ValueError):
        frequency, level = numbers if len(numbers) == 2 else [*numbers, "30"]
        if -20 <= float(level) <= 100:
            return Emission(label, parse_frequency(frequency), float(level))
    raise UsageError(f"--emit {text}: write it as pd:8.2M or pd:8.2M:30, with a level from -20 to 100 dB")
