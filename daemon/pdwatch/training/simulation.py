"""Labelled signals from simulated sites, in memory or as a folder to train on."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray

from pdwatch.errors import UsageError
from pdwatch.features.window import RATE_HZ, WINDOW_SAMPLES
from pdwatch.labels import RULES, Signal
from pdwatch.training.labelled.naming import class_names
from pdwatch.training.progress import Progress
from pdwatch_drivers.simulated import uhf
from pdwatch_drivers.simulated.emi import sites
from pdwatch_drivers.source import Capture
from pdwatch_drivers.waveforms.files import write_trc

# Each use draws from its own stream, so that none meets the sites of another, or of a shipped model.
RECORDINGS, REHEARSAL, PAPER = 7001, 7002, 7003


@dataclass(frozen=True, slots=True)
class SimulatedSite:
    """Its sensor and its sources depend on the three numbers alone."""

    stream: int
    seed: int
    number: int

    def audio(self, label: str, seconds: float, take: int = 0) -> NDArray[np.float32]:
        return sites.record(
            sites.draw_site(self._rng(0)), label, seconds, self._rng(1, take, *label.encode())
        )

    def windows(self, label: str, count: int, take: int = 0) -> NDArray[np.float32]:
        return self.audio(label, count * WINDOW_SAMPLES / RATE_HZ, take).reshape(count, WINDOW_SAMPLES)

    def capture(self, label: str, count: int, take: int = 0) -> Capture:
        # What triggers a scope on healthy plant is interference, never the bare background.
        kind = "interference" if label == "noise" else label
        analogue = uhf.segments(kind, count, uhf.Site.draw(self._rng(0)), self._rng(1, take, *label.encode()))
        volts, clipped = uhf.digitise(analogue)
        return Capture(volts, uhf.RATE_HZ, np.full(count, np.nan), clipped)

    def rows(self, signal: Signal, label: str, count: int) -> NDArray[np.float32]:
        return self.windows(label, count) if signal == "audio" else self.capture(label, count).volts

    def _rng(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.stream, self.seed, self.number, *purpose])


def write_recordings(
    root: Path,
    labels: Sequence[str],
    progress: Progress,
    *,
    site_count: int,
    takes: int,
    seconds: float,
    captures: int | None,
    seed: int,
) -> int:
    """Write `root/<label>/<site>/`: audio, or files of `captures` segments. Returns how many files."""
    known = RULES["captures" if captures else "audio"]
    chosen = list(dict.fromkeys(class_names(labels, known).values())) or list(known)
    if strange := [label for label in chosen if label not in known]:
        raise UsageError(f"the simulator makes no {strange[0]!r}; choose from {', '.join(known)}")
    suffix = "trc" if captures else "wav"
    plan = [
        (root / label / f"site-{seed}-{number:02}" / f"take-{take}.{suffix}", label, number, take)
        for number, label, take in product(range(1, site_count + 1), chosen, range(1, takes + 1))
    ]
    if taken := next((path for path, *_ in plan if path.exists()), None):
        raise UsageError(f"{taken} exists; choose another folder, or another --seed")
    for path, label, number, take in progress.track(plan, "Simulating"):
        site = SimulatedSite(RECORDINGS, seed, number)
        path.parent.mkdir(parents=True, exist_ok=True)
        if captures:
            write_trc(path, site.capture(label, captures, take))
        else:
            # Through memory, because libsndfile reports a full disk as no OSError does.
            wav = io.BytesIO()
            soundfile.write(wav, site.audio(label, seconds, take), RATE_HZ, "PCM_24", format="WAV")
            path.write_bytes(wav.getbuffer())
    return len(plan)
