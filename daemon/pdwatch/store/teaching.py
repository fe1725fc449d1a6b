"""Evidence that an engineer has named, filed for `pdwatch train` and out of retention's reach.

teaching/<plant or simulated>/<audio or captures>/<label>/<evidence>.wav or .trc
teaching/records/<evidence>.json     who named it what and when, and what was known about it
"""

import re
import threading
import time
import unicodedata
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import soundfile
from numpy.typing import NDArray

from pdwatch.drafts import write_durably
from pdwatch.errors import PdwatchError, UsageError
from pdwatch.features.window import WINDOW_SAMPLES
from pdwatch.labels import DISPUTED, RULES, UNKNOWN, Signal
from pdwatch.messages import encode, iso_time
from pdwatch.store import evidence
from pdwatch.store.evidence import FACTS_NAME, SIGNAL_NAMES, encode_signal
from pdwatch.store.schema import EVIDENCE_FOLDER
from pdwatch.training.labelled.naming import class_names
from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.recordings import Recording
from pdwatch_drivers.source import Capture

FORMAT_VERSION = 1
TEACHING_FOLDER = "teaching"
MAX_LABEL_LENGTH = 40

_RECORDS = Path(TEACHING_FOLDER, "records")
_KINDS = {"audio": "window", "captures": "capture"}
_NEEDED = {"time", "source", "simulated", "signal", "classes", "alarm", "results"}
_FILING = threading.Lock()

Facts = dict[str, Any]


class MissingEvidenceError(PdwatchError):
    pass


@dataclass(frozen=True)
class Piece:
    """A piece of evidence or, once retention has taken that, the part of it that was taught."""

    name: str
    facts: Facts
    path: Path
    original: bool

    @property
    def signal(self) -> Signal:
        return _signal_of(self.facts)

    def rows(self) -> tuple[NDArray[np.float32], float]:
        """A row for each of its results, and their sample rate."""
        count = len(self.facts["results"])
        if self.signal == "captures":
            capture = self._capture()
            rows, rate_hz = capture.volts, capture.rate_hz
        else:
            try:
                samples, rate_hz = soundfile.read(self.path, dtype="float32")
                rows = samples.reshape(-1, WINDOW_SAMPLES)
            except (soundfile.SoundFileError, ValueError) as error:
                raise self._damaged() from error
        if len(rows) < count:
            raise self._damaged()
        # The service saves again with what followed the alarm, and the signal goes first.
        return rows[:count], rate_hz

    def _capture(self) -> Capture:
        try:
            with Recording(self.path) as recording:
                (capture,) = recording.readings()
        except SourceError as error:
            raise self._damaged() from error
        assert isinstance(capture, Capture)
        return capture

    def _damaged(self) -> PdwatchError:
        return PdwatchError(f"the recording of evidence {self.name} is damaged")


def heard_as(result: Facts) -> str | None:
    """The part of a piece that a result belongs to. A disputed label did not count, so it is set apart."""
    label: str | None = result["label"]
    return DISPUTED if result.get("disputed") else label


def teaching_folder(state_dir: Path, signal: Signal, simulated: bool) -> Path:
    """What `pdwatch train` is given."""
    return state_dir / TEACHING_FOLDER / ("simulated" if simulated else "plant") / signal


def evidence_names(state_dir: Path) -> list[str]:
    """Newest first."""
    written = {}
    for path in (state_dir / EVIDENCE_FOLDER).glob(f"*/{FACTS_NAME}"):
        if evidence.EVIDENCE_NAME.fullmatch(path.parent.name):
            with suppress(FileNotFoundError):
                written[path.parent.name] = path.stat().st_mtime_ns
    return sorted(written, key=written.__getitem__, reverse=True)


def find_piece(state_dir: Path, name: str) -> Piece:
    if not evidence.EVIDENCE_NAME.fullmatch(name):
        raise MissingEvidenceError("no evidence has such a name")
    root = state_dir / EVIDENCE_FOLDER
    if facts := _read(root, root / name / FACTS_NAME, evidence.FORMAT_VERSION):
        if not facts.keys() >= _NEEDED:
            raise PdwatchError(f"{root / name / FACTS_NAME} is damaged")
        path = root / name / SIGNAL_NAMES[_KINDS[_signal_of(facts)]]
        if _is_inside(root, path):
            return Piece(name, facts, path, original=True)
    if (record := find_record(state_dir, name)) and (copies := _copies(state_dir, name, record["evidence"])):
        return Piece(name, record["evidence"], copies[0], original=False)
    raise MissingEvidenceError(
        f"evidence {name} is not on disk: it was removed to keep within the quota, or could not be stored"
    )


def find_record(state_dir: Path, name: str) -> Facts | None:
    """Its `lessons`, oldest first, and the facts of the `evidence` as filed."""
    return _read(state_dir / TEACHING_FOLDER, _record_path(state_dir, name), FORMAT_VERSION)


def taught_names(state_dir: Path) -> list[str]:
    """Last taught first."""
    paths = [
        path for path in (state_dir / _RECORDS).glob("*.json") if evidence.EVIDENCE_NAME.fullmatch(path.stem)
    ]
    return [path.stem for path in sorted(paths, key=lambda path: path.stat().st_mtime_ns, reverse=True)]


def class_counts(folder: Path) -> dict[str, int]:
    """Files by label, counting any that were put there by hand."""
    paths = (path for path in folder.glob("[!.]*/**/[!.]*") if path.is_file())
    counts = Counter(path.relative_to(folder).parts[0] for path in paths)
    return {label: count for label, count in sorted(counts.items()) if label != UNKNOWN}


def teach(state_dir: Path, name: str, label: str, part: str | None, by: str, note: str | None) -> Facts:
    """File the results that were `heard_as` one `part`, or all. Naming a piece again moves it.

    Evidence begins before its alarm does, so the whole is seldom of one class.
    The label `unknown` withdraws a piece: its recording is kept, and `pdwatch train` passes over it.
    """
    with _FILING:
        piece = find_piece(state_dir, name)
        folder = teaching_folder(state_dir, piece.signal, piece.facts["simulated"])
        known = [UNKNOWN, *RULES[piece.signal], *piece.facts["classes"], *class_counts(folder)]
        label = _class_name(label, known)
        results = piece.facts["results"]
        chosen = [at for at, each in enumerate(results) if each["label"] and part in (None, heard_as(each))]
        if not chosen:
            raise UsageError(f"nothing in evidence {name} was heard as {part or 'a usable signal'!s:.60}")
        # Without the evidence, the taught copy is the only one: it is moved, and never cut.
        if not piece.original and len(chosen) < len(results):
            raise UsageError(
                f"only the taught copy of evidence {name} is left, so it can only be named whole"
            )
        lesson = {"time": iso_time(time.time()), "by": by, "label": label, "heard_as": part, "note": note}
        record = {
            "format_version": FORMAT_VERSION,
            "lessons": [*(find_record(state_dir, name) or {}).get("lessons", ()), lesson],
            "evidence": {
                **piece.facts,
                "results": [results[at] for at in chosen],
                "results_before_alarm": None,
            },
        }
        target = folder / label / f"{name}{piece.path.suffix}"
        try:
            _file(target, _copies(state_dir, name, piece.facts), _encode_part(piece, chosen))
            (state_dir / _RECORDS).mkdir(exist_ok=True)
            write_durably(_record_path(state_dir, name), encode(record))
        except OSError as error:
            raise PdwatchError(f"cannot file {target}: {error.strerror}") from error
        return record


def _class_name(typed: str, known: list[str]) -> str:
    typed = " ".join(unicodedata.normalize("NFKC", typed).split())
    label = class_names([typed], known)[typed]
    is_plain = re.fullmatch(rf"[^\W_][\w -]{{0,{MAX_LABEL_LENGTH - 1}}}", label)
    if not is_plain and (label not in known or "/" in label or label.startswith(".")):
        raise UsageError(
            f"a label has 1 to {MAX_LABEL_LENGTH} letters, digits, spaces, hyphens and underscores"
        )
    return label


def _file(target: Path, copies: list[Path], data: bytes) -> None:
    """In steps after none of which the recording is under two labels, or under none."""
    target.parent.mkdir(parents=True, exist_ok=True)
    write_durably(copies[0] if copies else target, data)
    for copy in reversed(copies):
        copy.replace(target)
        with suppress(OSError):  # it holds other recordings
            copy.parent.rmdir()


def _encode_part(piece: Piece, chosen: list[int]) -> bytes:
    rows, rate_hz = piece.rows()
    common = {"kind": _KINDS[piece.signal], "rate_hz": rate_hz, "simulated": piece.facts["simulated"]}
    return encode_signal([{**piece.facts["results"][at], **common, "samples": rows[at]} for at in chosen])[1]


def _signal_of(facts: Facts) -> Signal:
    return "audio" if facts["signal"] == SIGNAL_NAMES["window"] else "captures"


def _copies(state_dir: Path, name: str, facts: Facts) -> list[Path]:
    """By their whole name: an engineer may keep notes or an editor's files beside them."""
    folder = teaching_folder(state_dir, _signal_of(facts), facts["simulated"])
    paths = folder.glob(f"*/**/{name}{Path(facts['signal']).suffix}")
    return [path for path in paths if _is_inside(folder, path)]


def _record_path(state_dir: Path, name: str) -> Path:
    return state_dir / _RECORDS / f"{name}.json"


def _is_inside(root: Path, path: Path) -> bool:
    return path.is_file() and path.resolve().is_relative_to(root.resolve())


def _read(root: Path, path: Path, version: int) -> Facts | None:
    if not _is_inside(root, path):
        return None
    try:
        facts: Facts = orjson.loads(path.read_bytes())
        is_newer = facts["format_version"] > version
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError) as error:
        raise PdwatchError(f"{path} is damaged") from error
    if is_newer:
        raise PdwatchError(
            f"{path} has format version {facts['format_version']}, which needs a newer pdwatch"
        )
    return facts
