"""A survey at the receiver: a level at each frequency, and then some audio of each peak."""

import math
import time
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.receiver.peaks import Peak, find_peaks
from pdwatch_drivers.receiver.settings import ReceiverSettings, Setting, Stop, SweepSettings
from pdwatch_drivers.source import Block, Idle

if TYPE_CHECKING:
    from pdwatch_drivers.receiver.listener import Listener


class NoLevel(SourceError):
    """The receiver answers, and there is nothing to measure."""


@dataclass
class Sweep:
    """What has been measured so far. After a failure, `steps` goes on from there."""

    settings: SweepSettings
    points: list[Setting]
    column: int
    time_s: float = field(default_factory=time.time)
    simulated: bool = False
    calibrated: bool = False
    """The levels are the receiver's own, in dBµV. Otherwise they are the audio's, in dB of full scale."""
    gain: str = ""
    """As in `Tuning`, at the first frequency."""
    levels_db: list[float] = field(default_factory=list)
    peaks: list[Peak] | None = None
    passed_over: int = 0
    """Peaks beyond `max_peaks`."""
    clips: list[list[Block]] = field(default_factory=list)
    """One for each peak."""

    @classmethod
    def of(cls, receiver: ReceiverSettings, settings: SweepSettings) -> "Sweep":
        stops = (Stop(frequency_hz=each) for each in receiver.sweep_frequencies_hz(settings))
        return cls(settings, list(map(receiver.setting, stops)), receiver.channel - 1)

    @property
    def activity(self) -> str:
        if self.peaks is None:
            return f"surveying: {len(self.levels_db)} of {len(self.points)} frequencies"
        return f"surveying: listening to {len(self.peaks)} peaks"

    def steps(self, listener: "Listener") -> Iterator[float]:
        """Yields at least every second or so: 0 within a step, and its length in seconds after it."""
        self.simulated |= listener.control.simulated
        self.calibrated = listener.control.has_meter
        gain = listener.control.tuning(self.points[0]).gain
        if gain != self.gain and not self.calibrated:
            # The volume was turned, so the levels so far do not compare with those to come.
            self.levels_db, self.peaks, self.clips = [], None, []
        self.gain = gain
        for point in self.points[len(self.levels_db) :]:
            blocks = yield from _collect(listener, point, self.settings.measure_s, not self.calibrated)
            self.levels_db.append(self._level_db(blocks, point))
            yield self.settings.measure_s
        if self.peaks is None:
            self.peaks = self._choose_peaks()
        for peak in self.peaks[len(self.clips) :]:
            self.clips.append(
                (yield from _collect(listener, self.points[peak.point], self.settings.listen_s))
            )
            yield self.settings.listen_s

    def _level_db(self, blocks: list[Block], point: Setting) -> float:
        if self.calibrated:
            return math.nan if blocks[-1].level_dbuv is None else blocks[-1].level_dbuv
        # Here, since numba would slow every restart of the driver.
        from pdwatch_drivers.quasi_peak import BAND_B, QuasiPeak

        audio = np.concatenate([block.samples[:, self.column] for block in blocks])
        if not np.ptp(audio) > 0:
            raise NoLevel(f"the audio is flat at {point.frequency_hz:.0f} Hz: check its cable and volume")
        return 20 * math.log10(QuasiPeak(BAND_B, blocks[0].rate_hz).read_audio(audio))

    def _choose_peaks(self) -> list[Peak]:
        levels_db = np.array(self.levels_db)
        if np.isnan(levels_db).all():
            raise NoLevel("the receiver's meter gave no level at any frequency")
        peaks = []
        # The level jumps where the bandwidth changes.
        for _, run in groupby(range(len(levels_db)), lambda point: self.points[point].bandwidth_hz):
            band = list(run)
            found = find_peaks(levels_db[band], self.settings.prominence_db, self.settings.step_percent)
            peaks += [peak._replace(point=band[peak.point]) for peak in found]
        # Wide ones first: a crowded broadcast band must not push the plant off the list.
        peaks.sort(key=lambda peak: (peak.narrow, -peak.prominence_db))
        self.passed_over = len(peaks[self.settings.max_peaks :])
        return sorted(peaks[: self.settings.max_peaks])


@dataclass(frozen=True, slots=True)
class Surveyed(Idle):
    """Ends a scheduled survey. Its audio feeds no alarm rule and no trend."""

    sweep: Sweep | None = None


def _collect(
    listener: "Listener", point: Setting, seconds: float, settled: bool = True
) -> Generator[float, None, list[Block]]:
    blocks = []
    for reading in listener.listen(point, seconds, settled=settled):
        if isinstance(reading, Block):
            blocks.append(reading)
        yield 0.0
    return blocks
