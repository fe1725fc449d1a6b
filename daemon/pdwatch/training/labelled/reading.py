"""From labelled recordings to examples, through the code that the service uses."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pdwatch.errors import ModelError, PdwatchError
from pdwatch.pipeline.files import map_in_order, recording_windows
from pdwatch.training.labelled.folders import Labelled, LabelledFolder
from pdwatch.training.progress import Progress
from pdwatch.training.recipes import Examples
from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.recordings import Recording
from pdwatch_drivers.source import Capture

BATCH_ROWS = 64

Rows = NDArray[np.float32]
Describe = Callable[[Rows], NDArray[np.float64]]


@dataclass(frozen=True, slots=True)
class Material:
    examples: Examples
    """Grouped by recording."""
    sites: NDArray[np.int64] | None
    """The same rows grouped by site, if any is named. A recording with no site stands alone."""
    digests: list[str]
    """Of each recording's signal, so that a copy is known under any name."""

    def grouped(self, *, by_site: bool) -> Examples:
        return (
            replace(self.examples, groups=self.sites) if by_site and self.sites is not None else self.examples
        )


def read_material(
    folder: LabelledFolder,
    describe: Describe,
    rate_hz: float,
    progress: Progress,
    *,
    per_class: int | None = None,
) -> Material:
    """`describe` every usable window or segment, or about `per_class` of each class, evenly spaced."""
    totals: Counter[str] = Counter()
    for recording in folder.recordings:
        totals[recording.label] += recording.rows
    originals: dict[str, Labelled] = {}

    def batches() -> Iterator[tuple[Labelled, Rows]]:
        seen: Counter[str] = Counter()
        # A step for each batch, so that the bar moves within a long file.
        steps = range(sum(1 + recording.rows // BATCH_ROWS for recording in folder.recordings))
        bar = iter(progress.track(steps, "Extracting features"))
        for recording in folder.recordings:
            label, digest, count = recording.label, hashlib.sha256(), 0
            share = min(1.0, per_class / max(totals[label], 1)) if per_class else 1.0
            for rows in _usable_rows(folder, recording, rate_hz, progress):
                digest.update(rows.data)
                due = np.diff(np.ceil((seen[label] + np.arange(len(rows) + 1)) * share)) > 0
                if due.any():
                    yield recording, rows[due]
                if not count or (count + len(rows)) // BATCH_ROWS > count // BATCH_ROWS:
                    next(bar, None)
                seen[label] += len(rows)
                count += len(rows)
            if count:
                _check_copy(recording, originals.setdefault(digest.hexdigest()[:12], recording), progress)
        list(bar)

    parts: dict[Labelled, list[NDArray[np.float64]]] = defaultdict(list)
    for recording, features in map_in_order(lambda batch: (batch[0], describe(batch[1])), batches()):
        parts[recording].append(features)
    kept = [recording for recording in originals.values() if recording in parts]
    if lost := set(folder.classes) - {recording.label for recording in kept}:
        raise PdwatchError(f"{folder.root}: no recording of {', '.join(sorted(lost))} holds a usable signal")

    counts = [sum(map(len, parts[recording])) for recording in kept]
    examples = Examples(
        np.concatenate([part for recording in kept for part in parts[recording]]),
        np.repeat([recording.label for recording in kept], counts),
        np.repeat(np.arange(len(kept)), counts),
    )
    site_names = [recording.site or f"/{at}" for at, recording in enumerate(kept)]
    _, sites = np.unique(site_names, return_inverse=True)
    named = any(recording.site for recording in kept)
    return Material(examples, np.repeat(sites, counts) if named else None, list(originals))


def _check_copy(recording: Labelled, original: Labelled, progress: Progress) -> None:
    if original.label != recording.label:
        raise PdwatchError(
            f"{recording.path} is a duplicate of {original.path}, and the same signal cannot be both "
            f"{recording.label} and {original.label}; remove one"
        )
    if original is not recording:
        progress.note(f"left out {recording.path}: a duplicate of {original.path}")


def _usable_rows(
    folder: LabelledFolder, labelled: Labelled, rate_hz: float, progress: Progress
) -> Iterator[Rows]:
    count, recording, damage = 0, None, None
    try:
        with Recording(labelled.path, folder.stated_rate_hz, folder.channel) as recording:
            for rows in _windows(recording) if folder.signal == "audio" else _segments(recording, rate_hz):
                for start in range(0, len(rows), BATCH_ROWS):
                    yield np.ascontiguousarray(rows[start : start + BATCH_ROWS])
                count += len(rows)
    except SourceError as error:
        damage = error
    except ModelError as error:
        raise ModelError(f"{labelled.path}: {error}") from error
    advice = recording.channel_advice if recording else None
    if not count:
        cause = advice or damage or f"{labelled.path}: it is silent, or its samples are not valid"
        progress.note(f"left out {cause}")
    elif advice:
        raise PdwatchError(f"{advice}, or --channel 1 to learn from it all the same")
    elif damage:
        progress.note(f"used only the start of {damage}")


def _windows(recording: Recording) -> Iterator[Rows]:
    return (windows.samples[windows.usable] for windows in recording_windows(recording))


def _segments(recording: Recording, rate_hz: float) -> Iterator[Rows]:
    from pdwatch.pipeline.captures import usable_rows

    for capture in recording.readings():
        assert isinstance(capture, Capture)
        # A forced capture samples the noise floor, whatever folder it is in.
        if not capture.forced:
            yield usable_rows(capture, rate_hz)
