"""LeCroy's WAVEDESC block: where its fields lie in each template, read and written from one table."""

import math
import struct
from datetime import date
from operator import itemgetter
from typing import NamedTuple

from pdwatch_drivers.errors import SourceError

MAGIC = b"WAVEDESC"
SIZE = 346
"""Of templates 2_2 and 2_3. Template 1_0 has 320 bytes."""
_ORDER_AT = 34


class Descriptor(NamedTuple):
    """The fields that we read or write. The defaults are those of an empty channel."""

    words: int = 0
    """0 for samples of one byte, 1 for two."""
    little_endian: int = 1
    descriptor_bytes: int = SIZE
    text_bytes: int = 0
    trigger_bytes: int = 0
    interleave_bytes: int = 0
    sample_bytes: int = 0
    second_array_bytes: int = 0
    instrument: bytes = b""
    samples: int = 0
    """All segments together."""
    samples_on_screen: int = 0
    first_valid: int = 0
    last_valid: int = 0
    sparsing: int = 1
    segments: int = 1
    sweeps: int = 1
    gain_v: float = 1.0
    offset_v: float = 0.0
    top_code: float = 127
    bottom_code: float = -128
    bits: int = 8
    nominal_segments: int = 1
    interval_s: float = 1e-9
    start_s: float = 0.0
    """From the trigger to the first sample."""
    vertical_unit: bytes = b"V"
    horizontal_unit: bytes = b"S"
    second: float = 0.0
    minute: int = 0
    hour: int = 0
    day: int = 1
    month: int = 1
    year: int = 2000
    probe_factor: float = 1.0
    source: int = 0

    @property
    def stamp(self) -> tuple[int, int, int, int, int, float]:
        """The trigger, by the scope's own clock, which has no zone and can be years off."""
        return self.year, self.month, self.day, self.hour, self.minute, self.second

    @property
    def stamp_s(self) -> float:
        """The same as seconds from 2000, which a float holds to 0.1 µs. NaN if it is no date."""
        try:
            days = (date(self.year, self.month, self.day) - date(2000, 1, 1)).days
        except ValueError:
            return math.nan
        return ((days * 24 + self.hour) * 60 + self.minute) * 60 + self.second

    @property
    def samples_at(self) -> int:
        return self.descriptor_bytes + self.text_bytes + self.trigger_bytes + self.interleave_bytes

    @property
    def total_bytes(self) -> int:
        return self.samples_at + self.sample_bytes + self.second_array_bytes


# Offset and type in templates 2_2 and 2_3, then in 1_0. A field that 1_0 lacks reads as 0.
_FIELDS = {
    "words": ((32, "h"), (32, "h")),
    "little_endian": ((_ORDER_AT, "h"), (_ORDER_AT, "h")),
    "descriptor_bytes": ((36, "i"), (36, "i")),
    "text_bytes": ((40, "i"), (40, "i")),
    "trigger_bytes": ((48, "i"), (44, "i")),
    "interleave_bytes": ((52, "i"), None),
    "sample_bytes": ((60, "i"), (48, "i")),
    "second_array_bytes": ((64, "i"), (52, "i")),
    "instrument": ((76, "16s"), (56, "16s")),
    "samples": ((116, "i"), (92, "i")),
    "samples_on_screen": ((120, "i"), (96, "i")),
    "first_valid": ((124, "i"), (100, "i")),
    "last_valid": ((128, "i"), (104, "i")),
    "sparsing": ((136, "i"), None),
    "segments": ((144, "i"), (108, "i")),
    "sweeps": ((148, "i"), (116, "i")),
    "gain_v": ((156, "f"), (120, "f")),
    "offset_v": ((160, "f"), (124, "f")),
    "top_code": ((164, "f"), (128, "h")),
    "bottom_code": ((168, "f"), (130, "h")),
    "bits": ((172, "h"), (132, "h")),
    "nominal_segments": ((174, "H"), (112, "i")),
    "interval_s": ((176, "f"), (134, "f")),
    "start_s": ((180, "d"), (138, "d")),
    "vertical_unit": ((196, "48s"), (154, "48s")),
    "horizontal_unit": ((244, "48s"), (202, "48s")),
    "second": ((296, "d"), (250, "d")),
    "minute": ((304, "B"), (258, "B")),
    "hour": ((305, "B"), (259, "B")),
    "day": ((306, "B"), (260, "B")),
    "month": ((307, "B"), (261, "B")),
    "year": ((308, "h"), (262, "h")),
    "probe_factor": ((328, "f"), (278, "f")),
    "source": ((344, "h"), (296, "h")),
}


class _Layout:
    """One template as a single `struct` call, since a short record's time goes on its descriptor."""

    def __init__(self, column: int) -> None:
        placed = sorted((place, name) for name, places in _FIELDS.items() if (place := places[column]))
        form, end = "", 0
        for (offset, code), _ in placed:
            form += f"{offset - end}x{code}"
            end = offset + struct.calcsize(code)
        self.by_order = struct.Struct(">" + form), struct.Struct("<" + form)
        absent = [name for name, places in _FIELDS.items() if not places[column]]
        self.zeros = (0,) * len(absent)
        names = [name for _, name in placed] + absent
        self.arrange = itemgetter(*map(names.index, Descriptor._fields))


_CURRENT = _Layout(0)
_LAYOUTS = {b"LECROY_2_3": _CURRENT, b"LECROY_2_2": _CURRENT, b"LECROY_1_0": _Layout(1)}


def unpack(data: bytes, at: int) -> Descriptor:
    """The descriptor that starts at `at`, once its lengths are known to fit `data`."""
    held = len(data) - at
    if held < 320:
        raise SourceError(f"truncated: it ends {held} bytes into its descriptor")
    template = data[at + 16 : at + 26]
    if template not in _LAYOUTS:
        raise SourceError(f"template {template.decode('latin-1')!r} is not LECROY_1_0, 2_2 or 2_3")
    layout = _LAYOUTS[template]
    form = layout.by_order[data[at + _ORDER_AT] == 1]
    if held < form.size:
        raise SourceError(f"truncated: it ends {held} bytes into its descriptor")
    found = Descriptor._make(layout.arrange(form.unpack_from(data, at) + layout.zeros))
    if found.words not in (0, 1) or found.little_endian not in (0, 1):
        raise SourceError("damaged descriptor: it names no known sample size or byte order")
    if found.descriptor_bytes < form.size or min(found[3:8]) < 0 or found.samples < 0:
        raise SourceError("damaged descriptor: it declares an impossible length")
    if found.total_bytes > held:
        raise SourceError(f"truncated: it declares {found.total_bytes:,} bytes and holds {held:,}")
    return found


def pack(descriptor: Descriptor) -> bytes:
    """As template 2_3."""
    fields = _CURRENT.by_order[descriptor.little_endian].pack(*descriptor)
    return MAGIC.ljust(16, b"\0") + b"LECROY_2_3".ljust(16, b"\0") + fields[32:]
