"""Raw runs of Laquitaine & Gardner's task, as the mgl toolbox saved them."""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from motionsim import InputError

_IN_NAME = {
    "experiment": "exp",
    "subject": "sub",
    "session": "sess",
    "block": "run",
    "prior": "Pstd",
    "prior_mean": "mean",
}


def is_run(path: Path) -> bool:
    """Whether a file holds the variables that mgl saves, or is named as the authors' runs are."""
    if path.suffix.lower() != ".mat" or not path.is_file():
        return False
    from scipy.io import whosmat

    with suppress(Exception):  # damaged, or of version 7.3: the general reader takes over
        names = {name for name, _, _ in whosmat(path)}
        return "task" in names and ("myscreen" in names or "pstd" in path.stem.lower())
    return False


def read_run(path: Path) -> pd.DataFrame:
    """The trials of one run. Its subject, session, block and prior come from its name."""
    from scipy.io import loadmat

    facts = {
        role: int(match[1])
        for role, tag in _IN_NAME.items()
        if (match := re.search(rf"(?<![a-z]){tag}(\d+)", path.stem, re.IGNORECASE))
    }
    if absent := [tag for role, tag in _IN_NAME.items() if role not in {*facts, "experiment"}]:
        raise InputError(
            f"{path}: the name lacks {', '.join(absent)}. A raw run's subject and prior are in its "
            "name, as in sub01_sess01_run01_Pstd010_mean225.mat."
        )
    try:
        tasks = np.ravel(loadmat(path, simplify_cells=True, variable_names=["task"])["task"])
        task = next(task for task in tasks if "myRandomDir" in task["randVars"])
        # The lists run on past the last trial, and the next entry repeats the last response.
        count = int(min(task["numTrials"], task["trialnum"] - 1))
        drawn = task["randVars"]
        points = [p if np.size(p) == 2 else (np.nan, np.nan) for p in drawn["prodcoor"][:count]]
        x, y = np.array(points, float).reshape(count, 2).T
        trial = np.arange(1, count + 1)
        columns = {
            "trial": trial,
            "direction": np.ravel(drawn["myRandomDir"])[:count],
            "coherence": np.ravel(drawn["myRandomCoh"])[:count],
            "estimate_x": x,
            "estimate_y": y,
        }
        return pd.DataFrame({"experiment": 0} | facts | columns, index=trial)
    except Exception as error:  # loadmat fails in many ways on foreign or damaged files
        raise InputError(
            f"{path} is not a readable run of the direction task ({type(error).__name__}: {error})."
        ) from None
