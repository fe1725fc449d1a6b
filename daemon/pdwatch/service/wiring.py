"""From configured sources to the drivers that serve them."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pdwatch.config.sources import (
    AudioSource,
    LeCroySource,
    ReceiverSource,
    ReplaySource,
    SimulatedSource,
    SourceSettings,
)
from pdwatch.errors import UsageError
from pdwatch.features.window import RATE_HZ, WINDOW_SAMPLES
from pdwatch.labels import Signal
from pdwatch.pipeline.phase.reference import Reference
from pdwatch.store.surveys import latest_survey_time_s
from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.recordings import Recording, find_recordings
from pdwatch_drivers.replay import Replay
from pdwatch_drivers.sound_card import SoundCard
from pdwatch_drivers.source import Source, Tuning
from pdwatch_drivers.waveforms.files import NotAWaveform

# A card's channels are analysed in turn. This many take about 3 ms, and a window is four of its blocks.
_CHANNELS_AT_ONCE, _BLOCKS_PER_WINDOW = 8, 4


@dataclass(frozen=True)
class Tap:
    """One named source's share of a driver's readings."""

    settings: SourceSettings
    column: int = 0
    hop: int = WINDOW_SAMPLES
    gain: str = ""
    """Stands for the receiver's gain where the readings state none."""
    tuning: Tuning | None = None
    """What the operator declares that the receiver is tuned to."""
    reference: Reference | None = None
    state_dir: Path | None = None
    """Where its scheduled surveys are stored."""
    stagger_blocks: int = 0
    """It starts this much later than the card, so that its windows do not end with all the others."""


@dataclass(frozen=True)
class Wiring:
    """One driver, which runs in one child process. Nothing is opened yet."""

    driver: Source
    signal: Signal
    taps: tuple[Tap, ...]
    simulated: bool
    """Known not to be plant."""
    speed: float = 1.0
    # Time to start Python on a busy PC, and for a simulator to compile.
    start_deadline_s: float = 60.0
    deadline_s: float = 4.0
    may_be_simulated: bool = False
    """The instrument says, once it is opened, whether it is a simulator."""

    @property
    def name(self) -> str:
        return self.taps[0].settings.name + (f" and {len(self.taps) - 1} more" if len(self.taps) > 1 else "")


def wire(sources: Sequence[SourceSettings], state_dir: Path | None = None) -> list[Wiring]:
    """Raises `UsageError` with all that is wrong. Without `state_dir`, no survey is scheduled."""
    cards: defaultdict[str, list[AudioSource]] = defaultdict(list)
    wirings = []
    ports = Counter(source.port for source in sources if isinstance(source, ReceiverSource))
    problems = [f"{count} sources use the receiver on {port}" for port, count in ports.items() if count > 1]
    scopes = Counter(source.resource.upper() for source in sources if isinstance(source, LeCroySource))
    problems += [f"{count} sources use the scope at {name}" for name, count in scopes.items() if count > 1]
    for source in sources:
        if isinstance(source, AudioSource):
            cards[source.device.casefold()].append(source)
        elif isinstance(source, SimulatedSource):
            wirings.append(_wire_simulation(source))
        elif isinstance(source, ReceiverSource):
            if not source.plan:
                problems.append(
                    f"source {source.name}: needs a plan of frequencies; `pdwatch survey` writes one"
                )
            wirings.append(_wire_receiver(source, state_dir))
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
    useful_frames = _useful_frames(sources) if len(sources) <= _CHANNELS_AT_ONCE else None
    card = SoundCard(
        sources[0].device, max(map(_channels, sources)), next(iter(rates_hz), None), useful_frames
    )
    taps = tuple(
        replace(
            _hand_tuned(each),
            column=each.channel - 1,
            reference=_reference(each),
            stagger_blocks=number // _CHANNELS_AT_ONCE % _BLOCKS_PER_WINDOW,
        )
        for number, each in enumerate(sources)
    )
    return Wiring(card, "audio", taps, simulated=False, start_deadline_s=15.0)


def _useful_frames(sources: Sequence[AudioSource | ReplaySource]) -> dict[float, int]:
    """Audio that needs no resampling can complete a window only at multiples of this."""
    return {RATE_HZ: math.gcd(WINDOW_SAMPLES, *(source.hop for source in sources))}


def _channels(source: AudioSource | ReceiverSource) -> int:
    return max(source.channel, source.reference_channel or 1)


def _reference(source: AudioSource | ReceiverSource) -> Reference | None:
    return (
        Reference(source.reference_channel - 1, source.reference_shift_deg)
        if source.reference_channel
        else None
    )


def _hand_tuned(source: AudioSource | ReplaySource | SimulatedSource) -> Tap:
    tuning = None if source.frequency_hz is None else Tuning(source.frequency_hz, gain=source.gain)
    return Tap(source, hop=source.hop, gain=source.gain, tuning=tuning)


def _wire_receiver(source: ReceiverSource, state_dir: Path | None) -> Wiring:
    from pdwatch_drivers.receiver.source import TunedReceiver

    last_survey_s = partial(latest_survey_time_s, state_dir, source.name) if state_dir else None
    tap = Tap(source, source.channel - 1, source.hop, reference=_reference(source), state_dir=state_dir)
    from_simulator = source.device is None
    return Wiring(
        TunedReceiver(source, _channels(source), last_survey_s),
        "audio",
        (tap,),
        simulated=from_simulator,
        # The simulator makes audio when it is asked, at whatever speed it was started with.
        speed=math.inf if from_simulator else 1.0,
        # A retune and its confirmation are a dozen or two queries, each of which may be slow.
        start_deadline_s=30.0 + 20 * source.timeout_s,
        deadline_s=4.0 + 10 * source.timeout_s,
        may_be_simulated=True,
    )


def _wire_simulation(source: SimulatedSource) -> Wiring:
    from pdwatch_drivers.simulated.emi.receiver import SimulatedReceiver

    taps = (_hand_tuned(source),)
    # A scenario's later stage can need a kernel that is not compiled yet.
    return Wiring(
        SimulatedReceiver(source), "audio", taps, simulated=True, speed=source.speed, deadline_s=8.0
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
        may_be_simulated=True,
    )


def wire_replay(source: ReplaySource, start_s: float | None = None) -> Wiring:
    """The first file that opens decides whether the source is audio or captures."""
    found = find_recordings(source.files)
    if found.problems:
        raise SourceError("; ".join(found.problems))
    errors = []
    for path in found.recordings:
        try:
            with Recording(path, source.rate_hz, source.channel, source.reference_channel) as recording:
                signal = recording.signal
        except SourceError as error:
            errors.append(error)
            continue
        driver = Replay(
            files=found.recordings,
            speed=source.speed,
            loop=source.loop,
            channel=source.channel,
            reference_channel=source.reference_channel,
            rate_hz=source.rate_hz,
            capture_rate_hz=source.capture_rate_hz,
            start_s=start_s,
            signal=signal,
            useful_frames=_useful_frames([source]),
            named=source.files,
            strays=found.strays,
        )
        # A recording delivers its reference straight after its audio.
        reference = Reference(1, source.reference_shift_deg) if source.reference_channel else None
        taps = (replace(_hand_tuned(source), reference=reference),)
        # Parsing the next text export can take a while.
        return Wiring(
            driver,
            signal,
            taps,
            simulated=True,
            speed=source.speed,
            deadline_s=4 if signal == "audio" else 30,
        )
    raise min(errors, key=lambda error: isinstance(error, NotAWaveform))
