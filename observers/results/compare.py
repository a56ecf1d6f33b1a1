"""Comparing observers across subjects."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from observers.fitting.profiles import Z_95
from observers.results.exceedance import protected_exceedance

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


def _half_width(values: pd.Series | pd.DataFrame) -> Any:
    return stdtrit(values.count() - 1, 0.975) * values.sem()


def interval(values: pd.Series) -> tuple[float, float, float]:
    """The mean and the ends of its 95% interval by Student's t, which are NaN for one value."""
    half = _half_width(values)
    return values.mean(), values.mean() - half, values.mean() + half


def differences(table: pd.DataFrame, reference: str, criterion: str) -> pd.DataFrame:
    """(subject, observer): the criterion less the reference's. Lower is better."""
    wide = table.pivot(index="subject", columns="observer", values=criterion)
    wide = wide.loc[table["subject"].unique(), table["observer"].unique()]
    return wide.sub(wide[reference], axis=0)


def group_criterion(table: pd.DataFrame) -> str:
    """What stands for −2 × the log evidence: held-out deviance if there is any, else BIC."""
    return "held_out_deviance" if "held_out_deviance" in table else "bic"


def compare(
    table: pd.DataFrame,
    reference: str,
    monte_carlo_se: Callable[[str, str], float],
    criteria: Sequence[str] = CRITERIA,
) -> pd.DataFrame:
    """A row for each criterion and observer, best first."""
    scores = differences(table, reference, group_criterion(table))
    commonest = protected_exceedance(-scores.dropna().to_numpy(float) / 2)
    error, parts = 2 * np.array([monte_carlo_se(each, reference) for each in scores]), []
    for criterion in (name for name in criteria if name in table):
        wide = differences(table, reference, criterion)
        mean, half = wide.mean(), _half_width(wide)
        columns = {
            "observer": wide.columns,
            "reference": reference,
            "criterion": criterion,
            "mean_difference": mean,
            "ci_low": mean - half,
            "ci_high": mean + half,
            "subjects_won": (wide < -TIE).sum(),
            "subjects_best": wide.le(wide.min(axis=1) + TIE, axis=0).sum(),
            "n_subjects": len(wide),
            "monte_carlo_se": error,
            "within_monte_carlo_error": mean.abs() < Z_95 * error,
            "protected_exceedance": commonest,
        }
        parts.append(pd.DataFrame(columns).sort_values("mean_difference", kind="stable"))
    return pd.concat(parts, ignore_index=True)


def difference_error(first: tuple[str, np.ndarray], second: tuple[str, np.ndarray]) -> float:
    """The Monte Carlo error of the difference between two log likelihoods.

    Each side is its kind of bank, and the part that each group of samples has in its error.
    Banks of one kind share their random numbers, so their errors partly cancel.
    """
    (first_kind, first_parts), (second_kind, second_parts) = first, second
    if first_kind == second_kind:
        return float(np.linalg.norm(first_parts - second_parts))
    return float(np.hypot(np.linalg.norm(first_parts), np.linalg.norm(second_parts)))
