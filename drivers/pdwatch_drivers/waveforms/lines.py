"""The filled lines of a text file, decoded a block at a time: as strings they take ten times its size."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from itertools import chain, islice

from pdwatch_drivers.errors import SourceError

MAX_LINES = 10_000_000
MAX_LINE_BYTES = 16_000_000

_BLOCK_BYTES = 1 << 18
_LINE_END = re.compile(rb"\r\n?|\n")
_FILLER = " \t,;|\"'\xa0\x1a"


class Lines:
    """Counted from 0. A line that holds only blanks and separators is left out."""

    def __init__(self, data: bytes) -> None:
        if max(data.count(b"\n"), data.count(b"\r")) > MAX_LINES:
            raise SourceError(f"it has more than {MAX_LINES:,} lines: save it as .trc or .npy")
        self.quoted = b'"' in data
        self._data = data
        self._edit: Callable[[str], str] | None = None
        self._last: tuple[int, list[str]] = -1, []
        # Where each block begins, in bytes and in filled lines, and where the last ends.
        self._offsets, self._counts = [0], [0]
        while (start := self._offsets[-1]) < len(data):
            found = _LINE_END.search(data, start + _BLOCK_BYTES)
            self._offsets.append(found.end() if found else len(data))
            if self._offsets[-1] - start > _BLOCK_BYTES + MAX_LINE_BYTES:
                raise SourceError(f"it has a line of more than {MAX_LINE_BYTES:,} bytes")
            self._counts.append(self._counts[-1] + len(self._filled(len(self._counts) - 1)))

    def __len__(self) -> int:
        return self._counts[-1]

    def __getitem__(self, index: int) -> str:
        return next(self.between(index, index + 1))

    def edit(self, change: Callable[[str], str]) -> None:
        """From now on, each line is given as `change` leaves it."""
        self._edit = change

    def between(self, start: int, stop: int) -> Iterator[str]:
        first = bisect_right(self._counts, start) - 1
        blocks = map(self._filled, range(first, len(self._counts) - 1))
        lines = islice(chain.from_iterable(blocks), start - self._counts[first], stop - self._counts[first])
        return map(self._edit, lines) if self._edit else lines

    def number(self, index: int) -> int:
        """As an editor counts: from 1, and with the empty lines."""
        block = bisect_right(self._counts, index) - 1
        before = sum(len(self._split(earlier)) - 1 for earlier in range(block))
        numbers = [number for number, line in enumerate(self._split(block), 1) if line.strip(_FILLER)]
        return before + numbers[index - self._counts[block]]

    def _split(self, block: int) -> list[str]:
        text = self._data[self._offsets[block] : self._offsets[block + 1]].decode("utf-8-sig", "replace")
        return text.replace("\N{MINUS SIGN}", "-").replace("\r\n", "\n").replace("\r", "\n").split("\n")

    def _filled(self, block: int) -> list[str]:
        if block != self._last[0]:
            self._last = block, [line for line in self._split(block) if line.strip(_FILLER)]
        return self._last[1]
