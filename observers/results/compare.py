"""Comparing observers across subjects."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from observers.fitting.profiles import Z_95

TIE = 0.2  # differences in a criterion that are within the optimiser's tolerance
CRITERIA = ("aic", "bic", "held_out_deviance")
HEADLINE_COLUMNS = [
    "observer",
    "criterion",
    "mean_difference",
    "ci_low",
    "ci_high",
    "subjects_won",
    "monte_carlo_se",
]


def interval(values: pd.Series) -> tuple[float, float, float]:
    """The mean and the ends of its 95% interval by Student's t, which are NaN for one value."""
    values = values.dropna()
    half = stdtrit(len(values) - 1, 0.975) * values.sem()
    return values.mean(), values.mean() - half, values.mean() + half


def differences(table: pd.DataFrame, reference: str, criterion: str) -> pd.DataFrame:
    """(subject, observer): the criterion less the reference's. Lower is better."""
    wide = table.pivot(index="subject", columns="observer", values=criterion)
    wide = wide.loc[table["subject"].unique(), table["observer"].unique()]
    return wide.sub(wide[reference], axis=0)


def compare(
    table: pd.DataFrame, reference: str, monte_carlo_se: Callable[[str, str], float]
) -> pd.DataFrame:
    """A row for each criterion and observer, best first."""
    rows = []
    for criterion in (name for name in CRITERIA if name in table):
        wide = differences(table, reference, criterion)
        best = wide.le(wide.min(axis=1) + TIE, axis=0)
        for observer in wide.mean().sort_values(kind="stable").index:
            own, error = wide[observer], 2 * monte_carlo_se(observer, reference)
            rows.append(
                {"observer": observer, "reference": reference, "criterion": criterion}
                | dict(zip(("mean_difference", "ci_low", "ci_high"), interval(own), strict=True))
                | {
                    "subjects_won": int((own < -TIE).sum()),
                    "subjects_best": int(best[observer].sum()),
                    "n_subjects": len(own),
                    "monte_carlo_se": error,
                    "within_monte_carlo_error": bool(abs(own.mean()) < Z_95 * error),
                }
            )
    return pd.DataFrame(rows)


def difference_error(first: tuple[str, np.ndarray], second: tuple[str, np.ndarray]) -> float:
    """From each side's kind of bank and its groups' parts in the error.

    Banks of one kind share their random numbers, so their errors partly cancel.
    """
    if first[0] == second[0]:
        return float(np.linalg.norm(first[1] - second[1]))
    return float(np.hypot(np.linalg.norm(first[1]), np.linalg.norm(second[1])))
