"""A grid over stimulus and filter settings, with a bank and fits at every point."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

import pandas as pd

from likelihoods import motion_energy_bank
from likelihoods.bank import PAPER_COHERENCES, checked_levels
from likelihoods.motion_energy.bank import SAMPLES
from motionsim import InputError, Setup
from motionsim._support import limits
from motionsim._support.errors import UnknownNameError
from motionsim._support.settings import as_text
from motionsim.config import check_keys
from motionsim.parallel import report_progress
from observers.fitting.options import FitOptions
from observers.fitting.run import check_request, fit
from observers.observer import Observer, as_observers
from observers.results.compare import CRITERIA, half_interval
from observers.trials import Trials

DEFAULT_OBSERVER = "bayes-mean+motion-energy+noise"
ANY = "any"
"""In a comparison, the settings of an observer that they do not affect."""


@dataclass(frozen=True, repr=False)
class Sweep:
    """Each table has a column for every varied key."""

    keys: list[str]
    banks: pd.DataFrame
    """Precision and bias, for each point and coherence."""
    fits: pd.DataFrame
    parameters: pd.DataFrame
    failures: pd.DataFrame
    settings: dict[str, str]
    notes: list[str]
    baseline: dict[str, str] | None
    """The point that the others each differ from in one setting, if the sweep is of that kind."""

    def names(self, table: pd.DataFrame) -> list[str]:
        """A short name for each row's point: its values, or how it differs from the baseline."""

        def name(row: dict[str, str]) -> str:
            if set(row.values()) == {ANY}:
                return "any settings"
            if not self.baseline:
                return ", ".join(row.values())
            return "".join(map("=".join, row.items() - self.baseline.items())) or "baseline"

        return [name(row) for row in table[self.keys].to_dict("records")]

    def effects(self, table: pd.DataFrame, measure: str) -> pd.Series:
        """How far each setting moves a measure with the others held, on average; largest first."""
        table = table[table[self.keys[0]] != ANY]
        by_point = table.groupby(self.keys, as_index=False)[measure].mean().assign(_all=0)
        sizes = {}
        for key in self.keys:
            groups = by_point.groupby(["_all", *(other for other in self.keys if other != key)])[
                measure
            ]
            sizes[key] = (groups.max() - groups.min())[groups.size() > 1].mean()
        return pd.Series(sizes).dropna().sort_values(ascending=False)

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each point and coherence, and with fits for each observer and subject too."""
        table = self.banks.merge(self.fits, on=self.keys) if len(self.fits) else self.banks
        return pd.concat([table.assign(error=""), self.failures], ignore_index=True)

    @property
    def criterion(self) -> str:
        """Held-out blocks if there are any, and AIC otherwise."""
        return CRITERIA[-1] if CRITERIA[-1] in self.fits else CRITERIA[0]

    @cached_property
    def comparison(self) -> pd.DataFrame:
        """Each point and observer's mean difference from the best, with its 95% interval."""
        labels = [*self.keys, "observer"]
        fits = self.fits.copy()
        affected = "motion-energy" + "|per-dot" * any(key.startswith("dots.") for key in self.keys)
        fits.loc[~fits["observer"].str.contains(affected), self.keys] = ANY
        fits = fits.drop_duplicates([*labels, "subject"])
        wide = fits.pivot(index="subject", columns=labels, values=self.criterion)
        gaps = wide.sub(wide[wide.mean().idxmin()], axis=0)
        table = pd.DataFrame(
            {
                "criterion": self.criterion,
                "mean_difference": gaps.mean(),
                "ci_low": gaps.mean() - gaps.apply(half_interval),
                "ci_high": gaps.mean() + gaps.apply(half_interval),
                "subjects_best": wide.eq(wide.min(axis=1), axis=0).sum(),
                "monte_carlo_se": 2 * fits.groupby(labels)["group_monte_carlo_se"].first(),
            }
        )
        return table.sort_values("mean_difference", kind="stable").reset_index()

    def save(self, folder: str | Path, force: bool = False) -> Path:
        from observers.report.sweeps import sweep_report

        return sweep_report(self).save(folder, force)

    def summary(self) -> pd.DataFrame:
        if len(self.fits):
            table = self.comparison.drop(columns="criterion").round(1)
        else:
            table = self.banks[[*self.keys, "coherence", "resultant_length", "bias"]].round(3)
        if self.baseline:
            return pd.concat(
                [pd.Series(self.names(table), name="change"), table.drop(columns=self.keys)], axis=1
            )
        return table

    def __repr__(self) -> str:
        return self.summary().to_string(index=False, max_rows=60)

    def _repr_html_(self) -> str:
        return self.summary().to_html(index=False, max_rows=60)


def _points(
    vary: Mapping[str, Sequence[Any]], setup: Setup, one_at_a_time: bool
) -> list[dict[str, Any]]:
    check_keys(vary)
    for key, values in vary.items():
        if isinstance(values, str | int | float) or not len(values):
            raise InputError(f"{key} is to vary over {values!r}; expected a list of values.")
    if not vary:
        raise InputError(
            "Nothing varies. Name a setting, as in --vary filters.pooling=centre,full."
        )
    limits.SWEEP_POINTS.check((sum if one_at_a_time else prod)(map(len, vary.values())))
    for key, values in vary.items():
        for value in values:
            try:
                setup.replace({key: value})
            except UnknownNameError:
                raise
            except InputError:
                continue  # it may work beside other values; if not, that point fails alone
    distinct = {key: list({_label(v): v for v in values}.values()) for key, values in vary.items()}
    if one_at_a_time:
        first = {key: values[0] for key, values in distinct.items()}
        return [first, *(first | {key: v} for key, values in distinct.items() for v in values[1:])]
    return [dict(zip(vary, values, strict=True)) for values in product(*distinct.values())]


def _label(value: Any) -> str:
    return as_text(value).replace(",", ":")


def sweep(
    vary: Mapping[str, Sequence[Any]],
    trials: Trials | None = None,
    observers: str | Iterable[str] | None = None,
    *,
    one_at_a_time: bool = False,
    setup: Setup | None = None,
    coherences: Iterable[float] | None = None,
    samples: int | None = None,
    bank_seed: int = 0,
    jobs: int | None = None,
    cache: str | Path | None = None,
    **options: Any,
) -> Sweep:
    """Try every combination in `vary`, such as `{"filters.pooling": ["centre", "full"]}`.

    With `one_at_a_time`, the first values are a baseline, and each other is tried alone.
    Banks and fits are cached, so a sweep resumes or extends without recomputing.
    """
    setup = setup or Setup()
    points, chosen = _points(vary, setup, one_at_a_time), FitOptions(**options)
    wanted: list[Observer] = []
    if trials is not None:
        if coherences is not None:
            raise InputError("With trials, the coherences are theirs; leave out --coherence.")
        wanted = as_observers(observers or DEFAULT_OBSERVER)
        check_request([*wanted, Observer("sensory+motion-energy")], trials, chosen)
        coherences = trials.levels("coherence")
    elif observers:
        raise InputError("Observers need trials to be fitted to; pass --trials FILE.")
    samples_each = SAMPLES if samples is None else samples
    levels = checked_levels(coherences or PAPER_COHERENCES, samples_each, bank_seed)

    tables: dict[str, list[pd.DataFrame]] = {"banks": [], "fits": [], "parameters": []}
    failures = []
    for done, point in enumerate(points):
        report_progress("Sweep", done, len(points))
        labels = {key: _label(value) for key, value in point.items()}
        try:
            own = setup.replace(point)
            bank = motion_energy_bank(
                own.dots, own.filters, levels, samples, bank_seed, jobs, cache
            )
            found = {"banks": bank.summary()}
            if trials is not None:
                banks: Any = {
                    "setup": own,
                    "samples": samples,
                    "bank_seed": bank_seed,
                    "cache": cache,
                }
                result = fit(wanted, trials, jobs=jobs, resume=True, **banks, **options)
                errors = result.table["observer"].map(
                    {o: result.monte_carlo_se(o) for o in result.observers}
                )
                found["fits"] = result.table.assign(group_monte_carlo_se=errors)
                found["parameters"] = result.parameters
        except Exception as error:  # whatever stopped this point, the others are still wanted
            failures.append(labels | {"error": str(error) or type(error).__name__})
            continue
        for name, table in found.items():
            tables[name].append(table.assign(**labels)[[*labels, *table]])
    report_progress("Sweep", len(points), len(points))
    if len(failures) == len(points):
        raise InputError(f"Every point failed. The first: {failures[0]['error']}")

    joined = {
        n: pd.concat(parts or [pd.DataFrame()], ignore_index=True) for n, parts in tables.items()
    }
    settings = setup.describe() | {
        key: ",".join(map(_label, values)) for key, values in vary.items()
    }
    settings |= {"samples": str(samples_each), "bank seed": str(bank_seed)}
    return Sweep(
        keys=list(vary),
        baseline={key: _label(value) for key, value in points[0].items()}
        if one_at_a_time
        else None,
        failures=pd.DataFrame(failures),
        settings=settings | (chosen.describe() if wanted else {}),
        notes=trials.warnings() if trials else [],
        **joined,
    )
