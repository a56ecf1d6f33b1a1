"""Percept distributions on a grid of parameter values, filled in as searches reach them.

With a bank's evidence, percepts depend on the prior and the bank but not on the subject, so one
table serves every subject and start. Tables only guide the search; results are computed directly.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache, partial, reduce
from itertools import product
from threading import Lock

import numpy as np
from cachetools import LRUCache
from numpy import uint64

from likelihoods.interpolation import stencil
from likelihoods.parameter import Parameter, from_scale, to_scale
from motionsim._support.jit import kernel
from motionsim.circular import BINS, Array
from observers.pipeline.modifiers import Values

Compute = Callable[[list[Values], Array, Array], Array]
"""From nodes that share their first axis, and each row's node and direction, to percepts."""

_WIDTH = 3  # bins are merged in threes, which is finer than the samples can resolve
_WIDE_BINS = BINS // _WIDTH
_KEPT_ROWS = 300_000  # about 150 MB in all tables
_tables: LRUCache[Hashable, "Table"] = LRUCache(_KEPT_ROWS, lambda t: min(t.rows + 1, _KEPT_ROWS))
_lock = Lock()


@kernel
def _blend(store: Array, slots: Array, weights: Array) -> Array:
    percepts, total = np.empty((slots.shape[1], BINS)), np.empty(_WIDE_BINS)
    for row in range(slots.shape[1]):
        total[:] = 0
        for node in range(0, len(weights), 4):
            a, b, c, d = (
                slots[node, row],
                slots[node + 1, row],
                slots[node + 2, row],
                slots[node + 3, row],
            )
            u, v, w, x = weights[node], weights[node + 1], weights[node + 2], weights[node + 3]
            for at in range(uint64(_WIDE_BINS)):
                total[at] += (
                    u * store[a, at] + v * store[b, at] + w * store[c, at] + x * store[d, at]
                )
        for at in range(BINS):
            percepts[row, at] = total[(at + 1) % BINS // _WIDTH]
    return percepts


@lru_cache(maxsize=1024)
def _nodes(axis: Parameter) -> Array:
    low, high = to_scale(axis, axis.limits)
    return np.linspace(low, high, 1 + round((high - low) / axis.node_spacing))


def _stencil(axis: Parameter, value: float) -> tuple[int, Array]:
    nodes = _nodes(axis)
    return stencil(
        (float(to_scale(axis, min(value, axis.most))) - nodes[0]) / (nodes[1] - nodes[0]),
        len(nodes),
    )


class Table:
    def __init__(self, axes: Sequence[Parameter]) -> None:
        self._values = {a.name: from_scale(a, _nodes(a)).clip(*a.limits) for a in axes}
        self._locate = [lru_cache(64)(partial(_stencil, axis)) for axis in axes]
        self._store = np.empty((256, _WIDE_BINS), np.float32)
        self.rows: int = 0
        self._slots: dict[tuple[int, ...], Array] = defaultdict(lambda: np.zeros(BINS, np.uint32))
        self._stencils: dict[tuple[tuple[int, ...], bytes], Array] = {}

    def percepts(self, values: Sequence[float], directions: Array, compute: Compute) -> Array:
        """Cubic interpolation along every axis."""
        stencils = (locate(value) for locate, value in zip(self._locate, values, strict=True))
        corner, weights = zip(*stencils, strict=True)
        key = corner, directions.tobytes()
        with _lock:
            if key not in self._stencils:
                spans = [range(first, first + 4) for first in corner]
                sheets = [list(product([first], *spans[1:])) for first in spans[0]]
                self._stencils[key] = np.vstack(
                    [self._fill(s, directions, compute) for s in sheets]
                )
        return _blend(self._store, self._stencils[key], reduce(np.multiply.outer, weights).ravel())

    def _fill(self, nodes: list[tuple[int, ...]], directions: Array, compute: Compute) -> Array:
        """The slots (node, direction) of these rows in the store. Slot 0 means not yet computed."""
        slots = np.array([self._slots[node][directions] for node in nodes])
        if slots.all():
            return slots
        node_of_row, columns = np.nonzero(slots == 0)
        needed, which = np.unique(node_of_row, return_inverse=True)
        values: list[Values] = [
            {
                name: axis[at]
                for (name, axis), at in zip(self._values.items(), nodes[n], strict=True)
            }
            for n in needed
        ]
        new = self.rows + 1 + np.arange(len(which))
        if new[-1] >= len(self._store):
            grown = np.empty((2 * new[-1], _WIDE_BINS), np.float32)
            grown[: len(self._store)] = self._store
            self._store = grown
        percepts = np.roll(compute(values, which, directions[columns]), 1, axis=1)
        self._store[new] = sum(percepts[:, part::_WIDTH] for part in range(_WIDTH)) / _WIDTH
        slots[node_of_row, columns], self.rows = new, int(new[-1])
        for at in needed:
            self._slots[nodes[at]][directions] = slots[at]
        return slots


def shared_table(key: Hashable, axes: Sequence[Parameter]) -> Table:
    """The process's table for this key. Those unused for longest make room for it."""
    with _lock:
        table = _tables.get(key)
        if table is None or table.rows > 2 * _KEPT_ROWS:
            table = Table(axes)
        _tables[key] = table  # weighs it again, as it may have grown
    return table
