"""What a fitted observer would do with a stimulus, when it must tell left from right."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from likelihoods import Bank, BankOptions
from likelihoods.thresholds import USUAL_COHERENCES
from motionsim import InputError
from observers.model import stored_beliefs
from observers.model.given import rows_of_observer
from observers.model.psychometric import Psychometric
from observers.observer import Observer
from observers.trials import Trials, read_trials


class Prediction(NamedTuple):
    observer: Observer
    accuracy: pd.DataFrame
    """The share correct, lapses included, for each `subject` and `coherence`."""
    thresholds: pd.DataFrame
    """Each subject's `threshold`; it is 0 or infinite if it lies below or above the coherences."""


def _left_and_right(subject: str, coherences: Sequence[float]) -> Trials:
    table = pd.DataFrame({"coherence": np.repeat(coherences, 2), "subject": subject})
    sides = ["left", "right"] * len(coherences)
    return read_trials(table.assign(direction=sides, choice=sides))


def _expected_coherences(rows: pd.DataFrame) -> list[float]:
    """Those that a fit was made with, if it kept them."""
    texts = [text for text in rows.get(stored_beliefs.COLUMN, ()) if isinstance(text, str) and text]
    return stored_beliefs.coherences_in(texts[0]) if texts else []


def predict_thresholds(
    parameters: pd.DataFrame,
    name: str | None,
    coherences: Sequence[float] | None,
    options: BankOptions,
    bank: Bank | None = None,
) -> Prediction:
    """For each subject of a fit.

    Args:
        parameters: A table like `parameters.csv`.
        name: Which of its observers, if it has several.
        coherences: To show. By default, those that each subject was fitted with.
        options: The stimulus, and how to build its bank.
        bank: To use in place of that.
    """
    names = [name] if name else parameters.get("observer", pd.Series([], dtype=str)).unique()
    if len(names) != 1:
        raise InputError(
            f"The parameters are of {len(names)} observers; name one with --observer. "
            f"They have: {', '.join(names) or 'no observer column'}."
        )
    observer = Observer(names[0], bank)
    table = rows_of_observer(parameters, observer.structure)
    accuracy, thresholds = [], []
    for subject, rows in table.groupby(table.get("subject", np.full(len(table), "1")), sort=False):
        levels = coherences or _expected_coherences(rows) or USUAL_COHERENCES
        trials = _left_and_right(subject, [level for level in levels if level > 0])
        # A fit to estimates has motor noise too, which plays no part in a choice.
        rows = rows[rows["parameter"] != "kappa_motor"]
        observer = observer.with_bank(trials, options)
        ((_, model, values),) = observer._applied(trials, rows)
        psychometric = Psychometric(model, model.design.table)
        if len(psychometric.coherences) < 2:
            raise InputError("A threshold needs at least two coherences above 0; see --coherence.")
        curve = psychometric.curve(values, with_lapses=True)
        accuracy += [
            (subject, level, curve.at(level).item()) for level in trials.levels("coherence")
        ]
        thresholds.append((subject, curve.threshold()))
    return Prediction(
        observer,
        pd.DataFrame(accuracy, columns=["subject", "coherence", "accuracy"]),
        pd.DataFrame(thresholds, columns=["subject", "threshold"]),
    )
