"""A receiver's audio, with the moment at which each block was heard."""

import socket
import struct
import time
from collections import deque
from dataclasses import replace
from typing import Protocol

import numpy as np

from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.sound_card import SoundCard
from pdwatch_drivers.source import Block

SIMULATED_RATE_HZ = 24_000
SIMULATED_CHANNELS = 2
"""The receiver's audio, and a mains reference."""
FRAME_COUNT = struct.Struct("<I")
"""The simulator answers any byte with this, and then that many frames of float32."""

_MEMORY_S = 5.0
_RESTAMP_S = 0.25
_SIMULATOR_PATIENCE_S = 10.0


class Audio(Protocol):
    def open(self) -> None: ...

    def read(self) -> tuple[Block, float]:
        """A block, and the monotonic time of its first frame.

        The blocks' own times go by sample count, so that mains phase carries over those that are dropped.
        """

    def close(self) -> None: ...


class SampleClock:
    """When audio was heard, as against when it arrived.

    A queue or a stalled sound server delivers old audio at once. No block can arrive early, so the
    promptest of the recent ones says where the count of samples lies in time.
    """

    def __init__(self) -> None:
        self._counted_s = 0.0
        self._origins: deque[tuple[float, float]] = deque()
        self._wall_origin_s: float | None = None

    def place(self, block: Block, arrived_s: float) -> tuple[Block, float]:
        """`arrived_s` is the block's `time_s` by the monotonic clock."""
        assert block.time_s is not None
        first_s = self._counted_s
        self._counted_s += len(block.samples) / block.rate_hz
        if block.gap:
            self._wall_origin_s = None
        # Lost samples leave the count behind, which only makes later audio seem older until it is forgotten.
        self._origins.append((self._counted_s, arrived_s - self._counted_s))
        while self._origins[0][0] < self._counted_s - _MEMORY_S:
            self._origins.popleft()
        origin_s = min(origin_s for _, origin_s in self._origins)
        wall_origin_s = origin_s + block.time_s - arrived_s
        if self._wall_origin_s is None or abs(wall_origin_s - self._wall_origin_s) > _RESTAMP_S:
            self._wall_origin_s = wall_origin_s
        return replace(block, time_s=self._wall_origin_s + self._counted_s), origin_s + first_s


class CardAudio:
    def __init__(self, card: SoundCard) -> None:
        self._card = card
        self._clock = SampleClock()

    def open(self) -> None:
        self._card.open()

    def read(self) -> tuple[Block, float]:
        block = self._card.read()
        assert block.time_s is not None
        # The wall clock may have been stepped while the block waited.
        waited_s = min(max(0.0, time.time() - block.time_s), _MEMORY_S)
        return self._clock.place(block, time.monotonic() - waited_s)

    def close(self) -> None:
        self._card.close()


class SimulatorAudio:
    """From `pdwatch simulate receiver`, which makes each block when it is asked, and so can outrun time."""

    def __init__(self, port: int) -> None:
        self._port = port
        self._socket = socket.socket()
        self._time_s = time.time()

    def open(self) -> None:
        self._socket.settimeout(_SIMULATOR_PATIENCE_S)
        try:
            self._socket.connect(("127.0.0.1", self._port))
        except OSError as error:
            raise SourceError(f"the simulated receiver's audio cannot be reached: {error}") from error

    def read(self) -> tuple[Block, float]:
        asked_s = time.monotonic()
        try:
            self._socket.sendall(b"?")
            (frames,) = FRAME_COUNT.unpack(self._receive(FRAME_COUNT.size))
            data = self._receive(min(frames, SIMULATED_RATE_HZ) * SIMULATED_CHANNELS * 4)
        except OSError as error:
            raise SourceError("the simulated receiver's audio has stopped") from error
        samples = np.frombuffer(data, np.float32).reshape(-1, SIMULATED_CHANNELS)
        self._time_s += len(samples) / SIMULATED_RATE_HZ
        return Block(samples, SIMULATED_RATE_HZ, self._time_s), asked_s

    def close(self) -> None:
        self._socket.close()

    def _receive(self, size: int) -> bytearray:
        data = bytearray()
        while len(data) < size:
            if not (part := self._socket.recv(size - len(data))):
                raise ConnectionError
            data += part
        return data
