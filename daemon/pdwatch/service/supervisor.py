"""Keeps one child process running: starts it again, with back-off, for ever."""

import logging
import subprocess
import threading
import time
import traceback
from collections.abc import Collection
from contextlib import closing
from typing import Any

from pdwatch.errors import PdwatchError
from pdwatch.service.process import GRACE_S, ChildProcess

log = logging.getLogger(__name__)

FIRST_RETRY_S, LAST_RETRY_S = 0.25, 10.0
_STEADY_S = 30.0
_LOG_AGAIN_S = 3600.0
_MAX_CAUSES_LOGGED = 10


class QuietLog:
    """Says each thing once an hour, and only so many things."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._said_s: dict[str, float] = {}

    def warn(self, text: str) -> bool:
        now_s = time.monotonic()
        self._said_s = {said: at_s for said, at_s in self._said_s.items() if now_s - at_s < _LOG_AGAIN_S}
        if text in self._said_s or len(self._said_s) >= _MAX_CAUSES_LOGGED:
            return False
        self._said_s[text] = now_s
        log.warning("%s: %s", self._name, text)
        return True


class Supervisor(threading.Thread):
    """Subclasses take what the child sends, on this thread."""

    def __init__(self, name: str, child: ChildProcess) -> None:
        super().__init__(name=name, daemon=True)
        self.log = QuietLog(name)
        self._child = child
        self._stopping = threading.Event()
        self._failure_logged = False

    def take(self, kind: str, value: Any) -> None:
        """A message from the child. An exception restarts the child."""

    def failed(self, cause: str) -> None:
        """The child is about to be started again."""

    def run(self) -> None:
        retry_s = FIRST_RETRY_S
        while not self._stopping.is_set():
            started_s = time.monotonic()
            try:
                self._follow()
                return
            except Exception as error:
                if not self._stopping.is_set():
                    expected = isinstance(error, PdwatchError | OSError)
                    cause = str(error).strip() if expected else traceback.format_exc().strip()
                    self._failure_logged |= self.log.warn(f"{cause}; trying again")
                    # A file's name may hold bytes that are not UTF-8, which no message can carry.
                    self.failed(cause.rpartition("\n")[2].encode(errors="replace").decode())
            finally:
                self._child.end()
            steady = time.monotonic() - started_s > _STEADY_S
            retry_s = FIRST_RETRY_S if steady else min(2 * retry_s, LAST_RETRY_S)
            self._stopping.wait(retry_s)

    def _follow(self) -> None:
        with closing(self._child.messages()) as messages:
            for kind, value in messages:
                if self._stopping.is_set():
                    return
                self.take(kind, value)
                if self._failure_logged and kind in ("reading", "alive"):
                    self._failure_logged = False
                    log.info("%s: running again", self.name)

    @staticmethod
    def stop_all(supervisors: Collection["Supervisor"]) -> None:
        """Together, so that the time does not grow with their number."""
        for end, wait_s in (subprocess.Popen.terminate, GRACE_S), (subprocess.Popen.kill, 0.5):
            for supervisor in supervisors:
                supervisor._stopping.set()
                if supervisor._child.process:
                    end(supervisor._child.process)
            end_s = time.monotonic() + wait_s
            for supervisor in filter(Supervisor.is_alive, supervisors):
                supervisor.join(max(0.0, end_s - time.monotonic()))
