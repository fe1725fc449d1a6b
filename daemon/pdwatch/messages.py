"""What every message on the feed has, and its two frames."""

from datetime import UTC, datetime
from typing import Any

import orjson

SCHEMA = 1

Message = dict[str, Any]
Cursor = tuple[int, int]
"""An alarm event's `epoch` and `seq`. Later events compare greater."""


def iso_time(time_s: float) -> str:
    return datetime.fromtimestamp(time_s, UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


def unix_time(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def message(kind: str, time_s: float, **fields: Any) -> Message:
    return {"schema": SCHEMA, "type": kind, "time": iso_time(time_s), **fields}


def cursor(event: Message) -> Cursor:
    return event["epoch"], event["seq"]


def topic(fields: Message) -> str:
    return f"{fields['type']}.{fields['source']}" if "source" in fields else str(fields["type"])


def marked(fields: Message) -> str:
    """Its source, for a person."""
    return f"{fields['source']} (simulated)" if fields["simulated"] else str(fields["source"])


def encode(fields: Any) -> bytes:
    """NaN and infinity become null."""
    return orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY)


def frequency_text(frequency_hz: float) -> str:
    return f"{frequency_hz / 1e6:.10g} MHz" if frequency_hz >= 1e6 else f"{frequency_hz / 1e3:.10g} kHz"
