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
_RECURS = 4
"""A column whose values come this often, on average, may be a condition."""
_REPEATED_BY_SLIPS = 0.1
"""With a greater share of its rows repeated, a table holds single trials."""


def _could_count(column: Column) -> bool:
    """Whole numbers, some above 1, that are not the numbers of the rows."""
    values = column.values[column.checked]
    if not len(values) or not np.isfinite(values).all():
        return False
    is_counter = len(values) >= _FEWEST_ROWS and np.ptp(values) > 1
    is_counter = is_counter and (np.diff(values) == 1).mean() > 0.5
    return bool(
        (values % 1 == 0).all() and values.min() >= 0 and values.max() > 1 and not is_counter
    )


def _frame(columns: Sequence[Column]) -> pd.DataFrame:
    return pd.DataFrame(dict(enumerate(column.cells[column.checked] for column in columns)))


def _likely_count(roles: Mapping[str, Column], extras: Sequence[Column]) -> Column | None:
    candidates = list(filter(_could_count, extras))
    named = [column for column in candidates if _COUNT.fullmatch(plain(column.title))]
    if outright := [column for column in named if plain(column.title) in ("count", "counts")]:
        return outright[0]
    if "trial" in roles or not candidates:
        return None
    correct = roles.get("correct")
    if correct and _could_count(correct) and not {*correct.values} <= {1, 2}:
        totals = (c for c in named + candidates if (c.values >= correct.values)[c.checked].all())
        return next(totals, None)

    # Single trials repeat a stimulus and a response, which a table of counts never does.
    rows, titles = np.count_nonzero(candidates[0].checked), {column.title for column in named}
    factors = [c for c in extras if _RECURS * len({*c.cells}) <= rows and c.title not in titles]
    if _frame([*roles.values(), *factors]).duplicated().mean() > _REPEATED_BY_SLIPS:
        return None
    varying = [column for column in candidates if len({*column.values[column.checked]}) > 1]
    stimuli = [column for role, column in roles.items() if role not in ("choice", "correct")]
    if len(stimuli) == len(roles):  # estimates all differ anyway, so the name must tell
        return next((column for column in varying if column.title in titles), None)
    is_tally = (  # in which a stimulus has a row for each response, whatever the count is called
        rows >= _FEWEST_ROWS
        and not _frame(list(roles.values())).duplicated().any()
        and _frame(stimuli).duplicated().mean() > 1 / 3
    )
    return next(iter(named + varying if is_tally else named), None)


def refuse_unmapped(roles: Mapping[str, Column], extras: Sequence[Column]) -> None:
    """A column that seems to count trials would be passed over, and each row taken for one."""
    if column := _likely_count(roles, extras):
        at = int(np.argmax((column.values > 1) & column.checked))
        column.fail(
            at,
            f'is "{column.cells[at]}", and looks like how many trials the row stands for. If so, '
            f"pass --column 'count={quoted(column)}'. If it is one trial, --column count=None",
        )


def is_k_of_n(count: Column, correct: Column, others: Sequence[Column]) -> bool:
    """Whether `correct` says how many of a row's trials were right, or else whether they all were.

    A 1 could be either, unless a condition has one row for its 1s and one for its 0s.
    """
    right = correct.values
    if (np.isfinite(right) & (right > 0) & (right != 1)).any():
        return True
    conditions = _frame([replace(c, checked=np.ones(len(right), bool)) for c in others])
    has_both = conditions.duplicated().any() and not conditions.assign(k=right).duplicated().any()
    if not has_both:
        correct.reject(
            (right == 1) & (count.values > 1),
            "it to be clear whether one of the row's trials was correct, or all. In place of "
            f"correct, pass --column 'n_correct={quoted(correct)}' for one, or "
            f"--column 'n_correct={quoted(correct)}*{quoted(count)}' for all",
        )
    return False


def single_trials(count: Column, correct: Column | None) -> tuple[Array, Column | None]:
    """The row of each trial, and whether it was correct, if `correct` is k of n."""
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
        f"--column 'n_correct=round({quoted(correct)}*{quoted(count)})'",
    )
    correct.reject(
        ~((right >= 0) & (right <= sizes) & (right == right.round())),
        f"a whole number of correct trials, from 0 to the row's {count.title}. For a percentage, "
        f"pass --column 'n_correct=round({quoted(correct)}/100*{quoted(count)})'",
    )
    within_row = np.arange(len(rows)) - (sizes.cumsum() - sizes)[rows]
    flags = np.where(within_row < right[rows], "1", "0").astype(object)
    return rows, replace(correct.take(rows), cells=flags)
