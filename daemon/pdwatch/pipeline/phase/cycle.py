"""Where a window lies in the mains cycle, and so where its pulses do."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pdwatch.features.window import RATE_HZ
from pdwatch_drivers.jit import kernel

Pulses = NDArray[np.float32]
"""A row a pulse: its sample in the window, or its phase in degrees, and its height."""


class Cycle(NamedTuple):
    turns: float
    """The phase of the window's first sample."""
    frequency_hz: float

    def place(self, pulses: Pulses) -> Pulses:
        """The same pulses with phases in place of samples."""
        placed = np.empty_like(pulses)
        _place(pulses, self.turns, self.frequency_hz / RATE_HZ, placed)
        return placed


def list_pulses(heights: NDArray[np.float32]) -> Pulses:
    """From a row of `Extraction.pulse_heights`."""
    pulses = np.empty((len(heights), 2), np.float32)
    return pulses[: _list(heights, pulses)]


@kernel
def _list(heights: NDArray[np.float32], pulses: Pulses) -> int:
    count = 0
    for i in range(len(heights)):
        if heights[i] > 0:
            pulses[count, 0], pulses[count, 1] = i, heights[i]
            count += 1
    return count


@kernel
def _place(pulses: Pulses, first_turns: float, turns_per_sample: float, placed: Pulses) -> None:
    for n in range(len(pulses)):
        turns = first_turns + pulses[n, 0] * turns_per_sample
        placed[n, 0], placed[n, 1] = 360 * (turns - np.floor(turns)), pulses[n, 1]
