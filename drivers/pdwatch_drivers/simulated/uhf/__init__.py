"""The physics of UHF captures: four defects in a tank, interference, and when each triggers a scope."""

from pdwatch_drivers.simulated.uhf.defects import DEFECTS, TRIGGER_LEVEL_V
from pdwatch_drivers.simulated.uhf.records import (
    INTERFERENCE,
    KINDS,
    NOISE_V,
    digitise,
    segments,
    trigger_times,
)
from pdwatch_drivers.simulated.uhf.site import RATE_HZ, Site

__all__ = [
    "DEFECTS",
    "INTERFERENCE",
    "KINDS",
    "NOISE_V",
    "RATE_HZ",
    "TRIGGER_LEVEL_V",
    "Site",
    "digitise",
    "segments",
    "trigger_times",
]
