"""The simulated scope's VICP server, on loopback, with the faults of a network and of its firmware."""

import contextlib
import errno
import ipaddress
import math
import random
import select
import socket
import struct
import threading
import time
from typing import Self

from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.simulated.scope.faults import Fault, Quirks
from pdwatch_drivers.simulated.scope.feeds import Feed
from pdwatch_drivers.simulated.scope.instrument import Instrument

PORT = 1861
"""pyvisa-py can reach no other, so simulated scopes differ by their address."""
MAX_MESSAGE_BYTES = 65536

_HEADER = struct.Struct(">BBBxI")  # flags, version, sequence number, length
_DATA, _CLEAR, _POLL, _END = 0x80, 0x10, 0x04, 0x01
_TICK_S = 0.05
_LATE_S = 4.0


class _HangUp(Exception):
    """The connection is over."""


class SimulatedScope:
    """Serves from entering to leaving the context. Without `host`, it takes any free loopback address."""

    def __init__(self, feed: Feed, quirks: Quirks | None = None, host: str | None = None) -> None:
        self.quirks = quirks or Quirks()
        self.instrument = Instrument(feed, self.quirks)
        self.host = host
        self._stopping = threading.Event()
        self._slot = threading.Lock()
        self._threads: list[threading.Thread] = []

    @property
    def resource(self) -> str:
        return f"VICP::{self.host}::INSTR"

    def inject(self, fault: Fault) -> None:
        self.instrument.faults.add(fault)

    def mend(self) -> None:
        self.instrument.faults.clear()

    def __enter__(self) -> Self:
        self._listener = _listen(self.host)
        self.host = self._listener.getsockname()[0]
        self._acceptor = threading.Thread(target=self._accept, name="simulated scope", daemon=True)
        self._acceptor.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._acceptor.join()
        self._listener.close()
        for thread in self._threads:
            thread.join()

    def _accept(self) -> None:
        while not self._stopping.is_set():
            if select.select([self._listener], [], [], _TICK_S)[0]:
                with contextlib.suppress(OSError):
                    peer, _ = self._listener.accept()
                    thread = threading.Thread(target=self._admit, args=(peer,), daemon=True)
                    self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]
                    thread.start()

    def _admit(self, peer: socket.socket) -> None:
        with peer, contextlib.suppress(_HangUp, OSError):
            connection = _Connection(peer, self.instrument, self.quirks, self._stopping)
            faults = self.instrument.faults
            if Fault.REFUSE in faults:
                connection.reset()
            # A client that has just closed gets a moment to be seen as gone.
            if Fault.HOLD_SLOT in faults or not self._slot.acquire(timeout=1):
                if self.quirks.second_client == "refused" and Fault.HOLD_SLOT not in faults:
                    connection.reset()
                connection.sleep(math.inf)
            try:
                connection.serve()
            finally:
                self._slot.release()


def _listen(host: str | None) -> socket.socket:
    if host is not None:
        try:
            loopback = ipaddress.IPv4Address(host).is_loopback
        except ValueError:
            loopback = False
        if not loopback:
            raise SourceError(f"the simulated scope serves only loopback addresses (127.x.y.z), not {host}")
    draw = random.SystemRandom().randint
    drawn = [f"127.{draw(1, 254)}.{draw(0, 255)}.{draw(1, 254)}" for _ in range(4)]
    # Only Linux answers on all of 127.0.0.0/8.
    for candidate in [host] if host else [*drawn, "127.0.0.1"]:
        try:
            return socket.create_server((candidate, PORT))
        except OSError as error:
            reason = "it is in use" if error.errno == errno.EADDRINUSE else error.strerror
    raise SourceError(f"the simulated scope cannot listen on {candidate}:{PORT}: {reason}")


class _Connection:
    def __init__(
        self, peer: socket.socket, instrument: Instrument, quirks: Quirks, stopping: threading.Event
    ) -> None:
        self._peer, self._instrument, self._quirks, self._stopping = peer, instrument, quirks, stopping
        self._received = bytearray()
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        peer.settimeout(_TICK_S)

    def serve(self) -> None:
        message = b""
        while True:
            flags, version, number, size = _HEADER.unpack(self._take(_HEADER.size))
            if version != 1 or len(message) + size > MAX_MESSAGE_BYTES:
                self.reset()
            message = (b"" if flags & _CLEAR else message) + self._take(size)
            # Clients differ in how they count, so the number is echoed and never checked.
            number *= self._quirks.numbers_replies
            if flags & _POLL:
                self._send(self._frame(b"\0", number))
            elif flags & _END:
                reply = self._instrument.execute(message, self.sleep)
                message = b""
                if reply is not None:
                    self._reply(reply, number)

    def sleep(self, span_s: float) -> None:
        """Ends the connection as soon as the client has gone."""
        end_s = time.monotonic() + span_s
        while (left_s := end_s - time.monotonic()) > 0:
            self._receive(min(left_s, _TICK_S))

    def reset(self) -> None:
        self._peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        raise _HangUp

    def _receive(self, wait_s: float) -> None:
        if self._stopping.is_set() or len(self._received) > 2 * MAX_MESSAGE_BYTES:
            raise _HangUp
        if select.select([self._peer], [], [], wait_s)[0]:
            data = self._peer.recv(MAX_MESSAGE_BYTES)
            if not data:
                raise _HangUp
            self._received += data

    def _take(self, count: int) -> bytes:
        while len(self._received) < count:
            self._receive(_TICK_S)
        data = bytes(self._received[:count])
        del self._received[:count]
        return data

    def _send(self, data: bytes) -> None:
        view = memoryview(data)
        while view and not self._stopping.is_set():
            with contextlib.suppress(TimeoutError):
                view = view[self._peer.send(view) :]

    def _frame(self, reply: bytes, number: int) -> bytes:
        size, last = self._quirks.block_bytes, self._quirks.last_block
        body = reply[:-1] if last == "line feed" else reply
        blocks = [body[start : start + size] for start in range(0, len(body), size)]
        if last != "data":
            blocks.append(reply[len(body) :])
        return b"".join(
            _HEADER.pack(_DATA | _END * (count == len(blocks)), 1, number, len(block)) + block
            for count, block in enumerate(blocks, 1)
        )

    def _reply(self, reply: bytes, number: int) -> None:
        self._spoil_any_reply(number)
        strikes = self._instrument.strikes
        count_at = reply.find(b"#9", 0, 32) + 2
        if count_at >= 2:
            if strikes(Fault.TRUNCATED):
                reply = reply[: len(reply) // 2] + b"\n"
            elif strikes(Fault.ABSURD_LENGTH):
                reply = reply[:count_at] + b"999999999" + reply[count_at + 9 :]
        wire = self._frame(reply, number)
        if count_at >= 2:
            half = wire[: len(wire) // 2]
            if strikes(Fault.CLOSE_MIDWAY):
                self._send(half)
                raise _HangUp
            if strikes(Fault.STALL_MIDWAY):
                self._send(half)
                self.sleep(math.inf)
            if strikes(Fault.TRICKLE):
                for at in range(len(wire)):
                    self._send(wire[at : at + 1])
                    self.sleep(0.1)
                return
        self._send(wire)

    def _spoil_any_reply(self, number: int) -> None:
        strikes = self._instrument.strikes
        if strikes(Fault.CLOSE):
            raise _HangUp
        if strikes(Fault.POWER_CYCLE):
            self._instrument.power_on()
            self.reset()
        if strikes(Fault.RESET) or Fault.REFUSE in self._instrument.faults:
            self.reset()
        if strikes(Fault.FREEZE) or Fault.HOLD_SLOT in self._instrument.faults:
            self.sleep(math.inf)
        if strikes(Fault.LATE):
            self.sleep(_LATE_S)
        if strikes(Fault.BAD_HEADER):
            self._send(b"HTTP/1.1")
        if strikes(Fault.HUGE_BLOCK):
            # Under the number before, which makes pyvicp set room aside to dump it.
            self._send(_HEADER.pack(_DATA, 1, (number - 2) % 255 + 1, 2**32 - 1))
