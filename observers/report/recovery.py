"""The report on parameter and model recovery."""

from functools import partial

import numpy as np

from observers import plot
from observers.fitting.profiles import Z_95
from observers.report.findings import trust
from observers.report.fits import settings_of
from observers.report.page import Panel, Report, Section
from observers.results.fit_result import listed, stimulus_notes
from observers.studies.recovery import Recovery


def recovery_report(recovery: Recovery) -> Report:
    report = Report("Recovery")
    with report.building():
        report.tables["fits"] = recovery.fits.table
        report.tables["parameters"] = recovery.fits.parameters
        report.tables["recovery"] = recovery.parameters
        report.tables["confusion"] = recovery.confusion.reset_index()
        _describe(recovery, report)
    return report


def _describe(recovery: Recovery, report: Report) -> None:
    fits, parameters, confusion = recovery.fits, recovery.parameters, recovery.confusion
    recovered = np.diag(confusion)
    gaps = parameters["z"][np.isfinite(parameters["se"])].abs()
    report.findings = [
        f"Of {len(fits.trials.subjects)} simulated subjects, {recovered.mean():.0%} were best "
        f"fitted by the observer that generated them. {(gaps < Z_95).mean():.0%} of the "
        "parameters that have a finite error lie within 1.96 standard errors of "
        "their true values, where 95% is expected."
    ]
    if (recovered < 0.8).any():
        mistaken = confusion.index[recovered < 0.8]
        report.findings.append(f"Often mistaken for another, or tied with it: {listed(mistaken)}.")
    report.sections = [
        Section(
            "Model recovery",
            "Each row's subjects were simulated from one observer and fitted with all of them.",
            [Panel("confusion", partial(plot.confusion, recovery), len(confusion) + 2)],
        ),
        Section(
            "Parameter recovery",
            "Under the generating observer, with standard errors. Dotted lines are equality.",
            [
                Panel(name, partial(plot.recovered, recovery, name))
                for name in parameters["parameter"].unique()
            ],
            {"Parameters": parameters},
        ),
    ]
    report.cautions = (
        fits.trials.warnings() + stimulus_notes(fits.table) + trust(fits.table, fits.parameters)
    )
    report.settings = settings_of(fits)
