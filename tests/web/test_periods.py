from datetime import UTC, datetime

import pytest

from pdwatch.errors import UsageError
from pdwatch.web.report.periods import choose

NOW_S = datetime(2026, 11, 18, 10, 29, 30, tzinfo=UTC).timestamp()


def span(period=None, first=None, last=None, zone="UTC"):
    chosen = choose(period, first, last, zone, NOW_S)
    return [f"{datetime.fromtimestamp(each, UTC):%Y-%m-%d %H:%M}" for each in (chosen.start_s, chosen.end_s)]


@pytest.mark.parametrize(
    "text",
    [
        *("2026-03-25", "2026/3/25", "20260325", "25.03.2026", "25/3/26", "3/25/2026", "25-Mar-26"),
        *("25 MARCH 2026", "March 25th, 2026", " Wednesday 25th of March 2026 "),
    ],
)
def test_a_day_however_it_is_spelt(text):
    assert span(text) == span(first=text, last=text) == ["2026-03-25 00:00", "2026-03-26 00:00"]


@pytest.mark.parametrize(
    ("text", "start", "end"),
    [
        *(
            (text, "2026-03-01 00:00", "2026-04-01 00:00")
            for text in ("2026-03", "3/2026", "March 2026", "mar")
        ),
        ("01/03/2026 to 31/03/2026", "2026-03-01 00:00", "2026-04-01 00:00"),
        ("December", "2025-12-01 00:00", "2026-01-01 00:00"),
        ("2026-11", "2026-11-01 00:00", "2026-11-18 10:30"),
        ("2025-11", "2025-11-01 00:00", "2025-12-01 00:00"),
        ("2025", "2025-01-01 00:00", "2026-01-01 00:00"),
        ("Q2 2026", "2026-04-01 00:00", "2026-07-01 00:00"),
        ("2026-W10", "2026-03-02 00:00", "2026-03-09 00:00"),
        ("Yesterday", "2026-11-17 00:00", "2026-11-18 00:00"),
        ("last week", "2026-11-09 00:00", "2026-11-16 00:00"),
        ("last month", "2026-10-01 00:00", "2026-11-01 00:00"),
        ("7d", "2026-11-11 10:30", "2026-11-18 10:30"),
        (None, "2026-10-19 10:30", "2026-11-18 10:30"),
        ("2026-03-25T06:15:00+02:00..2026-03-25 2pm", "2026-03-25 04:15", "2026-03-25 14:00"),
    ],
)
def test_longer_periods(text, start, end):
    assert span(text) == [start, end]


def test_a_day_is_local_even_when_the_clocks_change():
    assert span("2026-03-29", zone="europe/berlin") == ["2026-03-28 23:00", "2026-03-29 22:00"]


def test_a_time_ago_is_a_moment():
    assert span(first="14 days ago", last="7 days ago") == ["2026-11-04 10:30", "2026-11-11 10:30"]


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"period": "03/04/2026"}, "could be 3 April or 4 March"),
        ({"period": "2026-02-30"}, "is not a date"),
        ({"period": "2026-13-01"}, "is not a date"),
        ({"period": "last 99999999999 years"}, "is not a date"),
        ({"period": "2027"}, "in the future"),
        ({"first": "2026-05-02", "last": "2026-04-01"}, "must end after it begins"),
        ({"first": "25/03/2026", "last": "04/25/2026"}, "order day and month differently"),
        ({"last": "2026-04-01"}, "needs --from"),
        ({"zone": "Mars"}, "not a time zone"),
    ],
)
def test_a_wrong_date_is_named(asked, message):
    with pytest.raises(UsageError, match=message):
        span(**asked)
