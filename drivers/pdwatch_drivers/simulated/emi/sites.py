"""Simulated sites, each with its own mains, sensor, receiver and character for every class."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pdwatch_drivers.simulated.emi import discharges, plant, radio, strangers
from pdwatch_drivers.simulated.emi.chain import Chain, ChainDesign, Detector, draw_design
from pdwatch_drivers.simulated.emi.dice import Dice
from pdwatch_drivers.simulated.emi.ether import (
    AUDIO_RATE_HZ,
    IMPULSE_BANDWIDTH_HZ,
    OVERHANG_FRAMES,
    REFERENCE_BANDWIDTH_HZ,
    Emitter,
    Ether,
)

EmitterDraw = Callable[[Dice, float], Emitter]

CLASSES: dict[str, EmitterDraw] = {
    "pd": discharges.partial_discharge,
    "arcing": discharges.arcing,
    "micro_sparking": discharges.micro_sparking,
    "corona": discharges.corona,
    "exciter": plant.exciter,
    "data_modulation": radio.data_modulation,
    "process_noise": plant.process_noise,
    "random_noise": plant.random_noise,
}
STRANGERS: dict[str, EmitterDraw] = {
    "gap_discharge": strangers.gap_discharge,
    "swept_carrier": strangers.swept_carrier,
    "radar": strangers.radar,
}
EMITTERS = CLASSES | STRANGERS

SETTLING_FRAMES = 400


@dataclass(frozen=True, slots=True)
class Site:
    seed: int
    """Fixes the character of each emitter."""
    mains_hz: float
    design: ChainDesign
    path: NDArray[np.complex64] | None = None
    """The sensor's ringing and echoes. None for a sensor that passes an impulse as it is."""
    coherent: bool = False
    ambient_noise: float = 1.0
    plain: bool = False
    """Its emitters are clearly heard, and none is a hard case."""

    def emitter(self, label: str) -> Emitter:
        dice = Dice(np.random.default_rng([self.seed, list(EMITTERS).index(label)]), self.plain)
        return EMITTERS[label](dice, self.mains_hz)


def _draw_path(dice: Dice, rate_hz: float) -> NDArray[np.complex64]:
    """A resonance, followed by the diffuse echoes of a winding, a tank or a room."""
    ring_s, echo_s = dice.scale(0.04e-3, 0.6e-3), dice.scale(0.2e-3, 1.8e-3)
    times_s = np.arange(0, 4 * max(ring_s, echo_s), 1 / rate_hz)
    ringing = np.exp(times_s * (2j * np.pi * dice.between(-2500, 2500) - 1 / ring_s))
    if dice.chance(0.4):
        ringing *= times_s / ring_s * math.e
    echoes = dice.rng.standard_normal(2 * len(times_s)).view(np.complex128) * np.exp(-times_s / echo_s)
    path = ringing + echoes * (dice.scale(0.15, 2.5) * dice.chance(0.7))
    through_filter = np.convolve(path, np.ones(round(rate_hz / IMPULSE_BANDWIDTH_HZ)))
    return np.asarray(path / np.abs(through_filter).max(), np.complex64)


def draw_site(
    rng: np.random.Generator, detector: Detector | None = None, ringing: bool | None = None
) -> Site:
    """The detector, and whether the sensor rings, are drawn too unless they are given."""
    dice = Dice(rng)
    design = draw_design(dice, detector or ("product" if dice.chance(0.14) else "envelope"))
    if ringing is None:
        ringing = dice.chance(0.45 if design.detector == "product" else 0.14)
    return Site(
        seed=int(rng.integers(1 << 62)),
        mains_hz=dice.pick({50.0: 1, 60.0: 1}) + dice.between(-1, 1) * dice.pick({0.05: 4, 0.3: 4, 0.9: 1}),
        design=design,
        path=_draw_path(dice, AUDIO_RATE_HZ * design.oversampling) if ringing else None,
        coherent=not ringing and dice.chance(0.05),
        # In a quiet place, the sound card's own white noise is the floor.
        ambient_noise=dice.scale(0.03, 1) if design.card_noise > 0.15 else 1.0,
    )


def listen(
    site: Site, heard: Sequence[tuple[Emitter, float]], frames: int, rng: np.random.Generator
) -> NDArray[np.float32]:
    """The site's audio while some emitters, each with a gain, are heard together."""
    design = site.design
    ether = Ether(
        rng,
        oversampling=design.oversampling,
        path=site.path,
        coherent=site.coherent,
        start_s=rng.uniform(0, 100),
    )
    chain = Chain(design, site.mains_hz, rng)
    # An operator who narrows the filter, and so loses pulse height, moves the sensor closer.
    closeness = max(1.0, REFERENCE_BANDWIDTH_HZ / design.bandwidth_hz) ** 0.5
    heard = [(emitter, gain * closeness) for emitter, gain in heard]
    ether.render(OVERHANG_FRAMES, heard, noise=0)
    total = SETTLING_FRAMES + frames
    stretches = [min(2 * AUDIO_RATE_HZ, total - done) for done in range(0, total, 2 * AUDIO_RATE_HZ)]
    audio = [chain(ether.render(length, heard, site.ambient_noise)) for length in stretches]
    return np.concatenate(audio)[SETTLING_FRAMES:]


def record(site: Site, label: str, seconds: float, rng: np.random.Generator) -> NDArray[np.float32]:
    """Audio at 24 kHz of one of `CLASSES` or `STRANGERS`."""
    return listen(site, [(site.emitter(label), 1.0)], round(seconds * AUDIO_RATE_HZ), rng)
