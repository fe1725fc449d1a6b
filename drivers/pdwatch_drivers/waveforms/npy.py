"""NumPy's .npy arrays. Only the header's literal and raw numbers are read, never a pickle."""

import io
import math
import warnings
from tokenize import TokenError

import numpy as np
from numpy.lib import format as npy_format

from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.waveforms.table import Heading, interpret
from pdwatch_drivers.waveforms.waveform import Waveform, check_size

MAGIC = b"\x93NUMPY"


def parse_npy(data: bytes, rate_hz: float | None, channel: int | None) -> Waveform:
    stream = io.BytesIO(data)
    try:
        with warnings.catch_warnings(action="ignore"):
            if npy_format.read_magic(stream) == (1, 0):
                shape, by_column, kind = npy_format.read_array_header_1_0(stream)
            else:
                shape, by_column, kind = npy_format.read_array_header_2_0(stream)
    except (ValueError, TypeError, SyntaxError, LookupError, TokenError, RecursionError, MemoryError):
        raise SourceError("truncated or damaged: it has no readable .npy header") from None
    if kind.kind not in "fiu":
        raise SourceError(f"it holds values of type {kind}, not real numbers")
    if len(shape) not in (1, 2) or min(shape) < 1:
        raise SourceError(f"its shape is {shape}: expected samples, or a row of them for each segment")
    samples = math.prod(shape)
    check_size(1, samples)
    declared, held = samples * kind.itemsize, len(data) - stream.tell()
    if held < declared:
        raise SourceError(f"truncated: it declares {declared:,} bytes and holds {held:,}")
    values = np.frombuffer(data, kind, samples, stream.tell())
    if not np.isfinite(values).all():
        raise SourceError(f"value {np.argmin(np.isfinite(values)) + 1:,} is not a finite number")
    table = values.reshape((int(shape[0]), -1), order="F" if by_column else "C")
    with np.errstate(all="ignore"):
        return interpret(table, Heading(), rate_hz, channel)
