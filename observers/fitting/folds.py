"""Dealing blocks of trials into folds for cross-validation."""

from motionsim import InputError
from motionsim.circular import Array
from observers.trials import Trials


def assign_folds(trials: Trials, folds: int, seed: int) -> Array:
    """Each trial's fold. Whole blocks are dealt out in turn, one prior after another."""
    table, subject = trials.table, trials.subjects[0]
    blocks = table.groupby("block")["prior"].first()
    if not trials.has_blocks or len(blocks) < 2:
        raise InputError(
            f"Cross-validation holds out whole blocks, and subject {subject} has only one. "
            "Name the column with --column block=NAME."
        )
    dealt = blocks.sample(frac=1, random_state=seed).sort_values(kind="stable").index
    fold = table["block"].map({block: at % folds for at, block in enumerate(dealt)})
    for column in ("prior", "coherence"):
        spread = fold.groupby(table[column]).nunique()
        if spread.min() < 2:
            raise InputError(
                f"Subject {subject} has {column} {spread.idxmin()} in only one fold of blocks, "
                "so nothing is left to fit it to when that fold is held out."
            )
    return fold.to_numpy()
