"""The surveys that the service has made: a folder for each, and only the first and the latest kept."""

import hashlib
import re
import shutil
from pathlib import Path
from typing import Any

import orjson

from pdwatch.drafts import write_durably
from pdwatch.messages import encode, unix_time

FORMAT_VERSION = 1
SURVEYS_FOLDER = "surveys"
SURVEY_NAME = "survey.json"
_FIELDS = {"time", "frequencies_hz", "levels", "unit", "peaks"}


def _shelf(state_dir: Path, source: str, simulated: bool) -> Path:
    # A source's name may hold anything, and the digest keeps apart those that read alike here.
    readable = re.sub(r"[^A-Za-z0-9-]+", "_", source)[:40]
    name = f"{readable}-{hashlib.sha256(source.encode()).hexdigest()[:8]}"
    return state_dir / SURVEYS_FOLDER / (f"{name}-simulated" if simulated else name)


def _folders(shelf: Path) -> list[Path]:
    """Oldest first. They are numbered, since the clock can be set back."""
    return sorted(shelf.glob("[0-9]" * 6 + "-*/"))


def write_survey(folder: Path, survey: dict[str, Any]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_durably(folder / SURVEY_NAME, encode({"format_version": FORMAT_VERSION, **survey}))


def read_survey(path: Path) -> dict[str, Any] | None:
    """None if the file is missing, damaged or of another version."""
    try:
        survey = orjson.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    known = isinstance(survey, dict) and survey.get("format_version") == FORMAT_VERSION
    return survey if known and survey.keys() >= _FIELDS else None


def store_survey(state_dir: Path, survey: dict[str, Any], keep: int) -> Path:
    """Returns its folder. The first survey is the plant's fingerprint, and is always among the `keep`."""
    shelf = _shelf(state_dir, survey["source"], survey["simulated"])
    earlier = _folders(shelf)
    number = int(earlier[-1].name[:6]) + 1 if earlier else 1
    folder = shelf / f"{number:06d}-{survey['time'][:10]}"
    try:
        write_survey(folder, survey)
    except OSError:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    for old in [*earlier, folder][1 : 1 - keep]:
        shutil.rmtree(old)
    return folder


def latest_survey(state_dir: Path, source: str, simulated: bool) -> dict[str, Any] | None:
    """The newest that can be read."""
    folders = reversed(_folders(_shelf(state_dir, source, simulated)))
    return next(filter(None, (read_survey(folder / SURVEY_NAME) for folder in folders)), None)


def latest_survey_time_s(state_dir: Path, source: str, simulated: bool) -> float | None:
    survey = latest_survey(state_dir, source, simulated)
    return None if survey is None else unix_time(survey["time"])
