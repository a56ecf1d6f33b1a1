"""What fits show, and what should lower trust in them, in plain words."""

import numpy as np
import pandas as pd

from observers.fitting.profiles import Z_95
from observers.fitting.record import key_of_value
from observers.plot.fits import CRITERION_NAMES
from observers.report.misfits import misfits, noiseless
from observers.results.compare import TIE, differences, group_criterion, interval
from observers.results.fit_result import FitResult, listed, stimulus_notes
from observers.results.groups import stimulus_name

_SUBJECTS_NAMED = 4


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
    return (
        f"The likeliest to be the commonest among people is {name}: by {criterion}, its protected "
        f"exceedance probability is {size}" + ", which does not settle it" * (probability < 0.95)
    ) + "."


def _gain(result: FitResult) -> str:
    table, trials = result.table, result.trials
    count = table["n_trials"].sum()
    gain = table["log_likelihood"].sum() / count + np.log(trials.options().shape[1] or 360)
    return (
        f"{result.reference} was fitted to {count:,} trials from {len(trials.subjects)} "
        f"subject(s){', pooled' * result.options.pool}. It predicts the "
        f"{'choices' if trials.has_choices else 'estimates'} {abs(gain):.2f} nats a trial "
        f"{'better' if gain >= 0 else 'worse'} than guessing does."
    )


def _threshold(own: pd.DataFrame, pool: bool) -> str:
    """For one stimulus: each subject's, or their mean."""
    values, known = own["threshold"], own["threshold"].dropna()
    if known.empty:
        return "outside the coherences shown"
    if len(own) == 1 or (pool and np.ptp(known) < 5e-4):
        return f"{known.mean():.1%}"
    if len(own) <= _SUBJECTS_NAMED:
        texts = values.map("{:.1%}".format).where(values.notna(), "out of range")
        return ", ".join(texts + " for subject " + own["subject"])
    return f"{known.mean():.1%} on average ({known.min():.1%} to {known.max():.1%})" + (
        f", leaving out {len(own) - len(known)} out of range" * (len(known) < len(own))
    )


def _thresholds(result: FitResult, observer: str) -> list[str]:
    table = result.thresholds[result.thresholds["observer"] == observer]
    if table.empty:
        return []
    labels = table.drop(columns=["subject", "observer", "threshold"]).dropna(axis=1, how="all")
    names = [stimulus_name(row) for row in labels.to_dict("index").values()] or [""] * len(table)
    parts = [
        _threshold(own, result.options.pool) + f" with {name}" * bool(name)
        for name, own in table.groupby(np.array(names), sort=False)
    ]
    return [
        f"Under {observer}, the coherence threshold (81.6% correct before lapses) is "
        f"{'; '.join(parts[:6])}{'; thresholds.csv has the rest' * (len(parts) > 6)}."
    ]


def findings(result: FitResult) -> list[str]:
    table, best = result.table, ranking(result)[0]
    if len(result.observers) == 1:
        found = [_gain(result)]
    else:
        found = [_lead(result, c) for c in ("aic", "held_out_deviance") if c in table]
        if table["subject"].nunique() > 1:
            chances = result.comparison().groupby("observer", sort=False)["protected_exceedance"]
            found.append(commonest(chances.max().idxmax(), float(chances.max().max()), table))
    return found + _thresholds(result, best) + noiseless(result.parameters) + misfits(result, best)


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
        found.append(
            f"These cannot be separated, since one can make up for another: "
            f"{'; '.join(together[:4])}. parameters.csv gives the range that each could take."
        )
    if alone := [key for group in groups if len(group) == 1 for key in group]:
        found.append(
            f"The data leave these unbounded, so their values mean little: "
            f"{listed(dict.fromkeys(alone))}."
        )
    if (error := 2 * fits["monte_carlo_se"].max()) > 0:
        found.append(
            f"Finite banks leave a Monte Carlo standard error of up to {error:.0f} in a "
            "subject's AIC. More samples lower it."
        )
    return found


def cautions(result: FitResult) -> list[str]:
    found = result.trials.warnings() + stimulus_notes(result.table)
    found += trust(result.table, result.parameters)
    if len(known := result.precision):
        first = known.iloc[0]
        found.append(
            "The overall precision of evidence and motor noise together can still be known: "
            f"κ = {first['kappa_overall']:.3g} ± {first['se']:.2g} for {first['observer']}, "
            f"subject {first['subject']}, condition {first['condition']}. "
            "precision.csv has them all."
        )
    table = result.comparison().query("criterion == 'aic' and within_monte_carlo_error")
    if len(table):
        found.append(
            f"Within Monte Carlo error of {result.reference}: {listed(table['observer'])}."
        )
    return found
