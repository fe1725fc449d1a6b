"""From complex baseband to audio: IF filter, detector, audio filters, and the sound card."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from pdwatch_drivers.jit import kernel
from pdwatch_drivers.simulated.emi.dice import Dice, amplitude
from pdwatch_drivers.simulated.emi.ether import AUDIO_RATE_HZ, REFERENCE_BANDWIDTH_HZ
from pdwatch_drivers.simulated.emi.filters import Cascade, Decimator, IfFilter, high_pass, low_pass

Detector = Literal["envelope", "product", "fm"]


@dataclass(frozen=True, slots=True)
class ChainDesign:
    """The defaults are a plain AM receiver. Levels without a unit are multiples of the ambient noise."""

    bandwidth_hz: float = REFERENCE_BANDWIDTH_HZ
    detector: Detector = "envelope"
    beat_hz: float = 0.0
    """Where a product (SSB or heterodyne) detector puts the middle of the pass band."""
    compress_above: float | None = None
    """The envelope is logarithmic above this level."""
    agc_decay_s: float | None = None
    anti_alias: Literal["sharp", "mean", "none"] = "sharp"
    low_pass_hz: tuple[float, ...] = ()
    """A second-order section for each."""
    high_pass_hz: tuple[float, ...] = (20.0,)
    """A coupling capacitor for each. With none, the audio keeps its mean."""
    hum: tuple[float, ...] = ()
    """The amplitude of each harmonic of the mains."""
    card_noise: float = 0.0
    noise_dbfs: float = -58.0
    inverted: bool = False

    @property
    def oversampling(self) -> int:
        """The magnitude widens the spectrum, so the baseband runs well above the bandwidth."""
        return 4 if self.bandwidth_hz <= 30e3 else 10


def draw_design(dice: Dice, detector: Detector) -> ChainDesign:
    if detector == "envelope":
        bandwidth_hz = dice.pick({9000.0: 7, 120e3: 1.4, dice.scale(4000, 16e3): 1.6})
    else:
        bandwidth_hz = dice.scale(900, 9000) if detector == "product" else dice.scale(7000, 28e3)
    beat_hz = bandwidth_hz / 2 + dice.between(0, 1400)
    lowest_hz = max(2500, 1.1 * beat_hz if detector == "product" else 0)
    hum = amplitude(dice.between(-20, 14) if dice.chance(0.88) else dice.between(14, 34))
    harmonics = dice.pick({0: 6, 1: 2, 3: 1.2, 7: 0.8})
    return ChainDesign(
        bandwidth_hz=bandwidth_hz,
        detector=detector,
        beat_hz=beat_hz,
        compress_above=dice.scale(2, 30) if detector == "envelope" and dice.chance(0.06) else None,
        agc_decay_s=dice.scale(0.03, 0.6) if detector != "fm" and dice.chance(0.08) else None,
        anti_alias=dice.pick({"sharp": 8, "mean": 1, "none": 1}),
        low_pass_hz=(dice.scale(lowest_hz, 11e3),) * dice.pick({0: 4, 1: 3, 2: 2, 3: 1}),
        high_pass_hz=(dice.scale(5, 350),) * dice.pick({0: 4, 1: 4, 2: 2}),
        hum=tuple(hum * dice.scale(0.15, 1) / k**0.8 for k in range(1, harmonics + 1)),
        card_noise=dice.scale(0.01, 0.5) * dice.chance(0.3),
        noise_dbfs=dice.between(-72, -46),
        inverted=dice.chance(0.5),
    )


class Chain:
    """Keeps every filter's state from one stretch to the next."""

    def __init__(self, design: ChainDesign, mains_hz: float, rng: np.random.Generator) -> None:
        self._design = design
        self._mains_hz = mains_hz
        self._rng = rng
        factor = design.oversampling
        self._rate_hz = AUDIO_RATE_HZ * factor
        self._if_filter = IfFilter(design.bandwidth_hz, self._rate_hz)
        places = np.arange(16 * factor) - (16 * factor - 1) / 2
        taps = {
            "sharp": np.sinc(0.92 * places / factor) * np.hamming(len(places)),
            "mean": np.ones(factor),
            "none": np.ones(1),
        }
        self._decimator = Decimator(taps[design.anti_alias], factor)
        self._audio_filter = Cascade(
            [low_pass(hz, AUDIO_RATE_HZ) for hz in design.low_pass_hz]
            + [high_pass(hz, AUDIO_RATE_HZ) for hz in design.high_pass_hz]
        )
        self._hum_phases = rng.uniform(0, 2 * np.pi, len(design.hum))
        self._frames_done = 0
        self._last_sample = np.ones(1, np.complex64)
        self._agc_level = 3.0

    def __call__(self, baseband: NDArray[np.complex64]) -> NDArray[np.float32]:
        """Audio at 24 kHz, clipped at a full scale of 1. The baseband is filtered in place."""
        design = self._design
        self._if_filter.apply(baseband)
        audio = self._decimator(self._detect(baseband))
        if design.agc_decay_s is not None:
            decay = math.exp(-1 / (design.agc_decay_s * AUDIO_RATE_HZ))
            self._agc_level = _control_gain(audio, self._agc_level, decay)
        if not self._frames_done:
            self._audio_filter.settle(float(audio.mean()))
        self._audio_filter.apply(audio)
        if design.hum:
            turns = (self._frames_done + np.arange(len(audio))) * (self._mains_hz / AUDIO_RATE_HZ) % 1
            angles = (2 * np.pi * turns).astype(np.float32)
            for k, (level, phase) in enumerate(zip(design.hum, self._hum_phases.tolist(), strict=True), 1):
                audio += level * np.sin(k * angles + phase)
        if design.card_noise:
            audio += design.card_noise * self._rng.standard_normal(len(audio), np.float32)
        self._frames_done += len(audio)
        audio *= amplitude(design.noise_dbfs) * (-1 if design.inverted else 1)
        return np.clip(audio, -1, 1, out=audio)

    def _detect(self, baseband: NDArray[np.complex64]) -> NDArray[np.float32]:
        design = self._design
        if design.detector == "fm":
            before = np.concatenate((self._last_sample, baseband[:-1]))
            self._last_sample = baseband[-1:]
            return np.asarray(4 * np.angle(baseband * before.conj()), np.float32)
        if design.detector == "product":
            samples = self._frames_done * design.oversampling + np.arange(len(baseband))
            turns = samples * (design.beat_hz / self._rate_hz)
            angles = (2 * np.pi * (turns - np.floor(turns))).astype(np.float32)
            return np.asarray(baseband.real * np.cos(angles) - baseband.imag * np.sin(angles), np.float32)
        envelope: NDArray[np.float32] = np.abs(baseband)
        if design.compress_above is not None:
            envelope = design.compress_above * np.log1p(envelope / design.compress_above)
        return envelope


@kernel
def _control_gain(audio: NDArray[np.float32], level: float, decay: float) -> float:
    """Fast attack (2 ms) and slow decay, towards the level of the noise's peaks."""
    for i in range(len(audio)):
        size = abs(audio[i])
        level = level + (size - level) * 0.02 if size > level else level * decay
        audio[i] *= 6 / (level + 3)
    return level
