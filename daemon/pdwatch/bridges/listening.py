"""Why a bridge's port cannot be opened."""

import os
import socket

from pdwatch.config.section import Address
from pdwatch.errors import PdwatchError


def family_of(address: Address) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in address.host else socket.AF_INET


def cannot_listen(bridge: str, address: Address, error: OSError) -> PdwatchError:
    cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
    if isinstance(error, PermissionError):
        remedy = (
            "choose a port above 1023, or run `systemctl edit pdwatch` and set both AmbientCapabilities "
            "and CapabilityBoundingSet to CAP_NET_BIND_SERVICE"
        )
    else:
        remedy = (
            f"`ss -ltnp sport = {address.port}` shows what holds the port, and `ip addr` this PC's addresses"
        )
    return PdwatchError(f"cannot listen at {address} ([{bridge}] listen): {cause}; {remedy}")
