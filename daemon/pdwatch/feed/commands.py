"""Commands that change state. Their socket is in the state folder, so its permissions guard them."""

import os
import pwd
import socket
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import orjson

from pdwatch.errors import UsageError
from pdwatch.feed.client import FeedError
from pdwatch.feed.server import MAX_REQUEST_BYTES, answer_request
from pdwatch.messages import Message, encode

SOCKET_NAME = "commands.sock"
MAX_SUSPENSION_S = 30 * 86_400
"""The longest shelving or maintenance."""
_TIMEOUT_S = 5.0
_CREDENTIALS = struct.Struct("iII")  # process, user, group


@contextmanager
def _short_path(state_dir: Path) -> Iterator[str]:
    # A socket's path may have 107 bytes, and a state folder's can be longer.
    folder = os.open(state_dir, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{folder}/{SOCKET_NAME}"
    finally:
        os.close(folder)


def send_command(state_dir: Path, command: str, *, timeout_s: float = _TIMEOUT_S, **fields: Any) -> Message:
    """The reply comes once the change is in the journal, or has failed to get there."""
    try:
        order = encode({"command": command, **fields})
    except orjson.JSONEncodeError as error:
        raise UsageError(f"that cannot be sent: {error}") from error
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link:
        link.bind("")  # the kernel picks an address for the reply
        link.settimeout(timeout_s)
        try:
            with _short_path(state_dir) as path:
                link.connect(path)
            link.send(order)
            reply: Message = orjson.loads(link.recv(MAX_REQUEST_BYTES))
        except PermissionError as error:
            raise FeedError(f"only users who can read {state_dir} may do that") from error
        except TimeoutError as error:
            raise FeedError("the service did not answer; see `pdwatch alarms` before trying again") from error
        except (FileNotFoundError, ConnectionRefusedError) as error:
            raise FeedError(f"no service is running on {state_dir}; --config names another") from error
    if "error" in reply:
        raise FeedError(reply["error"])
    return reply


def is_served(state_dir: Path) -> bool:
    """Whether a service is running on this folder, as far as this user can see."""
    with (
        suppress(OSError),
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link,
        _short_path(state_dir) as path,
    ):
        link.connect(path)
        return True
    return False


class CommandServer:
    def __init__(self, state_dir: Path) -> None:
        """The caller holds the state folder's lock, so a socket found there is a dead service's."""
        self._path = state_dir / SOCKET_NAME
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.setblocking(False)
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
        # The new file takes the socket's own mode, so it is never open to others.
        os.fchmod(self.socket.fileno(), 0o600)

    def listen(self) -> None:
        """Raises `OSError` while the disk refuses the socket's file, and may then be called again."""
        if self.socket.getsockname():
            return
        self._path.unlink(missing_ok=True)
        with _short_path(self._path.parent) as path:
            self.socket.bind(path)
        self._path.chmod(0o660 if self._path.parent.stat().st_mode & 0o040 else 0o600)

    def answer(self, handle: Callable[[Message, str], Message]) -> None:
        """Take one waiting command. `handle` also gets the name of the user, as the kernel vouches for it."""
        data, control, _, sender = self.socket.recvmsg(
            MAX_REQUEST_BYTES, socket.CMSG_SPACE(_CREDENTIALS.size)
        )
        user_id = _CREDENTIALS.unpack(control[0][2])[1]
        try:
            user = pwd.getpwuid(user_id).pw_name
        except KeyError:
            user = f"uid {user_id}"
        reply = answer_request(data, lambda request: handle(request, user))
        if sender:
            with suppress(OSError):  # the sender has gone, or is not reading
                self.socket.sendto(reply, sender)

    def close(self) -> None:
        self.socket.close()
        with suppress(OSError):
            self._path.unlink()
