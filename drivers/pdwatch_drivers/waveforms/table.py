"""What the rows and columns of a table of numbers mean: time, an index, channels or segments."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.waveforms.waveform import (
    MAX_VOLTS,
    Waveform,
    channel_index,
    check_size,
    nominal_rate_hz,
)

MAX_CHANNELS = 16
"""A wider table with no time column holds a segment in each row."""

_TIME = re.compile(r"(time|zeit|temps|tiempo|seconds?|x.axis|t|[mµμunp]?s)(?![a-z])")
_INDEX = re.compile(r"(index|sequence|sample|point|no|n)(?![a-z])")
_SECONDS = "s(?:ec)?"
_PREFIXES = {"m": 1e-3, "u": 1e-6, "µ": 1e-6, "μ": 1e-6, "n": 1e-9, "p": 1e-12}

Numbers = NDArray[Any]


@dataclass(slots=True)
class Heading:
    """What the lines above the numbers state."""

    names: list[str] = field(default_factory=list)
    """Each column's name and unit, in lower case. Empty if they are not named."""
    interval_s: float | None = None
    segments: int | None = None
    trigger_offsets_s: list[float] = field(default_factory=list)


def names_time(name: str) -> bool:
    return _TIME.match(name.lstrip("([# ")) is not None


def interpret(table: Numbers, heading: Heading, rate_hz: float | None, channel: int | None) -> Waveform:
    if len(table) == 1 and heading.segments is None:
        table, heading.names = table.T, []
    names = heading.names or [""] * table.shape[1]
    time, columns = _sort_columns(table, names, indexed=heading.interval_s is not None)
    interval_s, segments = heading.interval_s, heading.segments or 1

    if time is None and len(columns) > MAX_CHANNELS:
        volts, channels = table[:, columns], 1
        channel_index(channel, channels)
        if len(volts) > 1 and _counts(volts[0]):
            volts = volts[1:]
        elif len(volts) > 1 and _rises(volts[0]):
            interval_s, volts = _interval_s(volts[:1]), volts[1:]
    else:
        if time is not None:
            segments = heading.segments or _restarts(table[:, time])
            interval_s = _interval_s(table[:, time].reshape(segments, -1)) * _scale(names[time], _SECONDS)
        channels = len(columns)
        column = columns[channel_index(channel, channels)]
        volts = table[:, column].reshape(segments, -1)
        if (scale := _scale(names[column], "v")) != 1:
            volts = volts * scale

    check_size(len(volts), volts.size)
    if volts.shape[1] < 2:
        raise SourceError("it holds fewer than two samples")
    if not -MAX_VOLTS < float(volts.min()) <= float(volts.max()) < MAX_VOLTS:
        raise SourceError(f"it holds a sample beyond {MAX_VOLTS:g}, as scopes write for one out of range")
    if interval_s is not None:
        rate_hz = nominal_rate_hz(interval_s)
    elif rate_hz is None:
        raise SourceError("it states no sample rate: give one with --rate")
    offsets_s = np.array(heading.trigger_offsets_s, np.float64)
    if len(offsets_s) != len(volts):
        offsets_s = np.zeros(1) if len(volts) == 1 else np.full(len(volts), np.nan)
    return Waveform(
        np.array(volts, np.float32, order="C"),
        interval_s or 1 / rate_hz,
        rate_hz,
        offsets_s,
        np.zeros(len(volts), np.bool_),
        channels,
    )


def _sort_columns(table: Numbers, names: list[str], *, indexed: bool) -> tuple[int | None, list[int]]:
    """The time column, if there is one, and the columns of samples."""
    columns = list(range(table.shape[1]))
    time = None
    # A title above a lone column, or above a pulse in each row, may begin with such a word too.
    if 1 < len(columns) <= MAX_CHANNELS + 2 or _rises(table[:, 0]):
        time = next((column for column in columns if names_time(names[column])), None)
    if time == 0 and len(columns) > 1 and _counts(table[:, 0]) and _scale(names[0], _SECONDS) == 1:
        # Sample numbers under the name of time: no scope samples once a second.
        time = None
    if len(columns) > 1 and time != 0:
        first = table[:, 0]
        if _counts(first):
            del columns[0]
        elif indexed or (_INDEX.match(names[0]) and _rises(first)):
            raise SourceError("its sample numbers do not count up by one: rows are missing or out of order")
    if time is None and len(columns) > 1 and not indexed and _rises(table[:, columns[0]]):
        time = columns[0]
    if time is not None:
        columns.remove(time)
    if not columns:
        raise SourceError("it holds times and no samples")
    return time, columns


def _counts(values: Numbers) -> bool:
    ends_fit = values[0] % 1 == 0 and float(values[-1]) - float(values[0]) == len(values) - 1
    return len(values) > 1 and bool(ends_fit and (np.diff(values) == 1).all())


def _rises(values: Numbers) -> bool:
    """As a time axis does, be it rounded, restarted for each segment, or short of some rows."""
    falls, rises = np.count_nonzero(values[1:] < values[:-1]), np.count_nonzero(values[1:] > values[:-1])
    return bool(rises >= 7 and falls <= rises // 20 and rises >= (len(values) - 1) // 20)


def _restarts(times: Numbers) -> int:
    """The number of segments, where the time column begins again for each."""
    starts = np.flatnonzero(times[1:] < times[:-1]) + 1
    segments = len(starts) + 1
    even = len(times) % segments == 0 and (starts == np.arange(1, segments) * (len(times) // segments)).all()
    return segments if even and len(times) > segments else 1


def _interval_s(times: Numbers) -> float:
    """From a segment's ends, as single steps are rounded. `times` has a row a segment."""
    times = times.astype(np.float64, copy=False)
    steps = np.diff(times)
    largest = float(max(times.max(), -times.min()))
    if not (steps.size and largest < MAX_VOLTS and times[0, -1] > times[0, 0]):
        raise SourceError("its time column does not rise: sort the rows by time, and keep every digit")
    step = float((times[0, -1] - times[0, 0]) / steps.shape[1])
    if np.count_nonzero(steps == 0) > steps.size // 10:
        # Rounded to fewer digits than a step needs, as by a spreadsheet.
        slack = step * steps.shape[1] / 50
    else:
        # Scopes print six digits.
        slack = max(step / 2, min(1.01 * 10.0 ** (np.floor(np.log10(largest)) - 5), 2 * step))
    uneven = np.flatnonzero((steps > step + slack) | (steps < max(step - slack, 0)))
    if len(uneven):
        row, column = divmod(int(uneven[0]), steps.shape[1])
        raise SourceError(
            f"its time column is uneven: {times[row, column + 1]:g} follows {times[row, column]:g}, where "
            f"the mean step is {step:g}. Rows are missing or out of order, or times have lost digits"
        )
    return step


def _scale(name: str, unit: str) -> float:
    """The factor of a unit in a column's name, as in `time (ns)` or `ch1_mv`."""
    found = re.search(rf"(?<![a-z])([mµμunp]) ?{unit}(?![a-z])", name)
    return _PREFIXES[found[1]] if found else 1.0
