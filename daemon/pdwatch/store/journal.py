"""The journal's one writer. Each method raises one of `JOURNAL_ERRORS` when the disk fails."""

import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple, replace
from pathlib import Path

import orjson

from pdwatch.errors import PdwatchError
from pdwatch.messages import Cursor, Message, encode, unix_time
from pdwatch.store.schema import JOURNAL_NAME, MIGRATIONS, MINUTE_S, PATTERN_STEPS_S, TREND_STEPS_S
from pdwatch.store.trend import TREND_COLUMNS, Series, Trend, pack_pattern, unpack_pattern

JOURNAL_ERRORS = (sqlite3.Error, zlib.error, orjson.JSONDecodeError)
"""SQLite keeps no checksums, so damage within a value shows only when that is unpacked."""

_SERIES_COLUMNS = "source, simulated, frequency_hz, signal, model, model_origin, gain, floor_reference_db"
_PLACE = "step_s = ? AND series = ? AND start_s = ?"
# Readers never block the writer in WAL mode. A stranger's write lock must not stall alarms for long.
_BUSY_TIMEOUT_S = 0.2


def check_version(database: sqlite3.Connection, path: Path) -> int:
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    if version > len(MIGRATIONS):
        raise PdwatchError(f"{path} has format version {version}, which needs a newer pdwatch")
    return version


class Journal:
    def __init__(self, state_dir: Path, *, salvage: bool = False) -> None:
        """`salvage` only reads, as of the last checkpoint, and needs no lock and no free space."""
        self.path = state_dir / JOURNAL_NAME
        uri = self.path.absolute().as_uri() + ("?immutable=1&mode=ro" if salvage else "")
        # The service's lock keeps its threads from using the connection at once.
        self._database = sqlite3.connect(
            uri, _BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False, uri=True
        )
        try:
            version = check_version(self._database, self.path)
            if version == 0:
                # auto_vacuum takes effect only before the first table, and lets retention return space.
                self._database.executescript("PRAGMA auto_vacuum=INCREMENTAL; PRAGMA journal_mode=WAL")
            for pragma in "synchronous=FULL", "wal_autocheckpoint=100", "journal_size_limit=500000":
                self._database.execute(f"PRAGMA {pragma}")
            for number, script in enumerate(MIGRATIONS[version:], version + 1):
                self._database.executescript(f"BEGIN; {script}; PRAGMA user_version={number}; COMMIT")
        except BaseException:
            self._database.close()
            raise

    def close(self) -> None:
        self._database.close()

    def head(self) -> Cursor:
        """The highest epoch and number used."""
        epoch, seq = self._database.execute("SELECT max(epoch), max(seq) FROM events").fetchone()
        return epoch or 0, seq or 0

    def standing(self) -> list[Message]:
        rows = self._database.execute("SELECT message FROM alarms WHERE state != 'normal' ORDER BY id")
        return [orjson.loads(text) for (text,) in rows]

    def events_after(self, after: Cursor, limit: int, ids: Sequence[int] | None = None) -> list[Message]:
        chosen = "" if ids is None else "AND id IN (SELECT value FROM json_each(:ids))"
        rows = self._database.execute(
            f"SELECT message FROM events WHERE (epoch, seq) > (:epoch, :seq) {chosen} "
            "ORDER BY epoch, seq LIMIT :limit",
            {"epoch": after[0], "seq": after[1], "limit": limit, "ids": encode(ids).decode()},
        )
        return [orjson.loads(text) for (text,) in rows]

    def series(self) -> list[Series]:
        found = (Series(*row) for row in self._database.execute(f"SELECT {_SERIES_COLUMNS} FROM series"))
        return [
            replace(each, simulated=bool(each.simulated), frequency_hz=each.frequency_hz or None)
            for each in found
        ]

    def write_events(self, events: Iterable[Message]) -> None:
        with self._transaction():
            for event in events:
                text = encode(event).decode()
                place = event["epoch"], event["seq"], event["id"], unix_time(event["time"])
                # A commit can report failure and yet have reached the disk.
                self._database.execute(
                    "INSERT OR IGNORE INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                    (*place, event["source"], event["simulated"], event["event"], text),
                )
                self._database.execute(
                    "REPLACE INTO alarms VALUES (?, ?, ?)", (event["id"], event["state"], text)
                )

    def write_minutes(self, minutes: Iterable[tuple[Series, int, Trend | None]]) -> None:
        """A minute is its series, its start and what was heard, if anything."""
        with self._transaction():
            for series, start_s, trend in minutes:
                series_id = self._write_series(series)
                if trend is not None:
                    self._write_trend(series_id, start_s, trend)

    def drop_oldest_detail(self, before_s: float) -> bool:
        """Drop a day of per-minute trends and hourly patterns from before then. False if there are none."""
        first = "SELECT min(start_s) FROM trends WHERE step_s = ? AND series = series.id"
        oldest_s = self._database.execute(f"SELECT min(({first})) FROM series", (MINUTE_S,)).fetchone()[0]
        if oldest_s is None or oldest_s >= before_s:
            return False
        old = "step_s = ? AND series IN (SELECT id FROM series) AND start_s < ?"
        end_s = min(oldest_s + TREND_STEPS_S[-1], before_s)
        with self._transaction():
            self._database.execute(f"DELETE FROM trends WHERE {old}", (MINUTE_S, end_s))
            self._database.execute(f"DELETE FROM patterns WHERE {old}", (PATTERN_STEPS_S[0], end_s))
        self._database.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(PASSIVE)")
        return True

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._database.execute("BEGIN IMMEDIATE")
        with self._database:
            yield

    def _write_series(self, series: Series) -> int:
        rows = self._database.execute(
            f"INSERT INTO series ({_SERIES_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?) "
            "ON CONFLICT (source, simulated, frequency_hz) DO UPDATE SET signal = excluded.signal, "
            "model = excluded.model, model_origin = excluded.model_origin, gain = excluded.gain, "
            "floor_reference_db = excluded.floor_reference_db RETURNING id",
            astuple(replace(series, frequency_hz=series.frequency_hz or 0.0)),
        )
        return int(rows.fetchall()[0][0])

    def _write_trend(self, series_id: int, start_s: int, trend: Trend) -> None:
        for step_s in TREND_STEPS_S:
            place = step_s, series_id, start_s - start_s % step_s
            row = self._database.execute(
                f"SELECT {TREND_COLUMNS} FROM trends WHERE {_PLACE}", place
            ).fetchone()
            total = Trend.from_row(row) if row else Trend()
            total.merge(trend)
            values = (*place, *total.row())
            self._database.execute(f"REPLACE INTO trends VALUES ({', '.join('?' * len(values))})", values)
            for reference, counts in trend.patterns().items() if step_s in PATTERN_STEPS_S else ():
                query = f"SELECT counts FROM patterns WHERE {_PLACE} AND phase_reference = ?"
                row = self._database.execute(query, (*place, reference)).fetchone()
                packed = pack_pattern(counts + unpack_pattern(row[0]) if row else counts)
                self._database.execute(
                    "REPLACE INTO patterns VALUES (?, ?, ?, ?, ?)", (*place, reference, packed)
                )
