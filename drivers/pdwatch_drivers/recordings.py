"""Saved signals of every format: finding them, and reading them as blocks or captures."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self

import numpy as np

from pdwatch_drivers import audio_file
from pdwatch_drivers.audio_file import AudioFile
from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.source import RAIL, Block, Capture
from pdwatch_drivers.waveforms import files as waveform_files

MIN_AUDIO_RATE_HZ = 6_000
MAX_AUDIO_RATE_HZ = 192_000
MAX_CAPTURE_POINTS = 100_000_000
# Scopes store the sample interval as a float32.
_RATE_TOLERANCE = 1e-4
# An input with nothing plugged in is seldom flat: it hisses, with peaks below this share of full scale.
_HISS = 0.002
_FAR_LOUDER = 10
_MAX_BLOCK_SAMPLES = 1 << 21


@dataclass
class Found:
    recordings: list[Path] = field(default_factory=list)
    strays: list[Path] = field(default_factory=list)
    """Files in the folders whose names end like no recording's. Hidden files are in neither list."""
    problems: list[str] = field(default_factory=list)
    """Paths that are missing, unreadable or hold no recording."""


def find_recordings(paths: Iterable[Path]) -> Found:
    """Named files as they come, and the contents of folders in counting order (`a2` before `a10`)."""
    found = Found()
    for path in paths:
        if path.is_dir():
            before = len(found.recordings), len(found.problems)
            _walk(path, found, set())
            if (len(found.recordings), len(found.problems)) == before:
                found.problems.append(f"{path}: the folder holds no recordings")
        elif path.exists():
            found.recordings.append(path)
        else:
            found.problems.append(f"{path}: no such file or folder")
    return found


def strays_note(strays: Sequence[Path]) -> str:
    more = f" and {len(strays) - 3} more" if len(strays) > 3 else ""
    return f"passed over, as not recordings: {', '.join(map(str, strays[:3]))}{more}"


def _walk(folder: Path, found: Found, seen: set[Path]) -> None:
    seen.add(folder.resolve())
    try:
        entries = sorted(folder.iterdir(), key=_counting_order)
    except OSError as error:
        found.problems.append(f"{folder}: {error.strerror}")
        return
    for entry in entries:
        if entry.name.startswith(".") or entry.name == "__MACOSX":
            continue
        if entry.is_dir():
            if entry.resolve() not in seen:
                _walk(entry, found, seen)
        elif entry.suffix.lower() in audio_file.SUFFIXES | waveform_files.SUFFIXES:
            found.recordings.append(entry)
        else:
            found.strays.append(entry)


def _counting_order(path: Path) -> tuple[str, str]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name.casefold()), path.name


def _open(path: Path, rate_hz: float | None, channel: int | None) -> AudioFile | waveform_files.Waveform:
    """Old scopes number their files, as `STC1.000`, so under an unknown ending the content decides."""
    suffix = path.suffix.lower()
    if suffix not in waveform_files.SUFFIXES:
        try:
            return AudioFile(path)
        except SourceError:
            if suffix in audio_file.SUFFIXES or not waveform_files.may_be_waveform(path):
                raise
    return waveform_files.read_waveform(path, rate_hz, channel)


class Recording:
    """An open file. Up to 192 kHz it is audio; above that, captures."""

    def __init__(
        self,
        path: Path,
        rate_hz: float | None = None,
        channel: int | None = None,
        reference_channel: int | None = None,
    ) -> None:
        """`rate_hz` serves a file that states none. Channels count from 1; a reference is a second column."""
        self.path = path
        self._channel = channel or 1
        self._columns = [self._channel - 1, reference_channel - 1] if reference_channel else None
        self._file = _open(path, rate_hz, channel)
        if isinstance(self._file, AudioFile):
            self.rate_hz = self._file.rate_hz
            self.segments, self.points_per_segment = 1, self._file.frames
        else:
            self.rate_hz = 1 / self._file.interval_s
            self.segments, self.points_per_segment = self._file.volts.shape
        self.channels = self._file.channels
        if self._channel > self.channels:
            self.close()
            raise SourceError(f"{path}: has no channel {channel}, only {self.channels}")
        if reference_channel and not (
            isinstance(self._file, AudioFile) and reference_channel <= self.channels
        ):
            self.close()
            raise SourceError(f"{path}: has no audio channel {reference_channel} for the mains reference")
        is_audio = self.rate_hz <= MAX_AUDIO_RATE_HZ * (1 + _RATE_TOLERANCE)
        self.signal: Literal["audio", "captures"] = "audio" if is_audio else "captures"
        self._chosen_by_user = bool(channel or reference_channel)
        self._swings = np.zeros(self.channels)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if isinstance(self._file, AudioFile):
            self._file.close()

    def readings(self, block_s: float = 10.0) -> Iterator[Block | Capture]:
        """The chosen channel, once through."""
        if self.rate_hz < MIN_AUDIO_RATE_HZ * (1 - _RATE_TOLERANCE):
            raise SourceError(
                f"{self.path}: its rate of {self.rate_hz:g} Hz is too low: audio needs {MIN_AUDIO_RATE_HZ} Hz"
            )
        if self.signal == "audio":
            yield from self.blocks(block_s)
        elif isinstance(self._file, AudioFile):
            yield self._whole_file_as_capture()
        else:
            yield self._file.capture()

    def blocks(self, block_s: float = 10.0) -> Iterator[Block]:
        """The chosen channel as audio, whatever its rate. A gap parts one segment from the next."""
        frames = max(1, round(min(block_s * self.rate_hz, _MAX_BLOCK_SAMPLES / self.channels)))
        if isinstance(self._file, AudioFile):
            first = None
            for samples in self._file.blocks(frames):
                if self.channels > 1 and self._swings[self._channel - 1] < _HISS:
                    first = samples[0] if first is None else first
                    self._swings = np.fmax(self._swings, np.fmax.reduce(np.abs(samples - first), axis=0))
                yield Block(
                    samples[:, self._columns or slice(self._channel - 1, self._channel)], self.rate_hz
                )
            return
        rate_hz = float(f"{self.rate_hz:.6g}")
        for segment, volts in enumerate(self._file.volts):
            for start in range(0, len(volts), frames):
                samples = volts[start : start + frames, np.newaxis].astype(np.float32)
                yield Block(samples, rate_hz, gap=segment > 0 and start == 0)

    def statistics(self) -> tuple[float, float, float]:
        """The least, greatest and mean of the chosen channel's finite values. NaN if it has none."""
        lowest = highest = math.nan
        total, count = 0.0, 0
        file = self._file
        for part in (
            (block.samples for block in self.blocks()) if isinstance(file, AudioFile) else [file.volts]
        ):
            if (finite := part[np.isfinite(part)]).size:
                lowest, highest = np.fmin(lowest, float(finite.min())), np.fmax(highest, float(finite.max()))
                total, count = total + float(finite.sum(dtype=np.float64)), count + finite.size
        return float(lowest), float(highest), total / count if count else math.nan

    @property
    def channel_advice(self) -> str | None:
        """After reading: what to tell the user if the channel seems dead and another does not."""
        swing, live = self._swings[self._channel - 1], int(self._swings.argmax()) + 1
        if swing >= _HISS or self._swings.max() <= _FAR_LOUDER * swing or (swing and self._chosen_by_user):
            return None
        state = f"channel {self._channel} is {'all but flat' if swing else 'flat'}"
        return f"{self.path}: {state}, but channel {live} is not; try --channel {live}"

    def _whole_file_as_capture(self) -> Capture:
        if not 0 < self.points_per_segment <= MAX_CAPTURE_POINTS:
            raise SourceError(
                f"{self.path}: at {self.rate_hz:g} Hz it is one capture, which may have 1 to "
                f"{MAX_CAPTURE_POINTS:,} points and has {self.points_per_segment:,}"
            )
        volts = np.concatenate([block.samples[:, 0] for block in self.blocks()])[np.newaxis]
        clipped = np.array([RAIL <= np.abs(volts).max() <= 1])
        return Capture(volts, self.rate_hz, np.array([np.nan]), clipped)
