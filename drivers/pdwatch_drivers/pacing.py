"""Holds a recording or a simulation to the pace of an instrument."""

import math
import time


class Pacer:
    """Sleeps against absolute deadlines, so that the time spent between calls does not add up."""

    def __init__(self, speed: float) -> None:
        """The signal starts now. `speed` is a multiple of real time; infinity never waits."""
        self._speed = speed
        self._due_s = time.monotonic()

    def wait(self, signal_s: float) -> None:
        """Return when a further `signal_s` seconds of signal would have arrived."""
        if math.isinf(self._speed):
            return
        self._due_s += signal_s / self._speed
        time.sleep(max(0.0, self._due_s - time.monotonic()))
