"""Lines of text over a serial port or a socket. Every failure is a `SourceError` that names its cause."""

import errno
import os
import re
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import serial

from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.receiver.settings import ReceiverSettings

_POLL_S = 0.05
_MAX_LINE_BYTES = 512
_LINE = re.compile(rb"[\r\n]*([^\r\n]+)[\r\n]")
_ADVICE = {
    errno.EAGAIN: "another program has it open, such as the pdwatch service",
    errno.EACCES: "permission denied; add this user to the group dialout",
    errno.ENOENT: "no such port; is it plugged in?",
}


class Line:
    def __init__(self, settings: ReceiverSettings) -> None:
        self._settings = settings
        self._port: serial.Serial | None = None
        self._received = b""
        self._command = ""

    def error(self, cause: str) -> SourceError:
        return SourceError(f"receiver on {self._settings.port}: {cause}")

    def garbled(self, reply: object) -> SourceError:
        advice = "" if self._settings.on_network else "; check baud, framing and protocol"
        return self.error(f"garbled reply to {self._command}: {reply!r:.60}{advice}")

    def open(self) -> None:
        settings = self._settings
        # A pty has no framing, and glibc calls it an error to ask for one.
        is_pty = Path(settings.port).resolve().is_relative_to("/dev/pts")
        bits, parity, stop_bits = "8N1" if is_pty else tuple(settings.framing.upper())
        self._received = b""
        try:
            self._port = serial.serial_for_url(
                f"socket://{settings.port}" if settings.on_network else settings.port,
                baudrate=settings.baud,
                bytesize=int(bits),
                parity=parity,
                stopbits=int(stop_bits),
                rtscts=settings.handshake,
                timeout=_POLL_S,
                write_timeout=settings.timeout_s,
                exclusive=True,
            )
        except (OSError, ValueError, termios.error) as error:
            advice = _ADVICE.get(getattr(error, "errno", None) or 0, error.__context__ or error)
            raise self.error(f"cannot be opened: {advice}") from error

    def close(self) -> None:
        port, self._port = self._port, None
        if port is not None:
            # Closing waits half a minute for output that a missing handshake holds back.
            with suppress(OSError, termios.error):
                if os.isatty(port.fileno()):
                    port.reset_output_buffer()
            with suppress(OSError, termios.error):
                port.close()

    def send(self, command: str, ending: str) -> None:
        """Anything that is still unread would be taken for this command's reply, and so is an error."""
        with self._connected() as port:
            if port.in_waiting:
                self._received += port.read(port.in_waiting)
            if stray := self._received.strip(b"\r\n"):
                raise self.error(f"a late or unasked reply came after {self._command}: {stray!r:.60}")
            self._command, self._received = command.strip(), b""
            port.write((command + ending).encode("ascii"))

    def receive(self) -> str:
        """The next line that is not empty, whether it ends with CR, LF or both."""
        end_s = time.monotonic() + self._settings.timeout_s
        with self._connected() as port:
            while not (found := _LINE.match(self._received)):
                # Bytes that are waiting were not late: this process was.
                overdue = time.monotonic() > end_s and not port.in_waiting
                if len(self._received) > _MAX_LINE_BYTES or (overdue and self._received.strip()):
                    raise self.garbled(self._received)
                if overdue:
                    raise self.error(f"no reply to {self._command} within {self._settings.timeout_s:g} s")
                self._received += port.read(port.in_waiting or 1)
        self._received = self._received[found.end() :]
        reply = found[1].decode("ascii", "replace").strip()
        if not (reply.isascii() and reply.isprintable()):
            raise self.garbled(found[1])
        return reply

    def drain(self) -> None:
        """Throw away replies that were meant for an earlier connection, until the line is quiet."""
        end_s = time.monotonic() + self._settings.timeout_s + _POLL_S
        self._received = b""
        with self._connected() as port:
            while stray := port.read(_MAX_LINE_BYTES):
                if time.monotonic() > end_s:
                    raise self.error(f"it sends without being asked: {stray!r:.60}")

    @contextmanager
    def _connected(self) -> Iterator[serial.Serial]:
        if self._port is None:
            raise self.error("it is not open")
        try:
            yield self._port
        except serial.SerialTimeoutException as error:
            raise self.error("it takes no commands; check the cable, or set handshake = false") from error
        # An unplugged port can raise termios.error, which is no OSError.
        except (OSError, termios.error) as error:
            raise self.error("unplugged, or the connection was closed") from error
