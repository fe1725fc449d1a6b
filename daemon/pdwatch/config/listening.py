"""Opening the port that a setting names, or saying why it cannot be opened."""

import os
import socket

from pdwatch.config.section import Address
from pdwatch.errors import PdwatchError

_PRIVILEGED = (
    "choose a port above 1023, or run `systemctl edit pdwatch` and set both AmbientCapabilities "
    "and CapabilityBoundingSet to CAP_NET_BIND_SERVICE"
)
_TAKEN = "`ss -ltnp sport = {}` shows what holds the port, and `ip addr` this PC's addresses"


def listen(address: Address, setting: str) -> socket.socket:
    try:
        return socket.create_server(
            address, family=socket.AF_INET6 if ":" in address.host else socket.AF_INET
        )
    except OSError as error:
        # `create_server` adds the address to the cause, and a failed look-up has a negative number.
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        remedy = _PRIVILEGED if isinstance(error, PermissionError) else _TAKEN.format(address.port)
        raise PdwatchError(f"cannot listen at {address} ({setting}): {cause}; {remedy}") from error
