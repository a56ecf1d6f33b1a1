"""What a fitted observer takes from its experiment, apart from its parameters' values.

It is fixed when the observer is fitted, and is stored with the values. So the observer is the same
on whichever trials it later meets.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from likelihoods import Stimulus
from likelihoods.ladder import Ladder
from motionsim._support.settings import as_text
from observers.model.conditions import Splits, levels_of, rows_by_group, stimuli_of

_FEWEST = 0.001  # trials; an outer rung's weights can sum to less than nothing
Viewer = tuple[str, ...]
"""A subject, and a level of any other columns that split the evidence's parameters."""
Expected = dict[Viewer, dict[Stimulus, float]]


@dataclass(frozen=True)
class Beliefs:
    ladder: Ladder = field(default_factory=Ladder)
    """Which settings of the stimulus it interpolates."""
    expected: Expected = field(default_factory=dict)
    """How many trials of each stimulus, or of each rung of the ladder, a viewer was shown."""
    noise_unit: float | None = None
    """The response of a filter that `noise` is a share of."""

    def expected_by(self, viewer: Viewer) -> Mapping[Stimulus, float]:
        """Someone who was not fitted takes the expectations of those who were."""
        if viewer in self.expected:
            return self.expected[viewer]
        _subject, *levels = viewer
        alike = [(subject, *others) for subject, *others in self.expected if others == levels]
        total: Counter[Stimulus] = Counter()
        for known in alike or self.expected:
            total.update(self.expected[known])
        return total

    @property
    def stimuli(self) -> list[Stimulus]:
        """All that anyone expects."""
        return list(dict.fromkeys(each for counts in self.expected.values() for each in counts))

    def as_rows(self, splits: Splits, table: pd.DataFrame) -> pd.DataFrame:
        """A row for each stimulus that each viewer of the table expects."""
        rows = [
            dict(zip(splits.viewer, viewer, strict=True))
            | {"coherence": coherence}
            | {key: dict(changes).get(key, "") for key in splits.settings}
            for viewer in levels_of(table, splits.viewer)[0]
            for coherence, changes in self.expected_by(as_viewer(viewer))
        ]
        return pd.DataFrame(rows)


def as_viewer(level: Sequence[Any]) -> Viewer:
    return tuple(map(as_text, level))


def count_expected(table: pd.DataFrame, splits: Splits, ladder: Ladder) -> Expected:
    """Each viewer's trials of each stimulus. A trial between rungs is shared among them."""
    stimuli, stimulus = stimuli_of(table, splits.settings)
    rungs, index, weights = ladder.blend(stimuli)
    viewers, viewer = levels_of(table, splits.of_beliefs)
    expected = {}
    for level, rows in zip(viewers, rows_by_group(viewer), strict=True):
        used = index[:, stimulus[rows]].ravel()
        counts = np.bincount(used, weights[:, stimulus[rows]].ravel()).round(3).clip(_FEWEST)
        expected[as_viewer(level)] = {rungs[at]: float(counts[at]) for at in np.unique(used)}
    return expected
