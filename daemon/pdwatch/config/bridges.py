"""The tables that switch bridges on, and what can be checked of them before they start."""

import logging
import re
import shlex
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import AfterValidator, Field, SecretStr, model_validator

from pdwatch.config.section import Address, ConfigPath, Listen, Section
from pdwatch.errors import UsageError

if TYPE_CHECKING:
    import ssl

    import apprise

MAX_SLOT = 600
_MAX_SECRET_BYTES = 16_384
_MODULES = {"modbus": "pymodbus", "prometheus": "prometheus_client", "mqtt": "paho", "notify": "apprise"}
_LIBRARIES = {**_MODULES, "prometheus": "prometheus-client", "mqtt": "paho-mqtt"}


def require_extra(bridge: str) -> None:
    if find_spec(_MODULES[bridge]) is None:
        pip = f"{shlex.quote(sys.executable)} -m pip install"
        raise UsageError(
            f"[{bridge}] needs the {bridge} extra: run `{pip} {_LIBRARIES[bridge]}`, "
            f"or `pip install '.[{bridge}]'` in the checkout"
        )


def _read(path: Path, setting: str) -> bytes:
    """The path stays out of the message: a secret pasted into the wrong key would show as one."""
    try:
        with path.open("rb") as file:
            return file.read(_MAX_SECRET_BYTES + 1)
    except PermissionError:
        name = shlex.quote(str(path))
        remedy = f"run `sudo chgrp pdwatch {name} && sudo chmod 640 {name}`, with the service's group"
        raise UsageError(f"{setting}: permission denied; {remedy}") from None
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else "not a path"
        remedy = "correct the path, or make the file with `install -m 640 /dev/null FILE` and fill it in"
        raise UsageError(f"{setting}: {cause}; {remedy}") from None


def _secret(inline: SecretStr | None, path: Path | None, setting: str) -> str | None:
    if path is None:
        return inline.get_secret_value() if inline else None
    data = _read(path, setting)
    try:
        lines = [line for line in data.decode("utf-8-sig").splitlines() if line.strip()]
    except UnicodeDecodeError:
        raise UsageError(f"{setting}: {path} is not UTF-8 text; save it as UTF-8") from None
    if len(lines) != 1 or len(data) > _MAX_SECRET_BYTES:
        raise UsageError(f"{setting}: {path} must hold one line, the secret alone")
    return lines[0]


def _check_level(name: str) -> str:
    if not name.isprintable() or name != name.strip() or re.search(r"[/+#]|^\$", name):
        raise ValueError("must be printable, without / + # or a leading $, and with no space at either end")
    return name


def _check_printable(name: str) -> str:
    if not name.isprintable():
        raise ValueError("must be printable")
    return name


def _check_prefix(prefix: str) -> str:
    if not all(map(_check_level, prefix.split("/"))):
        raise ValueError("must not be empty, or begin or end with /")
    return prefix


def _broker_address(url: str) -> Address:
    scheme, _, place = url.removesuffix("/").partition("://")
    try:
        port = {"mqtt": 1883, "mqtts": 8883}[scheme]
        return Address.parse(place if re.search(r":\d+$", place) else f"{place}:{port}")
    except (KeyError, ValueError):
        # Not echoed, as it may hold a password.
        raise ValueError(
            "must be like mqtts://broker.example:8883, or mqtt:// without TLS; "
            "credentials go in username and password_file"
        ) from None


def _check_broker(url: str) -> str:
    _broker_address(url)
    return url


Name = Annotated[str, Field(min_length=1, max_length=100), AfterValidator(_check_printable)]


class ModbusSettings(Section):
    listen: Listen | None = None
    slots: dict[str, Annotated[int, Field(ge=1, le=MAX_SLOT)]] = Field(default_factory=dict)
    """Fixed places in the map, by source. Other sources keep the one that they were first given."""
    simulated: bool = False
    """Simulated alarms also set the registers of real ones, to test the control system's wiring."""

    @model_validator(mode="after")
    def _check_slots(self) -> Self:
        for slot, count in Counter(self.slots.values()).items():
            if count > 1:
                raise ValueError(f"{count} sources have slot {slot}")
        return self


class PrometheusSettings(Section):
    listen: Listen | None = None


class MqttSettings(Section):
    broker: Annotated[str, AfterValidator(_check_broker)]
    site: Annotated[Name, AfterValidator(_check_level)] | None = None
    """The service needs one. The fleet view does not."""
    prefix: Annotated[str, Field(max_length=200), AfterValidator(_check_prefix)] = "pdwatch"
    username: Name | None = None
    password: SecretStr | None = None
    password_file: ConfigPath | None = None
    ca_file: ConfigPath | None = None
    cert_file: ConfigPath | None = None
    key_file: ConfigPath | None = None
    cleartext_password: bool = False
    interval_s: float = Field(default=5, ge=1, le=3600)
    simulated: bool = False
    """Simulated alarms go to the topics of real ones."""

    @property
    def address(self) -> Address:
        return _broker_address(self.broker)

    @property
    def uses_tls(self) -> bool:
        return self.broker.startswith("mqtts:")

    @model_validator(mode="after")
    def _check_credentials(self) -> Self:
        if self.password and self.password_file:
            raise ValueError("give password or password_file, not both")
        if self.password or self.password_file:
            if not self.username:
                raise ValueError("a password needs a username")
            if not (self.uses_tls or self.address.is_loopback or self.cleartext_password):
                raise ValueError(
                    "mqtt:// would send the password unencrypted: use mqtts://, "
                    "or set cleartext_password = true"
                )
        if (self.ca_file or self.cert_file) and not self.uses_tls:
            raise ValueError("certificates need a broker that begins with mqtts://")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        return self

    def read_password(self) -> str | None:
        return _secret(self.password, self.password_file, "[mqtt] password_file")

    def tls_context(self) -> "ssl.SSLContext | None":
        import ssl

        if not self.uses_tls:
            return None
        for setting in "ca_file", "cert_file", "key_file":
            if path := getattr(self, setting):
                _read(path, f"[mqtt] {setting}")
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
        except ssl.SSLError:
            raise UsageError(
                f"[mqtt] ca_file: {self.ca_file} holds no PEM certificate; "
                "`openssl x509 -inform der -in FILE -out ca.pem` converts a binary one"
            ) from None
        if self.cert_file:
            try:
                # Without a password to try, OpenSSL would ask for one at the terminal.
                context.load_cert_chain(self.cert_file, self.key_file, password="")
            except ssl.SSLError:
                raise UsageError(
                    "[mqtt] cert_file and key_file must be a PEM certificate and its key, with no "
                    "passphrase; `openssl pkey -in FILE -out key.pem` removes one"
                ) from None
        return context


class Recipient(Section):
    name: Name
    """Stands for the URL in logs, and keeps this recipient's place in the journal."""
    url: SecretStr | None = None
    url_file: ConfigPath | None = None
    min_priority: Literal["low", "medium", "high"] = "low"
    simulated: bool = False
    burst: int = Field(default=5, ge=1, le=1000)
    every_s: float = Field(default=300, gt=0, le=86_400)
    """After `burst` messages in a row, one goes this often, with all that has waited."""

    @model_validator(mode="after")
    def _check_url(self) -> Self:
        if bool(self.url) == bool(self.url_file):
            raise ValueError("needs either url or url_file")
        return self

    def read_url(self) -> str:
        return (_secret(self.url, self.url_file, f"[[notify.to]] {self.name}: url_file") or "").strip()

    def channel(self) -> "apprise.NotifyBase":
        import apprise

        # Its log quotes URLs.
        logging.getLogger("apprise").propagate = False
        # Its thread pool would keep the process alive while a peer hangs.
        asset = apprise.AppriseAsset(
            app_id="pdwatch", app_desc="pdwatch", image_url_mask="", image_url_logo="", async_mode=False
        )
        channel = apprise.Apprise.instantiate(self.read_url(), asset)
        if channel is None:
            raise UsageError(
                f"[[notify.to]] {self.name}: not a URL that Apprise can use, such as "
                "mailtos://USER:PASSWORD@HOST?to=ADDRESS or, for a webhook, jsons://HOST/PATH; "
                "`apprise --details` lists the forms"
            )
        return channel


class NotifySettings(Section):
    site: Name | None = None
    """Names the site in messages. Otherwise that of `[mqtt]` does, or the PC's name."""
    to: tuple[Recipient, ...] = Field(min_length=1, max_length=100)

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for name, count in Counter(recipient.name for recipient in self.to).items():
            if count > 1:
                raise ValueError(f"{count} recipients are named {name!r}")
        return self


class BridgeTables(Section):
    """A field for each bridge, named like its module in `pdwatch.bridges`, and None while it is off."""

    modbus: ModbusSettings | None = None
    prometheus: PrometheusSettings | None = None
    mqtt: MqttSettings | None = None
    notify: NotifySettings | None = None

    @property
    def bridge_names(self) -> list[str]:
        tables = {name: getattr(self, name) for name in BridgeTables.model_fields}
        return [name for name, table in tables.items() if table and getattr(table, "listen", True)]

    def bridge_problems(self) -> list[str]:
        """What would keep a configured bridge from starting, each with its remedy."""
        problems = []
        for check in self._checks():
            try:
                check()
            except UsageError as error:
                problems.append(str(error))
        if self.mqtt and not self.mqtt.site:
            problems.append('[mqtt] needs a name that no other site has: add a line such as site = "north"')
        return problems

    def _checks(self) -> Iterator[Callable[[], object]]:
        for name in self.bridge_names:
            yield partial(require_extra, name)
        if self.mqtt:
            yield from (self.mqtt.read_password, self.mqtt.tls_context)
        for recipient in self.notify.to if self.notify else ():
            yield recipient.channel if find_spec("apprise") else recipient.read_url
