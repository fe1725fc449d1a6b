"""The trials of the shipped EMI model, which its tests and its benchmark share."""

import shutil
from collections import Counter
from functools import cache
from itertools import islice

import numpy as np
import soxr

from pdwatch.labels import RULES
from pdwatch.models.file import SHIPPED, load_model
from pdwatch.pipeline.files import classify_recording
from pdwatch_drivers.recordings import Recording
from pdwatch_drivers.simulated.emi import sites
from pdwatch_drivers.simulated.emi.receiver import play
from pdwatch_drivers.simulated.scenario import SimulationSettings, Stage
from tests.emi.plain_simulator import plain_recording
from tests.support import pdwatch

DISCHARGES = tuple(label for label, rule in RULES["audio"].items() if rule != "harmless")
ULTRASOUND_SILENCE_S = 3.5


@cache
def shipped():
    return load_model(SHIPPED["audio"])


def answers(windows):
    """Labels and confidences, as arrays."""
    labels, confidences = shipped().classifier.classify(shipped().extractor(windows).features)
    return np.array(labels), np.array(confidences)


def discharge_share(labels):
    return np.isin(labels, DISCHARGES).mean()


def majority(labels):
    return Counter(list(labels)).most_common(1)[0][0]


def file_labels(paths, model=None, from_s=0.0):
    """The label of every window that has one, read as `pdwatch classify` reads it."""
    labels = []
    for path in sorted(paths):
        with Recording(path) as recording:
            results = classify_recording(recording, model or shipped())
            labels += [result.label for result in results if result.label and result.offset_s >= from_s]
    return labels


def plain_windows(label, site_count, seed=0, **options):
    rng = np.random.default_rng([seed, *label.encode()])
    return np.concatenate([plain_recording(rng, label, 1, **options) for _ in range(site_count)])


def wide_windows(label, site_count, seed=0):
    rng = np.random.default_rng([seed, *label.encode()])
    return np.stack([sites.record(sites.draw_site(rng), label, 1 / 6, rng) for _ in range(site_count)])


def streamed(labels, seconds, seed, mains_hz=50, **stage):
    """Windows from the simulated receiver."""
    settings = SimulationSettings(seed=seed, mains_hz=mains_hz, scenario=[Stage(labels=labels, **stage)])
    return np.concatenate(list(islice(play(settings), seconds))).reshape(-1, 4000)


def through_rate(windows, rate_hz):
    """As a recording at a lower rate arrives."""
    low = soxr.resample(np.pad(windows.T, ((0, 8), (0, 0)), "edge"), 24000, rate_hz)
    return np.ascontiguousarray(soxr.resample(low, rate_hz, 24000)[:4000].T)


def quantised(windows, steps):
    """With `steps` counts of a 16-bit converter to the peak."""
    return np.rint(windows / np.abs(windows).max(axis=1, keepdims=True) * steps) / 32768


def trained_on_earlier(acoustic, folder):
    """Run `pdwatch train` on the first two thirds of each class. Gives the model, and the later files."""
    later = {}
    for source in sorted(path for path in acoustic.iterdir() if path.is_dir()):
        files = sorted(source.glob("*.wav"))
        split = 2 * len(files) // 3
        (folder / "earlier" / source.name).mkdir(parents=True)
        for file in files[:split]:
            shutil.copy(file, folder / "earlier" / source.name)
        later[source.name] = files[split:]
    pdwatch("train", folder / "earlier", "--out", folder / "site.pdmodel")
    return load_model(folder / "site.pdmodel"), later
