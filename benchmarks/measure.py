"""Time and peak memory of a call or a command."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

_WARM_UPS = 2  # the first call compiles, and pymoten's second is still slow
# Some machines set these to hold BLAS to older kernels, which would slow a peer.
_BLAS_OVERRIDES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


def steady(call, repeats=3, warm_ups=1):
    """The best of several runs, after some that compile and warm the caches."""
    for _ in range(warm_ups):
        call()
    return min(once(call) for _ in range(repeats))


def at_best(calls, rounds, repeats):
    """Each call's best time, from runs of `repeats` in a row.

    A call that follows another finds cold caches and memory, so each run is warmed up afresh.
    Taking turns over several rounds gives every call a share of a machine's quiet spells.
    """
    times = [[steady(call, repeats, _WARM_UPS) for call in calls] for _ in range(rounds)]
    return [min(of_call) for of_call in zip(*times, strict=True)]


def default_kernels():
    """The environment, without any setting that stops BLAS from choosing its fastest kernels."""
    return {name: value for name, value in os.environ.items() if name not in _BLAS_OVERRIDES}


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
