"""Serves the simulated receiver: commands on a pty, and audio on a loopback socket or a sound card."""

import os
import re
import select
import socket
import threading
import time
import tty
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.pacing import Pacer
from pdwatch_drivers.receiver.audio import FRAME_COUNT
from pdwatch_drivers.simulated.emi.ether import AUDIO_RATE_HZ
from pdwatch_drivers.simulated.receiver.faults import Fault
from pdwatch_drivers.simulated.receiver.front_end import FrontEnd, Panel
from pdwatch_drivers.simulated.receiver.instrument import Instrument
from pdwatch_drivers.simulated.receiver.plant import BROADCAST_HZ, Plant

LATE_S = 1.5
_POLL_S = 0.05
_BLOCK_FRAMES = 1200
_MAX_BLOCK_FRAMES = 6000
_MAX_LINE_BYTES = 256
_GARBAGE = b"\xfe\x00\x93~\xe0\r"


class SimulatedEb200:
    """`with SimulatedEb200(plant) as receiver:` serves at `receiver.port`, on threads."""

    def __init__(self, plant: Plant, speed: float = 1.0, link: Path | None = None) -> None:
        """`link` is made a symbolic link to the pty, as udev gives an adapter a name that lasts."""
        self.commands: deque[str] = deque(maxlen=1000)
        """The latest that it has been sent."""
        self._speed, self._link = speed, link
        self._listening = socket.create_server(("127.0.0.1", 0))
        self._instrument = Instrument(FrontEnd(plant), self._listening.getsockname()[1])
        self._lock = threading.Lock()
        self._fault: Fault | None = None
        self._ends: tuple[int, int] | None = None
        self._stopping = threading.Event()
        self._threads = [threading.Thread(target=job, daemon=True) for job in (self._obey, self._stream)]

    def __enter__(self) -> Self:
        try:
            self._plug_in()
        except SourceError:
            self._listening.close()
            raise
        self._warm_up()
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join()
        self._listening.close()
        self._unplug()

    @property
    def panel(self) -> Panel:
        return self._instrument.front_end.panel

    def turn(self, **changes: Any) -> None:
        """Change fields of the `Panel`, as a hand would."""
        with self._lock:
            self._instrument.turn(**changes)

    def inject(self, fault: Fault | None) -> None:
        """None mends it."""
        if fault is Fault.KNOB:
            self.turn(frequency_hz=BROADCAST_HZ)
        self._fault, self._instrument.refusing = fault, fault is Fault.REFUSE

    def render(self, frames: int) -> NDArray[np.float32]:
        with self._lock:
            return self._instrument.front_end.render(frames)

    def play(self, device: str, stopping: threading.Event) -> None:
        """Send the audio and the mains reference to a sound card's output, until told to stop."""
        try:
            import sounddevice
        except OSError as error:
            raise SourceError("playing needs PortAudio: sudo apt install libportaudio2") from error
        self._instrument.listened_to = True
        try:
            with sounddevice.OutputStream(AUDIO_RATE_HZ, device=device, channels=2, latency=0.1) as output:
                while not stopping.is_set():
                    output.write(self.render(_BLOCK_FRAMES))
        except (ValueError, sounddevice.PortAudioError) as error:
            raise SourceError(f"cannot play on {device!r}: {error}") from error

    def _warm_up(self) -> None:
        """No reply may wait for the compiler."""
        front_end = self._instrument.front_end
        for frequency_hz in front_end.plant.frequencies_hz:
            front_end.set(Panel(frequency_hz=frequency_hz))
            front_end.render(_MAX_BLOCK_FRAMES)
        front_end.set(Panel())

    def _plug_in(self) -> None:
        if self._link and self._link.exists() and not self._link.is_symlink():
            raise SourceError(f"{self._link} exists, and is not a link")
        # The client's end is held open too, or reading would fail whenever no client has it.
        self._ends = ours, theirs = os.openpty()
        tty.setraw(theirs)
        os.set_blocking(ours, False)
        self.pty = os.ttyname(theirs)
        self.port = str(self._link or self.pty)
        if self._link:
            try:
                self._link.unlink(missing_ok=True)
                self._link.symlink_to(self.pty)
            except OSError as error:
                self._link = None
                self._unplug()
                raise SourceError(f"cannot make the link {self.port}: {error.strerror}") from error

    def _unplug(self) -> None:
        ends, self._ends = self._ends, None
        if ends and self._link:
            self._link.unlink(missing_ok=True)
        for end in ends or ():
            os.close(end)

    def _obey(self) -> None:
        received = b""
        owed: deque[tuple[float, bytes]] = deque(maxlen=1000)
        while not self._stopping.is_set():
            if self._fault is Fault.UNPLUG:
                self._unplug()
                self._stopping.wait(_POLL_S)
                continue
            if self._ends is None:
                self.turn(**vars(Panel()))
                self._plug_in()
            assert self._ends is not None
            ours = self._ends[0]
            if select.select([ours], [], [], _POLL_S)[0]:
                with suppress(BlockingIOError):
                    *lines, received = re.split(rb"[\r\n]", received[-_MAX_LINE_BYTES:] + os.read(ours, 4096))
                    owed.extend(filter(None, map(self._reply_to, filter(None, lines))))
            while owed and owed[0][0] <= time.monotonic():
                # What a client does not read is lost, as on a wire.
                with suppress(BlockingIOError):
                    os.write(ours, owed.popleft()[1])

    def _reply_to(self, line: bytes) -> tuple[float, bytes] | None:
        """When to send what."""
        fault, command = self._fault, line.decode("ascii", "replace")
        if fault is Fault.SILENCE:
            return None
        self.commands.append(command)
        with self._lock:
            reply = self._instrument.obey(command)
        if reply is None:
            return None
        due_s = time.monotonic() + LATE_S * (fault is Fault.LATE)
        return due_s, _GARBAGE if fault is Fault.GARBAGE else reply + b"\r"

    def _stream(self) -> None:
        """To one listener at a time, and to none while a sound card takes the audio."""
        frames = round(min(_MAX_BLOCK_FRAMES, _BLOCK_FRAMES * max(1.0, self._speed)))
        while self._readable(self._listening):
            client, _ = self._listening.accept()
            was_listened_to, self._instrument.listened_to = self._instrument.listened_to, True
            with client, suppress(OSError):
                client.settimeout(5)
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                pacer = Pacer(self._speed)
                while not was_listened_to and self._readable(client) and client.recv(1):
                    samples = self.render(frames)
                    pacer.wait(frames / AUDIO_RATE_HZ)
                    client.sendall(FRAME_COUNT.pack(frames) + samples.tobytes())
            self._instrument.listened_to = was_listened_to

    def _readable(self, end: socket.socket) -> bool:
        """False once it is stopping."""
        while not self._stopping.is_set():
            if select.select([end], [], [], _POLL_S)[0]:
                return True
        return False
