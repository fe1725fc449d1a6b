from itertools import cycle, islice

import pytest

from pdwatch.alarms.board import Board, Key, Moment
from pdwatch.alarms.floor import company_of
from pdwatch.alarms.rules import Rules
from pdwatch.alarms.span import Heard
from pdwatch.config.rules import RuleSettings
from pdwatch.labels import RULES
from pdwatch.messages import unix_time

FEEDS = {**RULES["audio"], "unknown": "unknown", "overload": "overload", None: None}


class Plant:
    def __init__(self, signal="audio", frequency_hz=None):
        self.events, self.windows = [], 0
        self.board = Board(1, 0, self.events.append)
        self.rules = Rules(RuleSettings(), self.board, Key("g", False, "", frequency_hz), signal)

    @property
    def now(self):
        return Moment(self.windows / 6, self.windows / 6)

    def hear(self, seconds, *labels, level_db=-30.0, floor_db=-60.0):
        """A label that ends in `?` is disputed."""
        for word in islice(cycle(labels), round(6 * seconds)):
            label, disputed = word and word.removesuffix("?"), bool(word and word.endswith("?"))
            self.windows += 1
            if label:
                self.rules.floor.hear(floor_db, 1 / 6, 12, company_of(label, FEEDS[label]))
            self.rules.hear_window(
                1 / 6, FEEDS[label], Heard(label, level_db, 100.0, 50.02, disputed), self.now
            )
        return self

    def trigger(self, seconds, per_second, armed_s=1.0, every=1):
        for second in range(seconds):
            self.windows += 6
            count = per_second * (second % every == 0)
            pulses = [
                ("discharge", self.now.wall_s + n / 2 / count, Heard("cavity", -6.0)) for n in range(count)
            ]
            self.rules.hear_pulses(1.0, armed_s, pulses, True, self.now)
        return self

    @property
    def story(self):
        return [(round(unix_time(e["time"])), e["event"], e["label"], e["priority"]) for e in self.events]


def test_pd_raises_once_with_its_reason():
    plant = Plant(frequency_hz=4.2e6).hear(3600, "pd", "pd", "exciter")
    assert plant.story == [(60, "raised", "pd", "low")]
    assert (
        plant.events[0]["reason"]
        == "PD at 4.2 MHz in 67 % of windows for 60 s, 100 pulses/s, locked to 50 Hz"
    )


@pytest.mark.parametrize("labels", [("pd", "exciter", "exciter", "exciter"), ("arcing", *["exciter"] * 40)])
def test_a_share_under_the_limit_never_raises(labels):
    assert Plant().hear(3600, *labels).story == []


@pytest.mark.parametrize(("label", "seconds"), [("pd", 17), ("arcing", 5), ("unknown", 140), ("overload", 5)])
def test_a_burst_does_not_raise(label, seconds):
    assert Plant().hear(600, "exciter").hear(seconds, label).hear(600, "exciter").story == []


def test_a_source_that_wavers_raises_once():
    labels = "pd", "corona", "micro_sparking", *["random_noise"] * 5
    assert [event[1] for event in Plant().hear(3600, *labels).story] == ["raised"]


def test_arcing_is_high_and_separate_from_a_shelved_alarm():
    plant = Plant().hear(100, "pd")
    plant.board.shelve(plant.board.find(1), "x", "known", 9999, plant.now)
    assert plant.hear(20, "arcing").story[-1] == (106, "raised", "arcing", "high")
    assert [alarm.state for alarm in plant.board.alarms.values()] == ["shelved", "unacknowledged"]


def test_arcing_for_four_seconds_a_minute_raises_once_and_stands():
    plant = Plant()
    for _ in range(60):
        plant.hear(56, "exciter").hear(4, "arcing")
    assert plant.story == [(300, "raised", "arcing", "high")]
    assert plant.events[0]["reason"].startswith("Arcing for 20 s in all within 10 min")


@pytest.mark.parametrize("label", ["pd", "arcing"])
def test_it_clears_after_ten_quiet_minutes(label):
    plant = Plant().hear(100, label).hear(1000, "exciter")
    assert [event[1] for event in plant.story] == ["raised", "cleared"]
    assert plant.story[1][0] == pytest.approx(700, abs=2)


def test_a_share_between_the_limits_holds_the_alarm():
    assert len(Plant().hear(100, "pd").hear(3600, "pd", *["exciter"] * 5).story) == 1


@pytest.mark.parametrize(
    ("labels", "floor_db"),
    [
        ((None,), -60),
        ((None, None, "exciter"), -60),
        (("overload",), -60),
        (("unknown",), -60),
        (("arcing",), -60),
        (("random_noise",), -80),
    ],
)
def test_what_cannot_show_health_holds_the_alarm(labels, floor_db):
    plant = Plant().hear(100, "pd").hear(7200, *labels, floor_db=floor_db)
    assert plant.board.find(1).active


def test_a_rule_needs_half_of_its_span_valid():
    assert Plant().hear(600, "pd", None, None).story == []
    assert len(Plant().hear(600, "pd", "pd", None).story) == 1


def test_a_fault_still_raises_below_a_collapsed_floor():
    assert len(Plant().hear(60, "random_noise").hear(60, "pd", floor_db=-90).story) == 1


def test_the_end_of_a_long_broadcast_is_no_collapse():
    plant = (
        Plant()
        .hear(60, "random_noise")
        .hear(8 * 3600, "data_modulation", floor_db=-30)
        .hear(10, "random_noise")
    )
    assert not plant.rules.floor.collapsed


def test_priority_rises_for_each_6_db_over_the_accepted_level():
    plant = Plant().hear(100, "pd").hear(100, "pd", level_db=-24.5).hear(100, "pd", level_db=-23.5)
    plant.board.accept(plant.board.find(1), plant.rules.level_db("discharge"), "x", None, plant.now)
    plant.hear(100, "pd", level_db=-18).hear(100, "pd", level_db=-11).hear(100, "pd", level_db=-30)
    assert [(event["event"], event["priority"], event["state"]) for event in plant.events] == [
        ("raised", "low", "unacknowledged"),
        ("escalated", "medium", "unacknowledged"),
        ("accepted", "low", "acknowledged"),
        ("escalated", "medium", "unacknowledged"),
        ("escalated", "high", "unacknowledged"),
    ]


def test_a_gain_change_starts_a_new_baseline():
    plant = Plant().hear(100, "pd")
    plant.rules.change_gain("attenuator off")
    plant.hear(100, "pd", level_db=0, floor_db=-30).hear(100, "pd", level_db=7, floor_db=-30)
    assert [event[1] for event in plant.story] == ["raised", "rebaselined", "escalated"]


def test_lasting_unknown_and_overload_have_alarms_of_their_own():
    assert Plant().hear(400, "unknown").story == [(300, "raised", "unknown", "low")]
    assert Plant().hear(20, "overload").story == [(10, "raised", "overload", "high")]


def test_new_settings_keep_what_was_heard():
    plant = Plant().hear(30, "pd")
    plant.rules.configure(RuleSettings(discharge={"span_s": 20}))
    assert plant.hear(1, "pd").story == [(31, "raised", "pd", "low")]


def test_nearness_grows_towards_firing():
    plant = Plant().hear(60, "exciter").hear(9, "pd")
    (discharge,) = [rule for rule in plant.rules.nearness() if rule["rule"] == "discharge"]
    assert (discharge["share"], discharge["nearness"]) == pytest.approx((0.15, 0.5))


def test_uhf_needs_a_lasting_pulse_a_second():
    assert Plant("captures").trigger(600, 1).story == [(60, "raised", "cavity", "low")]
    assert Plant("captures").trigger(600, 1, every=2).story == []
    assert Plant("captures").trigger(600, 500, every=200).story == []


def test_uhf_rate_leaves_dead_time_out_and_an_idle_scope_clears():
    plant = Plant("captures").trigger(100, 20, armed_s=0.1).trigger(700, 0)
    assert plant.events[0]["reason"] == "Cavity discharge for 60 s, 200 pulses/s"
    assert plant.events[1]["event"] == "cleared"


@pytest.mark.parametrize(
    ("burst", "label"),
    [(("arcing", "arcing", "overload"), "arcing"), (("overload", "overload", "arcing"), "overload")],
)
def test_bursts_that_clip_still_add_up(burst, label):
    plant = Plant()
    for _ in range(20):
        plant.hear(56, "exciter").hear(4, *burst)
    assert plant.story == [(300, "raised", label, "high")]


def test_a_closed_alarm_is_not_raised_again_by_old_arcing():
    plant = Plant().hear(60, "arcing").hear(60, "exciter")
    plant.board.close(plant.board.find(1), "x", "mended", plant.now)
    assert plant.hear(600, "exciter").board.alarms == {}


def test_a_shelved_alarm_that_comes_back_worse_is_seen():
    plant = Plant().hear(100, "pd", level_db=-50)
    plant.board.shelve(plant.board.find(1), "x", "known", 9999, plant.now)
    plant.hear(700, "exciter").hear(60, "pd", level_db=-20)
    assert (plant.board.find(1).state, plant.board.find(1).priority) == ("unacknowledged", "high")


def test_neither_a_dip_nor_a_fault_moves_the_floors_reference():
    plant = (
        Plant()
        .hear(600, "random_noise")
        .hear(10, "random_noise", floor_db=-70)
        .hear(60, "arcing", floor_db=-80)
    )
    assert not plant.rules.floor.collapsed
    plant.hear(3600, "pd", floor_db=-40)
    assert plant.rules.floor.reference_db == pytest.approx(-60, abs=0.01)
    assert plant.hear(4, "random_noise", floor_db=-75).rules.floor.collapsed


@pytest.mark.parametrize(
    ("first", "then", "drop_db", "collapses"),
    [
        ("process_noise", "random_noise", 22, False),
        ("process_noise", "random_noise", 26, True),
        ("exciter", "exciter", 22, False),
        ("exciter", "exciter", 26, True),
        ("exciter", "random_noise", 15, True),
        ("random_noise", "process_noise", 15, True),
    ],
)
def test_a_drive_that_stops_is_told_from_an_unplugged_sensor(first, then, drop_db, collapses):
    assert Plant().hear(600, first).hear(10, then, floor_db=-60 - drop_db).rules.floor.collapsed == collapses


@pytest.mark.parametrize(
    ("labels", "at_s", "reason"),
    [
        (["arcing?", "process_noise"], 41, "Arcing for 20 s in all within 10 min"),
        (["arcing?", *["process_noise"] * 23], 481, "Arcing for 20 s in all within 10 min"),
        (["arcing?", "arcing", *["process_noise"] * 46], 481, "Arcing for 10 s in all within 10 min"),
        (["pd?", "pd?", "exciter", "exciter", "exciter"], 300, "PD in 40 % of windows for 5 min"),
        (["pd?", "pd", "exciter", "exciter", "exciter"], 300, "PD in 20 % of windows for 5 min"),
    ],
)
def test_what_only_the_second_opinion_holds_back_raises_a_low_alarm(labels, at_s, reason):
    plant = Plant().hear(1800, *labels)
    assert plant.story == [(at_s, "raised", "unknown", "low")]
    assert plant.events[0]["reason"].startswith(f"Disputed, and perhaps a healthy source: {reason}")
    assert plant.hear(1300, "exciter").story[-1][1] == "cleared"


def test_a_few_disputed_windows_raise_nothing_and_add_no_second_alarm():
    assert Plant().hear(1800, "pd?", *["exciter"] * 5).hear(1800, "arcing?", *["exciter"] * 39).story == []
    bursts = Plant().hear(1800, *["exciter"] * 336, *["arcing?"] * 3, *["arcing"] * 21)
    assert [label for _, _, label, _ in bursts.story] == ["arcing"]


def test_disputed_windows_hold_a_standing_alarm():
    assert "cleared" not in [event["event"] for event in Plant().hear(100, "pd").hear(1800, "pd?").events]
