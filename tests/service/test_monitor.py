import re
from itertools import cycle

import numpy as np
import pytest

from pdwatch.alarms.board import Board, Moment
from pdwatch.cli.lines import Printer
from pdwatch.config.file import EvidenceSettings
from pdwatch.config.rules import RuleSettings
from pdwatch.config.sources import AudioSource, SimulatedSource
from pdwatch.messages import unix_time
from pdwatch.pipeline.result import Result
from pdwatch.service.analysis import Analysis
from pdwatch.service.instrument import Turns
from pdwatch.service.monitor import Monitor
from pdwatch.service.recorder import Recorder
from pdwatch.service.recording import take
from pdwatch.service.wiring import Tap, wire
from pdwatch_drivers.simulated import uhf
from pdwatch_drivers.source import Block, Capture
from pdwatch_drivers.waveforms.files import write_trc
from tests.benchmarks.campaign import signals
from tests.support import json_lines, pdwatch


def test_a_card_that_never_completes_a_window_is_blind():
    events, tap = [], Tap(SimulatedSource(name="card", driver="simulated"))
    model, board = signals.MODELS.for_alarms("audio"), Board(1, 0, events.append)
    monitor = Monitor(
        tap, "audio", False, model, RuleSettings(), board, events.append, Recorder(EvidenceSettings(), None)
    )
    for second in range(5):
        now = Moment(second, second)
        monitor.hear(Block(np.zeros((1000, 1), np.float32), 24_000, gap=True, overflows=1), [], 0, now)
        monitor.check_health((), now)
    assert [event["reason"] for event in events] == ["no whole window is arriving"]
    assert (monitor.health(now)["causes"], monitor.health(now)["overflows"]) == (
        ["no_samples", "lost_samples"],
        5,
    )


@pytest.mark.parametrize("disputed", [False, True])
def test_a_disputed_label_is_marked_in_watch_and_in_health(capsys, disputed):
    tap, model = Tap(SimulatedSource(name="card", driver="simulated")), signals.MODELS.for_alarms("audio")
    recorder, now = Recorder(EvidenceSettings(), None), Moment(0, 0)
    monitor = Monitor(tap, "audio", False, model, RuleSettings(), Board(1, 0, None), Printer(False), recorder)
    window = Result("window", 0, 0, 0, "ok", "arcing", 1, None, {"disputed": disputed}, "m", np.zeros(4000))
    monitor.hear(None, [window], 0, now)
    assert ("DISPUTED" in capsys.readouterr().out, monitor.health(now)["disputed"]) == (disputed, disputed)


def test_a_large_cards_windows_end_in_turn_unless_gaps_are_frequent():
    sources = [AudioSource(name=f"s{n}", driver="audio", device="card", channel=n + 1) for n in range(32)]
    (wiring,) = wire(sources)
    analyses = [Analysis(tap, "audio", signals.MODELS.for_alarms("audio")) for tap in wiring.taps[::8]]
    noise, ended = np.random.default_rng(0).normal(0, 0.01, (1000, 32)).astype(np.float32), []
    for number in range(268):
        block = Block(noise + np.float32(0.5 * (250 <= number < 260)), 24_000, gap=number in (250, 260))
        results = [result for analysis in analyses for result in analysis.feed(block)]
        assert all(np.ptp(result.samples) < 0.25 for result in results)
        ended.append(len(results))
    assert ended == [0] * 3 + [1] * 247 + [0] * 3 + [1] * 7 + [0, 0, 0, 4] * 2


def test_arcing_that_clips_raises_a_high_alarm_and_blames_no_sensor():
    for gain_db in 45, 75:
        scenario = [{}, {"at_s": 56, "labels": ["arcing"], "gain_db": gain_db}]
        events, _ = signals.listen(480, scenario=scenario, repeat_s=60)
        assert [event["priority"] for event in events] == ["high"]


def test_recording_keeps_to_one_frequency_of_a_plan():
    batches = cycle([[{"kind": "window", "frequency_hz": hz}] * 4 for hz in (2e5, 8.2e6)])
    assert [each["frequency_hz"] for each in take(batches, 1, 8.2e6)] == [8.2e6] * 6


@pytest.mark.parametrize("timed", [False, True])
def test_replayed_captures_raise_one_alarm_with_or_without_trigger_times(tmp_path, timed):
    rng = np.random.default_rng(0)
    times_s = uhf.trigger_times("floating", 0, 150, 10, rng)
    volts = uhf.segments("floating", len(times_s), uhf.Site.draw(rng), rng, points=500)
    offsets_s = times_s - times_s[0] if timed else np.full(len(volts), np.nan)
    write_trc(tmp_path / "tank.trc", Capture(volts, uhf.RATE_HZ, offsets_s, np.zeros(len(volts), bool)))
    messages = json_lines(pdwatch("replay", tmp_path, "--json").stdout)
    assert [each["index"] for each in messages if each["type"] == "capture"] == list(range(len(volts)))
    (alarm,) = [each for each in messages if each["type"] == "alarm"]
    assert (alarm["label"], "locked" in alarm["reason"]) == ("floating", timed)
    assert unix_time(alarm["time"]) == pytest.approx(60, abs=2)
    assert float(re.search(r"([\d.]+) pulses/s", alarm["reason"])[1]) == pytest.approx(10, abs=1.5)


def test_a_stuck_analysis_loses_its_turn():
    turns, inside = Turns(), []
    with turns.take():
        with turns.take():
            inside.append("after waiting")
        with turns.take():
            inside.append(turns._lock.locked())
    assert inside == ["after waiting", True]
