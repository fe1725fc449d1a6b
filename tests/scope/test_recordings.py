"""Files whose names or headers mislead."""

import io
import os

import numpy as np
import pytest
import soundfile

from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.recordings import Recording
from tests.scope.samples import lecroy, npy_bytes, trc_bytes

SAMPLES = np.random.default_rng(0).integers(-300, 300, 6000).astype(np.int16)


def audio_bytes(samples, form="WAV", endian="FILE"):
    stream = io.BytesIO()
    soundfile.write(stream, samples, 24_000, "PCM_16", endian, form)
    return stream.getvalue()


def samples_of(path):
    with Recording(path) as recording:
        return np.concatenate([block.samples[:, 0] for block in recording.readings()]) * 32768


@pytest.mark.parametrize(
    ("data", "signal"),
    [
        (trc_bytes(SAMPLES), "captures"),
        (lecroy().encode(), "captures"),
        (npy_bytes(SAMPLES), "captures"),
        (audio_bytes(SAMPLES), "audio"),
    ],
    ids=["trc", "text", "npy", "wav"],
)
def test_under_an_unknown_ending_the_content_decides(tmp_path, data, signal):
    (tmp_path / "STC1.000").write_bytes(data)
    with Recording(tmp_path / "STC1.000", 5e9) as recording:
        assert recording.signal == signal


def test_other_bytes_and_pipes_are_refused(tmp_path):
    (tmp_path / "call.m4a").write_bytes(b"\0\0\0 ftypM4A " + bytes(500))
    os.mkfifo(tmp_path / "pipe.wav")
    for name, cause in ("call.m4a", "cannot be read as audio"), ("pipe.wav", "not a regular file"):
        with pytest.raises(SourceError, match=cause):
            Recording(tmp_path / name)


@pytest.mark.parametrize(
    ("form", "endian"), [("WAV", "BIG"), ("RF64", "FILE"), ("AIFF", "FILE"), ("AIFF", "LITTLE")]
)
def test_samples_past_a_stale_header_are_read_and_a_chunk_there_is_not(tmp_path, form, endian):
    early, whole = (audio_bytes(SAMPLES[:count], form, endian) for count in (2000, None))
    path = tmp_path / "died.wav"
    path.write_bytes(early + whole[len(early) :])
    assert np.array_equal(samples_of(path), SAMPLES)
    path.write_bytes(
        whole + b"note" + (2000).to_bytes(4, "little" if form == "RF64" else "big") + bytes(2000)
    )
    assert np.array_equal(samples_of(path), SAMPLES)
