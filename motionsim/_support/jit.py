"""How hot loops are compiled."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from llvmlite import ir
from numba import njit
from numba.extending import intrinsic

from motionsim._support.digests import PACKAGES, code_digest

_TAG = "__from_"


@cache
def _source_tag(module: str) -> str:
    """Names all the source that a module's kernels can call or take constants from."""
    roots = [module] if module.partition(".")[0] in PACKAGES else PACKAGES
    return _TAG + code_digest(*roots)[:12]


@cache
def _drop_older_code(folder: str, file_stem: str, tag: str) -> None:
    for path in Path(folder).glob(f"{file_stem}.*{_TAG}*.nb[ic]"):
        if tag not in path.name:
            with suppress(OSError):
                path.unlink()


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile a single-threaded loop that releases the GIL, so it is safe in any pool."""
    # Only fused multiply-adds. With freer maths, a kernel that calls another rounds differently
    # when freshly compiled than when loaded from numba's cache, and banks would not repeat.
    options.setdefault("fastmath", {"contract"})
    options.update(nogil=True, error_model="numpy")
    # numba notices edits to the kernel's own file only, but it files machine code by name.
    tag = _source_tag(function.__module__)
    function.__qualname__ += tag
    try:
        compiled: Any = njit(cache=True, **options)(function)
    except RuntimeError:  # a read-only install with no writable home
        return njit(**options)(function)
    if hasattr(compiled, "stats"):  # not under NUMBA_DISABLE_JIT
        _drop_older_code(compiled.stats.cache_path, Path(function.__code__.co_filename).stem, tag)
    return compiled


def inner_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that allocates nothing, and so can skip numba's costly counting of references."""
    return kernel(function, _nrt=False)  # private, so a test checks that it still works


def summing_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel whose sums may be reordered, so that they vectorise. It must call no other."""
    return kernel(function, fastmath={"contract", "reassoc", "nsz"})


def _count_bits(context: Any, word: Any) -> Any:
    return word(word), lambda _context, builder, _signature, values: builder.ctpop(values[0])


def _trailing_zeros(context: Any, word: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], ir.IntType(1)(1))

    return word(word), emit


trailing_zeros: Any = intrinsic(_trailing_zeros)
count_bits: Any = intrinsic(_count_bits)
