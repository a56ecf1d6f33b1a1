"""Dealing blocks of trials into folds for cross-validation."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from motionsim import InputError
from motionsim.circular import Array
from observers.model.conditions import SEPARATOR, condition_name, levels_of
from observers.trials import Trials


def _who(trials: Trials) -> str:
    return "subjects together have" if trials.subjects[1:] else f"subject {trials.subjects[0]} has"


def assign_folds(trials: Trials, folds: int, seed: int) -> Array:
    """Each trial's fold. Whole blocks are dealt out in turn, one prior after another."""
    table = trials.table
    block = table.groupby(["subject", "block"]).ngroup()
    blocks = table[["subject", "prior"]].groupby(block).min()
    if not trials.has_blocks or len(blocks) < 2:
        raise InputError(
            f"Cross-validation holds out whole blocks, and {_who(trials)} only one. "
            "Name the column with --column block=NAME."
        )
    dealt = blocks.sample(frac=1, random_state=seed).sort_values(
        ["subject", "prior"], kind="stable"
    )
    return block.map(pd.Series(np.arange(len(dealt)) % folds, dealt.index)).to_numpy()


def check_folds(trials: Trials, fold: Array, conditions: Iterable[Sequence[str]]) -> None:
    """Each level of these columns must be left to fit when any fold is held out."""
    for columns in conditions:
        levels, level = levels_of(trials.table, columns)
        spread = pd.Series(fold).groupby(level).nunique()
        if spread.min() < 2:
            raise InputError(
                f"{_who(trials).replace('s', 'S', 1)} {SEPARATOR.join(columns)} "
                f"{condition_name(levels[spread.idxmin()])} in only one fold of blocks, so nothing "
                "is left to fit it to when that fold is held out."
            )
