"""The feed's messages as lines for a person."""

from collections.abc import Callable
from typing import Any

from pdwatch.cli.app import complain, print_json
from pdwatch.messages import Message, frequency_text, marked, unix_time


def alarm_line(event: Message) -> str:
    parts = [f"ALARM {event['id']} {event['event']}, {event['priority']} priority: {event['reason']}"]
    if event["by"]:
        parts.append(f"by {event['by']}")
    if event["note"] and event["note"] not in event["reason"]:
        parts.append(event["note"])
    if event["until"]:
        parts.append(f"until {event['until'][:19]}Z")
    return "; ".join(parts)


def health_line(health: Message) -> str:
    reason = f": {health['reason']}" if health["reason"] else ""
    return f"health {health['state'].replace('_', ' ')}{reason}"


def stamp(message: Message) -> str:
    return f"{message['time'][:19].replace('T', ' ')}Z"


def figures(fields: Message, *forms: tuple[str, Callable[[Any], str]]) -> list[str]:
    # A number that differs from itself is NaN, which a message has until it is encoded.
    values = ((fields.get(name), form) for name, form in forms)
    return [form(value) for value, form in values if value is not None and value == value]


def _result_line(result: Message) -> str:
    parts = figures(
        result,
        ("confidence", "{:.0%} sure".format),
        ("frequency_hz", frequency_text),
        ("level_dbfs", "{:.0f} dBFS".format),
        ("peak_v", "{:.2f} V".format),
        ("pulse_rate_hz", "{:.0f} pulses/s".format),
        ("mains_hz", "locked to {:.1f} Hz".format),
    )
    if result["quality"] == "clipped":
        parts.append("clipped")
    if result.get("disputed"):
        parts.insert(0, "DISPUTED")
    return f"{result['label'] or result['quality']:16}{', '.join(parts)}"


class Printer:
    """Every alarm event, each change of health, and one result a second from each source."""

    def __init__(self, as_json: bool, *, results: bool = True, flush: bool = True) -> None:
        self._as_json, self._results, self._flush = as_json, results, flush
        self._causes: dict[str, list[str]] = {}
        self._seconds: dict[str, int] = {}

    def __call__(self, message: Message) -> None:
        if message["type"] == "connection":
            complain(
                "connected"
                if message["connected"]
                else "no heartbeat: the service is out of reach; trying again"
            )
        elif self._as_json:
            print_json(message, flush=self._flush)
        elif line := self._line(message):
            print(f"{stamp(message)}  {marked(message):26} {line}", flush=self._flush)

    def _line(self, message: Message) -> str | None:
        kind, source = message["type"], message.get("source", "")
        if kind == "alarm":
            return alarm_line(message)
        if kind == "health" and self._causes.get(source) != message["causes"]:
            self._causes[source] = message["causes"]
            return health_line(message)
        if kind in ("window", "capture") and self._results:
            second = int(unix_time(message["time"]))
            if self._seconds.get(source) != second:
                self._seconds[source] = second
                return _result_line(message)
        return None
