"""Finding the recordings in a labelled folder, and checking that they belong in one model."""

import math
import os
from collections import Counter
from collections.abc import Set
from dataclasses import dataclass
from pathlib import Path

from pdwatch.errors import PdwatchError, UsageError
from pdwatch.features.window import RATE_HZ, WINDOW_SAMPLES
from pdwatch.labels import RULES, UNKNOWN, Signal
from pdwatch.training.labelled.naming import class_names, plain_rule, spelling_key
from pdwatch.training.progress import Progress
from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.recordings import Recording, find_recordings, strays_note
from pdwatch_drivers.waveforms.files import NotAWaveform

LAYOUT = "put each class's recordings in a folder named after it, as in DIR/pd/monday.wav"
RATE_TOLERANCE = 1e-3
MAX_CLASSES = 64

Places = dict[Path, tuple[str, str | None]]
"""The name of each recording's class folder, and its site."""


@dataclass(frozen=True, slots=True)
class Labelled:
    path: Path
    label: str
    site: str | None
    rate_hz: float
    rows: int
    """About how many windows or segments it holds."""


@dataclass(frozen=True, slots=True)
class LabelledFolder:
    root: Path
    signal: Signal
    recordings: list[Labelled]
    stated_rate_hz: float | None
    """For files that state none."""
    channel: int | None

    @property
    def classes(self) -> list[str]:
        return sorted({recording.label for recording in self.recordings})

    def own_rate_hz(self) -> float:
        """The rate of a model trained here. Audio is resampled, but captures must agree."""
        if self.signal == "audio":
            return RATE_HZ
        usual_hz = Counter(recording.rate_hz for recording in self.recordings).most_common(1)[0][0]
        usual = next(recording for recording in self.recordings if recording.rate_hz == usual_hz)
        for recording in self.recordings:
            if not math.isclose(recording.rate_hz, usual_hz, rel_tol=RATE_TOLERANCE):
                raise PdwatchError(
                    f"mixed sample rates: {recording.path} is at {recording.rate_hz:g} Hz and "
                    f"{usual.path} at {usual_hz:g} Hz; a model of captures learns one rate"
                )
        return float(f"{usual_hz:.6g}")


def survey(root: Path, rate_hz: float | None, channel: int | None, progress: Progress) -> LabelledFolder:
    """Takes `root/<label>/`, `root/<label>/<site>/` or `root/<site>/<label>/`."""
    if not root.is_dir():
        raise UsageError(f"{root} is not a folder; {LAYOUT}" if root.exists() else f"{root}: no such folder")
    found = find_recordings([root])
    strays, problems = found.strays, list(found.problems)
    places, sites_first = _places(root, found.recordings, progress)
    if (count := len({spelling_key(name) for name, _ in places.values()})) > MAX_CLASSES:
        raise PdwatchError(f"{root} has {count} class folders, over the limit of {MAX_CLASSES}; {LAYOUT}")
    opened: dict[Path, tuple[float, int]] = {}
    by_signal: dict[Signal, list[Path]] = {}
    for path in progress.track(list(places), "Opening files"):
        try:
            with Recording(path, rate_hz, channel) as recording:
                opened[path] = recording.rate_hz, _rows(recording)
                by_signal.setdefault(recording.signal, []).append(path)
        except NotAWaveform:
            strays.append(path)
        except SourceError as error:
            problems.append(str(error))
    if not opened:
        cause = problems[0] if found.recordings and problems else LAYOUT
        raise PdwatchError(f"{root} holds no labelled recording that can be read; {cause}")
    if len(by_signal) > 1:
        raise PdwatchError(
            f"audio is mixed with captures: {by_signal['audio'][0]} is audio and "
            f"{by_signal['captures'][0]} is a capture; they make different models, so keep them apart"
        )
    for problem in problems:
        progress.note(f"left out {problem}")
    if strays:
        progress.note(strays_note(strays))

    (signal,) = by_signal
    labels = class_names((places[path][0] for path in opened), RULES[signal])
    recordings = [Labelled(path, labels[places[path][0]], places[path][1], *opened[path]) for path in opened]
    _check_classes(root, places, opened.keys(), set(strays))
    _note_empty_folders(root, places.keys() - strays, sites_first, progress)
    return LabelledFolder(root, signal, recordings, rate_hz, channel)


def _rows(recording: Recording) -> int:
    windows = recording.points_per_segment / recording.rate_hz * RATE_HZ // WINDOW_SAMPLES
    return int(recording.segments * (windows if recording.signal == "audio" else 1))


def _places(root: Path, paths: list[Path], progress: Progress) -> tuple[Places, bool]:
    """Of the recordings that have a class, and whether the folders of sites hold those of classes."""
    # A name that is not UTF-8 could not go into the manifest.
    folders = {
        path: [os.fsencode(part).decode(errors="replace") for part in path.parent.relative_to(root).parts]
        for path in paths
    }
    if loose := [path for path, names in folders.items() if not names]:
        progress.note(f"left out {len(loose)} in no class folder, such as {loose[0]}")
    filed = {path: names for path, names in folders.items() if names}
    sites_first = (
        all(len(names) > 1 for names in filed.values())
        and not any(plain_rule(names[0]) for names in filed.values())
        and any(plain_rule(names[1]) for names in filed.values())
    )
    if sites_first:
        progress.note(
            f"reading {root} as <site>/<class>/, since only its inner folders are named like classes"
        )
        filed = {path: [names[1], names[0]] for path, names in filed.items()}
    places = {
        path: (names[0], spelling_key(names[1]) if names[1:] else None)
        for path, names in filed.items()
        if spelling_key(names[0]) != UNKNOWN
    }
    if unnamed := [path for path in filed if path not in places]:
        progress.note(
            f"left out {len(unnamed)} filed under `{UNKNOWN}`, which is no class, such as {unnamed[0]}"
        )
    return places, sites_first


def _check_classes(root: Path, places: Places, opened: Set[Path], strays: Set[Path]) -> None:
    """A class must not drop out of the model because its files are damaged."""
    read = {spelling_key(places[path][0]) for path in opened}
    for path, (name, _) in places.items():
        if path not in strays and spelling_key(name) not in read:
            raise PdwatchError(
                f"{root}: no recording of {name} can be read; mend them or remove their folder"
            )


def _note_empty_folders(root: Path, filed: Set[Path], sites_first: bool, progress: Progress) -> None:
    used = {folder for parent in {path.parent for path in filed} for folder in (parent, *parent.parents)}
    for folder in sorted([*root.glob("*"), *(root.glob("*/*") if sites_first else ())]):
        passed_over = (
            folder.name.startswith(".") or folder.name == "__MACOSX" or spelling_key(folder.name) == UNKNOWN
        )
        if folder.is_dir() and folder.parent in used and folder not in used and not passed_over:
            progress.note(f"left out {folder}: the folder is empty, or holds no recordings")
