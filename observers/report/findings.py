"""What fits show, and what should lower trust in them, in plain words."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from observers.plot.fits import CRITERION_NAMES
from observers.results.compare import TIE, Z_95, differences, half_interval
from observers.results.fit_result import FitResult


def listed(names: Iterable[str], most: int = 6) -> str:
    names = list(names)
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)


def ranking(result: FitResult, criterion: str = "aic") -> list[str]:
    return (
        result.table.groupby("observer", sort=False)[criterion]
        .mean()
        .sort_values(kind="stable")
        .index.tolist()
    )


def _lead(result: FitResult, criterion: str) -> str:
    name = CRITERION_NAMES[criterion].replace("Held", "held")
    best, *others = ranking(result, criterion)
    gaps = differences(result.table, best, criterion)
    tied = [other for other in others if gaps[other].mean() < TIE]
    lead = f"By {name}, {best} fits best" + f", tied with {listed(tied)}" * bool(tied) + "."
    if len(tied) == len(others):
        return lead
    second = others[len(tied)]
    gap = gaps[second]
    mean, half = gap.mean(), half_interval(gap)
    lead += f" It leads the next, {second}, by {mean:,.1f}"
    if len(gap) > 1:
        lead += (
            f" on average (95% interval {mean - half:,.0f} to {mean + half:,.0f}), "
            f"and is ahead of it in {(gap > TIE).sum()} of {len(gap)} subjects"
        )
    if mean < Z_95 * 2 * result.monte_carlo_se(second, best):
        return lead + ". That lead is within the banks' Monte Carlo error."
    return lead + (
        ". The interval includes zero, so the two are not told apart." if mean < half else "."
    )


def findings(result: FitResult) -> list[str]:
    table = result.table
    if len(result.observers) > 1:
        return [_lead(result, c) for c in ("aic", "held_out_deviance") if c in table]
    gain = table["log_likelihood"].sum() / table["n_trials"].sum() + np.log(360)
    return [
        f"{result.reference} was fitted to {table['n_trials'].sum():,} trials from {len(table)} "
        f"subject(s). It predicts the estimates {gain:.2f} nats a trial better than guessing does."
    ]


def trust(fits: pd.DataFrame, parameters: pd.DataFrame) -> list[str]:
    """From tables like `FitResult.table` and `FitResult.parameters`."""

    def named(chosen: pd.Series) -> str:
        pairs = fits.loc[chosen, ["observer", "subject"]].drop_duplicates().to_numpy()
        return listed(f"{observer} for subject {subject}" for observer, subject in pairs)

    found = []
    if (failed := ~fits["converged"]).any():
        found.append(f"{failed.sum()} of {len(fits)} fits did not converge: {named(failed)}.")
    if (lonely := (fits["starts_agreed"] == 1) & (fits["starts"] > 1)).any():
        found.append(
            f"Only one start reached the best optimum of {named(lonely)}. Try more starts."
        )
    if len(bound := parameters[parameters["at_bound"]]):
        counts = (f"{name} ({count})" for name, count in bound["parameter"].value_counts().items())
        found.append(
            f"Some parameters ended at a bound, and have no standard error: {listed(counts)}."
        )
    if (error := 2 * fits["monte_carlo_se"].max()) > 0:
        found.append(
            f"Finite banks leave a Monte Carlo standard error of up to {error:.0f} in a "
            "subject's AIC. More samples lower it."
        )
    return found


def cautions(result: FitResult) -> list[str]:
    found = result.trials.warnings() + trust(result.table, result.parameters)
    table = result.comparison().query("criterion == 'aic' and within_monte_carlo_error")
    if len(table):
        found.append(
            f"Within Monte Carlo error of {result.reference}: {listed(table['observer'])}."
        )
    return found
