"""The simulated scope's trigger, memory and converter. Time is handed in."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pdwatch_drivers.simulated.scope.faults import Fault, Quirks
from pdwatch_drivers.simulated.scope.feeds import Feed, Screen, Times, Volts
from pdwatch_drivers.simulated.scope.panel import CHANNELS, MEMORY_POINTS, Channel, Panel
from pdwatch_drivers.waveforms import trc, wavedesc
from pdwatch_drivers.waveforms.wavedesc import Descriptor

MODEL = "SIMULATED"
REFERENCE_PEAK_V = 3.0
CLOCK_AT_POWER_ON_S = 1.2e9
"""In January 2008: a real scope's clock can be years off."""

# Bits of the INR register.
CAPTURED = 1
SEGMENT_TAKEN = 16
READY = 8192

_CODES_PER_DIVISION = 32
_AMPLIFIER_NOISE_CODES = 0.4
_NOISE_CREST = 4.0
"""The background trips the trigger only when the level is within this many standard deviations."""
_MAX_TRIES = 4000
"""Pulses looked at in one step. A flood of them below the level must not hold up the replies."""


@dataclass(frozen=True, slots=True)
class _Memory:
    """A finished capture, with the settings under which it was taken."""

    times_s: Times
    volts: Volts
    screen: Screen
    nominal_segments: int
    source: str
    channels: dict[str, Channel]


class Acquisition:
    """The sensor is on the channel that is the trigger's source, and the mains is on all others."""

    def __init__(self, feed: Feed, panel: Panel, quirks: Quirks, faults: set[Fault]) -> None:
        self._feed, self._panel, self._quirks, self._faults = feed, panel, quirks, faults
        self.mode = "STOP"
        self.events = 0
        self.live_s = 0.0
        """All the time spent ready to trigger: the truth, against which a driver can be checked."""
        self.triggers = 0
        """All segments taken, but for forced ones."""
        self._rng = np.random.default_rng(0)
        self._seen_to_s = 0.0
        self._memory: _Memory | None = None
        self._times_s: list[float] = []
        self._rows: list[Volts] = []

    @property
    def _screen(self) -> Screen:
        return self._panel.screen(self._feed.sample_rate_hz)

    @property
    def _wanted(self) -> int:
        if self._panel.sequence == "OFF":
            return 1
        return max(1, min(self._panel.segments, MEMORY_POINTS // self._screen.points))

    def arm(self, now_s: float, mode: str) -> None:
        if self.mode == mode == "SINGLE":
            self.force(now_s)
            return
        self.mode = mode
        self.events |= READY
        self.restart(now_s)

    def restart(self, now_s: float) -> None:
        """As any change of a setting does."""
        self._times_s, self._rows = [], []
        self._seen_to_s = now_s

    def force(self, now_s: float) -> None:
        """A stopped scope ignores it."""
        if self.mode != "STOP":
            self._take(np.array([now_s]), self._background(1))

    def stop(self) -> None:
        if self._rows and self._quirks.unfilled != "discarded":
            self._finish()
        self.mode = "STOP"
        self._times_s, self._rows = [], []

    def advance(self, now_s: float) -> None:
        """Take whatever has triggered up to now."""
        if self.mode in ("AUTO", "NORM"):
            # Running free, each capture replaces the one before.
            self._seen_to_s = max(self._seen_to_s, now_s - 0.1)
        tries = 0
        while self.mode != "STOP" and self._seen_to_s < now_s:
            start_s, end_s = self._seen_to_s, min(now_s, self._seen_to_s + 0.25)
            room = self._wanted - len(self._rows)
            times_s = self._candidates(start_s, end_s) if tries < _MAX_TRIES else np.empty(0)
            if len(times_s) >= room:
                times_s = times_s[:room]
                end_s = float(times_s[-1]) + self._screen.points / self._screen.rate_hz
            self.live_s += end_s - start_s
            self._seen_to_s = end_s
            if len(times_s):
                tries += len(times_s) + 20
                self._trigger(times_s)
        if self.mode == "AUTO":
            self.force(now_s)

    def _trips_on_noise(self) -> bool:
        level_v = self._panel.channels[self._panel.source].level_v
        return abs(level_v) < _NOISE_CREST * self._feed.noise_v

    def _candidates(self, start_s: float, end_s: float) -> Times:
        if self._panel.source not in CHANNELS or not self._connected():
            return np.empty(0)
        if self._trips_on_noise():
            return np.arange(start_s, end_s, 1e-4)
        return self._feed.times(start_s, end_s)

    def _connected(self) -> bool:
        sensor = self._panel.channels.get(self._panel.source, self._panel.channels["C1"])
        return Fault.UNPLUG not in self._faults and sensor.coupling not in ("OVL", "GND")

    def _background(self, count: int) -> Volts:
        if self._connected():
            return self._feed.background(count, self._screen)
        division_v = self._panel.channels.get(self._panel.source, Channel()).division_v
        noise_v = _AMPLIFIER_NOISE_CODES / 2 * division_v / _CODES_PER_DIVISION
        return self._rng.normal(0, noise_v, (count, self._screen.points)).astype(np.float32)

    def _trigger(self, times_s: Times) -> None:
        if self._trips_on_noise():
            rows = self._background(len(times_s))
        else:
            rows = self._feed.pulses(times_s, self._screen)
        channel = self._panel.channels[self._panel.source]
        past = rows >= channel.level_v if channel.slope == "POS" else rows <= channel.level_v
        crossed = (past[:, 1:] & ~past[:, :-1]).any(axis=1)
        if crossed.any():
            self.triggers += int(crossed.sum())
            self._take(times_s[crossed], rows[crossed])

    def _take(self, times_s: Times, rows: Volts) -> None:
        self._times_s += times_s.tolist()
        self._rows += list(rows)
        if self._wanted > 1 and self._quirks.reports_segments:
            self.events |= SEGMENT_TAKEN
        if len(self._rows) >= self._wanted:
            self._finish()
            self.events |= CAPTURED
            if self.mode == "SINGLE":
                self.mode = "STOP"

    def _finish(self) -> None:
        if Fault.REPEAT not in self._faults:
            panel = self._panel
            channels = {name: replace(channel) for name, channel in panel.channels.items()}
            source = panel.source if panel.source in CHANNELS else "C1"
            times_s, volts = np.array(self._times_s), np.stack(self._rows)
            self._memory = _Memory(times_s, volts, self._screen, self._wanted, source, channels)
        self._times_s, self._rows = [], []

    def waveform(self, name: str) -> bytes:
        """The last capture, however old. A channel that holds none sends a descriptor of no samples."""
        memory, panel = self._memory, self._panel
        described = Descriptor(
            little_endian=panel.order == "LO",
            instrument=f"LECROY{MODEL}".encode(),
            source=CHANNELS.index(name),
        )
        if memory is None or memory.channels[name].trace == "OFF":
            return b"#9%09d" % wavedesc.SIZE + wavedesc.pack(described)
        channel, screen = memory.channels[name], memory.screen
        step_v = channel.division_v / _CODES_PER_DIVISION
        volts = memory.volts if name == memory.source else self._mains(memory, step_v)
        levels = np.clip(np.rint((volts + channel.offset_v) / step_v), -128, 127)
        scale = 256 if panel.size == "WORD" else 1
        codes: NDArray[np.int8] | NDArray[np.int16]
        codes = (levels * scale).astype(np.int16) if scale > 1 else levels.astype(np.int8)
        described = described._replace(
            gain_v=step_v / scale,
            offset_v=channel.offset_v,
            top_code=127 * scale,
            bottom_code=-128 * scale,
            nominal_segments=memory.nominal_segments,
            interval_s=1 / screen.rate_hz,
            start_s=-screen.pretrigger * (screen.points - 2) / screen.rate_hz,
        )
        first_s = float(memory.times_s[0])
        padded = self._quirks.unfilled == "padded"
        return trc.encode(
            codes, memory.times_s - first_s, CLOCK_AT_POWER_ON_S + first_s, described, padded=padded
        )

    def _mains(self, memory: _Memory, step_v: float) -> Volts:
        screen = memory.screen
        from_trigger_s = (np.arange(screen.points) - screen.pretrigger * screen.points) / screen.rate_hz
        turns = self._feed.mains_hz * memory.times_s % 1
        angles = (2 * np.pi * np.add.outer(turns, self._feed.mains_hz * from_trigger_s)).astype(np.float32)
        noise = self._rng.standard_normal(angles.shape, np.float32) * (_AMPLIFIER_NOISE_CODES * step_v)
        return np.asarray(REFERENCE_PEAK_V * np.sin(angles) + noise, np.float32)
