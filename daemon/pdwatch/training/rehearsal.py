"""Simulated examples of the shipped classes, which stand in for all that a site has not recorded."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from pdwatch.labels import Rule
from pdwatch.models.file import Model
from pdwatch.pipeline.files import map_in_order
from pdwatch.training.labelled.folders import LabelledFolder
from pdwatch.training.labelled.reading import read_material
from pdwatch.training.progress import Progress
from pdwatch.training.recipes import Examples
from pdwatch.training.simulation import REHEARSAL, SimulatedSite

SITES = 100
ROWS_PER_SITE = 2
BACKGROUNDS_PER_CLASS = 100
FAULT_OVER_BACKGROUND_DB = (-3.0, 15.0)


def rehearse(
    base: Model, folder: LabelledFolder, rules: Mapping[str, Rule], seed: int, progress: Progress
) -> Examples:
    """Every class at many sites, and for audio every fault over this site's own harmless recordings.

    Without the latter, "sounds like this site" would pass for "harmless", and hide a fault that starts later.
    """
    backgrounds = _backgrounds(base, folder, rules)

    def examples(job: tuple[int, str]) -> tuple[NDArray[np.float64], str]:
        number, label = job
        rows = SimulatedSite(REHEARSAL, seed, number).rows(folder.signal, label, ROWS_PER_SITE)
        if len(backgrounds) and base.manifest.rules[label] != "harmless":
            rng = np.random.default_rng([seed, number, *label.encode()])
            rows = np.concatenate([rows, overlay(rows, rng.choice(backgrounds, len(rows)), rng)])
        return base.extractor(rows).features, label

    jobs = list(product(range(SITES), base.manifest.classes))
    features, labels = zip(
        *map_in_order(examples, progress.track(jobs, "Simulating the other classes")), strict=True
    )
    counts = [len(part) for part in features]
    return Examples(
        np.concatenate(features), np.repeat(labels, counts), np.repeat([job[0] for job in jobs], counts)
    )


def overlay(
    faults: NDArray[np.float32], backgrounds: NDArray[np.floating], rng: np.random.Generator
) -> NDArray[np.float32]:
    """Each fault added to a background, at a power drawn from `FAULT_OVER_BACKGROUND_DB`."""
    gains = 10 ** (rng.uniform(*FAULT_OVER_BACKGROUND_DB, len(faults)) / 20) * backgrounds.std(axis=1)
    gains /= np.maximum(faults.std(axis=1), np.finfo(np.float32).tiny)
    centred = faults - faults.mean(axis=1, keepdims=True)
    return np.asarray(backgrounds + gains[:, np.newaxis] * centred, dtype=np.float32)


def _backgrounds(base: Model, folder: LabelledFolder, rules: Mapping[str, Rule]) -> NDArray[np.float64]:
    harmless = [recording for recording in folder.recordings if rules.get(recording.label) == "harmless"]
    if folder.signal != "audio" or not harmless:
        return np.empty(0)
    return read_material(
        replace(folder, recordings=harmless),
        lambda rows: rows.astype(np.float64),
        base.manifest.rate_hz,
        Progress(),
        per_class=BACKGROUNDS_PER_CLASS,
    ).examples.features
