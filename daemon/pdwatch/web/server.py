"""Runs the dashboard, in a process of its own."""

import asyncio
import socket
from collections.abc import Callable

import uvicorn
from starlette.applications import Starlette

from pdwatch.config import Config
from pdwatch.config.section import Address
from pdwatch.errors import PdwatchError


def serve(config: Config, alive: Callable[[], None]) -> None:
    with _listen(Address.parse(config.web.listen)) as listener:
        server = uvicorn.Server(uvicorn.Config(Starlette(), log_config=None, access_log=False))
        asyncio.run(_run(server, listener, alive))


def _listen(address: Address) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        return socket.create_server(address, family=family)
    except OSError as error:
        raise PdwatchError(f"cannot listen on {address}: {error.strerror}; set [web] listen") from error


async def _run(server: uvicorn.Server, listener: socket.socket, alive: Callable[[], None]) -> None:
    serving = asyncio.create_task(server.serve([listener]))
    while not serving.done():
        alive()
        await asyncio.wait([serving], timeout=1)
