"""What every waveform format is read into, and the limits that they share."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.source import Capture

MAX_BYTES = 256 * 2**20
MAX_SAMPLES = 64_000_000
MAX_SEGMENTS = 100_000
MAX_VOLTS = 1e12
"""Far above any reading in volts or in counts, and its square still fits a float32."""


class NotAWaveform(SourceError):
    """The file is plainly something else, such as notes. A walk through a folder may pass over it."""


@dataclass(slots=True)
class Waveform:
    """One channel of a file or of a reply."""

    volts: NDArray[np.float32]
    """A row a segment."""
    interval_s: float
    """As stated, with the rounding of its format."""
    rate_hz: float
    trigger_offsets_s: NDArray[np.float64]
    """Each segment's trigger, from the first. NaN where none is stated."""
    clipped: NDArray[np.bool_]
    """Whether each segment touches the converter's limit. False where the format does not say."""
    channels: int = 1
    """How many the file has."""
    reference_volts: NDArray[np.float64] | None = None
    forced: bool = False

    def capture(self) -> Capture:
        return Capture(
            self.volts,
            self.rate_hz,
            self.trigger_offsets_s,
            self.clipped,
            reference_volts=self.reference_volts,
            forced=self.forced,
        )


def nominal_rate_hz(interval_s: float) -> float:
    """Seven digits: 0.2 ns is stored as a float32, whose inverse is 4,999,999,933 Hz."""
    if not 1e-15 <= interval_s <= 1e6:
        raise SourceError(f"the sample interval, {interval_s:g} s, is impossible")
    return float(f"{1 / interval_s:.7g}")


def check_size(segments: int, samples: int) -> None:
    if samples > MAX_SAMPLES:
        raise SourceError(f"{samples:,} samples are over the limit of {MAX_SAMPLES:,}")
    if segments > MAX_SEGMENTS:
        raise SourceError(f"{segments:,} segments are over the limit of {MAX_SEGMENTS:,}")


def channel_index(channel: int | None, channels: int) -> int:
    if channel is not None and not 1 <= channel <= channels:
        raise SourceError(f"there is no channel {channel}: it has {channels}")
    return (channel or 1) - 1
