"""Which alarms a recipient is told of, when, and in what words. No I/O: time is passed in."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from pdwatch.alarms.states import PRIORITIES, UNANSWERED, Priority
from pdwatch.config.bridges import Recipient
from pdwatch.messages import Message

FIRST_RETRY_S, LAST_RETRY_S = 1.0, 120.0
_CALLS = ("raised", "escalated", "unshelved", "restored")
# Chat services act on these even in plain text.
_MENTION = re.compile(r"@(?=everyone|here|channel|all\b|room\b|[!&]?\d+>)", re.IGNORECASE)


def _rank(event: Message) -> int:
    return PRIORITIES.index(event["priority"])


class Notice(NamedTuple):
    title: str
    body: str
    priority: Priority


@dataclass
class _Entry:
    worst: Message
    """The latest call at the highest priority."""
    latest: Message
    calls: int = 0


class _Allowance:
    """`burst` messages in a row, and one more earned every `every_s`."""

    def __init__(self, burst: int, every_s: float) -> None:
        self._credit_s, self._every_s = (burst - 1) * every_s, every_s
        self._paid_s = float("-inf")

    def allows(self, now_s: float) -> bool:
        return now_s >= self._paid_s - self._credit_s

    def spend(self, now_s: float) -> None:
        self._paid_s = max(self._paid_s, now_s) + self._every_s


class Digest:
    """What waits for one recipient. Repeats are merged, so that it is bounded however long it waits."""

    def __init__(self, recipient: Recipient, site: str) -> None:
        self._recipient, self._site = recipient, site
        self._entries: dict[tuple[object, ...], _Entry] = {}
        # High priority has an allowance of its own, so that a chattering sensor cannot delay arcing.
        self._ordinary, self._urgent = (_Allowance(recipient.burst, recipient.every_s) for _ in range(2))
        self._retry_s, self._not_before_s = FIRST_RETRY_S, float("-inf")

    def __bool__(self) -> bool:
        return bool(self._entries)

    def add(self, event: Message) -> None:
        key = tuple(event[name] for name in ("source", "simulated", "rule", "frequency_hz"))
        wanted = _rank(event) >= PRIORITIES.index(self._recipient.min_priority) and (
            self._recipient.simulated or not event["simulated"]
        )
        if wanted and event["event"] in _CALLS and event["state"] == "unacknowledged":
            entry = self._entries.setdefault(key, _Entry(event, event))
            entry.worst = max(event, entry.worst, key=_rank)
            entry.calls += 1
            # The peer may be back, and a new alarm should not sit out an old one's back-off.
            self._not_before_s = float("-inf")
        if key in self._entries:
            self._entries[key].latest = event

    def is_due(self, now_s: float) -> bool:
        return bool(self) and now_s >= self._not_before_s and self._allowance().allows(now_s)

    def sent(self, now_s: float) -> None:
        """Nothing may be added between `notice` and this."""
        self._allowance().spend(now_s)
        self._entries.clear()
        self._retry_s = FIRST_RETRY_S

    def failed(self, now_s: float) -> None:
        self._not_before_s = now_s + self._retry_s
        self._retry_s = min(2 * self._retry_s, LAST_RETRY_S)

    def notice(self) -> Notice:
        entries = sorted(self._entries.values(), key=lambda e: (e.worst["simulated"], -_rank(e.worst)))
        first = entries[0].worst
        title = f"{self._site}: {first['priority']} priority, {first['label'].replace('_', ' ')}"
        title = f"{'SIMULATED ' * first['simulated']}{title} on {first['source']}"
        if len(entries) > 1:
            title += f", and {len(entries) - 1} more"
        body = "\n\n".join(map(_paragraph, entries))
        title, body = (_MENTION.sub("@\N{ZERO WIDTH SPACE}", text) for text in (title, body))
        return Notice(" ".join(title.split()), body, first["priority"])

    def _allowance(self) -> _Allowance:
        urgent = any(entry.worst["priority"] == "high" for entry in self._entries.values())
        return self._urgent if urgent else self._ordinary


def _paragraph(entry: _Entry) -> str:
    event, latest = entry.worst, entry.latest
    lines = [
        f"{'SIMULATED ' * event['simulated']}Alarm {event['id']} on {event['source']}: "
        f"{event['event']} at {_stamp(event)}, {event['priority']} priority.",
        event["reason"],
    ]
    if entry.calls > 1:
        lines.append(f"It has called {entry.calls} times since the last message.")
    if latest is not event:
        by = f" by {latest['by']}" if latest["by"] else ""
        lines.append(f"Since then: {latest['event']}{by} at {_stamp(latest)}.")
    if latest["state"] in UNANSWERED:
        lines.append(f"To acknowledge: pdwatch ack {latest['id']}")
    return "\n".join(lines)


def _stamp(event: Message) -> str:
    return f"{event['time'][:19].replace('T', ' ')} UTC"
