"""What the tables of the configuration share: strictness, paths and addresses."""

import ipaddress
import re
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo


class Section(BaseModel):
    # Building validators waits for the first use, which `pdwatch --help` never reaches.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, hide_input_in_errors=True)


def _from_config_folder(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path.cwd())
    try:
        return folder / path.expanduser()
    except RuntimeError:
        raise ValueError(f"{path.parts[0]} names no user's home") from None


ConfigPath = Annotated[Path, AfterValidator(_from_config_folder)]

Number = Annotated[int, Field(ge=0, lt=2**63)]
"""An alarm's id, an epoch or a sequence number, as the journal can hold it."""


# ZeroMQ and the resolver raise errors of their own on any other.
_HOST_NAME = r"[a-zA-Z0-9][\w-]{0,62}(?:\.[\w-]{1,63})*\.?"


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str, scheme: str = "") -> "Address":
        """`host:port` after `scheme`, with an IPv6 host in brackets."""
        parts = re.fullmatch(
            rf"{scheme}(?:\[([0-9a-fA-F:.]+)\]|(\*|{_HOST_NAME})):(\d{{1,5}})", text, re.ASCII
        )
        if not parts or not 0 < int(parts[3]) < 65536:
            raise ValueError(
                f"{text!r} is not an address such as {scheme}127.0.0.1:{5570 if scheme else 8570}"
            )
        return cls((parts[1] or parts[2]).lower().replace("*", "0.0.0.0"), int(parts[3]))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    @property
    def local(self) -> "Address":
        """Where a program on this PC reaches a server that listens here."""
        return Address({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host), self.port)

    def overlaps(self, other: "Address") -> bool:
        """Two servers could not listen at both. Names are not looked up."""
        hosts = {"127.0.0.1" if host == "localhost" else host for host in (self.host, other.host)}
        families = {"::" if ":" in host else "0.0.0.0" for host in hosts}
        return self.port == other.port and (len(hosts) == 1 or (len(families) == 1 and families <= hosts))


def _check_listen(text: str) -> str:
    Address.parse(text)
    return text


Listen = Annotated[str, AfterValidator(_check_listen)]
"""`host:port`; read it with `Address.parse`."""
