"""Both papers' analyses in one call."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from observers.observer import Observer
from observers.results.compare import HEADLINE_COLUMNS, interval
from observers.results.fit_result import FitResult
from observers.studies.fits import fit
from observers.studies.paper import analyses, published
from observers.trials import Trials

_POPULATION = "bayes-mean+population", "switching-posterior+population"


@dataclass(frozen=True, repr=False)
class Reproduction:
    fits: FitResult
    chan_fits: FitResult
    tables: dict[str, pd.DataFrame]

    def save(self, folder: str | Path, force: bool = False) -> Path:
        from observers.report.reproduction import reproduction_report

        return reproduction_report(self).save(folder, force)

    def __repr__(self) -> str:
        return self.tables["paper_comparison"].round(1).to_string(index=False)


def reproduce(trials: Trials, more: Iterable[str | Observer] = (), **options: Any) -> Reproduction:
    """Fit the published observers, two with `+population`, and any `more`. Fits are cached."""
    options |= {"resume": True}
    result = fit(["published", *_POPULATION, *more], trials, **options)
    plain = {
        name: options[name]
        for name in options.keys() - {"fixed", "bounds", "folds", "per_condition", "per"}
    }
    halves = [fit("switching", half, **plain) for half in analyses.split_in_halves(trials)]
    chosen = [subject for subject in trials.subjects if subject in published.CHAN_AIC]
    chan = fit(
        published.CHAN_OBSERVERS,
        trials.select(chosen or trials.subjects),
        per_condition=True,
        fixed={"lapse": 0},
        **plain,
    )

    ours = result.comparison().query("criterion == 'aic'")
    ours = ours[HEADLINE_COLUMNS].drop(columns="criterion")
    slopes, attraction = analyses.slopes(trials), analyses.attraction(trials)
    learning = analyses.learning(result)
    summary = [
        (
            "Correlation of early and late slopes",
            *interval(slopes["r"]),
            *published.SLOPE_CORRELATION,
        ),
        ("Attraction to the prior (deg)", *attraction.iloc[-1, 2:], *published.PRIOR_ATTRACTION),
        ("Learning constant τ (trials)", *interval(learning["tau"]), *published.TAU),
    ]
    columns = ["measure", "ours", "ci_low", "ci_high", "paper", "paper_ci_low", "paper_ci_high"]
    tables = {
        "paper_comparison": ours.assign(paper=ours["observer"].map(published.AIC_DIFFERENCES)),
        "paper_analyses": pd.DataFrame(summary, columns=columns),
        "prior_widths": analyses.prior_widths(result),
        "slopes": slopes,
        "halves": analyses.halves(*halves),
        "attraction": attraction,
        "learning": learning,
        "chan": analyses.chan(chan),
        "chan_switching": analyses.chan_switching(chan),
    }
    return Reproduction(result, chan, tables)
