"""A controlled receiver as a source: it dwells on each frequency of its plan, and surveys when one is due."""

import time
from collections.abc import Callable, Iterator

from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.receiver.control import Refused
from pdwatch_drivers.receiver.listener import Listener
from pdwatch_drivers.receiver.settings import ReceiverSettings, SurveySchedule
from pdwatch_drivers.receiver.sweep import NoLevel, Surveyed, Sweep
from pdwatch_drivers.source import Idle, Reading

_PROGRESS_EVERY_S = 0.5


class TunedReceiver:
    def __init__(
        self,
        settings: ReceiverSettings,
        channels: int = 1,
        last_survey_s: Callable[[bool], float | None] | None = None,
    ) -> None:
        """`last_survey_s` takes whether the receiver is simulated. Without it, nothing is surveyed."""
        self.simulated = False
        self.problems: list[str] = []
        self._settings, self._channels, self._last_survey_s = settings, channels, last_survey_s
        self._listener: Listener | None = None
        self._readings: Iterator[Reading] | None = None

    def open(self) -> None:
        self._listener = listener = Listener(self._settings, self._channels)
        listener.open()
        self.simulated = listener.control.simulated
        self._surveyed_s = self._last_survey_s(self.simulated) if self._last_survey_s else None
        self._sweep: Sweep | None = None
        self._readings = self._follow_plan(listener)

    def read(self) -> Reading:
        if self._readings is None or (reading := next(self._readings, None)) is None:
            raise SourceError(f"receiver on {self._settings.port} is not open")
        return reading

    def close(self) -> None:
        listener, self._listener, self._readings = self._listener, None, None
        if listener is not None:
            listener.close()

    def _follow_plan(self, listener: Listener) -> Iterator[Reading]:
        settings = self._settings
        # After a restart the plan is entered where the clock says, so that a fault which
        # keeps coming back cannot starve its later frequencies.
        first = int(time.time() / settings.dwell_s) % len(settings.plan)
        while True:
            for stop in settings.plan[first:] + settings.plan[:first]:
                yield from listener.listen(settings.setting(stop), stop.dwell_s or settings.dwell_s)
            if settings.survey and self._last_survey_s:
                yield from self._survey_a_slice(listener, settings.survey)

    def _survey_a_slice(self, listener: Listener, schedule: SurveySchedule) -> Iterator[Idle]:
        """A whole survey would leave the plant unwatched for ten minutes."""
        if self._sweep is None:
            if self._surveyed_s is not None and abs(time.time() - self._surveyed_s) < 3600 * schedule.every_h:
                return
            self._sweep = Sweep.of(self._settings, schedule)
            self._surveyed_s = self._sweep.time_s
        sweep, spent_s, spoke_s = self._sweep, 0.0, 0.0
        started_s = time.monotonic()
        try:
            for step_s in sweep.steps(listener):
                spent_s, now_s = spent_s + step_s, time.monotonic()
                if now_s - spoke_s >= _PROGRESS_EVERY_S:
                    spoke_s = now_s
                    yield Idle(activity=sweep.activity)
                if step_s and max(spent_s, now_s - started_s) >= schedule.slice_s:
                    return
        except (Refused, NoLevel) as refusal:
            self._sweep = None
            self.problems.append(f"the survey was given up until the next is due: {refusal}")
            yield Idle(activity=f"the survey was given up: {refusal}")
        else:
            self._sweep = None
            yield Surveyed(activity=sweep.activity, sweep=sweep)
