"""The EB200's commands, with no I/O: a line in, and perhaps a reply out."""

import re
import struct
from collections import deque
from dataclasses import replace
from typing import Any

from pdwatch_drivers.receiver.settings import GAINS
from pdwatch_drivers.simulated.emi.ether import AUDIO_RATE_HZ
from pdwatch_drivers.simulated.receiver.front_end import FrontEnd, Panel

IDENTITY = "pdwatch,simulated EB200,0,1"
BANDWIDTHS_HZ = (150, 300, 600, 1500, 2400, 6000, 9000, 15_000, 30_000, 50_000, 120_000, 150_000)

_UNDEFINED = -113, "Undefined header"
_BAD_WORD = -141, "Invalid character data"
_CONFLICT = -221, "Settings conflict"
_OUT_OF_RANGE = -222, "Data out of range"
_NO_READING = "9.91E37"
_METER_SETTLES_S = 1.0

_SWITCH = {"ON": True, "1": True, "OFF": False, "0": False}
# For each header, the panel's field and its words, or the limits of its number.
_WORDS: dict[str, tuple[str, dict[str, Any]]] = {
    "DEM": ("mode", {mode: mode for mode in ("AM", "FM", "USB", "LSB", "CW")}),
    "INP:ATT:STAT": ("attenuator", _SWITCH),
    "INP:ATT:AUTO": ("auto_attenuator", _SWITCH),
    "OUTP:SQU": ("squelch", _SWITCH),
    "GCON:MODE": ("agc", {"AGC": True, "AUTO": True, "MGC": False, "FIX": False}),
    "FORM:DATA": ("packed", {"PACKED": True, "PACK": True, "ASCII": False, "ASC": False}),
}
_NUMBERS = {
    "FREQ": ("frequency_hz", 9e3, 3e9),
    "BAND": ("bandwidth_hz", BANDWIDTHS_HZ[0], BANDWIDTHS_HZ[-1]),
    "GCON": ("gain_dbuv", GAINS["eb200"].lowest, GAINS["eb200"].highest),
    "SYST:AUD:VOL": ("volume", 0, 1),
}
_UNITS = {"": 1.0, "HZ": 1.0, "KHZ": 1e3, "MHZ": 1e6, "GHZ": 1e9}


class _ScpiError(Exception):
    pass


class Instrument:
    def __init__(self, front_end: FrontEnd, audio_port: int) -> None:
        self.front_end = front_end
        self.refusing = False
        self.listened_to = False
        """Something takes its audio, and so moves its time on."""
        self._audio_port = audio_port
        self._errors: deque[str] = deque(maxlen=10)

    def obey(self, line: str) -> bytes | None:
        header, _, argument = line.strip().upper().partition(" ")
        header, argument = header.removeprefix(":").removeprefix("SENS:"), argument.strip()
        try:
            if header.endswith("?"):
                reply = self._answer(header[:-1], argument)
                return reply if isinstance(reply, bytes) else reply.encode()
            if header:
                self._set(header, argument)
        except _ScpiError as error:
            code, text = error.args
            self._errors.append(f'{code},"{text};{re.sub("[^A-Z0-9:?*. ]", "", line.upper())[:40]}"')
        return None

    def turn(self, **changes: Any) -> None:
        """As a hand at the front panel does."""
        if (panel := replace(self.front_end.panel, **changes)) != self.front_end.panel:
            self.front_end.set(panel)

    def _set(self, header: str, argument: str) -> None:
        if header == "*CLS":
            self._errors.clear()
        elif header == "*RST":
            self.front_end.set(Panel())
        elif header not in _WORDS and header not in _NUMBERS:
            raise _ScpiError(*_UNDEFINED)
        elif self.refusing:
            raise _ScpiError(*_CONFLICT)
        elif header in _WORDS:
            name, words = _WORDS[header]
            if argument not in words:
                raise _ScpiError(*_BAD_WORD)
            self.turn(**{name: words[argument]})
        else:
            name, lowest, highest = _NUMBERS[header]
            found = re.fullmatch(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:E[+-]?\d+)?) *([KMG]?HZ|)", argument)
            if not found:
                raise _ScpiError(*_BAD_WORD)
            if not lowest <= (value := float(found[1]) * _UNITS[found[2]]) <= highest:
                raise _ScpiError(*_OUT_OF_RANGE)
            if header == "BAND":
                value = next(width_hz for width_hz in BANDWIDTHS_HZ if width_hz >= value)
            self.turn(**{name: value if header == "SYST:AUD:VOL" else round(value)})

    def _answer(self, header: str, argument: str) -> str | bytes:
        panel = self.front_end.panel
        if header in _WORDS:
            name, words = _WORDS[header]
            return [word for word, value in words.items() if value == getattr(panel, name)][-1]
        if header in _NUMBERS:
            name, lowest, highest = _NUMBERS[header]
            value = {"MIN": lowest, "MAX": highest}.get(argument, getattr(panel, name))
            return f"{value:.{2 if name == 'volume' else 0}f}"
        if header == "DATA":
            return self._level()
        if header == "SYST:ERR":
            return self._errors.popleft() if self._errors else '0,"No error"'
        if header == "*IDN":
            return IDENTITY
        if header == "SIM:AUD:PORT":
            return str(self._audio_port)
        raise _ScpiError(*_UNDEFINED)

    def _level(self) -> str | bytes:
        if not self.listened_to:
            self.front_end.render(round(_METER_SETTLES_S * AUDIO_RATE_HZ))
        if (level_dbuv := self.front_end.level_dbuv) is None:
            return _NO_READING
        return (
            struct.pack(">h", round(10 * level_dbuv)) if self.front_end.panel.packed else f"{level_dbuv:.1f}"
        )
