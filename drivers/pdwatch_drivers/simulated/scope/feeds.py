"""What the simulated scope's input sees: a defect, interference, nothing, or saved captures.

Time is in seconds since the scope was switched on, when the mains phase was 0.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.simulated import uhf
from pdwatch_drivers.source import Capture

MAX_PULSE_RATE_HZ = 100_000

Times = NDArray[np.float64]
Volts = NDArray[np.float32]


@dataclass(frozen=True, slots=True)
class Screen:
    """The part of the signal that a trigger records."""

    points: int
    rate_hz: float
    pretrigger: float


class Feed(Protocol):
    mains_hz: float
    noise_v: float
    sample_rate_hz: float | None
    """The only rate at which this signal exists, if it was recorded."""

    def times(self, start_s: float, end_s: float) -> Times:
        """Of the pulses, in order."""

    def pulses(self, times_s: Times, screen: Screen) -> Volts:
        """A row for each of those times."""

    def background(self, count: int, screen: Screen) -> Volts: ...


class Pulses:
    """One of `uhf.KINDS` at `rate_hz` pulses a second, from `after_s` on. None is a healthy, quiet plant."""

    sample_rate_hz: float | None = None

    def __init__(
        self,
        kind: str | None,
        rate_hz: float = 50.0,
        after_s: float = 0.0,
        seed: int = 0,
        *,
        mains_hz: float = 50.0,
        noise_v: float = uhf.NOISE_V,
    ) -> None:
        if kind is not None and kind not in uhf.KINDS:
            raise SourceError(f"no signal is called {kind!r}; there are {', '.join(uhf.KINDS)}")
        _check_pulse_rate(rate_hz)
        self.mains_hz, self.noise_v = mains_hz, noise_v
        self._kind, self._rate_hz, self._after_s = kind or "noise", rate_hz, after_s
        self._rng = np.random.default_rng(seed)
        self._site = uhf.Site.draw(self._rng)

    def times(self, start_s: float, end_s: float) -> Times:
        start_s = max(start_s, self._after_s)
        if self._kind == "noise" or start_s >= end_s:
            return np.empty(0)
        return uhf.trigger_times(self._kind, start_s, end_s, self._rate_hz, self._rng, self.mains_hz)

    def pulses(self, times_s: Times, screen: Screen) -> Volts:
        return self._segments(self._kind, times_s, screen)

    def background(self, count: int, screen: Screen) -> Volts:
        return self._segments("noise", np.zeros(count), screen)

    def _segments(self, kind: str, times_s: Times, screen: Screen) -> Volts:
        return uhf.segments(
            kind,
            len(times_s),
            self._site,
            self._rng,
            points=screen.points,
            trigger_fraction=screen.pretrigger,
            noise_v=self.noise_v,
            rate_hz=screen.rate_hz,
            phases_deg=times_s * self.mains_hz % 1 * 360,
        )


class Replay:
    """Saved captures in a loop, with their own trigger times. Those that have none come at `rate_hz`."""

    noise_v = 0.0

    def __init__(
        self,
        captures: Sequence[Capture],
        rate_hz: float = 50.0,
        after_s: float = 0.0,
        *,
        mains_hz: float = 50.0,
    ) -> None:
        _check_pulse_rate(rate_hz)
        captures = [capture for capture in captures if not capture.forced]
        rates_hz = {capture.rate_hz for capture in captures}
        if len(rates_hz) != 1:
            found = ", ".join(f"{rate:g} Hz" for rate in sorted(rates_hz)) or "none"
            raise SourceError(f"a replay needs triggered captures of one sample rate, and these have {found}")
        self.mains_hz = mains_hz
        self.sample_rate_hz: float | None = rates_hz.pop()
        self._after_s = after_s
        self._rows = [row for capture in captures for row in capture.volts]
        gaps_s = np.concatenate([np.diff(capture.trigger_offsets_s, append=np.nan) for capture in captures])
        ends_s = np.where(gaps_s > 0, gaps_s, 1 / rate_hz).cumsum()
        self._loop_s = float(ends_s[-1])
        self._offsets_s = np.concatenate([[0.0], ends_s[:-1]])

    def times(self, start_s: float, end_s: float) -> Times:
        first, last = (max((time_s - self._after_s) // self._loop_s, 0) for time_s in (start_s, end_s))
        loops_s = self._after_s + np.arange(first, last + 1)[:, np.newaxis] * self._loop_s
        times_s = (loops_s + self._offsets_s).ravel()
        return np.asarray(times_s[(times_s >= start_s) & (times_s < end_s)])

    def pulses(self, times_s: Times, screen: Screen) -> Volts:
        # 10 ns is more than these times are rounded by, and less than any scope's gap between triggers.
        within_s = (times_s - self._after_s + 1e-8) % self._loop_s
        rows = np.searchsorted(self._offsets_s, within_s, "right") - 1
        return np.stack([_fit(self._rows[row], screen) for row in rows])

    def background(self, count: int, screen: Screen) -> Volts:
        """What precedes the first pulse."""
        row = self._rows[0]
        return np.tile(np.resize(row[: max(len(row) // 20, 1)], screen.points), (count, 1))


def _fit(row: Volts, screen: Screen) -> Volts:
    """A longer record is cut around its peak, and a shorter one is filled up with its resting level."""
    rest_v = np.median(row)
    if len(row) <= screen.points:
        return np.pad(row, (0, screen.points - len(row)), constant_values=rest_v)
    start = int(np.abs(row - rest_v).argmax()) - round(screen.pretrigger * screen.points)
    start = min(max(start, 0), len(row) - screen.points)
    return row[start : start + screen.points]


def _check_pulse_rate(rate_hz: float) -> None:
    if not 0 < rate_hz <= MAX_PULSE_RATE_HZ:
        raise SourceError(f"the pulse rate must be above 0 and at most {MAX_PULSE_RATE_HZ:,} a second")
