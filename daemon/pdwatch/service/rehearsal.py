"""Runs a source through the alarm rules on the signal's own clock, with no feed, journal or evidence."""

from collections.abc import Callable, Iterator
from contextlib import closing

from pdwatch.alarms.board import Board, Moment
from pdwatch.config.file import EvidenceSettings
from pdwatch.config.rules import RuleSettings
from pdwatch.features.window import RATE_HZ, WINDOW_SAMPLES
from pdwatch.messages import Message
from pdwatch.models.file import Model
from pdwatch.pipeline.result import Result
from pdwatch.service.analysis import Analysis
from pdwatch.service.monitor import Monitor
from pdwatch.service.recorder import Recorder
from pdwatch.service.wiring import Wiring
from pdwatch_drivers.source import Block, Reading

_HEALTH_EVERY_S = 0.5


def rehearse(
    wiring: Wiring,
    model: Model,
    settings: RuleSettings,
    publish: Callable[[Message], None],
    start_s: float = 0.0,
) -> Monitor:
    """Give `publish` what the feed would carry, but health only when it changes. It is deterministic."""
    (tap,) = wiring.taps
    board = Board(0, 0, lambda event: publish({**event, "stored": False, "evidence": None}))
    recorder = Recorder(EvidenceSettings(), save=lambda *_: None)
    monitor = Monitor(tap, wiring.signal, True, model, settings, board, publish, recorder)
    checked_s = -_HEALTH_EVERY_S
    for reading, results, heard_s in _steps(wiring, Analysis(tap, wiring.signal, model)):
        now = Moment(start_s + heard_s, heard_s)
        monitor.hear(reading, results, 0.0, now)
        if heard_s - checked_s >= _HEALTH_EVERY_S - 1e-6:
            checked_s = heard_s
            if monitor.check_health((), now):
                publish(monitor.health(now))
    return monitor


def _steps(wiring: Wiring, analysis: Analysis) -> Iterator[tuple[Reading | None, list[Result], float]]:
    """Audio goes a window at a time, so that the size of its blocks changes nothing."""
    armed_s = 0.0
    with closing(wiring.driver) as driver:
        driver.open()
        while (reading := driver.read()) is not None:
            results = analysis.feed(reading)
            if isinstance(reading, Block):
                yield from ((reading, [result], _end_s(result)) for result in results)
            else:
                armed_s += reading.armed_s or 0.0
                yield reading, results, armed_s
    yield from ((None, [result], _end_s(result)) for result in analysis.end())


def _end_s(window: Result) -> float:
    return (window.offset_s or 0.0) + WINDOW_SAMPLES / RATE_HZ
