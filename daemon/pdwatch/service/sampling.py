"""Reads a configured source for a command, in a child process as the service does."""

from collections.abc import Generator
from contextlib import closing

from pdwatch.service.child import stream_readings
from pdwatch.service.process import ChildProcess
from pdwatch.service.wiring import Wiring
from pdwatch_drivers.source import Reading


def driver_process(wiring: Wiring) -> ChildProcess:
    deadlines = {"start_deadline_s": wiring.start_deadline_s, "deadline_s": wiring.deadline_s}
    return ChildProcess(stream_readings, wiring.driver, quiet=True, **deadlines)


def sample(wiring: Wiring) -> Generator[tuple[Reading, bool], None, None]:
    """Each reading, and whether it is simulated. The first failure raises `ChildError`."""
    child, simulated = driver_process(wiring), wiring.simulated
    try:
        with closing(child.messages()) as messages:
            for kind, value in messages:
                if kind == "opened":
                    simulated = simulated or value
                elif kind == "reading":
                    yield value[0], simulated
    finally:
        child.end()
