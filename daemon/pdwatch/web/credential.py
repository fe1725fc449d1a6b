"""The dashboard's token. It is a file in the state folder, so the folder's permissions guard it."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from pdwatch.config.web import WebSettings
from pdwatch.errors import PdwatchError

TOKEN_NAME = "dashboard.token"
_TOKEN_BYTES = 24


def read_token(state_dir: Path) -> str:
    path = state_dir / TOKEN_NAME
    try:
        token = path.read_text("ascii", "replace").strip()
    except PermissionError as error:
        raise PdwatchError(f"only users who can read {state_dir} may sign in") from error
    except FileNotFoundError as error:
        raise PdwatchError(f"no dashboard has run on {state_dir}; start the service first") from error
    if len(token) < _TOKEN_BYTES or not token.isascii():
        raise PdwatchError(f"{path} is damaged; `pdwatch dashboard --renew` replaces it")
    return token


def ensure_token(state_dir: Path) -> str:
    """The token, made if there is none. Of two processes that make it at once, both get the same."""
    path = state_dir / TOKEN_NAME
    if not os.path.lexists(path):
        try:
            state_dir.mkdir(mode=0o750, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=state_dir, prefix=".token-", buffering=0) as draft:
                draft.write(_fresh_token())
                os.fsync(draft.fileno())
                os.fchmod(draft.fileno(), 0o600 | state_dir.stat().st_mode & 0o040)
                with suppress(FileExistsError):
                    path.hardlink_to(draft.name)
        except OSError as error:
            raise PdwatchError(f"cannot write {path}: {error.strerror}") from error
    return read_token(state_dir)


def renew_token(state_dir: Path) -> str:
    """Signs every browser out. Written in place, so that the service still owns it after `sudo`."""
    path = state_dir / TOKEN_NAME
    try:
        with path.open("r+b") as file:
            file.write(_fresh_token())
            file.truncate()
    except OSError as error:
        raise PdwatchError(f"cannot renew {path}: {error.strerror}") from error
    return read_token(state_dir)


def sign_in_link(settings: WebSettings, token: str) -> str:
    """A browser sends no fragment, so the token reaches no proxy's log."""
    return f"{settings.url}#token={token}"


def _fresh_token() -> bytes:
    return f"{secrets.token_urlsafe(_TOKEN_BYTES)}\n".encode()
