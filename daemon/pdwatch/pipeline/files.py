"""From a whole recording to its windows or results."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from typing import TypeVar

from pdwatch.errors import ModelError
from pdwatch.features.window import RATE_HZ, WINDOW_SAMPLES
from pdwatch.models.file import Model
from pdwatch.pipeline.audio import classify_windows
from pdwatch.pipeline.fitting import check_fit
from pdwatch.pipeline.result import Result
from pdwatch.pipeline.windows import Windower, Windows
from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.recordings import Recording
from pdwatch_drivers.source import Block, Capture

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# Reading and printing share one thread, which more workers than this would only wait for.
_WORKERS = min(os.cpu_count() or 1, 8)


def recording_windows(recording: Recording, hop: int = WINDOW_SAMPLES) -> Iterator[Windows]:
    """The windows of an audio file. A damaged file gives those that it holds, and then `SourceError`."""
    windower, count, damage = Windower(hop), 0, None
    try:
        for block in recording.readings():
            assert isinstance(block, Block)
            for windows in windower.push(block):
                count += 1
                yield windows
    except SourceError as error:
        damage = error
    yield from (last := windower.end())
    if damage:
        raise damage
    if not count and not last:
        length_ms = 1000 * recording.points_per_segment / recording.rate_hz
        raise SourceError(
            f"{recording.path}: too short: {length_ms:.1f} ms of audio is shorter than one window "
            f"({WINDOW_SAMPLES} samples at {RATE_HZ} Hz, {1000 * WINDOW_SAMPLES / RATE_HZ:.1f} ms)"
        )


def classify_recording(recording: Recording, model: Model, hop: int = WINDOW_SAMPLES) -> Iterator[Result]:
    """In order, on every core, in memory that does not grow with the file."""
    try:
        check_fit(model, recording.signal)
        if recording.signal == "audio":
            for results in map_in_order(partial(classify_windows, model), recording_windows(recording, hop)):
                yield from results
            return
        from pdwatch.pipeline.captures import CaptureAnalyser

        analyser = CaptureAnalyser(model)
        for capture in recording.readings():
            assert isinstance(capture, Capture)
            yield from analyser.feed(capture)
    except ModelError as error:
        raise ModelError(f"{recording.path}: {error}") from error


def map_in_order(work: Callable[[Item], Outcome], items: Iterable[Item]) -> Iterator[Outcome]:
    """Like `map`, on threads and only a little ahead. If `items` fails, what it gave comes out first."""
    pending: deque[Future[Outcome]] = deque()
    failure = None
    try:
        for item in items:
            pending.append(_pool().submit(work, item))
            if len(pending) > _WORKERS:
                yield pending.popleft().result()
    except SourceError as error:
        failure = error
    while pending:
        yield pending.popleft().result()
    if failure:
        raise failure


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_WORKERS, thread_name_prefix="analysis")
