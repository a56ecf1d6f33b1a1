"""Running tasks on threads, processes or a Dask cluster, and reporting progress."""

import multiprocessing
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from motionsim._support.errors import InputError

Result = TypeVar("Result")
Progress = Callable[[str, int, int], None]

_client: ContextVar[Any] = ContextVar("client", default=None)
_progress: ContextVar[Progress] = ContextVar("progress", default=lambda *_: None)
_END: Any = object()
_CLUSTER_QUEUE = 1000  # tasks in flight, which bounds the results waiting on the workers


@contextmanager
def cluster(address: str) -> Iterator[None]:
    """Send all parallel work inside this block to the Dask scheduler at `address`."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError('Clusters need an extra: pip install ".[cluster]"') from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answered at {address}: {error}") from None
    with client, _setting(_client, client):
        yield


@contextmanager
def _setting(variable: ContextVar[Any], value: Any) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def reporting(progress: Progress) -> Any:
    """Inside this block, call `progress(description, done, total)` as tasks finish."""
    return _setting(_progress, progress)


def report_progress(description: str, done: int, total: int) -> None:
    _progress.get()(description, done, total)


def worker_count(jobs: int | None) -> int:
    """All cores by default, but one inside somebody else's process pool."""
    from joblib import cpu_count

    if jobs is None or jobs == -1:
        return 1 if multiprocessing.parent_process() else cpu_count()
    if jobs < 1:
        raise InputError(f"Jobs is {jobs}; expected 1 or more, or -1 for all cores.")
    return jobs


def run(
    tasks: Sequence[Callable[[], Result]], description: str, jobs: int | None, threads: bool = False
) -> Iterator[Result]:
    """Results in the order of `tasks`. Use `threads` for work that releases the GIL."""
    workers = min(worker_count(jobs), len(tasks))
    if client := _client.get():
        results = _on_cluster(client, tasks)
    elif workers <= 1 or (multiprocessing.parent_process() and not threads):
        results = (task() for task in tasks)
    else:
        results = _on_this_machine(tasks, workers, threads)
    # Threads inside BLAS would fight the workers for cores, and make sums depend on their number.
    # `results` is lazy, so that no task starts before this limit holds.
    with threadpool_limits(1):
        report_progress(description, 0, len(tasks))
        for done, result in enumerate(results, 1):
            report_progress(description, done, len(tasks))
            yield result


def _alone(task: Callable[[], Result]) -> Result:
    with threadpool_limits(1):
        return task()


def _in_process(task: Callable[[], Result]) -> Result:
    from joblib.externals.loky import process_executor

    # Left alone, joblib takes a worker's tables for a leak and restarts it at 300 MB.
    process_executor._MAX_MEMORY_LEAK_SIZE = 2_000_000_000
    return _alone(task)


def _on_this_machine(
    tasks: Sequence[Callable[[], Result]], workers: int, threads: bool
) -> Iterator[Result]:
    from joblib import Parallel, delayed

    backend = "threading" if threads else "loky"
    pool = Parallel(workers, backend, return_as="generator", batch_size=1, max_nbytes=None)
    results = pool(delayed(task)() if threads else delayed(_in_process)(task) for task in tasks)
    try:
        while (result := next(results, _END)) is not _END:
            yield result
    finally:  # when an error ends the work, joblib would add a warning about unused results
        with warnings.catch_warnings(action="ignore"):
            results.close()


def _on_cluster(client: Any, tasks: Sequence[Callable[[], Result]]) -> Iterator[Result]:
    # Each task carries its own data, so the scheduler can redo those of a worker that dies.
    waiting: deque[Any] = deque()
    for task in tasks:
        waiting.append(client.submit(_alone, task, pure=False))
        if len(waiting) >= _CLUSTER_QUEUE:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()
