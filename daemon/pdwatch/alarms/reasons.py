"""Why an alarm stands, in plain words."""

import statistics
from collections import Counter
from collections.abc import Iterable

from pdwatch.alarms.span import TICKS_PER_S, Span
from pdwatch.labels import Signal
from pdwatch.messages import frequency_text

_NAMES = {
    "pd": "PD",
    "micro_sparking": "Micro-sparking",
    "unknown": "An unknown signal",
    "overload": "Input overloaded",
    "cavity": "Cavity discharge",
    "surface": "Surface discharge",
    "floating": "Floating discharge",
}


def median(values: Iterable[float | None]) -> float | None:
    present = [value for value in values if value is not None]
    return statistics.median(present) if present else None


def describe(span: Span, signal: Signal, frequency_hz: float | None, *, in_all: bool) -> tuple[str, str]:
    """The label heard most, and the reason. `in_all` words it as a total, not a share."""
    heard = list(span.heard())
    labels = Counter(each.label for each in heard).most_common()
    names = [_NAMES.get(label, label.capitalize()) for label, count in labels if count >= labels[0][1] / 2]
    what = " or ".join([names[0], *(name if name.isupper() else name.lower() for name in names[1:])])
    if frequency_hz is not None:
        what += f" at {frequency_text(frequency_hz)}"
    length = f"{span.length_s / 60:g} min" if span.length_s >= 120 else f"{span.length_s:g} s"
    if in_all:
        parts = [f"{what} for {span.shown / TICKS_PER_S:.0f} s in all within {length}"]
    elif signal == "audio":
        parts = [f"{what} in {100 * (span.share or 0):.0f} % of windows for {length}"]
    else:
        parts = [f"{what} for {length}"]
    rate_hz = span.pulse_rate_hz if signal == "captures" else median(each.pulse_rate_hz for each in heard)
    if rate_hz:
        parts.append(f"{rate_hz:.{0 if rate_hz >= 10 else 1}f} pulses/s")
    locked_hz = [each.mains_hz for each in heard if each.mains_hz is not None]
    if 2 * len(locked_hz) >= len(heard):
        parts.append(f"locked to {50 if statistics.median(locked_hz) < 55 else 60} Hz")
    return labels[0][0], ", ".join(parts)
