"""Does a fitted observer predict the data? Statistics, with the intervals that it allows them."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import gammainccinv

from motionsim.circular import BINS, Array, difference
from observers.model.conditions import levels_of
from observers.model.given import POOLED
from observers.results.groups import Groups, by_condition
from observers.results.scores import Score
from observers.trials import Trials
from observers.trials.order import sequence_of

COLUMNS = [
    *("subject", "observer", "statistic", "condition"),
    *("observed", "predicted", "low", "high", "misfit"),
]
FALSE_ALARMS = 0.1
"""A bound on the chance that a true observer fails any check of any subject."""
_TAIL = 4  # with rare errors, sums of squares have a heavier tail than a gamma variable
_SECTORS = 12  # three to a cycle of the fastest wave in +bias
_PULL_REACH = 90  # bins
_FEWEST_BLOCKS, _MOST_BLOCKS, _STRETCH = 4, 100, 100


class _Mean(NamedTuple):
    """A statistic that is the mean of a score, times `factor`, in each group of trials."""

    statistic: str
    score: str
    groups: Groups
    limits: tuple[float, float] = (0, 1)
    factor: Array | float = 1.0


def _where(chosen: Array, name: str) -> Groups:
    return Groups(chosen.astype(int) - 1, [name])


def _means(trials: Trials, conditions: Groups) -> Iterator[_Mean]:
    """The averages to check, leaving out any that make no sense for these trials."""
    everywhere, options = np.ones(len(trials), bool), trials.options().shape[1]
    yield _Mean("precision", "precision", conditions, (0 if options else -1, 1))
    if trials.period == 360 and options != 2 and not trials.only_correctness:
        yield _Mean("opposite", "opposite", _where(everywhere, "all"))
    unit = 1.0 if options else trials.period / (2 * np.pi)  # small errors come out in degrees
    if trials.only_correctness or (options and trials.table["direction"].nunique() == 1):
        return  # the file says only which choices were right
    if not trials.has_directions:
        yield _Mean("bias", "lean", _where(everywhere, "all"), (-unit, unit), unit)
        return
    for number in range(1, 2 if options == 2 else options + 1):
        yield _Mean("bias", f"option {number}", _where(everywhere, f"option {number}"))
    if not options:
        width = trials.period // _SECTORS
        names = [f"directions {low}–{low + width - 1}°" for low in range(0, trials.period, width)]
        sectors = Groups(trials.bins("direction") * _SECTORS // BINS, names)
        yield _Mean("bias", "lean", sectors, (-unit, unit), unit)
    for which in ("direction", "estimate"):
        apart = np.nan_to_num(to_previous(trials, which))
        near = _where((apart != 0) & (np.abs(apart) <= _PULL_REACH), f"previous {which}")
        yield _Mean("pull", "lean", near, (-unit, unit), unit * np.sign(apart))
    yield _Mean("repeats", "repeat", _where(~np.isnan(trials.previous("estimate")), "all"))


def to_previous(trials: Trials, which: str) -> Array:
    """Bins from each direction to the previous `direction` or `estimate`; NaN if there is none."""
    previous = trials.previous("direction" if which == "direction" else "estimate")
    apart = (previous - trials.table["direction"].to_numpy()) * (BINS / trials.period)
    return difference(apart.round(6), 0)


def _stretches(trials: Trials, rows: Array) -> Array:
    """Number one subject's rows, in the order shown, by block, or else by runs of trials."""
    block = pd.factorize(trials.table["block"].to_numpy()[rows])[0]
    if block.max() + 1 < _FEWEST_BLOCKS:
        block = np.arange(len(rows)) // _STRETCH
    return block // (block.max() // _MOST_BLOCKS + 1)


def _scatter(score: Score, block: Array, condition: Array) -> Array:
    """The sum of the blocks' squared residuals, with its mean and variance.

    Each condition's own residual is taken out first, since conditions often go by block.
    """
    shape = block.max() + 1, condition.max() + 1
    cell = np.ravel_multi_index((block, condition), shape)
    residual, variance = (
        np.bincount(cell, per_trial, np.prod(shape)).reshape(shape)
        for per_trial in (score.observed - score.mean, score.variance)
    )
    share = variance / (variance.sum(axis=0) + 1e-300)
    left = residual.sum(axis=1) - share @ residual.sum(axis=0)
    covariance = np.diag(variance.sum(axis=1)) - share @ variance.T
    weight = (1 - 2 * share + (share**2).sum(axis=0))[block, condition]
    spread = 2 * (covariance**2).sum() + weight**2 @ score.fourth
    return np.array([left @ left, np.trace(covariance), spread])


def _reach(variance: Array, step: Array, chance: Array) -> Array:
    """A sum exceeds its mean by this with at most this chance, if no term can by over `step`.

    This is Bernstein's inequality. Unlike a normal interval, it holds for rare events too.
    """
    surprise = -np.log(chance)
    return step * surprise / 3 + np.sqrt((step * surprise / 3) ** 2 + 2 * variance * surprise)


class Checker:
    """Checks any observer against these trials: subject by subject, or all together if `pool`."""

    def __init__(self, trials: Trials, pool: bool = False) -> None:
        names, subject = levels_of(trials.table, ["subject"])
        self.subjects = np.array([POOLED] if pool else [name for (name,) in names], object)
        self.subject = np.zeros_like(subject) if pool else subject
        self.conditions = by_condition(trials)
        self.means = list(_means(trials, self.conditions))
        order = sequence_of(trials.table)[0]
        people = (order[own] for own in pd.Series(order).groupby(subject[order]).indices.values())
        self.blocks = [(rows, _stretches(trials, rows)) for rows in people]

    def __call__(self, observer: str, scores: Mapping[str, Score]) -> pd.DataFrame:
        parts = [self._mean(mean, scores[mean.score]) for mean in self.means]
        parts.append(self._drift(scores["precision"]))
        table = pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)
        # Each statistic has an equal part of the false alarms, shared among its rows.
        rows = table.groupby("statistic")["statistic"].transform("size").to_numpy()
        chance = FALSE_ALARMS / (rows * table["statistic"].nunique())
        count, mean, variance = (table[c].to_numpy() for c in ("count", "predicted", "variance"))
        low = mean - _reach(variance, table["fall"].to_numpy(), chance / 2) / count
        high = mean + _reach(variance, table["rise"].to_numpy(), chance / 2) / count
        # A sum of squares is near a gamma variable, and only an excess of it is drift.
        drift = (table["statistic"] == "drift").to_numpy()
        high[drift] = variance[drift] * gammainccinv(1 / variance[drift], chance[drift] / _TAIL)
        table["low"] = np.maximum(np.where(drift, 0, low), table["least"])
        table["high"] = np.minimum(high, table["most"])
        beyond = np.maximum(table["low"] - table["observed"], table["observed"] - table["high"])
        table = table.assign(observer=observer, misfit=beyond > 1e-9)
        table = table.sort_values("subject", kind="stable")
        return table.assign(subject=self.subjects[table["subject"]])[COLUMNS]

    def _mean(self, mean: _Mean, score: Score) -> pd.DataFrame:
        (group, names), (least, most) = mean.groups, mean.limits
        size, score = len(self.subjects) * len(names), score.times(mean.factor)
        cell = np.where(group < 0, size, self.subject * len(names) + group)
        count, observed, predicted, variance = (
            np.bincount(cell, each, size + 1)[:size] for each in (None, *score[:3])
        )
        fall, rise = np.zeros((2, size + 1))
        np.maximum.at(fall, cell, score.mean - least)
        np.maximum.at(rise, cell, most - score.mean)
        # What could not have come out otherwise, such as a lean between left and right, is no test.
        kept = np.flatnonzero((variance > 1e-12) | (np.abs(observed - predicted) > 1e-6))
        return pd.DataFrame(
            {
                "subject": kept // len(names),
                "statistic": mean.statistic,
                "condition": np.array(names, object)[kept % len(names)],
                "observed": observed[kept] / count[kept],
                "predicted": predicted[kept] / count[kept],
                "count": count[kept],
                "variance": variance[kept],
                "fall": fall[kept],
                "rise": rise[kept],
                "least": float(least),
                "most": float(most),
            }
        )

    def _drift(self, score: Score) -> pd.DataFrame:
        sums = np.zeros((len(self.subjects), 3))
        for rows, block in self.blocks:
            subject_score = Score(*(each[rows] for each in score))
            sums[self.subject[rows[0]]] += _scatter(
                subject_score, block, self.conditions.of_trial[rows]
            )
        kept = np.flatnonzero(sums[:, 1] > 1)  # less than one trial's worth of scatter is no test
        observed, expected, variance = sums[kept].T
        return pd.DataFrame(
            {"subject": kept, "statistic": "drift", "condition": "all", "predicted": 1.0}
            | {"observed": observed / expected, "variance": variance / expected**2, "count": 1}
            | {"fall": 0.0, "rise": 0.0, "least": 0.0, "most": np.inf}
        )
