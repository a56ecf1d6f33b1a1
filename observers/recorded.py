"""Trials beside the dots that each one showed."""

from dataclasses import replace

import numpy as np
import pandas as pd

from likelihoods.motion_energy.moments import channel_vectors
from motionsim import Dots, InputError, Setup, TrialEnergies, reverse_correlation
from motionsim.circular import Array
from motionsim.stimuli.dots import check_dots
from motionsim.tables.cells import label, text_label
from observers.following import check_following, motion_of
from observers.trials import Trials

_IDS = {"subject": "subject", "session": "session", "block": "file_block", "trial": "file_trial"}


def match_dots(trials: Trials, dots: Dots) -> Dots:
    """The dots of each trial.

    Args:
        trials: From `read_trials`, with any selection made.
        dots: From `read_dots`. Labelled dots are matched on their ids, and may hold other trials
            too. Others must have a sample for each trial of the trial files, in order, counting
            those that were dropped or not selected.

    Returns:
        A labelled sample for each trial, in the trials' order.

    Raises:
        InputError: If a trial's dots are missing, repeated or ambiguous.
    """
    check_dots(dots)
    if dots.labels is not None:
        return dots.take(_by_ids(trials, dots.labels))
    expected = trials.file_length or len(trials)
    if len(dots) != expected:
        raise InputError(
            f"The dots have {len(dots):,} trial(s) and the trial file has {expected:,}. Without "
            "ids, the dots need one for each, in order, even those with no response or not "
            "selected. Or give the dots as a table with a trial column."
        )
    numbered = replace(dots, labels=pd.DataFrame({"trial": 1 + np.arange(len(dots))}))
    return numbered.take(trials.table["file_row"].to_numpy()) if trials.file_length else numbered


def _id_label(cell: str) -> str:
    """Trial 007 is trial 7, but block 1.10 is not block 1.1."""
    return str(int(cell)) if cell.isdecimal() else text_label(cell)


def _by_ids(trials: Trials, labels: pd.DataFrame) -> Array:
    table = trials.table
    if "file_trial" not in table:  # simulated trials have only their own numbers
        table = table.assign(file_trial=table["trial"] + 1, file_block=table["block"])
    elif "subject" not in trials.titles.values():  # the reader made one up
        table = table.drop(columns="subject")
    roles = [role for role, column in _IDS.items() if role in labels and column in table]
    if "trial" not in roles:
        raise InputError("The dots' labels have no trial column; add one.")

    def keys(frame: pd.DataFrame) -> pd.MultiIndex:
        ids = [
            frame[name].astype(str).map(label if name == "subject" else _id_label) for name in frame
        ]
        return pd.MultiIndex.from_arrays(ids)

    def named(key: tuple[str, ...]) -> str:
        return ", ".join(f"{role} {value}" for role, value in zip(roles, key, strict=True))

    recorded, wanted = keys(labels[roles]), keys(table[[_IDS[role] for role in roles]])
    for ids, where in ((recorded, "The dots have"), (wanted, "The trial file has")):
        if ids.has_duplicates:
            raise InputError(
                f"{where} {named(ids[ids.duplicated()][0])} more than once. Give both files the "
                "columns that tell those trials apart: subject, session or block."
            )
    places = recorded.get_indexer(wanted)
    if (missing := places < 0).any():
        raise InputError(
            f"The dots lack {missing.sum():,} of the {len(table):,} trials, first "
            f"{named(wanted[missing][0])}; their own first is {named(recorded[0])}. Number both "
            "files alike, or leave those trials out with --where."
        )
    return places


def check_directions(trials: Trials) -> None:
    """Refuse trials whose directions are not those on the screen, which recorded dots need."""
    assumed = trials.titles and "direction" not in trials.titles.values()
    if trials.period != 360:
        raise InputError("Recorded dots need directions of motion, not orientations.")
    if not trials.has_directions or (assumed and trials.table["direction"].nunique() == 1):
        raise InputError(
            "Recorded dots need each trial's direction on the screen. Give the trials a direction "
            "column, or signed coherences."
        )


def subject_kernels(trials: Trials, energies: TrialEnergies) -> pd.DataFrame:
    """Each subject's reverse-correlation kernel.

    Args:
        trials: Choices or estimates.
        energies: The `dot_energy` of `match_dots(trials, dots)`.

    Returns:
        A row for each `subject` and `time`, with the fields of `ReverseCorrelation`.
    """
    check_directions(trials)
    if len(trials) != len(energies):
        raise InputError(
            f"There are {len(trials):,} trials and {len(energies):,} energies; use match_dots."
        )
    setup = Setup(energies.dots, energies.filters)
    check_following(trials, motion_of(channel_vectors(energies.responses), setup))
    table, kernels = trials.table, []
    condition = table.groupby(["coherence", *trials.stimulus_columns]).ngroup().to_numpy()
    for subject in trials.subjects:
        is_subject = (table["subject"] == subject).to_numpy()
        said, shown = table.loc[is_subject, ["estimate", "direction"]].to_numpy().T
        try:
            correlation = reverse_correlation(
                energies.opponent[is_subject], energies.time, said, shown, condition[is_subject]
            )
        except InputError as error:
            raise InputError(f"Subject {subject}: {error}") from None
        kernels.append(pd.DataFrame({"subject": subject, **vars(correlation)}))
    return pd.concat(kernels, ignore_index=True)
