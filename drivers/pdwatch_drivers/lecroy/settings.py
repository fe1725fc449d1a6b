"""How the scope is set up. Light to import, as the service's configuration inherits these fields."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

MAX_SEQUENCE_SAMPLES = 16_000_000
"""All segments of one arming together."""


class ScopeSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    resource: str
    """A VISA resource, such as `VICP::192.0.2.7::INSTR`."""
    channel: int = Field(1, ge=1, le=8)
    coupling: Literal["D50", "D1M", "A1M"] = "D50"
    volts_per_division: float = Field(1.0, gt=0, le=10)
    """The screen has eight divisions."""
    offset_v: float = 0.0
    rate_hz: float = Field(5e9, ge=1e3, le=1e12)
    points: int = Field(1000, ge=500, le=MAX_SEQUENCE_SAMPLES)
    """Of one segment, at least: the time base moves in steps of 1, 2 and 5."""
    pretrigger: float = Field(0.2, ge=0, le=0.9)
    """The share of a segment that lies before its trigger."""
    trigger_level_v: float = 0.15
    trigger_slope: Literal["positive", "negative"] = "positive"
    segments: int = Field(200, ge=1, le=10_000)
    """The most that one arming takes. 1 turns sequence mode off."""
    sequence_s: int = Field(2, ge=1, le=10)
    """How long a sequence may take to fill before what it holds is collected."""
    sample_bits: Literal[8, 16] = 8
    """As sent. 16 is for scopes of more than 8 bits."""
    reference_channel: int | None = Field(None, ge=1, le=8)
    """The channel that carries the mains reference."""
    reference_volts_per_division: float = Field(1.0, gt=0, le=10)
    floor_check_s: float = Field(60.0, gt=0)
    """How often a forced capture checks the noise floor, while nothing triggers."""
    timeout_s: float = Field(2.5, gt=0, le=600)
    """How long the scope may take to answer."""
    setup_timeout_s: float = Field(15.0, gt=0, le=600)
    """The same while it is set up, when it may calibrate itself for several seconds."""

    @field_validator("resource")
    @classmethod
    def _names_one_instrument(cls, resource: str) -> str:
        resource = resource.strip()
        interface, _, address = resource.partition("::")
        if not address or not resource.isprintable() or "?" in resource or "*" in resource:
            raise ValueError("must name one instrument, as VICP::192.0.2.7::INSTR does")
        if interface.upper() == "VICP" and "," in address:
            raise ValueError("VICP always uses port 1861: leave the port out")
        return resource

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.reference_channel == self.channel:
            raise ValueError("reference_channel must differ from channel")
        if abs(self.trigger_level_v + self.offset_v) > 4 * self.volts_per_division:
            raise ValueError("trigger_level_v is off the screen: lower it, or raise volts_per_division")
        if self.points * self.segments > MAX_SEQUENCE_SAMPLES:
            raise ValueError(f"points times segments must not exceed {MAX_SEQUENCE_SAMPLES:,}")
        if self.points / self.rate_hz > 0.2:
            raise ValueError("a segment must not last over 0.2 s: lower points, or raise rate_hz")
        return self
