"""Some seconds from each of the simulated sites at which the shipped EMI model is in doubt, or wrong."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from joblib import delayed
from numpy.typing import NDArray

from pdwatch.features.extractor import Extractor
from pdwatch.features.window import WINDOW_SAMPLES
from pdwatch.labels import RULES
from pdwatch.models.classifier import Classifier
from pdwatch.models.opinion import CONTEXT_WINDOWS, traits
from pdwatch.training.progress import Progress
from pdwatch.training.shipped.cores import run_jobs
from pdwatch.training.shipped.emi_corpus import BATCH, MARGIN, Scene, draw_scene, record_badly
from pdwatch_drivers.simulated.emi import plant
from pdwatch_drivers.simulated.emi.chain import ChainDesign
from pdwatch_drivers.simulated.emi.dice import Dice, amplitude
from pdwatch_drivers.simulated.emi.sites import draw_site, listen

FAULTS = np.array([rule != "harmless" for rule in RULES["audio"].values()])
SHARES = {
    "pd": 0.45,
    "arcing": 0.45,
    "micro_sparking": 0.15,
    "corona": 0.2,
    "exciter": 2.5,
    "data_modulation": 1.2,
    "process_noise": 4.0,
    "random_noise": 0.3,
}
"""Most sites are healthy, because few of those have anything to teach."""
SAMPLED_WINDOWS, BACKGROUND_WINDOWS = 2, 6
DOUBTFUL_WHEN_HEALTHY, CLEAR_WHEN_FAULTY = 0.15, 0.97
"""The chance of a discharge, in a site's sampled windows."""
CLEAR_SHARE_KEPT = 0.25


class Stretch(NamedTuple):
    """A row a window."""

    traits: NDArray[np.float32]
    probabilities: NDArray[np.float32]
    named: NDArray[np.bool_]
    """As a discharge."""


class Episode(NamedTuple):
    heard: Stretch
    background: Stretch | None
    """The same site without its discharge. None at a healthy one."""
    clear: bool


def _crowded_scene(dice: Dice, label: str) -> Scene:
    """Any of the healthy sources, each at a level of its own, but never so loud as to bury a discharge."""
    site = replace(draw_site(dice.rng), plain=dice.chance(0.6))
    if dice.chance(0.5):
        site = replace(site, design=ChainDesign(), path=None, coherent=False, ambient_noise=1.0)
    main, gain = site.emitter(label), amplitude(dice.between(-15, 3) if site.plain else 0)
    heard = [(main, gain)]
    for name, headroom_db in ("exciter", 15), ("data_modulation", 0), ("process_noise", 0):
        if name != label and dice.chance(0.45):
            other = site.emitter(name)
            limit = amplitude(main.level_db + headroom_db - other.level_db)
            heard.append((other, gain * (1.0 if RULES["audio"][label] == "harmless" else min(1.0, limit))))
    if dice.chance(0.4):
        heard.append((plant.clicks(dice, dice.scale(0.3, 6)), 1.0))
    return site, heard


def _episode(extractor: Extractor, classifier: Classifier, dice: Dice) -> Episode | None:
    label = dice.pick(SHARES)
    site, sources = _crowded_scene(dice, label) if dice.chance(0.25) else draw_scene(dice, label)

    def hear(windows: int, first_source: int = 0) -> Stretch:
        frames = windows * WINDOW_SAMPLES
        audio = listen(site, sources[first_source:], frames + 2 * MARGIN, dice.rng)
        # The site keeps its recorder from one stretch to the next.
        audio = record_badly(Dice(np.random.default_rng(site.seed)), audio)
        found = extractor(audio[MARGIN : MARGIN + frames].reshape(windows, WINDOW_SAMPLES))
        labels, _ = classifier.classify(found.features)
        named = np.isin(labels, np.array(classifier.classes)[FAULTS])
        # Too few bits can leave a window flat, and so without a level.
        return Stretch(
            np.nan_to_num(traits(found), nan=-200), classifier.probabilities(found.features), named
        )

    chances = hear(SAMPLED_WINDOWS).probabilities[:, FAULTS].sum(axis=1)
    if RULES["audio"][label] == "harmless":
        return (
            Episode(hear(CONTEXT_WINDOWS + 6), None, False) if chances.max() > DOUBTFUL_WHEN_HEALTHY else None
        )
    clear = bool(chances.min() >= CLEAR_WHEN_FAULTY)
    if clear and not dice.chance(CLEAR_SHARE_KEPT):
        return None
    return Episode(hear(CONTEXT_WINDOWS), hear(BACKGROUND_WINDOWS, first_source=1), clear)


def _batch(extractor: Extractor, classifier: Classifier, sites: int, seed: tuple[int, ...]) -> list[Episode]:
    dice = Dice(np.random.default_rng(seed))
    episodes = (_episode(extractor, classifier, dice) for _ in range(sites))
    return [episode for episode in episodes if episode and episode.heard.named.any()]


def simulate_episodes(
    extractor: Extractor, classifier: Classifier, sites: int, seed: int, progress: Progress
) -> list[Episode]:
    """Try `sites` sites, with the same result on any number of cores."""
    counts = [min(BATCH, sites - first) for first in range(0, sites, BATCH)]
    # A copy that has not been run, since a running session cannot go to another process.
    first_opinion = replace(classifier)
    jobs = [delayed(_batch)(extractor, first_opinion, count, (seed, n, 1)) for n, count in enumerate(counts)]
    return [episode for batch in run_jobs(jobs, sites, progress, "Seeking mistakes") for episode in batch]
