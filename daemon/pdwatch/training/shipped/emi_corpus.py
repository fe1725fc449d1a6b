"""The windows from which the shipped EMI model learns. Every one comes from a site of its own."""

from dataclasses import replace

import numpy as np
import soxr
from joblib import delayed
from numpy.typing import NDArray

from pdwatch.features.extractor import Extractor
from pdwatch.features.window import RATE_HZ, WINDOW_SAMPLES
from pdwatch.labels import RULES, UNKNOWN
from pdwatch.training.progress import Progress
from pdwatch.training.recipes import Examples
from pdwatch.training.shipped.cores import run_jobs
from pdwatch.training.shipped.emi_oddities import oddity
from pdwatch_drivers.simulated.emi import plant, radio
from pdwatch_drivers.simulated.emi.dice import Dice, amplitude
from pdwatch_drivers.simulated.emi.ether import Emitter
from pdwatch_drivers.simulated.emi.sites import Site, draw_site, listen

Audio = NDArray[np.float32]
Scene = tuple[Site, list[tuple[Emitter, float]]]
"""A site, and each source that is heard there with its gain. The first one names it."""

SHARES = {
    "pd": 1.8,
    "arcing": 1.1,
    "micro_sparking": 1.0,
    "corona": 0.9,
    "exciter": 1.7,
    "data_modulation": 2.0,
    "process_noise": 1.9,
    "random_noise": 1.1,
    UNKNOWN: 0.7,
}
"""The more varied classes get more windows."""
MARGIN = 200
"""Samples either side of the window, which take the edge effects of resampling."""
BATCH = 500


def _company(dice: Dice, site: Site, label: str, main: Emitter) -> list[tuple[Emitter, float]]:
    """What else is heard. A discharge names the window even beneath an exciter; else the loudest does."""

    def beside(other: str, low_db: float, high_db: float) -> tuple[Emitter, float]:
        emitter = site.emitter(other)
        return emitter, amplitude(main.level_db + dice.between(low_db, high_db) - emitter.level_db)

    heard = []
    if RULES["audio"].get(label) != "harmless":
        if dice.chance(0.28):
            heard.append(beside("exciter", -10, min(20, 48 - main.level_db)))
        if main.level_db > 16 and dice.chance(0.12):
            heard.append(beside(dice.pick({"data_modulation": 3, "process_noise": 2}), -22, -3))
    else:
        # Healthy sources together are what most resembles a discharge beneath an exciter.
        chances = {"exciter": 0.22, "data_modulation": 0.07, "process_noise": 0.07}
        if label == "exciter":
            chances = {"data_modulation": 0.3, "process_noise": 0.4}
        for other, chance in chances.items():
            if label not in (other, "random_noise") and dice.chance(chance):
                heard.append(beside(other, -20 if label == "exciter" else -12, 0))
    if dice.chance(0.45 if label == "random_noise" else 0.12):
        heard.append((plant.clicks(dice, dice.scale(4, 20)), 1.0))
    return heard


def _squelch(dice: Dice, audio: Audio, harmless: bool) -> Audio:
    heard = dice.scale(0.01, 1) if harmless else dice.between(0.5, 1)
    beyond = np.arange(len(audio)) - (MARGIN + heard * WINDOW_SAMPLES)
    fade = np.exp(-np.maximum(beyond, 0) / dice.pick({0.01: 2, dice.scale(10, 400): 1}))
    gains = np.maximum(fade, dice.pick({0.0: 1, dice.scale(0.003, 0.6): 2})).astype(np.float32)
    rest = audio.mean() * dice.chance(0.7)
    return np.asarray(rest + (audio - rest) * (gains if dice.chance(0.5) else gains[::-1]))


def record_badly(dice: Dice, audio: Audio) -> Audio:
    """What some recorders do: overload, too few bits, too low a rate."""
    rate_hz = dice.pick({RATE_HZ: 80, 6000: 4, 8000: 6, 12000: 6, 16000: 4})
    if rate_hz != RATE_HZ:
        audio = soxr.resample(audio, RATE_HZ, rate_hz)
    middle = np.sort(audio)[len(audio) // 2]
    reach = float(np.sort(np.abs(audio - middle))[-len(audio) // 300]) + 1e-9
    if dice.chance(0.09):
        limit = reach * dice.scale(0.1, 1)
        audio = np.clip(audio, middle - limit * dice.scale(0.7, 1.4), middle + limit)
    if dice.chance(0.12):
        step, offset = reach / dice.scale(2.5, 100), dice.between(0, 1)
        audio = np.rint(audio / step + offset) * np.float32(step)
    if rate_hz != RATE_HZ:
        audio = soxr.resample(audio, rate_hz, RATE_HZ)
    return audio


def draw_scene(dice: Dice, label: str) -> Scene:
    rng = dice.rng
    # An FM receiver hides pulses, so it is of use only for hearing what must not be taken for them.
    if dice.chance({"data_modulation": 0.26, "random_noise": 0.1}.get(label, 0)):
        site = draw_site(rng, "fm")
        return site, [] if label == "random_noise" else [(radio.fm_telemetry(dice, site.mains_hz), 1.0)]
    if label == UNKNOWN:
        site, name = draw_site(rng, "envelope", ringing=False), "gap_discharge"
    elif dice.chance(0.1):
        # Echoes hide how few and how equal a gap's sparks are, and leave the pattern of any other PD.
        site = draw_site(rng, "envelope", ringing=True)
        name = "gap_discharge" if label == "pd" and dice.chance(0.3) else label
    else:
        site, name = replace(draw_site(rng), plain=dice.chance(0.12)), label
    main = site.emitter(name)
    return site, [(main, 1.0), *_company(dice, site, label, main)]


def draw_window(label: str, rng: np.random.Generator) -> Audio:
    dice = Dice(rng)
    if label == UNKNOWN and dice.chance(0.65):
        return oddity(rng)
    audio = listen(*draw_scene(dice, label), WINDOW_SAMPLES + 2 * MARGIN, rng)
    harmless = RULES["audio"].get(label) == "harmless"
    if dice.chance(0.07 if harmless else 0.01):
        audio = _squelch(dice, audio, harmless)
    return record_badly(dice, audio)[MARGIN : MARGIN + WINDOW_SAMPLES]


def _batch(
    extractor: Extractor, windows: int, seed: tuple[int, int]
) -> tuple[NDArray[np.float64], list[str]]:
    rng = np.random.default_rng(seed)
    labels = [Dice(rng).pick(SHARES) for _ in range(windows)]
    return extractor(np.stack([draw_window(label, rng) for label in labels])).features, labels


def simulate_examples(extractor: Extractor, windows: int, seed: int, progress: Progress) -> Examples:
    """Windows of every class in `SHARES`, the same on any number of cores."""
    firsts = range(0, windows, BATCH)
    jobs = [delayed(_batch)(extractor, min(BATCH, windows - first), (seed, first)) for first in firsts]
    features, labels = zip(*run_jobs(jobs, windows, progress, "Simulating sites"), strict=True)
    return Examples(np.concatenate(features), np.concatenate(labels), np.arange(windows))
