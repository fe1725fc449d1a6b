"""The journal as the service uses it: what a failed disk refuses is kept in memory, and tried again."""

import logging
import os
import sqlite3
import time
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from pdwatch.messages import Cursor, Message, cursor
from pdwatch.store.journal import Journal
from pdwatch.store.trend import Series, Trend

log = logging.getLogger(__name__)

Minute = tuple[Series, int, Trend | None]
_MAX_WAITING = 10_000


class Ledger:
    def __init__(self, state_dir: Path) -> None:
        self.fault: str | None = None
        self.standing: list[Message] = []
        self.remembered: list[Series] = []
        self._state_dir = state_dir
        self._journal: Journal | None = None
        self._events: deque[Message] = deque(maxlen=_MAX_WAITING)
        self._minutes: deque[Minute] = deque(maxlen=_MAX_WAITING)
        self._writable = False
        # Without the journal's own last number, the time gives one that no earlier alarm can have had.
        last_epoch, self.last_seq = 0, int(time.time())
        try:
            journal = self._open()
            self.standing, self.remembered = journal.standing(), journal.series()
            last_epoch, self.last_seq = journal.head()
        except sqlite3.Error as error:
            self._fail(error)
            with suppress(sqlite3.Error):
                self._journal = journal = self._journal or Journal(state_dir, salvage=True)
                self.standing, self.remembered = journal.standing(), journal.series()
        self.epoch = max(last_epoch + 1, time.time_ns() // 1_000_000)
        """Differs from run to run, even if the run before stored nothing."""

    def record(self, event: Message, series: Iterable[Series]) -> Message:
        """The event, saying whether it is `stored`. `series` is what must be known again after a restart."""
        self._events.append(event)
        self.record_minutes((each, 0, None) for each in series)
        return {**event, "stored": not self._events}

    def record_minutes(self, minutes: Iterable[Minute]) -> None:
        self._minutes.extend(minutes)
        self.flush()

    def flush(self) -> None:
        if not (self._events or self._minutes or self.fault):
            return
        try:
            journal = self._open()
            # Apart, so that damage among the trends costs no alarm.
            journal.write_events([{**event, "stored": True} for event in self._events])
            self._events.clear()
            journal.write_minutes(self._minutes)
            self._minutes.clear()
        except sqlite3.Error as error:
            self._fail(error)
            return
        if self.fault:
            log.info("the journal is written again, with all that waited")
        self.fault = None

    def _open(self) -> Journal:
        """A journal that has been moved away is replaced by a new one."""
        if self._journal is None or not self._writable or not os.path.lexists(self._journal.path):
            if self._journal and self._writable:
                # First, as closing removes the write-ahead log by name.
                self._journal.close()
                self._journal = None
            journal = Journal(self._state_dir)
            if self._journal:
                self._journal.close()
            self._journal, self._writable = journal, True
        return self._journal

    def events_after(self, after: Cursor, limit: int, ids: Sequence[int] | None = None) -> list[Message]:
        try:
            events = self._journal.events_after(after, limit, ids) if self._journal else []
        except sqlite3.Error as error:
            self._fail(error)
            events = []
        after = cursor(events[-1]) if events else after
        waiting = (
            event for event in self._events if cursor(event) > after and (ids is None or event["id"] in ids)
        )
        return [*events, *({**event, "stored": False} for event in waiting)][:limit]

    def drop_oldest_detail(self, before_s: float) -> bool:
        try:
            return self._journal is not None and self._journal.drop_oldest_detail(before_s)
        except sqlite3.Error as error:
            self._fail(error)
            return False

    def close(self) -> None:
        self.flush()
        if self._journal:
            self._journal.close()

    def _fail(self, error: sqlite3.Error) -> None:
        if self.fault is None:
            log.error(
                "the journal in %s cannot be used: %s; alarms are still published", self._state_dir, error
            )
        self.fault = str(error)
