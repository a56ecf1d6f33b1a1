"""Trials once they have been read."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from motionsim._support.csv_files import write_csv
from motionsim._support.errors import unknown
from motionsim._support.settings import as_text
from motionsim.circular import BINS, Array, nearest_bin

ONE_LEVEL = "all"
"""The coherence or prior of every trial, when the file has no such column."""


def in_order(labels: Iterable[Any]) -> list[Any]:
    """Distinct labels, with numbers in numeric order even inside text."""

    def key(label: Any) -> list[Any]:
        if not isinstance(label, str):
            return ["", label]
        parts = re.split(r"(\d+(?:\.\d+)?)", label)
        return [float(part) if at % 2 else part for at, part in enumerate(parts)]

    return sorted(dict.fromkeys(labels), key=key)


@dataclass(frozen=True, repr=False)
class Trials:
    """Direction estimates.

    `table` has `subject`, `block`, `trial` (the count of earlier trials in the block),
    `coherence`, `prior`, and `prior_mean`, `direction` and `estimate` in degrees anticlockwise
    from rightward.
    """

    table: pd.DataFrame
    period: int = 360
    has_prior: bool = True
    has_blocks: bool = True
    dropped: dict[str, int] = field(default_factory=dict)
    """Each subject's trials without a response."""
    notes: tuple[str, ...] = ()
    """What the reader assumed."""

    @property
    def subjects(self) -> list[str]:
        return self.levels("subject")

    def levels(self, column: str) -> list[Any]:
        return in_order(self.table[column].unique().tolist())

    def bins(self, column: str) -> Array:
        """An angle as one of 360 bins that span the period."""
        return nearest_bin(self.table[column].to_numpy() * (BINS / self.period))

    def where(self, keep: Any) -> "Trials":
        """The trials that a boolean mask keeps."""
        return replace(self, table=self.table[keep].reset_index(drop=True))

    def select(self, subjects: Iterable[object]) -> "Trials":
        wanted, known = [str(subject) for subject in subjects], self.subjects
        for subject in wanted:
            if subject not in known:
                raise unknown("subject", subject, known)
        dropped = {subject: n for subject, n in self.dropped.items() if subject in wanted}
        return replace(self.where(self.table["subject"].isin(wanted)), dropped=dropped)

    def split(self, *columns: str) -> Iterator[tuple[tuple[str, ...], "Trials"]]:
        """The trials of each combination of labels, in order."""
        if not columns:
            yield (), self
            return
        groups = self.table.groupby(columns[0], sort=False).indices
        for level in in_order(groups):
            part = replace(self, table=self.table.iloc[groups[level]].reset_index(drop=True))
            for labels, trials in part.split(*columns[1:]):
                yield (as_text(level), *labels), trials

    def warnings(self) -> list[str]:
        count = sum(self.dropped.values())
        dropped = [f"Dropped {count:,} trial{'s' * (count != 1)} with a missing response."]
        return dropped * bool(count) + list(self.notes)

    def as_saved(self) -> pd.DataFrame:
        """A table that `read_trials` reads back as these trials."""
        absent = ["prior", "prior_mean"] * (not self.has_prior) + ["block"] * (not self.has_blocks)
        absent += ["coherence"] * (self.levels("coherence") == [ONE_LEVEL])
        return self.table.assign(trial=self.table["trial"] + 1).drop(columns=absent)

    def save(self, path: str | Path) -> None:
        write_csv(self.as_saved(), Path(path))

    def __len__(self) -> int:
        return len(self.table)

    def __repr__(self) -> str:
        return (
            f"<{len(self):,} trials: {len(self.subjects)} subject(s), "
            f"coherences {as_text(self.levels('coherence'))}, "
            f"priors {as_text(self.levels('prior'))}>"
        )

    def _repr_html_(self) -> str:
        return f"<p>{escape(repr(self))}</p>{self.table.head().to_html(index=False)}"
