"""Hamlib's rigctld, which stands before Icom, AOR and other receivers."""

import re
from contextlib import suppress

from pdwatch_drivers.receiver.control import Control, Refused, Value, value_text
from pdwatch_drivers.receiver.settings import Setting

# What follows `set_` or `get_`. The reply begins with the same words.
_COMMANDS = {
    "frequency": "freq",
    "attenuator": "level ATT",
    "preamplifier": "level PREAMP",
    "agc": "level AGC",
    "gain": "level RF",
    "squelch": "level SQL",
    "blanker": "func NB",
    "reduction": "func NR",
    "volume": "level AF",
}
_REFUSALS = {-1: "invalid parameter", -4: "not implemented", -9: "rejected", -11: "not available"}
_FAILURES = {-5: "the radio does not answer", -6: "its port has failed", -8: "the radio's reply is garbled"}
_MAX_REPLY_LINES = 4


class Rigctld(Control):
    """Hamlib's signal strength counts from an uncalibrated S9, and is not used."""

    has_meter = False

    def _greet(self) -> str:
        # Otherwise a setting is read back from Hamlib's memory of it, and not from the radio.
        self._ask("set_cache 0")
        with suppress(Refused):
            return " ".join(self._ask("get_info"))
        return ""

    def _knobs(self, setting: Setting) -> dict[str, Value]:
        return {
            "frequency": setting.frequency_hz,
            "mode": "AM",
            "bandwidth": setting.bandwidth_hz,
            "attenuator": setting.attenuator_db,
            "preamplifier": 0,
            "agc": 0,
            "gain": setting.gain,
            "squelch": 0,
            "blanker": 0,
            "reduction": 0,
        }

    def _write(self, knob: str, value: Value) -> None:
        text = value_text(value)
        # One command sets both. A width of -1 leaves the filter as it is.
        commands = {"mode": f"mode {text} -1", "bandwidth": f"mode AM {text}"}
        self._ask(f"set_{commands.get(knob) or f'{_COMMANDS[knob]} {text}'}")

    def _read(self, knob: str) -> Value:
        with_mode = knob in ("mode", "bandwidth")
        values = self._ask("get_mode" if with_mode else f"get_{_COMMANDS[knob]}")
        if len(values) != 1 + with_mode:
            raise self._line.garbled(values)
        return values[0] if knob == "mode" else self._number(values[-1])

    def _ask(self, command: str) -> list[str]:
        """With a leading plus, a reply repeats its command and ends with a code."""
        self._line.send(f"+\\{command}", "\n")
        name, _, arguments = command.partition(" ")
        lines: list[str] = []
        while not (code := re.search(r"RPRT (-?\d+)$", line := self._line.receive())):
            lines.append(line)
            if lines[0] != f"{name}: {arguments}".strip() or len(lines) > _MAX_REPLY_LINES:
                raise self._line.garbled(line)
        if (number := int(code[1])) in _REFUSALS:
            raise Refused(f"Hamlib: {_REFUSALS[number]}")
        if number:
            raise self._line.error(f"rigctld failed at {command}: {_FAILURES.get(number, f'error {number}')}")
        if not lines:
            raise self._line.garbled(line)
        return [value.split(":", 1)[-1].strip() for value in lines[1:]]
