"""One source's analysis, whichever signal it has. It shares nothing, and so needs no lock."""

import logging
from dataclasses import replace

import numpy as np

from pdwatch.config.sources import ReceiverSource
from pdwatch.features.window import WINDOW_SAMPLES
from pdwatch.labels import Signal
from pdwatch.models.file import Model
from pdwatch.pipeline.audio import AudioAnalyser
from pdwatch.pipeline.captures import CaptureAnalyser, floor_v
from pdwatch.pipeline.follower import warm_up_phase
from pdwatch.pipeline.result import Result
from pdwatch.pipeline.survey.findings import describe_sweep
from pdwatch.service.wiring import Tap
from pdwatch.store.surveys import store_survey
from pdwatch_drivers.receiver.sweep import Surveyed, Sweep
from pdwatch_drivers.source import Block, Capture, Idle, Reading

log = logging.getLogger(__name__)

# Ten seconds of a sound card.
_STEADY_BLOCKS = 240


class Analysis:
    def __init__(self, tap: Tap, signal: Signal, model: Model) -> None:
        self._tap = tap
        self._blocks_in_a_row, self._blocks_to_skip = 0, tap.stagger_blocks
        self._analyser = (
            AudioAnalyser(model, tap.hop, tap.column, tap.reference)
            if signal == "audio"
            else CaptureAnalyser(model)
        )

    def use(self, model: Model) -> None:
        self._analyser.model = model

    def feed(self, reading: Reading) -> list[Result]:
        if isinstance(self._analyser, AudioAnalyser):
            if isinstance(reading, Surveyed) and reading.sweep:
                self._keep_survey(reading.sweep)
            if not isinstance(reading, Block):
                return []
            if self._skips(reading):
                return self._analyser.end()
            return self._analyser.feed(
                replace(reading, tuning=self._tap.tuning) if self._tap.tuning else reading
            )
        if isinstance(reading, Idle):
            self._analyser.idle(reading)
        return self._analyser.feed(reading) if isinstance(reading, Capture) else []

    def end(self) -> list[Result]:
        """The readings stop here. Whatever comes later follows a gap."""
        self._blocks_in_a_row, self._blocks_to_skip = 0, self._tap.stagger_blocks
        return self._analyser.end() if isinstance(self._analyser, AudioAnalyser) else []

    def _skips(self, block: Block) -> bool:
        """A gap lines a card's channels up again. Where gaps are frequent, windows matter more than delay."""
        if block.gap and self._blocks_in_a_row:
            steady = self._blocks_in_a_row >= _STEADY_BLOCKS
            self._blocks_in_a_row, self._blocks_to_skip = 0, self._tap.stagger_blocks if steady else 0
        self._blocks_in_a_row += 1
        return self._blocks_in_a_row <= self._blocks_to_skip

    def _keep_survey(self, sweep: Sweep) -> None:
        source, state_dir = self._tap.settings, self._tap.state_dir
        assert isinstance(source, ReceiverSource) and source.survey and state_dir
        survey = describe_sweep(sweep, self._analyser.model, source.name)
        try:
            folder = store_survey(state_dir, survey, source.survey.keep)
        except OSError as error:
            log.warning("%s: its survey could not be stored: %s", source.name, error)
        else:
            log.info("%s: its survey is in %s", source.name, folder)


def warm_up(model: Model) -> None:
    """Run the whole path once, so that no kernel is compiled or loaded while an instrument waits."""
    noise = np.random.default_rng(0).normal(0, 0.01, (2, WINDOW_SAMPLES)).astype(np.float32)
    if model.manifest.signal == "audio":
        AudioAnalyser(model).feed(Block(noise.reshape(-1, 1), model.manifest.rate_hz))
        warm_up_phase()
    else:
        capture = Capture(noise, model.manifest.rate_hz, np.array([0, 0.01]), np.zeros(2, dtype=np.bool_))
        CaptureAnalyser(model).feed(capture)
        floor_v(capture)
