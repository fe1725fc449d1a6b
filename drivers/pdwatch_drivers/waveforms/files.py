"""Reads any waveform file, told by its content, and writes .trc."""

import math
import os
import stat
from pathlib import Path

from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.source import Capture
from pdwatch_drivers.waveforms import evidence, npy, trc, wavedesc
from pdwatch_drivers.waveforms.text import parse_text
from pdwatch_drivers.waveforms.waveform import MAX_BYTES, NotAWaveform, Waveform, channel_index

__all__ = [
    "SUFFIXES",
    "NotAWaveform",
    "Waveform",
    "may_be_waveform",
    "parse_waveform",
    "read_waveform",
    "write_trc",
]

SUFFIXES = frozenset({".trc", ".csv", ".tsv", ".txt", ".dat", ".prn", ".npy"})


def read_waveform(path: Path, rate_hz: float | None = None, channel: int | None = None) -> Waveform:
    """One channel, counted from 1. `rate_hz` serves only a file that states no rate."""
    try:
        return parse_waveform(_read(path), path.name, rate_hz, channel)
    except OSError as error:
        raise SourceError(f"{path}: {error.strerror}") from None
    except SourceError as error:
        raise type(error)(f"{path}: {error}") from None


def may_be_waveform(path: Path) -> bool:
    """By its first bytes: one of the binary formats, or text."""
    if not (os.access(path, os.R_OK) and path.is_file()):
        return False
    with path.open("rb") as file:
        head = file.read(trc.PREFIX_BYTES)
    return head.startswith(npy.MAGIC) or wavedesc.MAGIC in head or b"\0" not in head


def _read(path: Path) -> bytes:
    # Not blocking, or a named pipe would hang here.
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise SourceError("it is not a regular file")
        if status.st_size > MAX_BYTES:
            raise SourceError(f"{status.st_size:,} bytes are over the limit of {MAX_BYTES >> 20} MiB")
        data = os.read(descriptor, status.st_size)
        while len(data) < status.st_size and (more := os.read(descriptor, status.st_size - len(data))):
            data += more
        return data
    finally:
        os.close(descriptor)


def parse_waveform(
    data: bytes, name: str = "", rate_hz: float | None = None, channel: int | None = None
) -> Waveform:
    """`name` only decides what a file of no known content is blamed for."""
    if rate_hz is not None and not 0 < rate_hz < math.inf:
        raise SourceError("--rate must be a number above 0")
    if data.startswith(npy.MAGIC):
        return npy.parse_npy(data, rate_hz, channel)
    if data.find(wavedesc.MAGIC + b"\0", 0, trc.PREFIX_BYTES) >= 0 or name.lower().endswith(".trc"):
        return _parse_trc(data, channel)
    if name.lower().endswith(".npy"):
        return npy.parse_npy(data, rate_hz, channel)
    return parse_text(data, rate_hz, channel)


def _parse_trc(data: bytes, channel: int | None) -> Waveform:
    traces = trc.find_traces(data)
    trace = traces[channel_index(channel, len(traces))]
    waveform = trc.decode(data, trace)
    if trace.descriptor.instrument == evidence.INSTRUMENT:
        waveform = evidence.restore(data, trace.end, waveform.volts.shape)
    waveform.channels = len(traces)
    return waveform


def write_trc(path: Path, capture: Capture) -> None:
    """`read_waveform(path).capture()` gives all of it back exactly, but for `time_s` and `armed_s`."""
    path.write_bytes(evidence.encode_capture(capture))
