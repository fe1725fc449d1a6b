"""What a bridge must know again after a restart, in a file under the state folder."""

import logging
import time
from pathlib import Path
from typing import Generic, TypeVar

import orjson
from pydantic import TypeAdapter

from pdwatch.drafts import write_durably
from pdwatch.errors import PdwatchError
from pdwatch.messages import Cursor

log = logging.getLogger(__name__)

VERSION = 1
_RETRY_S = 5.0

Value = TypeVar("Value")


class DamagedMemory(PdwatchError):
    pass


class Memory(Generic[Value]):
    """Values by name."""

    def __init__(self, state_dir: Path, bridge: str, shape: TypeAdapter[dict[str, Value]]) -> None:
        self.path = state_dir / "bridges" / f"{bridge}.json"
        self._bridge, self._shape = bridge, shape
        self._stored: dict[str, Value] = {}
        self._retry_s: float | None = None

    def load(self) -> dict[str, Value]:
        try:
            content = orjson.loads(self.path.read_bytes())
            if (version := content["version"]) > VERSION:
                raise PdwatchError(f"{self.path} has format version {version}, which needs a newer pdwatch")
            self._stored = self._shape.validate_python(content["values"])
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError as error:
            raise DamagedMemory(f"{self.path} cannot be read: {error.strerror}") from error
        except (ValueError, LookupError, TypeError) as error:
            raise DamagedMemory(f"{self.path} is damaged") from error
        return dict(self._stored)

    def keep(self, values: dict[str, Value]) -> None:
        """Call it often: it writes only a change, and tries again what a full disk refused."""
        if values == self._stored or (self._retry_s and time.monotonic() < self._retry_s):
            return
        data = orjson.dumps({"version": VERSION, "values": values}, option=orjson.OPT_INDENT_2)
        try:
            self.path.parent.mkdir(exist_ok=True)
            write_durably(self.path, data)
        except OSError as error:
            if self._retry_s is None:
                log.warning("%s: cannot write %s: %s; going on", self._bridge, self.path, error.strerror)
            self._retry_s = time.monotonic() + _RETRY_S
        else:
            self._stored, self._retry_s = dict(values), None


def remembered_cursors(state_dir: Path, bridge: str) -> tuple[Memory[Cursor], dict[str, Cursor]]:
    """A damaged file must not keep new alarms from going out."""
    memory = Memory(state_dir, bridge, TypeAdapter(dict[str, Cursor]))
    try:
        return memory, memory.load()
    except DamagedMemory as error:
        log.warning("%s: %s; going on from the start of this run", bridge, error)
        return memory, {}
