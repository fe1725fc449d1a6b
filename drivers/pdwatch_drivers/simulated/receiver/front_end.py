"""The simulated receiver's signal path: what its settings make of the plant, as audio and on its meter."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pdwatch_drivers.quasi_peak import BAND_B, BAND_C, QuasiPeak
from pdwatch_drivers.receiver.settings import BAND_C_FROM_HZ, EB200_ATTENUATOR_DB, GAINS
from pdwatch_drivers.simulated.emi.chain import Chain, ChainDesign, Detector
from pdwatch_drivers.simulated.emi.ether import AUDIO_RATE_HZ, REFERENCE_BANDWIDTH_HZ, Ether
from pdwatch_drivers.simulated.receiver.plant import Plant

AMBIENT_DBUV = 10.0
"""The RMS of the ambient noise in 9 kHz."""
SQUELCH_DBUV = 30.0
LAG_FRAMES = 2400
"""Audio of the old frequency goes on for this long after a retune."""
_USUAL_VOLUME = 0.5
_REFERENCE_LEVEL = 0.5
_DETECTORS: dict[str, Detector] = {"AM": "envelope", "FM": "fm"}


@dataclass(frozen=True)
class Panel:
    """As it is when switched on, which is of no use to a monitor."""

    frequency_hz: float = 98.5e6
    mode: str = "FM"
    bandwidth_hz: float = 15_000
    auto_attenuator: bool = True
    attenuator: bool = False
    agc: bool = True
    gain_dbuv: float = GAINS["eb200"].usual
    squelch: bool = True
    volume: float = _USUAL_VOLUME
    packed: bool = False
    """Levels are sent as two binary bytes."""


class _MeteredDesign(ChainDesign):
    @property
    def oversampling(self) -> int:
        """The meter needs the shape of a pulse in the wide filter, which the audio does not."""
        return max(super().oversampling, math.ceil(8 * self.bandwidth_hz / AUDIO_RATE_HZ))


class FrontEnd:
    def __init__(self, plant: Plant) -> None:
        self.plant = plant
        self._rng = np.random.default_rng(plant.seed)
        self._frames_done = 0
        self._lagging: NDArray[np.float32] = np.zeros((LAG_FRAMES, 2), np.float32)
        self.set(Panel())

    def set(self, panel: Panel) -> None:
        self.panel = panel
        plain = ChainDesign()
        gain_db = GAINS["eb200"].usual - panel.gain_dbuv - EB200_ATTENUATOR_DB * panel.attenuator
        # As in a real receiver, noise comes out about as loud through any filter.
        gain_db -= 10 * math.log10(panel.bandwidth_hz / REFERENCE_BANDWIDTH_HZ)
        design = _MeteredDesign(
            bandwidth_hz=panel.bandwidth_hz,
            detector=_DETECTORS.get(panel.mode, "product"),
            beat_hz=min(panel.bandwidth_hz / 2, 3000),
            agc_decay_s=0.1 if panel.agc else None,
            noise_dbfs=plain.noise_dbfs + gain_db + 20 * math.log10(max(panel.volume, 1e-6) / _USUAL_VOLUME),
        )
        start_s = self._frames_done / AUDIO_RATE_HZ
        self._ether = Ether(self._rng, oversampling=design.oversampling, start_s=start_s)
        self._chain = Chain(design, self.plant.mains_hz, self._rng)
        self._meter = QuasiPeak(
            BAND_B if panel.frequency_hz < BAND_C_FROM_HZ else BAND_C, self._ether.rate_hz
        )
        self.level_dbuv: float | None = None
        """The highest quasi-peak reading during the last stretch."""

    def render(self, frames: int) -> NDArray[np.float32]:
        """A row a frame: the audio, and a sine in phase with the mains."""
        panel = self.panel
        baseband = self._ether.render(frames, self.plant.heard(panel.frequency_hz, panel.bandwidth_hz))
        audio = self._chain(baseband)
        # The chain has put the baseband through the IF filter.
        self.level_dbuv = AMBIENT_DBUV + 20 * math.log10(self._meter.read(np.abs(baseband)) + 1e-9)
        if panel.squelch and self.level_dbuv < SQUELCH_DBUV:
            audio[:] = 0
        turns = self._ether.frame_times_s() * self.plant.mains_hz % 1
        reference = _REFERENCE_LEVEL * np.sin((2 * np.pi * turns).astype(np.float32))
        self._frames_done += frames
        joined: NDArray[np.float32] = np.concatenate((self._lagging, np.column_stack((audio, reference))))
        self._lagging = joined[frames:]
        return joined[:frames]
