"""A simulated receiver as a source: a plain AM chain that plays a scenario."""

import itertools
import math
import time
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.pacing import Pacer
from pdwatch_drivers.simulated.emi.chain import Chain, ChainDesign
from pdwatch_drivers.simulated.emi.dice import Dice, amplitude
from pdwatch_drivers.simulated.emi.ether import AUDIO_RATE_HZ, Ether
from pdwatch_drivers.simulated.emi.plant import clicks
from pdwatch_drivers.simulated.emi.sites import Site
from pdwatch_drivers.simulated.scenario import SimulationSettings, Stage
from pdwatch_drivers.source import Block

RECEIVER_NOISE_DB = -26.0
"""What is left of the floor when the sensor is unplugged."""
BLOCK_S = 0.1
"""Time on the clock between blocks, whatever the speed."""


def _stages(settings: SimulationSettings) -> Iterator[tuple[Stage, float]]:
    """Each stage in turn, with the time at which it ends."""
    stages = (Stage(), *settings.scenario)
    ends_s = [*(stage.at_s for stage in settings.scenario), settings.repeat_s or math.inf]
    for lap in itertools.count():
        for stage, end_s in zip(stages, ends_s, strict=True):
            yield stage, lap * (settings.repeat_s or 0) + end_s


def play(settings: SimulationSettings) -> Iterator[NDArray[np.float32]]:
    """The scenario's audio, for ever, up to a second at a time. It does not depend on `speed`."""
    rng = np.random.default_rng(settings.seed)
    site = Site(settings.seed, settings.mains_hz, ChainDesign(), plain=True)
    emitters = {label: site.emitter(label) for stage in settings.scenario for label in stage.labels}
    ether, chain = Ether(rng), Chain(site.design, site.mains_hz, rng)
    done = 0
    for stage, end_s in _stages(settings):
        heard = [(emitters[label], amplitude(stage.gain_db)) for label in stage.labels]
        if stage.clicks_per_minute:
            heard.append((clicks(Dice(rng, plain=True), stage.clicks_per_minute / 60), 1.0))
        heard, noise = ([], amplitude(RECEIVER_NOISE_DB)) if stage.unplugged else (heard, 1.0)
        while (frames := round(min(AUDIO_RATE_HZ, end_s * AUDIO_RATE_HZ - done))) > 0:
            done += frames
            yield chain(ether.render(frames, heard, noise))


class SimulatedReceiver:
    def __init__(self, settings: SimulationSettings) -> None:
        self._settings = settings
        self._blocks: Iterator[Block] | None = None

    def open(self) -> None:
        stretches = play(self._settings)
        # The first stretch may wait for the compiler, which must neither stall a reading nor count as time.
        self._blocks = self._stream(itertools.chain([next(stretches)], stretches))

    def read(self) -> Block:
        if self._blocks is None:
            raise SourceError("the simulated receiver is not open")
        return next(self._blocks)

    def close(self) -> None:
        self._blocks = None

    def _stream(self, stretches: Iterator[NDArray[np.float32]]) -> Iterator[Block]:
        """Blocks are stamped by sample count, so above real time they run ahead of the clock."""
        speed = self._settings.speed
        block_frames = math.ceil(min(1.0, BLOCK_S * speed) * AUDIO_RATE_HZ)
        pacer, start_s, done = Pacer(speed), time.time(), 0
        for audio in stretches:
            for first in range(0, len(audio), block_frames):
                samples = audio[first : first + block_frames, np.newaxis]
                done += len(samples)
                pacer.wait(len(samples) / AUDIO_RATE_HZ)
                yield Block(samples, AUDIO_RATE_HZ, start_s + done / AUDIO_RATE_HZ)
