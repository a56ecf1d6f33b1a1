"""Running tasks on threads, processes or a Dask cluster, and reporting progress."""

import logging
import multiprocessing
import sys
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, TypeVar

from motionsim._support.blas import one_blas_thread
from motionsim._support.digests import LOADED_CODE
from motionsim._support.errors import InputError
from motionsim._support.progress import close_bar, report_progress, reporting

__all__ = ["cluster", "one_blas_thread", "report_progress", "reporting", "run", "worker_count"]

Result = TypeVar("Result")

_client: ContextVar[Any] = ContextVar("client", default=None)
_END: Any = object()
_CLUSTER_QUEUE = 1000  # tasks in flight, which bounds the results waiting on the workers
_CONNECT_SECONDS = 10


class LostClusterError(InputError):
    """No further work can be sent to the cluster."""


@contextmanager
def cluster(address: str) -> Iterator[None]:
    """Send all parallel work inside this block to a Dask cluster.

    Args:
        address: The scheduler's, such as `tcp://127.0.0.1:8786`.

    Raises:
        InputError: If the scheduler does not answer or is lost, or a worker has other code.
    """
    try:
        from distributed import Client
    except ImportError:
        raise InputError('Clusters need an extra: pip install ".[cluster]"') from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answered at {address}: {error}") from None
    token = _client.set((client, address))
    log = logging.getLogger("distributed.client")
    log.addFilter(_has_no_traceback)  # of its attempts to reach a lost scheduler
    try:
        with client:
            yield
    finally:
        log.removeFilter(_has_no_traceback)
        _client.reset(token)


def _has_no_traceback(record: logging.LogRecord) -> bool:
    return not record.exc_info


def on_cluster() -> bool:
    return _client.get() is not None


def worker_count(jobs: int | None) -> int:
    """How many cores to use.

    Args:
        jobs: A number of cores. `None` and -1 mean all, or one inside another process pool.

    Returns:
        A count of at least 1.
    """
    from joblib import cpu_count

    if jobs is None or jobs == -1:
        return 1 if multiprocessing.parent_process() else cpu_count()
    if jobs < 1:
        raise InputError(f"Jobs is {jobs}; expected 1 or more, or -1 for all cores.")
    return jobs


def run(
    tasks: Sequence[Callable[[], Result]], description: str, jobs: int | None, threads: bool = False
) -> Iterator[Result]:
    """Call the tasks in parallel: on the cluster inside `cluster`, else on this machine.

    Args:
        tasks: Functions without arguments.
        description: The label of their progress bar.
        jobs: Cores to use on this machine; `None` for all.
        threads: Use threads in place of processes, for work that releases the GIL.

    Yields:
        The results, in the order of `tasks`.

    Example:
        >>> list(run([lambda: 1, lambda: 2], "Counting", jobs=2, threads=True))
        [1, 2]
    """
    workers = min(worker_count(jobs), len(tasks))
    if connection := _client.get():
        results = _on_cluster(tasks, *connection)
    elif workers <= 1 or (multiprocessing.parent_process() and not threads):
        results = (task() for task in tasks)
    else:
        results = _on_this_machine(tasks, workers, threads)
    try:
        with one_blas_thread():  # `results` is lazy, so no task starts before this holds
            report_progress(description, 0, len(tasks))
            for done, result in enumerate(results, 1):
                report_progress(description, done, len(tasks))
                yield result
    finally:
        close_bar(description)


def dismiss_workers() -> None:
    """Free the memory of this machine's worker processes, which otherwise wait for more work."""
    from joblib.externals.loky import get_reusable_executor

    if multiprocessing.active_children():
        get_reusable_executor(reuse=True).shutdown(kill_workers=True)


def _in_process(task: Callable[[], Result], code: str) -> Result:
    from joblib.externals.loky import process_executor

    if code != LOADED_CODE:
        raise InputError("motionsim's source changed after this Python started. Start it again.")
    # Left alone, joblib takes a worker's tables for a leak and restarts it at 300 MB.
    process_executor._MAX_MEMORY_LEAK_SIZE = 2_000_000_000
    with one_blas_thread():
        return task()


def _on_this_machine(
    tasks: Sequence[Callable[[], Result]], workers: int, threads: bool
) -> Iterator[Result]:
    from joblib import Parallel, delayed

    backend = "threading" if threads else "loky"
    pool = Parallel(workers, backend, return_as="generator", batch_size=1, max_nbytes=None)
    results = pool(
        delayed(task)() if threads else delayed(_in_process)(task, LOADED_CODE) for task in tasks
    )
    try:
        while (result := next(results, _END)) is not _END:
            yield result
    finally:  # when an error ends the work, joblib would add a warning about unused results
        with warnings.catch_warnings(action="ignore"):
            results.close()


def _on_cluster(
    tasks: Sequence[Callable[[], Result]], client: Any, address: str
) -> Iterator[Result]:
    import cloudpickle

    # Workers may join at any time, so every task checks. This function is nested so that it
    # travels by value, and the task is unpacked last, since other code might choke on it.
    def checked(task: bytes, code: str) -> tuple[str | None, Any]:
        import pickle

        from distributed import get_worker

        try:
            from motionsim.parallel import LOADED_CODE, one_blas_thread
        except ImportError:
            return get_worker().address, None
        if code != LOADED_CODE:
            return get_worker().address, None
        unpacked = pickle.loads(task)
        with one_blas_thread():
            return None, unpacked()

    # Each task carries its own data, so the scheduler can redo those of a worker that dies.
    waiting: deque[Any] = deque()
    for task in tasks:
        packed = cloudpickle.dumps(task)
        with _scheduler_errors(address):
            waiting.append(client.submit(checked, packed, LOADED_CODE, pure=False))
        if len(waiting) >= _CLUSTER_QUEUE:
            yield _result(waiting.popleft(), client, address)
    while waiting:
        yield _result(waiting.popleft(), client, address)


@contextmanager
def _scheduler_errors(address: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Dask's errors for this differ between calls and versions
        raise LostClusterError(
            f"Lost the Dask scheduler at {address}. Start it again and rerun; "
            "finished banks are in the cache."
        ) from error


def _result(future: Any, client: Any, address: str) -> Any:
    from distributed import KilledWorker

    told = False
    with _scheduler_errors(address):
        while not future.done():
            with suppress(TimeoutError):
                future.exception(timeout=1)
            if not (told or future.done() or client.nthreads()):
                print(f"Waiting for a worker to join the scheduler at {address}.", file=sys.stderr)
                told = True
        if future.cancelled():
            raise CancelledError
        failure = future.exception()
        stranger, result = (None, None) if failure else future.result()
    if isinstance(failure, KilledWorker):
        raise InputError("Several Dask workers died on one task. Give each more memory.")
    if failure:
        raise failure.with_traceback(future.traceback())
    if stranger:
        raise LostClusterError(
            f"The Dask worker at {stranger} does not have the same motionsim code as this "
            "process. Install the same version on both, and restart the workers."
        )
    return result
