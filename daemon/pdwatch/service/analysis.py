"""One source's analysis, whichever signal it has. It shares nothing, and so needs no lock."""

import numpy as np

from pdwatch.features.window import WINDOW_SAMPLES
from pdwatch.labels import Signal
from pdwatch.models.file import Model
from pdwatch.pipeline.audio import AudioAnalyser
from pdwatch.pipeline.captures import CaptureAnalyser, floor_v
from pdwatch.pipeline.result import Result
from pdwatch.service.wiring import Tap
from pdwatch_drivers.source import Block, Capture, Idle, Reading


class Analysis:
    def __init__(self, tap: Tap, signal: Signal, model: Model) -> None:
        self._analyser = (
            AudioAnalyser(model, tap.hop, tap.column) if signal == "audio" else CaptureAnalyser(model)
        )

    def use(self, model: Model) -> None:
        self._analyser.model = model

    def feed(self, reading: Reading) -> list[Result]:
        if isinstance(self._analyser, AudioAnalyser):
            return self._analyser.feed(reading) if isinstance(reading, Block) else []
        if isinstance(reading, Idle):
            self._analyser.idle(reading)
        return self._analyser.feed(reading) if isinstance(reading, Capture) else []

    def end(self) -> list[Result]:
        """The readings stop here. Whatever comes later follows a gap."""
        return self._analyser.end() if isinstance(self._analyser, AudioAnalyser) else []


def warm_up(model: Model) -> None:
    """Run the whole path once, so that no kernel is compiled or loaded while an instrument waits."""
    noise = np.random.default_rng(0).normal(0, 0.01, (2, WINDOW_SAMPLES)).astype(np.float32)
    if model.manifest.signal == "audio":
        AudioAnalyser(model).feed(Block(noise.reshape(-1, 1), model.manifest.rate_hz))
    else:
        capture = Capture(noise, model.manifest.rate_hz, np.array([0, 0.01]), np.zeros(2, dtype=np.bool_))
        CaptureAnalyser(model).feed(capture)
        floor_v(capture)
