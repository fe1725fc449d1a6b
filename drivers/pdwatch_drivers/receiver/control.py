"""What every protocol shares: nothing counts as set until it has been read back."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar

from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.receiver.line import Line
from pdwatch_drivers.receiver.settings import ReceiverSettings, Setting
from pdwatch_drivers.source import Tuning

Value = float | str

# Radios hold a gain or a squelch in 256 steps, and tune in whole hertz.
_TOLERANCES = {"frequency": 1.0, "gain": 0.005, "squelch": 0.005}


class Refused(SourceError):
    """The receiver answers, but does not take a setting."""


class Control(ABC):
    """A protocol names its knobs in `_knobs`, and says how to write and read each."""

    has_meter: ClassVar[bool]
    """It reads levels in dBµV."""

    def __init__(self, settings: ReceiverSettings) -> None:
        self.identity = ""
        self._line = Line(settings)
        self._by_hand = settings.set_by_hand
        self._held: dict[str, Value] = {}
        self._volume: Value | None = None

    def open(self) -> None:
        self._held = {}
        self._line.open()
        self._line.drain()
        self.identity = self._greet()
        self._volume = self._read_volume()

    def close(self) -> None:
        self._line.close()

    @property
    def simulated(self) -> bool:
        return any(word in self.identity.lower() for word in ("simulated", "(dummy)"))

    def tune(self, setting: Setting) -> bool:
        """Set what differs, which after `open` is everything. Returns whether anything did."""
        wanted = {knob: value for knob, value in self._knobs(setting).items() if knob not in self._by_hand}
        changes = {knob: value for knob, value in wanted.items() if self._held.get(knob) != value}
        self._held, refusals = {}, {}
        for knob, value in changes.items():
            try:
                self._write(knob, value)
                if not _agree(knob, found := self._read(knob), value):
                    refusals[knob] = f"it stays at {value_text(found)}"
            except Refused as refusal:
                refusals[knob] = str(refusal)
        if refusals:
            causes = ", ".join(
                f"{knob} {value_text(changes[knob])} ({why})" for knob, why in refusals.items()
            )
            if not refusals.keys() & {"frequency", "mode"}:
                causes += "; what it lacks, or takes only at its panel, belongs in set_by_hand"
            raise Refused(str(self._line.error(f"it refused {causes}")))
        self._held = wanted
        return bool(changes)

    def confirm(self) -> None:
        """Raises unless every setting still holds."""
        try:
            found = {knob: (value, self._read(knob)) for knob, value in self._held.items()}
        except Refused as refusal:
            raise self._line.error(f"it no longer reports its settings: {refusal}") from refusal
        if self._volume is not None:
            found["volume"] = self._volume, self._read_volume() or 0.0
        if changes := [
            f"{knob} from {value_text(before)} to {value_text(after)}"
            for knob, (before, after) in found.items()
            if not _agree(knob, before, after)
        ]:
            self._held = {}
            raise self._line.error(f"changed at its front panel or by another program: {', '.join(changes)}")

    def tuning(self, setting: Setting) -> Tuning:
        """The bandwidth and the volume move levels as the gain does, and so count as part of it."""
        gain = (
            f"attenuator {setting.attenuator_db} dB, gain {setting.gain:g}, width {setting.bandwidth_hz} Hz"
        )
        if self._volume is not None:
            gain += f", volume {value_text(self._volume)}"
        return Tuning(setting.frequency_hz, float(setting.bandwidth_hz), gain)

    def level_dbuv(self) -> float | None:
        return None

    def _number(self, reply: str) -> float:
        try:
            number = float(reply)
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise self._line.garbled(reply)
        return number

    def _read_volume(self) -> Value | None:
        """The operator sets it to suit the sound card, so it is only watched."""
        try:
            return self._read("volume")
        except Refused:
            return None

    @abstractmethod
    def _greet(self) -> str:
        """Get ready for commands, and return what the receiver calls itself."""

    @abstractmethod
    def _knobs(self, setting: Setting) -> dict[str, Value]:
        """In the order in which they are to be set."""

    @abstractmethod
    def _write(self, knob: str, value: Value) -> None: ...

    @abstractmethod
    def _read(self, knob: str) -> Value: ...


def _agree(knob: str, one: Value, other: Value) -> bool:
    if isinstance(one, str) or isinstance(other, str):
        return one == other
    return abs(one - other) <= _TOLERANCES.get(knob, 0.0)


def value_text(value: Value) -> str:
    return value if isinstance(value, str) else f"{value:.10g}"
