import csv
import os
import re
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import numpy as np
import pytest
import soundfile

from pdwatch.config import Config
from pdwatch.store.history import open_history
from pdwatch.store.journal import Journal
from pdwatch.web.pulse_map import group_pulses
from pdwatch.web.report.periods import Period
from pdwatch.web.report.service import find_scope, gather
from pdwatch.web.trends import read_charts
from pdwatch_drivers.simulated.emi.receiver import play
from pdwatch_drivers.simulated.scenario import SimulationSettings, Stage
from tests.support import json_lines, pdwatch
from tests.web import past

DAY_S = datetime(2024, 3, 10, tzinfo=UTC).timestamp()
NAME = "=1+1 <b>g</b>"
NOTE = "@SUM(A1) <script>"
# Two days either side of a midnight, less an outage of three hours and a blind hour.
MINUTES = [minute for minute in range(-1440, 1440) if not 600 <= minute < 780]
BLIND = range(900, 960)


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    minutes = [
        (past.series(NAME), int(DAY_S) + 60 * minute, past.heard(monitored=minute not in BLIND))
        for minute in MINUTES
    ]
    stories = [(NAME, False, DAY_S + 100, NOTE), (NAME, False, DAY_S + 9000, None), ("old", False, 1e9, None)]
    rehearsal = past.series(NAME, simulated=True), int(DAY_S), past.heard(discharge=1)
    past.write(folder / "state", past.alarm_events(stories), [*minutes, rehearsal])
    (folder / "site.toml").write_text('[[source]]\nname = "deaf"\ndriver = "audio"\ndevice = "none"\n')
    return folder / "site.toml"


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_totals_equal_the_journals_and_text_stays_text(config, tmp_path):
    files = "--out", "r.html", "--trends", "t.csv", "--alarms", "a.csv"
    pdwatch("report", "10", "March", "2024", "--zone", "UTC", "-c", config, *files, cwd=tmp_path)
    page, trends, events = (
        (tmp_path / "r.html").read_text(),
        *map(table, (tmp_path / "t.csv", tmp_path / "a.csv")),
    )
    with closing(sqlite3.connect(config.parent / "state" / "journal.sqlite")) as journal:
        query = "SELECT sum(monitored_s) FROM trends WHERE step_s = 86400 AND start_s = ?"
        (monitored_s,) = journal.execute(query, [DAY_S]).fetchone()
        names = [name for (name,) in journal.execute("SELECT event FROM events WHERE time_s >= ?", [DAY_S])]
    assert sum(float(row["monitored_s"]) for row in trends) == monitored_s == 20 * 3600 + 60
    assert [event["event"] for event in events] == names
    totals = dict(re.findall(r'<dd id="(\w+)">(.*?)</dd>', page))
    assert (totals["raised"], totals["acknowledged"], totals["standing"]) == ("2", "1", "2")
    assert totals["monitored"] == "27.7 %"  # of three real assets, two of them never heard
    assert "Monitored for 20.0 h, 83.3 % of the period" in page
    assert "Monitored for 60 s, under 0.1 % of the period" in page  # the rehearsal, kept apart
    assert re.search(r"deaf</b>.*\n.*Not monitored", page)
    for limit in "advisory only", "not apparent charge in pC", "trained on simulation only":
        assert limit in page
    assert "<script" not in page and "<b>g" not in page and "&lt;script&gt;" in page
    assert set(re.findall(r'(?:src|href)="(#|data:|.)', page)) == {"#", "data:"}
    assert (events[1]["source"], events[1]["note"], trends[0]["level_db"]) == (
        f"'{NAME}",
        f"'{NOTE}",
        "-40.0",
    )


@pytest.mark.parametrize(("first", "last"), [(-1440, 1440), (-331, 1109), (7, 8), (-1500, 61), (590, 800)])
def test_any_period_holds_each_minute_once(config, first, last):
    with open_history(config.parent / "state") as history:
        total = history.total(history.series()[0].id, DAY_S + 60 * first, DAY_S + 60 * last)
    assert total.listened_s == 60 * sum(first <= minute < last for minute in MINUTES)


def test_periods_still_add_up_once_minutes_are_dropped(tmp_path):
    past.write(
        tmp_path, minutes=[(past.series("g"), int(DAY_S) + 60 * at, past.heard()) for at in range(180)]
    )
    with closing(Journal(tmp_path)) as journal:
        assert journal.drop_oldest_detail(DAY_S + 86_400)
    with open_history(tmp_path) as history:
        halves = [history.total(1, DAY_S + start, DAY_S + start + 5400).listened_s for start in (0, 5400)]
    assert halves == [7200, 3600]


@pytest.mark.parametrize(
    ("hours", "verdict"), [(24, "No alarm"), (22, "Not monitored at the end of the period")]
)
def test_a_service_that_has_stopped_is_not_well(tmp_path, hours, verdict):
    minutes = [(past.series("g"), int(DAY_S) + 60 * at, past.heard()) for at in range(60 * hours)]
    past.write(tmp_path, minutes=minutes)
    with open_history(tmp_path) as history:
        (asset,) = gather(find_scope(history, Config(), Period(DAY_S, DAY_S + 86_400, UTC), ()))
    assert asset.monitored_share > 0.9
    assert asset.verdict[1] == verdict


def test_an_outage_and_a_blind_hour_are_gaps(config):
    with open_history(config.parent / "state") as history:
        (chart,) = read_charts(history, history.series()[:1], DAY_S, DAY_S + 86_400)
    points = zip(chart["starts_s"], chart["level_db"], strict=True)
    drawn = [(start_s - DAY_S) / 60 for start_s, level in points if level is not None]
    assert drawn == [minute for minute in MINUTES if minute >= 0 and minute not in BLIND]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["2023"], 1, "nothing was recorded from 2023-01-01 00:00 UTC"),
        (["--from", "31 February 2024"], 2, "is not a date"),
        (["2024", "--source", "nobody"], 2, "no source is named 'nobody'"),
        (["2024", "--out", "missing/r.html"], 1, "cannot write"),
    ],
)
def test_a_refusal_is_clear_and_writes_nothing(config, tmp_path, arguments, status, message):
    done = pdwatch("report", *arguments, "--zone", "UTC", "-c", config, expect=status, cwd=tmp_path)
    assert message in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_round_of_recordings(tmp_path):
    for name, label in ("a <i>$x$", "exciter"), ("b", "pd"):
        audio = play(SimulationSettings(scenario=(Stage(labels=(label,)),)))
        soundfile.write(tmp_path / f"{name}.wav", np.concatenate([next(audio) for _ in range(3)]), 24_000)
    soundfile.write(tmp_path / "flat.wav", np.zeros(24_000), 24_000)
    well, _ = soundfile.read(tmp_path / "a <i>$x$.wav")
    loud = np.random.default_rng(0).normal(0, 5, 48_000).clip(-1, 1)
    soundfile.write(tmp_path / "loud.wav", np.concatenate([loud, well]), 24_000)
    soundfile.write(tmp_path / "cut.wav", np.column_stack([loud / 10_000, loud / 2]), 24_000, "FLOAT")
    os.truncate(tmp_path / "cut.wav", 200_000)
    (tmp_path / "broken.wav").write_bytes(b"RIFF")
    done = pdwatch("classify", ".", "--json", "--report", "r.html", expect=1, cwd=tmp_path)
    assert len(json_lines(done.stdout)) > 12
    page = (tmp_path / "r.html").read_text()
    findings = re.findall(r"<b>(.*\.wav)</b>.*\n.*</i> (.*?)</span>", page)
    assert [(name, text.split(":")[0]) for name, text in findings] == [
        ("b.wav", "Discharge"),
        ("cut.wav", "Not judged"),
        ("flat.wav", "Not judged"),
        ("loud.wav", "Overloaded at times"),
        ("a &lt;i&gt;$x$.wav", "No discharge found"),
    ]
    assert "broken.wav" in page and "Phase-resolved pattern" in page
    assert (
        "is not a .html file" in pdwatch("classify", "--report", "b.wav", ".", expect=2, cwd=tmp_path).stderr
    )


@pytest.mark.parametrize("sizes", [(200,), (150, 50), (60, 300, 40)])
def test_the_map_finds_each_source_and_no_more(sizes):
    truth = np.repeat(np.arange(len(sizes)), sizes)
    centres = np.array([(5e-9, 9e8), (5e-9, 4e8), (60e-9, 2e8)])[truth]
    pulses = centres * np.random.default_rng(0).lognormal(0, (0.2, 0.08), centres.shape)
    assert np.mean(group_pulses(*pulses.T) == truth + 1) > 0.98


def test_the_map_parts_real_discharge_from_noise(shared_data, tmp_path):
    pulses = np.loadtxt(shared_data / "pulses" / "dataset-3" / "waveform.csv")
    pulses -= np.median(pulses, axis=1, keepdims=True)
    rest = np.tile(pulses[:, :16], 10)  # the records are shorter than a model takes
    np.save(tmp_path / "pulses.npy", np.hstack([rest, pulses, rest]))
    done = pdwatch("classify", "pulses.npy", "--rate", "5e9", "--json", "--report", "r.html", cwd=tmp_path)
    shapes = np.array([(each["duration_s"], each["bandwidth_hz"]) for each in json_lines(done.stdout)], float)
    groups = group_pulses(*shapes.T)
    assert groups.max() == 2
    # The noise only just triggers, and the discharge stands above it. The map knows nothing of height.
    tall = np.abs(np.loadtxt(shared_data / "pulses" / "dataset-3" / "prpd.csv")[:, 0]) > 0.014
    assert np.mean(groups[tall] == 1) > 0.9
    assert np.mean(tall[groups == 2]) < 0.05
    assert "Map of duration against bandwidth" in (tmp_path / "r.html").read_text()
