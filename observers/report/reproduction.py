"""The report that sets our results beside the papers'."""

from functools import partial

from observers import plot
from observers.report.findings import trust
from observers.report.fits import fit_report
from observers.report.page import Panel, Report, Section
from observers.studies.paper.reproduction import Reproduction


def reproduction_report(reproduction: Reproduction) -> Report:
    report = fit_report(reproduction.fits, with_stimulus=True)
    report.tables |= reproduction.tables
    with report.building():
        _describe(reproduction, report)
    return report


def _describe(reproduction: Reproduction, report: Report) -> None:
    tables = reproduction.tables
    ours = tables["paper_comparison"]
    rivals = ours[ours["observer"] != "switching"]
    better, worse = (rivals["ci_high"] < 0).sum(), (rivals["ci_low"] > 0).sum()
    report.title = "Laquitaine & Gardner (2018) and Chan (2024), refitted"
    report.findings.append(
        f"Judged by 95% intervals over subjects, {better} of the other {len(rivals)} observers fit "
        f"better than switching, {worse} fit worse, "
        f"and {len(rivals) - better - worse} cannot be told from it."
    )
    chan = reproduction.chan_fits
    report.cautions += [
        f"In Chan's per-condition fits: {each}" for each in trust(chan.table, chan.parameters)
    ]

    beside = Section(
        "Beside the paper",
        "The paper's figures are means over its 12 subjects. Many of its fits stopped short of "
        "their optimum, so the differences need not agree.",
        [Panel("against the paper", partial(plot.against_paper, ours), len(ours) + 1)],
        {"Mean AIC less switching's": ours},
    )
    others = Section(
        "The paper's other analyses",
        "Tests are two-sided Wilcoxon signed-rank tests over subjects, and intervals are 95%.",
        tables={
            "Summary": tables["paper_analyses"],
            "Fitted against true prior widths (deg)": tables["prior_widths"],
            "Slopes in the first and last 100 trials of blocks": tables["slopes"],
            "First against second half of the experiment": tables["halves"],
            "Attraction to the prior, away from the previous direction": tables["attraction"],
            "Learning (trials)": tables["learning"],
        },
    )
    per_condition = Section(
        "Chan's comparison",
        "Each coherence and prior is fitted separately, without lapses, and the AICs are summed. "
        "The panels show the switching observer's and the triple switching observer's choices.",
        [
            Panel(
                f"per-condition {column}", partial(plot.switching, tables["chan_switching"], column)
            )
            for column in ("p_prior", "p_bayes")
        ],
        {"Summed AIC": tables["chan"], "Switching probabilities": tables["chan_switching"]},
    )
    report.sections[:0] = [beside]
    after = 1 + [section.title for section in report.sections].index("Parameters")
    report.sections[after:after] = [others, per_condition]
