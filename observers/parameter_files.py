"""Files of parameter values."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from motionsim import InputError
from motionsim.config import read_toml
from motionsim.tables import read_sheets
from motionsim.tables.cells import label, near_twin, plain, text_label
from motionsim.tables.structures import unique_keys
from motionsim.tables.text import read_text

_COLUMNS = ("subject", "observer", "parameter", "condition", "value")


def read_parameters(path: str | Path) -> Mapping[str, Any] | pd.DataFrame:
    """Read parameter values from TOML, JSON, or a table like a fit's `parameters.csv`.

    Args:
        path: The file. A table needs the columns `parameter` and `value`, and may be in any
            form that trials can be.

    Returns:
        From TOML or JSON, each parameter's value or values. From a table, a DataFrame of text
        with lower-case column names, in which numbers are written with a point.
    """
    path = Path(path)
    if path.suffix.lower() == ".toml":
        pairs = ((key.partition("."), value) for key, value in read_toml(path).items())
        return {f"{name}[{level}]" if level else name: value for (name, _, level), value in pairs}
    if path.suffix.lower() == ".json":
        text = read_text(path)
        try:
            return dict(json.loads(text, object_pairs_hook=unique_keys))
        except (ValueError, TypeError) as error:
            raise InputError(f"{path} cannot be read as parameters: {error}.") from None

    sheets = list(read_sheets(path, _COLUMNS))
    tables = []
    for sheet in [each for each in sheets if each.find("parameter") and each.find("value")]:
        found = {name: replace(c, role=name) for name in _COLUMNS if (c := sheet.find(name))}
        table = {
            column.title.lower(): column.levels
            for column in sheet.columns
            if column.title and plain(column.title) not in found
        }
        for name, column in found.items():
            table[name] = column.each(text_label if name == "condition" else label)
            if name != "value" and (twin := near_twin(dict.fromkeys(table[name]))):
                column.fail(int(np.argmax(table[name] == twin[0])), twin[1])
        table["parameter"] = found["parameter"].labels(label)
        values = found["value"].numbers(may_be_blank=True)
        table["value"] = np.where(np.isnan(values), "", values.astype(str))
        frame = pd.DataFrame(table)
        labels = [name for name in frame if name not in ("value", "standard_error")]
        if (again := frame.duplicated(labels)).any():
            found["parameter"].fail(int(again.argmax()), "is given twice; keep one row")
        tables.append(frame[[*found, *(name for name in frame if name not in found)]])
    if not tables:
        raise InputError(
            f"{path} needs the columns parameter and value. "
            f"Its columns are: {', '.join(filter(None, sheets[0].titles))}."
        )
    return pd.concat(tables, ignore_index=True).fillna("")
