"""`[[source]]`: one table for each thing that the service listens to."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from pdwatch.config.section import ConfigPath, Section
from pdwatch_drivers.lecroy.settings import ScopeSettings
from pdwatch_drivers.receiver.settings import Frequency, ReceiverSettings
from pdwatch_drivers.simulated.scenario import SimulationSettings

SERVICE_SOURCE = "service"
"""The source of alarms about the service as a whole."""


def _check_name(name: str) -> str:
    if not name.isprintable() or name != name.strip():
        raise ValueError("must be printable, with no space at either end")
    if name == SERVICE_SOURCE:
        raise ValueError(f"{name!r} is kept for the service's own alarms")
    return name


Hop = Annotated[int, Field(ge=100, le=24_000)]
Channel = Annotated[int, Field(ge=1, le=256)]


class SourceBase(Section):
    name: Annotated[str, Field(min_length=1, max_length=100), AfterValidator(_check_name)]
    model: ConfigPath | None = None


class HandTuned(Section):
    """What the operator declares of a receiver that the service does not control."""

    frequency_hz: Frequency | None = None
    gain: str = Field(default="", max_length=200)
    """A note of its gain and attenuator. A change of this text starts a new baseline."""


class Referenced(Section):
    """A source that may carry the mains voltage on another channel."""

    reference_channel: Channel | None = None
    reference_shift_deg: float = Field(default=0.0, ge=-360, le=360)
    """Added to every phase, for a reference that is taken from another phase or through a transformer."""

    @model_validator(mode="after")
    def _check_reference(self) -> Self:
        if self.reference_channel == (getattr(self, "channel", None) or 1):
            raise ValueError("reference_channel must differ from channel")
        if self.reference_shift_deg and self.reference_channel is None:
            raise ValueError("reference_shift_deg needs a reference_channel")
        return self


class AudioSource(SourceBase, HandTuned, Referenced):
    driver: Literal["audio"]
    device: str = Field(min_length=1)
    channel: Channel = 1
    rate_hz: int | None = Field(default=None, ge=6_000, le=192_000)
    hop: Hop = 4000


class ReceiverSource(SourceBase, ReceiverSettings, Referenced):
    driver: Literal["receiver"]
    hop: Hop = 4000


class ReplaySource(SourceBase, HandTuned, Referenced):
    driver: Literal["replay"]
    files: tuple[ConfigPath, ...] = Field(min_length=1)
    loop: bool = False
    speed: float = Field(default=1.0, gt=0)
    channel: Channel | None = None
    rate_hz: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    capture_rate_hz: float = Field(default=10.0, gt=0, allow_inf_nan=False)
    hop: Hop = 4000


class SimulatedSource(SourceBase, HandTuned, SimulationSettings):
    driver: Literal["simulated"]
    hop: Hop = 4000


class LeCroySource(SourceBase, ScopeSettings):
    driver: Literal["lecroy"]


SourceSettings = Annotated[
    AudioSource | ReceiverSource | ReplaySource | SimulatedSource | LeCroySource,
    Field(discriminator="driver"),
]
