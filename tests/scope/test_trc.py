"""LeCroy's binary waveforms, and captures saved in that form."""

import tracemalloc
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.source import Capture
from pdwatch_drivers.waveforms.evidence import encode_capture
from pdwatch_drivers.waveforms.files import parse_waveform, read_waveform, write_trc
from tests.scope.samples import check_sound, seeds, trc_bytes

seeded = settings(derandomize=True, deadline=None, database=None)
CODES = np.arange(-12, 12, dtype=np.int16).reshape(4, 6)
SHAPES = st.tuples(st.integers(1, 4), st.integers(2, 30))


@seeded
@given(
    codes=arrays(st.sampled_from([np.int8, np.int16]), SHAPES),
    order=st.sampled_from("<>"),
    template=st.sampled_from(["1_0", "2_2", "2_3"]),
    prefix=st.sampled_from([b"", b"#9000000450", b"C1:WF ALL,#9000000450", b"\xff\xfe\x00\x80"]),
    text=st.binary(max_size=20),
    suffix=st.sampled_from([b"", b"\n"]),
)
def test_every_template_order_and_sample_size(codes, order, template, prefix, text, suffix):
    offsets_s = np.arange(len(codes)) * 0.0123456789012
    data = trc_bytes(codes, order, template, offsets_s if len(codes) > 1 else (), text)
    waveform = parse_waveform(prefix + data + suffix)
    assert np.array_equal(waveform.volts, codes * 0.25 - 0.5)
    assert np.array_equal(waveform.trigger_offsets_s, offsets_s)
    assert waveform.rate_hz == 5e9


@pytest.mark.parametrize(
    ("kind", "bits", "inside", "limits"),
    [
        (np.int8, 8, 126, (-128, 127)),
        (np.int16, 8, 32256, (-32768, 32512)),
        (np.int16, 12, 32736, (-32768, 32752)),
    ],
)
def test_clipping_is_at_the_converters_limits(kind, bits, inside, limits):
    codes = np.array([[0, inside], [0, limits[0]], [limits[1], 0]], kind)
    assert parse_waveform(trc_bytes(codes, bits=(172, "h", bits))).clipped.tolist() == [False, True, True]


def test_an_unfilled_sequence_padded_or_not():
    nominal, wanted = (174, "h", 4), CODES[:2] * 0.25 - 0.5
    padded = {"segments": (144, "i", 2), "last": (128, "i", 11), "nominal": nominal}
    for data in (
        trc_bytes(CODES, offsets_s=[0, 1, 0, 0], **padded),
        trc_bytes(CODES[:2], offsets_s=[0, 1], nominal=nominal),
    ):
        waveform = parse_waveform(data)
        assert np.array_equal(waveform.volts, wanted) and waveform.trigger_offsets_s.tolist() == [0, 1]
    with pytest.raises(SourceError, match="equal segments"):
        parse_waveform(trc_bytes(CODES, **padded | {"last": (128, "i", 9)}))


def test_a_saved_reply_of_several_channels():
    empty = trc_bytes(np.zeros(0, np.int16))
    data = (
        b";".join(b"ALL,#9000000000" + block for block in (trc_bytes(CODES), empty, trc_bytes(-CODES)))
        + b"\n"
    )
    third = parse_waveform(data, channel=3)
    assert third.channels == 3 and np.array_equal(third.volts, -CODES * 0.25 - 0.5)
    with pytest.raises(SourceError, match="holds no samples"):
        parse_waveform(data, channel=2)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"bytes": (60, "i", 2**31 - 1)}, "truncated"),
        ({"times": (48, "i", 2**31 - 1)}, "truncated"),
        ({"count": (116, "i", 2**31 - 1)}, "samples in 48 bytes"),
        ({"segments": (144, "i", 2**31 - 1)}, "over the limit"),
        ({"user_text": (40, "i", -40)}, "impossible length"),
        ({"words": (32, "h", 7)}, "sample size"),
        ({"gain": (156, "f", np.nan)}, "gain"),
        ({"interval": (176, "f", 0)}, "interval"),
        ({"name": (16, "10s", b"LECROY_9_9")}, "LECROY_9_9"),
        ({"unit": (244, "2s", b"Hz")}, "spectrum"),
    ],
)
def test_absurd_descriptors_are_refused_without_allocating(change, cause):
    data = trc_bytes(CODES, **change)
    tracemalloc.start()
    try:
        with pytest.raises(SourceError, match=cause):
            parse_waveform(data)
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()


def test_every_truncation_is_refused():
    saved = encode_capture(Capture(CODES.astype(np.float32), 5e9, np.zeros(4), np.zeros(4, bool)))
    for data in trc_bytes(CODES, offsets_s=range(4)), trc_bytes(CODES, template="1_0"), saved:
        for size in range(len(data)):
            with pytest.raises(SourceError, match=r"truncated|WAVEDESC"):
                parse_waveform(data[:size], "cut.trc")


@settings(seeded, max_examples=400)
@given(
    seed=st.sampled_from(seeds()),
    edits=st.lists(st.tuples(st.integers(0, 1500), st.integers(0, 4), st.binary(max_size=4)), max_size=5),
)
def test_damage_to_any_format_gives_a_sound_waveform_or_our_error(seed, edits):
    data = bytearray(seed)
    for at, size, new in edits:
        at %= len(data)
        data[at : at + size] = new
    with warnings.catch_warnings(action="error"):
        try:
            waveform = parse_waveform(bytes(data), rate_hz=1e9)
        except SourceError as error:
            assert edits and "\n" not in str(error)
        else:
            check_sound(waveform)


@seeded
@given(
    volts=arrays(np.float32, SHAPES, elements=st.floats(-1e6, 1e6, width=32)),
    rate_hz=st.floats(1e3, 1e11),
    seed=st.integers(0, 99),
    forced=st.booleans(),
)
def test_a_saved_capture_reads_back_exactly(volts, rate_hz, seed, forced):
    rng = np.random.default_rng(seed)
    offsets_s = rng.random(len(volts)).cumsum() if seed % 3 else np.full(len(volts), np.nan)
    reference = rng.normal(size=len(volts)) if seed % 2 else None
    clipped = rng.random(len(volts)) < 0.5
    back = parse_waveform(
        encode_capture(Capture(volts, rate_hz, offsets_s, clipped, 1.8e9, 1, reference, forced))
    )
    assert back.volts.tobytes() == volts.tobytes()
    assert (back.rate_hz, back.forced, back.clipped.tolist()) == (rate_hz, forced, clipped.tolist())
    assert np.array_equal(back.trigger_offsets_s, offsets_s, equal_nan=True)
    assert np.array_equal(back.capture().reference_volts, reference)


@pytest.fixture
def saved(tmp_path):
    volts = np.random.default_rng(0).normal(size=(3, 502)).astype(np.float32)
    write_trc(tmp_path / "saved.trc", Capture(volts, 5e9, np.array([0, 1e-6, 0.3]), np.zeros(3, bool), 1.8e9))
    return tmp_path / "saved.trc", volts


def test_wfm_oxide_opens_a_saved_capture(saved):
    from wfm_oxide import WfmOxide

    path, volts = saved
    assert np.allclose(WfmOxide(str(path)).get_channel_data(1), volts.ravel(), atol=1e-4)


def test_lecroyutils_opens_a_saved_capture(saved):
    peer = pytest.importorskip("lecroyutils.data", reason="lecroyutils does not import on Python 3.13")
    path, volts = saved
    theirs = peer.LecroyScopeData.parse_file(path)
    assert np.allclose(theirs.y.T, volts, atol=1e-4)
    assert theirs.trigger_times.tolist() == [0, 1e-6, 0.3]
    assert theirs.trigger_time.isoformat() == "2027-01-15T08:00:00"


def test_a_later_version_is_named(saved):
    path, volts = saved
    data = bytearray(path.read_bytes())
    data[11 + 346 + 3 * 16 + 2 * volts.size] = 2
    path.write_bytes(data)
    with pytest.raises(SourceError, match="version 2"):
        read_waveform(path)
