"""Audio files whose recorder died give all their audio, or say that they do not."""

import struct

import numpy as np
import pytest
import soundfile

from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.recordings import Recording

SAMPLES = np.random.default_rng(0).normal(0, 0.1, 72_000)


def read(path):
    with Recording(path) as recording:
        return np.concatenate([block.samples[:, 0] for block in recording.readings()])


def with_stale_header(folder, kind, subtype, endian=None):
    """The whole file, and one whose header was last brought up to date a third of the way through."""
    whole, stale = folder / "whole.wav", folder / "stale.wav"
    soundfile.write(whole, SAMPLES, 24_000, subtype, endian, kind)
    soundfile.write(stale, SAMPLES[:24_000], 24_000, subtype, endian, kind)
    start = stale.read_bytes()
    stale.write_bytes(start + whole.read_bytes()[len(start) :])
    return whole, stale


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT"])
@pytest.mark.parametrize(
    ("kind", "endian"), [("CAF", None), ("CAF", "LITTLE"), ("AU", None), ("AU", "LITTLE"), ("W64", None)]
)
def test_uncompressed_audio_is_read_to_its_end(tmp_path, kind, endian, subtype):
    whole, stale = with_stale_header(tmp_path, kind, subtype, endian)
    assert np.array_equal(read(stale), soundfile.read(whole, dtype="float32")[0])


@pytest.mark.parametrize(
    ("kind", "subtype"),
    [
        ("CAF", "ALAC_16"),
        ("WAV", "IMA_ADPCM"),
        ("AIFF", "GSM610"),
        ("FLAC", None),
        ("OGG", None),
        ("MP3", None),
    ],
)
def test_compressed_audio_that_cannot_all_be_read_says_so(tmp_path, kind, subtype):
    whole, stale = with_stale_header(tmp_path, kind, subtype)
    assert len(read(whole)) >= len(SAMPLES)
    with pytest.raises(SourceError, match=r"only 1.0 s can be read.*did not close it|damaged after 1.0 s"):
        read(stale)


def test_a_caf_file_of_open_length_names_the_cause(tmp_path):
    soundfile.write(path := tmp_path / "a.caf", SAMPLES, 24_000)
    head, data, rest = path.read_bytes().partition(b"data")
    path.write_bytes(head + data + struct.pack(">q", -1) + rest[8:])
    with pytest.raises(SourceError, match="did not close it"):
        read(path)


@pytest.mark.parametrize(
    ("name", "tag"), [("a.caf", b"free" + struct.pack(">q", 9000)), ("a.mp3", b"APETAGEX")]
)
def test_what_follows_the_audio_of_a_closed_file_is_not_taken_for_more(tmp_path, name, tag):
    soundfile.write(path := tmp_path / name, SAMPLES, 24_000)
    path.write_bytes(path.read_bytes() + tag + bytes(9000))
    assert len(read(path)) == len(SAMPLES)
