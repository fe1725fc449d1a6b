"""Keeps one child process running: kills it when it hangs, and starts it again for ever."""

import logging
import os
import pickle
import socket
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

from pdwatch.errors import PdwatchError
from pdwatch.service.child import Send

log = logging.getLogger(__name__)

FIRST_RETRY_S, LAST_RETRY_S = 0.25, 10.0
_STEADY_S = 30.0
_GRACE_S = 1.5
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
    """Runs `work(argument, send)` in a child. Subclasses take what it sends, on this thread."""

    def __init__(
        self,
        name: str,
        work: Callable[[Any, Send], None],
        argument: Any,
        *,
        start_deadline_s: float,
        deadline_s: float,
        quiet: bool,
    ) -> None:
        """A `quiet` child's own output is dropped: ALSA prints pages at every start."""
        super().__init__(name=name, daemon=True)
        self.log = QuietLog(name)
        self._job = pickle.dumps((work, argument))
        self._start_deadline_s, self._deadline_s = start_deadline_s, deadline_s
        self._output = subprocess.DEVNULL if quiet else sys.stderr.fileno()
        self._stopping = threading.Event()
        self._process: subprocess.Popen[bytes] | None = None
        self._failure_logged = False

    def take(self, kind: str, value: Any) -> None:
        """A message from the child. An exception restarts the child."""

    def failed(self, cause: str) -> None:
        """The child is about to be started again."""

    def run(self) -> None:
        retry_s = FIRST_RETRY_S
        while not self._stopping.is_set():
            started_s = time.monotonic()
            cause = self._run_child()
            if cause is not None and not self._stopping.is_set():
                self._failure_logged |= self.log.warn(f"{cause}; trying again")
                self.failed(cause.strip().splitlines()[-1])
            self._end_child()
            if cause is None:
                return
            retry_s = (
                FIRST_RETRY_S if time.monotonic() - started_s > _STEADY_S else min(2 * retry_s, LAST_RETRY_S)
            )
            self._stopping.wait(retry_s)

    def _run_child(self) -> str | None:
        """Why it failed, or None if its work is done."""
        deadline_s = self._start_deadline_s
        try:
            link, childs_end = socket.socketpair()
            with link, link.makefile("rb") as messages:
                with childs_end:
                    self._process = self._spawn(childs_end.fileno())
                link.settimeout(deadline_s)
                link.sendall(self._job)
                running = False
                while not self._stopping.is_set():
                    kind, value = pickle.load(messages)
                    if kind == "failed":
                        return str(value)
                    self.take(kind, value)
                    if kind == "ended":
                        break
                    if not running and kind in ("reading", "alive"):
                        running, deadline_s = True, self._deadline_s
                        link.settimeout(deadline_s)
                        if self._failure_logged:
                            self._failure_logged = False
                            log.info("%s: running again", self.name)
        except TimeoutError:
            return f"its process gave no sign of life for {deadline_s:g} s"
        except (EOFError, ConnectionError, pickle.UnpicklingError):
            return "its process died"
        except PdwatchError as error:
            return str(error)
        except Exception:
            return traceback.format_exc()
        return None

    def _spawn(self, descriptor: int) -> "subprocess.Popen[bytes]":
        # A session of its own keeps a terminal's Ctrl-C from the child: the service ends it in good order.
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "pdwatch.service.child", str(descriptor), str(os.getpid())],
            pass_fds=[descriptor],
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=self._output,
            start_new_session=True,
        )

    def _end_child(self) -> None:
        if process := self._process:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_GRACE_S)
            process.kill()
            process.wait()

    @staticmethod
    def stop_all(supervisors: Collection["Supervisor"]) -> None:
        """Together, so that the time does not grow with their number."""
        for end, wait_s in (subprocess.Popen.terminate, _GRACE_S), (subprocess.Popen.kill, 0.5):
            for supervisor in supervisors:
                supervisor._stopping.set()
                if supervisor._process:
                    end(supervisor._process)
            end_s = time.monotonic() + wait_s
            for supervisor in filter(Supervisor.is_alive, supervisors):
                supervisor.join(max(0.0, end_s - time.monotonic()))
