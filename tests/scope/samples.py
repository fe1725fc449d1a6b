"""Small waveform files of every format, made up for the tests and as seeds for the fuzzer."""

import io
import struct

import numpy as np

from pdwatch_drivers.source import Capture
from pdwatch_drivers.waveforms.evidence import encode_capture

VOLTS = np.round(np.sin(np.arange(40) * 1.7) * 0.8, 4)
OTHER = np.round(np.cos(np.arange(40) * 2.3) * 3, 4)
TIMES = (np.arange(40) - 8) * 2e-10


def trc_bytes(codes, order="<", template="2_3", offsets_s=(), text=b"", **changes):
    """Laid out from LeCroy's templates, independently of our encoder. A change is (offset, type, value)."""
    codes = np.atleast_2d(codes)
    old = template == "1_0"
    head = bytearray(320 if old else 346)
    head[:8], head[16:26] = b"WAVEDESC", b"LECROY_" + template.encode()
    times = b"".join(struct.pack(order + "dd", offset_s, -1e-9) for offset_s in offsets_s)
    fields = {
        "words": (32, "h", codes.itemsize - 1),
        "order": (34, "h", order == "<"),
        "head": (36, "i", len(head)),
        "text": (40, "i", len(text)),
        "times": (44 if old else 48, "i", len(times)),
        "bytes": (48 if old else 60, "i", codes.nbytes),
        "count": (92 if old else 116, "i", codes.size),
        "last": (104 if old else 128, "i", codes.size - 1),
        "segments": (108 if old else 144, "i", len(codes)),
        "gain": (120 if old else 156, "f", 0.25),
        "offset": (124 if old else 160, "f", 0.5),
        "interval": (134 if old else 176, "f", 2e-10),
        "not_for_scaling": (290 if old else 340, "f", 2.5),
    }
    for at, code, value in (fields | changes).values():
        struct.pack_into(order + code, head, at, value)
    return bytes(head) + text + times + codes.astype(codes.dtype.newbyteorder(order)).tobytes()


def lecroy(separator=",", segments=1):
    points = len(VOLTS) // segments
    rows = [
        ["LECROYWP7200", "1", "Waveform"],
        ["Segments", segments, "SegmentSize", points],
        ["Segment", "TrigTime", "TimeSinceSegment1"],
        *([f"#{k + 1}", "02-Jan-2027 10:00:00", f"{k * 0.0123456:<18}"] for k in range(segments)),
        ["Time", "Ampl"],
        *([f"{TIMES[n % points]:.6g}", volts] for n, volts in enumerate(VOLTS)),
    ]
    return "".join(separator.join(map(str, row)) + "\r\n" for row in rows)


def lines(rows):
    return "".join(f"{row}\n" for row in rows)


_ROWS = list(zip(TIMES, VOLTS, OTHER, strict=True))
_TEK = ["Record Length,4.000000e+01", "Sample Interval,2.000000e-10", "Trigger Point,8", ",", "Source,CH1"]

TIMED = {
    "lecroy": lecroy(),
    "keysight": "x-axis,1,2\nsecond,Volt,Volt\n" + lines(f"{t:+.4E},{a:+.5E},{b:+.5E}" for t, a, b in _ROWS),
    "rigol": "X,CH1,\nSecond,Volt,\n" + lines(f"{t:.7e},{a:.5e}," for t, a, _ in _ROWS),
    "rigol-index": "X,CH1,CH2,Start,Increment,\nSequence,Volt,Volt,-1.600000e-09,2.000000e-10\n"
    + lines(f"{n},{a:.4e},{b:.4e}," for n, (_, a, b) in enumerate(_ROWS, 22)),
    "tektronix": lines(
        f"{_TEK[n] if n < len(_TEK) else ','},,  {t:.12f},  {a:.5f}," for n, (t, a, _) in enumerate(_ROWS)
    ),
    "two-columns": lines(f"{t:.4e},{a}" for t, a, _ in _ROWS),
    "named": "Time (ns),CH1 (mV)\n" + lines(f"{t * 1e9:.1f},{a * 1e3:.1f}" for t, a, _ in _ROWS),
}
COLUMN = lines(VOLTS)
PULSES = lines("\t".join(map(str, row)) for row in (VOLTS, OTHER, -VOLTS))


def npy_bytes(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def seeds():
    codes = np.arange(-12, 12, dtype=np.int16).reshape(2, 12)
    capture = Capture(codes.astype(np.float32), 5e9, np.array([0, 0.01]), np.array([False, True]))
    return [
        *(text.encode() for text in [*TIMED.values(), lecroy(" ", 2), lecroy(";", 2), COLUMN, PULSES]),
        COLUMN.replace(".", ",").encode(),
        trc_bytes(codes, offsets_s=[0, 0.01]),
        trc_bytes(codes[0].astype(np.int8), ">", "1_0"),
        encode_capture(capture),
        npy_bytes(VOLTS),
        npy_bytes(codes),
    ]


def check_sound(waveform):
    """What holds for anything that a parser accepts."""
    segments = len(waveform.volts)
    assert waveform.volts.dtype == np.float32 and waveform.volts.ndim == 2 and waveform.volts.size
    assert np.isfinite(waveform.volts).all()
    assert 0 < waveform.rate_hz < np.inf and 0 < waveform.interval_s < np.inf
    assert waveform.trigger_offsets_s.shape == waveform.clipped.shape == (segments,)
    assert not np.isinf(waveform.trigger_offsets_s).any()
