"""CURVE keys, in ZeroMQ's certificate files."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from pdwatch.errors import UsageError

_Z85_KEY = re.compile(rb"[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}")


@dataclass(frozen=True)
class Keys:
    """What a client needs: its own pair, and the service's public key."""

    public: bytes
    secret: bytes = field(repr=False)
    server: bytes

    @classmethod
    def load(cls, secret_file: Path, server_file: Path) -> "Keys":
        public, secret = _read(secret_file)
        if secret is None:
            raise UsageError(f"{secret_file} holds only a public key; name the .key_secret file")
        return cls(public, secret, _read(server_file)[0])


def allowed_keys(folder: Path) -> set[bytes]:
    if not folder.is_dir():
        raise UsageError(f"{folder}: the allow-list must be a folder of .key files")
    return {_read(path)[0] for path in folder.glob("*.key")}


def make_keys(folder: Path, name: str) -> tuple[Path, Path]:
    """The public file, and the secret one that only its owner can read."""
    from zmq.auth import create_certificates

    public, secret = folder / f"{name}.key", folder / f"{name}.key_secret"
    if public.exists() or secret.exists():
        raise UsageError(f"{folder} already has keys named {name!r}; they are never overwritten")
    folder.mkdir(parents=True, exist_ok=True)
    os.close(os.open(secret, os.O_CREAT | os.O_EXCL, 0o600))
    create_certificates(folder, name)
    return public, secret


def _read(path: Path) -> tuple[bytes, bytes | None]:
    from zmq.auth import load_certificate

    try:
        public, secret = load_certificate(path)
    except (OSError, ValueError) as error:
        raise UsageError(f"{path}: cannot be read as a key: {error}") from error
    if any(not _Z85_KEY.fullmatch(key) for key in (public, secret) if key is not None):
        raise UsageError(f"{path}: the key in it is damaged")
    return public, secret
