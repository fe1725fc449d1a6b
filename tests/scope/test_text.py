"""Text exports and .npy arrays, as scopes write them and as people save them again."""

import os
import re
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.waveforms import lines as line_reader
from pdwatch_drivers.waveforms import text as text_format
from pdwatch_drivers.waveforms.files import NotAWaveform, parse_waveform, read_waveform
from pdwatch_drivers.waveforms.waveform import MAX_BYTES
from tests.scope.samples import COLUMN, OTHER, PULSES, TIMED, TIMES, VOLTS, lecroy, lines, npy_bytes


def parse(text, rate_hz=None, channel=None):
    return parse_waveform(text.encode(), "", rate_hz, channel)


def same(volts, wanted):
    wanted = np.atleast_2d(wanted)
    return volts.shape == wanted.shape and np.allclose(volts, wanted, rtol=1e-6, atol=0)


def quoted(text):
    return lines(",".join(f'"{cell}"' for cell in line.split(",")) for line in text.splitlines())


SAVED_AGAIN = {
    "as it was": lambda text: text,
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "spaces after commas": lambda text: text.replace(",", " , "),
    "quotes": quoted,
    "quoted decimal commas": lambda text: quoted(text).replace(".", ","),
    "byte order mark": lambda text: "\ufeff" + text,
    "title": lambda text: "Transformer 2, bushing B\n\n" + text,
    "empty rows": lambda text: text.replace("\n", "\n\n,,\n"),
    "upper case": str.upper,
    "old line ends": lambda text: text.replace("\r", "").replace("\n", "\r"),
    "no last line end": str.rstrip,
}


@pytest.mark.parametrize("maker", TIMED)
def test_each_export_however_it_is_saved_again(maker):
    for way, save in SAVED_AGAIN.items():
        waveform = parse(save(TIMED[maker]), rate_hz=123.0)
        assert same(waveform.volts, VOLTS), way
        assert waveform.rate_hz == 5e9, way


@pytest.mark.parametrize("separator", ",;\t ")
def test_lecroy_sequences(separator):
    waveform = parse(lecroy(separator, segments=2))
    assert same(waveform.volts, VOLTS.reshape(2, 20))
    assert waveform.trigger_offsets_s.tolist() == [0, 0.0123456]
    assert waveform.rate_hz == 5e9


def test_a_restarting_time_column_makes_segments_without_a_heading():
    bare = lines(f"{TIMES[n % 20]:.4e},{volts}" for n, volts in enumerate(VOLTS))
    waveform = parse(bare + bare)
    assert same(waveform.volts, np.tile(VOLTS, 2).reshape(4, 20))
    assert np.isnan(waveform.trigger_offsets_s).all()


def test_stray_bytes_after_the_model_name():
    assert same(parse_waveform(lecroy().encode().replace(b"7200", b"7200\xb5\x85\x00")).volts, VOLTS)


def test_channels():
    for maker in ("keysight", "rigol-index"):
        waveform = parse(TIMED[maker], channel=2)
        assert same(waveform.volts, OTHER) and waveform.channels == 2
    with pytest.raises(SourceError, match="no channel 3: it has 2"):
        parse(TIMED["keysight"], channel=3)


PAIRS = list(zip(TIMES, VOLTS, strict=True))


@pytest.mark.parametrize(
    "text",
    [
        "Ampl,Time\n" + lines(f"{volts},{time:.4e}" for time, volts in PAIRS),
        ",time,volts\n" + lines(f"{n},{time:.4e},{volts}" for n, (time, volts) in enumerate(PAIRS)),
        "Time,Ampl,Remarks\n" + lines(f"{time:.4e},{volts},checked" for time, volts in PAIRS),
        "# time (ns)  volts\n" + lines(f"{time * 1e9:.2f}   {volts}" for time, volts in PAIRS),
        "Time,Channel A\n(us),(mV)\n" + lines(f"{time * 1e6:.5f},{volts * 1e3:.1f}" for time, volts in PAIRS),
        TIMED["keysight"].replace("Volt\n", "Volt\n-1.8E-09,,\n"),
    ],
    ids=["time last", "data frame", "remarks", "savetxt", "units below", "times without samples"],
)
def test_other_layouts(text):
    waveform = parse(text)
    assert same(waveform.volts, VOLTS) and waveform.rate_hz == 5e9


@pytest.mark.parametrize(
    "text",
    [
        COLUMN,
        COLUMN.replace(".", ","),
        "Time series 7\n" + COLUMN,
        COLUMN.replace("\n", ","),
        "time,volts\n" + lines(f"{n},{volts}" for n, volts in enumerate(VOLTS)),
    ],
    ids=["plain", "decimal commas", "title", "one row", "index"],
)
def test_bare_samples_need_a_rate(text):
    waveform = parse(text, 48828.125)
    assert same(waveform.volts, VOLTS) and waveform.capture().rate_hz == 48828.125
    with pytest.raises(SourceError, match="--rate"):
        parse(text)


def test_a_pulse_in_each_row():
    pulses = np.array([VOLTS, OTHER, -VOLTS])
    assert same(parse(PULSES, 1e8).volts, pulses)
    frame = lines(
        [",".join(map(str, ["", *range(40)]))] + [f"{n}," + ",".join(map(str, pulses[n])) for n in range(3)]
    )
    assert same(parse(frame, 1e8).volts, pulses)
    timed = parse("\t".join(f"{time:.4e}" for time in TIMES) + "\n" + PULSES)
    assert same(timed.volts, pulses) and timed.rate_hz == 5e9


def without_line(text, number):
    return lines(line for count, line in enumerate(text.splitlines(), 1) if count != number)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        (without_line(lecroy(), 45), "truncated: it declares 40 samples and holds 39"),
        (lecroy()[:130], "truncated"),
        (lecroy().replace("SegmentSize,40", "SegmentSize,999999999999"), "declares 999,999,999,999 samples"),
        (without_line(TIMED["tektronix"], 40), "truncated: it declares 40 samples"),
        (TIMED["keysight"][:-15], "truncated: line 42 has 2 values"),
        (without_line(TIMED["two-columns"], 20), "uneven"),
        (without_line(TIMED["rigol-index"], 20), "rows are missing"),
        (COLUMN.replace("0.7933", "#N/A", 1), "line 2: '#N/A' is not a number"),
        ("#VALUE!\n" + COLUMN, "line 1: '#VALUE!' is not a number"),
        (TIMED["named"].replace("-1.6,", "about -1.6,"), "line 2: 'about -1.6' is not a number"),
        (COLUMN + "nan\n", "line 41: 'nan' is not a number"),
        (COLUMN + "9.9e37\n", "out of range"),
        (lines(["1,25", "1,5", "2,75"] * 4), "one number or two"),
        ("Time,Ampl\n" + lines(f"{time:.4e}," for time in TIMES), "times and no samples"),
    ],
    ids=lambda value: value[:12],
)
def test_damage_is_named_and_never_passed_over(text, cause):
    with pytest.raises(SourceError, match=re.escape(cause)) as caught:
        parse(text, 1e9)
    assert not isinstance(caught.value, NotAWaveform)


@pytest.mark.parametrize("block_bytes", [1, 50])
def test_the_edges_of_blocks_change_neither_samples_nor_line_numbers(monkeypatch, block_bytes):
    monkeypatch.setattr(line_reader, "_BLOCK_BYTES", block_bytes)
    for way, save in SAVED_AGAIN.items():
        assert same(parse(save(lecroy())).volts, VOLTS), way
    with pytest.raises(SourceError, match="line 81: 'nan'"):
        parse(COLUMN.replace("\n", "\r\n\r\n") + "nan", 1e9)


def test_a_long_export_takes_little_more_memory_than_its_samples(monkeypatch):
    monkeypatch.setattr(line_reader, "_BLOCK_BYTES", 4096)
    data = COLUMN.encode() * 1000
    tracemalloc.start()
    try:
        volts = parse_waveform(data, rate_hz=1e9).volts
        assert volts.size == 40_000 and tracemalloc.get_traced_memory()[1] < 6 * volts.nbytes
    finally:
        tracemalloc.stop()


def test_utf_16_is_named():
    with pytest.raises(SourceError, match="UTF-16"):
        parse_waveform(lecroy().encode("utf-16"))


@pytest.mark.parametrize(
    "text", ["Tank 2 at 7.5 kV\nhumid\n2027\nsee log\nend\n", "file,kv\nb1.trc,7\nb2.trc,8\n"]
)
def test_notes_are_no_waveform(tmp_path, text):
    path = tmp_path / "notes.txt"
    path.write_text(text)
    with pytest.raises(NotAWaveform, match=f"^{path}: no waveform"):
        read_waveform(path, 1e9)


def test_what_is_no_readable_file(tmp_path):
    os.mkfifo(tmp_path / "pipe.csv")
    with (tmp_path / "huge.trc").open("wb") as sparse:
        sparse.truncate(MAX_BYTES + 1)
    for name, cause in [
        ("pipe.csv", "regular"),
        ("huge.trc", "limit of 256 MiB"),
        ("gone.csv", "No such file"),
    ]:
        with pytest.raises(SourceError, match=f"^{tmp_path / name}: .*{cause}"):
            read_waveform(tmp_path / name)


def test_text_limits(monkeypatch):
    with pytest.raises(SourceError, match="more than 10,000,000 lines"):
        parse_waveform(b"0\n" * 10_000_001, rate_hz=1e9)
    monkeypatch.setattr(text_format, "MAX_CELLS", 119)
    with pytest.raises(SourceError, match="more than 119 cells"):
        parse(PULSES, 1e9)


@pytest.mark.parametrize(
    ("array", "wanted"),
    [
        (VOLTS, VOLTS),
        (VOLTS[:, np.newaxis], VOLTS),
        (np.arange(40, dtype=">i2"), np.arange(40)),
        (np.array([VOLTS, OTHER], np.float32), [VOLTS, OTHER]),
        (np.asfortranarray([VOLTS, OTHER]), [VOLTS, OTHER]),
        (np.column_stack([TIMES, VOLTS]), VOLTS),
    ],
)
def test_npy(array, wanted):
    assert same(parse_waveform(npy_bytes(array), rate_hz=1e9).volts, wanted)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (npy_bytes(np.array([print], object)), "type object"),
        (npy_bytes(VOLTS * 1j), "complex"),
        (npy_bytes(np.zeros((2, 3, 4))), "shape"),
        (npy_bytes(np.array([0, np.nan, 1])), "value 2 is not"),
        (npy_bytes(VOLTS)[:-1], "truncated"),
        (npy_bytes(VOLTS).replace(b"(40,), }" + b" " * 10, b"(999999999999,), }"), "over the limit"),
        (b"not an array", "no readable .npy header"),
    ],
    ids=["pickle", "complex", "3-D", "nan", "truncated", "absurd", "other"],
)
def test_npy_refusals(data, cause):
    with pytest.raises(SourceError, match=cause):
        parse_waveform(data, "x.npy", 1e9)


@settings(derandomize=True, deadline=None, database=None, max_examples=100)
@given(
    volts=st.lists(st.floats(-1e4, 1e4, width=32), min_size=10, max_size=60),
    separator=st.sampled_from([",", ";", "\t", " ", ", ", "   "]),
    names=st.sampled_from([(), ("Time", "Ampl"), ("t", "CH1")]),
    interval_s=st.sampled_from([5e-11, 2e-10, 8e-9, 1e-6]),
    start=st.integers(-500, 500),
)
def test_any_timed_column_reads_back(volts, separator, names, interval_s, start):
    rows = [names, *((f"{n * interval_s:.8e}", repr(value)) for n, value in enumerate(volts, start))]
    waveform = parse(lines(map(separator.join, rows)))
    assert waveform.volts.tolist() == [volts]
    assert waveform.interval_s == pytest.approx(interval_s, rel=1e-6, abs=0)
