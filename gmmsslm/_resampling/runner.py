"""Running many jobs: their seeds, their worker processes and the progress bar."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from gmmsslm._extras import require
from gmmsslm._inputs.arguments import generator_of, int_if_whole
from gmmsslm._types import Seed

Item = TypeVar("Item")
Result = TypeVar("Result")


def spawn_seeds(rng: Seed, count: int) -> list[np.random.SeedSequence]:
    """Return an independent seed for each of ``count`` jobs.

    A job gets its seed before it is sent to a worker, so the number of workers changes no result.
    A larger count extends the same list of seeds.
    """
    generator = generator_of(rng)
    entropy = generator.integers(2**63, size=2).tolist()
    return np.random.SeedSequence(entropy).spawn(count)


def block_sizes(total: int, most: int) -> list[int]:
    """Split ``total`` replicates into blocks of ``most``, of which the last may be smaller."""
    return [min(most, total - first) for first in range(0, total, most)]


def in_blocks(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    """Split a list into consecutive blocks of this size, of which the last may be smaller."""
    return [items[first : first + size] for first in range(0, len(items), size)]


def run(
    task: Callable[..., Result], jobs: Sequence[tuple[object, ...]], n_jobs: int, progress: bool
) -> Iterator[Result]:
    """Iterate over ``task(*job)`` for every job, in order, giving each result when it is ready."""
    results: Iterator[Result] = (task(*job) for job in jobs)
    if n_jobs != 1:
        results = _run_in_parallel(task, jobs, n_jobs)
    if progress:
        tqdm = require("tqdm.auto", "parallel").tqdm
        results = iter(tqdm(results, total=len(jobs)))
    return results


def _run_in_parallel(
    task: Callable[..., Result], jobs: Sequence[tuple[object, ...]], n_jobs: int
) -> Iterator[Result]:
    """Share the jobs among joblib's workers."""
    joblib = require("joblib", "parallel")
    # The user may have chosen a backend that can only return all the results at once.
    backend = joblib.parallel.get_active_backend()[0]
    return_as = "generator" if backend.supports_return_generator else "list"
    workers = joblib.Parallel(n_jobs=int_if_whole(n_jobs), return_as=return_as)
    calls = (joblib.delayed(task)(*job) for job in jobs)
    return iter(workers(calls))
