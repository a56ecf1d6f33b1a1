"""The report on a set of fits."""

from functools import partial

import numpy as np

from likelihoods import Bank
from observers import plot
from observers.plot.estimates import errors
from observers.report.banks import sections_of
from observers.report.findings import cautions, findings, ranking
from observers.report.page import Panel, Report, Section
from observers.results.compare import HEADLINE_COLUMNS
from observers.results.fit_result import FitResult

_COHERENCES_SHOWN = 3


def _comparison(result: FitResult, reference: str | None) -> Section:
    table, rows = result.comparison(reference), len(result.observers) + 1
    panels = [
        Panel(
            f"{criterion} comparison", partial(plot.comparison, result, criterion, reference), rows
        )
        for criterion in table["criterion"].unique()
        if criterion != "bic"
    ]
    panels.append(Panel("aic by subject", partial(plot.by_subject, result, reference), rows))
    text = (
        f"Differences from {table['reference'].iloc[0]}; lower is better. Intervals are 95%, "
        "by Student's t over subjects. Wide axes are logarithmic beyond ±100."
    )
    return Section("Comparison", text, panels, {"Differences": table[HEADLINE_COLUMNS]})


def _shown_coherences(result: FitResult) -> list:
    levels = result.trials.levels("coherence")
    return [
        levels[at]
        for at in np.unique(np.linspace(0, len(levels) - 1, _COHERENCES_SHOWN).round().astype(int))
    ]


def _means_and_spreads(result: FitResult, observer: str) -> Section:
    panels = [
        Panel(f"{name} {at}", partial(draw, result, observer, coherence))
        for name, draw in (
            ("mean estimate", plot.estimate_means),
            ("spread", plot.estimate_spreads),
        )
        for at, coherence in enumerate(_shown_coherences(result), 1)
    ]
    return Section(
        "Mean and spread of the estimates",
        f"Dots are the data and lines are {observer}, pooled over subjects.",
        panels,
    )


def _histograms(result: FitResult, observers: list[str]) -> Section:
    coherences, text = (
        _shown_coherences(result),
        "All subjects' estimates, with predictions on top.",
    )
    stimuli, _ = errors(result, None)
    stimuli = stimuli[stimuli["coherence"] == coherences[0]]
    reach = stimuli["offset"].abs().groupby(stimuli["prior"]).max()
    choices: list[tuple]
    if result.trials.has_prior and reach.max() >= 30:
        # Two peaks show best when the evidence is weak and far from the prior's mean.
        centres = np.rint(reach.max() * np.array([1 / 3, 1 / 2, 2 / 3]) / 10) * 10
        choices = [
            (coherences[0], reach.idxmax(), (centre - 10, centre + 10)) for centre in centres
        ]
        text += (
            " Each panel pools directions at about one distance from the broadest prior's mean. "
            "Switching gives one peak at the direction and another at that mean."
        )
    else:
        choices = [(coherence, None, None) for coherence in coherences]
    panels = [
        Panel(f"histogram {at}", partial(plot.histogram, result, observers, *choice))
        for at, choice in enumerate(choices, 1)
    ]
    return Section("Distributions of the estimates", text, panels)


def _parameters(result: FitResult, observer: str) -> Section:
    own = result.parameters[result.parameters["observer"] == observer]
    names = own.loc[~own["fixed"], "parameter"].unique()
    panels = [Panel(name, partial(plot.parameter, result, observer, name)) for name in names]
    text = f"Those of {observer}, with standard errors. Open marks are at a bound."
    switching = result.switching_probabilities
    for name in [name for name in ranking(result) if name in set(switching["observer"])][:1]:
        panels.append(
            Panel("switching", partial(plot.switching, switching[switching["observer"] == name]))
        )
        text += f" The last panel shows how often {name} answers from the prior alone."
    fits = result.table.drop(columns=["optimizer", "seed", "version", "evaluations", "stimulus"])
    return Section("Parameters", text, panels, {"Fits": fits, "Parameters": result.parameters})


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


def fit_report(
    result: FitResult, reference: str | None = None, with_stimulus: bool = False
) -> Report:
    order = ranking(result)
    # The best, the reference, and the best that does not switch, to show what switching adds.
    steady = [name for name in order if name not in set(result.switching_probabilities["observer"])]
    shown = list(dict.fromkeys([order[0], result.reference, *steady[:1], *order]))[:3]
    sections = [_comparison(result, reference)] if order[1:] else []
    sections += [
        _histograms(result, shown),
        _means_and_spreads(result, order[0]),
        _parameters(result, order[0]),
    ]

    for _, bank in sorted({bank.kind: bank for bank in _banks(result)[::-1]}.items()):
        sections += sections_of(bank, with_stimulus)

    tables = {
        "fits": result.table,
        "parameters": result.parameters,
        "comparison": result.comparison(reference),
    }
    if len(result.switching_probabilities):
        tables["switching"] = result.switching_probabilities
    if result.trials.has_choices:
        tables |= {"thresholds": result.thresholds, "psychometric": result.psychometric}
    if len(result.precision):
        tables["precision"] = result.precision
    if result.options.folds:
        blocks = result.trials.table.assign(fold=result.folds)
        columns = [
            "subject",
            *(c for c in ("session", "file_block") if c in blocks),
            "block",
            "fold",
        ]
        tables |= {
            "folds": blocks[columns].drop_duplicates(),
            "fold_parameters": result.fold_parameters,
        }
    if result.options.per_condition:
        tables["conditions"] = result.conditions
    return Report(
        "Observers fitted to direction estimates",
        findings(result),
        cautions(result),
        sections,
        settings_of(result),
        tables,
    )
