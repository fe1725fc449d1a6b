"""The LeCroy scope as a source of captures. It has only ever been run against our simulator."""

import contextlib
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.lecroy import setup
from pdwatch_drivers.lecroy.link import Link, NoAnswer
from pdwatch_drivers.lecroy.settings import ScopeSettings
from pdwatch_drivers.lecroy.timing import LiveTime, SequencePlan
from pdwatch_drivers.source import Capture, Idle
from pdwatch_drivers.waveforms import trc
from pdwatch_drivers.waveforms.wavedesc import Descriptor
from pdwatch_drivers.waveforms.waveform import Waveform

# Bits of the INR register, which is cleared by reading it.
_CAPTURED = 1
_SEGMENT_TAKEN = 16
_PROBE_CHANGED = 16384

_REFERENCE_SPAN_S = 20e-6
"""The reference is averaged this far to each side of the trigger: a third of a degree."""
_MAX_REPEATS = 3


@dataclass(frozen=True, slots=True)
class _Record:
    descriptor: Descriptor
    waveform: Waveform


class LeCroyScope:
    def __init__(self, settings: ScopeSettings) -> None:
        self.settings = settings
        self.identity = ""
        """The answer to `*IDN?`, once open."""
        self.simulated = False
        """Whether that answer is our simulator's."""
        self._session: _Session | None = None
        self._link: Link | None = None

    def open(self) -> None:
        self.close()
        with self._failing_closed():
            self._link = Link(self.settings.resource, self.settings.timeout_s)
            self.identity = _identify(self._link)
            self.simulated = "SIMULATED" in self.identity.upper()
            self._session = _Session(self._link, self.settings)

    def read(self) -> Capture | Idle:
        with self._failing_closed():
            if self._session is None:
                raise SourceError("the scope is not open")
            return self._session.read()

    def close(self) -> None:
        link, self._link, self._session = self._link, None, None
        if link is not None:
            link.close()

    @contextlib.contextmanager
    def _failing_closed(self) -> Iterator[None]:
        """The scope serves one client, so a link that is of no more use is given up at once."""
        try:
            yield
        except SourceError as error:
            self.close()
            raise SourceError(f"{self.settings.resource}: {error}") from None


def _identify(link: Link) -> str:
    """Nothing else is sent to an instrument until it is known to be a LeCroy."""
    try:
        identity = link.query("*IDN?").removeprefix("*IDN ")
    except NoAnswer as error:
        raise SourceError(
            f"{error}. It serves one client at a time: close any other program that uses it. If a dead "
            "one still holds the connection, switch the scope's remote control off and on"
        ) from None
    if "LECROY" not in identity.partition(",")[0].upper():
        raise SourceError(f"this is not a LeCroy oscilloscope: it calls itself {identity[:80]!r}")
    return identity


class _Session:
    """One connection: it sets the scope up, then arms, waits and fetches."""

    def __init__(self, link: Link, settings: ScopeSettings) -> None:
        self._link, self._settings = link, settings
        self._controls = setup.controls(settings)
        self._live = LiveTime()
        self._stamp: tuple[float, ...] = ()
        self._segments = 1
        """As the scope is set now."""
        self._waits = 0
        """Of a second each, since arming. 0 while the scope is stopped."""
        self._events = 0
        """The INR bits since arming."""
        self._repeats = 0
        self._floor_due_s = 0.0

        link.timeout_s = settings.setup_timeout_s
        most = self._set_up()
        # The first arming after a change of range may calibrate, which would spoil the clocks' comparison.
        self._force()
        self._plan = SequencePlan(most, settings.sequence_s, self._try_unfilled(most))
        self._first: Capture | None = self._check_floor(0.0)
        link.timeout_s = settings.timeout_s

    def read(self) -> Capture | Idle:
        if self._first is not None:
            first, self._first = self._first, None
            return first
        if self._segments == 1 and self._waits and time.monotonic() >= self._floor_due_s:
            return self._wait(0, stop=True)
        if not self._waits:
            self._set_segments(self._plan.segments)
        return self._wait(1, stop=self._segments > 1 and self._waits + 1 >= self._settings.sequence_s)

    def _ask(self, message: str, wait_s: float = 0.0) -> list[str]:
        """A reply for each query. The scope passes over a query that it does not know, in silence."""
        reply = self._link.query(message, wait_s)
        replies = [part.strip() for part in reply.split(";")]
        if len(replies) != message.count("?"):
            raise SourceError(f"the scope answers {reply[:80]!r} to {message}")
        return replies

    def _set_up(self) -> int:
        """Returns the most segments that the scope's memory takes."""
        settings = self._settings
        # Setting the coupling would connect an overloaded input again, at every retry.
        self._refuse_overload(self._ask(f"CHDR OFF;C{settings.channel}:CPL?;*OPC?")[0])
        for commands in [setup.preamble(settings), *(control.command for control in self._controls)]:
            syntax, execution = (setup.number(reply) for reply in self._ask(f"{commands};CMR?;EXR?"))
            if syntax or execution:
                raise SourceError(f"the scope refuses {commands} (CMR {syntax:g}, EXR {execution:g})")
        most = 1
        if settings.segments > 1:
            mode, _, rest = self._ask(f"{setup.sequence(settings, settings.segments)};SEQ?")[0].partition(",")
            if mode.upper() == "ON":
                most = max(1, min(settings.segments, int(setup.number(rest.partition(",")[0]))))
        self._ask(f"{setup.sequence(settings, 1)};INR?")
        self._panel = self._read_panel()
        for control, reply in zip(self._controls, self._panel, strict=False):
            control.check(reply)
        return most

    def _try_unfilled(self, segments: int) -> bool | None:
        """Whether a sequence of one forced segment outlives being stopped. None if that stays open.

        This also shows a scope that cannot keep its rate in sequence mode, before the first pulse does.
        """
        if segments == 1:
            return None
        self._set_segments(segments)
        self._events = int(setup.number(self._ask(f"{self._arm()}FRTR;STOP;INR?")[0]))
        record = self._fetch_new()
        self._set_segments(1)
        if record is None:
            return False if self._events & _SEGMENT_TAKEN else None
        return True if len(record.waveform.volts) < segments else None

    def _read_panel(self) -> list[str]:
        replies = self._ask(";".join(f"{control.header}?" for control in self._controls) + ";SEQ?")
        for reply in replies:
            self._refuse_overload(reply)
        return replies

    def _refuse_overload(self, reply: str) -> None:
        if reply.upper() == "OVL":
            raise SourceError(
                f"the 50-ohm input C{self._settings.channel} was overloaded, and the scope has disconnected "
                "it. Remove the cause, then choose the coupling again on the scope"
            )

    def _check_panel(self) -> None:
        names = [*(control.name for control in self._controls), "sequence mode"]
        for name, before, now in zip(names, self._panel, self._read_panel(), strict=True):
            if now != before:
                raise SourceError(f"{name} was changed at the scope, from {before!r} to {now!r}")
        if self._events & _PROBE_CHANGED:
            raise SourceError("a probe was changed at the scope")

    def _set_segments(self, segments: int) -> None:
        if segments != self._segments:
            self._panel[-1] = self._ask(f"{setup.sequence(self._settings, segments)};SEQ?")[0]
            self._segments = segments

    def _arm(self) -> str:
        """Only ever sent to a stopped scope: arming an armed one forces a capture."""
        self._ask("STOP;INR?")
        self._events = 0
        self._live.arm(time.monotonic())
        return "TRMD SINGLE;"

    def _wait(self, wait_s: int, *, stop: bool) -> Capture | Idle:
        message = "" if self._waits else self._arm()
        # WAIT 0 would wait for ever.
        message += f"WAIT {wait_s};" * bool(wait_s) + "TRMD?;" + "STOP;" * stop + "INR?"
        mode, events = self._ask(message, wait_s)
        replied_s = time.monotonic()
        self._waits += 1
        self._events |= int(setup.number(events))
        self._check_mode(mode.upper())
        self._check_panel()
        if not stop and not self._events & _CAPTURED:
            # A sequence's time is counted when its segments are.
            return Idle(self._live.count_to_reply(replied_s) if self._segments == 1 else 0.0)

        self._waits = 0
        record = self._fetch_new() if self._segments > 1 or self._events & _CAPTURED else None
        if record is not None:
            return self._pulses(record, replied_s)
        if stop and self._segments == 1:
            return self._check_floor(self._live.count_to_reply(replied_s))
        return self._missed(replied_s)

    def _check_mode(self, mode: str) -> None:
        """A stopped scope would pass for a quiet plant, and a free-running one for pulses."""
        if mode == "STOP" and not self._events & _CAPTURED:
            # It may still be working on a capture.
            time.sleep(0.3)
            self._events |= int(setup.number(self._ask("INR?")[0]))
        if mode != "SINGLE" and not (mode == "STOP" and self._events & _CAPTURED):
            raise SourceError(f"the trigger mode was changed at the scope, to {mode[:20]!r}")

    def _fetch(self, channel: int) -> tuple[bytes, trc.Trace]:
        segment_bytes = (setup.memory_points(self._settings) + 16) * self._settings.sample_bits // 8 + 16
        data = self._link.query_block(f"C{channel}:WF? ALL", 2 * self._segments * segment_bytes + 4096)
        return data, trc.find_traces(data)[0]

    def _fetch_new(self) -> _Record | None:
        """With nothing new, the scope sends its last capture again, or one of no samples."""
        data, trace = self._fetch(self._settings.channel)
        described = trace.descriptor
        if described.stamp == self._stamp or not described.samples or not described.segments:
            return None
        self._stamp = described.stamp
        try:
            waveform = trc.decode(data, trace)
        except SourceError:
            # An unfilled sequence in a layout that we do not know is as good as discarded.
            if described.segments < self._segments:
                return None
            raise
        points, rate_hz = waveform.volts.shape[1], self._settings.rate_hz
        if not math.isclose(waveform.rate_hz, rate_hz, rel_tol=1e-4):
            raise SourceError(
                f"the scope samples at {waveform.rate_hz:g} Hz, and rate_hz is {rate_hz:g}. Choose a rate "
                "and points that it offers; other channels that are on may share its converter"
            )
        if points < 0.99 * self._settings.points or len(waveform.volts) > self._segments:
            raise SourceError(
                f"the scope sent {len(waveform.volts)} segments of {points} points, and was asked for "
                f"{self._segments} of {self._settings.points}"
            )
        if not -1 <= -described.start_s * rate_hz <= points:
            raise SourceError("the trigger lies outside the record: the scope does not take pretrigger")
        return _Record(described, waveform)

    def _missed(self, replied_s: float) -> Idle:
        """An arming has ended without a new capture. Time in which pulses may be lost is not live time."""
        if self._events & _CAPTURED and (self._segments == 1 or self._events & _SEGMENT_TAKEN):
            self._repeats += 1
            if self._repeats >= _MAX_REPEATS:
                raise SourceError("the scope reports new captures, and keeps sending an old one")
        self._plan.took_nothing(lost=bool(self._events & _SEGMENT_TAKEN))
        empty = self._segments > 1 and self._plan.keeps_unfilled
        return Idle(self._live.count_to_reply(replied_s) if empty else 0.0)

    def _pulses(self, record: _Record, replied_s: float) -> Capture:
        waveform = record.waveform
        segments, points = waveform.volts.shape
        span_s = float(np.nan_to_num(waveform.trigger_offsets_s[-1]))
        first_s = self._live.place(record.descriptor.stamp_s, span_s, replied_s)
        filled = segments == self._segments
        live_s = self._live.count_to(first_s + span_s) if filled else self._live.count_to_reply(replied_s)
        # The scope cannot trigger while it records.
        live_s = max(live_s - (segments - 1) * points / waveform.rate_hz, points / waveform.rate_hz)
        self._repeats = 0
        self._plan.took(segments, live_s)
        return replace(
            waveform.capture(),
            time_s=first_s + time.time() - time.monotonic(),
            armed_s=live_s,
            reference_volts=self._reference(record),
            # The front panel's Single button forces a capture on an armed scope.
            forced=segments == 1 and not self._reaches_trigger(waveform.volts),
        )

    def _reaches_trigger(self, volts: NDArray[np.float32]) -> bool:
        """With a margin, as the trigger sees the signal between the samples too."""
        level_v = self._settings.trigger_level_v
        margin_v = 0.1 * abs(level_v - float(volts.mean()))
        return bool(volts.min() - margin_v <= level_v <= volts.max() + margin_v)

    def _reference(self, record: _Record) -> NDArray[np.float64] | None:
        """NaN where the reference is clipped, which would give a wrong phase."""
        if self._settings.reference_channel is None:
            return None
        data, trace = self._fetch(self._settings.reference_channel)
        reference = trc.decode(data, trace)
        if trace.descriptor.stamp != self._stamp or len(reference.volts) != len(record.waveform.volts):
            raise SourceError("the reference channel holds another capture than the signal's")
        trigger = round(-record.descriptor.start_s * record.waveform.rate_hz)
        half = max(round(_REFERENCE_SPAN_S * reference.rate_hz), 2)
        volts = reference.volts[:, max(trigger - half, 0) : trigger + half].mean(axis=1, dtype=np.float64)
        return np.where(reference.clipped, np.nan, volts)

    def _force(self) -> Capture:
        """Forcing does nothing to a scope that is stopped, or not yet ready. So arm, and keep trying."""
        message = self._arm()
        deadline_s = time.monotonic() + self._link.timeout_s
        while not self._events & _CAPTURED and time.monotonic() < deadline_s:
            self._events |= int(setup.number(self._ask(f"{message}FRTR;WAIT 1;INR?", 1)[0]))
            message = ""
        replied_s = time.monotonic()
        record = self._fetch_new() if self._events & _CAPTURED else None
        if record is None:
            raise SourceError("the scope takes no new capture, even when it is forced to")
        first_s = self._live.place(record.descriptor.stamp_s, 0.0, replied_s, forced=True)
        return replace(
            record.waveform.capture(),
            time_s=first_s + time.time() - time.monotonic(),
            reference_volts=self._reference(record),
            forced=True,
        )

    def _check_floor(self, live_s: float) -> Capture:
        """A pulse may get in between arming and forcing, and is no measure of the floor."""
        for _ in range(3):
            capture = self._force()
            if not self._reaches_trigger(capture.volts):
                break
        self._floor_due_s = time.monotonic() + self._settings.floor_check_s
        return replace(capture, armed_s=live_s)
