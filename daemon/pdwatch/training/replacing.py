"""Replacing a model file while keeping the one before it, and going back."""

import filecmp
import os
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pdwatch.drafts import sync
from pdwatch.errors import ModelError, UsageError
from pdwatch.models.file import SHIPPED, Model, load_model
from pdwatch.pipeline.fitting import Models


def previous_of(path: Path) -> Path:
    return path.parent / f"{path.name}.previous"


def check_model_path(path: Path) -> None:
    """Refuse a place to write a model before any long work."""
    if path.exists() and not path.is_file():
        raise UsageError(f"{path} is not a file; name the model file to write")
    # A slip of the hand must not cost a configuration or a recording. A damaged model may go.
    if path.exists() and path.suffix != ".pdmodel" and path.stat().st_size and not _is_model(path):
        raise UsageError(f"{path} exists, and is not a model; name the model file to write")
    if not path.parent.is_dir():
        raise UsageError(f"cannot write {path}: there is no folder {path.parent}")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a draft to write. If the block ends well, the draft becomes `path` and the old file is kept.

    A place that cannot be written is refused on entry, before any long work.
    """
    check_model_path(path)
    try:
        scratch = tempfile.TemporaryDirectory(prefix=".pdwatch-", dir=path.parent)
    except OSError as error:
        raise ModelError(f"cannot write {path}: {error.strerror}") from error
    with scratch as folder:
        draft, old = Path(folder, "draft"), Path(folder, "old")
        yield draft
        if not path.exists():
            draft.replace(path)
        # Training twice on the same recordings must not push out the model to go back to.
        elif not filecmp.cmp(path, draft, shallow=False):
            _copy(path, old)
            # The service reads it as another user than the one who trains.
            shutil.copymode(path, draft)
            with suppress(PermissionError):
                os.chown(draft, path.stat().st_uid, path.stat().st_gid)
            draft.replace(path)
            old.replace(previous_of(path))
        sync(path.parent)


def install(new: Path, running: Path) -> Model:
    """Copy a model to where the service reads it. Before the first one, the shipped model is what ran."""
    signal = load_model(new).manifest.signal
    model = Models().for_alarms(signal, new)
    first = not running.exists()
    try:
        old_signal = load_model(running).manifest.signal
    except ModelError:
        # A missing or damaged file is the best reason to install another.
        old_signal = signal
    if old_signal != signal:
        raise ModelError(f"{new} classifies {signal}, and {running} classifies {old_signal}")
    with replacing(running) as draft:
        _copy(new, draft)
        if first and not previous_of(running).exists():
            _copy(SHIPPED[signal], previous_of(running))
    return model


def roll_back(path: Path) -> Model:
    """Swap a model with the one before it. A second call swaps them again."""
    previous = previous_of(path)
    if not previous.is_file():
        raise ModelError(f"there is no earlier model to go back to: {previous} does not exist")
    model = load_model(previous)
    with replacing(path) as draft:
        _copy(previous, draft)
    return model


def _is_model(path: Path) -> bool:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return "graph.onnx" in archive.namelist()
    return False


def _copy(source: Path, target: Path) -> None:
    shutil.copy2(source, target)
    sync(target)
