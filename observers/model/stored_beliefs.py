"""Beliefs as the text that `parameters.csv` keeps."""

import json
from collections.abc import Mapping

from likelihoods import Stimulus
from likelihoods.ladder import Ladder
from likelihoods.stimulus import Changes
from motionsim import DotField, InputError
from motionsim._support.settings import as_text
from observers.model.beliefs import Beliefs

COLUMN = "expects"
"""The column of `parameters.csv` that holds them, on each fit's first row."""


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
            tuple((key, _exactly(value)) for key, value in settings.items())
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


def settings_in(text: str) -> dict[str, str]:
    """The filters that `to_text` kept, and the settings that all of its dots share."""
    beliefs, filters = from_text(text, None)
    first, *others = [set(stimulus.changes) for stimulus in beliefs.stimuli] or [set()]
    shared = sorted(first.intersection(*others))
    # Without banks, the settings are the trials' columns, which already begin with "dots.".
    return filters | {f"dots.{key}": value for key, value in shared if "." not in key}


def _every_setting(dots: DotField) -> Changes:
    """Changes that make any other dots into exactly these."""
    return tuple((f"dots.{name}", _exactly(value)) for name, value in dots)


def _exactly(value: object) -> str:
    return repr(value) if isinstance(value, float) else as_text(value)
