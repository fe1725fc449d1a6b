"""One driver's child process, and the loop that analyses what it sends."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pdwatch.alarms.board import Moment
from pdwatch.models.file import Model
from pdwatch.service.analysis import Analysis
from pdwatch.service.monitor import Monitor
from pdwatch.service.sampling import driver_process
from pdwatch.service.supervisor import Supervisor
from pdwatch.service.wiring import Tap, Wiring
from pdwatch_drivers.source import Reading

_MAX_LAG_S = 1.0
_LONGEST_TURN_S = 0.5
_MAX_DEAD_TIME_S = 5.0


def clock() -> Moment:
    return Moment(time.time(), time.monotonic())


class Turns:
    """Lets one instrument analyse at a time.

    A window is a dozen short kernels. Threads that share the GIL between those spend more time
    handing it over than they gain from a second core.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()

    @contextmanager
    def take(self) -> Iterator[None]:
        lock = self._lock
        taken = lock.acquire(timeout=_LONGEST_TURN_S)
        if not taken and self._lock is lock:
            # Its holder is stuck or very slow, and must not hold up the other sources.
            self._lock = threading.Lock()
        try:
            yield
        finally:
            if taken:
                lock.release()


_TURNS = Turns()


class Instrument(Supervisor):
    def __init__(
        self,
        wiring: Wiring,
        models: Sequence[Model],
        lock: threading.Lock,
        monitor_of: Callable[[Tap, Wiring, bool | None], Monitor],
    ) -> None:
        """`lock` guards the monitors. `monitor_of` also takes whether it is simulated, once that is known."""
        super().__init__(wiring.name, driver_process(wiring))
        self.wiring = wiring
        self.analyses = [
            Analysis(tap, wiring.signal, model) for tap, model in zip(wiring.taps, models, strict=True)
        ]
        self.busy_since_s: float | None = None
        self.ended = False
        self.had_problems = False
        self._shared, self._monitor_of = lock, monitor_of
        self._monitors = [monitor_of(tap, wiring, None) for tap in wiring.taps]
        self._last_sent_s: float | None = None

    def take(self, kind: str, value: Any) -> None:
        if kind == "reading":
            with _TURNS.take():
                self._analyse(*value)
        elif kind == "opened":
            with self._shared:
                simulated = self.wiring.simulated or value
                self._monitors = [self._monitor_of(tap, self.wiring, simulated) for tap in self.wiring.taps]
        elif kind == "problem":
            self.had_problems = True
            self.log.warn(value)
        elif kind == "ended":
            self._interrupt("the recording has ended", restarts=False)
            self.ended = True

    def failed(self, cause: str) -> None:
        self._interrupt(cause, restarts=True)

    def _analyse(self, reading: Reading, sent_s: float) -> None:
        self.busy_since_s = started_s = time.monotonic()
        # A recording played fast waits for the analysis by design.
        slow = self.wiring.speed <= 1 and started_s - sent_s > _MAX_LAG_S
        live = self.wiring.speed == 1 and self._last_sent_s is not None
        elapsed_s = min(sent_s - (self._last_sent_s or 0.0), _MAX_DEAD_TIME_S) if live else 0.0
        self._last_sent_s = sent_s
        for analysis, monitor in zip(self.analyses, self._monitors, strict=True):
            before_s = time.monotonic()
            results = analysis.feed(reading)
            with self._shared:
                now = clock()
                monitor.vitals.analysis_s += now.steady_s - before_s
                monitor.hear(reading, results, elapsed_s, now)
                if slow:
                    monitor.vitals.note_slow(now)
        self.busy_since_s = None

    def _interrupt(self, cause: str, *, restarts: bool) -> None:
        self.busy_since_s = self._last_sent_s = None
        for analysis, monitor in zip(self.analyses, self._monitors, strict=True):
            try:
                results = analysis.end()
                with self._shared:
                    monitor.hear(None, results, 0.0, clock())
            except Exception as error:  # the analysis may be what failed, and supervision must go on
                self.log.warn(f"its last window was lost: {error!r}")
            with self._shared:
                monitor.vitals.fail(cause, clock(), restarts=restarts)
