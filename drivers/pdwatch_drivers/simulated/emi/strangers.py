"""Emitters of no known class. They test `unknown`."""

import numpy as np

from pdwatch_drivers.simulated.emi.dice import Dice, amplitude
from pdwatch_drivers.simulated.emi.ether import Emitter, Ether
from pdwatch_drivers.simulated.emi.plant import free_rate_hz


def gap_discharge(dice: Dice, mains_hz: float) -> Emitter:
    """Floating metal: one to three large, equal sparks in a half cycle, with quiet spells."""
    level_db, spread_db = dice.between(22, 50), dice.between(0.1, 1.1)
    most = dice.pick({1: 1, 2: 1, 3: 2})
    fewest = dice.pick({1: 1, most: 1})
    gap_deg, jitter_deg = dice.between(22, 45) * dice.chance(0.6), dice.scale(1, 10)
    missing = dice.between(0, 0.5) * dice.chance(0.7)
    if not gap_deg:
        jitter_deg = dice.between(8, 28)

    def emit(ether: Ether) -> None:
        halves = ether.ticks(2 * mains_hz)
        halves = halves[ether.rng.random(len(halves)) >= missing]
        half, spark = np.nonzero(np.arange(3) < ether.rng.integers(fewest, most + 1, (len(halves), 1)))
        angles_deg = ether.rng.normal(180.0 * halves[half] + 220 + gap_deg * spark, jitter_deg)
        heights = amplitude(level_db) * ether.scatter(spread_db, len(half))
        ether.pulses(angles_deg / (360 * mains_hz), heights)

    return Emitter(emit, level_db)


def swept_carrier(dice: Dice, mains_hz: float) -> Emitter:
    """A sounder or an unstable oscillator, which crosses the pass band again and again."""
    level_db, sweeps_hz, reach_hz = dice.between(20, 45), free_rate_hz(dice, 8, 45), dice.scale(8e3, 40e3)
    turns = 0.0

    def emit(ether: Ether) -> None:
        nonlocal turns
        offsets_hz = reach_hz * (2 * (ether.frame_times_s() * sweeps_hz % 1) - 1)
        turns = ether.carrier(np.full(ether.frames, amplitude(level_db)), offsets_hz, turns)

    return Emitter(emit, level_db)


def radar(dice: Dice, mains_hz: float) -> Emitter:
    """Groups of eight equal pulses, a millisecond or so apart, as a navigation chain sends."""
    level_db, groups_hz, gap_s = dice.between(20, 45), free_rate_hz(dice, 10, 40), dice.between(0.7e-3, 2e-3)

    def emit(ether: Ether) -> None:
        times_s = (ether.ticks(groups_hz)[:, np.newaxis] / groups_hz + gap_s * np.arange(8)).ravel()
        ether.pulses(times_s, np.full(len(times_s), amplitude(level_db)))

    return Emitter(emit, level_db)
