"""The part of the Rohde & Schwarz EB200's SCPI that a monitor needs."""

import re

from pdwatch_drivers.receiver.control import Control, Refused, Value, value_text
from pdwatch_drivers.receiver.settings import Setting

_HEADERS = {
    "frequency": "FREQ",
    "mode": "DEM",
    "bandwidth": "BAND",
    "auto attenuator": "INP:ATT:AUTO",
    "attenuator": "INP:ATT:STAT",
    "agc": "GCON:MODE",
    "gain": "GCON",
    "squelch": "OUTP:SQU",
    "volume": "SYST:AUD:VOL",
}
_SWITCHES = {"0": "OFF", "OFF": "OFF", "1": "ON", "ON": "ON"}
_NO_READING = 9e37
"""SCPI's infinity and not-a-number lie above this."""
_MAX_ERRORS = 50


class Eb200(Control):
    """It has no noise blanker to turn off."""

    has_meter = True

    def level_dbuv(self) -> float | None:
        level_dbuv = self._number(self._ask('SENS:DATA? "VOLT:AC"'))
        return level_dbuv if abs(level_dbuv) < _NO_READING else None

    def audio_port(self) -> int:
        """Where `pdwatch simulate receiver` serves its audio. No real receiver is asked this."""
        port = self._ask("SIM:AUD:PORT?")
        if not (port.isdigit() and 0 < int(port) < 65536):
            raise self._line.garbled(port)
        return int(port)

    def _greet(self) -> str:
        # A reply that was owed to an earlier connection may come first.
        for _ in range(3):
            identity = self._ask("*IDN?")
            self._line.drain()
            if identity.count(",") >= 2:
                break
        else:
            raise self._line.garbled(identity)
        # Otherwise a level may come as two binary bytes.
        self._send("FORM:DATA ASC")
        self._errors()
        return identity

    def _knobs(self, setting: Setting) -> dict[str, Value]:
        return {
            "frequency": setting.frequency_hz,
            "mode": "AM",
            "bandwidth": setting.bandwidth_hz,
            "auto attenuator": "OFF",
            "attenuator": "ON" if setting.attenuator_db else "OFF",
            "agc": "FIX",
            "gain": setting.gain,
            "squelch": "OFF",
        }

    def _write(self, knob: str, value: Value) -> None:
        self._send(f"{_HEADERS[knob]} {value_text(value)}")
        if errors := self._errors():
            raise Refused("; ".join(errors))

    def _read(self, knob: str) -> Value:
        reply = self._ask(f"{_HEADERS[knob]}?").upper()
        if knob in ("mode", "agc"):
            if not reply.isalnum() or reply.isdigit():
                raise self._line.garbled(reply)
            return reply
        if knob in ("auto attenuator", "attenuator", "squelch"):
            if reply not in _SWITCHES:
                raise self._line.garbled(reply)
            return _SWITCHES[reply]
        return self._number(reply)

    def _errors(self) -> list[str]:
        """A command that sets has no reply, so a refusal shows only in this queue."""
        errors: list[str] = []
        while len(errors) < _MAX_ERRORS:
            reply = self._ask("SYST:ERR?")
            if not (found := re.match(r'([+-]?\d+), ?"', reply)):
                raise self._line.garbled(reply)
            if not int(found[1]):
                break
            errors.append(reply)
        return errors

    def _send(self, command: str) -> None:
        # As Hamlib sends it: the first CR ends whatever noise on the line has begun.
        self._line.send(f"\r{command}", "\r")

    def _ask(self, query: str) -> str:
        self._send(query)
        return self._line.receive()
