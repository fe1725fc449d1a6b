"""Audio files, streamed through soundfile."""

import io
import os
import re
import stat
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
_SHORT_DATA = re.compile(
    r"^\s*(?:data|SSND|Data Size|riff|Riff size)\s*: (\d+) \(should be (\d+)\)", re.MULTILINE
)
# Recorders that cannot know the length write a number near 2^31 or 2^32, and mend it on closing.
_OPEN_ENDED_BYTES = 2**31, 2**32
# Some editors leave a little padding or a tag after the samples.
_TRAILING_BYTES = 512
# A decoder can stop a frame or two short of the tag.
_TAG, _TAG_REACH_BYTES = re.compile(rb"ID3[\2-\4]\0|APETAGEX|LYRICSBEGIN"), 4096
# Uncompressed, their samples lie in one run, which can be read without the header's count.
_PLAIN_FORMATS = "WAV", "WAVEX", "RF64", "AIFF", "CAF", "AU"
_BIG_ENDIAN_FORMATS = "AIFF", "CAF", "AU"
# The bytes of a chunk's name and of its size, where they are not 4 and 4.
_CHUNK_HEADS = {"CAF": (4, 8), "W64": (16, 8)}
_CONVERT = "convert it to WAV, as with ffmpeg"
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
            cause = error.error_string.rstrip(".") if self._bytes else "the file is empty"
            # libsndfile refuses a CAF file whose length is wrong, or is left open as the format allows.
            if os.pread(self._handle.fileno(), 4, 0) == b"caff":
                cause += f"; it may be truncated, or its recorder did not close it; {_CONVERT}"
            self._handle.close()
            raise SourceError(f"{path}: cannot be read as audio: {cause}") from error
        self.rate_hz = float(self._file.samplerate)
        self.channels = int(self._file.channels)
        self.frames = int(self._file.frames)
        self._damage = ""
        self._data_start = self._handle.tell()
        self._frame_bytes = self.channels * _SAMPLE_BYTES.get(self._file.subtype, 0)
        endian = self._file.endian
        big_endian = endian == "BIG" or (endian == "FILE" and self._file.format in _BIG_ENDIAN_FORMATS)
        self._sample_order = "BIG" if big_endian else "LITTLE"
        self._unclosed = self._outruns_its_header()
        if self._unclosed:
            self.frames = (self._bytes - self._data_start) // self._frame_bytes

    def _outruns_its_header(self) -> bool:
        if self._file.format not in _PLAIN_FORMATS or not self._frame_bytes:
            return False
        return self._has_audio_at(self._data_start + self.frames * self._frame_bytes)

    def _has_audio_at(self, end: int) -> bool:
        """A file whose recorder died has more samples where a chunk, a tag or nothing should be."""
        left = self._bytes - end
        following = os.pread(self._handle.fileno(), _TAG_REACH_BYTES, end)
        if left <= _TRAILING_BYTES or _TAG.search(following):
            return False
        name_bytes, size_bytes = _CHUNK_HEADS.get(self._file.format, (4, 4))
        head = rb"\0{0,7}[A-Za-z_][\w ]{3}.{%d}(.{%d})" % (name_bytes - 4, size_bytes)
        chunk = re.match(head, following, re.DOTALL)
        big_endian = self._file.format in _BIG_ENDIAN_FORMATS or self._sample_order == "BIG"
        return chunk is None or int.from_bytes(chunk[1], "big" if big_endian else "little") > left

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
        # The decoder shares the descriptor, whose place is therefore where it stopped.
        if not self._unclosed and self._has_audio_at(self._handle.tell()):
            raise SourceError(
                f"{self._path}: only {done / self.rate_hz:.1f} s can be read, and the file holds more: its "
                f"recorder did not close it, or files were joined; {_CONVERT}"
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
