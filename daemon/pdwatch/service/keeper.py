"""Slow work on the state folder, off the path of windows: writing evidence, and keeping to the quota."""

import fcntl
import os
import queue
import shutil
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from pdwatch.alarms.health import Finding
from pdwatch.config.file import ServiceSettings
from pdwatch.errors import PdwatchError
from pdwatch.pipeline.result import Result
from pdwatch.service.supervisor import QuietLog
from pdwatch.store.evidence import write_evidence
from pdwatch.store.retention import sweep
from pdwatch.store.schema import EVIDENCE_FOLDER

_SWEEP_EVERY_S = 60.0
_SETTLE_S = 0.01
_FULL_BYTES = 1 << 20
_FAULT_MEMORY_S = 60.0


@contextmanager
def claim(state_dir: Path) -> Iterator[None]:
    """Hold the state folder against a second service. The kernel lets go when this process ends."""
    try:
        state_dir.mkdir(mode=0o750, parents=True, exist_ok=True)
        # The folder itself is locked, which needs no free space.
        folder = os.open(state_dir, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise PdwatchError(f"cannot use {state_dir} as the state folder: {error.strerror}") from error
    try:
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise PdwatchError(f"another pdwatch is already running on {state_dir}") from error
        # A disk that has failed, and so turned read-only, is no reason to stop monitoring.
        if not os.access(state_dir, os.W_OK) and not os.statvfs(folder).f_flag & os.ST_RDONLY:
            raise PdwatchError(f"cannot use {state_dir} as the state folder: this user may not write there")
        yield
    finally:
        os.close(folder)


def disk_failure(text: str) -> Finding:
    """Something is being lost, which raises the `storage` alarm."""
    return Finding("maintenance_required", "disk_failed", text)


class Keeper(threading.Thread):
    def __init__(
        self,
        settings: ServiceSettings,
        protected: Callable[[], Collection[str]],
        drop_detail: Callable[[], bool],
    ) -> None:
        super().__init__(name="keeper", daemon=True)
        self.settings = settings
        self._protected, self._drop_detail = protected, drop_detail
        self._jobs: queue.Queue[Callable[[], None] | None] = queue.Queue(1024)
        self._log = QuietLog("state folder")
        self._within_quota = True
        self._fault, self._fault_until_s = "", 0.0

    def save(self, name: str, results: Sequence[Result], rate_hz: float, facts: dict[str, Any]) -> None:
        folder = self.settings.state_dir / EVIDENCE_FOLDER / name
        try:
            self._jobs.put_nowait(partial(write_evidence, folder, results, rate_hz, facts))
        except queue.Full:
            self._note("the disk is too slow")

    def run(self) -> None:
        job: Callable[[], None] | None = self._sweep
        while job is not None:
            try:
                job()
            except Exception as error:  # one piece of evidence is lost; the next may be saved
                self._note(str(error))
            try:
                job = self._jobs.get(timeout=_SWEEP_EVERY_S if job == self._sweep else _SETTLE_S)
            except queue.Empty:
                job = self._sweep

    def stop(self, wait_s: float) -> None:
        with suppress(queue.Full):
            self._jobs.put_nowait(None)
        if self.is_alive():
            self.join(wait_s)

    def findings(self) -> list[Finding]:
        try:
            free = shutil.disk_usage(self.settings.state_dir).free
        except OSError as error:
            return [disk_failure(f"the state folder is gone: {error.strerror}")]
        found, warning = [], partial(Finding, "maintenance_required")
        if free < _FULL_BYTES:
            found.append(disk_failure("the disk is full"))
        elif free < self.settings.min_free_mb * 1e6:
            found.append(warning("disk_filling", f"the disk has only {free / 1e6:.0f} MB free"))
        if time.monotonic() < self._fault_until_s:
            found.append(disk_failure(f"evidence was not stored: {self._fault}"))
        if not self._within_quota:
            found.append(warning("over_quota", "what must be kept no longer fits in quota_mb"))
        return found

    def _sweep(self) -> None:
        quota_bytes = self.settings.quota_mb * 1e6
        self._within_quota = sweep(self.settings.state_dir, quota_bytes, self._protected(), self._drop_detail)

    def _note(self, cause: str) -> None:
        self._fault, self._fault_until_s = cause, time.monotonic() + _FAULT_MEMORY_S
        self._log.warn(f"evidence was not stored: {cause}")
