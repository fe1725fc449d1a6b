"""Replacing a file in one step, so that a crash leaves the old one or the new, whole."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """An empty, hidden file that becomes `path` if the block ends well. A bad place fails on entry."""
    draft = path.with_name(f".pdwatch-{secrets.token_hex(6)}.part")
    draft.touch(exist_ok=False)
    try:
        yield draft
        sync(draft)
        draft.replace(path)
        sync(path.parent)
    finally:
        draft.unlink(missing_ok=True)


def write_durably(path: Path, data: bytes) -> None:
    with drafted(path) as draft:
        draft.write_bytes(data)


def sync(path: Path) -> None:
    """A file or a folder, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
