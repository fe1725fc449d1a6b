"""`[web]`: the dashboard."""

from typing import Annotated, Self

from pydantic import StringConstraints, model_validator

from pdwatch.config.section import Address, ConfigPath, Listen, Section
from pdwatch.errors import UsageError

HostName = Annotated[str, StringConstraints(pattern=r"^[\w.-]+$", to_lower=True)]


class WebSettings(Section):
    enabled: bool = True
    listen: Listen = "127.0.0.1:8570"
    hosts: tuple[HostName, ...] = ()
    """Further names by which browsers reach it, as through DNS or a proxy."""
    certificate: ConfigPath | None = None
    """PEM. With `key`, it turns on HTTPS."""
    key: ConfigPath | None = None

    @model_validator(mode="after")
    def _check_pair(self) -> Self:
        if (self.certificate is None) != (self.key is None):
            raise ValueError("certificate and key go together")
        return self

    def check_certificate(self) -> None:
        if self.certificate is None:
            return
        import ssl

        try:
            # Without a password to try, OpenSSL would ask for one at the terminal.
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self.certificate, self.key, password="")
        except ssl.SSLError:
            raise UsageError(
                "[web] certificate and key must be a PEM certificate and its key, with no passphrase; "
                "`openssl pkey -in FILE -out key.pem` removes one"
            ) from None
        except OSError as error:
            raise UsageError(
                f"[web] cannot use the certificate and key: {error.strerror}; "
                "check both paths, and that the service's user may read them"
            ) from None

    @property
    def address(self) -> Address:
        return Address.parse(self.listen)

    @property
    def exposed(self) -> bool:
        """Other machines can reach it, so that looking needs the credential too."""
        return bool(self.hosts) or not self.address.is_loopback

    @property
    def url(self) -> str:
        """For a browser on this PC."""
        return f"{'https' if self.certificate else 'http'}://{self.address.local}/"
