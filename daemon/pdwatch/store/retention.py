"""Keeps the state folder within its quota, dropping what matters least first."""

import os
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path

from pdwatch.store.evidence import CLIP_PREFIX, EVIDENCE_NAME
from pdwatch.store.schema import EVIDENCE_FOLDER

# Room for what is written between two sweeps.
_HEADROOM = 0.9


def folder_bytes(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                total += Path(parent, name).lstat().st_size
    return total


def sweep(
    state_dir: Path, quota_bytes: float, protected: Collection[str], drop_detail: Callable[[], bool]
) -> bool:
    """Drop unknown clips, then old per-minute detail, then alarm evidence, each oldest first.

    Alarm events, hourly and daily trends, taught recordings and the `protected` evidence always stay.
    `drop_detail` drops some detail from the journal, and says whether there was any.
    Returns whether the folder is now within its quota.
    """
    used, limit = folder_bytes(state_dir), _HEADROOM * quota_bytes
    if used > limit:
        for freed in _drop_in_order(state_dir, protected, drop_detail):
            used -= freed
            if used <= limit:
                break
    return used <= quota_bytes


def _drop_in_order(
    state_dir: Path, protected: Collection[str], drop_detail: Callable[[], bool]
) -> Iterator[int]:
    # A folder of another name is somebody's own.
    ours = (each for each in (state_dir / EVIDENCE_FOLDER).glob("*/") if EVIDENCE_NAME.fullmatch(each.name))
    folders = sorted((each for each in ours if each.name not in protected), key=os.path.getmtime)
    yield from (_drop(folder) for folder in folders if folder.name.startswith(CLIP_PREFIX))
    while True:
        before = _top_level_bytes(state_dir)
        if not drop_detail():
            break
        yield before - _top_level_bytes(state_dir)
    yield from (_drop(folder) for folder in folders if not folder.name.startswith(CLIP_PREFIX))


def _top_level_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.iterdir() if path.is_file())


def _drop(folder: Path) -> int:
    """The bytes freed. One that cannot be removed must not keep the later ones."""
    size = folder_bytes(folder)
    shutil.rmtree(folder, ignore_errors=True)
    return size - folder_bytes(folder)
