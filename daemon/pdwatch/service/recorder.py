"""Remembers what a source lately heard, to keep as evidence when an alarm is raised."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pdwatch.alarms.board import Moment
from pdwatch.config.file import EvidenceSettings
from pdwatch.features.window import RATE_HZ, WINDOW_SAMPLES
from pdwatch.labels import UNKNOWN
from pdwatch.messages import Message
from pdwatch.pipeline.excerpt import around_peak
from pdwatch.pipeline.pattern import count_pulses, pattern_cells
from pdwatch.pipeline.result import Result
from pdwatch.store.evidence import piece

_WINDOW_S = WINDOW_SAMPLES / RATE_HZ
# On either side of an alarm. Captures come at no fixed rate, so they are counted.
_MAX_CAPTURES = 200
_MAX_CAPTURE_POINTS = 2_000_000
# On a frequency plan the receiver may have moved on. It comes back within this time.
_PATIENCE_S = 600.0
_CLIP_RESULTS = 30
_CLIP_EVERY_S = 3600.0
_PIECES_PER_REPLY = 200

Save = Callable[[str, Sequence[Result], float, dict[str, Any]], None]
"""Takes the folder's name, the results, the rate of captures, and further facts."""


@dataclass
class _Take:
    name: str
    frequency_hz: float | None
    results: list[Result]
    wanted: int
    facts: dict[str, Any]
    give_up_s: float
    keeps_overload: bool


class Recorder:
    def __init__(self, settings: EvidenceSettings, save: Save) -> None:
        self.settings = settings
        self.rate_hz = float(RATE_HZ)
        self._save = save
        self._recent: defaultdict[float | None, deque[Result]] = defaultdict(deque)
        self._latest: Result | None = None
        self._takes: list[_Take] = []
        self._unknown_run = 0
        self._next_clip_s = 0.0

    def hear(self, result: Result) -> None:
        self._latest = result
        recent = self._recent[result.frequency_hz]
        self._unknown_run = min(
            max(0, self._unknown_run + (1 if result.label == UNKNOWN else -1)), 2 * _CLIP_RESULTS
        )
        if result.quality in ("silent", "non_finite") or (recent and _overlaps(recent[-1], result)):
            return
        if recent and recent[-1].samples.shape != result.samples.shape:
            recent.clear()
            self.finish()
        recent.append(result)
        while len(recent) > self._count(result, self.settings.before_s):
            recent.popleft()
        for take in list(self._takes):
            if take.frequency_hz == result.frequency_hz and (result.label or take.keeps_overload):
                take.results.append(result)
                if len(take.results) >= take.wanted:
                    self._finish(take)

    def start(self, name: str, alarm: Message, facts: dict[str, Any], now: Moment) -> None:
        """Save the past at once, in case the service dies, and again with what follows."""
        keeps_overload = alarm["rule"] == "overload"
        results = [result for result in self._recent[alarm["frequency_hz"]] if result.label or keeps_overload]
        if not results:
            return
        facts = {**facts, "alarm": alarm, "results_before_alarm": len(results)}
        self._save(name, tuple(results), self.rate_hz, facts)
        wanted = len(results) + self._count(results[-1], self.settings.after_s)
        wait_s = _PATIENCE_S if results[-1].tuning else self.settings.after_s + 5
        if self.settings.after_s:
            take = _Take(
                name, alarm["frequency_hz"], results, wanted, facts, now.steady_s + wait_s, keeps_overload
            )
            self._takes.append(take)

    def take_unknown(self, now: Moment) -> list[Result]:
        """Once an hour at most, a clip of a signal that has stayed unknown, for an engineer to name."""
        if self._unknown_run < _CLIP_RESULTS or now.steady_s < self._next_clip_s or self._latest is None:
            return []
        self._next_clip_s = now.steady_s + _CLIP_EVERY_S
        return [each for each in self._recent[self._latest.frequency_hz] if each.label == UNKNOWN][
            -_CLIP_RESULTS:
        ]

    def finish(self, now: Moment | None = None) -> None:
        """Save the takes that have waited long enough or, without a time, all of them."""
        for take in [take for take in self._takes if now is None or now.steady_s >= take.give_up_s]:
            self._finish(take)

    def live(self) -> Message:
        """The last waveform, and the pattern and labels of the recent past, for a display."""
        if self._latest is None:
            return {"result": None}
        latest, recent = self._latest, self._recent[self._latest.frequency_hz]
        return {
            "result": {"time_s": latest.time_s, **latest.fields(), "features": None},
            "rate_hz": self.rate_hz,
            "samples": np.ascontiguousarray(around_peak(latest.samples)),
            "pattern": pattern_cells(count_pulses(result.pulses for result in recent)),
            "recent": [
                {"time_s": result.time_s, "label": result.label, **result.measures} for result in recent
            ],
        }

    def signal_after(self, index: int | None, simulated: bool) -> Message:
        """For `pdwatch record`: what has come since result `index`, and the index to ask from next."""
        latest = self._latest.index if self._latest else -1
        after = latest if index is None else index
        recent = (
            each for results in self._recent.values() for each in results if each.index > after and each.label
        )
        fresh = sorted(recent, key=lambda result: result.index)[:_PIECES_PER_REPLY]
        return {
            "index": fresh[-1].index if fresh else latest,
            "pieces": [piece(result, self.rate_hz, simulated) for result in fresh],
        }

    def _finish(self, take: _Take) -> None:
        self._takes.remove(take)
        self._save(take.name, take.results, self.rate_hz, take.facts)

    @staticmethod
    def _count(like: Result, duration_s: float) -> int:
        if like.kind == "window":
            return round(duration_s / _WINDOW_S)
        return max(1, min(_MAX_CAPTURES, _MAX_CAPTURE_POINTS // len(like.samples)))


def _overlaps(earlier: Result, later: Result) -> bool:
    """With a short hop. Evidence is played back, so it holds each sample once."""
    if later.kind != "window" or earlier.offset_s is None or later.offset_s is None:
        return False
    return 0 <= later.offset_s - earlier.offset_s < _WINDOW_S - 1e-6
