"""Distributions of percepts on a grid of parameters' values, filled in as searches reach them.

With a bank's evidence, percepts depend on the prior and the bank but not on the subject, so one
table serves every subject and start. Tables only guide the search; results are computed directly.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache, partial
from itertools import pairwise
from threading import Lock
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from likelihoods import Stimulus
from likelihoods.curves import Queries
from likelihoods.evidence import Evidence, Scene, Source
from likelihoods.interpolation import Stencil, interpolate
from likelihoods.parameter import Parameter, from_scale, to_scale
from motionsim._support.jit import kernel
from motionsim._support.lanes import filled, load, store
from motionsim.circular import BINS, Array
from observers.model.layout import Layout
from observers.pipeline.modifiers import Modifier, Values
from observers.pipeline.priors import KAPPA_PRIOR, POINT_KAPPA, log_priors
from observers.rules import ReadOut

Compute = Callable[[list[Values], Array, Array], Array]
"""From nodes that share their first axis, and each row's node and direction, to percepts."""

_POINTS = 4  # nodes along each axis, for cubic interpolation
_WIDTH = 3  # bins are merged in threes, which is finer than the samples can resolve
_WIDE_BINS = BINS // _WIDTH
_STORED = 128  # values in a row, padded to fill vector registers
_WHOLE = 2**16 - 1  # stands for a mass of 1
_KEPT_ROWS = 250_000  # about 100 MB in all tables
_tables: LRUCache[Hashable, "Table"] = LRUCache(_KEPT_ROWS, lambda t: min(t.rows + 1, _KEPT_ROWS))
_lock = Lock()


@kernel
def _blend(
    pages: Array,
    slots: Array,
    stored: Array,
    nodes: Array,
    weights: Array,
    directions: Array,
    percepts: Array,
) -> bool:
    """Fill `percepts`, unless some row of these nodes has not been computed."""
    total, slot_of_node = np.empty(_STORED), np.empty(len(nodes), np.uint32)
    for row in range(len(directions)):
        for node in range(len(nodes)):
            slot_of_node[node] = slots[pages[nodes[node]], directions[row]]
            if not slot_of_node[node]:
                return False
        summed = filled(0.0, _STORED)
        for node in range(len(nodes)):
            masses = load(stored, slot_of_node[node] * _STORED, _STORED)
            summed += filled(weights[node], _STORED) * masses
        store(total, 0, summed)
        for at in range(_WIDE_BINS):
            mass = total[at] * (1 / (_WHOLE * _WIDTH))
            for part in range(_WIDTH):
                percepts[row, _WIDTH * at + part - 1] = mass
    return True


@lru_cache(maxsize=1024)
def _nodes(axis: Parameter) -> Array:
    """Evenly spaced on the search scale."""
    low, high = to_scale(axis, axis.limits)
    return np.linspace(low, high, max(1 + round((high - low) / axis.node_spacing), _POINTS))


@lru_cache(maxsize=64)
def _along(axis: Parameter, *values: float) -> Stencil:
    return interpolate(_nodes(axis), to_scale(axis, np.minimum(values, axis.most)), _POINTS)


def _stencils(axes: Sequence[Parameter], points: Sequence[Array | float]) -> Stencil:
    """The nodes around some points and their weights, along every axis at once, as (point, node).

    `points` has the values on each axis, of which there may be one for all points.
    """
    nodes, weights = np.zeros((1, 1), int), np.ones((1, 1))
    for axis, values in zip(axes, points, strict=True):
        along = _along(axis, *np.ravel(values).tolist())
        nodes = nodes[..., None] * len(_nodes(axis)) + along.nodes.T[:, None]
        weights = weights[..., None] * along.weights.T[:, None]
        nodes, weights = nodes.reshape(len(nodes), -1), weights.reshape(len(nodes), -1)
    return Stencil(np.ascontiguousarray(nodes), np.ascontiguousarray(weights))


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
        """Write the percepts (direction, bin) for one point of `_stencils`."""
        with _lock:
            while not _blend(
                self._pages, self._slots, self._store, nodes, weights, directions, percepts
            ):
                new = nodes[self._pages[nodes] == 0]
                self._pages[new] = self._pages.max() + 1 + np.arange(len(new))
                self._slots = _grown(self._slots, int(self._pages.max()) + 1)
                for sheet in nodes.reshape(_POINTS, -1):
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


def _shared_table(key: Hashable, axes: Sequence[Parameter]) -> Table:
    """The process's table for this key. Those unused for longest make room for it."""
    with _lock:
        table = _tables.get(key)
        if table is None or table.rows > 2 * _KEPT_ROWS:
            table = Table(axes)
        _tables[key] = table  # weighs it again, as it may have grown
    return table


class _Run(NamedTuple):
    """Rows of a layout that have one stimulus and one prior, and so read one table at one point."""

    table: Table
    stimulus: Stimulus
    mean: int
    rows: slice
    strength: int


class Lookup:
    """Gives a layout's percepts from tables, whose axes are the parameters that they depend on."""

    def __init__(
        self,
        source: Source,
        evidence: Evidence,
        stimuli: Sequence[Stimulus],
        read_out: ReadOut,
        shapes: Sequence[Modifier],
        layout: Layout,
    ) -> None:
        self._evidence, self._read_out, self._shapes = evidence, read_out, shapes
        self._directions, self._axes = layout.directions, list(source.parameters)
        if read_out.uses_prior == "shape":
            self._axes += [KAPPA_PRIOR, *(p for shape in shapes for p in shape.parameters)]
        changes = np.diff([layout.stimuli, layout.priors]).any(axis=0)
        self._runs = []
        for start, stop in pairwise([0, *(np.flatnonzero(changes) + 1), len(layout.stimuli)]):
            stimulus, prior = stimuli[layout.stimuli[start]], layout.priors[start]
            mean = int(layout.means[prior])
            key = evidence.key, stimulus, read_out, mean, *self._axes, *(s.apply for s in shapes)
            table, rows = _shared_table(key, self._axes), slice(start, stop)
            self._runs.append(_Run(table, stimulus, mean, rows, layout.strengths[prior]))

    def percepts(self, values: Values, strengths: Array) -> Array:
        """Masses (row of the layout, bin), for these values and these strengths of the prior."""
        point = [strengths if axis is KAPPA_PRIOR else values[axis.name] for axis in self._axes]
        nodes, weights = _stencils(self._axes, point)
        percepts = np.empty((len(self._directions), BINS))
        for table, stimulus, mean, rows, strength in self._runs:
            directions, compute = self._directions[rows], partial(self._compute, stimulus, mean)
            table.look_up(nodes[strength], weights[strength], directions, compute, percepts[rows])
        return percepts

    def _compute(
        self, stimulus: Stimulus, mean: int, nodes: list[Values], node: Array, directions: Array
    ) -> Array:
        logs = [
            log_priors(
                np.array(mean), at.get(KAPPA_PRIOR.name, POINT_KAPPA), self._shapes, at, BINS
            )
            for at in nodes
        ]
        curves = self._evidence.curves(Scene([stimulus], few_samples=True), nodes[0])
        queries = Queries(np.array(logs), node, np.zeros_like(node), directions)
        return curves.answer(self._read_out.percepts, queries)
