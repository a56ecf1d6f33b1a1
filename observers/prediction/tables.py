"""Percept distributions on a grid of parameter values, filled in as searches reach them.

With a bank's evidence, percepts depend on the prior and the bank but not on the subject, so one
table serves every subject and start. Tables only guide the search; results are computed directly.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from threading import Lock

import numpy as np
from cachetools import LRUCache

from likelihoods.interpolation import stencil
from likelihoods.parameter import Parameter, from_scale, to_scale
from motionsim._support.jit import kernel
from motionsim._support.lanes import filled, load, store
from motionsim.circular import BINS, Array
from observers.pipeline.modifiers import Values

Compute = Callable[[list[Values], Array, Array], Array]
"""From nodes that share their first axis, and each row's node and direction, to percepts."""

_WIDTH = 3  # bins are merged in threes, which is finer than the samples can resolve
_WIDE_BINS = BINS // _WIDTH
_STORED = 128  # values in a row, padded to fill vector registers
_WHOLE = 2**16 - 1  # stands for a mass of 1
_KEPT_ROWS = 250_000  # about 100 MB in all tables
_tables: LRUCache[Hashable, "Table"] = LRUCache(_KEPT_ROWS, lambda t: min(t.rows + 1, _KEPT_ROWS))
_lock = Lock()


@kernel
def _blend(
    pages: Array, slots: Array, stored: Array, nodes: Array, weights: Array, directions: Array,
    percepts: Array,
) -> bool:  # fmt: skip
    """Fill `percepts`, unless some row of these nodes has not been computed."""
    total, own = np.empty(_STORED), np.empty(len(nodes), np.uint32)
    for row in range(len(directions)):
        for node in range(len(nodes)):
            own[node] = slots[pages[nodes[node]], directions[row]]
            if not own[node]:
                return False
        summed = filled(0.0, _STORED)
        for node in range(len(nodes)):
            summed += filled(weights[node], _STORED) * load(stored, own[node] * _STORED, _STORED)
        store(total, 0, summed)
        for at in range(_WIDE_BINS):
            mass = total[at] * (1 / (_WHOLE * _WIDTH))
            for part in range(_WIDTH):
                percepts[row, _WIDTH * at + part - 1] = mass
    return True


@lru_cache(maxsize=1024)
def _nodes(axis: Parameter) -> Array:
    low, high = to_scale(axis, axis.limits)
    return np.linspace(low, high, 1 + round((high - low) / axis.node_spacing))


def stencils(axes: Sequence[Parameter], points: Sequence[Array | float]) -> tuple[Array, Array]:
    """For cubic interpolation along every axis: the nodes and their weights, as (point, node).

    `points` has the values on each axis, of which there may be one for all points.
    """
    nodes, weights = np.zeros((1, 1), int), np.ones((1, 1))
    for axis, values in zip(axes, points, strict=True):
        own, shares, size = _stencil(axis, *np.ravel(values).tolist())
        nodes, weights = nodes[..., None] * size + own, weights[..., None] * shares
        nodes, weights = nodes.reshape(len(nodes), -1), weights.reshape(len(nodes), -1)
    return nodes, np.ascontiguousarray(weights)


@lru_cache(maxsize=64)
def _stencil(axis: Parameter, *values: float) -> tuple[Array, Array, int]:
    grid = _nodes(axis)
    places = (to_scale(axis, np.minimum(values, axis.most)) - grid[0]) / (grid[1] - grid[0])
    first, weights = stencil(places, len(grid))
    return first[:, None, None] + np.arange(4), weights.T[:, None], len(grid)


def _grown(rows: Array, needed: int) -> Array:
    if needed <= len(rows):
        return rows
    more = np.zeros((needed * 3 // 2, *rows.shape[1:]), rows.dtype)
    more[: len(rows)] = rows
    return more


class Table:
    """A node's percepts for a direction are `store[slots[pages[node], direction]]`.

    Page 0 and slot 0 mean that they have not been computed.
    """

    def __init__(self, axes: Sequence[Parameter]) -> None:
        self._values = {a.name: from_scale(a, _nodes(a)).clip(*a.limits) for a in axes}
        self._shape = tuple(map(len, self._values.values()))
        self._pages = np.zeros(np.prod(self._shape), np.uint32)
        self._slots, self._store = np.zeros((1, BINS), np.uint32), np.zeros((1, _STORED), np.uint16)
        self.rows: int = 0

    def look_up(
        self, nodes: Array, weights: Array, directions: Array, compute: Compute, percepts: Array
    ) -> None:
        """Write the percepts (direction, bin) for one point of `stencils`."""
        with _lock:
            while not _blend(
                self._pages, self._slots, self._store, nodes, weights, directions, percepts
            ):
                new = nodes[self._pages[nodes] == 0]
                self._pages[new] = self._pages.max() + 1 + np.arange(len(new))
                self._slots = _grown(self._slots, int(self._pages.max()) + 1)
                for sheet in nodes.reshape(4, -1):
                    self._fill(sheet, directions, compute)

    def _fill(self, nodes: Array, directions: Array, compute: Compute) -> None:
        pages = self._pages[nodes]
        node_of_row, columns = np.nonzero(self._slots[pages[:, None], directions] == 0)
        if not columns.size:
            return
        needed, which = np.unique(node_of_row, return_inverse=True)
        values: list[Values] = [
            {name: axis[at] for (name, axis), at in zip(self._values.items(), place, strict=True)}
            for place in zip(*np.unravel_index(nodes[needed], self._shape), strict=True)
        ]
        percepts = np.roll(compute(values, which, directions[columns]), 1, axis=1)
        merged = sum(percepts[:, part::_WIDTH] for part in range(_WIDTH))
        new = self.rows + 1 + np.arange(len(which))
        self._store = _grown(self._store, new[-1] + 1)
        self._store[new, :_WIDE_BINS] = np.rint(merged * _WHOLE).clip(0, _WHOLE)
        self._slots[pages[node_of_row], directions[columns]], self.rows = new, int(new[-1])


def shared_table(key: Hashable, axes: Sequence[Parameter]) -> Table:
    """The process's table for this key. Those unused for longest make room for it."""
    with _lock:
        table = _tables.get(key)
        if table is None or table.rows > 2 * _KEPT_ROWS:
            table = Table(axes)
        _tables[key] = table  # weighs it again, as it may have grown
    return table
