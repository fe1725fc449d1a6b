"""Audio files, streamed through soundfile."""

import io
import os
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
# Some editors leave a little padding or a tag after the samples.
_TRAILING_BYTES = 512
_SAMPLE_BYTES = {
    "PCM_U8": 1,
    "ULAW": 1,
    "ALAW": 1,
    "PCM_16": 2,
    "PCM_24": 3,
    "PCM_32": 4,
    "FLOAT": 4,
    "DOUBLE": 8,
}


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
        self._data_start = self._handle.tell()
        self._frame_bytes = self.channels * _SAMPLE_BYTES.get(self._file.subtype, 0)
        self._unclosed = self._outruns_its_header()
        if self._unclosed:
            self.frames = (self._bytes - self._data_start) // self._frame_bytes

    def _outruns_its_header(self) -> bool:
        """A WAV whose recorder died has more samples where the next chunk should begin."""
        if self._file.format not in ("WAV", "WAVEX") or not self._frame_bytes:
            return False
        end = self._data_start + self.frames * self._frame_bytes
        following = os.pread(self._handle.fileno(), 9, end)
        chunk = re.match(rb"\0?[A-Za-z_][\w ]{3}(.{4})", following, re.DOTALL)
        is_chunk = chunk is not None and int.from_bytes(chunk[1], "little") <= self._bytes - end
        return self._bytes - end > _TRAILING_BYTES and not is_chunk and not following.startswith(b"ID3")

    def _read(self, frames: int, done: int) -> NDArray[np.float32]:
        samples: NDArray[np.float32]
        if not self._unclosed:
            samples = self._file.read(frames, dtype="float32", always_2d=True)
            return samples
        start = self._data_start + done * self._frame_bytes
        data = io.BytesIO(os.pread(self._handle.fileno(), frames * self._frame_bytes, start))
        layout = {
            "samplerate": self._file.samplerate,
            "channels": self.channels,
            "subtype": self._file.subtype,
        }
        samples, _ = soundfile.read(
            data, dtype="float32", always_2d=True, format="RAW", endian="LITTLE", **layout
        )
        return samples

    def blocks(self, frames: int) -> Iterator[NDArray[np.float32]]:
        """All the audio that the file holds. If it should hold more, `SourceError` follows."""
        done = 0
        try:
            while len(samples := self._read(frames, done)):
                done += len(samples)
                yield samples
        except soundfile.LibsndfileError as error:
            raise SourceError(
                f"{self._path}: truncated or damaged after {done / self.rate_hz:.1f} s: {error.error_string}"
            ) from error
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
