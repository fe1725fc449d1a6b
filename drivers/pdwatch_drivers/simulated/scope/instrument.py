"""The simulated scope's remote commands: a message in, a reply out, whatever the transport."""

import math
import re
import time
from collections.abc import Callable

from pdwatch_drivers.simulated.scope.acquisition import MODEL, Acquisition
from pdwatch_drivers.simulated.scope.faults import Fault, Quirks
from pdwatch_drivers.simulated.scope.feeds import Feed
from pdwatch_drivers.simulated.scope.panel import (
    CHANNELS,
    MEMORY_POINTS,
    Channel,
    Panel,
    legal_division_s,
    legal_memory,
    within,
)

_LONG_NAMES = {
    "ACAL": "AUTO_CALIBRATE", "ARM": "ARM_ACQUISITION", "CFMT": "COMM_FORMAT", "CHDR": "COMM_HEADER",
    "CORD": "COMM_ORDER", "CPL": "COUPLING", "FRTR": "FORCE_TRIGGER", "MSIZ": "MEMORY_SIZE", "OFST": "OFFSET",
    "SEQ": "SEQUENCE", "TDIV": "TIME_DIV", "TRA": "TRACE", "TRDL": "TRIG_DELAY", "TRLV": "TRIG_LEVEL",
    "TRMD": "TRIG_MODE", "TRSE": "TRIG_SELECT", "TRSL": "TRIG_SLOPE", "VDIV": "VOLT_DIV", "WF": "WAVEFORM",
    "WFSU": "WAVEFORM_SETUP",
}  # fmt: skip
_SHORT_NAMES = {long: short for short, long in _LONG_NAMES.items()}
_PER_CHANNEL = {"CPL", "OFST", "TRA", "TRLV", "TRSL", "VDIV", "WF"}
_UNITS = {"OFST": " V", "TRLV": " V", "VDIV": " V", "TDIV": " S", "TRDL": " S", "MSIZ": " SAMPLE"}
# M is milli: mega is MA.
_MULTIPLIERS = {"": 1.0, "K": 1e3, "MA": 1e6, "G": 1e9, "M": 1e-3, "U": 1e-6, "N": 1e-9, "P": 1e-12}
_COMMAND = re.compile(r"(?:(\w+):)?([*\w]+)(\?)?(?:\s+(.*))?", re.S)
_POLL_S = 0.005

# Values of the CMR register.
_UNKNOWN_HEADER, _BAD_PATH, _BAD_NUMBER, _UNKNOWN_KEYWORD = 1, 2, 3, 5


class _Refused(Exception):
    """Sets the CMR register to its argument. A refused query gets no reply."""


class Instrument:
    def __init__(self, feed: Feed, quirks: Quirks) -> None:
        self.faults: set[Fault] = set()
        self._feed, self._quirks = feed, quirks
        self._switched_on_s = time.monotonic()
        self.power_on()

    def power_on(self) -> None:
        self.panel = Panel()
        self.acquisition = Acquisition(self._feed, self.panel, self._quirks, self.faults)
        self._path = "C1"
        self._error = 0

    def now_s(self) -> float:
        return time.monotonic() - self._switched_on_s

    def strikes(self, fault: Fault) -> bool:
        """Whether a fault that happens once is due. It then is no longer."""
        due = fault in self.faults
        if due:
            self.faults.discard(fault)
        return due

    def execute(self, message: bytes, sleep: Callable[[float], None]) -> bytes | None:
        """`sleep` passes the time of a `WAIT`, and may raise to abandon the message."""
        text = message.decode("latin-1").strip().upper()
        if Fault.OTHER_MAKER in self.faults:
            return b"OTHER INSTRUMENTS,DSO-1,0,1.0\n" if text == "*IDN?" else None
        if Fault.WRONG_INTERFACE in self.faults and text != "*IDN?":
            return b"WARNING : CURRENT REMOTE CONTROL INTERFACE IS LXI\n"
        replies = []
        for command in filter(None, map(str.strip, text.split(";"))):
            self._advance()
            try:
                if reply := self._run(command, sleep):
                    replies.append(reply)
            except _Refused as refusal:
                self._error = refusal.args[0]
        return b";".join(replies) + b"\n" if replies else None

    def _advance(self) -> None:
        now_s, acquisition = self.now_s(), self.acquisition
        acquisition.advance(now_s)
        if not self.faults:
            return
        sensor = self.panel.channels.get(self.panel.source, Channel())
        if self.strikes(Fault.OVERLOAD):
            sensor.coupling = "OVL"
        if self.strikes(Fault.PANEL_LEVEL):
            sensor.level_v = 3.5 * sensor.division_v
        if self.strikes(Fault.PANEL_TIME_BASE):
            self.panel.division_s = legal_division_s(10 * self.panel.division_s)
            acquisition.restart(now_s)
        if acquisition.mode == "SINGLE":
            if self.strikes(Fault.PANEL_STOP):
                acquisition.stop()
            elif self.strikes(Fault.PANEL_AUTO):
                acquisition.arm(now_s, "AUTO")
            elif self.strikes(Fault.PANEL_SINGLE):
                acquisition.arm(now_s, "SINGLE")

    def _run(self, command: str, sleep: Callable[[float], None]) -> bytes | None:
        parts = _COMMAND.fullmatch(command)
        if parts is None:
            raise _Refused(_UNKNOWN_HEADER)
        path, name, asked, rest = parts.groups()
        if path is not None:
            if path not in CHANNELS:
                raise _Refused(_BAD_PATH)
            self._path = path
        name = _SHORT_NAMES.get(name, name)
        arguments = [argument.strip() for argument in (rest or "").split(",")]
        if not asked:
            if not self._act(name, arguments, sleep):
                self._set(name, arguments)
                self.acquisition.restart(self.now_s())
            return None

        if name == "WF":
            _keyword(arguments[0] or "ALL", "ALL")
            value = b"ALL," + self.acquisition.waveform(self._path)
        else:
            value = self._get(name).encode()
        if self.panel.header == "OFF":
            return value
        header = _LONG_NAMES.get(name, name) if self.panel.header == "LONG" else name
        if name in _PER_CHANNEL:
            header = f"{self._path}:{header}"
        return f"{header} ".encode() + value + _UNITS.get(name, "").encode()

    def _act(self, name: str, arguments: list[str], sleep: Callable[[float], None]) -> bool:
        """The commands that leave a running acquisition as it is, or steer it."""
        acquisition, panel = self.acquisition, self.panel
        match name:
            case "STOP":
                acquisition.stop()
            case "TRMD" if arguments[0] == "STOP":
                acquisition.stop()
            case "ARM" | "TRMD":
                mode = "SINGLE" if name == "ARM" else _keyword(arguments[0], "AUTO", "NORM", "SINGLE")
                if acquisition.mode == "STOP":
                    quirks = self._quirks
                    sleep(quirks.calibration_s if self.strikes(Fault.CALIBRATE) else quirks.arming_s)
                acquisition.arm(self.now_s(), mode)
            case "FRTR":
                acquisition.force(self.now_s())
            case "WAIT":
                end_s = self.now_s() + (_number(arguments[0] or "0") or math.inf)
                while acquisition.mode == "SINGLE" and (left_s := end_s - self.now_s()) > 0:
                    sleep(min(left_s, _POLL_S))
                    self._advance()
            case "*CLS":
                acquisition.events = self._error = 0
            case "CHDR":
                panel.header = _keyword(arguments[0], "SHORT", "LONG", "OFF")
            case "CORD":
                panel.order = _keyword(arguments[0], "HI", "LO")
            case "CFMT":
                panel.size = _keyword(",".join(arguments), "DEF9,BYTE,BIN", "DEF9,WORD,BIN")[5:9]
            case "WFSU":
                # Only whole waveforms are sent.
                if any(map(_number, arguments[1::2])):
                    raise _Refused(_UNKNOWN_KEYWORD)
            case "ACAL":
                panel.calibration = _keyword(arguments[0], "ON", "OFF")
            case _:
                return name == "*OPC"
        return True

    def _set(self, name: str, arguments: list[str]) -> None:
        panel, channel, first = self.panel, self.panel.channels[self._path], arguments[0]
        match name:
            case "TRA":
                channel.trace = _keyword(first, "ON", "OFF")
            case "CPL":
                channel.coupling = _keyword(first, "D50", "D1M", "A1M", "GND")
            case "VDIV":
                channel.division_v = within(_number(first), 0.002, 1 if channel.coupling == "D50" else 10)
            case "OFST":
                channel.offset_v = within(_number(first), -10 * channel.division_v, 10 * channel.division_v)
            case "TRLV":
                edge_v = 4 * channel.division_v
                channel.level_v = within(
                    _number(first), -edge_v - channel.offset_v, edge_v - channel.offset_v
                )
            case "TRSL":
                channel.slope = _keyword(first, "POS", "NEG")
            case "TRSE":
                _keyword(",".join(arguments[:2]), "EDGE,SR")
                panel.source = _keyword("".join(arguments[2:3]), *CHANNELS, "EX")
            case "TDIV":
                panel.division_s = legal_division_s(_number(first))
            case "TRDL":
                panel.delay_s = within(_number(first), -5 * panel.division_s, 5 * panel.division_s)
            case "MSIZ":
                panel.memory = legal_memory(_number(first))
            case "SEQ":
                panel.sequence = _keyword(first, "ON", "OFF")
                if len(arguments) > 2:
                    panel.memory = legal_memory(_number(arguments[2]))
                if len(arguments) > 1:
                    most = min(self._quirks.max_segments, MEMORY_POINTS // (panel.memory + 2))
                    panel.segments = round(within(_number(arguments[1]), 2, max(most, 2)))
            case _:
                raise _Refused(_UNKNOWN_HEADER)

    def _get(self, name: str) -> str:
        panel, channel = self.panel, self.panel.channels[self._path]
        values: dict[str, str | float] = {
            "*IDN": f"LECROY,{MODEL},PDWATCH,1.0.0",
            "*OPC": "1",
            "*STB": "0",
            "ACAL": panel.calibration,
            "CFMT": f"DEF9,{panel.size},BIN",
            "CHDR": panel.header,
            "CMR": str(self._error),
            "CORD": panel.order,
            "CPL": channel.coupling,
            "EXR": "0",
            "INR": str(self.acquisition.events),
            "MSIZ": panel.memory,
            "OFST": channel.offset_v,
            "SEQ": f"{panel.sequence},{panel.segments},{_engineering(panel.memory)}",
            "TDIV": panel.division_s,
            "TRA": channel.trace,
            "TRDL": panel.delay_s,
            "TRLV": channel.level_v,
            "TRMD": self.acquisition.mode,
            "TRSE": f"EDGE,SR,{panel.source},HT,OFF",
            "TRSL": channel.slope,
            "VDIV": channel.division_v,
            "WFSU": "SP,0,NP,0,FP,0,SN,0",
        }
        if name not in values:
            raise _Refused(_UNKNOWN_HEADER)
        if name == "INR":
            self.acquisition.events = 0
        elif name == "CMR":
            self._error = 0
        value = values[name]
        return value if isinstance(value, str) else _engineering(value)


def _keyword(argument: str, *allowed: str) -> str:
    if argument not in allowed:
        raise _Refused(_UNKNOWN_KEYWORD)
    return argument


def _number(argument: str) -> float:
    found = re.fullmatch(
        r"([-+]?(?:\d{1,20}(?:\.\d*)?|\.\d+)(?:E[-+]?\d\d?)?) ?(MA|[KGMUNP]?)[SV]?", argument
    )
    if found is None:
        raise _Refused(_BAD_NUMBER)
    return float(found[1]) * _MULTIPLIERS[found[2]]


def _engineering(value: float) -> str:
    """As the scope writes numbers: 200E-3."""
    power = 3 * math.floor(math.log10(abs(value)) / 3 + 1e-9) if value else 0
    return f"{value / 10**power:.4g}E{power:+d}"
