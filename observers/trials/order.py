"""Blocks, and the order of trials within them."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from motionsim import InputError
from motionsim.circular import Array


def in_order(labels: Iterable[Any]) -> list[Any]:
    """Distinct labels, with numbers in numeric order even inside text."""

    def key(label: Any) -> tuple[list[Any], str]:
        if not isinstance(label, str):
            return ["", label], ""
        parts = re.split(r"(\d+(?:\.\d+)?)", label)
        # The text itself settles a tie, as of 1.1 and 1.10.
        return [float(part) if at % 2 else part for at, part in enumerate(parts)], label

    return sorted(dict.fromkeys(labels), key=key)


def _ranks(labels: pd.Series) -> pd.Series:
    return labels.map({label: rank for rank, label in enumerate(in_order(labels.unique()))})


def _refuse_shuffled_twins(table: pd.DataFrame, block: pd.Series, trial: pd.Series) -> None:
    """Only the order of the rows can tell apart blocks that share an id and trial numbers."""
    uses = trial.groupby([block, trial]).transform("size")
    falls = (trial.groupby(block).diff() < 0).groupby(block).transform("sum")
    shuffled = (uses > 1) & (falls > 2 * uses.groupby(block).transform("max"))
    if (shuffled := shuffled & table["kept"]).any():
        row = table[shuffled].iloc[0]
        raise InputError(
            f"{row['origin']} {row['place']}: subject {row['subject']} has trial {row['trial']:g} "
            f"of block {row['block']} more than once, and the rows are not in the order shown. "
            "Name the column that tells them apart with --column session=NAME, or sort the rows."
        )


def number_blocks(table: pd.DataFrame) -> tuple[Array, Array]:
    """Each trial's block, and how many trials of that block came before it.

    A subject's blocks count from 1 in the order of their labels, so that neither the order of the
    rows nor other subjects matter. `trial` is the file's number, or NaN if it has none, and
    `others` counts the rows so far that took up a number without being trials.
    """
    keys = [key for key in ("subject", "experiment", "session", "block", "file") if key in table]
    block = table.groupby([_ranks(table[key]) for key in keys]).ngroup()
    trial = table["trial"]
    if trial.isna().any():
        trial = trial.fillna(block.groupby(block).cumcount())
    # A block id that was used again shows as trial numbers that start over.
    reused = pd.concat([block, trial], axis=1).duplicated()
    if reused.any():
        if "block" in table:
            _refuse_shuffled_twins(table, block, trial)
        restarts = reused.groupby(block).transform("any") & (trial.groupby(block).diff() <= 0)
        block = block.groupby([block, restarts.groupby(block).cumsum()]).ngroup()

    order = np.lexsort((trial, block))
    gaps = (trial - table["others"]).iloc[order].groupby(block).diff()
    if (gaps > 1).any():
        # Numbers such as 10, 20, 30 are merely spaced; a longer gap than usual is an absent trial.
        subjects = pd.factorize(table["subject"])[0][order]
        least = gaps.groupby(subjects).transform("min")
        usual = (gaps == least).groupby(subjects).transform("sum")
        spaced = usual >= np.maximum(2, gaps.groupby(subjects).transform("count") / 2)
        gaps //= least.where(spaced, 1).clip(lower=1)
    steps = gaps.clip(lower=1).fillna(0)
    numbers = 1 + block - block.groupby(table["subject"]).transform("min")
    return numbers.to_numpy(), steps.groupby(block).cumsum().sort_index().to_numpy(np.int64)


def without_order(table: pd.DataFrame) -> pd.DataFrame:
    """Trials that were only counted, each as a block of its own so that none follows another.

    They are shuffled, always in the same way, since runs of like trials would look like changes of
    state.
    """
    by_value = table.sort_values(["coherence", "prior", "direction", "estimate"])
    blocks = by_value.groupby("subject")["trial"].transform(
        lambda trials: np.random.default_rng(0).permutation(len(trials)) + 1
    )
    return table.assign(block=blocks, trial=0).sort_values(["subject", "block"])


def sequence_of(table: pd.DataFrame) -> tuple[Array, Array]:
    """The rows in the order shown, and the trials from the one before: 0 where a block begins."""
    subject, block = (pd.factorize(table[key])[0] for key in ("subject", "block"))
    trial = table["trial"].to_numpy()
    order = np.lexsort((trial, block, subject))
    same = (np.diff(subject[order]) == 0) & (np.diff(block[order]) == 0)
    return order, np.append(0, same * np.diff(trial[order]))


def rows_before(table: pd.DataFrame) -> Array:
    """For each row, the row of the trial just before it in its block, or −1."""
    order, steps = sequence_of(table)
    before = np.full(len(table), -1)
    before[order[steps == 1]] = order[np.flatnonzero(steps == 1) - 1]
    return before
