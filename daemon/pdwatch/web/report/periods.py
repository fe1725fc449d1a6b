"""The period of a report, from dates as people type them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import product
from zoneinfo import ZoneInfo, available_timezones

from dateutil import tz
from dateutil.relativedelta import relativedelta

from pdwatch.errors import UsageError

DEFAULT = "last 30 days"
MAX_TEXT = 100

Span = tuple[datetime, datetime]

_EXAMPLES = "2026-03-25, 25 March 2026, 2026-03-25 14:30, March 2026, 2026-Q1, yesterday or 'last 7 days'"
_UNITS = {
    "hour": relativedelta(hours=1),
    "day": relativedelta(days=1),
    "week": relativedelta(weeks=1),
    "month": relativedelta(months=1),
    "quarter": relativedelta(months=3),
    "year": relativedelta(years=1),
}
_UNIT_OF = {"h": "hour", "d": "day", "w": "week", "mo": "month", "y": "year"} | {
    name + ending: name for name in _UNITS for ending in ("", "s")
}
_YEARS = ("%Y", "%y")
# By the order of day and month that a spelling takes for granted, if any.
_DAYS = {
    "": ("%Y %m %d", *(f"{start} {year}" for start in ("%d %b", "%b %d") for year in _YEARS), "%Y %b %d"),
    "day first": tuple(f"%d %m {year}" for year in _YEARS),
    "month first": tuple(f"%m %d {year}" for year in _YEARS),
}
_LONGER = {"month": ("%Y %m", "%m %Y", "%b %Y", "%Y %b"), "year": ("%Y",)}
_MONTH = re.compile(
    r"\b(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b"
)
_TIME = re.compile(
    r"(?:(?<=\d)t|,? (?:at )?)(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::\d\d(?:\.\d+)?)?|(?= ?[ap]m))"
    r" ?(?P<half>[ap]m)? ?(?P<zone>z|utc|[+-]\d\d:?\d\d)?$"
)


@dataclass(frozen=True)
class Period:
    """Whole minutes, as the journal's are. It includes its start and not its end."""

    start_s: float
    end_s: float
    zone: tzinfo

    @property
    def length_s(self) -> float:
        return self.end_s - self.start_s

    def local(self, time_s: float) -> datetime:
        return datetime.fromtimestamp(time_s, self.zone)

    def spell(self, time_s: float) -> str:
        return f"{self.local(time_s):%Y-%m-%d %H:%M %Z}"

    def __str__(self) -> str:
        return f"{self.spell(self.start_s)} to {self.spell(self.end_s)}"

    @property
    def slug(self) -> str:
        return f"{self.local(self.start_s):%Y%m%d}-{self.local(self.end_s - 1):%Y%m%d}"


def choose(period: str | None, first: str | None, last: str | None, zone: str | None, now_s: float) -> Period:
    """A day, month or year as `last` is included whole. Time that has not come yet is left out."""
    if period and (first or last):
        raise UsageError("give either a period or --from and --to, not both")
    if last and not first:
        raise UsageError("--to needs --from, to say where the period begins")
    place = _zone(zone)
    # Through the present minute, so that an alarm of a moment ago is in it.
    now = datetime.fromtimestamp(now_s // 60 * 60 + 60, place)
    if not first:
        first, *rest = re.split(r"(?i) (?:to|until|-|–) |\.\.", period or DEFAULT, maxsplit=1)
        last = rest[0] if rest else first
    last = last or "now"
    starts, ends = _readings(first, now), _readings(last, now)
    # One end can settle the other's order, as in 01/03/2026 to 31/03/2026.
    spans = {
        (starts[one][0].timestamp(), ends[other][1].timestamp())
        for one, other in product(starts, ends)
        if one == other or not (one and other)
    }
    if not spans:
        raise UsageError(f"{first!r} and {last!r} order day and month differently; write them as 2026-03-25")
    if len(spans) > 1:
        text, readings = (first, starts) if len(set(starts.values())) > 1 else (last, ends)
        one, other = (start for start, _ in readings.values())
        raise UsageError(
            f"{text!r} could be {one.day} {one:%B} or {other.day} {other:%B}; "
            f"write it as {one:%Y-%m-%d} or {other:%Y-%m-%d}"
        )
    chosen = Period(*spans.pop(), place)
    if chosen.start_s >= now.timestamp():
        raise UsageError(f"the period begins in the future, at {chosen.spell(chosen.start_s)}")
    if chosen.length_s <= 0:
        raise UsageError(f"the period must end after it begins, and this is {chosen}")
    return Period(chosen.start_s, min(chosen.end_s, now.timestamp()), place)


def _zone(name: str | None) -> tzinfo:
    if name is None:
        local: tzinfo = tz.tzlocal()
        return local
    for known in available_timezones():
        if known.casefold() == name.strip().replace(" ", "_").casefold():
            return ZoneInfo(known)
    raise UsageError(f"{name[:MAX_TEXT]!r} is not a time zone such as UTC or Europe/Berlin")


def _readings(typed: str, now: datetime) -> dict[str, Span]:
    """What the text can mean, by the order of day and month that each meaning takes."""
    text = " ".join(typed.lower().split()) if len(typed) <= MAX_TEXT else ""
    with suppress(ValueError, OverflowError):
        time = _TIME.search(text)
        date = text[: time.start()] if time else text
        relative = _relative(date, now)
        found = {"": relative} if relative else dict(_dated(date, now))
        if time:
            days = {order: start for order, (start, end) in found.items() if start + _UNITS["day"] == end}
            found = {order: (_at(day, time),) * 2 for order, day in days.items()}
        if found and all(1970 <= start.year <= 2200 for start, _ in found.values()):
            return found
    raise UsageError(f"{typed[:MAX_TEXT]!r} is not a date, or no such day exists; write it as {_EXAMPLES}")


def _relative(text: str, now: datetime) -> Span | None:
    text = {"today": "this day", "yesterday": "last day"}.get(text, text)
    if text == "now":
        return now, now
    if (parts := re.fullmatch(r"(?:last |past )?(\d+) ?([a-z]+)( ago)?", text)) and parts[2] in _UNIT_OF:
        unit = _UNIT_OF[parts[2]]
        # Hours are real hours, even across a change of the clocks.
        start = (now.astimezone(UTC) if unit == "hour" else now) - int(parts[1]) * _UNITS[unit]
        return start, start if parts[3] else now
    if text == "last hour":
        return _relative("1h", now)
    if parts := re.fullmatch(r"(this|last) (day|week|month|quarter|year)", text):
        today = (now - timedelta(minutes=1)).replace(hour=0, minute=0)
        start = {
            "day": today,
            "week": today - timedelta(today.weekday()),
            "month": today.replace(day=1),
            "quarter": today.replace(month=today.month - (today.month - 1) % 3, day=1),
            "year": today.replace(month=1, day=1),
        }[parts[2]] - (parts[1] == "last") * _UNITS[parts[2]]
        return start, start + _UNITS[parts[2]]
    return None


def _dated(text: str, now: datetime) -> Iterator[tuple[str, Span]]:
    def span(start: datetime, unit: str) -> Span:
        start = start.replace(tzinfo=now.tzinfo)
        return start, start + _UNITS[unit]

    def parse(forms: tuple[str, ...]) -> datetime | None:
        for form in forms:
            with suppress(ValueError):
                return datetime.strptime(text, form).replace(tzinfo=now.tzinfo)
        return None

    text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", text)
    text = re.sub(r"(?<=\d)(?:st|nd|rd|th)\b|\bof\b|^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*", " ", text)
    text = _MONTH.sub(lambda month: month[0][:3], " ".join(re.findall(r"\d+|[^\d\s,./_-]+", text)))
    if parts := re.fullmatch(r"(\d{4}) q ([1-4])", re.sub(r"(q \d) (\d{4})", r"\2 \1", text)):
        yield "", span(datetime(int(parts[1]), 3 * int(parts[2]) - 2, 1, tzinfo=UTC), "quarter")
    elif parts := re.fullmatch(r"(\d{4}) w (\d\d?)", text):
        yield "", span(datetime.fromisocalendar(int(parts[1]), int(parts[2]), 1), "week")
    elif _MONTH.fullmatch(text):  # the last month of that name that has begun
        number = datetime.strptime(text, "%b").replace(tzinfo=UTC).month
        yield "", span(datetime(now.year - (number > now.month), number, 1, tzinfo=UTC), "month")
    for order, forms in _DAYS.items():
        if day := parse(forms):
            yield order, span(day, "day")
    for unit, forms in _LONGER.items():
        if start := parse(forms):
            yield "", span(start, unit)


def _at(day: datetime, time: re.Match[str]) -> datetime:
    hour, minute = int(time["hour"]), int(time["minute"] or 0)
    if time["half"]:
        if not 1 <= hour <= 12:
            raise ValueError(time[0])
        hour = hour % 12 + 12 * (time["half"] == "pm")
    if time["zone"]:
        offset = "+0000" if time["zone"].isalpha() else time["zone"]
        day = day.replace(tzinfo=datetime.strptime(offset, "%z").tzinfo)
    return day + timedelta(1) if (hour, minute) == (24, 0) else day.replace(hour=hour, minute=minute)
