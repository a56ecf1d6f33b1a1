"""The report on a set of fits."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from likelihoods import Bank, MotionEnergyBank, Population
from observers import plot
from observers.plot.estimates import errors
from observers.report.banks import population_section, sections_of
from observers.report.drawing import in_rows
from observers.report.findings import cautions, findings, ranking
from observers.report.page import Panel, Report, Section
from observers.results.compare import HEADLINE_COLUMNS
from observers.results.fit_result import FitResult
from observers.results.groups import by_coherence

_COHERENCES_SHOWN, _SUBJECTS_SHOWN = 3, 6


def _comparison(result: FitResult, reference: str | None) -> Section:
    table, rows = result.comparison(reference), len(result.observers) + 1
    panels = [
        Panel(
            f"{criterion} comparison", partial(plot.comparison, result, criterion, reference), rows
        )
        for criterion in table["criterion"].unique()
        if criterion != "bic"
    ]
    if result.table["subject"].nunique() > 1:
        panels.append(Panel("aic by subject", partial(plot.by_subject, result, reference), rows))
    text = (
        f"Differences from {table['reference'].iloc[0]}; lower is better. Intervals are 95%, "
        "by Student's t over subjects. Wide axes are logarithmic beyond ±100."
    )
    shown = table[[*HEADLINE_COLUMNS, "protected_exceedance"]]
    return Section("Comparison", text, panels, {"Differences": shown})


def _shown_coherences(result: FitResult) -> list:
    coherences = result.trials.table["coherence"]
    levels = coherences.groupby(by_coherence(coherences).of_trial).first().tolist()
    return [
        levels[at]
        for at in np.unique(np.linspace(0, len(levels) - 1, _COHERENCES_SHOWN).round().astype(int))
    ]


def _and_stimuli(result: FitResult) -> str:
    return " and stimuli" if result.trials.stimulus_columns else ""


def _means_and_spreads(result: FitResult, observer: str) -> Section:
    panels = [
        Panel(name, [partial(draw, result, observer, c) for c in _shown_coherences(result)])
        for name, draw in (
            ("mean estimates", plot.estimate_means),
            ("spreads", plot.estimate_spreads),
        )
    ]
    return Section(
        "Mean and spread of the estimates",
        f"Dots are the data and lines are {observer}, pooled over subjects{_and_stimuli(result)}.",
        panels,
    )


def _histograms(result: FitResult, observers: list[str]) -> Section:
    coherences = _shown_coherences(result)
    text = f"Errors pooled over subjects{_and_stimuli(result)}, with predictions on top."
    stimuli, _ = errors(result, None)
    stimuli = stimuli[stimuli["level"] == 0]
    reach = stimuli["offset"].abs().groupby(stimuli["prior"]).max()
    choices: list[tuple]
    if result.trials.has_prior and reach.max() >= 30:
        # Two peaks show best when the evidence is weak and far from the prior's mean.
        centres = np.unique(np.rint(reach.max() * np.array([1 / 3, 1 / 2, 2 / 3]) / 10) * 10)
        choices = [
            (coherences[0], reach.idxmax(), (centre - 10, centre + 10)) for centre in centres
        ]
        text += (
            " Each panel pools directions at about one distance from the broadest prior's mean. "
            "Switching gives one peak at the direction and another at that mean."
        )
    else:
        choices = [(coherence, None, None) for coherence in coherences]
    draws = [partial(plot.histogram, result, observers, *choice) for choice in choices]
    return Section("Distributions of the estimates", text, in_rows("histogram", draws))


def _by_coherence(result: FitResult, observers: list[str]) -> Section:
    """Psychometric curves, or their like for estimates."""
    trials = result.trials
    apart = 1 < len(trials.subjects) <= _SUBJECTS_SHOWN and not result.options.pool
    draw = plot.psychometric if trials.has_choices else plot.precision
    lines = observers[:1] if trials.stimulus_columns else observers
    draws = [partial(draw, result, lines, each) for each in (trials.subjects if apart else [None])]
    text = "Dots are the data, with standard errors, and lines are predictions, lapses included."
    if not trials.has_choices:
        return Section("Precision by coherence", text, in_rows("precision", draws))
    tables = {"Thresholds": result.thresholds} if len(result.thresholds) else {}
    return Section("Psychometric curves", text, in_rows("psychometric", draws), tables)


def _checks(result: FitResult, observer: str) -> Section:
    checks = result.checks[result.checks["observer"] == observer].drop(columns="observer")
    failed = checks[checks["misfit"]].drop(columns="misfit")
    text = (
        f"Statistics of the data are set beside what {observer} predicts for them. A misfit is one "
        "outside its interval, and a true observer has under a 10% chance of any. checks.csv has "
        "every check of every observer."
    )

    def row(name: str, **options: Any) -> Panel:
        serial = partial(plot.serial_dependence, result, observer, **options)
        by_direction = partial(plot.error_by_direction, result, observer, **options)
        return Panel(
            name, [by_direction, partial(serial, "direction"), partial(serial, "estimate")]
        )

    panels = []
    if result.trials.has_directions and not result.trials.has_choices:
        panels.append(row("mean errors"))
        text += " The figure pools all subjects."
        leaning = failed.loc[failed["statistic"].isin(["bias", "pull"]), "subject"]
        if len(leaning):  # people's biases differ, and cancel when pooled
            subject = None if result.options.pool else leaning.value_counts().idxmax()
            panels.append(row("errors less predictions", subject=subject, residual=True))
            text += " The second row is what the prediction leaves, where it misses most often."
    tables = {"Misfits": failed} if len(failed) else {"Checks": checks}
    return Section("Checks of the fit", text, panels, tables)


def _states(result: FitResult, observer: str) -> Section:
    subjects = result.trials.subjects
    draws = [partial(plot.states, result, observer, each) for each in subjects[:_SUBJECTS_SHOWN]]
    text = f"Under {observer}, given the earlier responses in each block."
    if len(draws) < len(subjects):
        text += f" These are the first {len(draws)} subjects."
    return Section("Hidden states", text, in_rows("states", draws))


def _population(result: FitResult, name: str) -> Section:
    observer, table = result.observers[name], result.parameters
    rows = table[(table["observer"] == name) & (table["parameter"] == "noise")]
    noise, unit = rows["value"], rows["noise_unit"].median()
    bank = observer.bank
    assert isinstance(bank, MotionEnergyBank)
    coherences = result.trials.table["coherence"].to_numpy()
    nearest = np.abs(coherences[:, None] - bank.coherences).argmin(axis=1)
    shares = np.bincount(nearest, minlength=len(bank.coherences)).tolist()
    text = f"Here the noise is {noise.median():.3g}, the median fitted for {name}."
    if len(observer.banks) > 1:
        text += " The figures are for the first stimulus alone."
    return population_section(Population(bank, noise.median(), shares, unit), text)


def _parameters(result: FitResult, observer: str) -> Section:
    observer_rows = result.parameters[result.parameters["observer"] == observer]
    names = observer_rows.loc[~observer_rows["fixed"], "parameter"].unique()
    panels = [Panel(name, partial(plot.parameter, result, observer, name)) for name in names]
    text = f"Those of {observer}, with standard errors. Open marks are at a bound."
    if np.isinf(observer_rows["se"]).any():
        text += " A dotted line is an infinite error."
    switching = result.switching_probabilities
    for name in [name for name in ranking(result) if name in set(switching["observer"])][:1]:
        panels.append(
            Panel("switching", partial(plot.switching, switching[switching["observer"] == name]))
        )
        text += f" The last panel shows how often {name} answers from the prior alone."
    fits = result.table.drop(columns=["optimizer", "seed", "version", "evaluations", "stimulus"])
    values = result.parameters.drop(columns="expects", errors="ignore")
    return Section("Parameters", text, panels, {"Fits": fits, "Parameters": values})


def _banks(result: FitResult) -> list[Bank]:
    banks = (bank for each in result.observers.values() for bank in each.banks.values())
    return list({bank.checksum: bank for bank in banks}.values())


def settings_of(result: FitResult) -> dict[str, str]:
    settings = result.options.describe() | {"period": str(result.trials.period)}
    for bank in _banks(result):
        name = f"{bank.kind} bank {bank.checksum[:6]}"
        settings |= {
            f"{name}: {key}": value for key, value in bank.describe().items() if key != "kind"
        }
    return settings


def _sections(result: FitResult, reference: str | None, with_stimulus: bool) -> Iterator[Section]:
    order, trials = ranking(result), result.trials
    # The best, the reference, and the best that does not switch, to show what switching adds.
    steady = [name for name in order if name not in set(result.switching_probabilities["observer"])]
    shown = list(dict.fromkeys([order[0], result.reference, *steady[:1], *order]))[:3]
    if order[1:]:
        yield _comparison(result, reference)
    hidden = len(trials.levels("coherence")) > _COHERENCES_SHOWN or trials.stimulus_columns
    if trials.has_choices or hidden:
        yield _by_coherence(result, shown)
    if not trials.has_choices:
        yield _histograms(result, shown)
        if trials.has_directions:
            yield _means_and_spreads(result, order[0])
    yield _checks(result, order[0])
    for name in [name for name in order if "states" in name.split("+")][:1]:
        yield _states(result, name)
    yield _parameters(result, order[0])
    for _, bank in sorted({bank.kind: bank for bank in _banks(result)[::-1]}.items()):
        yield from sections_of(bank, with_stimulus)
    for name in [name for name in order if "population" in name.split("+")][:1]:
        yield _population(result, name)


def _tables(result: FitResult, reference: str | None) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each table to save, by name. The fits come first, and what needs predictions last."""
    yield "fits", result.table
    yield "parameters", result.parameters
    if len(result.precision):
        yield "precision", result.precision
    if result.options.per_condition:
        yield "conditions", result.conditions
    if result.options.folds:
        yield "fold_parameters", result.fold_parameters
        blocks = result.trials.table.assign(fold=result.folds)
        columns = ["subject", "session", "file_block", "block", "fold"]
        yield "folds", blocks[[name for name in columns if name in blocks]].drop_duplicates()
    yield "comparison", result.comparison(reference)
    if len(result.switching_probabilities):
        yield "switching", result.switching_probabilities
    if result.trials.has_choices:
        yield "thresholds", result.thresholds
        yield "psychometric", result.psychometric
    yield "checks", result.checks


def fit_report(
    result: FitResult, reference: str | None = None, with_stimulus: bool = False
) -> Report:
    kind = "direction" if result.trials.period == 360 else "orientation"
    responses = "choices" if result.trials.has_choices else f"{kind} estimates"
    report = Report(f"Observers fitted to {responses}")
    with report.building():
        for name, table in _tables(result, reference):
            report.tables[name] = table
        report.findings, report.cautions = findings(result), cautions(result)
        report.sections = list(_sections(result, reference, with_stimulus))
        report.settings = settings_of(result)
    return report
