"""Tells systemd that the service is ready, alive or stopping."""

import os
import socket
from contextlib import suppress


class Notifier:
    """Does nothing outside a `Type=notify` unit."""

    def __init__(self) -> None:
        # Taken out of the environment, so that no child can answer the watchdog.
        address = os.environ.pop("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address

    def send(self, *assignments: str) -> None:
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link:
                link.sendto("\n".join(assignments).encode(), socket.MSG_DONTWAIT, self._address)
