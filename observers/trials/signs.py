"""What a coherence's sign says about the direction, and a coherence of zero that has none."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from motionsim.circular import Array
from motionsim.tables import Column
from motionsim.tables.expressions import quoted
from observers.trials.cells import recipe
from observers.trials.choices import on_circle

_BY_CHANCE = 10
"""On fewer trials, signs that are independent of the directions may still seem to follow them."""


def repeats_the_direction(column: Column, coherence: Array, direction: Array, period: int) -> bool:
    """Whether the sign only says again what the direction does, rather than reversing it."""
    moves = (np.abs(coherence) > 0) & ~np.isnan(direction)
    negative = pd.Series(coherence[moves] < 0)
    shares = negative.groupby(on_circle(direction[moves], period)).mean()
    usual = shares > 0.5
    if usual.nunique() < 2:
        return False
    contrary = np.zeros(len(moves), bool)
    contrary[moves] = negative.to_numpy() != usual[on_circle(direction[moves], period)].to_numpy()
    directions_recur = len(negative) >= max(_BY_CHANCE, 4 * len(shares))
    if directions_recur and contrary.sum() <= len(negative) / 10:
        column.reject(
            contrary,
            "the sign that this direction has on most trials. If the direction is the whole "
            f"truth, pass {recipe(column, 'abs({})')}",
        )
        return True
    in_two_arcs = (usual.to_numpy() != np.roll(usual, 1)).sum() == 2
    one_axis = len({*on_circle(shares.index.to_numpy(), period // 2)}) == 1
    return bool(not contrary.any() and in_two_arcs and (one_axis or len(negative) >= _BY_CHANCE))


def refuse_code(column: Column, coherence: Array, direction: Column) -> None:
    """One negative level, unlike any of several positive ones, may mark catch trials."""
    levels = np.unique(coherence[column.checked])
    negative, positive = levels[levels < 0], levels[levels > 0]
    if len(negative) == 1 and len(positive) > 1 and -negative[0] not in positive:
        column.reject(
            coherence < 0,
            "a coherence, but this is the only negative one. If it is a code, pass "
            f"--where '{quoted(column)}>=0'. If it reverses the motion, {recipe(column, 'abs({})')}"
            f" --column 'direction={quoted(direction)}+180*({quoted(column)}<0)'",
        )


def refuse_other_axis(column: Column, chosen: Array, direction: Array, period: int) -> None:
    """With no direction column, a sign means right or left, which choices such as up are not."""
    answered = ~np.isnan(chosen) & column.checked
    if not (on_circle(chosen - direction, period // 2) == 0)[answered].any():
        column.reject(
            answered,
            "a choice on the axis of motion, which without a direction column runs through 0°. "
            "Say where a positive coherence moves, as with --column direction=90.0",
        )


def with_stand_ins(values: Mapping[str, Array], undirected: Array) -> Array:
    """The directions, with the subject's lowest wherever a coherence of zero has none."""
    subject = values.get("subject", np.zeros(len(undirected)))
    lowest = pd.Series(values["direction"]).groupby(subject).transform("min").fillna(0)
    return np.where(undirected, lowest, values["direction"])
