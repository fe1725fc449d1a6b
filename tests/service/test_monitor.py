from itertools import cycle

import numpy as np

from pdwatch.alarms.board import Board, Moment
from pdwatch.config.rules import RuleSettings
from pdwatch.config.sources import SimulatedSource
from pdwatch.service.monitor import Monitor
from pdwatch.service.recording import take
from pdwatch.service.wiring import Tap
from pdwatch_drivers.source import Block
from tests.benchmarks.campaign import signals


def test_a_card_that_never_completes_a_window_is_blind():
    events, tap = [], Tap(SimulatedSource(name="card", driver="simulated"))
    model, board = signals.MODELS.for_alarms("audio"), Board(1, 0, events.append)
    monitor = Monitor(tap, "audio", False, model, RuleSettings(), board, events.append)
    for second in range(5):
        now = Moment(second, second)
        monitor.hear(Block(np.zeros((1000, 1), np.float32), 24_000, gap=True, overflows=1), [], 0, now)
        monitor.check_health((), now)
    assert [event["reason"] for event in events] == ["no whole window is arriving"]
    assert (monitor.health(now)["causes"], monitor.health(now)["overflows"]) == (
        ["no_samples", "lost_samples"],
        5,
    )


def test_arcing_that_clips_raises_a_high_alarm_and_blames_no_sensor():
    for gain_db in 45, 75:
        scenario = [{}, {"at_s": 56, "labels": ["arcing"], "gain_db": gain_db}]
        events, _ = signals.listen(480, scenario=scenario, repeat_s=60)
        assert [event["priority"] for event in events] == ["high"]


def test_recording_keeps_to_one_frequency_of_a_plan():
    batches = cycle([[{"kind": "window", "frequency_hz": hz}] * 4 for hz in (2e5, 8.2e6)])
    assert [each["frequency_hz"] for each in take(batches, 1, 8.2e6)] == [8.2e6] * 6
