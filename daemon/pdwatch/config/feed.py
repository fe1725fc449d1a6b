"""`[feed]`: where the service publishes, and who may listen."""

from typing import Self

from pydantic import model_validator

from pdwatch.config.section import Address, ConfigPath, Section

DEFAULT_PUBLISH = "tcp://127.0.0.1:5570"


def feed_addresses(publish: str, snapshot: str | None = None) -> tuple[Address, Address]:
    """Snapshots are on the port after the feed's, unless they have an address of their own."""
    first = Address.parse(publish, "tcp://")
    return first, Address.parse(snapshot or f"tcp://{Address(first.host, first.port + 1)}", "tcp://")


class FeedSettings(Section):
    publish: str = DEFAULT_PUBLISH
    snapshot: str | None = None
    key: ConfigPath | None = None
    """The service's secret CURVE key."""
    allow: ConfigPath | None = None
    """A folder of the public keys of clients that may connect."""

    @model_validator(mode="after")
    def _check_exposure(self) -> Self:
        exposed = [
            address for address in feed_addresses(self.publish, self.snapshot) if not address.is_loopback
        ]
        if exposed and not (self.key and self.allow):
            raise ValueError(
                f"{exposed[0]} is not loopback, so the feed needs CURVE: set key and allow "
                "(`pdwatch keys` makes the keys)"
            )
        if (self.key is None) != (self.allow is None):
            raise ValueError("key and allow go together: CURVE without an allow-list admits any key")
        return self
