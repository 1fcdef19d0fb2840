"""The one runner for seeds, workers and progress."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from gmmsslm._extras import require
from gmmsslm._types import Seed

Result = TypeVar("Result")


def spawn_seeds(rng: Seed, count: int) -> list[np.random.SeedSequence]:
    """A seed for each job, so that results do not depend on who runs which."""
    entropy = np.random.default_rng(rng).integers(2**63, size=2).tolist()
    return np.random.SeedSequence(entropy).spawn(count)


def block_sizes(total: int, most: int) -> list[int]:
    """Replicates split into blocks, each fitted as one batch."""
    return [min(most, total - first) for first in range(0, total, most)]


def run(
    task: Callable[..., Result], jobs: Sequence[tuple[Any, ...]], n_jobs: int, progress: bool
) -> Iterator[Result]:
    """``task(*job)`` for every job, in order, each as soon as it is ready."""
    results: Iterator[Result] = (task(*job) for job in jobs)
    if n_jobs != 1:
        joblib = require("joblib", "parallel")
        streams = joblib.parallel.get_active_backend()[0].supports_return_generator
        workers = joblib.Parallel(n_jobs=n_jobs, return_as="generator" if streams else "list")
        results = iter(workers(joblib.delayed(task)(*job) for job in jobs))
    if progress:
        results = iter(require("tqdm.auto", "parallel").tqdm(results, total=len(jobs)))
    return results
