"""Journals with a known past."""

import sqlite3
from collections import Counter
from contextlib import closing

import numpy as np

from pdwatch.alarms.board import Board, Key, Moment
from pdwatch.pipeline.pattern import HEIGHT_BINS, PHASE_BINS
from pdwatch.store.journal import Journal
from pdwatch.store.schema import DAY_S, HOUR_S, JOURNAL_NAME, MINUTE_S
from pdwatch.store.trend import Series, Trend, pack_pattern


def series(name, simulated=False):
    return Series(name, simulated, None, "audio", "emi-0", "simulation", "", None)


def heard(seconds=60, level_db=-40.0, discharge=0.0, monitored=1.0):
    windows = 6 * seconds
    labels = +Counter(pd=round(discharge * windows), exciter=windows - round(discharge * windows))
    good_s, rate_hz = monitored * seconds, 300 + 500 * discharge
    return Trend(seconds, good_s, good_s, rate_hz * good_s, windows, level_db, level_db + 5, -60.0, labels)


def alarm_events(stories):
    """A story is a source, whether it is simulated, a time, and a note. With no note the alarm stands."""
    events = []
    board = Board(1, 0, lambda event: events.append({**event, "stored": True}))
    for source, simulated, time_s, note in stories:
        key = Key(source, simulated, "discharge")
        reason = "PD in 84 % of windows for 60 s, 410 pulses/s, locked to 50 Hz"
        board.raise_alarm(key, Moment(time_s, 0), label="pd", reason=reason)
        if note is not None:
            board.acknowledge(board.active(key), "operator", note, Moment(time_s + 600, 0))
            board.clear(board.active(key), "below 10 % for 10 min", Moment(time_s + 7200, 0))
    return events


def write(state_dir, events=(), minutes=()):
    state_dir.mkdir(parents=True, exist_ok=True)
    with closing(Journal(state_dir)) as journal:
        journal.write_events(events)
        journal.write_minutes(minutes)


def write_year(state_dir, names, now_s, simulated=False):
    """With an outage, 25 alarms a source, and PD growing in the first. Minutes are kept for two days."""
    rng = np.random.default_rng(0)
    times_s = now_s - DAY_S * np.linspace(360, 3, 25)
    stories = [(name, simulated, time_s, "seen on the round") for time_s in times_s for name in names]
    write(state_dir, alarm_events(stories), [(series(name, simulated), 0, None) for name in names])
    heights, phases = np.ogrid[:HEIGHT_BINS, :PHASE_BINS]
    lobes = np.exp(-(((heights - 34) / 4) ** 2) - ((phases % 36 - 9) / 4) ** 2)
    pattern = pack_pattern(rng.poisson(3000 * lobes))
    with closing(sqlite3.connect(state_dir / JOURNAL_NAME)) as database, database:
        for number in range(1, len(names) + 1):
            for step_s, kept_s in (MINUTE_S, 2 * DAY_S), (HOUR_S, 365 * DAY_S), (DAY_S, 365 * DAY_S):
                first_s = int(now_s - kept_s) // DAY_S * DAY_S
                for start_s in range(first_s, int(now_s) - MINUTE_S, step_s):
                    days_ago = int(now_s) // DAY_S - start_s // DAY_S
                    if 100 < days_ago < 112:
                        continue
                    growth = max(0, 1 - days_ago / 200) * (number == 1)
                    seconds = min(step_s, int(now_s) // MINUTE_S * MINUTE_S - start_s)
                    row = heard(seconds, -44 + 12 * growth + rng.normal(0, 0.7), 0.8 * growth).row()
                    place = step_s, number, start_s
                    database.execute(f"INSERT INTO trends VALUES ({', '.join('?' * 12)})", (*place, *row))
                    if step_s == DAY_S or (step_s == HOUR_S and days_ago < 35):
                        database.execute(
                            "INSERT INTO patterns VALUES (?, ?, ?, 'relative', ?)", (*place, pattern)
                        )
