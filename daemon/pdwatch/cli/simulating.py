"""What the commands that serve a simulated instrument share."""

import signal
import threading
from collections.abc import Callable
from typing import Annotated

import typer

from pdwatch.cli.app import positive


def delay(value: float) -> float:
    """An option's callback."""
    if not 0 <= value <= 1e6:
        raise typer.BadParameter("must be from 0 to 1,000,000 seconds")
    return value


FaultAfter = Annotated[float, typer.Option(callback=delay, help="Seconds before the fault.")]
FaultFor = Annotated[
    float | None, typer.Option(callback=positive, max=1e6, help="Seconds until a lasting fault is mended.")
]


def stop_signal() -> threading.Event:
    """Set by Ctrl-C or SIGTERM."""
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    return stopping


def schedule_fault(
    inject: Callable[[], None], mend: Callable[[], None], after_s: float, for_s: float | None
) -> None:
    """With no delay, the fault is there before this returns, and so before any client."""
    if not after_s:
        inject()
    for action, due_s in (inject, after_s), (mend, for_s and after_s + for_s):
        if due_s:
            timer = threading.Timer(due_s, action)
            timer.daemon = True
            timer.start()
