"""Audio for tests, from the simulated receiver."""

import numpy as np
import soundfile

from pdwatch_drivers.simulated.emi.receiver import play
from pdwatch_drivers.simulated.scenario import SimulationSettings, Stage

RATE_HZ = 24_000


def audio(seconds, *labels, seed=0, **stage):
    parts, wanted = [], round(seconds * RATE_HZ)
    for part in play(SimulationSettings(seed=seed, scenario=(Stage(labels=labels, **stage),))):
        parts.append(part)
        if sum(map(len, parts)) >= wanted:
            break
    return np.concatenate(parts)[:wanted]


def write_wav(path, samples, rate_hz=RATE_HZ, subtype="FLOAT", **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate_hz, subtype, **options)
    return path
