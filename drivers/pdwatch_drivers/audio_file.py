"""Audio files, streamed through soundfile."""

import io
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import numpy as np
import soundfile
from numpy.typing import NDArray

from pdwatch_drivers.errors import SourceError

SUFFIXES = frozenset(
    {f".{name.lower()}" for name in soundfile.available_formats()} - {".raw", ".mat4", ".mat5"}
    | {".aif", ".aifc", ".bwf", ".oga", ".opus", ".snd", ".wave"}
)
# libsndfile reads what is left of a cut file without complaint, and says so only in its log.
_SHORT_DATA = re.compile(
    r"^\s*(?:data|SSND|Data Size|riff|Riff size)\s*: (\d+) \(should be (\d+)\)", re.MULTILINE
)
# Recorders that cannot know the length write a number near 2^31 or 2^32, and mend it on closing.
_OPEN_ENDED_BYTES = 2**31, 2**32
# Some editors leave a little padding or a tag after the samples.
_TRAILING_BYTES = 512
_CHUNKED_FORMATS = "WAV", "WAVEX", "RF64", "AIFF"
_SAMPLE_BYTES = {
    "PCM_S8": 1,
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
            status = path.stat()
            if not stat.S_ISREG(status.st_mode):
                raise SourceError(f"{path}: it is not a regular file")
            self._bytes = status.st_size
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
        self._damage = ""
        self._data_start = self._handle.tell()
        self._frame_bytes = self.channels * _SAMPLE_BYTES.get(self._file.subtype, 0)
        big_endian = self._file.endian == "BIG" or (self._file.format, self._file.endian) == ("AIFF", "FILE")
        self._sample_order = "BIG" if big_endian else "LITTLE"
        self._unclosed = self._outruns_its_header()
        if self._unclosed:
            self.frames = (self._bytes - self._data_start) // self._frame_bytes

    def _outruns_its_header(self) -> bool:
        """A file whose recorder died has more samples where the next chunk should begin."""
        if self._file.format not in _CHUNKED_FORMATS or not self._frame_bytes:
            return False
        end = self._data_start + self.frames * self._frame_bytes
        following = os.pread(self._handle.fileno(), 9, end)
        chunk = re.match(rb"\0?[A-Za-z_][\w ]{3}(.{4})", following, re.DOTALL)
        order: Literal["big", "little"] = (
            "big" if self._file.format == "AIFF" or self._sample_order == "BIG" else "little"
        )
        is_chunk = chunk is not None and int.from_bytes(chunk[1], order) <= self._bytes - end
        return self._bytes - end > _TRAILING_BYTES and not is_chunk and not following.startswith(b"ID3")

    def _read(self, frames: int, done: int) -> NDArray[np.float32]:
        samples: NDArray[np.float32]
        if not self._unclosed:
            # A decoder that meets damage raises, and says nothing of how much it had decoded by then.
            samples = np.full((frames, self.channels), np.nan, dtype=np.float32)
            try:
                samples = self._file.read(out=samples)
            except soundfile.LibsndfileError as error:
                self._damage = error.error_string
                return samples[~np.isnan(samples[:, -1])]
            return samples
        start = self._data_start + done * self._frame_bytes
        data = io.BytesIO(os.pread(self._handle.fileno(), frames * self._frame_bytes, start))
        layout = {
            "samplerate": self._file.samplerate,
            "channels": self.channels,
            "subtype": self._file.subtype,
            "endian": self._sample_order,
        }
        samples, _ = soundfile.read(data, dtype="float32", always_2d=True, format="RAW", **layout)
        return samples

    def blocks(self, frames: int) -> Iterator[NDArray[np.float32]]:
        """All the audio that the file holds. If it should hold more, `SourceError` follows."""
        done = 0
        while not self._damage and len(samples := self._read(frames, done)):
            done += len(samples)
            yield samples
        if self._damage or self._ends_early(done):
            cause = self._damage or "it ends before its header says"
            raise SourceError(
                f"{self._path}: truncated or damaged after {done / self.rate_hz:.1f} s: {cause}"
            )

    def _ends_early(self, frames_read: int) -> bool:
        log = self._file.extra_info
        short = _SHORT_DATA.search(log)
        # One byte may be missing: the padding of a chunk of odd length.
        if short and int(short[2]) + 1 < int(short[1]):
            return all(abs(int(short[1]) - mark) > 65_536 for mark in _OPEN_ENDED_BYTES)
        # An MP3's length may be only an estimate, and a stream's is the greatest number.
        return "lacks an end-of-stream bit" in log or frames_read < 0.9 * self.frames < 2**60

    def close(self) -> None:
        self._file.close()
        self._handle.close()
