"""From configured sources to the drivers that serve them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from pdwatch.config.sources import AudioSource, LeCroySource, ReplaySource, SimulatedSource, SourceSettings
from pdwatch.errors import UsageError
from pdwatch.features.window import WINDOW_SAMPLES
from pdwatch.labels import Signal
from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.recordings import Recording, find_recordings
from pdwatch_drivers.replay import Replay
from pdwatch_drivers.sound_card import SoundCard
from pdwatch_drivers.source import Source
from pdwatch_drivers.waveforms.files import NotAWaveform


@dataclass(frozen=True)
class Tap:
    """One named source's share of a driver's readings."""

    settings: SourceSettings
    column: int = 0
    hop: int = WINDOW_SAMPLES
    gain: str = ""
    """Stands for the receiver's gain where the readings state none."""


@dataclass(frozen=True)
class Wiring:
    """One driver, which runs in one child process. Nothing is opened yet."""

    driver: Source
    signal: Signal
    taps: tuple[Tap, ...]
    simulated: bool
    """Known not to be plant. A scope may also turn out to be a simulator once it is opened."""
    speed: float = 1.0
    # Time to start Python on a busy PC, and for a simulator to compile.
    start_deadline_s: float = 60.0
    deadline_s: float = 4.0

    @property
    def name(self) -> str:
        return self.taps[0].settings.name + (f" and {len(self.taps) - 1} more" if len(self.taps) > 1 else "")


def wire(sources: Sequence[SourceSettings]) -> list[Wiring]:
    """Raises `UsageError` with all that is wrong."""
    cards: defaultdict[str, list[AudioSource]] = defaultdict(list)
    wirings, problems = [], []
    for source in sources:
        if isinstance(source, AudioSource):
            cards[source.device.casefold()].append(source)
        elif isinstance(source, SimulatedSource):
            wirings.append(_wire_simulation(source))
        elif isinstance(source, LeCroySource):
            wirings.append(_wire_scope(source))
        else:
            try:
                wirings.append(wire_replay(source))
            except SourceError as error:
                problems.append(f"source {source.name}: {error}")
    for channels in cards.values():
        try:
            wirings.append(_wire_card(channels))
        except UsageError as error:
            problems.append(str(error))
    if problems:
        raise UsageError("\n".join(problems))
    return wirings


def _wire_card(sources: Sequence[AudioSource]) -> Wiring:
    rates_hz = {source.rate_hz for source in sources if source.rate_hz}
    if len(rates_hz) > 1:
        raise UsageError(
            f"the sources on audio device {sources[0].device!r} ask for different values of rate_hz"
        )
    card = SoundCard(sources[0].device, max(source.channel for source in sources), next(iter(rates_hz), None))
    taps = tuple(Tap(source, source.channel - 1, source.hop) for source in sources)
    return Wiring(card, "audio", taps, simulated=False, start_deadline_s=15.0)


def _wire_simulation(source: SimulatedSource) -> Wiring:
    from pdwatch_drivers.simulated.emi.receiver import SimulatedReceiver

    taps = (Tap(source, hop=source.hop),)
    # A scenario's later stage can need a kernel that is not compiled yet.
    return Wiring(
        SimulatedReceiver(source), "audio", taps, simulated=True, speed=source.speed, deadline_s=20.0
    )


def _wire_scope(source: LeCroySource) -> Wiring:
    from pdwatch_drivers.lecroy.scope import LeCroyScope

    return Wiring(
        LeCroyScope(source),
        "captures",
        (Tap(source, gain=f"{source.volts_per_division:g} V/div"),),
        simulated=False,
        start_deadline_s=source.setup_timeout_s + 15.0,
        deadline_s=source.timeout_s + 2.5,
    )


def wire_replay(source: ReplaySource, start_s: float | None = None) -> Wiring:
    """The first file that opens decides whether the source is audio or captures."""
    found = find_recordings(source.files)
    if found.problems:
        raise SourceError("; ".join(found.problems))
    errors = []
    for path in found.recordings:
        try:
            with Recording(path, source.rate_hz, source.channel) as recording:
                signal = recording.signal
        except SourceError as error:
            errors.append(error)
            continue
        driver = Replay(
            files=found.recordings,
            speed=source.speed,
            loop=source.loop,
            channel=source.channel,
            rate_hz=source.rate_hz,
            capture_rate_hz=source.capture_rate_hz,
            start_s=start_s,
            signal=signal,
        )
        # Parsing the next text export can take a while.
        taps = (Tap(source, hop=source.hop),)
        return Wiring(
            driver,
            signal,
            taps,
            simulated=True,
            speed=source.speed,
            deadline_s=4 if signal == "audio" else 30,
        )
    raise min(errors, key=lambda error: isinstance(error, NotAWaveform))
