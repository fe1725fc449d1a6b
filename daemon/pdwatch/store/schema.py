"""The journal's tables. `PRAGMA user_version` holds the number of migrations applied."""

EVIDENCE_FOLDER = "evidence"
JOURNAL_NAME = "journal.sqlite"

MINUTE_S, HOUR_S, DAY_S = 60, 3600, 86_400
TREND_STEPS_S = (MINUTE_S, HOUR_S, DAY_S)
PATTERN_STEPS_S = (HOUR_S, DAY_S)

# A released migration never changes: add another.
MIGRATIONS = (
    """
    CREATE TABLE events (
        epoch INTEGER NOT NULL, seq INTEGER NOT NULL, id INTEGER NOT NULL, time_s REAL NOT NULL,
        source TEXT NOT NULL, simulated INTEGER NOT NULL, event TEXT NOT NULL, message TEXT NOT NULL,
        PRIMARY KEY (epoch, seq)
    );
    CREATE INDEX events_by_alarm ON events (id);
    CREATE INDEX events_by_time ON events (time_s);

    -- Each alarm's last event.
    CREATE TABLE alarms (id INTEGER PRIMARY KEY, state TEXT NOT NULL, message TEXT NOT NULL);
    CREATE INDEX standing_alarms ON alarms (id) WHERE state != 'normal';

    -- One source at one frequency. frequency_hz is 0 where there is none, since NULLs are never equal.
    CREATE TABLE series (
        id INTEGER PRIMARY KEY, source TEXT NOT NULL, simulated INTEGER NOT NULL, frequency_hz REAL NOT NULL,
        signal TEXT NOT NULL, model TEXT NOT NULL, model_origin TEXT NOT NULL,
        gain TEXT NOT NULL, floor_reference_db REAL,
        UNIQUE (source, simulated, frequency_hz)
    );

    -- start_s is Unix time. labels is a JSON object of counts. The means are over `results`.
    CREATE TABLE trends (
        step_s INTEGER NOT NULL, series INTEGER NOT NULL, start_s INTEGER NOT NULL,
        listened_s REAL NOT NULL, monitored_s REAL NOT NULL, exposure_s REAL NOT NULL, pulses REAL NOT NULL,
        results INTEGER NOT NULL, level_db REAL, max_level_db REAL, floor_db REAL, labels TEXT NOT NULL,
        PRIMARY KEY (step_s, series, start_s)
    ) WITHOUT ROWID;

    -- counts is zlib over little-endian int64, a row a height and a column a phase.
    CREATE TABLE patterns (
        step_s INTEGER NOT NULL, series INTEGER NOT NULL, start_s INTEGER NOT NULL,
        phase_reference TEXT NOT NULL, counts BLOB NOT NULL,
        PRIMARY KEY (step_s, series, start_s, phase_reference)
    );
    """,
)
