"""Things in a table that would spoil a fit without a word."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from motionsim import InputError
from motionsim.circular import Array
from motionsim.tables import Column
from motionsim.tables.cells import near_twin
from motionsim.tables.expressions import quoted
from observers.trials.cells import recipe

_CODES = (-1, -2, -9, -99)
_MOST_NUMBERED = 16  # directions that a lab would number in place of giving their angles
_FEWEST_UNUSED = 3  # rows; fewer may be trials that happen to be all zeros


def _spike(written: Array, agreement: Array, exempt: Array) -> float | None:
    """A whole number that is far commoner than its neighbours, or the only negative one."""
    values, inverse, counts = np.unique(written, return_inverse=True, return_counts=True)
    follows = np.bincount(inverse, agreement) / counts > 0.5
    if len(written) >= 10 and values[0] in _CODES and (values[1:] >= 0).all() and not follows[0]:
        return values[0]
    suspects = (counts >= max(5, len(written) / 200)) & (values % 1 == 0)
    suspects &= (np.bincount(inverse, exempt) < counts / 2) & (~follows | np.isin(values, _CODES))
    for at in np.flatnonzero(suspects):
        around = np.take(counts, at + np.array([-2, -1, 1, 2]), mode="wrap")
        close = counts[np.abs(values - values[at]) <= 3].sum() - counts[at]
        usual = max(np.sort(around)[-2], close / 6)
        if counts[at] > 3 * usual + 4 * np.sqrt(usual) + 2:
            return values[at]
    return None


def refuse_codes(column: Column, parsed: Mapping[str, Array], period: int) -> None:
    """A code for "no response" that lies among the angles would be fitted as lapses."""
    usable = ~np.isnan(parsed["estimate"]) & column.checked
    estimate, written = parsed["estimate"], column.values
    usable &= np.isfinite(written)
    agreement = np.cos((estimate - parsed["direction"]) * 2 * np.pi / period)
    exempt = (agreement > 1 - 1e-9) | (estimate == parsed.get("prior_mean", np.nan))
    subjects = pd.Series(parsed.get("subject", np.zeros(len(usable)))).where(usable)
    for rows in (np.flatnonzero(usable), *subjects.groupby(subjects).indices.values()):
        if (
            len({*written[rows]}) > 1
            and (code := _spike(written[rows], agreement[rows], exempt[rows])) is not None
        ):
            hits = rows[written[rows] == code]
            column.fail(
                hits[0],
                f'is "{column.cells[hits[0]]}" on {len(hits):,} of {len(rows):,} trials, unlike '
                f"the values around it. If that means no response, pass --missing={code:g}; "
                "if it is an angle, --missing=none",
            )


def refuse_numbered_directions(column: Column) -> None:
    """Directions that count up from 0 or 1, and recur, are codes and not degrees."""
    shown = column.values[column.checked]
    levels = np.unique(shown)
    if 1 < len(levels) <= min(_MOST_NUMBERED, len(shown) / 2) and levels[0] in (0, 1):
        spread = recipe(column, f"({{}}-{levels[0]:g})*360/{len(levels)}")
        column.reject(
            np.full(len(column.cells), (np.diff(levels) == 1).all()),
            f"degrees, but these look like codes. If they go round from 0°, pass {spread}, and "
            "the like for responses that are coded too. If they are angles, --units degrees",
        )


def refuse_unused_rows(trials: Mapping[str, Column]) -> None:
    """MATLAB's arrays are made of zeros, which stay at the end if a run stops early."""
    varying = [
        column
        for role, column in trials.items()
        if role not in ("subject", "session", "block", "trial") and len({*column.cells}) > 1
    ]
    if len(varying) < 2:
        return
    zeros = np.all([column.values == 0 for column in varying], axis=0)
    if zeros.sum() >= _FEWEST_UNUSED and zeros[zeros.argmax() :].all():
        test = " or ".join(f"{column.role}!=0" for column in varying)
        varying[0].reject(
            zeros,
            f"a trial, but the last {zeros.sum():,} rows are all zeros, as no other is. If they "
            f"were never run, pass --where '{test}'. If they were, --missing none",
        )


def refuse_odd_errors(column: Column) -> None:
    """Errors without their sign, or flags of 0 and 1, are not differences of angles."""
    given = column.values[~column.blank & column.checked]
    if len(given) >= 20 and given.min() >= 0 and 0 < given.max() <= 180:
        column.reject(
            column.values > 0,
            "the estimate less the direction, but no error is negative. If 1 marks a wrong "
            f"choice, pass --column 'correct={quoted(column)}==0'",
        )


def refuse_near_twins(table: pd.DataFrame) -> None:
    """Labels that differ only in case or spacing would split one subject or condition in two."""
    for role in ("subject", "prior", "coherence"):
        if twin := near_twin(name for name in table[role].unique() if isinstance(name, str)):
            spelling, problem = twin
            first = table[table[role] == spelling].iloc[0]
            raise InputError(f"{first['origin']} {first['place']}: {role} {problem}.")


def check_estimates(table: pd.DataFrame, period: int | None) -> None:
    """Refuse what may be choices or orientations."""
    distinct = table["estimate"].unique()
    if len(table) < 30 or len(distinct) < 2 or table["estimate"].equals(table["direction"]):
        return
    coded = len(distinct) <= 12 and np.ptp(distinct) < 12 and np.ptp(table["direction"]) >= 90
    if len(distinct) == 2 or coded:
        raise InputError(
            f"The estimates take only {len(distinct)} values, as choices do. Name the column with "
            "--column choice=NAME, and say what any codes mean with --choice LABEL=DEGREES."
        )
    turn = 2 * np.pi / (period or 360)
    direction, estimate = (table[role].to_numpy() * turn for role in ("direction", "estimate"))
    following = np.cos(estimate - direction).mean()
    if period is None:
        axes = np.unique(direction % np.pi)
        every_axis = np.diff(axes, append=axes[0] + np.pi).max() < np.pi / 4 + 1e-9
        in_one_half = any(
            all((np.cos(each - middle) > -1e-9).mean() > 0.95 for each in (direction, estimate))
            for middle in np.arange(4) * np.pi / 2
        )
        either_way = len(table) >= 100 and abs(following) < 0.2
        either_way = either_way and np.cos(2 * (estimate - direction)).mean() > 0.4
        if every_axis and (in_one_half or either_way):
            sign = "fill one half circle" if in_one_half else "are as often opposite as not"
            raise InputError(
                f"The directions and estimates {sign}, as orientations do. Pass --period 180 if "
                "they are orientations, or --period 360 if they are directions."
            )


def shared_ids(table: pd.DataFrame) -> dict[str, list[str]]:
    """A note on ids that are in several experiments, and may be different people, with the ids."""
    if "experiment" not in table:
        return {}
    counts = table.groupby("subject")["experiment"].nunique()
    note = (
        "An id that is in more than one experiment is taken to be one person. "
        "If it was used again, fit each experiment alone with --where experiment=NAME."
    )
    return {note: counts.index[counts > 1].tolist()}
