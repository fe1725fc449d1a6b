"""The four discharge classes. Each function draws one defect's character, and returns its emitter.

A discharge lasts nanoseconds, so classes differ only in timing, heights and burst length. Phase 0 is
the rising zero crossing of the voltage.
"""

import math
from collections.abc import Callable

import numpy as np

from pdwatch_drivers.simulated.emi.dice import Dice, amplitude
from pdwatch_drivers.simulated.emi.ether import AUDIO_RATE_HZ, IMPULSE_BANDWIDTH_HZ, Emitter, Ether, Floats

Sampler = Callable[[Ether, int], Floats]


def _height_law(dice: Dice, span_db: float) -> Sampler:
    """Heights with a median of 1, most of them within `span_db`."""
    law = dice.pick({"log-normal": 5, "log-uniform": 3, "weibull": 2})
    if law == "log-normal":
        return lambda ether, count: ether.scatter(span_db / 3.5, count)
    if law == "log-uniform":
        return lambda ether, count: amplitude(span_db) ** ether.rng.uniform(-0.5, 0.5, count)
    shape = 32 / span_db
    return lambda ether, count: ether.rng.weibull(shape, count) / math.log(2) ** (1 / shape)


def _cluster_law(dice: Dice) -> Sampler:
    """Positions about 0, most of them within a half either way."""
    law = dice.pick({"normal": 5, "flat": 2, "leaning": 2})
    if law == "normal":
        return lambda ether, count: ether.rng.normal(0, 0.27, count)
    if law == "flat":
        return lambda ether, count: ether.rng.uniform(-0.5, 0.5, count)
    mode = dice.between(-0.6, 0.6)
    return lambda ether, count: ether.rng.triangular(-0.6, mode, 0.6, count)


def partial_discharge(dice: Dice, mains_hz: float) -> Emitter:
    """A cluster on each rising slope of the voltage, on up to three phases."""
    count = dice.scale(1, 36) if dice.chance(0.6) else dice.between(2, 30)
    faltering = dice.hard_case(0.1)
    if faltering:
        # Just above inception, many half cycles pass without a pulse.
        count = dice.scale(0.4, 1.5)
    level_db = dice.between(24, 56) if faltering else dice.between(11 - 8 * math.log10(count), 42)
    width_deg = dice.between(20, 80 if faltering else 115)
    heights, positions = _height_law(dice, dice.between(7, 32)), _cluster_law(dice)
    unequal = dice.chance(0.6)
    halves = [
        (0.0, 1.0, 1.0),
        (
            180 + unequal * dice.between(-15, 15),
            dice.scale(0.2, 1.2) if unequal else 1.0,
            dice.scale(0.4, 1.6) if dice.chance(0.6) else 1.0,
        ),
    ]
    phases = [(0.0, 1.0, 1.0)]
    if dice.hard_case(0.33) and not faltering:
        alike = dice.chance(0.4)
        for shift_deg in (120.0, 240.0)[: dice.pick({1: 1, 2: 4})]:
            share = 1.0 if alike or dice.chance(0.5) else dice.between(0.3, 1)
            phases.append((shift_deg, share, dice.scale(0.85 if alike else 0.15, 1)))
        width_deg = min(width_deg, dice.between(30, 70 if alike else 110))
        if alike:
            halves[1] = (180.0, 1.0, dice.scale(0.8, 1))
    centre_deg = dice.between(25, 65)
    centres_deg, counts, gains = np.array(
        [
            ((centre_deg + half + phase) % 360 + 360, count * n * m, amplitude(level_db) * g * h)
            for half, n, g in halves
            for phase, m, h in phases
        ]
    ).T
    surge_db = dice.between(0, 7) if dice.chance(0.3) or faltering else 0.0
    arch = dice.between(0, 3) if dice.chance(0.3) else 0.0
    least = int(dice.chance(0.4) and not faltering)

    def emit(ether: Ether) -> None:
        cycles = ether.ticks(mains_hz)
        surges = ether.scatter(surge_db, len(cycles) * len(counts))
        drawn = np.maximum(ether.rng.poisson(np.tile(counts, len(cycles)) * surges), least)
        slots = np.repeat(np.arange(len(drawn)), drawn)
        cycle, cluster = np.divmod(slots, len(counts))
        offsets = positions(ether, len(slots))
        ether.pulses(
            (cycles[cycle] + (centres_deg[cluster] + width_deg * offsets) / 360) / mains_hz,
            gains[cluster] * heights(ether, len(slots)) * np.sqrt(surges[slots]) * np.exp(-arch * offsets**2),
        )

    return Emitter(emit, level_db)


def micro_sparking(dice: Dice, mains_hz: float) -> Emitter:
    """A gap that breaks down at one voltage, again and again: a comb of equal pulses in each half cycle."""
    level_db = dice.between(9, 44)
    spacing_s = dice.between(0.2e-3, 1e-3) if dice.chance(0.6) else dice.scale(0.18e-3, 1.1e-3)
    half_s = 0.5 / mains_hz
    longest_s = half_s * (dice.between(0.95, 1.5) if dice.hard_case(0.07) else dice.between(0.5, 1))
    count = dice.between(4.5, 30)
    # Sparks crowd where the voltage changes fastest, which may be anywhere in the train.
    crowded_at, slowing = dice.pick({0.0: 4, 0.5: 3, 1.0: 1}), dice.between(0, 2.2) * dice.chance(0.75)
    bend = dice.pick({1: 1, 2: 2})
    count_spread = dice.between(0, 0.6) * dice.chance(0.75)
    jitter, start_jitter_s = dice.scale(0.01, 0.22), dice.scale(0.01e-3, 0.6e-3)
    spacing_spread_db = dice.between(0, 4) * dice.hard_case(0.2)
    spread_db, train_spread_db = dice.between(0.1, 1.8), dice.between(0, 2) * dice.chance(0.3)
    second_half = dice.scale(0.6, 1) if dice.chance(0.4) else 1.0
    missing = dice.between(0, 0.5) * dice.hard_case(0.35)
    first_s = half_s * dice.between(1, 2)

    def emit(ether: Ether) -> None:
        rng = ether.rng
        halves = ether.ticks(2 * mains_hz)
        halves = halves[rng.random(len(halves)) >= missing]
        usual = min(count, max(5.0, longest_s / spacing_s))
        counts = np.maximum(4, np.rint(usual * (1 + count_spread * rng.uniform(-1, 1, (len(halves), 1)))))
        places = np.arange(50) / counts
        distances = np.abs(places - crowded_at) / max(crowded_at, 1 - crowded_at)
        gaps_s = spacing_s * (1 + slowing * distances**bend) / (1 + slowing / 4)
        gaps_s *= ether.scatter(spacing_spread_db, len(halves))[:, np.newaxis]
        delays_s = np.cumsum(gaps_s * np.abs(rng.normal(1, jitter, gaps_s.shape)), axis=1)
        fired = (places < 1) & (delays_s - delays_s[:, :1] < longest_s)
        starts_s = halves * half_s + first_s + rng.normal(0, start_jitter_s, len(halves))
        gains = np.where(halves % 2, second_half, 1.0) * ether.scatter(train_spread_db, len(halves))
        train = np.nonzero(fired)[0]
        ether.pulses(
            starts_s[train] + delays_s[fired],
            amplitude(level_db) * gains[train] * ether.scatter(spread_db, len(train)),
        )

    return Emitter(emit, level_db)


def corona(dice: Dice, mains_hz: float) -> Emitter:
    """One hump a cycle at the negative peak and, under more stress, larger streamers at the positive one."""
    kind = dice.pick({"hiss": 3, "pulses": 4, "trichel": 3, "onset": 0 if dice.plain else 2})
    level_db = dice.between(
        *{"hiss": (3, 36), "pulses": (4, 36), "trichel": (8, 40), "onset": (16, 44)}[kind]
    )
    width_s = dice.between(*((8, 45) if kind == "onset" else (28, 100))) / 360 / mains_hz
    count = dice.scale(1, 5) if kind == "onset" else width_s * dice.scale(5e3, 60e3)
    positions = _cluster_law(dice)
    spread_db = dice.between(0.3, 2) if kind == "trichel" else dice.between(0.5, 5)
    cycle_spread_db = dice.between(0, 12 if kind == "onset" else 2.5)
    rounding = dice.between(0.3, 2.5)
    trichel_gap_s, lean = dice.scale(0.06e-3, 0.3e-3), dice.between(-0.7, 0.7)
    streamers = dice.scale(0.5, 12) * (kind != "onset" and dice.chance(0.3))
    streamer_gain, streamer_width = dice.scale(1.3, 5), dice.between(0.3, 0.9)

    def emit(ether: Ether) -> None:
        rng = ether.rng
        peaks_s = (ether.ticks(mains_hz) + 0.75) / mains_hz
        gains = amplitude(level_db) * ether.scatter(cycle_spread_db, len(peaks_s))
        if kind == "hiss":
            hump = np.sin(np.linspace(0.01, 3.13, round(1.3 * width_s * AUDIO_RATE_HZ))) ** rounding
            for peak_s, gain in zip(peaks_s.tolist(), gains.tolist(), strict=True):
                ether.hiss(peak_s - 0.65 * width_s, gain * hump)
        elif kind == "trichel":
            # The space charge of one pulse must clear before the next, so they come almost evenly.
            places = np.linspace(-1, 1, max(8, round(width_s / trichel_gap_s)))
            gaps = (1 + lean * places + 0.6 * places**2) * rng.gamma(25, size=(len(peaks_s), len(places)))
            offsets = np.cumsum(gaps, axis=1) / (30 * len(places)) - 0.5
            ether.pulses(
                (peaks_s[:, np.newaxis] + width_s * offsets).ravel(),
                np.repeat(gains, len(places)) * ether.scatter(spread_db, offsets.size),
            )
        else:
            cycle = np.repeat(np.arange(len(peaks_s)), np.maximum(1, rng.poisson(count, len(peaks_s))))
            merging = max(1.0, count / width_s / IMPULSE_BANDWIDTH_HZ) ** 0.5
            ether.pulses(
                peaks_s[cycle] + width_s * positions(ether, len(cycle)),
                gains[cycle] / merging * ether.scatter(spread_db, len(cycle)),
            )
        cycle = np.repeat(np.arange(len(peaks_s)), rng.poisson(streamers, len(peaks_s)))
        ether.pulses(
            peaks_s[cycle] + 0.5 / mains_hz + streamer_width * width_s * positions(ether, len(cycle)),
            streamer_gain * gains[cycle] * ether.scatter(2.5, len(cycle)),
        )

    return Emitter(emit, level_db)


def _burst_outline(dice: Dice) -> Callable[[Floats], Floats]:
    """A burst's level along its length, which runs from 0 to 1."""
    kind = dice.pick({"arch": 4, "struck": 4, "plateau": 2})
    power, rise, fall = dice.scale(0.4, 2.2), dice.scale(0.02, 0.3), dice.between(1, 4.5)
    if kind == "arch":
        return lambda along: np.sin(np.pi * along) ** power
    if kind == "struck":
        return lambda along: np.minimum(along / rise, np.exp(fall * (rise - along)))
    return lambda along: np.minimum(1, np.minimum(along / rise, (1 - along) * (1 + fall)))


def arcing(dice: Dice, mains_hz: float) -> Emitter:
    """Ragged bursts of 1 to 50 ms that follow current zeros, the shaft, or nothing."""
    level_db = dice.between(11, 46)
    timing = dice.pick({"erratic": 7, "current zeros": 2, "shaft": 1})
    shortest_s, longest_s = dice.scale(1e-3, 8e-3), dice.between(8e-3, 55e-3)
    even_lengths = dice.chance(0.4)
    slot_hz, firing, looseness = dice.scale(9, min(110, 2.2 / longest_s)), 1.0, 1.0
    if timing == "current zeros":
        slot_hz, firing, looseness = 2 * mains_hz, dice.between(0.2, 0.85), dice.between(0, 0.2)
        if dice.chance(0.6):
            shortest_s, longest_s = dice.between(1e-3, 2.5e-3), dice.between(4e-3, 10e-3)
        else:
            firing = dice.between(0.2, 0.4)
    elif timing == "shaft":
        slot_hz, looseness = mains_hz / dice.pick({1: 1, 2: 2, 3: 1, 4: 1}), dice.between(0, 0.25)
        firing, longest_s = dice.between(0.65, 1), min(longest_s, 0.9 / slot_hz)
    elif slot_hz > 28:
        # Thinning a fast clock gives the long gaps and pile-ups of a Poisson process.
        slot_hz, firing = 4 * slot_hz, 0.25
    outline = _burst_outline(dice)
    ragged_db, ragged_frames = dice.between(1.5, 8) * dice.chance(0.75), dice.scale(4, 80)
    burst_spread_db = dice.between(1, 7)
    spark_rate_hz = dice.scale(2.5e3, 50e3) if dice.chance(0.55) else None
    spark_spread_db = dice.between(2, 8)

    def emit(ether: Ether) -> None:
        rng = ether.rng
        slots = ether.ticks(slot_hz)
        for slot in slots[rng.random(len(slots)) < firing].tolist():
            start_s = (slot + looseness * rng.random()) / slot_hz
            share = rng.random()
            length_s = (
                shortest_s + (longest_s - shortest_s) * share
                if even_lengths
                else shortest_s * (longest_s / shortest_s) ** share
            )
            frames = np.arange(round(length_s * AUDIO_RATE_HZ)) + 0.5
            knots = ether.scatter(ragged_db, int(len(frames) / ragged_frames) + 2)
            levels = amplitude(level_db + rng.normal(0, burst_spread_db)) * outline(frames / len(frames))
            levels *= np.interp(frames / ragged_frames, np.arange(len(knots)), knots)
            if spark_rate_hz is None:
                ether.hiss(start_s, levels)
            else:
                at = rng.uniform(0, len(frames), rng.poisson(spark_rate_hz * length_s) + 2)
                heights = levels[at.astype(np.intp)] * ether.scatter(spark_spread_db, len(at))
                ether.pulses(start_s + at / AUDIO_RATE_HZ, heights)

    return Emitter(emit, level_db)
