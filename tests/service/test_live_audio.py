from itertools import islice

import numpy as np
import pytest
import soxr

from tests.service.harness import Site, Subscriber
from tests.service.sound_server import DEVICE, PACKAGES, SoundServer
from tests.signals import audio, write_wav
from tests.support import json_lines, pdwatch


def pcm(samples):
    return np.round(16_000 * samples / np.abs(samples).max()).astype(np.int16)


def source(name, extra=""):
    return f'[[source]]\nname = "{name}"\ndriver = "audio"\ndevice = "{DEVICE}"\n{extra}\n'


@pytest.mark.debian(*PACKAGES)
def test_live_features_are_those_of_the_same_audio_in_a_file(tmp_path):
    played = pcm(audio(6, "pd"))
    with SoundServer().start() as server, Site(tmp_path, source("live"), env=server.env) as site:
        with Subscriber(site.address, "window.live") as subscriber:
            assert subscriber.receive()[1]["quality"] == "silent"
            server.play(played)
            heard = (message for message in subscriber if message["quality"] == "ok")
            live = list(islice(heard, 2, 20))
        # Playback starts anywhere in a window. The dashboard's waveform tells where.
        with site.client() as client:
            view = client.request("live", source="live")
    window = np.round(np.float32(view["samples"]) * 32_768).astype(np.int16)
    start = played.tobytes().index(window.tobytes()) // 2 - 4000 * (
        view["result"]["index"] - live[0]["index"]
    )
    path = write_wav(tmp_path / "played.wav", played[start:], subtype="PCM_16")
    from_file = json_lines(pdwatch("classify", path, "--json").stdout)[: len(live)]
    assert [message["features"] for message in live] == [line["features"] for line in from_file]
    assert [message["label"] for message in live] == [line["label"] for line in from_file]
    assert not any(message["simulated"] for message in live)


@pytest.mark.debian(*PACKAGES)
def test_two_channels_of_one_card_at_44_1_khz_are_two_sources(tmp_path):
    played = np.column_stack(
        [pcm(soxr.resample(audio(20, label), 24_000, 44_100)) for label in ("pd", "exciter")]
    )
    toml = source("left", "rate_hz = 44100") + source("right", "channel = 2")
    with SoundServer(44_100, 2).start() as server, Site(tmp_path, toml, env=server.env) as site:
        server.play(played)
        site.wait_for_health(source="left", state="normal", label="pd")
        site.wait_for_health(source="right", state="normal", label="exciter")
        assert len(site.children()) == 1


def test_without_portaudio_only_live_audio_fails(tmp_path):
    (tmp_path / "sounddevice.py").write_text("raise OSError('PortAudio library not found')")
    write_wav(tmp_path / "pd.wav", audio(1, "pd"))
    toml = source("live") + '[[source]]\nname = "file"\ndriver = "replay"\nfiles = ["pd.wav"]\nloop = true'
    with Site(tmp_path, toml, env={"PYTHONPATH": str(tmp_path)}) as site:
        assert "libportaudio2" in site.wait_for_alarm(source="live")["reason"]
        site.wait_for_health(source="file", label="pd")
