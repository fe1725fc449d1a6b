"""Joins a receiver's control to its audio, so that each block is known to be of its frequency."""

import time
from collections.abc import Iterator
from dataclasses import replace

from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.receiver.audio import SIMULATED_CHANNELS, Audio, CardAudio, SimulatorAudio
from pdwatch_drivers.receiver.control import Control
from pdwatch_drivers.receiver.eb200 import Eb200
from pdwatch_drivers.receiver.rigctld import Rigctld
from pdwatch_drivers.receiver.settings import ReceiverSettings, Setting
from pdwatch_drivers.sound_card import SoundCard
from pdwatch_drivers.source import Block, Idle

CONTROLS: dict[str, type[Control]] = {"eb200": Eb200, "rigctld": Rigctld}
CONFIRM_EVERY_S = 0.5
_SIGN_OF_LIFE_S = 1.0
_MAX_BACKLOG_S = 20.0
_ROUNDING_S = 1e-6


class Listener:
    """Audio is held back until the settings have been read again after it. Held audio that fails is lost."""

    def __init__(self, settings: ReceiverSettings, channels: int) -> None:
        self.settings = settings
        self.control = CONTROLS[settings.protocol](settings)
        self._channels = channels
        self._audio: Audio | None = None
        self._tuned_s = self._since_tuned_s = 0.0
        self._overflows = 0
        self._gap = True

    def open(self) -> None:
        self.control.open()
        self._audio = self._find_audio()
        self._audio.open()

    def close(self) -> None:
        # The port first: closing a frozen sound card can block.
        self.control.close()
        audio, self._audio = self._audio, None
        if audio is not None:
            audio.close()

    def listen(self, setting: Setting, seconds: float, *, settled: bool = True) -> Iterator[Block | Idle]:
        """At least `seconds` of audio. A reading of the receiver's own meter need not be `settled`."""
        if self.control.tune(setting):
            self._tuned_s, self._since_tuned_s, self._gap = time.monotonic(), 0.0, True
        tuning = self.control.tuning(setting)
        settle_s = self.settings.settle_s if settled else 0.0
        held: list[Block] = []
        held_s, spoke_s = 0.0, time.monotonic()
        while seconds > _ROUNDING_S:
            assert self._audio is not None
            block, heard_s = self._audio.read()
            block_s = len(block.samples) / block.rate_hz
            self._overflows += block.overflows
            fresh = bool(self._since_tuned_s) or heard_s >= self._tuned_s
            usable = fresh and self._since_tuned_s >= settle_s - _ROUNDING_S
            self._since_tuned_s += block_s * fresh
            if not usable:
                self._gap, now_s = True, time.monotonic()
                if not fresh and now_s - self._tuned_s > _MAX_BACKLOG_S:
                    raise SourceError(f"the receiver's audio comes over {_MAX_BACKLOG_S:g} s late")
                if now_s - spoke_s > _SIGN_OF_LIFE_S:
                    spoke_s = now_s
                    yield Idle(activity="the receiver is settling")
                continue
            held.append(replace(block, gap=block.gap or self._gap, overflows=self._overflows, tuning=tuning))
            self._gap, self._overflows = False, 0
            held_s, seconds = held_s + block_s, seconds - block_s
            # A slow line takes longer to confirm than audio takes to arrive, so any backlog goes in too.
            caught_up = time.monotonic() - heard_s < CONFIRM_EVERY_S + block_s or held_s > 4 * CONFIRM_EVERY_S
            if (held_s >= CONFIRM_EVERY_S - _ROUNDING_S and caught_up) or seconds <= _ROUNDING_S:
                level_dbuv = self.control.level_dbuv()
                self.control.confirm()
                yield from (replace(each, level_dbuv=level_dbuv) for each in held)
                held, held_s = [], 0.0

    def _find_audio(self) -> Audio:
        settings, control = self.settings, self.control
        if settings.device is not None:
            return CardAudio(SoundCard(settings.device, self._channels, settings.rate_hz))
        if not (control.simulated and isinstance(control, Eb200)):
            raise SourceError(
                f"receiver on {settings.port} is no simulator: give device, the name of its audio input"
            )
        if self._channels > SIMULATED_CHANNELS:
            raise SourceError(f"the simulated receiver has no channel {self._channels}")
        return SimulatorAudio(control.audio_port())
