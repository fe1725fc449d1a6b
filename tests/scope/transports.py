"""The simulated instrument behind VXI-11 and behind a raw socket, for one client."""

import contextlib
import socket
import struct
import threading
import time

CREATE_LINK, WRITE, READ = 10, 11, 12
MAX_RECEIVE_BYTES = 1024


@contextlib.contextmanager
def serving(talk):
    """Yields the port."""

    def run():
        with contextlib.suppress(OSError, struct.error):
            peer, _ = listener.accept()
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with peer, peer.makefile("rb") as stream:
                talk(stream, peer.sendall)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        yield listener.getsockname()[1]
    thread.join(30)
    assert not thread.is_alive(), "the client never closed its connection"


@contextlib.contextmanager
def vxi11(answer, spoil=lambda record: record):
    """`answer` gives a message's reply. `spoil` gives what is sent for a read, or None to hang up."""

    def talk(stream, send):
        unread = b""
        while True:
            call = stream.read(struct.unpack(">I", stream.read(4))[0] & 0x7FFFFFFF)
            call_id, procedure = struct.unpack_from(">I16xI", call)
            if procedure == CREATE_LINK:
                result = struct.pack(">4I", 0, 1, 0, MAX_RECEIVE_BYTES)
            elif procedure == WRITE:
                (size,) = struct.unpack_from(">I", call, 56)
                unread = answer(call[60 : 60 + size]) or b""
                result = struct.pack(">2I", 0, size)
            elif procedure == READ:
                size, flags, terminator = struct.unpack_from(">I8x2I", call, 44)
                if flags & 128 and terminator in unread[:size]:
                    size = unread.index(terminator) + 1
                data, unread = unread[:size], unread[size:]
                reason = (len(data) == size) | 4 * (not unread) | 2 * bool(flags & 128)
                result = (
                    struct.pack(">3I", 0 if data else 15, reason, len(data)) + data + bytes(-len(data) % 4)
                )
            else:
                result = bytes(4)
            reply = struct.pack(">6I", call_id, 1, 0, 0, 0, 0) + result
            record = struct.pack(">I", len(reply) | 1 << 31) + reply
            if procedure == READ and (record := spoil(record)) is None:
                return
            send(record)

    with serving(talk) as port:
        yield f"TCPIP::127.0.0.1,{port}::inst0::INSTR"


@contextlib.contextmanager
def raw_socket(answer):
    def talk(stream, send):
        for line in stream:
            send(answer(line) or b"")

    with serving(talk) as port:
        yield f"TCPIP::127.0.0.1::{port}::SOCKET"


def answering(instrument):
    return lambda message: instrument.execute(message, time.sleep)
