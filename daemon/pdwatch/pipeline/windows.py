"""From blocks at any rate to stamped, quality-checked windows at 24 kHz."""

from dataclasses import dataclass

import numpy as np
import soxr
from numpy.typing import NDArray

from pdwatch.features.window import RATE_HZ, WINDOW_SAMPLES
from pdwatch.pipeline.quality import MAX_MAGNITUDE, assess
from pdwatch.pipeline.result import Quality
from pdwatch.pipeline.ring import RingBuffer
from pdwatch_drivers.source import Block, Tuning

# A sound card's clock drifts by seconds a day, and the host's can be stepped. A late block is neither,
# so the stamps follow only a difference that lasts.
_DRIFT_LIMIT_S = 0.5
_DRIFT_PATIENCE_S = 10.0
_NO_WINDOWS = np.empty((0, WINDOW_SAMPLES), dtype=np.float32)


@dataclass(frozen=True, slots=True)
class Windows:
    """Consecutive windows with no gap among them."""

    samples: NDArray[np.float32]
    """A row a window."""
    qualities: list[Quality]
    first_index: int
    offsets_s: list[float]
    """Each window's first sample, counted in samples heard since the source began."""
    origin_s: float | None
    """Add this to an offset for Unix time."""
    continues: bool
    """No gap parts the first of these from the window before."""
    tuning: Tuning | None

    @property
    def usable(self) -> list[int]:
        """The rows whose quality allows a label."""
        return [row for row, quality in enumerate(self.qualities) if quality in ("ok", "clipped")]


class _Stretch:
    """Audio at one rate and one tuning, with no gap."""

    def __init__(self, block: Block, hop: int, offset_s: float) -> None:
        self.rate_hz, self.tuning, self.offset_s = block.rate_hz, block.tuning, offset_s
        self.cut = 0
        self._hop = hop
        self._ring = RingBuffer(WINDOW_SAMPLES, hop)
        self._resampler = None
        if block.rate_hz != RATE_HZ:
            self._resampler = soxr.ResampleStream(block.rate_hz, RATE_HZ, 1, dtype="float32", quality="HQ")
        self._bias: np.float32 | None = None
        self._raw = np.empty(0, dtype=np.float32)
        self._raw_start = self._frames = 0
        self._waiting: list[NDArray[np.float32]] = []

    def push(self, raw: NDArray[np.float32], last: bool) -> tuple[NDArray[np.float32], list[Quality]]:
        ratio = self.rate_hz / RATE_HZ
        self._waiting.append(raw)
        self._frames += len(raw)
        # Most live blocks cannot complete a window, and cost least if they wait for one that can.
        if not last and self._frames + 1 < (self.cut * self._hop + WINDOW_SAMPLES - 1) * ratio:
            return _NO_WINDOWS, []
        kept, self._raw = len(self._raw), np.concatenate([self._raw, *self._waiting])
        raw, self._waiting = self._raw[kept:], []
        windows = self._ring.push(raw if self._resampler is None else self._resample(raw, last))
        qualities = []
        for window in windows:
            start = round(self.cut * self._hop * ratio) - self._raw_start
            arrived = self._raw[start : start + round(WINDOW_SAMPLES * ratio)]
            qualities.append(assess(arrived))
            if qualities[-1] == "overloaded":
                # Unfiltered, so that as evidence it still has its flat tops.
                window[:] = arrived[np.arange(WINDOW_SAMPLES) * len(arrived) // WINDOW_SAMPLES]
            self.cut += 1
        spent = min(round(self.cut * self._hop * ratio) - self._raw_start, len(self._raw))
        self._raw, self._raw_start = self._raw[spent:], self._raw_start + spent
        return windows, qualities

    def _resample(self, raw: NDArray[np.float32], last: bool) -> NDArray[np.float32]:
        assert self._resampler is not None
        usable = np.abs(raw) < MAX_MAGNITUDE
        # The filter starts from zero, so a DC offset would ring like a pulse at either end.
        if self._bias is None:
            self._bias = raw[0] if usable[0] else np.float32(0)
        centred = raw - self._bias
        if not usable.all():
            centred[~usable] = 0
        resampled: NDArray[np.float32] = self._resampler.resample_chunk(centred, last=last)
        return resampled + self._bias


class Windower:
    """Follows one channel. No window spans a gap, a retune or a change of rate."""

    def __init__(self, hop: int = WINDOW_SAMPLES, column: int = 0) -> None:
        self._hop = hop
        self._column = column
        self._stretch: _Stretch | None = None
        self._next_index = 0
        self._heard_s = 0.0
        self._origin_s: float | None = None
        self._adrift_s = 0.0

    def push(self, block: Block) -> list[Windows]:
        stretch = self._stretch
        broken = (
            block.gap or stretch is None or (block.rate_hz, block.tuning) != (stretch.rate_hz, stretch.tuning)
        )
        done = self.end() if broken else []
        if not len(block.samples):
            return done
        if self._stretch is None:
            self._stretch = _Stretch(block, self._hop, self._heard_s)
        block_s = len(block.samples) / block.rate_hz
        self._heard_s += block_s
        if block.time_s is not None:
            self._follow_clock(block.time_s - self._heard_s, block_s)
        return done + self._cut(block.samples[:, self._column], last=False)

    def end(self) -> list[Windows]:
        """The audio stops here: release what the resampler holds, and drop the unfinished window."""
        done = self._cut(np.empty(0, dtype=np.float32), last=True) if self._stretch else []
        self._stretch = self._origin_s = None
        return done

    def _follow_clock(self, origin_s: float, block_s: float) -> None:
        adrift = self._origin_s is not None and abs(origin_s - self._origin_s) > _DRIFT_LIMIT_S
        self._adrift_s = self._adrift_s + block_s if adrift else 0.0
        if self._origin_s is None or self._adrift_s > _DRIFT_PATIENCE_S:
            self._origin_s, self._adrift_s = origin_s, 0.0

    def _cut(self, raw: NDArray[np.float32], last: bool) -> list[Windows]:
        stretch = self._stretch
        assert stretch is not None
        first = stretch.cut
        samples, qualities = stretch.push(raw, last)
        if not qualities:
            return []
        offsets_s = [stretch.offset_s + index * self._hop / RATE_HZ for index in range(first, stretch.cut)]
        windows = Windows(
            samples, qualities, self._next_index, offsets_s, self._origin_s, first > 0, stretch.tuning
        )
        self._next_index += len(qualities)
        return [windows]
