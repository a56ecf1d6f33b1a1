"""Time and peak memory of a call or a command."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil


def steady(call, repeats=3):
    """The best of several runs, after one that compiles and warms the caches."""
    call()
    return min(once(call) for _ in range(repeats))


def in_turn(calls, rounds):
    """Each call's median time. Taking turns gives all the same share of a machine's slow spells."""
    times = [[once(call) for call in calls] for _ in range(1 + rounds)]
    return [median(own) for own in zip(*times[1:], strict=True)]


def once(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def uncached(function, *arguments, **options):
    """Call with an empty cache."""
    with TemporaryDirectory() as cache:
        return function(*arguments, cache=cache, **options)


def watch(line, **options):
    """Seconds, and the peak megabytes of a process and its children together."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen(line, **options) as process:
        while True:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            with suppress(psutil.TimeoutExpired):
                if process.wait(0.3):
                    raise SystemExit(f"Failed: {line}")
                return time.perf_counter() - start, peak / 1e6


def command(arguments, folder, compiling=False):
    """Run `motionsim` with an empty cache of banks, and optionally none of compiled code."""
    with TemporaryDirectory() as cache:
        extra = {"MOTIONSIM_CACHE": cache} | ({"NUMBA_CACHE_DIR": cache} if compiling else {})
        line = [Path(sys.executable).with_name("motionsim"), *arguments]
        return watch(line, cwd=folder, env=os.environ | extra, stdout=subprocess.DEVNULL)


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))
