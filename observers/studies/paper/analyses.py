"""The paper's analyses other than the comparison of observers."""

import numpy as np
import pandas as pd
from scipy import stats

from motionsim.circular import difference, spread, von_mises
from observers.results.compare import interval
from observers.results.fit_result import FitResult
from observers.studies.paper import published
from observers.trials import Trials

_END_TRIALS = 100


def _wilcoxon(differences: pd.Series) -> tuple[float, float]:
    nonzero = differences.dropna().loc[lambda values: values != 0]
    return tuple(stats.wilcoxon(nonzero)) if len(nonzero) > 1 else (np.nan, np.nan)


def _from_prior_mean(trials: Trials) -> pd.DataFrame:
    table = trials.table
    return table.assign(
        offset=difference(table["direction"], table["prior_mean"]),
        error=difference(table["estimate"], table["direction"]),
    )


def prior_widths(result: FitResult) -> pd.DataFrame:
    """Fitted against true standard deviations: the prior's label, or else its directions'."""
    table, fitted, rows = _from_prior_mean(result.trials), result.parameters, []
    shown = np.sqrt((table["offset"] ** 2).groupby(table["prior"]).mean())
    true = pd.to_numeric(shown.index.to_series(), errors="coerce").fillna(shown)
    fitted = fitted[
        (fitted["parameter"] == "kappa_prior")
        & fitted["observer"].isin(published.CHAN_OBSERVERS[:2])
    ]
    for (observer, prior), prior_rows in fitted.groupby(["observer", "condition"], sort=False):
        # A flat prior has no mean to measure its spread from, so it is given a faint one.
        widths = pd.Series(spread(von_mises(0, prior_rows["value"].to_numpy() + 1e-9)))
        paper = published.PRIOR_WIDTHS.get((observer, prior), (np.nan, np.nan))
        rows.append(
            (
                observer,
                prior,
                true[prior],
                widths.median(),
                *_wilcoxon(widths - true[prior]),
                *paper,
            )
        )
    columns = ["observer", "prior", "true_sd", "median_sd", "w", "p", "paper_median_sd", "paper_p"]
    return pd.DataFrame(rows, columns=columns)


def _slope(trials: pd.DataFrame) -> float:
    offset = trials["offset"]
    # Estimates are unwrapped about the midpoint of the prior's mean and the direction.
    estimate = offset / 2 + difference(offset + trials["error"], offset / 2)
    return np.polyfit(offset, estimate, 1)[0] if offset.nunique() > 1 else np.nan


def slopes(trials: Trials) -> pd.DataFrame:
    """For each subject, how well the conditions' slopes early in blocks match those late."""
    table, rows = _from_prior_mean(trials), []
    left = table.groupby(["subject", "block"])["trial"].transform("max") - table["trial"]
    by_end = {
        end: table[chosen]
        .groupby(["subject", "coherence", "prior"])[["offset", "error"]]
        .apply(_slope)
        for end, chosen in (("early", table["trial"] < _END_TRIALS), ("late", left < _END_TRIALS))
    }
    both = pd.DataFrame(by_end).dropna()
    for subject in trials.subjects:
        subject_rows = both[both.index.get_level_values("subject") == subject]
        r, p = (
            stats.pearsonr(subject_rows["early"], subject_rows["late"])
            if len(subject_rows) > 2
            else (np.nan, np.nan)
        )
        rows.append((subject, subject_rows["early"].mean(), subject_rows["late"].mean(), r, p))
    return pd.DataFrame(rows, columns=["subject", "early_slope", "late_slope", "r", "p"])


def split_in_halves(trials: Trials) -> tuple[Trials, Trials]:
    by_subject = trials.table.groupby("subject")["trial"]
    early = by_subject.cumcount() < by_subject.transform("size") // 2
    return trials.where(early), trials.where(~early)


def halves(first: FitResult, second: FitResult) -> pd.DataFrame:
    """Whether the fit, or a prior's strength, differs between the halves of the experiment."""

    def measures(result: FitResult) -> pd.DataFrame:
        priors = result.parameters.query("parameter == 'kappa_prior'")
        wide = priors.pivot(index="subject", columns="condition", values="value")
        return result.table.set_index("subject")[["aic"]].join(
            wide.rename(columns="kappa_prior[{}]".format)
        )

    early, late = measures(first).align(measures(second))
    rows = [
        (
            name,
            early[name].median(),
            late[name].median(),
            *_wilcoxon(late[name] - early[name]),
            published.HALVES_P.get(name),
        )
        for name in early
    ]
    return pd.DataFrame(
        rows, columns=["measure", "first_median", "second_median", "w", "p", "paper_p"]
    )


def attraction(trials: Trials) -> pd.DataFrame:
    """Errors toward the prior's mean, on trials that lie between it and the last direction.

    The last row pools all subjects' trials.
    """
    table = _from_prior_mean(trials).sort_values(["subject", "block", "trial"])
    before = table.groupby(["subject", "block"])[["offset", "trial"]].shift()
    between = (before["offset"] / table["offset"].replace(0, np.nan) > 1) & (
        before["trial"] == table["trial"] - 1
    )
    toward = (-np.sign(table["offset"]) * table["error"])[between]
    subject = table["subject"][between]
    groups = [(name, toward[subject == name]) for name in trials.subjects] + [("all", toward)]
    rows = [(name, len(own), *interval(own)) for name, own in groups]
    return pd.DataFrame(
        rows, columns=["subject", "n_trials", "toward_prior_deg", "ci_low", "ci_high"]
    )


def learning(result: FitResult) -> pd.DataFrame:
    taus = result.parameters.query("parameter == 'tau' and observer == 'bayes-map+learning'")
    aic = result.table.pivot(index="subject", columns="observer", values="aic")
    gain = taus["subject"].map(aic["bayes-map+learning"] - aic["bayes-map"])
    return (
        taus[["subject", "value", "se"]]
        .rename(columns={"value": "tau"})
        .assign(aic_less_bayes_map=gain)
    )


def chan(result: FitResult) -> pd.DataFrame:
    """Summed per-condition AICs, also as densities per radian, as that report's appear to be."""
    table = result.table[["subject", "observer", "n_trials", "n_parameters", "aic", "converged"]]
    printed = [
        dict(zip(published.CHAN_OBSERVERS, published.CHAN_AIC.get(subject, ()), strict=False)).get(
            observer, np.nan
        )
        for subject, observer in zip(table["subject"], table["observer"], strict=True)
    ]
    per_radian = table["aic"] - 2 * table["n_trials"] * np.log(180 / np.pi)
    return table.assign(aic_per_radian=per_radian, chan_aic=printed)


def chan_switching(result: FitResult) -> pd.DataFrame:
    """Each condition's chance of the prior's mean under switching, and of Bayes under triple."""
    labels = ["subject", "coherence", "prior"]
    p_prior = result.switching_probabilities.query("observer == 'switching'")[[*labels, "p_prior"]]
    p_bayes = result.parameters.query("parameter == 'p_bayes'")[[*labels, "value"]]
    return p_prior.merge(p_bayes.rename(columns={"value": "p_bayes"}))
