"""The parent's side of one child process, which is killed when it falls silent."""

import os
import pickle
import socket
import subprocess
import sys
from collections.abc import Callable, Generator
from contextlib import suppress
from typing import Any

from pdwatch.errors import PdwatchError
from pdwatch.service.child import Send

GRACE_S = 1.5
"""From SIGTERM to SIGKILL."""


class ChildError(PdwatchError):
    """The child reported a failure, died or hung."""


class ChildProcess:
    """Runs `work(argument, send)`. It dies with the thread that iterates `messages`."""

    def __init__(
        self,
        work: Callable[[Any, Send], None],
        argument: Any,
        *,
        start_deadline_s: float,
        deadline_s: float,
        quiet: bool,
    ) -> None:
        """A `quiet` child's own output is dropped: ALSA prints pages at every start."""
        self.process: subprocess.Popen[bytes] | None = None
        self._job = pickle.dumps((work, argument))
        self._start_deadline_s, self._deadline_s = start_deadline_s, deadline_s
        self._output = subprocess.DEVNULL if quiet else 2

    def messages(self) -> Generator[tuple[str, Any], None, None]:
        """Start it, and give what it sends up to `ended`. Call `end` afterwards."""
        link, childs_end = socket.socketpair()
        try:
            with link, link.makefile("rb") as stream:
                with childs_end:
                    self._spawn(childs_end.fileno())
                link.settimeout(self._start_deadline_s)
                link.sendall(self._job)
                kind = ""
                while kind != "ended":
                    kind, value = pickle.load(stream)
                    if kind == "failed":
                        raise ChildError(value)
                    if kind in ("reading", "alive") and link.gettimeout() != self._deadline_s:
                        link.settimeout(self._deadline_s)
                    yield kind, value
        except TimeoutError:
            raise ChildError(f"its process gave no sign of life for {link.gettimeout():g} s") from None
        except (EOFError, ConnectionError, pickle.UnpicklingError):
            raise ChildError("its process died") from None

    def end(self) -> None:
        if process := self.process:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(GRACE_S)
            process.kill()
            process.wait()

    def _spawn(self, descriptor: int) -> None:
        # A session of its own keeps a terminal's Ctrl-C from the child: the service ends it in good order.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "pdwatch.service.child", str(descriptor), str(os.getpid())],
            pass_fds=[descriptor],
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=self._output,
            start_new_session=True,
        )
