"""`[rules]`: when an alarm is raised, rises and clears. Spans are listening time at one frequency."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from pdwatch.config.section import Section

Share = Annotated[float, Field(gt=0, lt=1)]
Span = Annotated[float, Field(ge=1, le=86_400)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Persistence(Section):
    """Raises when more than `share` of the last `span_s` seconds show the condition."""

    share: Share = 0.5
    span_s: Span = 10


class ArcingRule(Persistence):
    total_s: Span = 20
    total_span_s: Span = 600


class DischargeRule(Persistence):
    share: Share = 0.3
    span_s: Span = 60
    step_db: Positive = 6


class UnknownRule(Persistence):
    span_s: Span = 300


class RuleSettings(Section):
    arcing: ArcingRule = Field(default_factory=ArcingRule)
    discharge: DischargeRule = Field(default_factory=DischargeRule)
    unknown: UnknownRule = Field(default_factory=UnknownRule)
    overload: Persistence = Field(default_factory=Persistence)
    second_opinion: bool = True
    uhf_pulse_rate_hz: Positive = 1
    clear_share: Share = 0.1
    clear_s: Span = 600
    floor_drop_db: Positive = 12

    @property
    def by_name(self) -> dict[str, Persistence]:
        return {name: getattr(self, name) for name in ("arcing", "discharge", "unknown", "overload")}

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        for name, rule in self.by_name.items():
            if rule.share < self.clear_share:
                raise ValueError(
                    f"{name}.share is below clear_share, so its alarm would clear while it holds"
                )
        if self.arcing.total_s > self.arcing.total_span_s:
            raise ValueError("arcing.total_s does not fit in arcing.total_span_s")
        return self
