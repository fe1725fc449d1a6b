"""A private PulseAudio with one null sink, whose monitor real PortAudio records from."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from tests.support import wait_for

PACKAGES = ("libportaudio2", "libasound2-plugins", "pulseaudio", "pulseaudio-utils")
DEVICE = "emi_rx"
# The order in which ALSA's plugin asks for them. Under any other, the server mixes the channels.
ALSA_CHANNELS = ["front-left", "front-right", "rear-left", "rear-right", "front-center", "lfe"]
ALSA_CHANNELS += ["side-left", "side-right", *(f"aux{number}" for number in range(24))]


class SoundServer:
    """Give `env` to the process that is to find the input `DEVICE`. `start` may be called again."""

    def __init__(self, rate_hz=24_000, channels=1, aliases=0):
        """Each of `aliases` is a further name for the input, as if for another card: `DEVICE_00`..."""
        # A socket's path must be short, which pytest's folders are not.
        self.folder = Path(tempfile.mkdtemp(prefix="pa-"))
        self._format = {"rate": rate_hz, "channels": channels, "format": "s16le"}
        self._map = ",".join(ALSA_CHANNELS[:channels]) if channels > 1 else "mono"
        names = [DEVICE, *(f"{DEVICE}_{number:02}" for number in range(aliases))]
        inputs = (f'pcm.{name} {{ type pulse; device "emi.monitor" }}\n' for name in names)
        (self.folder / "alsa.conf").write_text("".join(inputs))
        self.env = {
            "XDG_RUNTIME_DIR": str(self.folder),
            "PULSE_SERVER": f"unix:{self.folder}/pa.sock",
            "PULSE_COOKIE": str(self.folder / "cookie"),
            "ALSA_CONFIG_PATH": f"/usr/share/alsa/alsa.conf:{self.folder}/alsa.conf",
        }
        self._own_env = {**os.environ, **self.env, "HOME": str(self.folder)}
        self.process = None
        self._players = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder)

    def start(self):
        (self.folder / "pa.sock").unlink(missing_ok=True)
        sink = " ".join(f"{name}={value}" for name, value in self._format.items())
        options = "-n --daemonize=no --exit-idle-time=-1 --use-pid-file=no --realtime=no --high-priority=no"
        modules = [
            f"module-null-sink sink_name=emi {sink} channel_map={self._map} norewinds=1",
            f"module-native-protocol-unix socket={self.folder}/pa.sock auth-anonymous=1",
        ]
        command = [
            "pulseaudio",
            *options.split(),
            "--disable-shm=yes",
            *(f"--load={each}" for each in modules),
        ]
        self.process = subprocess.Popen(command, env=self._own_env, stderr=subprocess.DEVNULL)
        sources = ["pactl", "list", "short", "sources"]
        wait_for(
            lambda: b"emi.monitor" in subprocess.run(sources, env=self._own_env, capture_output=True).stdout
        )
        return self

    def play(self, pcm, repeats=1):
        """Start playing int16 samples, a row a frame."""
        path = self.folder / f"{len(self._players)}.raw"
        with path.open("wb") as file:
            file.writelines([pcm.astype("<i2").tobytes()] * repeats)
        options = [f"--{name}={value}" for name, value in self._format.items()]
        options.append(f"--channel-map={self._map}")
        command = ["pacat", "-p", "-d", "emi", "--raw", *options, "--latency-msec=2000", path]
        self._players.append(subprocess.Popen(command, env=self._own_env, stderr=subprocess.DEVNULL))

    def freeze(self, frozen=True):
        self.process.send_signal(signal.SIGSTOP if frozen else signal.SIGCONT)

    def kill(self):
        for process in filter(None, [self.process, *self._players]):
            process.kill()
            process.wait()
