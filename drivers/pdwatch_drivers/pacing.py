"""The pace at which audio is delivered: how long a block is, and when a recording gives the next."""

import math
import time
from collections.abc import Mapping

BLOCKS_PER_S = 24


def block_frames(rate_hz: float, least_s: float, useful_frames: Mapping[float, int]) -> int:
    """The length of a block that lasts `least_s` or more, and ends where its reader can use it.

    `useful_frames` is, by rate, the least that is of use. Waking for less costs more than the analysis.
    """
    useful = useful_frames.get(rate_hz, 1)
    return useful * math.ceil(rate_hz * least_s / useful)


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
