"""`[[source]]`: one table for each thing that the service listens to."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from pdwatch.config.section import ConfigPath, Section
from pdwatch_drivers.lecroy.settings import ScopeSettings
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


class AudioSource(SourceBase):
    driver: Literal["audio"]
    device: str = Field(min_length=1)
    channel: Channel = 1
    rate_hz: int | None = Field(default=None, ge=6_000, le=192_000)
    hop: Hop = 4000


class ReplaySource(SourceBase):
    driver: Literal["replay"]
    files: tuple[ConfigPath, ...] = Field(min_length=1)
    loop: bool = False
    speed: float = Field(default=1.0, gt=0)
    channel: Channel | None = None
    rate_hz: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    capture_rate_hz: float = Field(default=10.0, gt=0, allow_inf_nan=False)
    hop: Hop = 4000


class SimulatedSource(SourceBase, SimulationSettings):
    driver: Literal["simulated"]
    hop: Hop = 4000


class LeCroySource(SourceBase, ScopeSettings):
    driver: Literal["lecroy"]


SourceSettings = Annotated[
    AudioSource | ReplaySource | SimulatedSource | LeCroySource, Field(discriminator="driver")
]
