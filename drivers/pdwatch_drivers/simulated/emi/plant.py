"""Healthy plant: the exciter, drives and other machinery, switching clicks, and plain noise."""

import math
from collections.abc import Callable

import numpy as np

from pdwatch_drivers.simulated.emi.dice import Dice, amplitude
from pdwatch_drivers.simulated.emi.ether import IMPULSE_BANDWIDTH_HZ, Emitter, Ether, Floats

Modulation = Callable[[Floats], Floats]
"""A gain for each of some times."""


def random_noise(dice: Dice, mains_hz: float) -> Emitter:
    """Nothing but the ambient noise, which is always there."""
    return Emitter(lambda ether: None, 0.0)


def _edges(dice: Dice, width_s: float) -> Callable[[Ether, Floats, Floats], None]:
    """How a switching edge sounds: an impulse, a smooth notch, or a short crackle."""
    kind = dice.pick({"impulse": 4, "flat": 1.2, "decaying": 1.5, "crackle": 3})
    sparks = max(2, round(width_s * dice.scale(8e3, 60e3)))
    fading, evenly = dice.between(0, 3) * dice.chance(0.5), dice.chance(0.4)
    merging = max(1.0, width_s * IMPULSE_BANDWIDTH_HZ)

    def write(ether: Ether, times_s: Floats, heights: Floats) -> None:
        if kind == "impulse":
            ether.pulses(times_s, heights)
        elif kind == "crackle":
            along = ether.rng.random((len(times_s), sparks))
            if evenly:
                along[:] = np.arange(sparks) / sparks
            shares = np.exp(-fading * along) * min(1.0, math.sqrt(merging / sparks) * (1 + fading / 3))
            ether.pulses(
                (times_s[:, np.newaxis] + width_s * along).ravel(), (heights[:, np.newaxis] * shares).ravel()
            )
        else:
            along = np.arange(0, 1 if kind == "flat" else 2, 1 / (width_s * ether.rate_hz))
            shape = np.ones_like(along) if kind == "flat" else np.exp(-2 * along)
            ether.pulses(times_s, heights, shape * (merging / shape.sum()))

    return write


def exciter(dice: Dice, mains_hz: float) -> Emitter:
    """A thyristor bridge: six steady commutations a cycle."""
    level_db = dice.between(8, 46)
    firing_deg = dice.between(10, 70)
    imbalance_deg = dice.rng.normal(0, dice.between(0, 0.8) * dice.chance(0.3), 6)
    pattern_db = dice.rng.normal(0, dice.between(0, 4.5) * dice.chance(0.85), 6)
    pattern = amplitude(level_db) * 10 ** ((pattern_db - pattern_db.mean()) / 20)
    if dice.hard_case(0.06):
        pattern[dice.rng.integers(6)] = 0
    jitter_deg, spread_db = dice.scale(0.04, 1.1), dice.scale(0.1, 2)
    hunting_deg, hunting_hz = dice.between(0, 3) * dice.chance(0.25), dice.scale(0.1, 2)
    overlap_deg, second_edge = dice.between(2, 21), dice.between(0.2, 1) * dice.chance(0.5)
    write = _edges(dice, dice.between(0.08e-3, 0.55e-3))

    def emit(ether: Ether) -> None:
        ticks = ether.ticks(6 * mains_hz)
        angles_deg = 60.0 * ticks + firing_deg + imbalance_deg[ticks % 6]
        angles_deg += hunting_deg * np.sin(ticks * (2 * np.pi * hunting_hz / (6 * mains_hz)))
        for delay_deg, gain in ((0.0, 1.0), (overlap_deg, second_edge))[: 2 if second_edge else 1]:
            times_s = (angles_deg + ether.rng.normal(delay_deg, jitter_deg, len(ticks))) / (360 * mains_hz)
            write(ether, times_s, gain * pattern[ticks % 6] * ether.scatter(spread_db, len(ticks)))

    return Emitter(emit, level_db)


def free_rate_hz(dice: Dice, low_hz: float, high_hz: float) -> float:
    """A rate that a sixth of a second can tell from one that is tied to either mains frequency."""
    tied_hz = [mains_hz * multiple for mains_hz in (50, 60) for multiple in (1, 2, 6)]
    while True:
        rate_hz = math.exp(dice.rng.uniform(math.log(low_hz), math.log(high_hz)))
        if all(abs(rate_hz - tied) > 2 + 0.015 * tied for tied in tied_hz):
            return rate_hz


def _swell(dice: Dice) -> Modulation:
    rate_hz, depth = free_rate_hz(dice, 3, 45 if dice.chance(0.5) else 900), dice.between(0.3, 1)
    if dice.chance(0.2):
        return lambda times_s: 1 + 0.8 * depth * np.sign(np.sin(2 * np.pi * rate_hz * times_s))
    return lambda times_s: 1 + depth * np.sin(2 * np.pi * rate_hz * times_s)


def _ripple(dice: Dice, mains_hz: float) -> Modulation:
    """The ripple of a drive's six-pulse front end."""
    depth = dice.between(0.1, 0.9)
    return lambda times_s: 1 + depth * np.cos(2 * np.pi * 6 * mains_hz * times_s)


def _wander(dice: Dice) -> Modulation:
    """A level that is never still and, unlike an arc's, never rests at the floor."""
    knots, knot_hz = dice.rng.standard_normal(512), dice.scale(10, 250)
    if dice.chance(0.5):
        knots = 10 ** (knots * dice.between(1.5, 6) / 20)
    else:
        knots += dice.between(0, 2.5) * dice.chance(0.5)
    return lambda times_s: np.abs(np.interp(times_s * knot_hz % 511, np.arange(512), knots))


def _gate(dice: Dice, shortest_s: float) -> Modulation:
    """Switched on and off at irregular times, to much the same level."""
    on_s, off_s = dice.scale(shortest_s, 0.12), dice.scale(0.006, 0.06)
    edges_s = np.cumsum(np.tile([on_s, off_s], 128) * dice.rng.uniform(0.15, 1.85, 256))
    rest = dice.between(0.1, 0.6) * dice.chance(0.4)
    levels = 10 ** (dice.rng.normal(0, dice.between(0, 3) * dice.chance(0.25), 256) / 20)
    levels[1::2] = rest
    return lambda times_s: levels[edges_s.searchsorted(times_s % edges_s[-1])]


def _load(dice: Dice, mains_hz: float | None, shortest_burst_s: float) -> Modulation:
    kind = dice.pick({"steady": 4, "swell": 2.5, "ripple": 1.2, "wander": 0.8, "gate": 2.6})
    if kind == "ripple" and mains_hz:
        return _ripple(dice, mains_hz)
    if kind in ("steady", "ripple"):
        return np.ones_like
    if kind == "gate":
        return _gate(dice, shortest_burst_s)
    return _swell(dice) if kind == "swell" else _wander(dice)


def _drive(dice: Dice, mains_hz: float) -> Emitter:
    """A converter that switches at its own rate."""
    level_db = dice.between(4, 40)
    rate_hz = dice.scale(800, 11e3) if dice.chance(0.7) else dice.between(1e3, 10e3)
    jitter, drifting = dice.scale(0.003, 0.3), dice.chance(0.3)
    spread_db = dice.scale(0.3, 5)
    load = _load(dice, mains_hz, 0.004)
    duty, output_hz = dice.between(0.1, 0.45) * dice.chance(0.2), dice.between(10, 70)

    def emit(ether: Ether) -> None:
        ticks = ether.ticks(rate_hz)
        slips = ether.rng.normal(0, jitter, len(ticks))
        if drifting and len(ticks):
            slips = np.cumsum(slips - slips.mean())
        times_s = (ticks + slips + 40) / rate_hz
        if duty:
            widths = 0.5 + duty * np.sin(2 * np.pi * output_hz * times_s)
            times_s = np.concatenate((times_s, times_s + widths / rate_hz))
        ether.pulses(times_s, amplitude(level_db) * load(times_s) * ether.scatter(spread_db, len(times_s)))

    return Emitter(emit, level_db)


def _crackle(dice: Dice, mains_hz: float) -> Emitter:
    """Impulses at random, as from a precipitator or a commutator, with no tie to the mains."""
    dense = dice.plain or dice.chance(0.82)
    level_db = dice.between(7 if dense else 14, 36)
    rate_hz = dice.scale(900, 10e3) if dense else dice.scale(60, 900)
    spread_db = dice.between(0.5, 5 if dense else 4)
    # Random pulses that swelled six times a cycle would be three-phase PD.
    load = _load(dice, None, 0.012) if dense else np.ones_like

    def emit(ether: Ether) -> None:
        times_s = ether.arrivals(rate_hz)
        ether.pulses(times_s, amplitude(level_db) * load(times_s) * ether.scatter(spread_db, len(times_s)))

    return Emitter(emit, level_db)


def _rumble(dice: Dice, mains_hz: float) -> Emitter:
    """Noise whose level follows a machine's own rhythm."""
    kind = dice.pick({"swell": 5, "ripple": 0.7, "wander": 4, "gate": 3})
    level_db = dice.between(3, 32)
    load = {
        "swell": lambda: _swell(dice),
        "ripple": lambda: _ripple(dice, mains_hz),
        "wander": lambda: _wander(dice),
        "gate": lambda: _gate(dice, 0.008),
    }[kind]()
    return Emitter(
        lambda ether: ether.hiss(ether.start_s, amplitude(level_db) * load(ether.frame_times_s())), level_db
    )


def _ticker(dice: Dice, mains_hz: float) -> Emitter:
    """Slow and regular, on a clock of its own: ignition, a bearing's impacts, a recorder's buffer."""
    level_db = dice.between(12, 42)
    rate_hz = free_rate_hz(dice, 25, 900)
    jitter, spread_db = dice.scale(0.001, 0.03), dice.scale(0.3, 7)
    missing = dice.between(0, 0.6) * (rate_hz > 70 and dice.hard_case(0.3))
    write = _edges(dice, min(dice.scale(0.1e-3, 1.5e-3), 0.3 / rate_hz))

    def emit(ether: Ether) -> None:
        ticks = ether.ticks(rate_hz)
        ticks = ticks[ether.rng.random(len(ticks)) >= missing]
        times_s = (ticks + ether.rng.normal(0.2, jitter, len(ticks))) / rate_hz
        write(ether, times_s, amplitude(level_db) * ether.scatter(spread_db, len(ticks)))

    return Emitter(emit, level_db)


def process_noise(dice: Dice, mains_hz: float) -> Emitter:
    return dice.pick({_drive: 4.2, _crackle: 2.2, _rumble: 2.9, _ticker: 1.6})(dice, mains_hz)


def clicks(dice: Dice, rate_hz: float) -> Emitter:
    """Isolated switching clicks. Some contacts bounce for a millisecond or two."""
    level_db = dice.between(12, 44)
    bouncing = dice.between(0, 0.7) * dice.chance(0.5)

    def emit(ether: Ether) -> None:
        times_s = ether.arrivals(rate_hz)
        heights = amplitude(level_db) * ether.scatter(6, len(times_s))
        ether.pulses(times_s, heights)
        for click in np.flatnonzero(ether.rng.random(len(times_s)) < bouncing).tolist():
            frames = np.arange(round(4 * 16 ** ether.rng.random()))
            ether.hiss(times_s[click], heights[click] * np.exp(-3 * frames / len(frames)))

    return Emitter(emit, level_db)
