"""The report of a period, from the journal."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from pdwatch.alarms.board import MAINTENANCE
from pdwatch.alarms.states import PRIORITIES
from pdwatch.config import Config
from pdwatch.config.sources import SERVICE_SOURCE
from pdwatch.errors import PdwatchError, UsageError
from pdwatch.messages import Message, unix_time
from pdwatch.store.history import History, Recorded
from pdwatch.store.schema import HOUR_S
from pdwatch.store.surveys import latest_survey
from pdwatch.store.trend import Trend
from pdwatch.web.report.page import fill
from pdwatch.web.report.periods import Period
from pdwatch.web.trends import Chart, read_charts
from pdwatch.web.words import label_name

WELL_MONITORED = 0.9
MAX_LISTED_ALARMS = 40
"""Of each asset, beside those that stand. The totals and the CSV have them all."""
_PLANT_RULES = ("arcing", "discharge", "unknown", "overload")


@dataclass(frozen=True)
class Scope:
    """What the journal holds of the chosen sources in a period."""

    history: History
    config: Config
    period: Period
    sources: list[str]
    totals: dict[Recorded, Trend]
    events: list[Message]
    standing: list[Message]
    """At the period's end."""


@dataclass
class Tuned:
    """An asset at one frequency."""

    series: Recorded
    total: Trend
    chart: Chart
    patterns: dict[str, NDArray[np.int64]]


@dataclass
class Asset:
    source: str
    simulated: bool
    length_s: float
    tunings: list[Tuned] = field(default_factory=list)
    total: Trend = field(default_factory=Trend)
    events: list[Message] = field(default_factory=list)
    standing: list[Message] = field(default_factory=list)
    survey: Message | None = None
    monitored_at_end: bool = False
    """At some time in the period's last hour. A stopped service raises no alarm to say otherwise."""

    @property
    def is_plant(self) -> bool:
        return self.source != SERVICE_SOURCE

    @property
    def monitored_share(self) -> float:
        return min(1.0, self.total.monitored_s / self.length_s)

    @property
    def event_counts(self) -> Counter[str]:
        return Counter(event["event"] for event in self.events)

    @property
    def verdict(self) -> tuple[str, str]:
        """A tone and a sentence. Silence is called well only where there was listening."""
        active = [each for each in self.standing if each["active"] and each["rule"] != MAINTENANCE]
        if faults := [each for each in active if each["rule"] in _PLANT_RULES]:
            worst = max(faults, key=lambda each: PRIORITIES.index(each["priority"]))
            priority = worst["priority"]
            return priority, f"{label_name(worst['label'])} alarm standing, {priority} priority"
        if not self.is_plant:
            return ("blind", "Storage failing") if active else ("aside", "Storage alarm, since cleared")
        if not self.total.monitored_s:
            return "blind", "Not monitored"
        if active:
            return "blind", "Blind at the end of the period"
        if not self.monitored_at_end:
            return "blind", "Not monitored at the end of the period"
        if any(each["rule"] in _PLANT_RULES for each in (*self.events, *self.standing)):
            return "aside", "Had an alarm; none holds at the end"
        if self.monitored_share < WELL_MONITORED:
            return "degraded", "No alarm, but only partly monitored"
        return "normal", "No plant alarm" if self.events else "No alarm"

    @property
    def alarms(self) -> list[list[Message]]:
        """The events of each in the period, or else its last before. Standing first, then the newest."""
        by_id: dict[int, list[Message]] = defaultdict(list)
        for event in self.events:
            by_id[event["id"]].append(event)
        for event in self.standing:
            by_id.setdefault(event["id"], [event])
        return sorted(by_id.values(), key=lambda events: (events[-1]["state"] == "normal", -events[0]["id"]))


def find_scope(history: History, config: Config, period: Period, sources: Sequence[str]) -> Scope:
    """Raises if a source is unknown, or if nothing at all was recorded."""
    span_s = period.start_s, period.end_s
    series, events, standing = history.series(), history.events(*span_s), history.standing_at(period.end_s)
    configured = [source.name for source in config.sources]
    known = {*configured, *(each.source for each in series), *(each["source"] for each in events + standing)}
    spellings = {name.casefold(): name for name in known}
    chosen = [name if name in known else spellings.get(name.casefold(), name) for name in sources]
    if strangers := [name for name in chosen if name not in known]:
        raise UsageError(f"no source is named {strangers[0][:100]!r}; there are {', '.join(sorted(known))}")
    wanted = set(chosen) or known
    totals = {each: history.total(each.id, *span_s) for each in series if each.source in wanted}
    scope = Scope(
        history,
        config,
        period,
        chosen or configured,
        {each: total for each, total in totals.items() if total.listened_s},
        [event for event in events if event["source"] in wanted],
        [event for event in standing if event["source"] in wanted],
    )
    if not scope.totals and not scope.events:
        extent = history.extent()
        held = (
            f"runs from about {period.spell(extent[0])} to {period.spell(extent[1])}"
            if extent
            else "is still empty"
        )
        whose = f" of {', '.join(chosen)}" if chosen else ""
        raise PdwatchError(f"nothing{whose} was recorded from {period}; the journal {held}")
    return scope


def gather(scope: Scope) -> list[Asset]:
    """Simulated and real history of one name are two assets. A configured source is there even if unheard."""
    assets: dict[tuple[str, bool], Asset] = {}
    span_s = scope.period.start_s, scope.period.end_s
    last_hour_s = scope.period.end_s - HOUR_S, scope.period.end_s

    def asset_of(source: str, simulated: bool) -> Asset:
        if (source, simulated) not in assets:
            assets[source, simulated] = Asset(source, simulated, scope.period.length_s)
        return assets[source, simulated]

    for key in dict.fromkeys((each.source, each.simulated) for each in scope.totals):
        asset = asset_of(*key)
        series = [each for each in scope.totals if (each.source, each.simulated) == key]
        for each, chart in zip(series, read_charts(scope.history, series, *span_s), strict=True):
            asset.total.merge(scope.totals[each])
            asset.monitored_at_end |= scope.history.total(each.id, *last_hour_s).monitored_s > 0
            asset.tunings.append(
                Tuned(each, scope.totals[each], chart, scope.history.patterns(each.id, *span_s))
            )
        survey = latest_survey(scope.config.service.state_dir, *key)
        asset.survey = survey if survey and unix_time(survey["time"]) < scope.period.end_s else None
    for event in scope.events:
        asset_of(event["source"], event["simulated"]).events.append(event)
    for event in scope.standing:
        asset_of(event["source"], event["simulated"]).standing.append(event)
    for source in scope.config.sources:
        # Only a sound card is never a simulator. A rehearsal under its name must not hide its silence.
        listed = source.driver != "audio" and any(name == source.name for name, _ in assets)
        if source.name in scope.sources and not listed:
            asset_of(source.name, source.driver in ("simulated", "replay"))
    tones = ("high", "medium", "low", "blind", "aside", "degraded", "normal")
    return sorted(assets.values(), key=lambda asset: (tones.index(asset.verdict[0]), asset.source))


def render(assets: Sequence[Asset], period: Period) -> str:
    from pdwatch.web.report import figures

    series = [tuned.series for asset in assets for tuned in asset.tunings]
    plant = [asset for asset in assets if asset.is_plant]
    real = [asset for asset in plant if not asset.simulated] or plant
    return fill(
        "service.html",
        assets=assets,
        plant=plant,
        period=period,
        figures=figures.Figures(period.zone),
        events=sum((asset.event_counts for asset in assets), Counter[str]()),
        standing=sum(each["rule"] != MAINTENANCE for asset in assets for each in asset.standing),
        monitored_share=sum(asset.monitored_share for asset in real) / max(1, len(real)),
        models=sorted({(each.model, each.model_origin) for each in series}),
        max_listed=MAX_LISTED_ALARMS,
    )
