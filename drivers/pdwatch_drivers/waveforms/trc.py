"""LeCroy's binary waveform, the same in a .trc file and in the reply to `WF? ALL`."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.waveforms import wavedesc
from pdwatch_drivers.waveforms.wavedesc import Descriptor
from pdwatch_drivers.waveforms.waveform import MAX_VOLTS, Waveform, check_size, nominal_rate_hz

PREFIX_BYTES = 128
"""Room for what precedes a descriptor: `#9` and a count, a reply's header, or stray bytes."""
MAX_TRACES = 16

_CODES: list[list[np.dtype[Any]]] = [[np.dtype("i1"), np.dtype("i1")], [np.dtype(">i2"), np.dtype("<i2")]]
_TIMES = [np.dtype(">f8"), np.dtype("<f8")]


class Trace(NamedTuple):
    """One channel's place in a file or a reply."""

    at: int
    descriptor: Descriptor

    @property
    def end(self) -> int:
        return self.at + self.descriptor.total_bytes


def find_traces(data: bytes) -> list[Trace]:
    """A reply to several queries holds a trace for each, and may have been saved as it came."""
    traces: list[Trace] = []
    end = 0
    while (at := data.find(wavedesc.MAGIC, end, end + PREFIX_BYTES)) >= 0:
        if len(traces) == MAX_TRACES:
            raise SourceError(f"it holds more than {MAX_TRACES} traces")
        traces.append(Trace(at, wavedesc.unpack(data, at)))
        end = traces[-1].end
    if not traces:
        raise SourceError("no LeCroy waveform: it does not begin with a WAVEDESC block")
    return traces


def decode(data: bytes, trace: Trace) -> Waveform:
    at, described = trace
    if described.horizontal_unit[:2].upper() == b"HZ":
        raise SourceError("it holds a spectrum, not a waveform: save the channel itself")
    if not abs(described.gain_v) * 32768 + abs(described.offset_v) < MAX_VOLTS or not described.gain_v:
        raise SourceError("damaged descriptor: its vertical gain or offset is impossible")
    interval_s = described.interval_s * max(described.sparsing, 1)
    rate_hz = nominal_rate_hz(interval_s)
    first, segments, points = _valid_part(described)

    kind = _CODES[described.words][described.little_endian]
    codes = np.ndarray((segments, points), kind, data, at + described.samples_at + first * kind.itemsize)
    volts = codes.astype(np.float32)
    volts *= described.gain_v
    volts -= described.offset_v
    offsets_s = _trigger_offsets_s(data, trace, segments)
    return Waveform(volts, interval_s, rate_hz, offsets_s, _clipped(codes, described))


def _valid_part(described: Descriptor) -> tuple[int, int, int]:
    """The first sample, the segments and the points in each, leaving out any padding."""
    samples, segments = described.samples, max(described.segments, 1)
    if samples == 0:
        raise SourceError("the channel holds no samples: it was off, or had not triggered")
    if samples << described.words != described.sample_bytes:
        raise SourceError(f"damaged descriptor: {samples:,} samples in {described.sample_bytes:,} bytes")
    check_size(segments, samples)
    first, end = described.first_valid, described.last_valid + 1
    nominal = described.nominal_segments
    if nominal > segments and end < samples:
        # A sequence that was ended early keeps the room of the segments that never came.
        if samples % nominal == 0 and end == samples // nominal * segments:
            return 0, segments, samples // nominal
    elif segments == 1:
        return (first, 1, end - first) if 0 <= first < end <= samples else (0, 1, samples)
    elif samples % segments == 0:
        return 0, segments, samples // segments
    raise SourceError(f"damaged descriptor: {samples:,} samples do not make {segments:,} equal segments")


def _trigger_offsets_s(data: bytes, trace: Trace, segments: int) -> NDArray[np.float64]:
    at, described = trace
    if segments == 1:
        return np.zeros(1)
    if described.trigger_bytes < 16 * segments:
        return np.full(segments, np.nan)
    at += described.descriptor_bytes + described.text_bytes
    offsets_s = np.ndarray(segments, _TIMES[described.little_endian], data, at, (16,)).astype(np.float64)
    offsets_s[np.isinf(offsets_s)] = np.nan
    return offsets_s


def _clipped(codes: NDArray[Any], described: Descriptor) -> NDArray[np.bool_]:
    """By the converter's limits. Samples may pass the grid's edges, which the descriptor gives, unharmed."""
    bottom, top = -128, 127
    if described.words:
        # An average claims more bits than its converter has, and still stops at that converter's limit.
        bottom, top = -32768, 32752 if described.bits == 12 and described.sweeps <= 1 else 32512
    if codes.item(codes.argmax()) < top and codes.item(codes.argmin()) > bottom:
        return np.zeros(len(codes), np.bool_)
    return np.asarray((codes.max(axis=1) >= top) | (codes.min(axis=1) <= bottom))


def encode(
    codes: NDArray[np.int8] | NDArray[np.int16],
    trigger_offsets_s: Sequence[float] | NDArray[np.float64],
    time_s: float | None,
    settings: Descriptor,
    *,
    padded: bool = False,
) -> bytes:
    """A `#9` block of template 2_3. `settings` gives the scales; lengths and the date are filled in.

    `padded` keeps room for the segments that a sequence lacks of its nominal count.
    """
    segments, points = codes.shape
    rows = max(settings.nominal_segments, segments) if padded else segments
    samples = np.zeros((rows, points), _CODES[codes.itemsize - 1][settings.little_endian])
    samples[:segments] = codes
    sequence = max(segments, settings.nominal_segments) > 1
    times = np.zeros((rows if sequence else 0, 2), _TIMES[settings.little_endian])
    if sequence:
        times[:segments, 0] = trigger_offsets_s
        times[:segments, 1] = settings.start_s
    described = settings._replace(
        words=codes.itemsize - 1,
        trigger_bytes=times.nbytes,
        sample_bytes=samples.nbytes,
        samples=samples.size,
        samples_on_screen=samples.size,
        last_valid=codes.size - 1,
        segments=segments,
    )
    if time_s is not None:
        date = datetime.fromtimestamp(time_s // 60 * 60, UTC)
        described = described._replace(
            year=date.year, month=date.month, day=date.day, hour=date.hour, minute=date.minute
        )._replace(second=time_s % 60)
    count = b"#9%09d" % described.total_bytes
    return b"".join([count, wavedesc.pack(described), times.tobytes(), samples.tobytes()])
