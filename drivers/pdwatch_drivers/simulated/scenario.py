"""What a simulated receiver hears, and when. Free of NumPy, so that reading a configuration is quick."""

from itertools import pairwise
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

EmitterName = Literal[
    "pd",
    "arcing",
    "micro_sparking",
    "corona",
    "exciter",
    "data_modulation",
    "process_noise",
    "random_noise",
    "gap_discharge",
    "swept_carrier",
    "radar",
]


class Stage(BaseModel):
    """What is heard from `at_s` until the next stage."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    at_s: float = Field(default=0.0, ge=0)
    labels: tuple[EmitterName, ...] = ()
    """Heard together, over the ambient noise."""
    gain_db: float = Field(default=0.0, ge=-100, le=100)
    """Applies to `labels`. The ambient noise stays as it is."""
    clicks_per_minute: float = Field(default=0.0, ge=0, le=6000)
    """Isolated switching clicks, at random times."""
    unplugged: bool = False
    """The sensor is off: nothing is left but the receiver's own, much lower, noise."""


class SimulationSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    seed: int = Field(default=0, ge=0)
    mains_hz: float = Field(default=50.0, ge=45, le=65)
    speed: float = Field(default=1.0, gt=0)
    """A multiple of real time. Infinity never waits."""
    scenario: tuple[Stage, ...] = Field(default=(Stage(labels=("exciter",)),), min_length=1)
    """Ambient noise alone is heard before the first stage."""
    repeat_s: float | None = Field(default=None, ge=0.1, allow_inf_nan=False)
    """The scenario starts again after this long. Otherwise its last stage lasts for ever."""

    @model_validator(mode="after")
    def _check_times(self) -> Self:
        if any(later.at_s <= earlier.at_s for earlier, later in pairwise(self.scenario)):
            raise ValueError("each stage of the scenario needs a later at_s than the one before")
        if self.repeat_s is not None and self.repeat_s <= self.scenario[-1].at_s:
            raise ValueError("repeat_s must be later than the at_s of the scenario's last stage")
        return self
