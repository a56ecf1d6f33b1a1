"""Trials that carry what the filters made of their own dots."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from likelihoods.motion_energy.moments import channel_vectors
from motionsim import Dots, InputError, Setup
from motionsim._support.cache import key_of
from motionsim.circular import Array
from motionsim.parallel import run
from observers.following import check_following, motion_of, simulated_agreement
from observers.model.conditions import levels_of
from observers.recorded import check_directions, match_dots
from observers.trials import Trials
from observers.trials.table import SHOWN

_AT_ONCE = 500
_COUNT_WITHIN = 0.25  # of the stated count; dots behind an edge or a hole come and go


def _key(settings: dict) -> str:
    """Stands for the settings of filters that responses depend on."""
    return key_of({k: v for k, v in settings.items() if k not in ("decoder", "smoothing")})[:8]


def check_filters(trials: Trials, settings: dict) -> None:
    if trials.shown_columns and _key(settings) not in trials.shown_columns[0]:
        raise InputError(
            "The trials' dots went through other filters than the observer's. Give with_dots the "
            "same setup as the observer."
        )


def with_dots(
    trials: Trials, dots: Dots, setup: Setup | None = None, jobs: int | None = None
) -> Trials:
    """Attach each trial's own dots, so that `+population` observers see what was really shown.

    Args:
        trials: With the directions that were on the screen.
        dots: From `read_dots` or `DotField.simulate`. They are matched by their ids if they have
            any, and otherwise by order.
        setup: The stimulus that the dots are samples of, and the filters. By default, the paper's.
        jobs: Cores to use. By default, all.

    Returns:
        The same trials, to fit, predict or simulate with that `setup`.

    Raises:
        InputError: If the dots clearly do not move in their trials' directions.

    Example:
        >>> from motionsim import DotField
        >>> from observers import paper_design
        >>> trials = paper_design(50)
        >>> dots = DotField().simulate(trials.table["coherence"], trials.table["direction"])
        >>> len(with_dots(trials, dots))
        50
    """
    setup, keys = setup or Setup(), trials.stimulus_columns
    check_directions(trials)
    matched = match_dots(trials, dots)
    levels, level = levels_of(trials.table, keys)
    tasks, order, stimuli = [], [], []
    for at, settings in enumerate(levels):
        field = setup.replace({k: v for k, v in zip(keys, settings, strict=True) if v}).dots
        rows = np.flatnonzero(level == at)
        stimuli.append((rows, Setup(field, setup.filters)))
        for some in np.split(rows, range(_AT_ONCE, len(rows), _AT_ONCE)):
            tasks.append(partial(_vectors, matched, some, Setup(field, setup.filters)))
            order.append(some)
    vectors = np.concatenate(list(run(tasks, "Recorded dots", jobs, threads=True)))
    vectors = vectors[np.argsort(np.concatenate(order))]
    _check_motion(trials, vectors, stimuli)
    vectors *= np.exp(-1j * np.radians(trials.table["direction"].to_numpy()))[:, None]
    names = [f"{SHOWN}{_key(setup.filters.model_dump())} {at}" for at in range(vectors.shape[1])]
    table = trials.table.drop(columns=trials.shown_columns)
    return replace(trials, table=table.join(pd.DataFrame(vectors, table.index, names)))


def _check_motion(trials: Trials, vectors: Array, stimuli: list[tuple[Array, Setup]]) -> None:
    """`stimuli` has the rows and the settings of each."""
    motion, expected = np.empty((2, len(trials)))
    coherences = trials.table["coherence"].to_numpy()
    for rows, setup in stimuli:
        motion[rows] = motion_of(vectors[rows], setup)
        expected[rows] = simulated_agreement(coherences[rows], setup)
    check_following(trials, motion, expected)


def _vectors(dots: Dots, rows: np.ndarray, setup: Setup) -> np.ndarray:
    some, field = dots.take(rows), setup.dots
    visible = (~np.isnan(some.xy[..., 0])).sum(axis=2)
    frames = visible.shape[1] - (visible[:, ::-1] > 0).argmax(axis=1)  # less any padding
    counts = visible.sum(axis=1) / frames
    # A dropped frame or two leaves the stimulus as it was.
    wrong = np.abs(frames - field.frames) > 0.1 * field.frames
    wrong |= np.abs(counts / field.count - 1) > _COUNT_WITHIN + 1 / np.sqrt(field.count)
    if wrong.any() and some.labels is not None:
        at = int(wrong.argmax())
        raise InputError(
            f"The dots of trial {some.labels['trial'].iloc[at]} have {frames[at]} frames of about "
            f"{counts[at]:.0f} dots, but the stimulus is set to {field.frames} frames of "
            f"{field.count}. Describe what was shown with --set dots.KEY=VALUE, or with --column "
            "dots.KEY=NAME if it varies."
        )
    shown = Dots.recorded(some.xy[:, : frames.max()], field)
    return channel_vectors(setup.filters.respond(replace(shown, lengths=frames)))
