"""A sweep's banks and fits, as tables."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from motionsim.circular import Array
from observers.results.compare import CRITERIA, compare, difference_error, group_criterion

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ANY = "any"
"""In a comparison, the settings of an observer that they do not affect."""
_HEADLINE = ["mean_difference", "ci_low", "ci_high", "subjects_best", "monte_carlo_se"]


@dataclass(frozen=True, repr=False)
class Sweep:
    """What `sweep` returns. Each table has a column for every varied setting."""

    keys: list[str]
    """The settings that were varied."""
    banks: pd.DataFrame
    """Precision and bias, for each point and coherence."""
    fits: pd.DataFrame
    """As `FitResult.table`, for each point."""
    parameters: pd.DataFrame
    """As `FitResult.parameters`, for each point."""
    failures: pd.DataFrame
    """The points that failed, with the `error` that stopped each."""
    settings: dict[str, str]
    """Everything that the sweep was made with, as text."""
    notes: list[str]
    """What was assumed of the trials and the stimulus."""
    _errors: dict[tuple[str, ...], tuple[str, Array]]
    baseline: dict[str, str] | None
    """The point that the others each differ from in one setting, if the sweep is of that kind."""

    @property
    def stimulus_columns(self) -> list[str]:
        """The settings of the dots that the trials vary, which `banks` has a column for too."""
        return [name for name in self.banks if name.startswith("dots.") and name not in self.keys]

    def names(self, table: pd.DataFrame) -> list[str]:
        """A short name for each row's point: its values, or how it differs from the baseline.

        Args:
            table: Any of the sweep's tables.

        Returns:
            A name for each row.
        """

        def name(row: dict[str, str]) -> str:
            if set(row.values()) == {ANY}:
                return "any settings"
            if not self.baseline:
                return ", ".join(row.values())
            return "".join(map("=".join, row.items() - self.baseline.items())) or "baseline"

        return [name(row) for row in table[self.keys].to_dict("records")]

    def effects(self, table: pd.DataFrame, measure: str) -> pd.Series:
        """How far each setting moves a measure with the others held, on average.

        Args:
            table: Any of the sweep's tables.
            measure: One of its columns.

        Returns:
            The range of the measure for each setting, largest first.
        """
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
        scores = dict.fromkeys([self.criterion, group_criterion(self.fits)])
        fits = self.fits[[*labels, "subject", *scores]].copy()
        # An observer whose banks are the same at every point is compared once.
        kinds = {place[-1]: kind for place, (kind, _) in self._errors.items()}
        affected = {"motion-energy"}
        if any(key.startswith("dots.") for key in self.keys):
            affected.add("per-dot")
        fits["errors"] = [self._errors[place] for place in fits[labels].itertuples(index=False)]
        fits.loc[~fits["observer"].map(kinds).isin(affected), self.keys] = ANY
        fits = fits.drop_duplicates([*labels, "subject"])
        number = fits.groupby(labels, sort=False).ngroup()
        entries = fits.groupby(number)[[*labels, "errors"]].first()
        errors = entries["errors"].tolist()
        table = compare(
            fits.assign(observer=number),
            fits[self.criterion].groupby(number).mean().idxmin(),
            lambda *pair: difference_error(*(errors[int(at)] for at in pair)),
            [self.criterion],
        )
        named = entries.loc[table.pop("observer"), labels].reset_index(drop=True)
        return named.join(table.drop(columns=["reference", "subjects_won", "n_subjects"]))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """How the fits compare across points; or, without trials, the banks' precision.

        Args:
            ax: Where to draw. By default, new axes.

        Returns:
            The axes.
        """
        from observers import plot

        return plot.sweep_fits(self, ax) if len(self.fits) else plot.sweep_precision(self, ax=ax)

    def save(self, folder: str | Path, force: bool = False) -> Path:
        """Write the tables, the figures and `report.html`.

        Args:
            folder: Where to write.
            force: Replace the files that an earlier run wrote there.

        Returns:
            The path of the report.
        """
        from observers.report.sweeps import sweep_report

        return sweep_report(self).save(folder, force)

    def summary(self) -> pd.DataFrame:
        """The comparison if there are fits, and otherwise the banks' precision, rounded."""
        if len(self.fits):
            table = self.comparison[[*self.keys, "observer", *_HEADLINE]].round(1)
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
