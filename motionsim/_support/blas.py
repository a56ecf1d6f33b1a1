"""Keeping NumPy's and SciPy's linear algebra on one thread."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from threading import RLock

from threadpoolctl import ThreadpoolController

_lock = RLock()
_limits = ExitStack()
_holders: list[ThreadpoolController] = []


@lru_cache(maxsize=1)
def _libraries(modules_imported: int) -> ThreadpoolController:
    """The search takes milliseconds, and only an import can load another library."""
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Run linear algebra on one thread, inside a block or a decorated function.

    BLAS's own threads fight ours for cores, and make sums depend on their number. The limit is
    for the whole process, and is lifted when the last block ends, on whichever thread.

    Example:
        >>> @one_blas_thread()
        ... def gram(matrix):
        ...     return matrix @ matrix.T
    """
    with _lock:
        libraries = _libraries(len(sys.modules))
        if libraries not in _holders:
            _limits.enter_context(libraries.limit(limits=1))
        _holders.append(libraries)
    try:
        yield
    finally:
        with _lock:
            _holders.remove(libraries)
            if not _holders:
                _limits.close()
