"""Who may ask for what: the Host and Origin checks, the credential, and the headers of every answer."""

import hmac
import ipaddress
import re
import socket
from pathlib import Path

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pdwatch.config import Config
from pdwatch.config.section import Address
from pdwatch.errors import PdwatchError
from pdwatch.web.credential import ensure_token

STATIC = Path(__file__).with_name("static")
MAX_BODY_BYTES = 16_384

_SIGN_IN_FILES = {f"/static/{name}" for name in ("style.css", "icon.svg", "session.js", "sign-in.js")}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; media-src blob:; object-src 'none'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def refusal(status: int, cause: object) -> Response:
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return JSONResponse({"error": str(cause)}, status, headers)


def viewing_cookie(config: Config) -> tuple[str, str]:
    """Its name and value. A cookie also goes to other ports of the host, so this one can change nothing."""
    token = ensure_token(config.service.state_dir)
    return f"pdwatch-{config.web.address.port}", hmac.new(token.encode(), b"view", "sha256").hexdigest()


class Guard:
    def __init__(self, app: ASGIApp, config: Config) -> None:
        self._app, self._config = app, config
        self._names = {config.web.address.host.lower(), *config.web.hosts}
        if config.web.exposed:
            self._names.add(socket.gethostname().lower())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            refused = self._refuse(Request(scope))
        except PdwatchError as error:
            refused = refusal(503, error)
        await (refused or self._app)(scope, receive, send_with_headers)

    def _refuse(self, request: Request) -> Response | None:
        host, path = request.headers.get("host", "").lower(), request.scope["path"]
        if not self._is_own_host(host):
            return refusal(403, "the dashboard does not answer to this name; add it to [web] hosts")
        origin = request.headers.get("origin")
        foreign = request.headers.get("sec-fetch-site") in ("cross-site", "same-site") and path != "/"
        if foreign or (origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}")):
            return refusal(403, "requests from other sites are refused")
        if request.method not in ("GET", "HEAD"):
            if not self._has_token(request):
                return refusal(401, "sign in first: `pdwatch dashboard` prints the link")
            length = request.headers.get("content-length", "0")
            if "transfer-encoding" in request.headers or int(length) > MAX_BODY_BYTES:
                return refusal(413, f"a request must state its length, of {MAX_BODY_BYTES} bytes at most")
        elif self._config.web.exposed and path not in _SIGN_IN_FILES and not self._may_view(request):
            if path == "/":
                return HTMLResponse((STATIC / "sign-in.html").read_bytes(), 401)
            return refusal(401, "sign in first: `pdwatch dashboard` prints the link")
        return None

    def _is_own_host(self, host: str) -> bool:
        """At any port, for tunnels. Only a name can be rebound by a stranger's DNS, so an address is safe."""
        parts = re.fullmatch(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d+)?", host)
        if not parts:
            return False
        name = parts[1] or parts[2]
        if name in self._names or Address(name, 0).is_loopback:
            return True
        try:
            ipaddress.ip_address(name)
        except ValueError:
            return False
        return self._config.web.exposed

    def _has_token(self, request: Request) -> bool:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and _same(given, ensure_token(self._config.service.state_dir))

    def _may_view(self, request: Request) -> bool:
        name, value = viewing_cookie(self._config)
        return _same(request.cookies.get(name, ""), value) or self._has_token(request)


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(), secret.encode())
