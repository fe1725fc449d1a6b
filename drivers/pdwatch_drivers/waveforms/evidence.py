"""A capture as a .trc file that any LeCroy reader opens, and that we read back bit for bit.

The format holds 16-bit codes, a float32 interval and no mains reference. So the exact values follow
the standard block as an appendix, where other readers do not look.
"""

import struct

import numpy as np

from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.source import Capture
from pdwatch_drivers.waveforms import trc
from pdwatch_drivers.waveforms.wavedesc import Descriptor
from pdwatch_drivers.waveforms.waveform import MAX_VOLTS, Waveform, check_size

INSTRUMENT = b"PDWATCH".ljust(16, b"\0")
VERSION = 1

_FULL_SCALE = 32000
_HEAD = struct.Struct("<Hd??")  # version, rate_hz, forced, has a reference
_SEGMENT = np.dtype([("offset_s", "<f8"), ("reference_v", "<f8"), ("clipped", "u1")])


def encode_capture(capture: Capture) -> bytes:
    volts = capture.volts
    check_size(len(volts), volts.size)
    gain_v = max(float(np.abs(volts).max()), 1e-12) / _FULL_SCALE
    settings = Descriptor(
        instrument=INSTRUMENT,
        gain_v=gain_v,
        top_code=_FULL_SCALE,
        bottom_code=-_FULL_SCALE,
        bits=16,
        nominal_segments=min(len(volts), 32767),
        interval_s=1 / capture.rate_hz,
    )
    codes = np.rint(volts / gain_v).astype(np.int16)
    segments = np.zeros(len(volts), _SEGMENT)
    segments["offset_s"] = capture.trigger_offsets_s
    segments["clipped"] = capture.clipped
    if capture.reference_volts is not None:
        segments["reference_v"] = capture.reference_volts
    return b"".join(
        [
            trc.encode(codes, capture.trigger_offsets_s, capture.time_s, settings),
            _HEAD.pack(VERSION, capture.rate_hz, capture.forced, capture.reference_volts is not None),
            segments.tobytes(),
            volts.astype("<f4").tobytes(),
        ]
    )


def restore(data: bytes, at: int, shape: tuple[int, ...]) -> Waveform:
    """From the appendix at `at`, of a trace whose instrument is `INSTRUMENT`."""
    volts_at = at + _HEAD.size + shape[0] * _SEGMENT.itemsize
    if len(data) < at + _HEAD.size:
        raise SourceError("truncated: it ends before its exact samples")
    version, rate_hz, forced, referenced = _HEAD.unpack_from(data, at)
    if version != VERSION:
        raise SourceError(f"it is saved as version {version}, and this release reads version {VERSION}")
    if len(data) < volts_at + 4 * shape[0] * shape[1]:
        raise SourceError("truncated: it ends within its exact samples")
    segments = np.ndarray(shape[0], _SEGMENT, data, at + _HEAD.size)
    volts = np.ndarray(shape, "<f4", data, volts_at).astype(np.float32)
    timed = 1e-6 <= rate_hz <= 1e15 and not np.isinf(segments["offset_s"]).any()
    if not (timed and (np.abs(volts) < MAX_VOLTS).all()):
        raise SourceError("damaged: its times or its samples are impossible")
    return Waveform(
        volts,
        1 / rate_hz,
        rate_hz,
        segments["offset_s"].copy(),
        segments["clipped"] != 0,
        reference_volts=segments["reference_v"].copy() if referenced else None,
        forced=forced,
    )
