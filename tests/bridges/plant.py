"""The service's own board, journal, feed and supervisor, with alarms raised by hand in place of signal."""

import threading
import time
from contextlib import closing

from pdwatch.alarms.board import Board, Key, Moment
from pdwatch.config import load_config
from pdwatch.feed.server import FeedServer
from pdwatch.messages import message
from pdwatch.service.child import run_companion
from pdwatch.service.ledger import Ledger
from pdwatch.service.process import ChildProcess
from pdwatch.service.requests import Desk
from pdwatch.service.supervisor import Supervisor
from tests.service.harness import free_port, simulated_source

AWKWARD = 'gen/1 +#% "A" <b>&Ü</b> @everyone'


def now():
    return Moment(time.time(), time.monotonic())


def health(source, **fields):
    usual = {
        "simulated": False,
        "signal": "audio",
        "state": "normal",
        "code": 0,
        "causes": [],
        "reason": None,
        "data_age_s": 0.1,
        "label": "pd",
        "quality": "ok",
        "frequency_hz": 1.5e6,
        "level_db": -42.5,
        "pulse_rate_hz": 120.0,
        "rules": [{"rule": "discharge", "nearness": 0.25}, {"rule": "arcing", "nearness": None}],
        "counts": {"pd": 7},
        "overflows": 2,
        "restarts": 1,
        "analysis_s": 0.5,
        "model": "emi-1",
        "model_origin": "site",
    }
    return message("health", time.time(), source=source, **(usual | fields))


def recurring_arcing():
    """It comes and goes every three seconds or so, for ever."""
    scenario = '[{ labels = ["exciter"] }, { at_s = 10, labels = ["arcing"] }]'
    rules = "[rules]\nclear_s = 2\narcing = { span_s = 2, total_s = 10, total_span_s = 10 }\n"
    return rules + simulated_source(scenario=scenario, speed=5, extra="repeat_s = 15")


class Script:
    """A board whose events are kept in a list."""

    def __init__(self, epoch=1, seq=0, emit=None):
        self.events = []
        self.board = Board(epoch, seq, emit or self.events.append)

    def raise_alarm(self, source="generator", rule="discharge", priority="low", simulated=False):
        key = Key(source, simulated, rule)
        label = {"discharge": "pd"}.get(rule, rule)
        self.board.raise_alarm(key, now(), label=label, priority=priority, reason=f"{label} was heard")
        return self.board.active(key)

    def come_and_go(self, times=1, **facts):
        """Three events each time."""
        for _ in range(times):
            alarm = self.raise_alarm(**facts)
            self.board.clear(alarm, "quiet", now())
            self.board.acknowledge(alarm, "kim", None, now())


class Plant(Script):
    """Change `board` only while holding `lock`."""

    def __init__(self, folder, toml, sources=("generator",)):
        folder.mkdir(exist_ok=True)
        self.path = folder / "pdwatch.toml"
        head = f'[feed]\npublish = "tcp://127.0.0.1:{free_port(2)}"\n'
        self.path.write_text(head + toml + "\n" + "".join(map(simulated_source, sources)))
        self.config = load_config(self.path)
        self.config.service.state_dir.mkdir(exist_ok=True)
        self.lock = threading.RLock()
        self._ledger = Ledger(self.config.service.state_dir)
        super().__init__(self._ledger.epoch, self._ledger.last_seq, self._record)
        self.board.restore(self._ledger.standing, now())
        self._desk = Desk(self.board, self._ledger, {})
        self._sources = sources
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._supervisors = [self._supervisor(name) for name in self.config.bridge_names]

    def __enter__(self):
        self._feed = FeedServer(self.config.feed)
        self._thread.start()
        for supervisor in self._supervisors:
            supervisor.start()
        return self

    def __exit__(self, *_):
        Supervisor.stop_all(self._supervisors)
        self._stopping.set()
        self._thread.join()
        self._ledger.close()

    def raise_alarm(self, *arguments, **facts):
        with self.lock:
            return super().raise_alarm(*arguments, **facts)

    def come_and_go(self, times=1, **facts):
        with self.lock:
            super().come_and_go(times, **facts)

    def _supervisor(self, bridge):
        job = f"pdwatch.bridges.{bridge}:serve", self.config
        return Supervisor(
            bridge, ChildProcess(run_companion, job, quiet=False, start_deadline_s=60, deadline_s=15)
        )

    def _record(self, event):
        event = self._ledger.record(event, ())
        self.events.append(event)
        self._desk.note_event(event)
        self._feed.publish(event)

    def _serve(self):
        due_s = 0
        with closing(self._feed):
            while not self._stopping.is_set():
                asked = self._feed.requests.poll(20)
                with self.lock:
                    if asked:
                        self._feed.answer(self._desk.answer)
                    if time.monotonic() >= due_s:
                        due_s = time.monotonic() + 0.2
                        self._beat()

    def _beat(self):
        for source in self._sources:
            self._desk.health[source] = health(source)
            self._feed.publish(self._desk.health[source])
        self._feed.publish(message("heartbeat", time.time(), epoch=self.board.epoch, seq=self.board.seq))
