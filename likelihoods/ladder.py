"""A few stimuli that stand for many.

A staircase can show another coherence, duration or spread on every trial. Predictions change
smoothly with these, so they are worked out on the rungs of a fixed ladder and interpolated.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from likelihoods.interpolation import interpolate
from likelihoods.stimulus import Changes, Stimulus
from motionsim import DotField, InputError, Setup
from motionsim._support.settings import as_text
from motionsim.circular import Array

COHERENCE = "coherence"
MOST_LEVELS = 16
"""A setting with more values than this is interpolated."""
_WHOLE_NUMBERS = ("dots.count", "dots.frames", "dots.lifetime", "dots.sets")
_CLOSER = 1, 2, 4, 8, 16  # parts into which the gaps may be split, until a span covers two
_NEGLIGIBLE = 1e-7  # a weight this small means that the value lies on another rung


class Scale(NamedTuple):
    """Rungs are evenly spaced below `linear_below`, and a factor of e^`step` apart above it."""

    linear_below: float
    step: float
    digits: int = 4

    def place(self, values: Array) -> Array:
        """Where values lie, counted in rungs from 0."""
        return np.arcsinh(np.asarray(values) / self.linear_below) / self.step

    def values(self, places: Array) -> Array:
        exact = self.linear_below * np.sinh(places * self.step)
        return np.array([float(f"{value:.{self.digits}g}") for value in exact.round(7)])


# From one rung to the next, the strength of the evidence changes by at most about 40%.
_OCTAVE = np.log(2)
_USUAL_SCALE = Scale(2**-10, _OCTAVE / 2)
_BANK_SCALES = {
    COHERENCE: Scale(0.04, np.arcsinh(1 / 0.04) / 12, digits=7),
    "dots.contrast": Scale(2**-16, _OCTAVE / 4),  # energy grows with its square
    "dots.spread": Scale(30, _OCTAVE / 3),
    "dots.hole": Scale(1, _OCTAVE / 2),
}
# Without banks, rungs cost little, and a power law can be steep.
_FORMULA_SCALE = Scale(2**-16, _OCTAVE / 6)


class Blend(NamedTuple):
    """Each stimulus as a weighted sum of `nodes`. The arrays are (alternative, stimulus)."""

    nodes: list[Stimulus]
    index: Array  # type: ignore[assignment]
    weights: Array


@dataclass(frozen=True)
class Ladder:
    """Which of the stimuli's settings are interpolated. By default, none is."""

    spans: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """The range of each such setting. A value outside its range is worked out exactly."""
    dots: DotField | None = None
    """With banks, the dots that the stimuli's settings change."""

    @classmethod
    def suited_to(cls, stimuli: Sequence[Stimulus], dots: DotField | None) -> "Ladder":
        """The ladder for every numeric setting that takes many values in these stimuli."""
        texts: dict[str, set[object]] = defaultdict(set)
        for coherence, changes in stimuli:
            texts[COHERENCE].add(coherence)
            for key, text in changes if dots else ():
                texts[key].add(text)
        spans = {}
        for key, levels in texts.items():
            values = _numbers(list(levels))
            values = values[values > 0]
            if len(values) > MOST_LEVELS:
                spans[key] = float(values.min()), float(values.max())
        if dots and COHERENCE in spans:  # every staircase then shares the same few banks
            spans[COHERENCE] = 0.0, 1.0
        return cls(spans, dots)

    def _scale(self, key: str) -> Scale:
        return _BANK_SCALES.get(key, _USUAL_SCALE) if self.dots else _FORMULA_SCALE

    def rungs(self, key: str, others: Changes = ()) -> Array:
        """The values of one setting that are worked out, when the dots have the `others` too."""
        return _rungs(key, self._scale(key), self.spans[key], self._dots_with(others))

    def _dots_with(self, changes: Changes) -> DotField | None:
        return Setup(self.dots).replace(dict(changes)).dots if self.dots else None

    def blend(self, stimuli: Sequence[Stimulus], subdivisions: int = 1) -> Blend:
        """The rungs that stand for each stimulus, with cubic weights.

        With `subdivisions`, the gaps are divided into that many, and the weights are linear.
        """
        terms = [[(stimulus, 1.0)] for stimulus in stimuli]
        for key in sorted(self.spans):
            distinct = list(dict.fromkeys(node for row in terms for node, _ in row))
            around = self._along(key, distinct, subdivisions)
            terms = [
                [(rung, weight * share) for node, weight in row for rung, share in around[node]]
                for row in terms
            ]
        numbers: dict[Stimulus, int] = {}
        width = max(map(len, terms))
        index, weights = np.empty((width, len(terms)), int), np.zeros((width, len(terms)))
        for column, row in enumerate(terms):
            index[:, column] = numbers.setdefault(row[0][0], len(numbers))  # pads short rows
            for alternative, (node, weight) in enumerate(row):
                index[alternative, column] = numbers.setdefault(node, len(numbers))
                weights[alternative, column] = weight
        return Blend(list(numbers), index, weights)

    def _along(
        self, key: str, stimuli: Sequence[Stimulus], subdivisions: int
    ) -> dict[Stimulus, list[tuple[Stimulus, float]]]:
        """For each stimulus, the rungs of one setting around it, and their weights."""
        groups = defaultdict(list)
        for stimulus in stimuli:
            fixed = tuple(pair for pair in stimulus.changes if pair[0] not in self.spans)
            groups[fixed].append(stimulus)
        scale, around = self._scale(key), {stimulus: [(stimulus, 1.0)] for stimulus in stimuli}
        for fixed, members in groups.items():
            dots, rungs = self._dots_with(fixed), self.rungs(key, fixed)
            if len(rungs) < 2:
                continue
            if subdivisions > 1:
                count = (len(rungs) - 1) * subdivisions + 1
                between = np.interp(np.arange(count) / subdivisions, range(len(rungs)), rungs)
                rungs = np.unique(_as_shown(key, between, dots))
            values = _as_shown(key, _numbers([_setting(each, key) for each in members]), dots)
            inside = np.flatnonzero((rungs[0] <= values) & (values <= rungs[-1]))
            points = 4 if subdivisions == 1 else 2
            nodes, weights = interpolate(scale.place(rungs), scale.place(values[inside]), points)
            for column, member in enumerate(members[at] for at in inside):
                pairs = zip(rungs[nodes[:, column]], weights[:, column], strict=True)
                around[member] = [
                    (_with_setting(member, key, float(rung)), float(weight))
                    for rung, weight in pairs
                    if abs(weight) > _NEGLIGIBLE
                ]
        return around


def _setting(stimulus: Stimulus, key: str) -> object:
    return stimulus.coherence if key == COHERENCE else dict(stimulus.changes).get(key)


def _with_setting(stimulus: Stimulus, key: str, value: float) -> Stimulus:
    if key == COHERENCE:
        return stimulus._replace(coherence=value)
    return stimulus._replace(
        changes=tuple((dict(stimulus.changes) | {key: as_text(value)}).items())
    )


def _numbers(levels: Sequence[object]) -> Array:
    """NaN stands for a level that is not a number."""
    import pandas as pd

    return pd.to_numeric(pd.Series(levels, dtype=object), errors="coerce").to_numpy(float)


def _as_shown(key: str, values: Array, dots: DotField | None) -> Array:
    """The values that a display really shows, since dots and frames come in whole numbers."""
    if dots and key == COHERENCE:
        values = np.array([dots._coherence_for(value) for value in values.tolist()])
    elif dots and key == "dots.duration":
        values = np.floor(values * dots.frame_rate + 0.5) / dots.frame_rate
    elif key in _WHOLE_NUMBERS:
        values = np.rint(values)
    return values.round(9)


def _is_possible(key: str, value: float, dots: DotField | None) -> bool:
    if key == COHERENCE or not dots:
        return not dots or value <= 1
    try:
        Setup(dots).replace({key: as_text(value)})
    except InputError:
        return False
    return True


@lru_cache(256)
def _rungs(key: str, scale: Scale, span: tuple[float, float], dots: DotField | None) -> Array:
    """Those that cover a span. A short one gets closer rungs, so that none lies far outside it."""
    low, high = scale.place(np.array(span)).round(6)
    split = next((parts for parts in _CLOSER if (high - low) * parts >= 2), _CLOSER[-1])
    places = np.arange(np.floor(low * split), np.ceil(high * split) + 1) / split
    rungs = np.unique(_as_shown(key, scale.values(places), dots))
    return np.array([rung for rung in rungs.tolist() if _is_possible(key, rung, dots)])
