"""What a fitted observer takes from its experiment, apart from its parameters' values.

It is fixed when the observer is fitted, and is stored with the values. So the observer is the same
on whichever trials it later meets.
"""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from likelihoods import Stimulus
from likelihoods.ladder import Ladder
from likelihoods.stimulus import Changes
from motionsim import DotField, InputError
from motionsim._support.settings import as_text
from observers.model.conditions import Splits, levels_of, rows_by_group, stimuli_of

COLUMN = "expects"
"""The column of `parameters.csv` that holds them, on each fit's first row."""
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
        alike = [known for known in self.expected if known[1:] == viewer[1:]]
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
        counts = np.bincount(used, weights[:, stimulus[rows]].ravel()).clip(0).round(3)
        expected[as_viewer(level)] = {rungs[at]: float(counts[at]) for at in np.unique(used)}
    return expected


def to_text(beliefs: Beliefs, dots: Mapping[Changes, DotField], filters: Mapping[str, str]) -> str:
    """As JSON, or empty if there is nothing to keep. The unit of noise has a column of its own.

    Args:
        beliefs: What to keep.
        dots: With banks, the dots that each stimulus's changes stand for. They are kept whole,
            since the observer may later be shown others.
        filters: The settings of the filters that `noise` was measured in.
    """
    stimuli = beliefs.stimuli
    changes = list(dict.fromkeys(stimulus.changes for stimulus in stimuli))
    settings = [
        dots[key].model_dump(exclude_defaults=True) if dots else dict(key) for key in changes
    ]
    record = {
        "dots": settings,
        "stimuli": [[coherence, changes.index(key)] for coherence, key in stimuli],
        "trials": [
            [viewer, [counts.get(stimulus) for stimulus in stimuli]]
            for viewer, counts in beliefs.expected.items()
        ],
        "interpolated": beliefs.ladder.spans,
        "filters": filters,
    }
    kept = {key: value for key, value in record.items() if value}
    return json.dumps(kept, separators=(",", ":")) if kept else ""


def from_text(text: str, base: DotField | None) -> tuple[Beliefs, dict[str, str]]:
    """The beliefs and the filters that `to_text` kept. With banks, `base` is today's dots."""
    try:
        record = json.loads(text)
        changes = [
            tuple((key, as_text(value)) for key, value in settings.items())
            if base is None
            else _every_setting(DotField(**settings))
            for settings in record.get("dots", [])
        ]
        stimuli = [Stimulus(coherence, changes[at]) for coherence, at in record.get("stimuli", [])]
        expected = {
            tuple(viewer): {
                stimulus: float(count)
                for stimulus, count in zip(stimuli, counts, strict=True)
                if count is not None
            }
            for viewer, counts in record.get("trials", [])
        }
        spans = {
            key: (float(a), float(b)) for key, (a, b) in record.get("interpolated", {}).items()
        }
        return Beliefs(Ladder(spans, base), expected), dict(record.get("filters", {}))
    except (ValueError, TypeError, AttributeError, IndexError):
        raise InputError(
            f'The parameters\' column "{COLUMN}" is damaged: it begins {text[:40]}. Use the file '
            "as the fit wrote it, or empty that cell to have the observer expect the new trials."
        ) from None


def coherences_in(text: str) -> list[float]:
    """The coherences that `to_text` kept, in order."""
    return sorted({stimulus.coherence for stimulus in from_text(text, None)[0].stimuli})


def _every_setting(dots: DotField) -> Changes:
    """Changes that make any other dots into exactly these."""
    return tuple(
        (f"dots.{name}", repr(value) if isinstance(value, float) else as_text(value))
        for name, value in dots
    )
