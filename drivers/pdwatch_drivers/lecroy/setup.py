"""The commands that set the scope up, and the checks on what it reads back. No I/O."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.lecroy.settings import ScopeSettings

DIVISIONS = 10


@dataclass(frozen=True, slots=True)
class Control:
    """One setting of the scope."""

    header: str
    name: str
    value: str | float
    slack: float | None = 0.0
    """How far the scope may round a number. None for a value that models read back in different units."""

    @property
    def command(self) -> str:
        return f"{self.header} {self.value if isinstance(self.value, str) else format(self.value, '.6G')}"

    def check(self, reply: str) -> None:
        """The scope moves a value that it cannot take to one that it can, and says nothing."""
        if isinstance(self.value, str):
            taken = reply.upper().replace(" ", "").startswith(self.value)
        else:
            taken = self.slack is None or abs(number(reply) - self.value) <= self.slack
        if not taken:
            raise SourceError(f"the scope does not take {self.name} = {self.value}: it reads back {reply!r}")


def number(reply: str) -> float:
    """Of a reply such as `200E-3`, with or without a unit."""
    found = re.match(r"\s*([-+]?(?:\d{1,12}\.?\d*|\.\d+)(?:E[-+]?\d\d?)?)(?:\s|[A-Z]|$)", reply, re.I | re.A)
    if found is None:
        raise SourceError(f"the scope answers {reply[:40]!r} where a number is due")
    return float(found[1])


def _steps(mantissas: tuple[float, ...], exponents: range) -> Iterator[float]:
    return (float(f"{mantissa}e{exponent}") for exponent in exponents for mantissa in mantissas)


def seconds_per_division(settings: ScopeSettings) -> float:
    wanted_s = settings.points / settings.rate_hz / DIVISIONS
    return next(step for step in _steps((1, 2, 5), range(-12, 1)) if step >= wanted_s * 0.995)


def memory_points(settings: ScopeSettings) -> int:
    """No command sets the rate: the scope takes the fastest at which a screen fits this memory."""
    points = seconds_per_division(settings) * DIVISIONS * settings.rate_hz
    return round(next(step for step in _steps((1, 2.5, 5), range(2, 9)) if step >= points * 0.999))


def preamble(settings: ScopeSettings) -> str:
    """Automatic calibration is off, as it leaves the scope deaf and silent for seconds, like a cut cable."""
    size = "BYTE" if settings.sample_bits == 8 else "WORD"
    return (
        f"CHDR OFF;*CLS;STOP;ACAL OFF;CFMT DEF9,{size},BIN;CORD LO;WFSU SP,0,NP,0,FP,0,SN,0;SEQ OFF;"
        f"MSIZ {memory_points(settings)}"
    )


def sequence(settings: ScopeSettings, segments: int) -> str:
    points = memory_points(settings)
    return f"SEQ ON,{segments},{points}" if segments > 1 else f"SEQ OFF;MSIZ {points}"


def controls(settings: ScopeSettings) -> list[Control]:
    """In the order in which they are sent: the range limits the offset and the level."""
    path, division_v = f"C{settings.channel}", settings.volts_per_division
    division_s = seconds_per_division(settings)
    listed = [
        Control(f"{path}:TRA", "the trace", "ON"),
        Control(f"{path}:CPL", "coupling", settings.coupling),
        Control(f"{path}:VDIV", "volts_per_division", division_v, 0.03 * division_v),
        Control(f"{path}:OFST", "offset_v", settings.offset_v, 0.05 * division_v),
    ]
    if settings.reference_channel is not None:
        other, other_v = f"C{settings.reference_channel}", settings.reference_volts_per_division
        listed += [
            Control(f"{other}:TRA", "the reference's trace", "ON"),
            Control(f"{other}:CPL", "the reference's coupling", "D1M"),
            Control(f"{other}:VDIV", "reference_volts_per_division", other_v, 0.03 * other_v),
            Control(f"{other}:OFST", "the reference's offset", 0.0, 0.05 * other_v),
        ]
    return [
        *listed,
        Control("TDIV", "the time base", division_s, 0.01 * division_s),
        Control("TRSE", "the trigger source", f"EDGE,SR,{path},HT,OFF"),
        Control(f"{path}:TRLV", "trigger_level_v", settings.trigger_level_v, 0.05 * division_v),
        Control(f"{path}:TRSL", "trigger_slope", settings.trigger_slope[:3].upper()),
        # 0 is the middle of the screen.
        Control("TRDL", "pretrigger", (settings.pretrigger - 0.5) * DIVISIONS * division_s, None),
    ]
