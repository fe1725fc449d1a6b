"""Starting, reloading and stopping the service."""

import gc
import logging
import os
import signal
import threading
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from pdwatch.config import Config, load_config
from pdwatch.config.sources import LeCroySource
from pdwatch.errors import ModelError, PdwatchError, UsageError
from pdwatch.feed.server import FeedServer
from pdwatch.models.file import Model
from pdwatch.pipeline.captures import points_at
from pdwatch.pipeline.fitting import Models
from pdwatch.service.analysis import warm_up
from pdwatch.service.companions import companion_problems, shared_ports
from pdwatch.service.daemon import Service
from pdwatch.service.keeper import claim
from pdwatch.service.systemd import Notifier
from pdwatch.service.wiring import Wiring, wire

log = logging.getLogger(__name__)


def source_models(config: Config, wirings: Sequence[Wiring]) -> dict[str, Model]:
    """By source. A source that `config` no longer lists keeps the file that it began with."""
    paths = {source.name: source.model for source in config.sources}
    models, chosen = Models(), {}
    for wiring in wirings:
        for tap in wiring.taps:
            name = tap.settings.name
            try:
                chosen[name] = models.for_alarms(wiring.signal, paths.get(name, tap.settings.model))
                if isinstance(scope := tap.settings, LeCroySource):
                    points_at(scope.points, scope.rate_hz, chosen[name].manifest.rate_hz)
            except ModelError as error:
                raise UsageError(f"source {name}: {error}") from error
    return chosen


def _warm_up(models: dict[str, Model]) -> None:
    for model in {model.id: model for model in models.values()}.values():
        warm_up(model)


def serve(
    config: Config,
    config_path: Path | None = None,
    done: Callable[[Service], bool] = lambda _: False,
    tidy: Callable[[], None] = lambda: None,
) -> Service:
    """Run until SIGTERM, SIGINT or `done`. SIGHUP reads `config_path` and the models again.

    Stopped while it starts, it calls `tidy` and ends the process at once.
    """
    if not config.sources:
        raise UsageError(f"{config_path}: add a [[source]] to listen to")
    if problems := [problem for _, problem in companion_problems(config)] + shared_ports(config):
        raise UsageError("\n".join(problems))
    notifier, signals = Notifier(), set()
    signal.signal(signal.SIGHUP, lambda number, _: signals.add(number if config_path else signal.SIGTERM))

    def abandon(*_: object) -> None:
        # Nothing needs saving yet, and an exception raised inside the compiler would be swallowed.
        tidy()
        os._exit(0)

    for number in signal.SIGTERM, signal.SIGINT:
        signal.signal(number, abandon)
    wirings = wire(config.sources, config.service.state_dir)
    models = source_models(config, wirings)
    with claim(config.service.state_dir), closing(FeedServer(config.feed)) as feed:
        _warm_up(models)
        # numba leaves a great many objects. Unfrozen, each full collection would hold up a window.
        gc.collect()
        gc.freeze()
        for number in signal.SIGTERM, signal.SIGINT:
            signal.signal(number, lambda number, _: signals.add(signal.SIGTERM))
        service = Service(config, wirings, models, feed, notifier)
        log.info("publishing %d source%s at %s", len(models), "s" * (len(models) != 1), config.feed.publish)
        if config.web.enabled:
            log.info("dashboard at %s; `pdwatch dashboard` prints a sign-in link", config.web.url)
        reloading = threading.Thread()

        def should_stop() -> bool:
            nonlocal reloading
            if config_path and signal.SIGHUP in signals and not reloading.is_alive():
                signals.discard(signal.SIGHUP)
                # On a thread of its own, as a new model can need kernels that are not compiled yet.
                reloading = threading.Thread(target=_reload, args=(service, feed, config_path), daemon=True)
                reloading.start()
            return signal.SIGTERM in signals or done(service)

        service.run(should_stop)
    return service


def _reload(service: Service, feed: FeedServer, path: Path) -> None:
    try:
        config = load_config(path)
        models = source_models(config, [instrument.wiring for instrument in service.instruments])
        _warm_up(models)
        feed.reload_allow_list()
    except PdwatchError as error:
        log.error("not reloaded, and the old rules and models go on running: %s", error)
        return
    live = {
        "rules": True,
        "evidence": True,
        "service": {"quota_mb", "min_free_mb"},
        "sources": {"__all__": {"model"}},
    }
    needs_restart = config.model_dump(exclude=live) != service.config.model_dump(exclude=live)  # type: ignore[arg-type]
    service.reconfigure(config, models)
    log.info("reloaded the rules and models: %s", ", ".join(sorted({model.id for model in models.values()})))
    if needs_restart:
        log.warning("%s also changes sources, addresses or bridges; those wait for a restart", path)
