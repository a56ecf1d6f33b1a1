"""Comparing observers across subjects."""

from collections.abc import Callable

import numpy as np
import pandas as pd

Z_95 = 1.96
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


def half_interval(values: pd.Series) -> float:
    """Half the width of the 95% interval of the mean; NaN for a single value."""
    return Z_95 * values.std() / np.sqrt(len(values))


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
            own = wide[observer]
            error = 2 * monte_carlo_se(observer, reference)
            rows.append(
                {
                    "observer": observer,
                    "reference": reference,
                    "criterion": criterion,
                    "mean_difference": own.mean(),
                    "ci_low": own.mean() - half_interval(own),
                    "ci_high": own.mean() + half_interval(own),
                    "subjects_won": int((own < -TIE).sum()),
                    "subjects_best": int(best[observer].sum()),
                    "n_subjects": len(own),
                    "monte_carlo_se": error,
                    "within_monte_carlo_error": bool(abs(own.mean()) < Z_95 * error),
                }
            )
    return pd.DataFrame(rows)
