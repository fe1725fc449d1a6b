"""Long work on every core, with results in the order of its jobs."""

from collections.abc import Sequence
from typing import Any

from joblib import Parallel

from pdwatch.training.progress import Progress

PARALLEL_SITES = 5000
"""Fewer are done before other processes have started."""


def run_jobs(jobs: Sequence[Any], sites: int, progress: Progress, description: str) -> list[Any]:
    """`jobs` come from joblib's `delayed`, and together cover `sites` simulated sites."""
    results = Parallel(n_jobs=-1 if sites > PARALLEL_SITES else 1, return_as="generator")(jobs)
    return [result for _, result in zip(progress.track(jobs, description), results, strict=True)]
