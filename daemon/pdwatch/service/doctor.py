"""The commissioning check: each thing that the service needs, and the remedy where it is lacking."""

import ctypes
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from pdwatch.alarms.reasons import median
from pdwatch.config import Config
from pdwatch.config.file import ServiceSettings
from pdwatch.config.listening import listen
from pdwatch.errors import PdwatchError
from pdwatch.features.window import RATE_HZ, WINDOW_SAMPLES
from pdwatch.feed import Client
from pdwatch.feed.commands import is_served
from pdwatch.feed.keys import Keys, allowed_keys
from pdwatch.models.file import Model
from pdwatch.pipeline.audio import AudioAnalyser
from pdwatch.pipeline.captures import floor_v
from pdwatch.pipeline.result import Result
from pdwatch.service.analysis import Analysis, warm_up
from pdwatch.service.companions import companion_problems, listeners
from pdwatch.service.lifecycle import source_models
from pdwatch.service.sampling import sample
from pdwatch.service.wiring import Wiring, wire
from pdwatch.store.schema import EVIDENCE_FOLDER, JOURNAL_NAME
from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.sound_card import input_devices
from pdwatch_drivers.source import Block, Capture

_LISTEN_S = 2.0
# A 16-bit card's own noise is near -96 dBFS, and would hide weak pulses in anything quieter.
_QUIETEST_DBFS = -85.0
_TIME_ERROR = 5  # adjtimex(2): the clock is not synchronised
_GAIN_DOWN = (
    "turn down the receiver's volume or the card's capture gain (alsamixer), or raise volts_per_division"
)
_FIND_DEVICE = "check its power and cable, its name in the configuration, and the groups audio and dialout"
_FIND_SIGNAL = "check the cable, `channel`, the card's mute and the squelch"
_CHECK_LOAD = "check the cable and the PC's load"
_SPEED_UP = "lengthen `hop`, use a model that does not denoise, or share the sources among PCs"
_FREE_SPACE = "free some space, or move state_dir"
_READ_LOG = "see the service's log: journalctl -u pdwatch"
# By the cause in a health message. For any other, the log says more.
_REMEDIES = {
    "starting": "try again in a minute",
    "no_samples": _FIND_DEVICE,
    "flat_input": _FIND_SIGNAL,
    "bad_samples": _FIND_SIGNAL,
    "floor_collapsed": "if the change was deliberate, `pdwatch accept` its health alarm",
    "maintenance": "`pdwatch maintenance --end` returns it to service",
    "busy": "try again when it has finished",
    "clipping": _GAIN_DOWN,
    "dropouts": _CHECK_LOAD,
    "lost_samples": _CHECK_LOAD,
    "slow_analysis": _SPEED_UP,
    "disk_filling": _FREE_SPACE,
    "disk_failed": f"free some space; if there is enough, {_READ_LOG}",
    "over_quota": "raise quota_mb, or move taught recordings away",
}


class Check(NamedTuple):
    verdict: Literal["ok", "warning", "failed"]
    subject: str
    finding: str
    remedy: str | None = None


def examine(config: Config) -> Iterator[Check]:
    """Raises `UsageError` where the sources cannot be wired."""
    wirings = wire(config.sources)
    yield from _configuration(config)
    running = is_served(config.service.state_dir)
    yield from _running_service(config) if running else _addresses(config)
    cores = 0.0
    for wiring in wirings:
        try:
            models = source_models(config, [wiring])
        except PdwatchError as error:
            yield Check(
                "failed", "model", str(error), "train it again, or leave `model` out for the shipped one"
            )
            continue
        for model in {model.id: model for model in models.values()}.values():
            warm_up(model)
            yield _model(wiring, model)
            if wiring.signal == "audio":
                hops = (tap.hop for tap in wiring.taps if models[tap.settings.name].id == model.id)
                cores += _window_s(model) * sum(RATE_HZ / hop for hop in hops)
        if not running:
            yield from _device(wiring, models)
    if cores:
        finding = f"the audio sources need {cores:.1%} of one core"
        yield Check("ok", "speed", finding) if cores < 0.7 else Check("failed", "speed", finding, _SPEED_UP)
    yield _disk(config.service, running)
    yield _clock()


def _configuration(config: Config) -> Iterator[Check]:
    if config.sources:
        yield Check("ok", "configuration", f"{len(config.sources)} source{'s' * (len(config.sources) > 1)}")
    else:
        yield Check("warning", "configuration", "no sources", "name a file with a [[source]] in --config")
        try:
            yield Check(
                "ok", "audio inputs", ", ".join(repr(each.name) for each in input_devices()) or "none"
            )
        except SourceError as error:
            yield Check("warning", "audio inputs", str(error))
    for subject, problem in companion_problems(config):
        yield Check("failed", subject, problem)


def _addresses(config: Config) -> Iterator[Check]:
    # Held together, so that two settings cannot both have one port.
    with ExitStack() as held:
        for subject, address in listeners(config).items():
            try:
                held.enter_context(listen(address, subject))
                yield Check("ok", subject, f"{address} is free")
            except PdwatchError as error:
                finding, _, remedy = str(error).partition("; ")
                yield Check("failed", subject, finding, remedy)
    if config.feed.key and config.feed.allow:
        try:
            Keys.load(config.feed.key, config.feed.key)
            yield Check("ok", "feed keys", f"{len(allowed_keys(config.feed.allow))} on the allow-list")
        except PdwatchError as error:
            yield Check("failed", "feed keys", str(error), "`pdwatch keys` makes them")


def _running_service(config: Config) -> Iterator[Check]:
    """It holds the devices, so its own view of them stands in for opening them."""
    try:
        with Client.from_settings(config.feed) as client:
            snapshot = client.snapshot()
    except PdwatchError as error:
        yield Check("failed", "service", str(error), _READ_LOG)
        return
    yield Check("ok", "service", "running")
    for health in snapshot["health"]:
        finding = health["reason"] or "normal"
        if set(health["causes"]) <= {"simulated"}:
            yield Check("ok", health["source"], finding)
        else:
            verdict: Literal["warning", "failed"] = "failed" if health["state"] == "failure" else "warning"
            yield Check(verdict, health["source"], finding, _REMEDIES.get(health["causes"][0], _READ_LOG))


def _model(wiring: Wiring, model: Model) -> Check:
    finding = f"{model.id} for {wiring.name} passes its test vectors"
    if model.manifest.origin != "simulation" or wiring.simulated:
        return Check("ok", "model", finding)
    remedy = "check its labels by ear, and adapt it with `pdwatch record` and `pdwatch train --adapt`"
    return Check("warning", "model", f"{finding}, but has learnt only from simulation", remedy)


def _window_s(model: Model) -> float:
    analyser = AudioAnalyser(model)
    block = Block(np.random.default_rng(0).normal(0, 0.01, (WINDOW_SAMPLES, 1)).astype(np.float32), RATE_HZ)
    start_s = time.thread_time()
    for _ in range(20):
        analyser.feed(block)
    return (time.thread_time() - start_s) / 20


def _device(wiring: Wiring, models: dict[str, Model]) -> Iterator[Check]:
    analyses = {
        tap.settings.name: Analysis(tap, wiring.signal, models[tap.settings.name]) for tap in wiring.taps
    }
    results: dict[str, list[Result]] = {name: [] for name in analyses}
    finding, heard_s = "answers", 0.0
    try:
        with closing(sample(wiring)) as readings:
            for reading, _ in readings:
                for name, analysis in analyses.items():
                    results[name] += analysis.feed(reading)
                if isinstance(reading, Block):
                    finding = f"audio at {reading.rate_hz:g} Hz"
                    heard_s += len(reading.samples) / reading.rate_hz
                else:
                    heard_s += max(reading.armed_s or 0.0, _LISTEN_S / 20)
                if isinstance(reading, Capture) and reading.forced:
                    finding = f"answers, with {1000 * floor_v(reading):.3g} mV of noise"
                if heard_s >= _LISTEN_S:
                    break
    except PdwatchError as error:
        yield Check("failed", wiring.name, str(error), _FIND_DEVICE)
        return
    yield Check("ok", wiring.name, finding)
    for name, analysis in analyses.items():
        if (heard := results[name] + analysis.end()) or wiring.signal == "audio":
            yield _level(f"{name} level", heard)


def _level(subject: str, results: list[Result]) -> Check:
    qualities = [result.quality for result in results]
    if 2 * qualities.count("overloaded") > len(results):
        return Check("failed", subject, "the input is overloaded", _GAIN_DOWN)
    if 2 * sum(result.label is not None for result in results) <= len(results):
        finding = "the input is not finite" if "non_finite" in qualities else "the input is flat or missing"
        return Check("failed", subject, finding, _FIND_SIGNAL)
    if "clipped" in qualities or "overloaded" in qualities:
        return Check("warning", subject, "the input clips", _GAIN_DOWN)
    level_dbfs = median(result.measure("level_dbfs") for result in results)
    if level_dbfs is None:
        return Check("ok", subject, f"{len(results)} pulses, none clipped")
    if level_dbfs < _QUIETEST_DBFS:
        return Check("warning", subject, f"only {level_dbfs:.0f} dBFS", "turn up the receiver's volume")
    return Check("ok", subject, f"{level_dbfs:.0f} dBFS")


def _disk(settings: ServiceSettings, running: bool) -> Check:
    """An operator need not be able to write there, and a running service says itself if it cannot."""
    state_dir = settings.state_dir.absolute()
    nearest = next(folder for folder in (state_dir, *state_dir.parents) if os.access(folder, os.F_OK))
    if not running and (path := _unwritable(state_dir, nearest)):
        remedy = "run this as the service's user, give that user the folder (chown -R), or move state_dir"
        return Check("failed", "disk", f"this user cannot write to {path}", remedy)
    free_mb = shutil.disk_usage(nearest).free / 1e6
    finding = f"{free_mb:.0f} MB free for {state_dir}, whose quota is {settings.quota_mb:g} MB"
    if free_mb < settings.min_free_mb:
        return Check("failed", "disk", finding, _FREE_SPACE)
    if free_mb < settings.quota_mb:
        return Check(
            "warning", "disk", finding, "lower quota_mb, or the disk may fill before old data is dropped"
        )
    return Check("ok", "disk", finding)


def _unwritable(state_dir: Path, nearest: Path) -> Path | None:
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        return state_dir
    # One trial run under sudo leaves these to root.
    made = filter(Path.exists, (state_dir / JOURNAL_NAME, state_dir / EVIDENCE_FOLDER))
    return next((path for path in made if not os.access(path, os.W_OK)), None)


def _clock() -> Check:
    now = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime())
    # A zeroed struct timex only reads.
    if ctypes.CDLL(None).adjtimex(ctypes.create_string_buffer(512)) in (_TIME_ERROR, -1):
        return Check(
            "warning", "clock", f"{now}, not synchronised", "timedatectl set-ntp true, or set it by hand"
        )
    return Check("ok", "clock", f"{now}, synchronised")
