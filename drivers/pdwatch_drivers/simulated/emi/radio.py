"""Transmitters: broadcast, power-line carrier, telemetry and amateur data. None is tied to the mains."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from pdwatch_drivers.simulated.emi.dice import Dice, amplitude
from pdwatch_drivers.simulated.emi.ether import AUDIO_RATE_HZ, Emitter, Ether, Floats
from pdwatch_drivers.simulated.emi.filters import Cascade, low_pass

Programme = Callable[[Floats], Floats]
"""What is sent, between -1 and 1, for each frame time of a stretch. Called once a stretch, in order."""
Keying = Callable[[Floats], tuple[Floats, Floats]]
"""A carrier's amplitude and its frequency shift in hertz."""

SYMBOLS = 2048


def _baud(dice: Dice, highest: float = 2400) -> float:
    if dice.chance(0.5):
        return dice.scale(45, highest)
    usual = [50, 75, 100, 110, 150, 200, 300, 600, 1200, 1200, 2400, 4800, 9600, 9600]
    return float(dice.rng.choice([baud for baud in usual if baud <= highest]))


def _symbols(dice: Dice, baud: float, levels: int = 2) -> Programme:
    values = dice.rng.integers(levels, size=SYMBOLS + 1) * (2 / (levels - 1)) - 1
    if baud > 280 and dice.hard_case(0.25):
        # Preambles and idle flags repeat one short word.
        word = values[: dice.pick({2: 1, 8: 2, 10: 1, 16: 1, round(dice.scale(16, 200)): 2})].copy()
        word[:2] = -1, 1
        run = round(dice.scale(30, 600))
        values = np.where(np.arange(SYMBOLS + 1) // run % 3, np.resize(word, SYMBOLS + 1), values)
    values[-1] = values[0]
    steps = np.diff(values)
    edge = dice.scale(0.1, 1) if dice.chance(0.5) else 1e-3

    def programme(times_s: Floats) -> Floats:
        clock = times_s * baud
        count = clock.astype(np.int64)
        blend = np.minimum((clock - count) / edge, 1)
        count %= SYMBOLS
        sent: Floats = values[count] + steps[count] * blend * blend * (3 - 2 * blend)
        return sent

    return programme


def _tones(dice: Dice) -> Programme:
    tones_hz = [dice.scale(150, 4000) for _ in range(dice.pick({1: 3, 2: 2, 3: 2, 5: 1}))]
    weights = dice.rng.uniform(0.3, 1, len(tones_hz))
    return lambda times_s: weights @ np.sin(2 * np.pi * np.outer(tones_hz, times_s)) / weights.sum()


def _keyed_tones(dice: Dice) -> Programme:
    """A modem's tone, shifted in frequency or reversed in phase."""
    symbols, centre_hz = _symbols(dice, _baud(dice, 1200)), dice.between(700, 2600)
    if dice.chance(0.25):
        return lambda times_s: symbols(times_s) * np.sin(2 * np.pi * centre_hz * times_s)
    shift_hz, turns = dice.scale(60, 600), 0.0

    def programme(times_s: Floats) -> Floats:
        nonlocal turns
        phases = turns + np.cumsum(centre_hz + shift_hz * symbols(times_s)) / AUDIO_RATE_HZ
        turns = phases[-1] % 1
        return np.sin(2 * np.pi * phases)

    return programme


def _syllables(dice: Dice) -> Iterator[Floats]:
    """Glottal pulses of gliding pitch, or breath, through a vocal tract's resonances."""
    rng = dice.rng
    voice_hz, voiced, pause_s = dice.scale(90, 260), dice.pick({0.0: 2, 0.85: 3}), dice.scale(0.005, 0.1)
    band_hz, drive = dice.between(1500, 4500), dice.scale(0.7, 3)
    while True:
        along = np.linspace(0, 1, round(rng.uniform(0.08, 0.35) * AUDIO_RATE_HZ))
        sound = rng.standard_normal(len(along), np.float32)
        tract = [low_pass(band_hz, AUDIO_RATE_HZ)]
        if rng.random() < voiced:
            pitch_hz = (
                voice_hz
                * rng.uniform(0.85, 1.15)
                * (1 + rng.choice([-1, 1]) * rng.uniform(0.06, 0.3) * along)
            )
            sound *= 0.01
            sound[1:] += np.diff(np.diff(np.floor(np.cumsum(pitch_hz) / AUDIO_RATE_HZ)), prepend=0)
            formants_hz = rng.uniform([300, 900, 2200], [850, 2200, 3200]).tolist()
            tract = [low_pass(hz, AUDIO_RATE_HZ, hz / rng.uniform(70, 180)) for hz in formants_hz]
        Cascade(tract).apply(sound)
        yield np.tanh(sound * (drive * rng.uniform(0.15, 0.4) / sound.std()) * np.sin(np.pi * along) ** 0.8)
        yield np.zeros(round(rng.uniform(0, pause_s) * AUDIO_RATE_HZ))


def _speech(dice: Dice) -> Programme:
    syllables = _syllables(dice)
    waiting = np.zeros(0)

    def programme(times_s: Floats) -> Floats:
        nonlocal waiting
        while len(waiting) < len(times_s):
            waiting = np.concatenate((waiting, next(syllables)))
        spoken, waiting = waiting[: len(times_s)], waiting[len(times_s) :]
        return spoken

    return programme


def _amplitude_keying(dice: Dice) -> Keying:
    baud = dice.scale(12, 50) if dice.hard_case(0.08) else _baud(dice)
    symbols = _symbols(dice, baud, dice.pick({2: 4, 4: 1}))
    depth = 1.0 if dice.chance(0.45) else dice.between(0.25, 1)
    return lambda times_s: (1 + depth * (symbols(times_s) - 1) / 2, np.zeros_like(times_s))


def _amplitude_modulation(dice: Dice) -> Keying:
    programme = dice.pick({_tones: 3, _keyed_tones: 2, _speech: 4})(dice)
    carrier, depth = 0.0 if dice.hard_case(0.12) else 1.0, dice.between(0.25, 1)
    return lambda times_s: (carrier + depth * programme(times_s), np.zeros_like(times_s))


def _phase_keying(dice: Dice) -> Keying:
    symbols = _symbols(dice, _baud(dice))
    return lambda times_s: (symbols(times_s), np.zeros_like(times_s))


def _frequency_keying(dice: Dice, highest_baud: float = 2400) -> Keying:
    programme = (
        _symbols(dice, _baud(dice, highest_baud), dice.pick({2: 5, 4: 1}))
        if dice.chance(0.7)
        else dice.pick({_tones: 1, _keyed_tones: 2, _speech: 1})(dice)
    )
    shift_hz = dice.scale(80, 3000) if highest_baud <= 2400 else dice.scale(600, 4000)
    return lambda times_s: (np.ones_like(times_s), shift_hz * programme(times_s))


def _slow_tones(dice: Dice) -> Keying:
    """A steady carrier, or a weak-signal mode that steps a few hertz at a time."""
    steps = np.floor(dice.rng.uniform(0, 8, 64)) * dice.pick({0.0: 1, 6.25: 2})
    return lambda times_s: (np.ones_like(times_s), steps[(times_s * 6.25).astype(np.int64) % 64])


def _station(dice: Dice, keying: Keying, level_db: float, offset_hz: float, packets: float) -> Emitter:
    """`packets` is the chance that it transmits in bursts."""
    fading, fading_hz = dice.between(0, 1) * dice.chance(0.25), dice.scale(0.2, 10)
    on_s, off_s = dice.scale(0.025, 0.4), dice.scale(0.006, 0.16)
    in_packets, turns = dice.hard_case(packets), dice.rng.random()

    def emit(ether: Ether) -> None:
        nonlocal turns
        times_s = ether.frame_times_s()
        amplitudes, shifts_hz = keying(times_s)
        amplitudes = amplitudes * amplitude(level_db)
        if fading:
            amplitudes *= 1 + fading * np.sin(2 * np.pi * fading_hz * times_s)
        if in_packets:
            amplitudes *= times_s % (on_s + off_s) < on_s
        turns = ether.carrier(amplitudes, offset_hz + shifts_hz, turns)

    return Emitter(emit, level_db)


def data_modulation(dice: Dice, mains_hz: float) -> Emitter:
    level_db = dice.between(8, 42)
    if dice.chance(0.15):
        # A crowded channel, whose carriers beat with one another.
        reach_hz = dice.between(600, 2200)
        stations = [
            _station(
                dice, _slow_tones(dice), level_db - below_db, dice.rng.uniform(-reach_hz, reach_hz), 0.03
            )
            for below_db in [0.0, *dice.rng.uniform(0, 20, math.floor(dice.scale(1, 12))).tolist()]
        ]

        def emit(ether: Ether) -> None:
            for station in stations:
                station.emit(ether)

        return Emitter(emit, level_db)
    # An AM detector hardly hears frequency keying in the middle of its pass band.
    keying = dice.pick(
        {
            _amplitude_keying: 3,
            _amplitude_modulation: 4,
            _frequency_keying: 0 if dice.plain else 2,
            _phase_keying: 1,
        }
    )
    offset_hz = dice.rng.uniform(-1, 1) * dice.pick({0: 3, 800: 3, 3000: 2})
    return _station(dice, keying(dice), level_db, offset_hz, 0.12)


def fm_telemetry(dice: Dice, mains_hz: float) -> Emitter:
    """What an FM receiver is tuned to. A weak one crackles, and the noise rushes back between packets."""
    keying = _frequency_keying(dice, 9600)
    return _station(dice, keying, dice.between(2, 32), dice.between(-2500, 2500), 0.55)
