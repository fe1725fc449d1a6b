"""A simulated plant for `pdwatch demo`."""

import json
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pdwatch.config import Config, load_config
from pdwatch.config.file import demo_config_path
from pdwatch.errors import UsageError
from pdwatch.feed.commands import is_served
from pdwatch_drivers.simulated.scope.feeds import Pulses
from pdwatch_drivers.simulated.scope.server import SimulatedScope


@contextmanager
def demo_plant(publish: str, listen: str) -> Iterator[Config]:
    """Its state is temporary. Meanwhile `pdwatch status` and the like find its configuration."""
    with (
        tempfile.TemporaryDirectory(prefix="pdwatch-demo-", ignore_cleanup_errors=True) as folder,
        SimulatedScope(Pulses("cavity", rate_hz=20)) as scope,
    ):
        values = {
            "state_dir": f"{folder}/state",
            "publish": publish,
            "listen": listen,
            "resource": scope.resource,
        }
        quoted = {name: json.dumps(value, ensure_ascii=False) for name, value in values.items()}
        path, link = Path(folder, "pdwatch.toml"), demo_config_path()
        path.write_text(Path(__file__).with_name("demo.toml").read_text().format(**quoted), "utf-8")
        try:
            config = load_config(path)
        except UsageError as error:
            raise UsageError(re.sub(rf"{re.escape(str(path))}: (?:web\.|feed: )", "", str(error))) from None
        with suppress(OSError):  # a user with no home can still watch
            # A second demo, which may well fail to start, must not hide the first.
            if not is_served(link.resolve().with_name("state")):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.unlink(missing_ok=True)
                link.symlink_to(path)
        yield config
