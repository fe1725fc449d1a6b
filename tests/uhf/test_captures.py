import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from pdwatch.errors import ModelError
from pdwatch.features.sets import feature_set
from pdwatch.pipeline.captures import CaptureAnalyser, floor_v, usable_rows
from pdwatch_drivers.simulated import uhf
from pdwatch_drivers.source import Idle
from tests.uhf.captures import capture_of, live_captures


def simulate(kind, count=20, **options):
    rng = np.random.default_rng(3)
    return uhf.segments(kind, count, uhf.Site.draw(rng), rng, **options)


def labels(model, capture):
    return [result.label for result in CaptureAnalyser(model).feed(capture)]


def test_a_live_source_gives_a_full_result_for_each_segment(shipped):
    analyser, captures = (
        CaptureAnalyser(shipped),
        list(itertools.islice(live_captures("surface", 100, 50), 6)),
    )
    results = [result for capture in captures for result in analyser.feed(capture)]
    assert [result.index for result in results] == list(range(300))
    assert {result.label for result in results} <= set(uhf.DEFECTS)
    last, measures = results[-1], results[-1].measures
    assert last.time_s == captures[-1].time_s + captures[-1].trigger_offsets_s[-1]
    assert last.offset_s == pytest.approx(last.time_s - captures[0].time_s, abs=1e-6)
    assert (last.kind, last.quality, last.model) == ("capture", "ok", shipped.id)
    assert tuple(last.features) == shipped.manifest.feature_names
    assert np.array_equal(last.samples, captures[-1].volts[-1])
    assert (measures["mains_locked"], measures["phase_reference"]) == (True, "relative")
    assert measures["mains_hz"] == pytest.approx(50, abs=0.1)
    assert measures["pulse_rate_hz"] == pytest.approx(100, rel=0.2)
    assert last.pulses.tolist() == [pytest.approx([measures["phase_deg"], measures["peak_v"]])]


def test_measures_are_those_of_a_known_pulse(shipped):
    time_s = np.arange(-1500, 1500) / uhf.RATE_HZ
    pulse = 2 * np.exp(-((time_s / 10e-9) ** 2) / 4) * np.cos(2 * np.pi * 600e6 * time_s)
    volts = 0.5 + pulse + np.random.default_rng(0).normal(0, 0.01, len(time_s))
    (result,) = CaptureAnalyser(shipped).feed(capture_of(volts))
    expected = {"peak_v": 2, "floor_v": 0.01, "duration_s": 10e-9, "bandwidth_hz": 600e6}
    assert {name: result.measures[name] for name in expected} == pytest.approx(expected, rel=0.1)
    assert (result.time_s, result.offset_s, result.pulses, result.measures["pulse_rate_hz"]) == (None,) * 4


def test_bad_segments_get_a_reason_and_spare_the_others(shipped):
    volts = simulate("floating", 7)
    volts[0], volts[1, 5], volts[2, 9], volts[5] = 0.3, np.nan, np.inf, 4
    volts[3], volts[4] = np.clip(volts[3], -0.8, 0.8), np.clip(100 * volts[4], -1, 1)
    capture = capture_of(volts, clipped=[False, False, False, True, True, True, False])
    results = CaptureAnalyser(shipped).feed(capture)
    qualities = ["silent", "non_finite", "non_finite", "clipped", "overloaded", "overloaded", "ok"]
    assert [result.quality for result in results] == qualities
    assert [at for at, result in enumerate(results) if result.label is not None] == [3, 6]
    assert results[0].measures["floor_v"] == 0
    assert results[1].measures["peak_v"] is None
    assert results[4].measures["peak_v"] == pytest.approx(1)
    assert np.array_equal(usable_rows(capture, uhf.RATE_HZ), volts[[3, 6]])
    assert labels(shipped, capture_of(np.zeros((2, 2000)), 10e9)) == [None, None]


def test_a_forced_capture_gives_the_floor_and_no_pulse(shipped):
    analyser, forced = CaptureAnalyser(shipped), capture_of(simulate("noise"), armed_s=1, forced=True)
    assert analyser.feed(forced) == []
    assert len(usable_rows(forced, uhf.RATE_HZ)) == 0
    assert floor_v(forced) == pytest.approx(0.03, rel=0.05)
    assert floor_v(capture_of(np.full(1002, 0.1))) == 0
    assert np.isnan(floor_v(capture_of(np.full(1002, np.nan))))
    analyser.idle(Idle(2))
    first = analyser.feed(capture_of(simulate("cavity"), armed_s=1))[0]
    assert (first.index, first.measures["pulse_rate_hz"]) == (0, 5)


def test_a_files_rate_comes_from_its_trigger_times(shipped):
    last = CaptureAnalyser(shipped).feed(capture_of(simulate("cavity"), offsets_s=np.arange(20) / 7))[-1]
    assert (last.measures["pulse_rate_hz"], last.offset_s) == pytest.approx((7, 19 / 7))


@pytest.mark.parametrize("rate_hz", [2.5e9, 4e9, 10e9, 40e9])
def test_other_rates_are_resampled(shipped, rate_hz):
    def tone(rate_hz):
        return 3 + np.sin(2 * np.pi * 437e6 * np.arange(round(200e-9 * rate_hz)) / rate_hz)

    (row,) = usable_rows(capture_of(tone(rate_hz), rate_hz), uhf.RATE_HZ)
    np.testing.assert_allclose(row[20:-20], tone(uhf.RATE_HZ)[20:-20], atol=0.02)
    volts = simulate("surface", points=round(200e-9 * rate_hz), rate_hz=rate_hz)
    assert labels(shipped, capture_of(volts, rate_hz)).count("surface") >= 15


@pytest.mark.parametrize(
    ("points", "rate_hz", "message"),
    [
        (1002, 1e9, "1 GS/s does not fit a model made for 5 GS/s"),
        (1002, 1e15, "does not fit"),
        (499, 5e9, "499 points is too short"),
        (1002, 20e9, "it takes 2000 or more"),
    ],
)
def test_a_capture_that_does_not_fit_is_refused(shipped, points, rate_hz, message):
    with pytest.raises(ModelError, match=message):
        labels(shipped, capture_of(simulate("cavity", 1, points=points), rate_hz))


def test_the_model_can_be_replaced(shipped):
    analyser, capture = CaptureAnalyser(shipped), capture_of(simulate("cavity", 1))
    analyser.feed(capture)
    analyser.model = replace(shipped, id="another")
    assert [(result.index, result.model) for result in analyser.feed(capture)] == [(1, "another")]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["packets", "transient", "wide"])
@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    rows=arrays(
        np.float32,
        st.tuples(st.integers(0, 2), st.integers(500, 700)),
        elements=st.floats(-(2.0**99), 2.0**99, width=32),
    )
)
def test_features_are_finite_for_any_finite_rows(name, rows):
    features = feature_set(name)
    found = features.extract(rows)
    assert found.features.shape == (len(rows), len(features.names))
    assert np.isfinite(found.features.astype(np.float32)).all()
