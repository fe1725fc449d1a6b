import tomllib

import numpy as np
import pytest

from pdwatch.config import load_config
from pdwatch.errors import UsageError
from pdwatch.pipeline.survey.findings import describe_sweep, plan_text
from pdwatch.pipeline.survey.spectrum import note_changes, read_spectrum_csv, spectrum_csv
from pdwatch.service.wiring import wire
from pdwatch.store.surveys import latest_survey, store_survey
from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.receiver.eb200 import Eb200
from pdwatch_drivers.receiver.peaks import find_peaks
from pdwatch_drivers.receiver.persistence import persist
from pdwatch_drivers.receiver.settings import ReceiverSettings, SweepSettings
from pdwatch_drivers.receiver.sweep import Surveyed, Sweep
from pdwatch_drivers.simulated.receiver.faults import Fault
from pdwatch_drivers.source import Block
from tests.support import pdwatch

SURVEY = {
    "time": "2026-03-01T12:00:00.000000Z",
    "source": "../générateur 1",
    "simulated": False,
    "unit": "dBµV",
    "gain": "attenuator 0 dB, gain 50",
    "frequencies_hz": [1e6, 2e6, 3e6],
    "bandwidths_hz": [9000] * 3,
    "levels": [14.5, None, 30.25],
    "peaks": [],
}


def sweep_of(simulator, **wishes):
    settings = ReceiverSettings(port=simulator.port, timeout_s=10)
    wishes = {"start_hz": 3e6, "stop_hz": 20e6, "step_percent": 6, "measure_s": 0.5, "listen_s": 2, **wishes}
    return settings, Sweep.of(settings, SweepSettings(**wishes))


def test_a_carrier_does_not_hide_the_hump_under_it_nor_an_end_its_peak():
    points = np.arange(300)
    levels_db = np.random.default_rng(0).normal(10, 0.5, 300) + 20 * np.exp(-(((points - 150) / 20) ** 2))
    levels_db += 25 * np.exp(-points / 15)
    levels_db[151:154] += 12, 35, 12
    levels_db[60] = np.nan
    end, hump, carrier = sorted(find_peaks(levels_db, 6), key=lambda peak: (peak.narrow, peak.point))
    assert (carrier.point, carrier.narrow, hump.narrow, end.narrow) == (152, True, False, False)
    assert end.point < 5 and 140 < hump.point < 160 and hump.point not in range(150, 155)


def test_quiet_plant_has_no_peak_and_still_gets_a_plan(model, simulator):
    settings, sweep = sweep_of(simulator, start_hz=1.5e6, stop_hz=3e6)
    list(persist(settings, sweep))
    survey = describe_sweep(sweep, model, "quiet")
    assert survey["peaks"] == []
    assert len(tomllib.loads(plan_text(survey))["plan"]) == 3


def test_without_a_meter_levels_come_from_the_audio_and_are_called_relative(model, simulator, monkeypatch):
    monkeypatch.setattr(Eb200, "has_meter", False)
    settings, sweep = sweep_of(simulator)
    list(persist(settings, sweep))
    survey = describe_sweep(sweep, model, "audio")
    assert (survey["unit"], [peak["label"] for peak in survey["peaks"]]) == ("dB relative", ["pd"])
    assert max(survey["levels"]) < 0 and "level_relative_db" in spectrum_csv(survey)


def test_a_knob_turned_during_a_sweep_costs_only_that_point(model, simulator):
    settings, sweep = sweep_of(simulator)
    setbacks, turned = [], False
    for setback in persist(settings, sweep):
        setbacks += filter(None, [setback])
        if len(sweep.levels_db) == 3 and not turned:
            simulator.turn(attenuator=True)
            turned = True
    assert len(setbacks) == 1 and "front panel" in setbacks[0]
    assert len(sweep.levels_db) == len(sweep.points)
    assert [peak["label"] for peak in describe_sweep(sweep, model, "")["peaks"]] == ["pd"]


def test_a_sweep_that_cannot_go_on_keeps_what_it_has(model, simulator, monkeypatch):
    monkeypatch.setattr("pdwatch_drivers.receiver.persistence._PAUSES_S", (0,))
    settings, sweep = sweep_of(simulator)
    with pytest.raises(SourceError, match="refused"):
        for _ in persist(settings, sweep):
            if len(sweep.levels_db) == 5:
                simulator.inject(Fault.REFUSE)
    survey = describe_sweep(sweep, model, "")
    assert (len(survey["levels"]), survey["complete"]) == (5, False)


def test_a_scheduled_survey_takes_turns_with_the_plan_and_is_not_repeated_early(tuned):
    schedule = {"start_hz": 3e6, "stop_hz": 20e6, "step_percent": 10, "measure_s": 0.25, "slice_s": 2}
    source = tuned(200e3, survey=schedule, last_survey_s=lambda simulated: None)
    source.open()
    before = []
    while not isinstance(reading := source.read(), Surveyed):
        before.append(reading)
    blocks = [each for each in before if isinstance(each, Block)]
    assert {block.tuning.frequency_hz for block in blocks} == {200e3}
    assert sum(block.gap for block in blocks) >= 3
    assert len(reading.sweep.clips) == 1
    source.close()
    source = tuned(200e3, survey=schedule, last_survey_s=lambda simulated: reading.sweep.time_s)
    source.open()
    assert not any("survey" in (getattr(source.read(), "activity", None) or "") for _ in range(40))


def test_the_first_and_the_latest_surveys_are_kept_and_a_damaged_one_is_passed_over(tmp_path):
    folders = [store_survey(tmp_path, {**SURVEY, "number": number}, keep=3) for number in range(6)]
    assert [folder.exists() for folder in folders] == [True, False, False, False, True, True]
    assert all(folder.parent.parent == tmp_path / "surveys" for folder in folders)
    (folders[-1] / "survey.json").write_text("{")
    assert latest_survey(tmp_path, SURVEY["source"], False)["number"] == 4
    assert latest_survey(tmp_path, SURVEY["source"], True) is None


@pytest.mark.parametrize(
    "text",
    [
        spectrum_csv(SURVEY),
        "\ufeffUnit 1\r\n\r\nFrequency_Hz;Level_dBuV\r\n3,00E+06;30,25\r\n;\r\n1000000;14,5\r\n2000000;\r\n",
        "frequency_hz\tlevel_dbuv\n1000000\t14.5\n2000000\n3000000\t30.25",
    ],
)
def test_a_spectrum_reads_alike_after_a_spreadsheet_has_saved_it(tmp_path, text):
    (tmp_path / "old.csv").write_bytes(text.encode())
    earlier = read_spectrum_csv(tmp_path / "old.csv")
    assert (earlier["frequencies_hz"], earlier["levels"]) == (SURVEY["frequencies_hz"], SURVEY["levels"])
    survey = {**SURVEY, "frequencies_hz": [1e6, 2e6, 9e6]}
    survey["peaks"] = [{"frequency_hz": hz, "level": 20.5} for hz in survey["frequencies_hz"]]
    note_changes(survey, earlier)
    assert [peak["change_db"] for peak in survey["peaks"]] == [6.0, None, None]


def test_levels_through_different_filters_are_not_compared(tmp_path):
    (tmp_path / "old.csv").write_text(spectrum_csv(SURVEY), "utf-8")
    survey = {**SURVEY, "bandwidths_hz": [9000, 9000, 120_000]}
    survey["peaks"] = [{"frequency_hz": hz, "level": 40.5} for hz in (1e6, 3e6)]
    for earlier in SURVEY, read_spectrum_csv(tmp_path / "old.csv"):
        note_changes(survey, earlier)
        assert [peak["change_db"] for peak in survey["peaks"]] == [26.0, None]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("plan = [{ frequency_hz = 8.2 }]", "write 8.2 MHz as 8.2e6"),
        ("plan = [{ frequency_hz = 1e6 }, { frequency_hz = 1000000 }]", "lists 1000000 Hz 2 times"),
        ("plan = [{ frequency_hz = 1e6, dwel_s = 5 }]", "did you mean 'dwell_s'"),
        ("plan = [{ frequency_hz = 1e6, attenuator_db = 10 }]", "must be 0 or 30"),
        ("gain = 200", "gain must be from -30 to 110"),
        ("reference_channel = 1", "must differ from channel"),
        ('protocol = "rigctld"', "address of rigctld"),
        ("survey = { stop_hz = 3e9, step_percent = 0 }", "20,000 points at most"),
        ("", "needs a plan"),
    ],
)
def test_a_wrong_configuration_names_its_cause(tmp_path, lines, cause):
    path = tmp_path / "pdwatch.toml"
    path.write_text(f'[[source]]\nname = "g"\ndriver = "receiver"\nport = "{tmp_path}/tty"\n{lines}')
    with pytest.raises(UsageError, match=cause):
        wire(load_config(path).sources)


def test_a_wrong_call_is_refused_before_the_sweep(tmp_path):
    port = "--port", tmp_path / "tty"
    assert "8.2M" in pdwatch("survey", *port, "--start", "8.2", expect=2).stderr
    (tmp_path / "plan.toml").touch()
    assert "already holds" in pdwatch("survey", *port, "--out", tmp_path, expect=2).stderr
    assert "no such port" in pdwatch("survey", *port, "--out", tmp_path / "new", expect=1).stderr
    assert not (tmp_path / "new").exists()
