"""What a source delivers, and the three operations that every source has."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

RAIL = 0.98
"""Audio from here to full scale sits at the converter's limit: 8-bit PCM ends at 0.992, µ-law at 0.980."""


@dataclass(frozen=True, slots=True)
class Tuning:
    """What a receiver was listening to. Audio heard under unequal tunings is never compared."""

    frequency_hz: float
    bandwidth_hz: float | None = None
    gain: str = ""
    """The attenuator and gain settings, as text. A change starts a new baseline."""


@dataclass(frozen=True, slots=True)
class Block:
    """Audio at the source's own rate, of any length."""

    samples: NDArray[np.float32]
    """A row a frame and a column a channel. Full scale is 1."""
    rate_hz: float
    time_s: float | None = None
    """Unix time just after the last frame, as nearly as is known. None in a file."""
    gap: bool = False
    """This block does not continue the one before."""
    overflows: int = 0
    """Times that samples were lost since the block before. Any implies `gap`."""
    tuning: Tuning | None = None
    level_dbuv: float | None = None
    """The receiver's own level reading, where it has one."""


@dataclass(frozen=True, slots=True)
class Capture:
    """One arming of an oscilloscope: a segment for each trigger."""

    volts: NDArray[np.float32]
    """A row a segment."""
    rate_hz: float
    trigger_offsets_s: NDArray[np.float64]
    """Each segment's trigger, from the first, by the scope's time base. NaN where a file states none."""
    clipped: NDArray[np.bool_]
    """Whether each segment touches the converter's limit."""
    time_s: float | None = None
    """Unix time of the first trigger by the host's clock. None in a file."""
    armed_s: float | None = None
    """Time spent ready to trigger since the reading before: dead time is left out. None in a file."""
    reference_volts: NDArray[np.float64] | None = None
    """The mains reference at each trigger."""
    forced: bool = False
    """Taken without a trigger, to check the noise floor. Never a pulse."""


@dataclass(frozen=True, slots=True)
class Idle:
    """The instrument answers and has nothing to deliver, as a scope on healthy insulation does."""

    armed_s: float = 0.0
    """Time spent ready to trigger since the reading before."""
    activity: str | None = None
    """What keeps it from listening, such as a sweep. The source's health says so meanwhile."""


Reading = Block | Capture | Idle


class Source(Protocol):
    """An instrument, a file or a simulated device. Retry and health belong to whoever reads it.

    Constructing one touches no hardware. Each operation raises `SourceError` when it fails.
    """

    def open(self) -> None:
        """Connect and apply every setting."""

    def read(self) -> Reading | None:
        """Wait about a second at most for the next reading. None means that a recording has ended."""

    def close(self) -> None:
        """Release the device, whether or not `open` succeeded."""
