"""Sounds that no class of the EMI model makes. Shown these, the model learns where its classes end."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from pdwatch.features.window import RATE_HZ, WINDOW_SAMPLES
from pdwatch_drivers.simulated.emi.dice import Dice, amplitude
from pdwatch_drivers.simulated.emi.filters import Cascade, high_pass, low_pass

Sound = NDArray[np.floating]

LEAD = 800
"""Samples in which the filters settle."""
TIMES_S = np.arange(LEAD + WINDOW_SAMPLES) / RATE_HZ


def _turns(dice: Dice, low_hz: float, high_hz: float) -> Sound:
    """The phase of a slow clock. Mains buzz runs at just the rates that mark a discharge."""
    if dice.chance(0.45):
        rate_hz = dice.pick({50: 1, 60: 1, 100: 1, 120: 1}) * dice.between(0.996, 1.004)
    else:
        rate_hz = dice.scale(low_hz, high_hz)
    return (TIMES_S * rate_hz + dice.between(0, 1)) % 1


def _buzz(dice: Dice) -> Sound:
    """A waveform that repeats exactly, as a discharge never does."""
    turns = _turns(dice, 3, 280)
    shapes: list[Callable[[], Sound]] = [
        lambda: (turns < 0.5) * 1.0,
        lambda: (turns < dice.scale(0.01, 0.5)) * 1.0,
        lambda: turns,
        lambda: np.sin(2 * np.pi * turns),
        lambda: np.exp(-turns * dice.scale(3, 60)),
        lambda: np.maximum(np.sin(2 * np.pi * turns) - dice.between(-0.2, 0.95), 0),
        lambda: np.abs(np.sin(np.pi * turns)),
        lambda: np.sin(2 * np.pi * turns) * (turns % 0.5 > dice.between(0.05, 0.4)),
        lambda: dice.rng.standard_normal(12)[(turns * dice.between(3, 12)).astype(np.intp)],
    ]
    return shapes[dice.rng.integers(len(shapes))]()


def _chirps(dice: Dice) -> Sound:
    along = _turns(dice, 2, 150)
    start_hz, stop_hz = dice.pick({0: 1, dice.between(0, 4000): 1}), dice.between(3000, 11500)
    along = along if dice.chance(0.6) else 1 - along
    chirps: Sound = np.sin(2 * np.pi * np.cumsum(start_hz + (stop_hz - start_hz) * along) / RATE_HZ)
    return chirps


def _whistles(dice: Dice) -> Sound:
    """A sweep that is heard only while it crosses a pass band, as bursts that rise and fall like an arc's."""
    pitch_hz = dice.scale(6e3, 45e3) * (2 * _turns(dice, 6, 60) - 1)
    outline = 1 / np.sqrt(1 + ((pitch_hz - dice.between(0, 3000)) / dice.scale(1200, 6000)) ** 8)
    whistles: Sound = outline * np.sin(2 * np.pi * np.cumsum(pitch_hz) / RATE_HZ)
    return whistles


def _chimes(dice: Dice) -> Sound:
    """Notes that are struck and die away, or beeps."""
    sound = np.zeros(len(TIMES_S))
    ring_s, struck = dice.scale(0.003, 0.06), dice.chance(0.6)
    for start in dice.rng.integers(LEAD // 2, len(sound) - 400, round(dice.scale(1, 8))).tolist():
        since_s = TIMES_S[: len(sound) - start]
        outline = (
            np.exp(-since_s / ring_s) if struck else np.sin(np.pi * np.minimum(since_s / ring_s, 1)) ** 2
        )
        pitch_hz = dice.scale(100, 6000)
        for partial in range(1, dice.pick({2: 2, 4: 1})):
            sound[start:] += outline * np.sin(2 * np.pi * partial * pitch_hz * since_s) / partial
    return sound


def _beeps(dice: Dice) -> Sound:
    """A clean tone, gated by a clock."""
    along = np.minimum(_turns(dice, 8, 200) / dice.between(0.08, 0.6), 1)
    outline = (along < 1) * np.sin(np.pi * along) ** dice.pick({0: 1, 2: 1})
    beeps: Sound = outline * np.sin(2 * np.pi * dice.scale(500, 10e3) * TIMES_S)
    return beeps


def _drift(dice: Dice) -> Sound:
    """A failing input stage, which wanders or jumps."""
    steps = dice.rng.standard_normal(len(TIMES_S))
    if dice.chance(0.6):
        steps *= dice.rng.random(len(steps)) < dice.scale(0.001, 0.03)
    return np.cumsum(steps)


def _wild_noise(dice: Dice) -> Sound:
    """Independent samples with heavy tails, as damaged data has. No receiver's filter would pass them."""
    noise = dice.rng.standard_t(dice.between(0.8, 2.5), len(TIMES_S))
    return np.abs(noise) if dice.chance(0.3) else noise


def oddity(rng: np.random.Generator) -> NDArray[np.float32]:
    """One window."""
    dice = Dice(rng)
    make = dice.pick(
        {_buzz: 4, _chirps: 1.2, _whistles: 1.2, _chimes: 1.5, _beeps: 1.2, _drift: 1, _wild_noise: 0.6}
    )
    sound = make(dice).astype(np.float32)
    sound /= np.ptp(sound) + 1e-9
    sound += (
        amplitude(dice.between(-75, -26)) * dice.chance(0.8) * rng.standard_normal(len(sound), np.float32)
    )
    if make is not _wild_noise:
        sections = [low_pass(dice.scale(3000, 11e3), RATE_HZ)] * dice.chance(0.5)
        Cascade(sections + [high_pass(dice.scale(5, 200), RATE_HZ)] * dice.chance(0.3)).apply(sound)
    return sound[LEAD:] * np.float32(0.5 if dice.chance(0.5) else -0.5)
