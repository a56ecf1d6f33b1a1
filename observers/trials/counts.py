"""Rows that stand for many trials, or for k correct of n."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from motionsim._support import limits
from motionsim.circular import Array
from motionsim.tables import Column
from motionsim.tables.cells import plain
from motionsim.tables.expressions import quoted
from observers.trials import cells

_COUNT = re.compile(
    r"n|nn|num|number|(n|no|num|number)?(of)?(trials?|total|obs|observations|reps?|repeats|"
    r"repetitions|responses|choices)|(trial|response|choice)?counts?|totaln|totaltrials|freq|frequency|weights?|times"
)
_FEWEST_ROWS = 8
"""In fewer, rows may all differ, or counts rise by one, by chance."""


def _could_count(column: Column) -> bool:
    """Whole numbers, some above 1, that are not the numbers of the rows."""
    values = column.values[column.checked]
    if not len(values) or not np.isfinite(values).all():
        return False
    is_counter = len(values) >= _FEWEST_ROWS and (np.diff(values) == 1).mean() > 0.5
    return bool(
        (values % 1 == 0).all() and values.min() >= 0 and values.max() > 1 and not is_counter
    )


def _share_repeated(columns: Sequence[Column]) -> float:
    return pd.DataFrame(dict(enumerate(c.cells[c.checked] for c in columns))).duplicated().mean()


def refuse_unmapped(roles: Mapping[str, Column], extras: Sequence[Column]) -> None:
    """A column that seems to count trials would be passed over, and each row taken for one."""
    if "trial" in roles or not (candidates := list(filter(_could_count, extras))):
        return
    named = [column for column in candidates if _COUNT.fullmatch(plain(column.title))]
    correct = roles.get("correct")
    if correct and _could_count(correct) and not {*correct.values} <= {1, 2}:
        totals = [c for c in named + candidates if (c.values >= correct.values)[c.checked].all()]
    else:
        # Single trials repeat a stimulus and a response, which a table of counts never does.
        rows = np.count_nonzero(candidates[0].checked)
        factors = [c for c in extras if len({*c.cells}) <= rows / 4 and id(c) not in map(id, named)]
        design = [*roles.values(), *factors]
        stimuli = [column for role, column in roles.items() if role not in ("choice", "correct")]
        is_tally = (
            0 < len(stimuli) < len(roles)
            and rows >= _FEWEST_ROWS
            and _share_repeated(list(roles.values())) == 0
            and _share_repeated(stimuli) > 1 / 3
        )
        varying = [column for column in candidates if len({*column.values[column.checked]}) > 1]
        if len(stimuli) == len(roles):  # estimates all differ anyway, so the name must tell
            totals = [column for column in named if id(column) in map(id, varying)]
        else:
            totals = named + varying if is_tally else named
        if totals and _share_repeated(design) > 0.1:
            return
    if totals:
        column = replace(totals[0], role="the value")
        at = int(np.argmax((column.values > 1) & column.checked))
        column.fail(
            at,
            f'is "{column.cells[at]}", and looks like how many trials the row stands for. If so, '
            f"pass --column 'count={quoted(column)}'. If it is one trial, --column count=None",
        )


def single_trials(count: Column, correct: Column | None) -> tuple[Array, Column | None]:
    """The row of each trial, and for a file of k correct of n, whether each trial was correct."""
    sizes = cells.whole_numbers(count)
    sizes = np.where(count.checked | ((sizes >= 0) & (sizes <= limits.ROWS.most)), sizes, 1)
    limits.ROWS.check(sizes.sum())
    sizes = sizes.astype(int)
    rows = np.repeat(np.arange(len(sizes)), sizes)
    if not correct:
        return rows, None
    right = correct.values
    correct.reject(
        (right > 0) & (right < 1),
        "how many trials were correct. For a proportion, pass "
        f"--column 'correct=round({quoted(correct)}*{quoted(count)})'",
    )
    if not (np.isfinite(right) & (right > 1)).any():
        return rows, None
    correct.reject(
        ~((right >= 0) & (right <= sizes) & (right == right.round())),
        f"a whole number of correct trials, from 0 to the row's {count.title}. For a percentage, "
        f"pass --column 'correct=round({quoted(correct)}/100*{quoted(count)})'",
    )
    within_row = np.arange(len(rows)) - (sizes.cumsum() - sizes)[rows]
    flags = np.where(within_row < right[rows], "1", "0").astype(object)
    return rows, replace(correct.take(rows), cells=flags)
