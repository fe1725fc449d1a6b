"""What no real back end shows on demand. tests/service/test_live_audio.py uses real PortAudio."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.sound_card import InputDevice, SoundCard, card_names, choose_device

DEVICES = [
    InputDevice(0, "default", 2),
    InputDevice(1, "USB Audio (hw:1,0)", 2),
    InputDevice(2, "USB Audio 2", 2),
]


class PortAudio:
    """Stands in for sounddevice, as a card that has only 44.1 kHz."""

    class PortAudioError(Exception):
        pass

    def query_devices(self):
        return [{"index": 0, "name": "USB Audio", "max_input_channels": 2}]

    def InputStream(self, samplerate, callback, blocksize, **_):
        if samplerate != 44_100:
            raise self.PortAudioError("Invalid sample rate", -9997)
        self._callback, self.blocksize = callback, blocksize
        return SimpleNamespace(start=lambda: None, close=lambda: None, active=True)

    def deliver(self, value, overflow=False):
        buffer = np.full((10, 1), value, np.float32)
        self._callback(buffer, 10, None, SimpleNamespace(input_overflow=overflow, input_underflow=False))
        buffer[:] = -1  # PortAudio uses it again


@pytest.fixture
def portaudio(monkeypatch):
    monkeypatch.setitem(sys.modules, "sounddevice", PortAudio())
    return sys.modules["sounddevice"]


def test_a_device_is_chosen_by_name_and_never_by_default():
    assert choose_device("hw:1", DEVICES).index == 1
    assert choose_device("usb audio 2", DEVICES).index == 2
    with pytest.raises(SourceError, match="could be any of"):
        choose_device("USB", DEVICES)
    with pytest.raises(SourceError, match=r"'Scarlett' is not connected.*'default'"):
        choose_device("Scarlett", DEVICES)


def test_a_flagged_block_is_dropped_and_counted(portaudio):
    card = SoundCard("USB")
    card.open()
    for value, overflow in (1, False), (2, True), (3, False), (4, False):
        portaudio.deliver(value, overflow)
    blocks = [card.read() for _ in range(3)]
    assert [(block.samples[0, 0], block.gap, block.overflows) for block in blocks] == [
        (1, False, 0),
        (3, True, 1),
        (4, False, 0),
    ]
    assert blocks[0].rate_hz == 44_100


@pytest.mark.parametrize(("useful", "frames"), [(None, 1838), (7350, 7350), (500, 2000)])
def test_blocks_end_where_the_reader_can_use_them(portaudio, useful, frames):
    SoundCard("USB", useful_frames=useful and {44_100: useful}).open()
    assert portaudio.blocksize == frames


def test_a_reader_that_falls_behind_loses_counted_blocks(portaudio):
    card = SoundCard("USB")
    card.open()
    for value in range(100):
        portaudio.deliver(value)
    assert [card.read().samples[0, 0] for _ in range(96)] == list(range(96))
    portaudio.deliver(100)
    assert card.read().overflows == 4


@pytest.mark.parametrize(
    ("options", "cause"), [({"channels": 3}, "no channel 3"), ({"rate_hz": 48_000}, "Invalid sample rate")]
)
def test_a_refused_setting_is_named(portaudio, options, cause):
    with pytest.raises(SourceError, match=cause):
        SoundCard("USB", **options).open()


def test_a_busy_card_of_the_same_make_still_makes_a_name_ambiguous(tmp_path):
    card = " {} [Device{}       ]: USB-Audio - USB Audio Device\n                      at usb-1\n"
    (tmp_path / "cards").write_text(card.format(1, "  ") + card.format(2, "_1"))
    with pytest.raises(SourceError, match="any of 2 cards"):
        choose_device("USB Audio", DEVICES[:2], card_names(tmp_path / "cards"))
