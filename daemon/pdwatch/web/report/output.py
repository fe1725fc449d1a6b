"""Writing a report's files."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TextIO

from pdwatch.drafts import drafted
from pdwatch.errors import PdwatchError, UsageError


@contextmanager
def writing(path: Path, *suffixes: str) -> Iterator[TextIO]:
    """`path` is replaced only if the block ends well. A bad place is refused on entry, before long work."""
    # A shell's `--report *.wav` must not cost a recording.
    if path.is_dir() or (path.exists() and path.suffix.lower() not in suffixes):
        raise UsageError(f"{path} exists, and is not a {suffixes[0]} file; name a file to write")
    with ExitStack() as stack:
        try:
            draft = stack.enter_context(drafted(path))
        except OSError as error:
            raise PdwatchError(f"cannot write {path}: {error.strerror}") from error
        yield stack.enter_context(draft.open("w", encoding="utf-8", errors="replace", newline=""))
