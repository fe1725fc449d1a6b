"""The journal's rows as the columns of a chart."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from pdwatch.messages import Message
from pdwatch.pipeline.pattern import pattern_cells
from pdwatch.store.history import History, Recorded, Row
from pdwatch.store.schema import DAY_S, TREND_STEPS_S
from pdwatch.web.words import by_gravity

MAX_ROWS = 1500

Chart = dict[str, Any]


def describe_past(
    history: History, source: str, simulated: bool, frequency_hz: float | None, span_s: tuple[float, float]
) -> Message:
    """A source's chart and patterns at this frequency or, if it heard nothing there, at its lowest."""
    series = [each for each in history.series() if (each.source, each.simulated) == (source, simulated)]
    charts = zip(series, read_charts(history, series, *span_s), strict=True)
    heard = {each.frequency_hz: (each.id, chart) for each, chart in charts if chart["starts_s"]}
    if not heard:
        return {"chart": None, "patterns": {}, "frequencies_hz": []}
    number, chosen = heard.get(frequency_hz) or next(iter(heard.values()))
    patterns = {name: pattern_cells(counts) for name, counts in history.patterns(number, *span_s).items()}
    return {"chart": chosen, "patterns": patterns, "frequencies_hz": list(heard)}


def read_charts(history: History, series: Sequence[Recorded], start_s: float, end_s: float) -> list[Chart]:
    """One for each of a source's frequencies, over whole steps."""
    step_s = next((each for each in TREND_STEPS_S if end_s - start_s <= MAX_ROWS * each), DAY_S)
    span_s = start_s // step_s * step_s, math.ceil(end_s / step_s) * step_s
    rows = [list(history.rows(each.id, *span_s, step_s)) for each in series]
    # A receiver shares its time among its frequencies, and is monitoring while it is at any of them.
    monitored_s: dict[tuple[int, int], float] = defaultdict(float)
    for row in (row for own in rows for row in own):
        monitored_s[row.start_s, row.step_s] += row.trend.monitored_s
    monitored = [
        (row_s, length_s, min(1.0, seconds / max(1.0, min(length_s, end_s - row_s))))
        for (row_s, length_s), seconds in sorted(monitored_s.items())
    ]
    return [
        {**chart(own), "step_s": step_s, "frequency_hz": each.frequency_hz, "monitored": monitored}
        for each, own in zip(series, rows, strict=True)
    ]


def chart(rows: Sequence[Row]) -> Chart:
    """Where a source was blind its figures are null, whatever was measured: a gap, like an outage."""
    trends = [row.trend for row in rows]

    def column(name: str) -> list[float | None]:
        return [getattr(trend, name) if trend.monitored_s else None for trend in trends]

    totals = [trend.labels.total() or 1 for trend in trends]
    labels = {
        label: [trend.labels[label] / total for trend, total in zip(trends, totals, strict=True)]
        for label in sorted({label for trend in trends for label in trend.labels}, key=by_gravity)
    }
    return {
        "starts_s": [row.start_s for row in rows],
        "lengths_s": [row.step_s for row in rows],
        **{name: column(name) for name in ("level_db", "max_level_db", "floor_db", "pulse_rate_hz")},
        "labels": labels,
    }
