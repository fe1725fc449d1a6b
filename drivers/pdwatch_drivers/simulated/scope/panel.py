"""The simulated scope's settings. Like a real one, it moves a value out of range to a legal one."""

from dataclasses import dataclass, field

from pdwatch_drivers.simulated.scope.feeds import Screen

CHANNELS = ("C1", "C2", "C3", "C4")
MAX_RATE_HZ = 5e9
MEMORY_POINTS = 25_000_000

_DIVISIONS_S = [float(f"{step}e{power}") for power in range(-10, 0) for step in (1, 2, 5)]
_RATES_HZ = [float(f"{step}e{power}") for power in range(2, 10) for step in (1, 2.5, 5)]
_MEMORIES = [round(size) for size in _RATES_HZ if 500 <= size <= MEMORY_POINTS]


def within(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


def legal_division_s(value_s: float) -> float:
    return min(_DIVISIONS_S, key=lambda step_s: abs(step_s - value_s))


def legal_memory(points: float) -> int:
    return min(_MEMORIES, key=lambda size: abs(size - points))


@dataclass(slots=True)
class Channel:
    trace: str = "OFF"
    coupling: str = "D1M"
    division_v: float = 0.05
    offset_v: float = 0.0
    level_v: float = 0.0
    slope: str = "POS"


@dataclass(slots=True)
class Panel:
    """The defaults are those at power-on."""

    header: str = "SHORT"
    size: str = "WORD"
    order: str = "HI"
    calibration: str = "ON"
    division_s: float = 50e-9
    delay_s: float = 0.0
    memory: int = 10_000
    sequence: str = "OFF"
    segments: int = 10
    source: str = "C1"
    channels: dict[str, Channel] = field(
        default_factory=lambda: {name: Channel("ON" if name == "C1" else "OFF") for name in CHANNELS}
    )

    def screen(self, only_rate_hz: float | None) -> Screen:
        """No command sets the rate: it is the fastest at which ten divisions fit the memory."""
        span_s = 10 * self.division_s
        fitting = [rate for rate in _RATES_HZ if rate * span_s <= self.memory * 1.001 and rate <= MAX_RATE_HZ]
        rate_hz = only_rate_hz or max(fitting, default=_RATES_HZ[0])
        points = min(round(rate_hz * span_s), self.memory) + 2
        return Screen(points, rate_hz, within(0.5 + self.delay_s / span_s, 0, 1))
