"""What runs in a child process: `python -m pdwatch.service.child SOCKET PARENT`."""

import ctypes
import logging
import os
import pickle
import pkgutil
import signal
import socket
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pdwatch.errors import PdwatchError
from pdwatch_drivers.errors import SourceError

Send = Callable[[str, Any], None]
LOG_FORMAT = "%(levelname)s %(message)s"
_PR_SET_PDEATHSIG = 1


def stream_readings(source: Any, send: Send) -> None:
    """A driver's whole life. `source` is a `Source`."""
    try:
        source.open()
        send("opened", getattr(source, "simulated", False))
        while True:
            reading = source.read()
            while getattr(source, "problems", None):
                send("problem", source.problems.pop(0))
            if reading is None:
                send("ended", None)
                return
            send("reading", (reading, time.monotonic()))
    except SourceError as error:
        # Before closing, which can hang on a frozen device.
        send("failed", str(error))
    finally:
        source.close()


def run_companion(job: tuple[str, Any], send: Send) -> None:
    """The dashboard or a bridge: `serve(config, alive)`, which calls `alive` every second or so."""
    target, config = job
    logging.basicConfig(format=LOG_FORMAT, level=logging.WARNING)
    logging.getLogger("pdwatch").setLevel(logging.INFO)
    pkgutil.resolve_name(target)(config, lambda: send("alive", None))


def main() -> None:
    descriptor, parent = map(int, sys.argv[1:])
    # The kernel ends this process with its parent, even if it is stopped or stuck in a driver.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        return
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    link = socket.socket(fileno=descriptor)

    def send(kind: str, value: Any) -> None:
        link.sendall(pickle.dumps((kind, value), pickle.HIGHEST_PROTOCOL))

    with suppress(BrokenPipeError):
        try:
            # Only the parent holds the other end, so pickle is safe here.
            work, argument = pickle.load(link.makefile("rb"))
            work(argument, send)
        except (PdwatchError, SourceError) as error:
            send("failed", str(error))
        except Exception:
            send("failed", traceback.format_exc())


if __name__ == "__main__":
    main()
