"""How a receiver is reached and set. Light to import, as the service's configuration inherits this."""

import re
from collections import Counter
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

BAND_C_FROM_HZ = 30_000_000
BAND_B_WIDTH_HZ, BAND_C_WIDTH_HZ = 9_000, 120_000
EB200_ATTENUATOR_DB = 30
MAX_SWEEP_POINTS = 20_000


def _check_unit(frequency_hz: float) -> float:
    if not 9e3 <= frequency_hz <= 3e9:
        raise ValueError("must be from 9 kHz to 3 GHz, in hertz: write 8.2 MHz as 8.2e6")
    return float(round(frequency_hz))


Frequency = Annotated[float, AfterValidator(_check_unit)]
Bandwidth = Annotated[int, Field(ge=150, le=1_000_000)]
Attenuation = Annotated[int, Field(ge=0, le=100)]
Knob = Literal["bandwidth", "attenuator", "preamplifier", "agc", "gain", "squelch", "blanker", "reduction"]


class _Gains(NamedTuple):
    lowest: float
    usual: float
    highest: float


GAINS = {"eb200": _Gains(-30, 50, 110), "rigctld": _Gains(0, 1, 1)}
"""An EB200 takes the input level in dBµV that it should expect. Hamlib takes a share of full RF gain."""


class Setting(NamedTuple):
    """All that differs from one frequency to another."""

    frequency_hz: float
    bandwidth_hz: int
    attenuator_db: int
    gain: float


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Stop(_Table):
    """One frequency of the plan. What it leaves out comes from its source."""

    frequency_hz: Frequency
    dwell_s: float | None = Field(default=None, ge=1, le=86_400)
    bandwidth_hz: Bandwidth | None = None
    attenuator_db: Attenuation | None = None
    gain: float | None = None


class SweepSettings(_Table):
    start_hz: Frequency = 150e3
    stop_hz: Frequency = 100e6
    step_percent: float = Field(default=1.0, ge=0, le=100)
    """Of the frequency. A step is never less than the bandwidth, so 0 leaves no gaps."""
    measure_s: float = Field(default=1.0, ge=0.05, le=60)
    listen_s: float = Field(default=3.0, ge=0.5, le=30)
    prominence_db: float = Field(default=6.0, gt=0)
    max_peaks: int = Field(default=12, ge=1, le=50)

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.stop_hz <= self.start_hz:
            raise ValueError("a sweep must stop at a higher frequency than it starts at")
        return self


class SurveySchedule(SweepSettings):
    every_h: float = Field(default=24.0, gt=0, le=24 * 366)
    slice_s: float = Field(default=10.0, ge=1, le=86_400)
    """How long a survey may keep the receiver before the plan has another round."""
    keep: int = Field(default=60, ge=2, le=1000)


class ReceiverSettings(_Table):
    protocol: Literal["eb200", "rigctld"] = "eb200"
    port: str = Field(min_length=1)
    """A serial device, or the `host:port` of a rigctld or a serial device server."""
    baud: int = Field(default=19_200, ge=300, le=921_600)
    framing: str = Field(default="7E1", pattern=r"^[78][NEOneo][12]$")
    handshake: bool = True
    """RTS/CTS."""
    timeout_s: float = Field(default=1.0, gt=0, le=10)
    device: str | None = Field(default=None, min_length=1)
    """The audio input. None takes the audio of `pdwatch simulate receiver`."""
    channel: int = Field(default=1, ge=1, le=256)
    rate_hz: int | None = Field(default=None, ge=6_000, le=192_000)
    bandwidth_hz: Bandwidth | None = None
    attenuator_db: Attenuation = 0
    gain: float | None = None
    set_by_hand: tuple[Knob, ...] = ()
    """What the receiver lacks, or does not let be set remotely."""
    settle_s: float = Field(default=0.3, ge=0.05, le=5)
    """For the receiver to settle, and for its audio to pass through the sound card."""
    dwell_s: float = Field(default=10.0, ge=1, le=86_400)
    plan: tuple[Stop, ...] = Field(default=(), max_length=100)
    survey: SurveySchedule | None = None

    @property
    def on_network(self) -> bool:
        return bool(re.fullmatch(r"(\[[0-9a-fA-F:.]+\]|[\w.-]+):\d{1,5}", self.port))

    def setting(self, stop: Stop) -> Setting:
        cispr_hz = BAND_B_WIDTH_HZ if stop.frequency_hz < BAND_C_FROM_HZ else BAND_C_WIDTH_HZ
        gains = stop.gain, self.gain, GAINS[self.protocol].usual
        return Setting(
            stop.frequency_hz,
            stop.bandwidth_hz or self.bandwidth_hz or cispr_hz,
            self.attenuator_db if stop.attenuator_db is None else stop.attenuator_db,
            next(gain for gain in gains if gain is not None),
        )

    def sweep_frequencies_hz(self, sweep: SweepSettings) -> list[float]:
        """Steps are whole bandwidths, so that every receiver can tune them and two sweeps agree."""
        frequencies_hz, frequency_hz = [], sweep.start_hz
        while frequency_hz < sweep.stop_hz:
            frequencies_hz.append(frequency_hz)
            if len(frequencies_hz) >= MAX_SWEEP_POINTS:
                raise ValueError(f"a sweep may have {MAX_SWEEP_POINTS:,} points at most; take longer steps")
            width_hz = self.setting(Stop(frequency_hz=frequency_hz)).bandwidth_hz
            frequency_hz += width_hz * max(1, round(frequency_hz * sweep.step_percent / 100 / width_hz))
        return [*frequencies_hz, sweep.stop_hz]

    @model_validator(mode="after")
    def _check_receiver(self) -> Self:
        if not self.port.isprintable() or "://" in self.port:
            raise ValueError("port must be a serial device such as /dev/ttyUSB0, or host:port")
        if self.protocol == "rigctld" and not self.on_network:
            raise ValueError("port must be the address of rigctld, such as 127.0.0.1:4532")
        if self.protocol == "rigctld" and self.device is None:
            raise ValueError("device must name the audio input that the receiver is wired to")
        lowest, _, highest = GAINS[self.protocol]
        for stop in Stop(frequency_hz=BAND_C_FROM_HZ), *self.plan:
            setting = self.setting(stop)
            if not lowest <= setting.gain <= highest:
                raise ValueError(f"with {self.protocol}, gain must be from {lowest:g} to {highest:g}")
            if self.protocol == "eb200" and setting.attenuator_db not in (0, EB200_ATTENUATOR_DB):
                raise ValueError(f"with eb200, attenuator_db must be 0 or {EB200_ATTENUATOR_DB}")
        for frequency_hz, count in Counter(stop.frequency_hz for stop in self.plan).items():
            if count > 1:
                raise ValueError(f"the plan lists {frequency_hz:.0f} Hz {count} times; lengthen its dwell_s")
        if self.survey:
            self.sweep_frequencies_hz(self.survey)
        return self
