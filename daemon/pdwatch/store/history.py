"""Reads the journal, and never writes it. It works whether or not the service runs."""

import math
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from pdwatch.errors import PdwatchError
from pdwatch.labels import Signal
from pdwatch.messages import Message, iso_time
from pdwatch.store.journal import JOURNAL_ERRORS, check_version
from pdwatch.store.schema import DAY_S, HOUR_S, JOURNAL_NAME, MINUTE_S
from pdwatch.store.trend import TREND_COLUMNS, Trend, unpack_pattern

_FINER = {DAY_S: HOUR_S, HOUR_S: MINUTE_S}
_BETWEEN = "step_s = ? AND series = ? AND start_s >= ? AND start_s < ?"


class Recorded(NamedTuple):
    """One source at one frequency. The model is the last that it ran."""

    id: int
    source: str
    simulated: bool
    frequency_hz: float | None
    signal: Signal
    model: str
    model_origin: str


class Row(NamedTuple):
    start_s: int
    step_s: int
    trend: Trend


@contextmanager
def open_history(state_dir: Path) -> Iterator["History"]:
    """All that is read inside the block is of one moment."""
    path = state_dir.absolute() / JOURNAL_NAME
    try:
        path.stat()
    except FileNotFoundError as error:
        raise PdwatchError(f"there is no journal in {state_dir}: no service has run there") from error
    except PermissionError as error:
        raise PdwatchError(f"only users who can read {state_dir} may see its history") from error
    # A reader of a stopped service's journal would have to create the write-ahead log.
    at_rest = not os.access(state_dir, os.W_OK) and not Path(f"{path}-wal").exists()
    try:
        uri = f"{path.as_uri()}?mode=ro&immutable={at_rest:d}"
        with closing(sqlite3.connect(uri, uri=True, isolation_level=None)) as database:
            database.execute("BEGIN")
            check_version(database, path)
            yield History(database)
    except JOURNAL_ERRORS as error:
        raise PdwatchError(f"cannot read {path}: {error}") from error


class History:
    """A period includes its start and not its end. Times are Unix time."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def series(self) -> list[Recorded]:
        rows = self._database.execute(
            f"SELECT {', '.join(Recorded._fields)} FROM series ORDER BY source, simulated, frequency_hz"
        )
        found = (Recorded(*row) for row in rows)
        return [
            each._replace(simulated=bool(each.simulated), frequency_hz=each.frequency_hz or None)
            for each in found
        ]

    def extent(self) -> tuple[float, float] | None:
        """The first and the last time of anything recorded, to the hour."""
        hours = f"FROM trends WHERE step_s = {HOUR_S} AND series = series.id"
        found = self._database.execute(
            f"SELECT min((SELECT min(start_s) {hours})), max((SELECT max(start_s) {hours})), "
            "(SELECT min(time_s) FROM events), (SELECT max(time_s) FROM events) FROM series"
        ).fetchone()
        times_s = [time_s for time_s in found if time_s is not None]
        return (min(times_s), max(times_s)) if times_s else None

    def rows(self, series: int, start_s: float, end_s: float, step_s: int = DAY_S) -> Iterator[Row]:
        """Rows of `step_s`, and finer ones at the ends, that hold each minute of the period once.

        An hour whose minutes retention has dropped stays whole, in the period in which it begins.
        """
        if start_s >= end_s:
            return
        first_s, last_s = math.ceil(start_s / step_s) * step_s, end_s // step_s * step_s
        if step_s == MINUTE_S:
            yield from self._minutes(series, start_s, end_s)
        elif first_s >= last_s:
            yield from self.rows(series, start_s, end_s, _FINER[step_s])
        else:
            yield from self.rows(series, start_s, first_s, _FINER[step_s])
            yield from self._stored(step_s, series, first_s, last_s)
            yield from self.rows(series, last_s, end_s, _FINER[step_s])

    def total(self, series: int, start_s: float, end_s: float) -> Trend:
        total = Trend()
        for row in self.rows(series, start_s, end_s):
            total.merge(row.trend)
        return total

    def patterns(self, series: int, start_s: float, end_s: float) -> dict[str, NDArray[np.int64]]:
        """By phase reference. The ends are rounded out to hours or, where those are dropped, to days."""
        query = f"SELECT phase_reference, counts FROM patterns WHERE {_BETWEEN}"
        sums: dict[str, Any] = defaultdict(int)
        for day_s in range(int(start_s // DAY_S) * DAY_S, math.ceil(end_s), DAY_S):
            place: tuple[float, ...] = DAY_S, series, day_s, day_s + DAY_S
            is_cut = day_s < start_s or day_s + DAY_S > end_s
            if is_cut and self._database.execute(query, (HOUR_S, *place[1:])).fetchone():
                place = HOUR_S, series, max(day_s, start_s - start_s % HOUR_S), min(day_s + DAY_S, end_s)
            for reference, counts in self._database.execute(query, place):
                sums[reference] += unpack_pattern(counts)
        return dict(sums)

    def events(self, start_s: float, end_s: float) -> list[Message]:
        return self._messages("events WHERE time_s >= ? AND time_s < ? ORDER BY epoch, seq", start_s, end_s)

    def standing_at(self, time_s: float) -> list[Message]:
        """The last event before then of each alarm that stood then."""
        rows = self._database.execute(
            "SELECT (SELECT message FROM events WHERE id = alarms.id AND time_s < :time_s "
            "ORDER BY epoch DESC, seq DESC) FROM alarms "
            "WHERE state != 'normal' OR json_extract(message, '$.time') >= :time ORDER BY id",
            {"time_s": time_s, "time": iso_time(time_s)},
        )
        events = (orjson.loads(text) for (text,) in rows if text)
        return [event for event in events if event["state"] != "normal"]

    def ended_alarms(self, before_id: int, limit: int, source: str | None = None) -> list[Message]:
        """The last event of each, newest first."""
        return self._messages(
            "alarms WHERE state = 'normal' AND id < ?1 "
            "AND (?2 IS NULL OR json_extract(message, '$.source') = ?2) ORDER BY id DESC LIMIT ?3",
            before_id,
            source,
            limit,
        )

    def _messages(self, choice: str, *values: Any) -> list[Message]:
        rows = self._database.execute(f"SELECT message FROM {choice}", values)
        return [orjson.loads(text) for (text,) in rows]

    def _stored(self, step_s: int, series: int, start_s: float, end_s: float) -> list[Row]:
        rows = self._database.execute(
            f"SELECT start_s, {TREND_COLUMNS} FROM trends WHERE {_BETWEEN} ORDER BY start_s",
            (step_s, series, start_s, end_s),
        )
        return [Row(row[0], step_s, Trend.from_row(row[1:])) for row in rows]

    def _minutes(self, series: int, start_s: float, end_s: float) -> Iterator[Row]:
        for hour in self._stored(HOUR_S, series, start_s - start_s % HOUR_S, end_s):
            minutes = self._stored(MINUTE_S, series, hour.start_s, hour.start_s + HOUR_S)
            whole = math.isclose(sum(row.trend.listened_s for row in minutes), hour.trend.listened_s)
            yield from (row for row in (minutes if whole else [hour]) if start_s <= row.start_s < end_s)
