"""Messages to and from the scope through pyvisa, each with a deadline and a size limit.

After any failure the stream may be out of step, so the link refuses further use: open a new one.
It never clears the device (pyvicp may sleep 100 s for that) and never lists resources (a broadcast).
"""

import contextlib
import logging
import re
import socket
import time
import warnings
from collections.abc import Iterator
from typing import Any

import pyvisa
from pyvisa.constants import StatusCode

from pdwatch_drivers.errors import SourceError

MAX_TEXT_BYTES = 4096
SLOWEST_BYTES_PER_S = 250_000
"""A waveform's deadline grows with its length, at a fifth of 10 Mbit/s Ethernet."""

_HEAD_BYTES = 256
"""Less than any waveform, and more than a refusal in words."""
_CHUNK_BYTES = 32768
"""Small, as pyvisa-py shortens its VXI-11 timeout too fast within one long read."""
_BLOCK = re.compile(rb"#(?:0|9(\d{9}))")

# Both log a traceback for failures that we report ourselves.
for _name in ("pyvicp", "pyvisa"):
    logging.getLogger(_name).addHandler(logging.NullHandler())
    logging.getLogger(_name).propagate = False


class NoAnswer(SourceError):
    """The scope was reached, and then fell silent or hung up."""


class _GuardedSocket(socket.socket):
    """Stands in for the socket inside pyvicp or pyvisa-py.

    Their loops spin on a closed connection, and time each call rather than the reply. What is raised here
    is no `OSError`, on which pyvicp would connect again by itself, to a scope that may have lost its setup.
    """

    deadline_s = 0.0
    silence_s = 0.0

    def recv(self, count: int, flags: int = 0, /) -> bytes:
        buffer = bytearray(min(count, _CHUNK_BYTES))
        return bytes(buffer[: self.recv_into(buffer, len(buffer), flags)])

    def recv_into(self, buffer: Any, nbytes: int = 0, flags: int = 0) -> int:
        left_s = self.deadline_s - time.monotonic()
        if left_s <= 0:
            raise NoAnswer("the scope did not finish its answer in time")
        self.settimeout(min(left_s, self.silence_s))
        try:
            received = super().recv_into(buffer, nbytes, flags)
        except TimeoutError:
            raise NoAnswer("the scope did not answer in time") from None
        except OSError as error:
            raise NoAnswer(f"the connection was lost ({error.strerror})") from None
        if not received:
            raise NoAnswer("the scope closed the connection")
        return received


class Link:
    def __init__(self, resource: str, timeout_s: float) -> None:
        self.timeout_s = timeout_s
        self._failed = False
        self._deadline_s = 0.0
        try:
            with warnings.catch_warnings(action="ignore"):
                manager: Any = pyvisa.ResourceManager("@py")
            self._resource = manager.open_resource(resource, open_timeout=round(1000 * timeout_s))
        except Exception as error:  # pyvisa-py raises bare Exception too
            raise SourceError(_why_not_opened(error)) from None
        self._library = self._resource.visalib
        self._session = self._resource.session
        self._socket = _guard(self._library.sessions[self._session])
        # Raw sockets and serial lines have no end-of-message mark. On the others, a terminator would cut
        # binary data at its first line feed.
        self._marks_end = not resource.upper().startswith("ASRL") and not resource.upper().endswith("SOCKET")
        if not self._marks_end:
            self._resource.read_termination = "\n"

    def query(self, message: str, wait_s: float = 0.0) -> str:
        """`wait_s` is how long the message itself tells the scope to wait."""
        with self._exchange(message, self.timeout_s + wait_s):
            reply, ended = self._read(MAX_TEXT_BYTES)
            if not ended:
                raise SourceError(f"the answer to {message} is over {MAX_TEXT_BYTES} bytes long")
            return _text(reply)

    def query_block(self, message: str, max_bytes: int) -> bytes:
        """A whole reply that holds one binary block."""
        with self._exchange(message, self.timeout_s):
            head, ended = self._read(_HEAD_BYTES)
            block = _BLOCK.search(head, 0, 64)
            if block is None:
                raise SourceError(f"the answer to {message} is no waveform: {_text(head)[:60]!r}")
            declared = max_bytes if block[1] is None else int(block[1])
            if declared > max_bytes:
                raise SourceError(
                    f"the scope declares {declared:,} bytes, where at most {max_bytes:,} are due"
                )
            self._allow(self.timeout_s + declared / SLOWEST_BYTES_PER_S)
            parts, left = [head], block.end() + declared + 1 - len(head)
            while left > 0 and not (ended and self._marks_end):
                # The last read asks for too much: one that is filled exactly hides the message's end.
                part, ended = self._read(_CHUNK_BYTES if left > 2 * _CHUNK_BYTES else left + 64)
                parts.append(part)
                left -= len(part)
            if not ended or (left > 1 and block[1] is not None):
                found = "truncated" if ended else "longer than it declares"
                raise SourceError(f"the scope's waveform is {found} ({declared:,} bytes)")
            return b"".join(parts)

    def close(self) -> None:
        if self._failed and self._socket is not None:
            # VXI-11 would wait 5 s for a frozen scope to confirm the end of its link.
            with contextlib.suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)
        self._allow(self.timeout_s)
        with contextlib.suppress(Exception):
            self._resource.close()
        if self._socket is not None:
            self._socket.close()
        self._library.sessions.pop(self._session, None)

    @contextlib.contextmanager
    def _exchange(self, message: str, timeout_s: float) -> Iterator[None]:
        if self._failed:
            raise SourceError("the link has failed, and must be opened again")
        self._failed = True
        try:
            self._resource.timeout = round(1000 * timeout_s)
            if self._socket is not None:
                self._socket.silence_s = timeout_s
            self._allow(timeout_s)
            self._resource.write_raw(message.encode() + b"\n")
            yield
        except SourceError:
            raise
        except (pyvisa.VisaIOError, OSError) as error:
            late = getattr(error, "error_code", None) == StatusCode.error_timeout
            reason = "the scope did not answer in time" if late else f"the connection was lost ({error})"
            raise NoAnswer(reason) from None
        except Exception as error:  # each transport has its own errors, with no common base
            raise SourceError(f"the scope's answer breaks the protocol ({error})") from None
        self._failed = False

    def _allow(self, span_s: float) -> None:
        self._deadline_s = time.monotonic() + span_s
        if self._socket is not None:
            self._socket.deadline_s = self._deadline_s

    def _read(self, count: int) -> tuple[bytes, bool]:
        """Up to `count` bytes, and whether they end a message."""
        while time.monotonic() < self._deadline_s:
            with self._resource.ignore_warning(StatusCode.success_max_count_read):
                data, status = self._library.read(self._session, count)
            if data:
                return bytes(data), status != StatusCode.success_max_count_read
        raise NoAnswer("the scope did not finish its answer in time")


def _guard(session: Any) -> _GuardedSocket | None:
    """Swap the socket of a pyvisa-py session: VICP, VXI-11 or raw. USB and GPIB have none."""
    interface = session.interface
    for owner, name in ((interface, "_socket"), (interface, "sock"), (session, "interface")):
        if isinstance(plain := getattr(owner, name, None), socket.socket):
            guarded = _GuardedSocket(fileno=plain.detach())
            setattr(owner, name, guarded)
            if name == "_socket":
                _restrain(interface, guarded)
            return guarded
    return None


def _restrain(client: Any, guarded: _GuardedSocket) -> None:
    """pyvicp sets aside as much memory as a block that it skips declares, and reconnects on a bad header."""
    receive = client._receive_exact

    def receive_little(size: int) -> Any:
        # Only headers and service requests are skipped rightly, as we read every reply.
        if size > 16:
            raise SourceError("the scope's answers are out of step with our questions")
        return receive(size)

    client._receive_exact = receive_little
    client._connect_to_device = lambda: guarded


def _text(reply: bytes) -> str:
    text = reply.decode("latin-1").strip()
    if found := re.search(r"CURRENT REMOTE CONTROL INTERFACE IS (\w+)", text, re.I):
        raise SourceError(
            f"the scope's remote control is set to {found[1]}, not to this interface. Change it under "
            "Utilities > Utilities Setup > Remote, or use VICP::<host>::INSTR for TCPIP"
        )
    return text


def _why_not_opened(error: BaseException) -> str:
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, OSError):
        cause = cause.__cause__ or cause.__context__
    if cause is None:
        return f"cannot be opened: {' '.join(str(error).split())}"
    return (
        f"cannot connect ({cause.strerror or cause}). Check the address and the cable, that the scope's "
        "remote control is set to this interface, and that no other program holds its one connection"
    )
