"""Trends and alarm events as CSV, for a spreadsheet."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from types import SimpleNamespace
from typing import Any

from pdwatch.messages import unix_time
from pdwatch.store.schema import DAY_S, HOUR_S, MINUTE_S
from pdwatch.web.report.service import Scope
from pdwatch.web.words import LEVEL_UNITS, by_gravity

# Excel reads a file as UTF-8 only if it begins with this.
_BYTE_ORDER_MARK = "\ufeff"
# A spreadsheet set to semicolons begins a cell after each, whatever the quoting.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+@-])")
_FIGURES = ("listened_s", "monitored_s", "level_db", "max_level_db", "floor_db", "pulses", "pulse_rate_hz")
_EVENT_FIELDS = (
    *("id", "source", "simulated", "event", "state", "priority", "rule", "label", "frequency_hz", "level_db"),
    *("reason", "by", "note", "until", "evidence", "model"),
)


def trend_lines(scope: Scope, step_s: int | None = None) -> Iterator[str]:
    """The rows hold each minute of the period once, so they are finer at its ends."""
    history, period = scope.history, scope.period
    step_s = step_s or (MINUTE_S if period.length_s <= DAY_S + HOUR_S else HOUR_S)
    labels = sorted({label for total in scope.totals.values() for label in total.labels}, key=by_gravity)
    head = ["start", "length_s", "source", "simulated", "frequency_hz", "level_unit", *_FIGURES]
    rows = (
        [
            period.local(start_s).isoformat(),
            length_s,
            *(series.source, series.simulated, series.frequency_hz, LEVEL_UNITS[series.signal]),
            *(getattr(trend, name) for name in _FIGURES),
            *(trend.labels[label] for label in labels),
        ]
        for series in scope.totals
        for start_s, length_s, trend in history.rows(series.id, period.start_s, period.end_s, step_s)
    )
    return _lines([*head, *(f"count_{label}" for label in labels)], rows)


def alarm_lines(scope: Scope) -> Iterator[str]:
    rows = (
        [
            scope.period.local(unix_time(event["time"])).isoformat(timespec="seconds"),
            *map(event.get, _EVENT_FIELDS),
        ]
        for event in scope.events
    )
    return _lines(["time", *_EVENT_FIELDS], rows)


def _lines(head: list[str], rows: Iterable[list[Any]]) -> Iterator[str]:
    yield _BYTE_ORDER_MARK
    writer = csv.writer(SimpleNamespace(write=str))  # `writerow` returns what `write` does
    for row in chain([head], rows):
        yield writer.writerow([value if type(value) is int else _cell(value) for value in row])


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return round(value, 3)
    return _FORMULA.sub(r"\1'", value) if isinstance(value, str) else value
