import os
import sqlite3
from collections import Counter
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from pdwatch.alarms.board import Board, Key, Moment
from pdwatch.errors import PdwatchError
from pdwatch.messages import cursor
from pdwatch.pipeline.pattern import HEIGHT_BINS, PHASE_BINS
from pdwatch.service.ledger import Ledger
from pdwatch.store.journal import Journal
from pdwatch.store.retention import sweep
from pdwatch.store.trend import TREND_COLUMNS, Series, Trend

SERIES = Series("g", False, None, "audio", "m", "simulation", "", -60.0)


def minute(level_db, results):
    return Trend(60, 50, 50, 500, results, level_db, level_db + 1, -60, Counter(pd=results))


def query(state_dir, sql):
    with closing(sqlite3.connect(state_dir / "journal.sqlite", isolation_level=None)) as database:
        return database.execute(sql).fetchall()


def raise_on(ledger, *sources):
    published = []
    board = Board(
        ledger.epoch, ledger.last_seq, lambda event: published.append(ledger.record(event, [SERIES]))
    )
    for source in sources:
        board.raise_alarm(Key(source, False, "arcing"), Moment(0, 0))
    return published


def test_minutes_add_up_to_hours_and_days_and_simulation_stays_apart(tmp_path):
    with closing(Journal(tmp_path)) as journal:
        journal.write_minutes([(SERIES, 0, minute(-30, 100)), (SERIES, 60, minute(-20, 300))])
        journal.write_minutes([(replace(SERIES, simulated=True), 60, minute(0, 1))])
        assert journal.series()[0] == SERIES
    for step_s in 3600, 86_400:
        (row,) = query(tmp_path, f"SELECT {TREND_COLUMNS} FROM trends WHERE step_s = {step_s} AND series = 1")
        assert Trend.from_row(row) == Trend(120, 100, 100, 1000, 400, -22.5, -19, -60, Counter(pd=400))


def test_a_newer_journal_is_refused_and_left_alone(tmp_path):
    query(tmp_path, "PRAGMA user_version = 99")
    before = (tmp_path / "journal.sqlite").read_bytes()
    with pytest.raises(PdwatchError, match="needs a newer pdwatch"):
        Ledger(tmp_path)
    assert (tmp_path / "journal.sqlite").read_bytes() == before


def test_a_damaged_journal_is_kept_and_alarms_say_that_they_are_not_stored(tmp_path):
    (tmp_path / "journal.sqlite").write_bytes(b"damaged" * 1000)
    with closing(Ledger(tmp_path)) as ledger:
        (event,) = raise_on(ledger, "a")
        assert not event["stored"]
        assert ledger.events_after((0, 0), 10) == [event]
    assert (tmp_path / "journal.sqlite").read_bytes() == b"damaged" * 1000


def test_a_number_that_was_never_stored_comes_back_under_a_later_epoch(tmp_path):
    with closing(Ledger(tmp_path)) as ledger:
        stored = raise_on(ledger, "a")
    with (
        closing(sqlite3.connect(tmp_path / "journal.sqlite")) as stranger,
        closing(Ledger(tmp_path)) as ledger,
    ):
        stranger.execute("BEGIN IMMEDIATE")
        (lost,) = raise_on(ledger, "b")
    with closing(Ledger(tmp_path)) as ledger:
        (later,) = raise_on(ledger, "c")
        assert (lost["stored"], lost["seq"]) == (False, later["seq"])
        assert ledger.events_after(cursor(lost), 10) == [later]
        assert ledger.events_after((0, 0), 10) == [*stored, later]


def test_retention_drops_routine_data_before_alarm_evidence(tmp_path):
    for age, name in enumerate(
        ["evidence/1-1", "evidence/1-2", "evidence/1-3", "evidence/clip-9", "teaching/pd"]
    ):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "signal.wav").write_bytes(bytes(1_000_000))
        os.utime(tmp_path / name, (age, age))
    with closing(Journal(tmp_path)) as journal:
        journal.write_minutes([(SERIES, 60 * number, minute(-30.5, 1)) for number in range(14 * 1440)])

        def left(quota_mb):
            fits = sweep(tmp_path, quota_mb * 1e6, {"1-1"}, lambda: journal.drop_oldest_detail(13 * 86_400))
            minutes = query(tmp_path, "SELECT count(*) FROM trends WHERE step_s = 60")[0][0]
            return fits, sorted(path.name for path in tmp_path.glob("*/*")), minutes

        assert left(100) == (True, ["1-1", "1-2", "1-3", "clip-9", "pd"], 14 * 1440)
        fits, names, minutes = left(5.6)
        assert (fits, names) == (True, ["1-1", "1-2", "1-3", "pd"])
        assert 1440 < minutes < 14 * 1440
        assert left(4.5) == (True, ["1-1", "1-3", "pd"], 1440)
        assert left(1) == (False, ["1-1", "pd"], 1440)
    assert query(tmp_path, "SELECT sum(results) FROM trends WHERE step_s = 3600") == [(14 * 1440,)]


def test_retention_passes_over_what_it_cannot_remove_or_did_not_write(tmp_path):
    for name in "elsewhere", "evidence/1-2 for the insurer", "evidence/1-3":
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "signal.wav").write_bytes(bytes(1000))
    (tmp_path / "evidence" / "1-1").symlink_to(tmp_path / "elsewhere")
    os.utime(tmp_path / "elsewhere", (0, 0))
    assert not sweep(tmp_path, 1000, (), lambda: False)
    assert sorted(path.name for path in tmp_path.glob("evidence/*")) == ["1-1", "1-2 for the insurer"]


def test_standing_alarms_are_known_though_the_journal_cannot_be_written(tmp_path):
    with closing(Ledger(tmp_path)) as ledger:
        stored = raise_on(ledger, "a")
    (tmp_path / "journal.sqlite-wal").mkdir()  # as on a full disk, the log cannot be made
    with closing(Ledger(tmp_path)) as ledger:
        (waiting,) = raise_on(ledger, "b")
        assert (ledger.standing, ledger.remembered, waiting["stored"]) == (
            [*stored, waiting],
            [SERIES],
            False,
        )
        assert ledger.events_after((0, 0), 10) == [*stored, waiting]
        (tmp_path / "journal.sqlite-wal").rmdir()
        ledger.flush()
        assert ledger.fault is None
    assert query(tmp_path, "SELECT source FROM events") == [("a",), ("b",)]


@pytest.mark.parametrize(
    "damage", ["DROP TABLE trends", "UPDATE trends SET labels = '{'", "UPDATE patterns SET counts = x'00'"]
)
def test_damaged_trends_cost_no_alarm_and_a_moved_journal_is_replaced(tmp_path, damage):
    heard = replace(minute(-30, 1), _patterns={"relative": np.ones((HEIGHT_BINS, PHASE_BINS), np.int64)})
    with closing(Ledger(tmp_path)) as ledger:
        ledger.record_minutes([(SERIES, 0, heard)])
        query(tmp_path, damage)
        ledger.record_minutes([(SERIES, 60, heard)])
        (event,) = raise_on(ledger, "a")
        assert event["stored"]
        assert ledger.fault
        for path in list(tmp_path.glob("journal.sqlite*")):
            path.rename(tmp_path / f"old-{path.name}")
        ledger.flush()
        assert ledger.fault is None
    assert query(tmp_path, "SELECT count(*) FROM trends") == [(3,)]
    with closing(Ledger(tmp_path)) as ledger:
        assert ledger.standing == ledger.events_after((0, 0), 10) == [event]


def test_a_long_failure_makes_no_retry_longer_and_all_is_written_afterwards(tmp_path, monkeypatch):
    tried = []

    def refuse(_, rows):
        tried.append(len(list(rows)))
        raise sqlite3.OperationalError("database or disk is full")

    with closing(Ledger(tmp_path)) as ledger:
        with monkeypatch.context() as disk:
            disk.setattr(Journal, "write_minutes", refuse)
            ledger.record_minutes([(SERIES, 60 * number, minute(-30, 1)) for number in range(300)])
            disk.setattr(Journal, "write_events", refuse)
            published = raise_on(ledger, *map(str, range(120)))
        assert max(tried) <= 50
        ledger.flush()
        assert ledger.standing == [{**event, "stored": True} for event in published]
    assert not any(event["stored"] for event in published)
    assert query(tmp_path, "SELECT count(*) FROM trends WHERE step_s = 60") == [(300,)]
