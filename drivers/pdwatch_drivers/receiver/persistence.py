"""Carries a stand-alone survey through the failures that the service's supervisor would otherwise mend."""

import time
from collections.abc import Iterator
from contextlib import closing

from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.receiver.listener import Listener
from pdwatch_drivers.receiver.settings import ReceiverSettings
from pdwatch_drivers.receiver.sweep import Sweep

_PAUSES_S = (0.5, 1.0, 2.0)


def persist(settings: ReceiverSettings, sweep: Sweep) -> Iterator[str | None]:
    """Yields None as it goes, and the cause of each setback. One that never worked is not tried again."""
    failures = 0
    while True:
        try:
            with closing(Listener(settings, settings.channel)) as listener:
                listener.open()
                for step_s in sweep.steps(listener):
                    failures = 0 if step_s else failures
                    yield None
            return
        except SourceError as error:
            if not sweep.levels_db or failures == len(_PAUSES_S):
                raise
            yield str(error)
            time.sleep(_PAUSES_S[failures])
            failures += 1
