"""Saves a source's signal as files that `classify` and `train` read."""

import re
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import numpy as np

from pdwatch.config import Config
from pdwatch.config.sources import ReceiverSource
from pdwatch.drafts import write_durably
from pdwatch.errors import PdwatchError, UsageError
from pdwatch.features.window import RATE_HZ, WINDOW_SAMPLES
from pdwatch.feed import Client
from pdwatch.feed.commands import is_served
from pdwatch.messages import Message, frequency_text
from pdwatch.service.analysis import Analysis
from pdwatch.service.lifecycle import source_models
from pdwatch.service.sampling import sample
from pdwatch.service.wiring import wire
from pdwatch.store.evidence import encode_signal, piece
from pdwatch_drivers.source import Capture

WINDOW_S = WINDOW_SAMPLES / RATE_HZ
_FILE_SAMPLES = 300 * RATE_HZ
_POLL_S = 0.25
_PATIENCE_S = 30.0


def check_frequency(config: Config, source: str, frequency_hz: float | None, *, labelled: bool) -> None:
    """One label for a whole plan would teach the exciter's frequency as PD, or the PD's as harmless."""
    receivers = (each for each in config.sources if each.name == source and isinstance(each, ReceiverSource))
    plan = [stop.frequency_hz for receiver in receivers for stop in receiver.plan]
    if frequency_hz is None and not (labelled and len(plan) > 1):
        return
    if frequency_hz is None or not any(_is_near(each, frequency_hz) for each in plan):
        choices = ", ".join(frequency_text(each).replace(" ", "") for each in plan)
        raise UsageError(
            f"give --frequency as one of {choices}" if plan else f"{source} has no frequency plan"
        )


def _is_near(tuned_hz: float | None, wanted_hz: float) -> bool:
    return tuned_hz is not None and abs(tuned_hz - wanted_hz) < 1


def listen(config: Config, source: str) -> Generator[list[Message], None, None]:
    """Batches of pieces, some empty. They come through the service if it runs, as it holds the device."""
    if source not in (names := [each.name for each in config.sources]):
        raise UsageError(f"no source is named {source!r}; there are: {', '.join(names) or 'none'}")
    if is_served(config.service.state_dir):
        with Client.from_settings(config.feed) as client:
            after = None
            while True:
                reply = client.request("signal", source=source, after=after)
                after = reply["index"]
                yield reply["pieces"]
                time.sleep(_POLL_S)
    (wiring,) = wire([each for each in config.sources if each.name == source])
    tap = replace(wiring.taps[0], hop=WINDOW_SAMPLES)
    analysis = Analysis(tap, wiring.signal, source_models(config, [wiring])[source])
    simulated = wiring.simulated
    with closing(sample(wiring)) as readings:
        for reading, simulated in readings:
            rate_hz = reading.rate_hz if isinstance(reading, Capture) else RATE_HZ
            yield [piece(result, rate_hz, simulated) for result in analysis.feed(reading) if result.label]
    yield [piece(result, RATE_HZ, simulated) for result in analysis.end() if result.label]


def take(
    batches: Iterable[list[Message]], duration_s: float, frequency_hz: float | None
) -> Iterator[Message]:
    """That much usable audio, or a scope's captures over that much time."""
    windows, started_s, heard_s = 0, None, None
    for batch in batches:
        now_s = time.monotonic()
        started_s = started_s or now_s
        for each in batch:
            if each["kind"] == "capture":
                yield each
                continue
            heard_s = now_s
            if frequency_hz is None or _is_near(each["frequency_hz"], frequency_hz):
                yield each
                windows += 1
                if windows >= duration_s / WINDOW_S - 1e-6:
                    return
        if heard_s is None and now_s - started_s > duration_s:
            return
        if heard_s is not None and now_s - heard_s > _PATIENCE_S:
            raise PdwatchError(f"no usable audio for {_PATIENCE_S:g} s; what came before is saved")


def save(pieces: Iterable[Message], folder: Path, source: str) -> Iterator[Path]:
    """A new file after each gap or retune, and every five minutes. An interrupted recording is saved too."""
    folder.mkdir(parents=True, exist_ok=True)
    run: list[Message] = []
    try:
        for each in pieces:
            if run and (not _follows(run[-1], each) or len(run) * len(each["samples"]) >= _FILE_SAMPLES):
                done, run = run, []
                yield _write(done, folder, source)
            run.append({**each, "samples": np.asarray(each["samples"], dtype=np.float32)})
    except (PdwatchError, KeyboardInterrupt):
        if run:
            yield _write(run, folder, source)
        raise
    if run:
        yield _write(run, folder, source)


def _follows(earlier: Message, later: Message) -> bool:
    alike = all(earlier[name] == later[name] for name in ("frequency_hz", "rate_hz", "simulated"))
    if later["kind"] == "capture":
        return alike and len(earlier["samples"]) == len(later["samples"])
    return bool(
        alike and later["continues"] and later["offset_s"] - earlier["offset_s"] < 2 * WINDOW_S - 1e-6
    )


def _write(run: list[Message], folder: Path, source: str) -> Path:
    first = run[0]
    parts = [
        re.sub(r"[^\w-]+", "_", source)[:40],
        f"{datetime.fromtimestamp(first['time_s'], UTC):%Y%m%dT%H%M%SZ}",
    ]
    if first["frequency_hz"]:
        parts.append(f"{first['frequency_hz']:.0f}Hz")
    if first["simulated"]:
        parts.append("simulated")
    suffix, data = encode_signal(run)
    names = (f"{'-'.join(parts)}{f'-{number}' if number else ''}{suffix}" for number in count())
    path = next(folder / name for name in names if not (folder / name).exists())
    write_durably(path, data)
    return path
