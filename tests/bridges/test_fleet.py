"""The fleet view's ordering and silence, in simulated time."""

from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console

from pdwatch.alarms.board import Moment
from pdwatch.bridges.fleet import GIVE_UP_S, Fleet
from pdwatch.cli.fleet_view import board
from pdwatch.messages import cursor, encode, iso_time, message
from tests.bridges.plant import Script, health, now


class View:
    """It starts at 1000 s."""

    def __init__(self, **options):
        self.time_s, self.asks, self.given = 1000.0, [], []
        self.fleet = Fleet(lambda _site, after: self.asks.append(after), self.now, **options)

    @property
    def now(self):
        return Moment(self.time_s, self.time_s)

    def take(self, kind, retained=False, site="north", **fields):
        payload = encode(message(kind, self.time_s) | fields)
        self.given += self.fleet.take(site, kind, payload, retained, self.now)

    def standing(self, last, alarms=(), started_s=0, **options):
        self.take("standing", started=iso_time(started_s), epoch=last[0], last=last, alarms=alarms, **options)

    def status(self, online=True, **options):
        self.take("status", online=online, reason=None if online else "lost", interval_s=5, **options)

    def wait(self, seconds):
        self.time_s += seconds
        self.given += self.fleet.tick(self.now)

    def answer(self, journal):
        while self.asks:
            after = self.asks.pop(0)
            self.take("journal", after=after, events=[each for each in journal if cursor(each) > after][:4])

    def board(self, height=20):
        screen = Console(width=140, markup=False)
        with screen.capture() as drawn:
            screen.print(board(SimpleNamespace(fleet=self.fleet, trouble=None), height))
        return drawn.get()

    def of(self, kind, name):
        return [each[name] for each in self.given if each["type"] == kind]


def journal():
    """Twelve events over two runs, each naming the one before."""
    runs = Script(1), Script(2, 6)
    for run in runs:
        run.come_and_go(2)
    events = runs[0].events + runs[1].events
    places = [(1, 0), *map(cursor, events)]
    return [{**event, "previous": before} for event, before in zip(events, places, strict=False)]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.tuples(st.integers(0, 11), st.booleans()), max_size=40))
def test_any_loss_repetition_or_disorder_gives_each_event_once_in_order(arrivals):
    events, view = journal(), View()
    view.standing((1, 0))
    for index, answered in arrivals:
        view.take("alarm", **events[index])
        if answered:
            view.answer(events)
    view.standing((2, 12))
    view.answer(events)
    view.wait(2 * GIVE_UP_S)
    assert view.of("alarm", "seq") == list(range(1, 13))
    assert view.of("gap", "site") == []


def test_it_begins_with_the_alarms_that_stand():
    events, view = journal(), View()
    view.standing((2, 10), [events[9]], retained=True)
    view.take("alarm", **events[10])
    assert (view.of("alarm", "seq"), view.asks) == ([10, 11], [])


def test_a_site_that_started_after_the_view_is_followed_from_its_start():
    view = View()
    view.standing((2, 12), started_s=1001)
    view.answer(journal())
    assert view.of("alarm", "seq") == list(range(7, 13))


def test_history_ends_without_a_gap_at_a_site_that_has_sent_nothing():
    view = View(history=True)
    view.standing((3, 0))
    view.answer(journal())
    view.wait(2 * GIVE_UP_S)
    assert (view.of("alarm", "seq"), view.of("gap", "site")) == (list(range(1, 13)), [])


def test_a_hole_that_cannot_be_filled_is_reported_and_hides_nothing():
    events, view = journal(), View()
    view.standing((1, 0))
    view.take("alarm", **events[3])
    view.wait(GIVE_UP_S / 2)
    assert view.given == []
    view.wait(GIVE_UP_S)
    view.take("alarm", **events[4])
    assert [each.get("seq", each["type"]) for each in view.given] == ["gap", 4, 5]


def test_an_alarm_is_shown_though_its_site_died_before_sending_the_event():
    view = View()
    view.standing((1, 0), journal()[:1], retained=True)
    view.wait(2 * GIVE_UP_S)
    assert view.of("alarm", "seq") == [1]


def test_a_site_whose_numbers_start_again_is_not_taken_for_repeating():
    view = View()
    view.standing((2, 12))
    view.standing((1, 3), retained=True)
    assert view.asks == []
    view.standing((1, 0))
    view.take("alarm", **journal()[0])
    assert view.of("alarm", "seq") == [1]


def test_silence():
    view = View(expected=["south"])
    view.status(retained=True)
    assert view.given == []
    view.wait(16)
    assert sorted(view.of("site", "site")) == ["north", "south"]
    view.status()
    view.wait(14)
    view.status(online=False)
    assert view.of("site", "online") == [False, False, True, False]


def test_an_outage_of_the_broker_is_not_the_silence_of_a_site():
    view = View()
    view.status()
    view.time_s += 3600
    view.fleet.reconnected(view.now)
    view.wait(15)
    assert view.of("site", "online") == [True]
    view.wait(5)
    assert view.of("site", "online") == [True, False]


@pytest.mark.parametrize("kind", ["status", "standing", "health", "alarm", "journal"])
@pytest.mark.parametrize("payload", [b"\xff", b"[]", b"null", b'{"schema": 2}', b'{"schema": 1}'])
def test_junk_is_reported_once(kind, payload):
    view = View()
    seen = [each for _ in range(2) for each in view.fleet.take("north", kind, payload, False, view.now)]
    assert [each["type"] for each in seen] == ["problem"]


def test_a_site_cannot_speak_for_another():
    view = View()
    view.standing((1, 0))
    view.given += view.fleet.take(
        "north", "alarm", encode({**journal()[0], "site": "south"}), False, view.now
    )
    assert view.of("alarm", "site") == ["north"]


def test_the_board_calls_no_site_normal_whose_alarms_it_cannot_read():
    view = View()

    def state():
        view.status()
        view.take("health", **health("generator"))
        return view.board().splitlines()[2].split()[1:]

    assert state() == ["not", "heard", "yet"]
    view.standing((1, 0))
    assert state()[0] == "normal"
    view.standing((1, 1), [{"id": 1, "priority": "urgent"}])
    assert state()[0] == "UNREADABLE"
    view.wait(16)
    view.standing((1, 0))
    assert state()[0] == "normal"


def test_the_board_puts_the_worst_first_and_keeps_text_inert():
    view, script = View(), Script()
    script.raise_alarm("[red]cable\x1b[2J")
    script.raise_alarm(rule="arcing", priority="high")
    for site in "a-well", "b-low", "c-dead", "d-high":
        view.status(site != "c-dead", site=site)
        view.take("health", site=site, **health("generator"))
    script.board.start_maintenance("transformer", False, "kim", "outage", 60, now())
    view.standing((1, 3), script.events[:1], site="b-low")
    view.standing((1, 3), script.events[1:], site="d-high")
    title, _, *rows, caption = view.board(7).splitlines()
    assert title.strip() == "Sites: 4, online: 3, silent: 1. Standing alarms: 2"
    assert [row.split()[0] for row in rows] == ["d-high", "c-dead", "b-low"]
    assert "[red]cable\ufffd[2J" in rows[2]
    assert "2 more" in caption
