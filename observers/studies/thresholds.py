"""What a fitted observer would do with a stimulus, when it must tell left from right."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from likelihoods import Bank, BankOptions
from likelihoods.thresholds import USUAL_COHERENCES
from motionsim import InputError, Setup
from motionsim.config import layered
from observers.model import stored_beliefs
from observers.model.conditions import SEPARATOR
from observers.model.given import rows_of_observer
from observers.model.psychometric import Psychometric
from observers.observer import Observer
from observers.trials import Trials, read_trials


class Prediction(NamedTuple):
    """One psychometric curve."""

    labels: dict[str, str]
    """Its subject, and its level of any other column that the values are split by."""
    stimulus: str
    """In words, if the observer has a bank."""
    accuracy: dict[float, float]
    """The share correct at each coherence, lapses included."""
    threshold: float
    """It is 0 or infinite if it lies below or above those coherences."""


def _conditions(rows: pd.DataFrame) -> pd.DataFrame:
    """The combinations of levels for which one fit has every value."""
    known = pd.DataFrame({"fit": [0]})
    for (_, per), of_parameter in rows.groupby(["parameter", rows.get("per", "parameter")]):
        if per and "per" in rows:
            names = per.split(",")
            levels = (name.split(SEPARATOR)[: len(names)] for name in of_parameter["condition"])
            known = known.merge(pd.DataFrame(levels, columns=names).drop_duplicates().assign(fit=0))
    return known.drop(columns="fit")


def _left_and_right(labels: Mapping[str, str], coherences: Sequence[float]) -> Trials:
    sides = ["left", "right"] * len(coherences)
    table = pd.DataFrame({"coherence": np.repeat(coherences, 2), **labels})
    return read_trials(table.assign(direction=sides, choice=sides))


def predict_thresholds(
    parameters: pd.DataFrame,
    name: str | None,
    coherences: Sequence[float] | None,
    changes: Mapping[str, Any],
    options: BankOptions,
    bank: Bank | None = None,
) -> list[Prediction]:
    """For each subject of a fit, and each condition.

    Args:
        parameters: A table like `parameters.csv`.
        name: Which of its observers, if it has several.
        coherences: To show. By default, those that each subject was fitted with.
        changes: To the dots that each subject was fitted with, as for `--set`.
        options: How to build banks.
        bank: To use in place of that.
    """
    names = [name] if name else parameters.get("observer", pd.Series([], dtype=str)).unique()
    if len(names) != 1:
        raise InputError(
            f"The parameters are of {len(names)} observers; name one with --observer. "
            f"They have: {', '.join(names) or 'no observer column'}."
        )
    if "coherence" in parameters:
        raise InputError("A threshold needs one fit to all coherences, not --per-condition.")
    observer = Observer(names[0], bank)
    table = rows_of_observer(parameters, observer.structure)
    # A fit to estimates has motor noise too, which plays no part in a choice.
    table = table[table["parameter"] != "kappa_motor"]

    predictions = []
    for subject, rows in table.groupby(table.get("subject", np.full(len(table), "1")), sort=False):
        texts = (text for text in rows.get(stored_beliefs.COLUMN, ()) if isinstance(text, str))
        kept = next(filter(None, texts), "{}")
        setup = Setup().replace(layered(stored_beliefs.settings_in(kept), changes))
        conditions = _conditions(rows)
        columns = [column for column in conditions if column != "coherence"]
        for levels, group in conditions.groupby(columns) if columns else [((), conditions)]:
            labels = {"subject": subject} | dict(zip(columns, levels, strict=True))
            fitted = [float(level) for level in group.get("coherence", ())]
            shown = coherences or fitted or stored_beliefs.coherences_in(kept) or USUAL_COHERENCES
            trials = _left_and_right(labels, [level for level in shown if level > 0])
            ready = observer.with_bank(trials, replace(options, setup=setup))
            predictions.append(Prediction(labels, ready.stimulus(), *_curve(ready, trials, rows)))
    return predictions


def _curve(
    observer: Observer, trials: Trials, rows: pd.DataFrame
) -> tuple[dict[float, float], float]:
    ((_, model, values),) = observer._applied(trials, rows)
    psychometric = Psychometric(model, model.design.table)
    if len(psychometric.coherences) < 2:
        raise InputError("A threshold needs at least two coherences above 0; see --coherence.")
    curve = psychometric.curve(values, with_lapses=True)
    return {
        level: curve.at(level).item() for level in trials.levels("coherence")
    }, curve.threshold()
