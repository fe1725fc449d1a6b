"""Files played in turn as one source."""

import math
import time
from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.pacing import BLOCKS_PER_S, Pacer, block_frames
from pdwatch_drivers.recordings import Recording
from pdwatch_drivers.source import Block, Capture, Idle, Reading
from pdwatch_drivers.waveforms.files import NotAWaveform

_MAX_BLOCK_S = 2.0
_MAX_SEQUENCE_S = 7 * 86_400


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
    useful_frames: Mapping[float, int] = field(default_factory=dict)
    """As `block_frames` takes it."""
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
        self._rate_hz, self._frames = 0.0, 0
        self._readings = self._play()

    def read(self) -> Reading | None:
        assert self._readings is not None
        return next(self._readings, None)

    def close(self) -> None:
        if self._readings is not None:
            self._readings.close()

    def _play(self) -> Generator[Reading, None, None]:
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
                        for reading in self._read_file(recording):
                            if isinstance(reading, Capture):
                                yield from self._play_capture(reading)
                                continue
                            yield from self._play_audio(reading, reading.gap or broken)
                            broken = False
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

    def _read_file(self, recording: Recording) -> Iterator[Block | Capture]:
        try:
            yield from recording.readings(_MAX_BLOCK_S)
        finally:  # a damaged file is judged on what it holds
            if recording.channel_advice:
                self.problems.append(recording.channel_advice)

    def _play_audio(self, block: Block, gap: bool) -> Iterator[Block]:
        """Blocks end on a grid that runs on through the joins of files, so that no window waits for more."""
        rate_hz, samples = block.rate_hz, block.samples
        if gap or rate_hz != self._rate_hz:
            self._rate_hz, self._frames = rate_hz, 0
        frames = block_frames(rate_hz, min(self.speed / BLOCKS_PER_S, _MAX_BLOCK_S), self.useful_frames)
        while len(samples):
            count = frames - self._frames % frames
            part, samples = samples[:count], samples[count:]
            self._frames += len(part)
            self._wait(len(part) / rate_hz)
            yield Block(part, rate_hz, self._time_s, gap)
            gap = False

    def _play_capture(self, capture: Capture) -> Iterator[Reading]:
        """A second at a time, as a scope would deliver it, since the alarm rules look for persistence."""
        segments, offsets_s = len(capture.volts), capture.trigger_offsets_s
        timed = bool(offsets_s[-1] > 0 and (np.diff(offsets_s) >= 0).all())
        times_s = offsets_s if timed else np.arange(segments) / self.capture_rate_hz
        # n triggers span n - 1 intervals; one more stands for the wait after the last.
        length_s = times_s[-1] * segments / (segments - 1) if timed and segments > 1 else 0.0
        length_s = float(length_s or segments / self.capture_rate_hz)
        if length_s > _MAX_SEQUENCE_S:
            raise SourceError(f"a sequence of {length_s / 86_400:.3g} days is too long to replay")
        start_s, steps = self._time_s, math.ceil(length_s / min(1.0, self.speed))
        first = 0
        for step in range(1, steps + 1):
            self._wait(length_s / steps)
            end = int(times_s.searchsorted(length_s * step / steps))
            if end == first:
                yield Idle(length_s / steps)
                continue
            part = slice(first, end)
            yield replace(
                capture,
                volts=capture.volts[part],
                clipped=capture.clipped[part],
                reference_volts=None if capture.reference_volts is None else capture.reference_volts[part],
                trigger_offsets_s=times_s[part] - times_s[first] if timed else np.full(end - first, np.nan),
                time_s=start_s + float(times_s[first]),
                armed_s=length_s / steps,
            )
            first = end

    def _wait(self, signal_s: float) -> None:
        self._pacer.wait(signal_s)
        self._time_s += signal_s
