"""Where an observer misses the data, in plain words, and what to try."""

import pandas as pd

from motionsim import InputError
from observers.observer import Observer
from observers.results.causes import causes
from observers.results.fit_result import FitResult, listed
from observers.trials import Trials

_MISSED = {
    "opposite": "how often reports are opposite to the motion",
    "bias": "a bias that depends on direction",
    "pull": "the pull of the previous trial",
    "repeats": "how often the previous response is repeated",
    "drift": "changes in precision between blocks",
    "precision": "the precision in some conditions",
}
_REMEDIES = {
    "opposite": ("opposite",),
    "bias": ("bias", "efficient"),
    "pull": ("serial",),
    "repeats": ("repeat",),
    "drift": ("states",),
    "precision": ("vector",),
}
_ONLY_ADD = ("opposite", "repeats")  # their modifiers cannot mend a shortfall
_NO_NOISE = 1e-3  # far less than changes any prediction; a user's own bound may be higher


def _can_add(observer: str, word: str, trials: Trials) -> bool:
    try:
        Observer(f"{observer}+{word}").structure.suited_to(trials)
    except InputError:
        return False
    return word not in observer.split("+")


def _remedy(observer: str, failed: pd.DataFrame, trials: Trials) -> str:
    statistic = failed["statistic"].iloc[0]
    if statistic in _ONLY_ADD and (failed["observed"] < failed["predicted"]).all():
        return ""
    word = next((w for w in _REMEDIES[statistic] if _can_add(observer, w, trials)), None)
    remedies = [f"+{word}"] if word else []
    if word == "serial" and not trials.has_choices and _can_add(observer, "bias", trials):
        remedies[0] += " with +bias, since a bias can mimic a pull"
    if statistic == "precision" or (statistic == "drift" and not word):
        remedies.append("splitting a parameter with --per")
    return f" Try {', or '.join(remedies)}." if remedies else ""


def _example(row: pd.Series, trials: Trials) -> str:
    statistic, pair = row["statistic"], (row["observed"], row["predicted"])
    if statistic == "drift":
        return f"{row['observed']:.1f} times the predicted variance"
    if statistic in _ONLY_ADD or (trials.has_choices and statistic != "pull"):
        form = "{:.1%}"
    else:
        form = "{:z.2f}" if statistic == "precision" or trials.has_choices else "{:z.1f}°"
    return f"{form} against a predicted {form}".format(*pair).replace("-", "−")


def misfits(result: FitResult, observer: str) -> list[str]:
    """Any fault in the responses themselves, and then what the observer misses in the others."""
    faults, checks = causes(result.trials), result.checks[result.checks["observer"] == observer]
    if not faults:
        return _missed(result, observer, checks)
    sentences = [fault.sentence for fault in faults]
    # No modifier mends such responses, or a fit that pools them with others.
    spoilt = {subject for fault in faults for subject in fault.subjects}
    checks = checks[checks["subject"].isin(set(result.trials.subjects) - spoilt)]
    if checks["misfit"].any():
        sentences += _missed(result, observer, checks)
    return sentences


def _missed(result: FitResult, observer: str, table: pd.DataFrame) -> list[str]:
    """A sentence for each statistic that the observer clearly misses, the most widespread first."""
    trials = result.trials
    subjects, misses = result.table["subject"].nunique(), []
    for statistic, missed in _MISSED.items():
        failed = table[table["misfit"] & (table["statistic"] == statistic)]
        if failed.empty:
            continue
        if statistic == "bias" and (trials.has_choices or not trials.has_directions):
            missed = "a preference for an option" if trials.has_choices else "a bias to one side"
        gaps = (failed["observed"] - failed["predicted"]).abs() / (failed["high"] - failed["low"])
        worst, count = failed.loc[gaps.idxmax()], failed["subject"].nunique()
        place = [f"subject {worst['subject']}"] if subjects > 1 else []
        if worst["condition"] != "all":
            place.append(worst["condition"])
        extent = f" in {count} of {subjects} subjects" if subjects > 1 else ""
        sentence = f"misses {missed}{extent}: {_example(worst, trials)}"
        if place:
            sentence += f" ({', '.join(place)})"
        misses.append((count, f"{sentence}.{_remedy(observer, failed, trials)}"))
    ordered = [
        f"{'It also' if at else f'{observer} clearly'} {sentence}"
        for at, (_, sentence) in enumerate(sorted(misses, key=lambda each: -each[0]))
    ]
    return ordered or [f"None of {len(table):,} checks finds a clear misfit of {observer}."]


def noiseless(parameters: pd.DataFrame) -> list[str]:
    """A sentence for each observer whose `noise` ended at 0, from `FitResult.parameters`."""
    noise = parameters[(parameters["parameter"] == "noise") & ~parameters["fixed"]]
    sentences = []
    for observer, rows in noise.groupby("observer", sort=False):
        at_zero = rows.loc[rows["at_bound"] & (rows["value"] < _NO_NOISE), "subject"].unique()
        if not len(at_zero):
            continue
        whose = ""
        if rows["subject"].nunique() > 1:
            whose = f" for {'subject' if len(at_zero) == 1 else 'subjects'} {listed(at_zero)}"
        sentences.append(
            f"Under {observer}, noise ended at 0{whose}: even with none added, the filters are no "
            "more precise than the person, and no modifier can mend that. Check that --set "
            "dots.KEY=VALUE describes your stimulus. Then try filters that suit it better, as "
            "with `motionsim sweep --vary filters.temporal_frequencies=2,4,8`."
        )
    return sentences
