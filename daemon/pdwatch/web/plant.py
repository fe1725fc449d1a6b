"""The plant as it is now, asked of the service only while a browser is looking."""

import asyncio
import time
from collections.abc import Sequence
from typing import Any

from pdwatch.alarms.board import MAINTENANCE
from pdwatch.alarms.states import PRIORITIES, SUPPRESSED
from pdwatch.config import Config
from pdwatch.feed import Client
from pdwatch.messages import Message
from pdwatch.web.signals import describe_live
from pdwatch.web.words import label_name

_FRESH_S = 0.4


class Plant:
    """Browsers share each answer, so that the service's load does not grow with their number."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._asked: dict[str | None, tuple[float, asyncio.Task[Message]]] = {}

    async def overview(self) -> Message:
        return await self._shared(None)

    async def live(self, source: str) -> Message:
        return await self._shared(source)

    def forget(self) -> None:
        """After a command, whose effect must show in the next answer."""
        self._asked.clear()

    async def _shared(self, source: str | None) -> Message:
        now_s = time.monotonic()
        self._asked = {
            key: (asked_s, task)
            for key, (asked_s, task) in self._asked.items()
            if now_s - asked_s < _FRESH_S or not task.done()
        }
        if source not in self._asked:
            self._asked[source] = now_s, asyncio.create_task(asyncio.to_thread(self._ask, source))
        return await asyncio.shield(self._asked[source][1])

    def _ask(self, source: str | None) -> Message:
        with Client.from_settings(self._config.feed) as client:
            if source is not None:
                return describe_live(client.request("live", source=source))
            snapshot = client.snapshot()
        alarms = sorted(snapshot["alarms"], key=urgency)
        sources = [{**health, "status": status(health, alarms)} for health in snapshot["health"]]
        return {"now_s": time.time(), "seq": snapshot["seq"], "alarms": alarms, "sources": sources}


def urgency(alarm: Message) -> tuple[Any, ...]:
    """A key that sorts what needs an answer first, then by priority, then the newest."""
    state = alarm["state"]
    return (
        state in SUPPRESSED,
        state != "unacknowledged",
        -PRIORITIES.index(alarm["priority"]),
        -alarm["id"],
    )


def status(health: Message, alarms: Sequence[Message]) -> Message:
    """The one thing to know about a source: a `tone`, its `text`, and whether it is `blind`."""
    own = [
        each
        for each in alarms
        if (each["source"], each["simulated"]) == (health["source"], health["simulated"])
    ]
    causes = set(health["causes"]) - {"simulated"}
    blind = health["state"] == "failure"
    # Blindness has a tone of its own, and its alarm matters here only once the source sees again.
    heeded = [each for each in own if each["state"] not in SUPPRESSED]
    calling = [each for each in heeded if not (blind and each["rule"] == "health")]
    active = [each for each in calling if each["active"] and each["rule"] != "health"]
    if any(each["rule"] == MAINTENANCE for each in own):
        tone, text = "aside", "Out of service"
    elif active:
        worst = max(active, key=lambda each: PRIORITIES.index(each["priority"]))
        tone, text = worst["priority"], f"{label_name(worst['label'])} alarm, {worst['priority']} priority"
    elif blind:
        tone, text = "blind", "Blind: starting" if "starting" in causes else "Blind"
    elif any(each["active"] and each["state"] == "shelved" for each in own):
        tone, text = "aside", "Alarm shelved"
    elif "busy" in causes:
        tone, text = "aside", "Busy, not listening"
    elif causes:
        tone, text = "degraded", "Degraded"
    elif calling:
        waits = any(each["state"] != "acknowledged" for each in calling)
        tone, text = "aside", "Recovered, unacknowledged" if waits else "Recovering"
    else:
        tone, text = "normal", "No alarm"
    return {"tone": tone, "text": text, "blind": blind}
