"""Files played in turn as one source."""

import math
import time
from collections.abc import Collection, Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.pacing import Pacer
from pdwatch_drivers.recordings import Recording
from pdwatch_drivers.source import Block, Capture, Idle, Reading
from pdwatch_drivers.waveforms.files import NotAWaveform

_BLOCKS_PER_S = 24
_MAX_BLOCK_S = 2.0


@dataclass
class Replay:
    """Waits for its reader, and so loses nothing. The join of two files at one rate is not a gap."""

    files: Sequence[Path]
    speed: float = 1.0
    loop: bool = False
    channel: int | None = None
    reference_channel: int | None = None
    rate_hz: float | None = None
    capture_rate_hz: float = 10.0
    """The pace of captures whose files do not say how far apart they were."""
    start_s: float | None = None
    """Unix time of the first sample. None is the moment of opening."""
    signal: str = "audio"
    """`audio` or `captures`. One source is never both."""
    named: Collection[Path] = ()
    """The files that the user named. The others were found in folders, and may be mere notes."""
    strays: list[Path] = field(default_factory=list)
    """Those that were."""
    problems: list[str] = field(default_factory=list, init=False)
    """A file that fails is noted here, and the next one is played. The reader empties the list."""
    _readings: Generator[Reading, None, None] | None = field(default=None, init=False)

    def open(self) -> None:
        self._time_s = time.time() if self.start_s is None else self.start_s
        self._pacer = Pacer(self.speed)
        self._readings = self._play()

    def read(self) -> Reading | None:
        assert self._readings is not None
        return next(self._readings, None)

    def close(self) -> None:
        if self._readings is not None:
            self._readings.close()

    def _play(self) -> Generator[Reading, None, None]:
        block_s = min(self.speed / _BLOCKS_PER_S, _MAX_BLOCK_S)
        broken = False
        while True:
            lap_start_s = self._time_s
            for path in self.files:
                try:
                    with Recording(path, self.rate_hz, self.channel, self.reference_channel) as recording:
                        if recording.signal != self.signal:
                            raise SourceError(
                                f"{path}: holds {recording.signal}, and this source is {self.signal}"
                            )
                        for reading in recording.readings(block_s):
                            if isinstance(reading, Capture):
                                yield from self._play_capture(reading)
                                continue
                            self._wait(len(reading.samples) / reading.rate_hz)
                            yield Block(reading.samples, reading.rate_hz, self._time_s, reading.gap or broken)
                            broken = False
                        if recording.channel_advice:
                            self.problems.append(recording.channel_advice)
                except SourceError as error:
                    if not isinstance(error, NotAWaveform) or path in self.named:
                        self.problems.append(str(error))
                        broken = True
                    elif path not in self.strays:
                        self.strays.append(path)
            if not self.loop:
                return
            if self._time_s == lap_start_s:
                raise SourceError(
                    self.problems[-1] if self.problems else f"{self.files[0]}: holds no samples"
                )

    def _play_capture(self, capture: Capture) -> Iterator[Reading]:
        segments = len(capture.volts)
        span_s = float(capture.trigger_offsets_s[-1])
        # n triggers span n - 1 intervals; one more stands for the wait for the first.
        armed_s = span_s * segments / (segments - 1) if span_s > 0 and segments > 1 else None
        armed_s = armed_s or segments / self.capture_rate_hz
        first_trigger_s = self._time_s
        steps = max(1, math.ceil(armed_s / self.speed))
        for _ in range(steps - 1):
            self._wait(armed_s / steps)
            yield Idle(armed_s / steps)
        self._wait(armed_s / steps)
        offsets_s = capture.trigger_offsets_s if segments > 1 else np.array([np.nan])
        yield replace(capture, time_s=first_trigger_s, armed_s=armed_s / steps, trigger_offsets_s=offsets_s)

    def _wait(self, signal_s: float) -> None:
        self._pacer.wait(signal_s)
        self._time_s += signal_s
