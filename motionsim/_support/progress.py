"""Progress of long work: bars for a person, lines for a log, or the caller's own function."""

import multiprocessing
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic
from typing import Any

_DELAY = 0.5  # seconds, so that quick calls draw nothing
_LOG_EVERY = 15  # seconds, so that a log stays short and quick calls add nothing to it
_bars: dict[str, Any] = {}
_last_logged: dict[str, float] = {}


def _show(description: str, done: int, total: int) -> None:
    if multiprocessing.parent_process() or not sys.stderr:
        return
    if "ipykernel" in sys.modules or sys.stderr.isatty():
        _draw(description, done, total)
    else:
        _log(description, done, total)


def _log(description: str, done: int, total: int) -> None:
    now = monotonic()
    if done == 0:
        _last_logged[description] = now
    elif now - _last_logged.setdefault(description, now) >= _LOG_EVERY:
        _last_logged[description] = now
        print(f"{description}: {done:,} of {total:,}", file=sys.stderr, flush=True)


def _draw(description: str, done: int, total: int) -> None:
    if done in (0, total):
        close_bar(description)
    if done < total:
        if (bar := _bars.get(description)) is None:
            with warnings.catch_warnings(action="ignore"):  # that a notebook lacks widgets
                from tqdm.auto import tqdm
            bar = tqdm(desc=description, total=total, leave=False, delay=_DELAY, miniters=1)
            _bars[description] = bar
        bar.update(done - bar.n)


def close_bar(description: str | None = None) -> None:
    """Remove this bar, or all of them, when an error has ended the work."""
    for name in [description] if description else list(_bars):
        if (bar := _bars.pop(name, None)) is not None:
            bar.close()


_progress: ContextVar[Callable[[str, int, int], None]] = ContextVar("progress", default=_show)


@contextmanager
def reporting(progress: Callable[[str, int, int], None]) -> Iterator[None]:
    """Inside this block, report progress to your own function, and draw no bars.

    Without it, long work draws a bar in a terminal or a notebook. Elsewhere it writes a line
    to standard error every 15 seconds or so.

    Args:
        progress: Called as `progress(description, done, total)` whenever a task finishes.

    Example:
        >>> with reporting(print):
        ...     report_progress("Subjects", 3, 12)
        Subjects 3 12
    """
    token = _progress.set(progress)
    try:
        yield
    finally:
        _progress.reset(token)


def report_progress(description: str, done: int, total: int) -> None:
    """Say how far some work has got.

    Args:
        description: What is being done. Each description has a bar of its own.
        done: Steps finished, from 0 to `total`.
        total: Steps in all.
    """
    _progress.get()(description, done, total)
