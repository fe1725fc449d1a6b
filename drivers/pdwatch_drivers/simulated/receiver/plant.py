"""What there is to hear at each frequency."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from pdwatch_drivers.simulated.emi.chain import ChainDesign
from pdwatch_drivers.simulated.emi.dice import amplitude
from pdwatch_drivers.simulated.emi.ether import Emitter
from pdwatch_drivers.simulated.emi.sites import Site

BROADCAST_HZ = 909e3
_TRANSMITTERS = ("data_modulation", "swept_carrier", "radar")
_HALF_WIDTH_OCTAVES = 0.3
"""Of the resonance through which a plant's source reaches the sensor, at 6 dB down."""
_INAUDIBLE_DB = -25.0


class Emission(NamedTuple):
    label: str
    frequency_hz: float
    level_db: float
    """Over the ambient noise in 9 kHz, where it is strongest."""


USUAL_PLANT = (
    Emission("exciter", 200e3, 32.0),
    Emission("data_modulation", BROADCAST_HZ, 36.0),
    Emission("pd", 8.2e6, 30.0),
)


class Plant:
    def __init__(self, emissions: Sequence[Emission], mains_hz: float = 50.0, seed: int = 0) -> None:
        self.mains_hz, self.seed = mains_hz, seed
        self.frequencies_hz = [emission.frequency_hz for emission in emissions]
        self._emitters = [
            (emission, Site(seed + number, mains_hz, ChainDesign(), plain=True).emitter(emission.label))
            for number, emission in enumerate(emissions)
        ]

    def heard(self, frequency_hz: float, bandwidth_hz: float) -> list[tuple[Emitter, float]]:
        """Each emitter that is audible, with its gain."""
        heard = []
        for emission, emitter in self._emitters:
            if emission.label in _TRANSMITTERS:
                detuning = 2 * (frequency_hz - emission.frequency_hz) / bandwidth_hz
            else:
                detuning = math.log2(frequency_hz / emission.frequency_hz) / _HALF_WIDTH_OCTAVES
            # The shape of the CISPR filter serves for a resonance too.
            level_db = emission.level_db - 20 * math.log10(1 + detuning**4)
            if level_db > _INAUDIBLE_DB:
                heard.append((emitter, amplitude(level_db - emitter.level_db)))
        return heard
