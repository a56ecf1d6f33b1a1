"""The report on a sweep."""

from functools import partial

import pandas as pd

from observers import plot
from observers.plot.fits import CRITERION_NAMES
from observers.plot.studies import ROWS_MOST
from observers.report.findings import commonest, trust
from observers.report.page import Panel, Report, Section
from observers.studies.sweep_result import Sweep


def _point(sweep: Sweep, row: pd.Series) -> str:
    if sweep.baseline:
        return sweep.names(row.to_frame().T)[0]
    return ", ".join(f"{key}={row[key]}" for key in sweep.keys)


def _effects(sweep: Sweep, table: pd.DataFrame, measure: str, digits: int) -> str:
    sizes = sweep.effects(table, measure)
    return ", ".join(f"{key} by {size:,.{digits}f}" for key, size in sizes.items()) or "none does"


def sweep_report(sweep: Sweep) -> Report:
    report = Report("A sweep over assumptions", settings=sweep.settings)
    with report.building():
        if len(sweep.fits):
            report.tables |= {"fits": sweep.fits, "parameters": sweep.parameters}
        report.tables["sweep"] = sweep.table
        if len(sweep.fits):
            report.tables["comparison"] = sweep.comparison
        report.findings, report.cautions, report.sections = _described(sweep)
    return report


def _described(sweep: Sweep) -> tuple[list[str], list[str], list[Section]]:
    keys, banks = sweep.keys, sweep.banks
    rows = min(len(banks[keys + sweep.stimulus_columns].drop_duplicates()), ROWS_MOST) + 2
    lengths = banks.groupby(keys, as_index=False)["resultant_length"].mean()
    sharpest = lengths.loc[lengths["resultant_length"].idxmax()]
    findings = [
        f"Decoding is most precise with {_point(sweep, sharpest)}. Each setting moves the mean "
        f"resultant length: {_effects(sweep, banks, 'resultant_length', 3)}."
    ]
    cautions = [
        f"Failed at {_point(sweep, row)}: {row['error']}" for _, row in sweep.failures.iterrows()
    ]
    panels = [
        Panel(measure, partial(plot.sweep_precision, sweep, measure), rows)
        for measure in ("resultant_length", "bias")
    ]
    text = f"Decoded directions for motion at 0°. Figures show at most {ROWS_MOST} points."
    sections = [Section("Precision and bias", text, panels, {"Banks": banks})]

    if len(sweep.fits):
        table, criterion = (
            sweep.comparison,
            CRITERION_NAMES[sweep.criterion].replace("Held", "held"),
        )
        lead = (
            f"By {criterion}, {table['observer'][0]} fits best with {_point(sweep, table.iloc[0])}."
        )
        if len(table) > 1:
            second = table.iloc[1]
            lead += f" The next is {second['mean_difference']:,.0f} behind on average"
            lead += (
                f" (95% interval {second['ci_low']:,.0f} to {second['ci_high']:,.0f})"
                * pd.notna(second["ci_low"])
            )
            effects = _effects(sweep, table, "mean_difference", 0)
            lead += f". Each setting moves the mean {criterion}: {effects}."
        findings.insert(0, lead)
        if len(table) > 1 and sweep.fits["subject"].nunique() > 1:
            top = table.loc[table["protected_exceedance"].idxmax()]
            name = f"{top['observer']} with {_point(sweep, top)}"
            findings.insert(1, commonest(name, float(top["protected_exceedance"]), sweep.fits))
        cautions += sweep.notes + trust(sweep.fits, sweep.parameters)
        panel = Panel("sweep fits", partial(plot.sweep_fits, sweep), min(len(table), ROWS_MOST) + 2)
        text = (
            "Mean differences over subjects. Wide axes are logarithmic beyond 100. "
            "The figure leaves out modifiers that all modified observers share."
        )
        sections.insert(0, Section("Fits", text, [panel], {"Differences": sweep.summary()}))
    return findings, cautions, sections
