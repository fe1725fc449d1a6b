"""Runs the dashboard, in a process of its own."""

import asyncio
import logging
import os
import socket
from collections.abc import Callable
from contextlib import suppress
from types import FrameType

import uvicorn

from pdwatch.config import Config
from pdwatch.config.listening import listen
from pdwatch.errors import PdwatchError
from pdwatch.web.app import make_app
from pdwatch.web.credential import ensure_token

log = logging.getLogger(__name__)

_MAX_CONNECTIONS = 500
_NICENESS = 5


class _Server(uvicorn.Server):
    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        # A stalled browser or a report would hold up a graceful end, and every file is replaced in one step.
        os._exit(0)


def serve(config: Config, alive: Callable[[], None]) -> None:
    web = config.web
    web.check_certificate()
    with suppress(PermissionError):  # a systemd sandbox can forbid it
        os.nice(_NICENESS)  # windows come first
    settings = uvicorn.Config(
        make_app(config),
        log_config=None,
        log_level="error",
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        limit_concurrency=_MAX_CONNECTIONS,
        ssl_certfile=web.certificate,
        ssl_keyfile=web.key,
        # Without a password to try, OpenSSL would ask for one at the terminal.
        ssl_keyfile_password="none",
    )
    settings.load()
    with listen(web.address, "[web] listen") as listener:
        try:
            ensure_token(config.service.state_dir)
        except PdwatchError as error:  # a full disk is when the dashboard is most wanted
            log.warning("dashboard: nobody can sign in: %s", error)
        asyncio.run(_run(_Server(settings), listener, alive))


async def _run(server: uvicorn.Server, listener: socket.socket, alive: Callable[[], None]) -> None:
    serving = asyncio.create_task(server.serve([listener]))
    while not serving.done():
        alive()
        await asyncio.wait([serving], timeout=1)
    serving.result()
