"""Live audio through PortAudio."""

import queue
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.pacing import BLOCKS_PER_S, block_frames
from pdwatch_drivers.source import Block

# 24 kHz needs no resampling. Many USB inputs offer only the next two.
RATES_HZ = (24_000, 48_000, 44_100, 96_000, 192_000, 32_000, 22_050, 16_000, 8_000)
_QUEUE_S = 4
_SILENCE_LIMIT_S = 2.0


@dataclass(frozen=True)
class InputDevice:
    index: int
    name: str
    channels: int


def _portaudio() -> Any:
    # Importing sounddevice loads PortAudio and fixes its list of devices for the life of the process.
    try:
        import sounddevice
    except OSError as error:
        raise SourceError("live audio needs PortAudio: sudo apt install libportaudio2") from error
    except Exception as error:  # a PortAudioError, whose class went with the failed import
        raise SourceError(f"PortAudio does not start: {error}") from error
    return sounddevice


def input_devices() -> list[InputDevice]:
    return [
        InputDevice(device["index"], device["name"], device["max_input_channels"])
        for device in _portaudio().query_devices()
        if device["max_input_channels"] > 0
    ]


def card_names(listing: Path = Path("/proc/asound/cards")) -> list[str]:
    """Of every card. PortAudio leaves out those that are in use."""
    try:
        return re.findall(r"^ *\d+ \[.*?\]: .*? - (.*)$", listing.read_text("utf-8", "replace"), re.MULTILINE)
    except OSError:
        return []


def choose_device(wanted: str, devices: list[InputDevice], cards: Sequence[str] = ()) -> InputDevice:
    """The input of that name, or the only one whose name holds that text. Never the default input."""
    alike = sum(wanted.casefold() in card.casefold() for card in cards)
    if alike > 1 and all(device.name != wanted for device in devices):
        raise SourceError(f"audio device {wanted!r} could be any of {alike} cards; see docs/install.md")
    matches = [device for device in devices if device.name == wanted] or [
        device for device in devices if wanted.casefold() in device.name.casefold()
    ]
    if len(matches) == 1:
        return matches[0]
    names = ", ".join(repr(device.name) for device in matches or devices) or "none"
    if matches:
        raise SourceError(f"audio device {wanted!r} could be any of {names}; give more of its name")
    raise SourceError(f"audio device {wanted!r} is not connected, or is in use; free inputs: {names}")


class SoundCard:
    """The first `channels` channels of one input."""

    def __init__(
        self,
        device: str,
        channels: int = 1,
        rate_hz: int | None = None,
        useful_frames: Mapping[float, int] | None = None,
    ) -> None:
        """Without `rate_hz`, the first of `RATES_HZ` that the card takes. See also `block_frames`."""
        self._device = device
        self._useful_frames = useful_frames or {}
        self._channels = channels
        self._rates_hz = (rate_hz,) if rate_hz else RATES_HZ
        self._stream: Any = None

    def open(self) -> None:
        portaudio = _portaudio()
        device = choose_device(self._device, input_devices(), card_names())
        if device.channels < self._channels:
            raise SourceError(f"audio device {device.name!r} has no channel {self._channels}")
        self._overflows = 0
        refusals = []
        for rate_hz in self._rates_hz:
            self._rate_hz, frames = rate_hz, block_frames(rate_hz, 1 / BLOCKS_PER_S, self._useful_frames)
            self._blocks: queue.Queue[Block] = queue.Queue(round(_QUEUE_S * rate_hz / frames))
            try:
                self._stream = portaudio.InputStream(
                    device=device.index,
                    samplerate=self._rate_hz,
                    channels=self._channels,
                    dtype="float32",
                    blocksize=frames,
                    dither_off=True,
                    callback=self._on_audio,
                )
                self._stream.start()
            except portaudio.PortAudioError as error:
                self.close()
                refusals.append(error.args[0])
            else:
                return
        rates = ", ".join(map(str, self._rates_hz))
        raise SourceError(f"audio device {device.name!r} opens at none of {rates} Hz: {refusals[0]}")

    def read(self) -> Block:
        try:
            return self._blocks.get(timeout=_SILENCE_LIMIT_S)
        except queue.Empty:
            # A frozen sound server leaves the stream active.
            cause = "sends no samples" if self._stream.active else "has stopped"
            raise SourceError(f"audio device {self._device!r} {cause}") from None

    def close(self) -> None:
        """Blocks for as long as a sound server is frozen."""
        stream, self._stream = self._stream, None
        if stream is not None:
            stream.close()

    def _on_audio(self, samples: NDArray[np.float32], _frames: int, _times: Any, status: Any) -> None:
        # PortAudio's own time stamps have no fixed origin, and are zero on some back ends.
        # After an overflow the break may lie inside the block, so the block goes too.
        if status.input_overflow or status.input_underflow or self._blocks.full():
            self._overflows += 1
            return
        lost, self._overflows = self._overflows, 0
        self._blocks.put_nowait(Block(samples.copy(), self._rate_hz, time.time(), lost > 0, lost))
