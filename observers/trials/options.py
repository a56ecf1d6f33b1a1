"""Which options each choice was made among, settled for each subject from that subject's trials."""

import numpy as np
import pandas as pd

from motionsim import InputError
from motionsim.circular import Array
from observers.trials.choices import FEW, distinct, on_circle
from observers.trials.columns import is_option

MOST_OPTIONS = 36
_RARE = 0.2
"""A response that comes less often than this share of its even turn may be a slip of the finger."""
_TELLING_ERRORS = 5
"""With fewer errors, all opposite to the direction, four options look just like two."""


def are_choices(trials: pd.DataFrame, period: int) -> bool:
    """Whether estimates take only the few values of the directions, but for a stray one."""
    direction, estimate = (on_circle(trials[role], period) for role in ("direction", "estimate"))
    shown = distinct(direction)
    if len(shown) > FEW or len(trials) < max(20, 4 * len(shown)):
        return False
    expected = np.isin(estimate, [*shown, *distinct(on_circle(direction + period / 2, period))])
    return bool(
        (~expected).sum() <= max(1, len(trials) / 100)
        and len(distinct(estimate[expected])) > 1  # else they are placeholders
        and (direction != estimate)[expected].any()
    )


def _axes(degrees: Array, period: int) -> Array:
    """Each angle and its opposite, with the one that points rightward first."""
    first = on_circle(degrees + period / 4, period // 2) - period / 4
    return on_circle(np.column_stack([first, first + period / 2]), period)


def _alternatives(chosen: Array, direction: Array, period: int, count: int | None) -> list[float]:
    """The usual choices, and any of a few directions that were seldom or never chosen."""
    values, times = np.unique(chosen, return_counts=True)
    usual = times >= _RARE * times.mean()
    if count and usual.sum() < count <= len(values):
        usual = times >= np.sort(times)[-count]
    given, shown = distinct(values[usual]), distinct(direction)
    is_one_pair = len(given) == 2 and len(distinct(on_circle(values[usual], period // 2))) == 1
    if count and len(given) != count and len(given | shown) == count:
        return sorted(given | shown)
    if given < shown and len(shown) <= 2 * len(given) and not is_one_pair and not count:
        return sorted(shown)
    if len(given) == 1:
        return sorted(distinct(_axes(values[usual], period)))
    return sorted(given)


def _from_choices(trials: pd.DataFrame, period: int, count: int | None) -> Array:
    """One subject's options: a pair for each trial or block, or else one set throughout."""
    direction, chosen = (on_circle(trials[role], period) for role in ("direction", "estimate"))
    overall = _alternatives(chosen, direction, period, count)
    pairs = _axes(direction, period)
    if count in (None, 2):
        errors = (chosen != direction).sum()
        off_axis = (pairs != chosen[:, None]).all(axis=1).sum()
        if len(distinct(pairs)) > 2 and off_axis <= errors / 10:
            if not count and errors < _TELLING_ERRORS and distinct(chosen) == distinct(direction):
                raise InputError(
                    f"Subject {trials['subject'].iloc[0]} made too few errors to show whether each "
                    f"trial had 2 options or {len(overall)}. Say which with --options N."
                )
            return pairs
        blocks = trials.groupby("block").indices.values()
        if len(overall) > 2 and len(trials) >= 8 * len(blocks):
            by_block = [_alternatives(chosen[at], direction[at], period, count) for at in blocks]
            if all(len(options) == 2 for options in by_block):
                for rows, options in zip(blocks, by_block, strict=True):
                    pairs[rows] = options
                return pairs
    return np.tile(overall, (len(trials), 1))


def _of_subject(trials: pd.DataFrame, period: int, count: int | None) -> Array:
    """The options of the trials that `where` keeps. The others have their say in them too."""
    subject, kept = trials["subject"].iloc[0], trials["kept"].to_numpy()
    options = _from_choices(trials, period, count)[kept]
    if options.shape[1] > MOST_OPTIONS or count not in (None, options.shape[1]):
        options = _from_choices(trials[kept], period, count)  # the others were another task
    if options.shape[1] > MOST_OPTIONS:
        raise InputError(
            f"Subject {subject}'s choices take {options.shape[1]} values; expected at most "
            f"{MOST_OPTIONS}. For a continuous report, name the column with --column estimate=NAME."
        )
    if count not in (None, options.shape[1]):
        raise InputError(
            f"--options is {count}, but subject {subject} chose among {_listed(options[0])}. Give "
            "the options in columns option_direction_1, option_direction_2 and so on, or leave "
            "out another task's trials with --where."
        )
    chosen = on_circle(trials["estimate"], period)[kept]
    if (stray := (options != chosen[:, None]).all(axis=1)).any():
        at = int(stray.argmax())
        trial = trials[kept].iloc[at]
        raise InputError(
            f'{trial["origin"]} {trial["place"]}: the choice is "{trial["written"]}", but nearly '
            f"all of subject {subject}'s are among {_listed(options[at])}. If it is a stray key, "
            f"pass --missing={trial['written']} or empty the cell. If it was an option, say how "
            "many there were with --options N."
        )
    return options


def _listed(options: Array) -> str:
    *others, last = (f"{angle:g}°" for angle in options)
    return f"{', '.join(others)} and {last}"


def _described(options: Array) -> str:
    sets = np.unique(options, axis=0)
    if len(sets) > 3:
        return "The options are taken to be a pair that changes from trial to trial."
    return f"The options are taken to be {', or '.join(map(_listed, sets))}."


def _from_correct(trials: pd.DataFrame, period: int, count: int | None) -> Array:
    """One subject's options, when the file says only whether each choice was right."""
    direction = on_circle(trials["direction"], period)
    if count is None and len(distinct(on_circle(direction, period // 2))) > 1:
        raise InputError(
            f"The file says only whether each choice was correct, and subject "
            f"{trials['subject'].iloc[0]} saw {len(distinct(direction))} directions. Say how many "
            "options a trial had with --options N, where 2 means the direction and its opposite. "
            "For the two sides of a boundary, pass --column boundary=90.0 or the like. If the "
            "file has the response itself, name it with --column choice=NAME or "
            "--column estimate=NAME."
        )
    direction, count = direction[trials["kept"]], count or 2
    if count == 2 and "only_correctness" not in trials:
        return _axes(direction, period)
    return on_circle(direction[:, None] + np.arange(count) * period / count, period)


def find_options(
    table: pd.DataFrame, period: int, count: int | None
) -> tuple[Array, dict[str, list[str]]]:
    """The options of choice trials.

    Args:
        table: Every trial with a direction and a response, and `kept` for those that are selected.
        period: 360, or 180 for orientations.
        count: How many options the user says that a trial had.

    Returns:
        Degrees as (kept trial, option), and each note on what was inferred, with its subjects.
    """
    kept = table[table["kept"]]
    stated = list(filter(is_option, table))
    if stated or "boundary" in table:
        if count not in (None, len(stated) or 2):
            source = "option_direction columns give" if stated else "boundary gives"
            raise InputError(
                f"--options is {count}, but the file's {source} {len(stated) or 2}. Leave it out."
            )
        if stated:
            return on_circle(kept[stated], period), {}
        return on_circle(kept[["boundary"]].to_numpy() + np.array([1, -1]) * period / 4, period), {}

    by_subject: dict[str, pd.DataFrame] = {}
    notes: dict[str, list[str]] = {}
    for subject, trials in table[table["subject"].isin(kept["subject"])].groupby("subject"):
        if "correct" in table:
            options = _from_correct(trials, period, count)
            others = "its opposite" if count in (None, 2) else "others that are evenly spaced"
            note = f"From correct alone, the {count or 2} options are the direction and {others}."
        else:
            options = _of_subject(trials, period, count)
            note = _described(options)
        by_subject[subject] = pd.DataFrame(options, trials.index[trials["kept"]])
        notes.setdefault(note, []).append(subject)

    sizes = {frame.shape[1]: subject for subject, frame in by_subject.items()}
    if len(sizes) > 1:
        listed = " and ".join(f"subject {subject} had {size}" for size, subject in sizes.items())
        raise InputError(
            f"Going by their choices, {listed} options; expected one number for all. Say which it "
            "was with --options N, or fit each group alone with --where subject=LIST."
        )
    return pd.concat(by_subject.values()).loc[kept.index].to_numpy(), notes
