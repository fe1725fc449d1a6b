from contextlib import suppress

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pdwatch.alarms.board import Board, Key, Moment
from pdwatch.alarms.health import Finding, HealthAlarm, Symptoms
from pdwatch.errors import PdwatchError

PD, ARCING = Key("g", False, "discharge"), Key("g", False, "arcing")


def at(steady_s, wall_s=None):
    return Moment(1e9 + steady_s if wall_s is None else wall_s, steady_s)


@pytest.fixture
def events():
    return []


@pytest.fixture
def board(events):
    board = Board(7, 0, events.append)
    board.raise_alarm(PD, at(0))
    return board


def states(events):
    return [(event["event"], event["state"]) for event in events[1:]]


def test_an_alarm_that_clears_unseen_waits_for_its_acknowledgement(board, events):
    board.clear(board.find(1), "", at(1))
    board.raise_alarm(PD, at(2))
    board.clear(board.find(1), "", at(3))
    board.acknowledge(board.find(1), "ann", "seen", at(4))
    assert states(events) == [
        ("cleared", "returned"),
        ("raised", "unacknowledged"),
        ("cleared", "returned"),
        ("acknowledged", "normal"),
    ]
    assert (events[-1]["by"], events[-1]["note"], board.alarms) == ("ann", "seen", {})


def test_a_refused_command_changes_nothing(board, events):
    board.acknowledge(board.find(1), "ann", None, at(1))
    with pytest.raises(PdwatchError, match="it is acknowledged"):
        board.acknowledge(board.find(1), "bob", None, at(2))
    assert len(events) == board.seq == 2


def test_shelving_expires_by_the_steady_clock_whatever_the_date_does(board, events):
    board.shelve(board.find(1), "ann", "known", 100, at(0))
    board.expire(at(99, wall_s=2e9))
    assert board.find(1).state == "shelved"
    board.expire(at(100, wall_s=0))
    assert states(events)[-1] == ("unshelved", "unacknowledged")


@pytest.mark.parametrize(("wall_s", "left_s"), [(1e9 + 40, 60), (1e9 + 500, 0), (0, 100)])
def test_shelving_outlasts_a_restart_but_never_grows(board, events, wall_s, left_s):
    board.shelve(board.find(1), "ann", "known", 100, at(0))
    again = Board(8, 2, events.append)
    again.restore(events[-1:], at(5000, wall_s))
    if left_s:
        again.expire(at(5000 + left_s - 1))
        assert again.find(1).state == "shelved"
    again.expire(at(5000 + left_s))
    assert again.find(1).state == "unacknowledged"


def test_a_shelved_alarm_comes_back_when_it_gets_worse(board, events):
    board.shelve(board.find(1), "ann", "known", 100, at(0))
    board.escalate(board.find(1), 1, at(1))
    board.expire(at(200))
    assert states(events)[1:] == [("escalated", "unacknowledged")]


def test_maintenance_records_alarms_and_ends_by_itself(board, events):
    board.start_maintenance("g", False, "ann", "brushes", 100, at(0))
    board.raise_alarm(ARCING, at(1))
    board.raise_alarm(ARCING._replace(source="other"), at(1))
    board.clear(board.find(1), "", at(2))
    assert [alarm.state for alarm in board.alarms.values()] == ["out_of_service"] * 3 + ["unacknowledged"]
    board.expire(at(100))
    assert [(alarm.key[:3:2], alarm.state) for alarm in board.alarms.values()] == [
        (("g", "arcing"), "unacknowledged"),
        (("other", "arcing"), "unacknowledged"),
    ]


def test_a_simulated_source_has_alarms_of_its_own(board):
    assert board.active(PD._replace(simulated=True)) is None


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.tuples(st.integers(0, 8), st.sampled_from([PD, ARCING])), min_size=20, max_size=60))
@example([(0, PD), (1, PD), (3, PD), (0, PD)])
@example([(0, PD), (1, PD), (3, PD), (3, PD), (5, PD), (3, PD), (0, PD), (8, PD)])
def test_whatever_happens_an_active_fault_ends_up_in_sight(steps):
    events = []
    board = Board(1, 0, events.append)
    for second, (action, key) in enumerate(steps):
        now, active = at(second), board.active(key)
        board.expire(now)
        if action == 0 and not active:
            board.raise_alarm(key, now)
        elif action == 1 and active:
            board.clear(active, "", now)
        elif action == 2 and active:
            board.escalate(active, 1, now)
        elif action == 3:
            board.start_maintenance("g", False, "x", "y", 4, now)
        for alarm in [alarm for alarm in board.alarms.values() if alarm.key == key]:
            with suppress(PdwatchError):
                if action == 4:
                    board.acknowledge(alarm, "x", None, now)
                elif action == 5:
                    board.shelve(alarm, "x", "y", 3, now)
                elif action == 6:
                    board.unshelve(alarm, "x", None, now)
                elif action == 7:
                    board.close(alarm, "x", None, now)
    board.expire(at(1000))
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    for alarm in board.alarms.values():
        assert alarm.state in (("unacknowledged", "acknowledged") if alarm.active else ("returned",))
    restored = Board(2, board.seq, events.append)
    last = {event["id"]: event for event in events}
    restored.restore([event for event in last.values() if event["state"] != "normal"], at(0))
    assert restored.alarms == board.alarms


@pytest.mark.parametrize(
    ("symptom", "cause"),
    [(None, "no_samples"), ("silent", "flat_input"), ("non_finite", "bad_samples"), ("clipped", "clipping")],
)
def test_health_changes_within_four_seconds(symptom, cause):
    symptoms = Symptoms()
    for window in range(84):
        if window < 60 or symptom:
            symptoms.note("ok" if window < 60 else symptom, at(window / 6))
        if window == 59:
            assert symptoms.findings(at(10)) == []
    assert [finding.cause for finding in symptoms.findings(at(14))] == [cause]


def test_a_flapping_source_has_one_health_alarm(events):
    alarm = HealthAlarm(Board(1, 0, events.append), Key("g", False, "health"))
    for second in range(200):
        alarm.judge(
            Finding("failure", "no_samples", "") if second < 100 and second % 5 == 0 else None, at(second)
        )
    assert [event["event"] for event in events] == ["raised", "cleared"]


def test_accepting_a_floor_does_not_lower_the_priority_of_being_blind(events):
    board = Board(1, 0, events.append)
    HealthAlarm(board, Key("g", False, "health")).judge(Finding("failure", "floor_collapsed", ""), at(0))
    board.accept(board.find(1), None, "ann", None, at(1))
    assert (events[-1]["state"], events[-1]["priority"]) == ("acknowledged", "medium")


def test_a_health_alarm_follows_a_lasting_change_of_cause(events):
    alarm = HealthAlarm(Board(1, 0, events.append), Key("g", False, "health"))
    for second in range(100):
        alarm.judge(
            Finding("failure", "flat_input" if second > 50 or second % 2 else "no_samples", ""), at(second)
        )
    assert [(event["event"], event["label"]) for event in events] == [
        ("raised", "no_samples"),
        ("updated", "flat_input"),
    ]


def test_of_two_alarms_for_one_fault_the_later_is_restored(board, events):
    Board(8, 1000, events.append).raise_alarm(PD, at(1))
    again = Board(9, 1001, events.append)
    again.restore(list(events), at(2))
    assert (list(again.alarms), events[-1]["id"], events[-1]["event"]) == ([1001], 1, "closed")
