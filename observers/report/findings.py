"""What fits show, and what should lower trust in them, in plain words."""

from typing import Any

import numpy as np
import pandas as pd

from observers.fitting.profiles import Z_95
from observers.fitting.thresholds import COLUMNS as THRESHOLD_COLUMNS
from observers.model.conditions import key_of_value
from observers.plot.fits import CRITERION_NAMES
from observers.report.misfits import misfits, noiseless
from observers.results.compare import TIE, differences, group_criterion, interval
from observers.results.fit_result import FitResult, listed, stimulus_notes
from observers.results.groups import stimulus_name

_SUBJECTS_NAMED, _STIMULI_NAMED = 4, 6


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
    ties = f", tied with {listed(tied)}" if tied else ""
    lead = f"By {name}, {best} fits best{ties}."
    if len(tied) == len(others):
        return lead
    second = others[len(tied)]
    gap = gaps[second]
    mean, low, high = interval(gap)
    lead += f" It leads the next, {second}, by {mean:,.1f}"
    if len(gap) > 1:
        lead += (
            f" on average (95% interval {low:,.0f} to {high:,.0f}), "
            f"and is ahead of it in {(gap > TIE).sum()} of {len(gap)} subjects"
        )
    if mean < Z_95 * 2 * result.monte_carlo_se(second, best):
        return lead + ". That lead is within the banks' Monte Carlo error."
    return lead + (
        ". The interval includes zero, so the two are not told apart." if low < 0 else "."
    )


def commonest(name: str, probability: float, fits: pd.DataFrame) -> str:
    """The sentence on the highest protected exceedance probability among some fits."""
    criterion = CRITERION_NAMES[group_criterion(fits)].replace("Held", "held")
    size = "over 0.99" if probability > 0.99 else f"{probability:.2f}"
    caveat = ", which does not settle it" if probability < 0.95 else ""
    return (
        f"The likeliest to be the commonest among people is {name}: by {criterion}, its protected "
        f"exceedance probability is {size}{caveat}."
    )


def _gain(result: FitResult) -> str:
    table, trials = result.table, result.trials
    count = table["n_trials"].sum()
    gain = table["log_likelihood"].sum() / count + np.log(trials.options().shape[1] or 360)
    return (
        f"{result.reference} was fitted to {count:,} trials from {len(trials.subjects)} "
        f"subject(s){', pooled' if result.options.pool else ''}. It predicts the "
        f"{'choices' if trials.has_choices else 'estimates'} {abs(gain):.2f} nats a trial "
        f"{'better' if gain >= 0 else 'worse'} than guessing does."
    )


def _one_threshold(row: Any) -> str:
    if row.beyond:
        return f"{row.beyond} the coherences shown"
    if np.isnan(row.ci_low):
        return f"{row.threshold:.1%}"
    low = f"{row.ci_low:.1%}" if row.ci_low > 0 else "below the range"
    high = f"{row.ci_high:.1%}" if np.isfinite(row.ci_high) else "above the range"
    return f"{row.threshold:.1%} (95% interval {low} to {high})"


def _threshold(rows: pd.DataFrame, pool: bool) -> str:
    """One stimulus's thresholds in words: each subject's, or the median.

    Thresholds beyond the tested range count towards the median.
    """
    ordered = rows["threshold"].fillna(rows["beyond"].map({"below": 0, "above": np.inf}))
    if len(rows) == 1 or (pool and ordered.round(3).nunique() == 1):
        return _one_threshold(next(rows.itertuples()))
    if len(rows) <= _SUBJECTS_NAMED:
        return ", ".join(
            f"{_one_threshold(row)} for subject {row.subject}" for row in rows.itertuples()
        )
    lower, upper = ordered.quantile(0.5, "lower"), ordered.quantile(0.5, "higher")
    if np.isinf(upper) or lower == 0:
        median = f"{'above' if np.isinf(upper) else 'below'} the coherences shown"
    else:
        median = f"{(lower + upper) / 2:.1%}"
    beyond = [f"{count} {side}" for side, count in rows["beyond"].value_counts().items() if side]
    counted = f", counting {' and '.join(beyond)} the range" if beyond else ""
    return f"{median} at the median of {len(rows)} subjects{counted}"


def _thresholds(result: FitResult, observer: str) -> list[str]:
    table = result.thresholds[result.thresholds["observer"] == observer]
    table = table[table["threshold"].notna() | (table["beyond"] != "")]  # one coherence has none
    if table.empty:
        return []
    labels = table.drop(columns=THRESHOLD_COLUMNS).dropna(axis=1, how="all")
    names = [stimulus_name(row) for row in labels.to_dict("index").values()] or [""] * len(table)
    parts = [
        _threshold(rows, result.options.pool) + (f" with {name}" if name else "")
        for name, rows in table.groupby(np.array(names), sort=False)
    ]
    rest = "; thresholds.csv has the rest" if parts[_STIMULI_NAMED:] else ""
    return [
        f"Under {observer}, the coherence threshold (81.6% correct, lapses included) is "
        f"{'; '.join(parts[:_STIMULI_NAMED])}{rest}."
    ]


def findings(result: FitResult) -> list[str]:
    table, best = result.table, ranking(result)[0]
    if len(result.observers) == 1:
        sentences = [_gain(result)]
    else:
        sentences = [_lead(result, c) for c in ("aic", "held_out_deviance") if c in table]
        if table["subject"].nunique() > 1:
            chances = result.comparison().groupby("observer", sort=False)["protected_exceedance"]
            sentences.append(commonest(chances.max().idxmax(), float(chances.max().max()), table))
    return (
        sentences + _thresholds(result, best) + noiseless(result.parameters) + misfits(result, best)
    )


def trust(fits: pd.DataFrame, parameters: pd.DataFrame) -> list[str]:
    """Reasons to doubt the fits, from tables like `FitResult.table` and its `parameters`."""

    def named(chosen: pd.Series) -> str:
        pairs = fits.loc[chosen, ["observer", "subject"]].drop_duplicates().to_numpy()
        return listed(f"{observer} for subject {subject}" for observer, subject in pairs)

    sentences = []
    if (failed := ~fits["converged"]).any():
        sentences.append(f"{failed.sum()} of {len(fits)} fits did not converge: {named(failed)}.")
    if (lonely := (fits["starts_agreed"] == 1) & (fits["starts"] > 1)).any():
        sentences.append(
            f"Only one start reached the best optimum of {named(lonely)}. Try more starts."
        )
    if len(bound := parameters[parameters["at_bound"]]):
        counts = (f"{name} ({count})" for name, count in bound["parameter"].value_counts().items())
        sentences.append(
            f"Some parameters ended at a bound, and have no standard error: {listed(counts)}."
        )
    unknown = parameters[np.isinf(parameters["se"]) | (parameters["inseparable_from"] != "")]
    keys = [key_of_value(*pair) for pair in unknown[["parameter", "condition"]].to_numpy()]
    groups = [
        {key, *filter(None, others.split(", "))}
        for key, others in zip(keys, unknown["inseparable_from"], strict=True)
    ]
    if together := list(
        dict.fromkeys(
            " and ".join(sorted({key.partition("[")[0] for key in group}))
            for group in groups
            if len(group) > 1
        )
    ):
        sentences.append(
            f"These cannot be separated, since one can make up for another: "
            f"{'; '.join(together[:4])}. parameters.csv gives the range that each could take."
        )
    if alone := [key for group in groups if len(group) == 1 for key in group]:
        sentences.append(
            f"The data leave these unbounded, so their values mean little: "
            f"{listed(dict.fromkeys(alone))}."
        )
    if (error := 2 * fits["monte_carlo_se"].max()) > 0:
        sentences.append(
            f"Finite banks leave a Monte Carlo standard error of up to {error:.0f} in a "
            "subject's AIC. More samples lower it."
        )
    return sentences


def cautions(result: FitResult) -> list[str]:
    sentences = result.trials.warnings() + stimulus_notes(result.table)
    sentences += trust(result.table, result.parameters)
    if len(known := result.precision):
        first = known.iloc[0]
        sentences.append(
            "The overall precision of evidence and motor noise together can still be known: "
            f"κ = {first['kappa_overall']:.3g} ± {first['se']:.2g} for {first['observer']}, "
            f"subject {first['subject']}, condition {first['condition']}. "
            "precision.csv has them all."
        )
    table = result.comparison().query("criterion == 'aic' and within_monte_carlo_error")
    if len(table):
        sentences.append(
            f"Within Monte Carlo error of {result.reference}: {listed(table['observer'])}."
        )
    return sentences
