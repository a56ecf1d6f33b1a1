"""From one or more sources to `Trials`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from pydantic import Field

from motionsim import InputError
from motionsim._support import limits
from motionsim._support.errors import unknown
from motionsim._support.settings import Settings
from motionsim.circular import Array, wrap
from observers.trials import cells
from observers.trials.sheets import Sheet, read_sheet
from observers.trials.table import ONE_LEVEL, Trials

Source: TypeAlias = str | Path | pd.DataFrame
_BLOCK_ROLES = ("experiment", "session", "block")


class Conventions(Settings):
    """How a file writes its angles and coherences."""

    units: Literal["degrees", "radians"] | None = None
    clockwise: bool = False
    zero: Annotated[float, Field(ge=-360, le=360)] = 0.0
    """Where the file's 0 points, in degrees anticlockwise from rightward."""
    period: int = 360
    coherence_as: Literal["percent", "labels"] | None = None


def read_trials(
    source: Source | Sequence[Source], columns: Mapping[str, str] | None = None, **conventions: Any
) -> Trials:
    """Read CSV, TSV, gzipped text, Excel, raw `.mat` runs or DataFrames.

    `columns` maps roles to column names. `conventions` are `units`, `clockwise`, `zero`,
    `period` and `coherence_as`.
    """
    given = Conventions(**conventions)
    if given.period not in (360, 180):
        raise unknown("period", given.period, (360, 180))
    sources = [source] if isinstance(source, Source) else list(source)
    paths = [Path(each).resolve() for each in sources if not isinstance(each, pd.DataFrame)]
    if not sources or len(set(paths)) < len(paths):
        raise InputError("Expected one or more trial files, each named once.")

    parts: list[pd.DataFrame] = []
    for number, each in enumerate(sources):
        sheet = read_sheet(each, columns or {})
        if not len(sheet.places):
            raise InputError(f"{sheet.source} has a header but no trials.")
        parts.append(_parse(sheet, given).assign(file=number))
        limits.ROWS.check(sum(map(len, parts)))
        if differing := {*parts[0]} ^ {*parts[-1]}:
            raise InputError(
                f"{sheet.source} and the first file do not both have: "
                f"{', '.join(sorted(differing))}. Give every file the same columns."
            )
    return _assemble(pd.concat(parts, ignore_index=True), given.period)


def _parse(sheet: Sheet, given: Conventions) -> pd.DataFrame:
    parsed: dict[str, Array] = {}
    for role in sheet.cells:
        if role in ("direction", "estimate", "prior_mean"):
            angles = cells.degrees(sheet, role, given.units)
            parsed[role] = given.zero + (-angles if given.clockwise else angles)
        elif role == "estimate_x":
            x, y = (cells.numbers(sheet, axis, True) for axis in ("estimate_x", "estimate_y"))
            pointing = np.hypot(x, y) > 0
            parsed["estimate"] = np.where(pointing, np.degrees(np.arctan2(y, x)), np.nan)
        elif role == "coherence":
            parsed[role] = cells.coherences(sheet, given.coherence_as)
        elif role == "trial":
            parsed[role] = cells.whole_numbers(sheet, role)
        elif role != "estimate_y":
            convert = cells.level_label if role == "prior" else cells.label
            parsed[role] = cells.labels(sheet, role, convert)
    return pd.DataFrame(parsed)


def _number_blocks(table: pd.DataFrame) -> tuple[Array, Array]:
    """Each trial's block, and how many trials of that block came before it."""
    keys = ["subject", *(role for role in _BLOCK_ROLES if role in table)]
    if "trial" not in table or "block" not in table:
        keys.append("file")
    block = table.groupby(keys, sort=False).ngroup()
    if "trial" not in table:
        return block.to_numpy(), block.groupby(block).cumcount().to_numpy()
    trial = table["trial"]
    # A block id that was used again shows as trial numbers that start over.
    reused = pd.concat([block, trial], axis=1).duplicated().groupby(block).transform("any")
    restarts = (reused & (trial.groupby(block).diff() <= 0)).groupby(block).cumsum()
    block = block.groupby([block, restarts], sort=False).ngroup()
    return block.to_numpy(), (trial - trial.groupby(block).transform("min")).to_numpy()


def _mean_directions(table: pd.DataFrame, period: int) -> Array:
    turns = table["direction"] * (2 * np.pi / period)
    groups = [table["subject"], table["prior"]]
    sin, cos = (part(turns).groupby(groups).transform("mean") for part in (np.sin, np.cos))
    return np.arctan2(sin, cos).to_numpy() * (period / 2 / np.pi)


def _assemble(table: pd.DataFrame, period: int) -> Trials:
    notes = []
    has_prior = "prior" in table or "prior_mean" in table
    for role, default, consequence in (
        ("subject", "1", "all trials count as one subject's"),
        ("coherence", ONE_LEVEL, "there is one level of evidence"),
    ):
        if role not in table:
            table[role] = default
            notes.append(f"There is no {role} column, so {consequence}.")
    if len({isinstance(level, str) for level in table["coherence"].unique()}) > 1:
        raise InputError("Some files give coherence as numbers and others as labels; use one form.")
    if not has_prior:
        table["prior"], table["prior_mean"] = ONE_LEVEL, 0.0
        notes.append("There is no prior column, so the learnt prior is flat.")
    elif "prior" not in table:
        table["prior"] = ONE_LEVEL
    elif "prior_mean" not in table:
        table["prior_mean"] = _mean_directions(table, period)
        notes.append(
            "There is no prior_mean column, so each prior's mean is that of its directions."
        )

    limits.SUBJECTS.check(table["subject"].nunique())
    block, earlier = _number_blocks(table)
    has_blocks = "block" in table or block.max() + 1 > table["subject"].nunique()
    table["block"], table["trial"] = block + 1, earlier
    for role in ("direction", "estimate", "prior_mean"):
        table[role] = wrap(table[role].to_numpy()) % period

    missing = table["estimate"].isna()
    if missing.all():
        raise InputError("Every response is missing, so there is nothing to fit.")
    dropped = table["subject"][missing].value_counts().to_dict()
    order = [
        "subject",
        "block",
        "trial",
        "coherence",
        "prior",
        "prior_mean",
        "direction",
        "estimate",
    ]
    table = table.loc[~missing, order].reset_index(drop=True)
    notes += _doubts(table, period)
    return Trials(table, period, has_prior, bool(has_blocks), dropped, tuple(notes))


def _doubts(table: pd.DataFrame, period: int) -> list[str]:
    """Signs that the angles follow another convention."""
    if len(table) < 200:
        return []
    direction, estimate = (table[role] * (2 * np.pi / period) for role in ("direction", "estimate"))
    angles = np.concatenate([direction, estimate])
    doubts = []
    if np.cos(estimate - direction).mean() < 0.05:
        doubts.append("Estimates hardly follow the directions. Do both use the same convention?")
    one_half = min(np.sin(angles).min(), 0) > -1e-9 or np.cos(angles).min() > -1e-9
    if period == 360 and one_half and np.abs(np.exp(2j * direction).mean()) < 0.3:
        doubts.append(
            "All angles fill one half circle. If they are orientations, use --period 180."
        )
    return doubts
