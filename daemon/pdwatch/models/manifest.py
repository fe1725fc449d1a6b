"""What a model file says about its graph."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from pdwatch.labels import Rule, Signal

FORMAT_VERSION = 2
"""Version 1 has no `opinion`."""


class OpinionManifest(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    min_log_odds: float
    test_summaries: tuple[tuple[float, ...], ...] = Field(min_length=1)
    test_log_odds: tuple[float, ...]


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    format_version: int = FORMAT_VERSION
    name: str
    recipe: str
    origin: Literal["simulation", "recordings", "adapted"]
    """What it learnt from. An adapted model learnt from both."""
    signal: Signal
    rate_hz: float = Field(gt=0)
    feature_set: str
    feature_version: int
    feature_names: tuple[str, ...]
    denoise_below_db: float | None = None
    classes: tuple[str, ...] = Field(min_length=2)
    """In the order of the graph's `probabilities`."""
    rules: dict[str, Rule]
    """The alarm rule that each class feeds. The service refuses a model that leaves one out."""
    min_confidence: float = Field(default=0.0, ge=0, le=1)
    """A less probable best class reads as `unknown`."""
    max_novelty: float | None = None
    """Input whose `novelty` is higher reads as `unknown`. None where the graph has no such output."""
    scores: dict[str, Any] = {}
    """Figures measured when it was trained, with their method."""
    test_features: tuple[tuple[float, ...], ...] = Field(min_length=1)
    test_probabilities: tuple[tuple[float, ...], ...] = Field(min_length=1)
    """What the graph gave for `test_features` when it was made."""
    opinion: OpinionManifest | None = None
    """None where the file holds no second opinion."""

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        if (
            len(self.test_features) != len(self.test_probabilities)
            or any(len(row) != len(self.feature_names) for row in self.test_features)
            or any(len(row) != len(self.classes) for row in self.test_probabilities)
        ):
            raise ValueError("its test vectors do not fit its features and classes")
        return self

    @property
    def unplaced_classes(self) -> list[str]:
        return [name for name in self.classes if name not in self.rules]
