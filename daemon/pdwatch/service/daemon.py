"""The running service: its instruments, its one journal and feed, and the loop that keeps time."""

import logging
import math
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

import zmq

from pdwatch.alarms.board import Board, Key, Moment
from pdwatch.alarms.health import Finding, HealthAlarm
from pdwatch.config import Config
from pdwatch.config.sources import SERVICE_SOURCE
from pdwatch.feed.client import HEARTBEAT_S
from pdwatch.feed.commands import CommandServer
from pdwatch.feed.server import FeedServer
from pdwatch.messages import Message, iso_time, marked, message
from pdwatch.models.file import Model
from pdwatch.service.companions import companions
from pdwatch.service.instrument import Instrument, clock
from pdwatch.service.keeper import Keeper, disk_failure
from pdwatch.service.ledger import Ledger
from pdwatch.service.monitor import Monitor
from pdwatch.service.recorder import Recorder
from pdwatch.service.requests import Desk
from pdwatch.service.supervisor import QuietLog, Supervisor
from pdwatch.service.systemd import Notifier
from pdwatch.service.wiring import Tap, Wiring
from pdwatch.store.evidence import CLIP_PREFIX
from pdwatch.store.schema import DAY_S, MINUTE_S

log = logging.getLogger(__name__)

_TICK_S = HEARTBEAT_S / 2
_STUCK_S = 10.0


class Service:
    """Each instrument's thread analyses on its own, then takes the one lock to judge, store and publish."""

    def __init__(
        self,
        config: Config,
        wirings: Sequence[Wiring],
        models: dict[str, Model],
        feed: FeedServer,
        notifier: Notifier,
    ) -> None:
        """`models` is by source. The caller holds the state folder."""
        self.config = config
        self._models, self._feed, self._notifier = models, feed, notifier
        self._lock = threading.Lock()
        self._ledger = Ledger(config.service.state_dir)
        self._keeper = Keeper(config.service, self._standing_evidence, self._drop_detail)
        self._commands = CommandServer(config.service.state_dir)
        self._monitors: dict[str, Monitor] = {}
        self._board = Board(self._ledger.epoch, self._ledger.last_seq, self._on_event)
        self._desk = Desk(self._board, self._ledger, self._monitors)
        self._board.restore(self._ledger.standing, clock())
        self._log = QuietLog("service")
        self._minute_s = _minute_of(clock())
        self.instruments = [
            Instrument(
                wiring, [models[tap.settings.name] for tap in wiring.taps], self._lock, self._monitor_of
            )
            for wiring in wirings
        ]
        self._disk_key = Key(SERVICE_SOURCE, all(wiring.simulated for wiring in wirings), "storage")
        self._disk_alarm = HealthAlarm(self._board, self._disk_key)
        self._companions = companions(config)
        self._ticks = 0

    def run(self, should_stop: Callable[[], bool]) -> None:
        supervisors = [*self.instruments, *self._companions]
        with ExitStack() as stack:
            stack.callback(self._finish, supervisors)
            stack.callback(self._commands.close)
            poller = zmq.Poller()
            poller.register(self._feed.requests, zmq.POLLIN)
            poller.register(self._commands.socket.fileno(), zmq.POLLIN)
            self._close_stale_alarms()
            self._tick()
            for thread in self._keeper, *supervisors:
                thread.start()
            self._notifier.send("READY=1", f"STATUS=Listening to {len(self._monitors)} sources")
            due_s = time.monotonic()
            while not should_stop():
                ready = dict(poller.poll(max(0, math.ceil(1000 * (due_s - time.monotonic())))))
                with self._surviving():
                    if self._commands.socket.fileno() in ready:
                        self._commands.answer(self._obey)
                    if self._feed.requests in ready:
                        self._feed.answer(self._answer)
                if time.monotonic() >= due_s:
                    self._tick()
                    due_s = max(due_s + _TICK_S, time.monotonic())

    def reconfigure(self, config: Config, models: dict[str, Model]) -> None:
        """Take new rules, models and storage limits. Safe from any thread."""
        with self._lock:
            self._models = models
            storage = config.service.model_copy(update={"state_dir": self.config.service.state_dir})
            fresh = {"rules": config.rules, "evidence": config.evidence, "service": storage}
            self.config, self._keeper.settings = self.config.model_copy(update=fresh), storage
            for instrument in self.instruments:
                for tap, analysis in zip(instrument.wiring.taps, instrument.analyses, strict=True):
                    analysis.use(models[tap.settings.name])
            for name, monitor in self._monitors.items():
                monitor.configure(config.rules, models[name])
                monitor.recorder.settings = config.evidence

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        """A bug met in one request or one source must not leave every other source unmonitored."""
        try:
            yield
        except Exception:
            self._log.warn(traceback.format_exc())

    def _answer(self, request: Message) -> Message:
        with self._lock:
            return self._desk.answer(request)

    def _obey(self, command: Message, user: str) -> Message:
        with self._lock:
            return self._desk.obey(command, user, clock())

    def _monitor_of(self, tap: Tap, wiring: Wiring, answer: bool | None) -> Monitor:
        """A source that turns out to be a simulator gets a monitor, and so a history, of its own."""
        name, simulated = tap.settings.name, wiring.simulated or bool(answer)
        if answer is False:
            self._close_simulated(lambda source: source == name, "a real instrument has answered")
        before = self._monitors.get(name)
        if before and before.simulated == simulated:
            return before
        if before:
            self._record_trends([before])
            # The silence that this alarm reported was not the silence of what has now answered.
            if blind := self._board.active(Key(name, before.simulated, "health")):
                self._board.close(blind, None, "another kind of instrument has answered", clock())
        recorder = Recorder(self.config.evidence, self._keeper.save)
        self._monitors[name] = Monitor(
            tap,
            wiring.signal,
            simulated,
            self._models[name],
            self.config.rules,
            self._board,
            self._feed.publish,
            recorder,
            self._ledger.remembered,
        )
        return self._monitors[name]

    def _close_stale_alarms(self) -> None:
        """A rehearsal's alarms must not stand on a real asset. A real alarm is closed only by a person."""
        may_be_simulated = {
            tap.settings.name
            for instrument in self.instruments
            for tap in instrument.wiring.taps
            if instrument.wiring.simulated or instrument.wiring.may_be_simulated
        }
        if self._disk_key.simulated:
            may_be_simulated.add(SERVICE_SOURCE)
        note = "its simulated source is no longer configured"
        self._close_simulated(lambda source: source not in may_be_simulated, note)

    def _close_simulated(self, chosen: Callable[[str], bool], note: str) -> None:
        for alarm in list(self._board.alarms.values()):
            if alarm.simulated and chosen(alarm.source) and alarm.id in self._board.alarms:
                self._board.close(alarm, None, note, clock())

    def _on_event(self, event: Message) -> None:
        monitor = self._monitors.get(event["source"])
        event = self._ledger.record(event, map(monitor.series, monitor.rules) if monitor else ())
        self._desk.note_event(event)
        # A snapshot must not show a rule short of firing beside the alarm that it has raised.
        if monitor and (health := self._desk.health.get(monitor.name)):
            self._desk.health[monitor.name] = {**health, "rules": monitor.nearness()}
        self._feed.publish(event)
        why = event["note"] or event["reason"]
        log.info("alarm %d %s, %s: %s", event["id"], event["event"], marked(event), why)
        if monitor and event["evidence"] == f"{event['epoch']}-{event['seq']}":
            monitor.recorder.start(event["evidence"], event, self._evidence_facts(monitor), clock())

    def _evidence_facts(self, monitor: Monitor) -> Message:
        return {
            "time": iso_time(time.time()),
            "source": monitor.name,
            "simulated": monitor.simulated,
            "model_origin": monitor.model.manifest.origin,
            "classes": monitor.model.manifest.classes,
            "settings": monitor.tap.settings.model_dump(mode="json"),
            "rules": self.config.rules.model_dump(mode="json"),
        }

    def _tick(self) -> None:
        beat = self._ticks % round(HEARTBEAT_S / _TICK_S) == 0
        self._ticks += 1
        disk = self._keeper.findings()
        try:
            self._commands.listen()
        except OSError as error:
            disk.append(disk_failure(f"commands cannot be taken: {error.strerror}"))
        with self._lock:
            now = clock()
            self._board.expire(now)
            if _minute_of(now) != self._minute_s:
                self._record_trends(list(self._monitors.values()))
                self._minute_s = _minute_of(now)
            self._ledger.flush()
            if fault := self._ledger.fault:
                disk.insert(0, disk_failure(f"the journal fails: {fault}"))
            self._disk_alarm.judge(next((each for each in disk if each.cause == "disk_failed"), None), now)
        shared = [*disk, *filter(None, (each.finding for each in self._companions))]
        # The lock is let go between sources, so that no window waits for all of them.
        for name in list(self._monitors):
            with self._lock, self._surviving():
                self._tend(self._monitors[name], shared, beat, clock())
        if beat:
            with self._lock:
                self._feed.publish(
                    message("heartbeat", time.time(), epoch=self._board.epoch, seq=self._board.seq)
                )
            busy_since_s = [each.busy_since_s for each in self.instruments]
            if all(since_s is None or now.steady_s - since_s < _STUCK_S for since_s in busy_since_s):
                self._notifier.send("WATCHDOG=1")

    def _tend(self, monitor: Monitor, shared: Sequence[Finding], beat: bool, now: Moment) -> None:
        if monitor.check_health(shared, now) or beat:
            self._desk.health[monitor.name] = health = monitor.health(now)
            self._feed.publish(health)
        monitor.recorder.finish(now)
        if clip := monitor.recorder.take_unknown(now):
            name = f"{CLIP_PREFIX}{time.time_ns() // 1000}"
            self._keeper.save(
                name, clip, monitor.recorder.rate_hz, {**self._evidence_facts(monitor), "alarm": None}
            )

    def _record_trends(self, monitors: Sequence[Monitor]) -> None:
        self._ledger.record_minutes(
            (series, self._minute_s, trend) for monitor in monitors for series, trend in monitor.take_trends()
        )

    def _standing_evidence(self) -> set[str]:
        """The first and the latest of each standing alarm. One that comes and goes can have any number."""
        with self._lock:
            alarms = self._board.alarms.values()
            firsts = [event for alarm in alarms for event in self._ledger.events_after((0, 0), 1, [alarm.id])]
            return set(
                filter(None, [*(alarm.evidence for alarm in alarms), *(each["evidence"] for each in firsts)])
            )

    def _drop_detail(self) -> bool:
        with self._lock:
            return self._ledger.drop_oldest_detail(time.time() - DAY_S)

    def _finish(self, supervisors: Sequence[Supervisor]) -> None:
        self._notifier.send("STOPPING=1")
        Supervisor.stop_all(supervisors)
        # Never let go: an analysis that outlasts its child must not touch a closed journal or socket.
        if self._lock.acquire(timeout=1):
            for monitor in self._monitors.values():
                monitor.recorder.finish()
            self._record_trends(list(self._monitors.values()))
            self._ledger.close()
        self._keeper.stop(wait_s=1)


def _minute_of(now: Moment) -> int:
    return int(now.wall_s // MINUTE_S) * MINUTE_S
