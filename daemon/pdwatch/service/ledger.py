"""The journal as the service uses it: what a failed disk refuses is kept in memory, and tried again."""

import logging
import os
import time
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from pdwatch.messages import Cursor, Message, cursor
from pdwatch.store.journal import JOURNAL_ERRORS, Journal
from pdwatch.store.trend import Series, Trend

log = logging.getLogger(__name__)

Minute = tuple[Series, int, Trend | None]
_MAX_WAITING_EVENTS = 10_000
# Each has a phase pattern of 37 kB.
_MAX_WAITING_MINUTES = 3000
# A full disk refuses a transaction only at its end, and every source waits meanwhile.
_BATCH = 50


class Ledger:
    def __init__(self, state_dir: Path) -> None:
        self.fault: str | None = None
        self.remembered: list[Series] = []
        self._state_dir = state_dir
        self._journal: Journal | None = None
        self._standing: dict[int, Message] = {}
        self._events: deque[Message] = deque(maxlen=_MAX_WAITING_EVENTS)
        self._minutes: deque[Minute] = deque(maxlen=_MAX_WAITING_MINUTES)
        self._writable = False
        # Without the journal's own last number, the time gives one that no earlier alarm can have had.
        last_epoch, self.last_seq = 0, int(time.time())
        try:
            journal = self._open()
            self._recall(journal)
            last_epoch, self.last_seq = journal.head()
        except JOURNAL_ERRORS as error:
            self._fail(error)
            with suppress(*JOURNAL_ERRORS):
                self._journal = self._journal or Journal(state_dir, salvage=True)
                self._recall(self._journal)
        self.epoch = max(last_epoch + 1, time.time_ns() // 1_000_000)
        """Differs from run to run, even if the run before stored nothing."""

    @property
    def standing(self) -> list[Message]:
        """The last event of each standing alarm."""
        return list(self._standing.values())

    def record(self, event: Message, series: Iterable[Series]) -> Message:
        """The event, saying whether it is `stored`. `series` is what must be known again after a restart."""
        event = self._standing[event["id"]] = {**event, "stored": False}
        if event["state"] == "normal":
            del self._standing[event["id"]]
        self._events.append(event)
        self.record_minutes((each, 0, None) for each in series)
        return dict(event)

    def record_minutes(self, minutes: Iterable[Minute]) -> None:
        self._minutes.extend(minutes)
        self.flush()

    def flush(self) -> None:
        """Write every waiting event, and a batch of the waiting minutes."""
        try:
            journal = self._open()
            # Apart, so that damage among the trends costs no alarm.
            while events := list(islice(self._events, _BATCH)):
                journal.write_events({**event, "stored": True} for event in events)
                for _ in events:
                    self._events.popleft()["stored"] = True
            if minutes := list(islice(self._minutes, _BATCH)):
                journal.write_minutes(minutes)
                for _ in minutes:
                    self._minutes.popleft()
        except JOURNAL_ERRORS as error:
            self._fail(error)
            return
        if self.fault:
            log.info("the journal is written again")
        self.fault = None

    def events_after(self, after: Cursor, limit: int, ids: Sequence[int] | None = None) -> list[Message]:
        try:
            events = self._journal.events_after(after, limit, ids) if self._journal else []
        except JOURNAL_ERRORS as error:
            self._fail(error)
            events = []
        after = cursor(events[-1]) if events else after
        waiting = (
            event for event in self._events if cursor(event) > after and (ids is None or event["id"] in ids)
        )
        return [*events, *waiting][:limit]

    def drop_oldest_detail(self, before_s: float) -> bool:
        try:
            return self._journal is not None and self._journal.drop_oldest_detail(before_s)
        except JOURNAL_ERRORS as error:
            self._fail(error)
            return False

    def close(self) -> None:
        self.flush()
        while self._minutes and not self.fault:
            self.flush()
        if self._journal:
            self._journal.close()

    def _recall(self, journal: Journal) -> None:
        self._standing = {event["id"]: event for event in journal.standing()}
        self.remembered = journal.series()

    def _open(self) -> Journal:
        """A journal that has been moved away is replaced by a new one, with the alarms that stand."""
        if self._journal and self._writable:
            if os.path.lexists(self._journal.path):
                return self._journal
            # First, as closing removes the write-ahead log by name.
            self._journal.close()
            self._journal, self._writable = None, False
        journal = Journal(self._state_dir)
        if self._journal:
            self._journal.close()
        self._journal = journal
        if self._standing and journal.head() == (0, 0):
            journal.write_events(event for event in self.standing if event["stored"])
        self._writable = True
        return journal

    def _fail(self, error: Exception) -> None:
        if self.fault is None:
            log.error(
                "the journal in %s cannot be used: %s; alarms are still published", self._state_dir, error
            )
        self.fault = str(error)
