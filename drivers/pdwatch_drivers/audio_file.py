"""Audio files, streamed through soundfile."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray

from pdwatch_drivers.errors import SourceError

SUFFIXES = frozenset(
    {f".{name.lower()}" for name in soundfile.available_formats()} - {".raw", ".mat4", ".mat5"}
    | {".aif", ".aifc", ".bwf", ".oga", ".opus", ".snd", ".wave"}
)
# libsndfile reads what is left of a cut file without complaint, and says so only in its log.
_SHORT_DATA = re.compile(r"^\s*(?:data|SSND|Data Size)\s*: (\d+) \(should be (\d+)\)", re.MULTILINE)
# Recorders that cannot know the length write a number near 2^31 or 2^32, and mend it on closing.
_OPEN_ENDED_BYTES = 0x7FFF_0000
_HEADER_BYTES = 4096


class AudioFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._bytes = path.stat().st_size
            # Through a descriptor, so that the file's content decides its format and any name opens.
            self._handle = path.open("rb", buffering=0)
        except OSError as error:
            raise SourceError(f"{path}: {error.strerror}") from error
        try:
            self._file = soundfile.SoundFile(self._handle.fileno(), closefd=False)
        except soundfile.LibsndfileError as error:
            self._handle.close()
            cause = error.error_string.rstrip(".") if self._bytes else "the file is empty"
            raise SourceError(f"{path}: cannot be read as audio: {cause}") from error
        self.rate_hz = float(self._file.samplerate)
        self.channels = int(self._file.channels)
        self.frames = int(self._file.frames)

    def blocks(self, frames: int) -> Iterator[NDArray[np.float32]]:
        """All the audio that the file holds. If it should hold more, `SourceError` follows."""
        done = 0
        try:
            while len(samples := self._file.read(frames, dtype="float32", always_2d=True)):
                done += len(samples)
                yield samples
        except soundfile.LibsndfileError as error:
            raise SourceError(
                f"{self._path}: truncated or damaged after {done / self.rate_hz:.1f} s: {error.error_string}"
            ) from error
        if done == 0 and self._bytes > _HEADER_BYTES:
            raise SourceError(
                f"{self._path}: its header declares no audio, so the recorder never closed it; "
                "`sox --ignore-length IN.wav OUT.wav` recovers the samples"
            )
        short = _SHORT_DATA.search(self._file.extra_info)
        # One byte may be missing: the padding of a chunk of odd length.
        if short and int(short[2]) + 1 < int(short[1]) < _OPEN_ENDED_BYTES:
            raise SourceError(
                f"{self._path}: truncated: it holds {done / self.rate_hz:.1f} s, "
                f"{int(short[2]) / int(short[1]):.0%} of what its header declares"
            )

    def close(self) -> None:
        self._file.close()
        self._handle.close()
