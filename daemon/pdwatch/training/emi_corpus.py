"""The windows from which the shipped EMI model learns. Every one comes from a site of its own."""

from collections.abc import Callable

import numpy as np
import soxr
from numpy.typing import NDArray

from pdwatch.features.extractor import Extractor
from pdwatch.features.window import RATE_HZ, WINDOW_SAMPLES
from pdwatch.labels import RULES, UNKNOWN
from pdwatch.training.emi_oddities import oddity
from pdwatch.training.recipes import Examples
from pdwatch_drivers.simulated.emi import plant, radio
from pdwatch_drivers.simulated.emi.dice import Dice, amplitude
from pdwatch_drivers.simulated.emi.ether import Emitter
from pdwatch_drivers.simulated.emi.sites import Site, draw_site, listen

Audio = NDArray[np.float32]

SHARES = {
    "pd": 1.5,
    "arcing": 1.1,
    "micro_sparking": 1.0,
    "corona": 0.9,
    "exciter": 1.1,
    "data_modulation": 1.8,
    "process_noise": 1.6,
    "random_noise": 1.1,
    UNKNOWN: 0.6,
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
    if RULES["audio"][label] == "discharge":
        if dice.chance(0.25):
            heard.append(beside("exciter", -12, min(22, 48 - main.level_db)))
        if main.level_db > 16 and dice.chance(0.1):
            heard.append(beside(dice.pick({"data_modulation": 2, "process_noise": 1}), -25, -6))
    elif label != "random_noise" and dice.chance(0.2):
        others = [other for other in ("exciter", "data_modulation", "process_noise") if other != label]
        both = dice.chance(0.3)
        heard += [beside(other, -18, 0) for other in (others if both else [others[dice.chance(0.5)]])]
    if dice.chance(0.45 if label == "random_noise" else 0.12):
        heard.append((plant.clicks(dice, dice.scale(4, 30)), 1.0))
    return heard


def _mishandle(dice: Dice, audio: Audio, harmless: bool) -> Audio:
    """What recorders do: squelch, overload, too few bits, too low a rate."""
    if dice.chance(0.05 if harmless else 0.01):
        cut = round(dice.between(0.03, 0.85 if harmless else 0.5) * len(audio))
        muted = audio[:cut] if dice.chance(0.5) else audio[-cut:]
        muted *= dice.pick({0.0: 1, dice.scale(0.003, 0.5): 2})
    rate_hz = dice.pick({RATE_HZ: 80, 6000: 4, 8000: 6, 12000: 6, 16000: 4})
    if rate_hz != RATE_HZ:
        audio = soxr.resample(audio, RATE_HZ, rate_hz)
    middle = np.median(audio)
    reach = float(np.quantile(np.abs(audio - middle), 0.997)) + 1e-9
    if dice.chance(0.08):
        limit = reach * dice.scale(0.25, 1)
        audio = np.clip(audio, middle - limit * dice.scale(0.7, 1.4), middle + limit)
    if dice.chance(0.12):
        step, offset = reach / dice.scale(2.5, 100), dice.between(0, 1)
        audio = np.rint(audio / step + offset) * np.float32(step)
    if rate_hz != RATE_HZ:
        audio = soxr.resample(audio, rate_hz, RATE_HZ)
    return audio[MARGIN : MARGIN + WINDOW_SAMPLES]


def draw_window(label: str, rng: np.random.Generator) -> Audio:
    dice = Dice(rng)
    if label == UNKNOWN:
        return oddity(rng)
    # An FM receiver hides pulses, so it is of use only for hearing what must not be taken for them.
    fm = dice.chance({"data_modulation": 0.25, "random_noise": 0.1}.get(label, 0))
    site = draw_site(rng, "fm" if fm else None)
    main = radio.fm_telemetry(dice, site.mains_hz) if fm and label != "random_noise" else site.emitter(label)
    heard = [(main, 1.0), *([] if fm else _company(dice, site, label, main))]
    audio = listen(site, heard, WINDOW_SAMPLES + 2 * MARGIN, rng)
    return _mishandle(dice, audio, RULES["audio"][label] == "harmless")


def simulate_examples(
    extractor: Extractor, windows: int, seed: int, advance: Callable[[int], None] = lambda done: None
) -> Examples:
    """Windows of every class in `SHARES`. `advance` is told of each batch."""
    features, labels = [], []
    for first in range(0, windows, BATCH):
        rng = np.random.default_rng([seed, first])
        batch = [Dice(rng).pick(SHARES) for _ in range(min(BATCH, windows - first))]
        features.append(extractor(np.stack([draw_window(label, rng) for label in batch])).features)
        labels += batch
        advance(len(batch))
    return Examples(np.concatenate(features), np.array(labels), np.arange(windows))
