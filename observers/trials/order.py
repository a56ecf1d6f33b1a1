"""Blocks, and the order of trials within them."""

import numpy as np
import pandas as pd

from motionsim.circular import Array


def number_blocks(table: pd.DataFrame) -> tuple[Array, Array]:
    """Each trial's block, and how many trials of that block came before it.

    `trial` is the file's number, or NaN if it has none, and `others` counts the rows so far that
    took up a number without being trials.
    """
    keys = [key for key in ("subject", "experiment", "session", "block", "file") if key in table]
    block = table.groupby(keys, sort=False).ngroup()
    trial = table["trial"]
    if trial.isna().any():
        trial = trial.fillna(block.groupby(block).cumcount())
    # A block id that was used again shows as trial numbers that start over.
    reused = pd.concat([block, trial], axis=1).duplicated()
    if reused.any():
        restarts = reused.groupby(block).transform("any") & (trial.groupby(block).diff() <= 0)
        block = block.groupby([block, restarts.groupby(block).cumsum()], sort=False).ngroup()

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
    return block.to_numpy(), steps.groupby(block).cumsum().sort_index().to_numpy(np.int64)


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
