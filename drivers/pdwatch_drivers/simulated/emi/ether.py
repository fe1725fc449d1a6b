"""Complex baseband at the receiver's input, before any filter.

Levels are as the 9 kHz reference filter would show them: a pulse of height 1 peaks at 1, hiss of
level 1 has an RMS of 1, and a carrier of amplitude 1 reads 1. Ambient noise has level 1.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pdwatch_drivers.jit import kernel

AUDIO_RATE_HZ = 24_000
"""Also the rate of the envelopes and modulations that emitters hand over. A frame is one such sample."""
REFERENCE_BANDWIDTH_HZ = 9000.0
IMPULSE_BANDWIDTH_HZ = 9400.0
NOISE_BANDWIDTH_HZ = 7500.0
OVERHANG_FRAMES = 2400
"""How far an event may last beyond the stretch in which it begins."""

Floats = NDArray[np.float64]

_TURN = np.exp(2j * np.pi * np.arange(4096) / 4096).astype(np.complex64)
# Picking from a table is much faster than drawing. The magnitudes are Rayleigh's quantiles, and
# golden-ratio steps spread the angles evenly, so the table has no mean to act as a carrier.
_RANKS = np.arange(1 << 14) + 0.5
_GAUSSIAN = (np.sqrt(-np.log(_RANKS / len(_RANKS))) * np.exp(1j * np.pi * (1 + 5**0.5) * _RANKS)).astype(
    np.complex64
)


@dataclass(frozen=True, slots=True)
class Emitter:
    emit: Callable[["Ether"], None]
    """Writes whatever begins between the ether's `start_s` and `stop_s`."""
    level_db: float
    """Its usual height over the ambient noise."""


class Ether:
    """Renders stretch after stretch. Time runs on, so mains phase and unfinished events carry over."""

    def __init__(
        self,
        rng: np.random.Generator,
        *,
        oversampling: int = 4,
        path: NDArray[np.complex64] | None = None,
        coherent: bool = False,
        start_s: float = 0.0,
    ) -> None:
        """`path` is the sensor's response to an impulse. `coherent` pulses all arrive in phase."""
        self.rng = rng
        self.oversampling = oversampling
        self.rate_hz = AUDIO_RATE_HZ * oversampling
        self.frames = 0
        self._first_frame = round(start_s * AUDIO_RATE_HZ)
        self._path = np.ones(1, np.complex64) if path is None else path
        self._coherent = coherent
        self._gain = 1.0
        self._baseband = np.zeros(OVERHANG_FRAMES * oversampling, np.complex64)

    @property
    def start_s(self) -> float:
        return self._first_frame / AUDIO_RATE_HZ

    @property
    def stop_s(self) -> float:
        return (self._first_frame + self.frames) / AUDIO_RATE_HZ

    def render(
        self, frames: int, heard: Iterable[tuple[Emitter, float]], noise: float = 1.0
    ) -> NDArray[np.complex64]:
        """The next `frames * oversampling` samples: each emitter times its gain, and noise."""
        overhang = self._baseband[self.frames * self.oversampling :]
        self._first_frame += self.frames
        self.frames = frames
        self._baseband = np.zeros((frames + OVERHANG_FRAMES) * self.oversampling, np.complex64)
        self._baseband[: len(overhang)] = overhang
        for emitter, self._gain in heard:
            emitter.emit(self)
        self._gain = 1.0
        if noise:
            self.hiss(self.start_s, np.full(frames, noise))
        return self._baseband[: frames * self.oversampling]

    def ticks(self, rate_hz: float) -> NDArray[np.int64]:
        """The numbers of the periods of a clock that begin in this stretch."""
        return np.arange(math.ceil(self.start_s * rate_hz), math.ceil(self.stop_s * rate_hz))

    def arrivals(self, rate_hz: float) -> Floats:
        """The times of a Poisson process in this stretch, in no order."""
        count = self.rng.poisson(rate_hz * self.frames / AUDIO_RATE_HZ)
        return self.rng.uniform(self.start_s, self.stop_s, count)

    def frame_times_s(self) -> Floats:
        return self.start_s + np.arange(self.frames) / AUDIO_RATE_HZ

    def scatter(self, spread_db: float, count: int) -> Floats:
        """Log-normal factors about 1."""
        return np.exp(self.rng.standard_normal(count) * (spread_db * math.log(10) / 20))

    def pulses(self, times_s: Floats, heights: Floats, shape: Floats | None = None) -> None:
        """Impulses, or pulses of a `shape` that is sampled at the baseband's rate."""
        path = self._path if shape is None else np.convolve(self._path, shape).astype(np.complex64)
        areas = (heights * (self._gain * self.rate_hz / IMPULSE_BANDWIDTH_HZ)).astype(np.complex64)
        if not self._coherent:
            areas *= _TURN[self.rng.integers(len(_TURN), size=len(areas))]
        starts = ((times_s - self.start_s) * self.rate_hz).astype(np.int64)
        _add_pulses(self._baseband, starts, areas, path)

    def hiss(self, start_s: float, levels: Floats) -> None:
        """Gaussian noise with a level for each frame."""
        span = self._baseband[max(0, round((start_s - self.start_s) * self.rate_hz)) :]
        levels = levels[: len(span) // self.oversampling]
        picks = self.rng.bit_generator.random_raw(len(levels) * self.oversampling // 4 + 1).view(np.uint16)
        scale = self._gain * math.sqrt(self.rate_hz / NOISE_BANDWIDTH_HZ)
        _add_hiss(span, (levels * scale).astype(np.float32), self.oversampling, picks, _GAUSSIAN)

    def carrier(self, amplitudes: Floats, offsets_hz: Floats, turns: float) -> float:
        """A wave through the whole stretch, from a phase of `turns`. Returns the phase that it ends at."""
        scaled = (amplitudes * self._gain).astype(np.float32)
        return _add_carrier(
            self._baseband, scaled, offsets_hz / self.rate_hz, self.oversampling, turns, _TURN
        )


@kernel(fastmath=True)
def _add_pulses(
    baseband: NDArray[np.complex64],
    starts: NDArray[np.int64],
    areas: NDArray[np.complex64],
    path: NDArray[np.complex64],
) -> None:
    for pulse in range(len(starts)):
        if starts[pulse] < 0:
            continue
        span = baseband[starts[pulse] :]
        area = areas[pulse]
        for i in range(min(len(path), len(span))):
            span[i] += area * path[i]


@kernel(fastmath=True)
def _add_hiss(
    baseband: NDArray[np.complex64],
    levels: NDArray[np.float32],
    oversampling: int,
    picks: NDArray[np.uint16],
    table: NDArray[np.complex64],
) -> None:
    for frame in range(len(levels)):
        level = levels[frame]
        for step in range(oversampling):
            i = np.uint64(frame * oversampling + step)
            baseband[i] += level * table[np.uint64(picks[i] >> 2)]


@kernel(fastmath=True)
def _add_carrier(
    baseband: NDArray[np.complex64],
    amplitudes: NDArray[np.float32],
    turns_per_sample: Floats,
    oversampling: int,
    turns: float,
    table: NDArray[np.complex64],
) -> float:
    for frame in range(len(amplitudes)):
        level, advance = amplitudes[frame], turns_per_sample[frame]
        for step in range(oversampling):
            turns += advance
            i = np.uint64(frame * oversampling + step)
            baseband[i] += level * table[np.uint64(int(turns * 4096) & 4095)]
    return turns % 1.0
