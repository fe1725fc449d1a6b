from itertools import pairwise

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from pdwatch.pipeline.quality import assess
from pdwatch.pipeline.ring import RingBuffer
from pdwatch.pipeline.windows import Windower
from pdwatch_drivers.source import Block, Tuning


def noise(count, level=0.01, seed=0):
    return np.random.default_rng(seed).normal(0, level, count).astype(np.float32)


def cut(blocks, hop=4000):
    windower = Windower(hop)
    return [*(windows for block in blocks for windows in windower.push(block)), *windower.end()]


def blocks_of(samples, rate_hz, frames):
    return [Block(samples[at : at + frames, None], rate_hz) for at in range(0, len(samples), frames)]


def rows(batches):
    return np.concatenate([windows.samples for windows in batches])


def each(batches, name):
    return [value for windows in batches for value in getattr(windows, name)]


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 20), st.integers(1, 50), st.lists(st.integers(0, 70), max_size=30))
def test_the_ring_cuts_the_same_windows_from_any_blocks(size, hop, lengths):
    stream, ring = np.arange(sum(lengths), dtype=np.float32), RingBuffer(size, hop)
    got = [row.tolist() for a, b in pairwise(np.cumsum([0, *lengths])) for row in ring.push(stream[a:b])]
    assert got == [stream[at : at + size].tolist() for at in range(0, len(stream) - size + 1, hop)]


@pytest.mark.parametrize("rate_hz", [6000, 11_025, 24_000, 44_100, 48_000, 192_000])
@pytest.mark.parametrize("hop", [1500, 4000, 9000])
def test_resampling_keeps_its_state_between_blocks(rate_hz, hop):
    samples = noise(rate_hz)
    samples[0] = 0
    whole = soxr.resample(samples, rate_hz, 24_000) if rate_hz != 24_000 else samples
    batches = cut(blocks_of(samples, rate_hz, 207), hop)
    starts = range(0, 24_000 - 4000 + 1, hop)
    np.testing.assert_allclose(rows(batches), [whole[at : at + 4000] for at in starts], atol=1e-7)
    assert each(batches, "offsets_s") == pytest.approx([at / 24_000 for at in starts])
    assert set(each(batches, "qualities")) == {"ok"}


@pytest.mark.parametrize("change", [{"gap": True}, {"tuning": Tuning(1e6)}])
def test_no_window_spans_a_gap_or_a_retune(change):
    before, after = np.full((7000, 1), 0.1, np.float32), np.full((5000, 1), 0.2, np.float32)
    batches = cut([Block(before, 24_000, 100.0), Block(after, 24_000, 200.0, **change)])
    assert [set(row.tolist()) for row in rows(batches)] == [{before[0, 0]}, {after[0, 0]}]
    assert [(windows.first_index, windows.continues) for windows in batches] == [(0, False), (1, False)]
    times_s = [windows.origin_s + windows.offsets_s[0] for windows in batches]
    assert times_s == pytest.approx([100 - 7000 / 24_000, 200 - 5000 / 24_000])


def test_stamps_count_samples_through_late_blocks_and_follow_a_stepped_clock():
    arrivals_s = [
        1000.0 + second + (2 if second in (3, 4) else 0) + 3600 * (second >= 20) for second in range(40)
    ]
    batches = cut(Block(noise(24_000)[:, None], 24_000, arrival_s) for arrival_s in arrivals_s)
    origins_s = [windows.origin_s for windows in batches]
    assert origins_s[:30] == [999.0] * 30
    assert origins_s[-1] == 999.0 + 3600


def test_an_offset_does_not_ring_at_the_ends():
    windows = rows(cut(blocks_of(noise(48_000, 1e-4) + np.float32(0.3), 48_000, 2000)))
    assert np.abs(windows - 0.3).max() < 1e-3


@pytest.mark.parametrize("rate_hz", [24_000, 44_100])
def test_quality_is_that_of_the_samples_as_they_arrived(rate_hz):
    parts = [noise(rate_hz // 6, seed=seed) for seed in range(7)]
    parts[1][:] = 0.25
    parts[2][500] = np.nan
    parts[3][500] = np.inf
    parts[4] = np.clip(parts[4] * 80, -1, 1)
    parts[5] = np.clip(parts[5] * 1e4, -1, 1)
    batches = cut(blocks_of(np.concatenate(parts), rate_hz, 1000))
    assert each(batches, "qualities") == [
        "ok",
        "silent",
        "non_finite",
        "non_finite",
        "clipped",
        "overloaded",
        "ok",
    ]
    assert np.isfinite(rows(batches)[[0, 4, 6]]).all()
    assert assess(rows(batches)[5]) == "overloaded"


def test_quiet_scaled_and_unbounded_audio_is_sound():
    one_bit = np.round(noise(4000, 0.4)) / np.float32(32_768)
    assert assess(one_bit) == "ok"
    assert assess(noise(4000) / np.abs(noise(4000)).max()) == "ok"
    assert assess(noise(4000, 2.0)) == "ok"
