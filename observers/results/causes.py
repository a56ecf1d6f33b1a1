"""Faults in how responses were coded or read, which no observer can mend.

Each subject's responses are set beside the directions, with no model. Trials count in proportion to
their coherence, so hard ones do not hide what easy ones show.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from motionsim.circular import Array, difference, wrap
from observers.conventions import (
    Convention,
    agreement,
    clearly_positive,
    closest,
    named_offset,
    strengths,
)
from observers.trials import Trials

_FALSE_ALARMS = 1e-4  # for each kind of fault, shared among the subjects
_LARGEST_BIAS = 30  # degrees of 360; people's own biases are smaller, and are for `+bias`
_NEAR_CHANCE = 0.3  # of the way from chance to perfect, which is 65% correct with two options
_BELOW_CHANCE_ALARMS = 1e-3  # laxer, since nothing but a fault puts choices below chance
_MISSED_PERFORMANCE = 0.05  # the risk of ruling out performance that is really there
_MOST_NEAR, _FEWEST_TRIALS = 0.75, 10  # beyond these, the directions may explain one quadrant
_SUBJECTS_NAMED = 6


class Cause(NamedTuple):
    """What is wrong with some subjects' responses, and how to mend it."""

    subjects: list[str]
    sentence: str


class _Fault(NamedTuple):
    what: str
    remedy: str


@dataclass(frozen=True)
class _Subject:
    """One subject's trials that had any motion. Angles are scaled so that a period is 360."""

    trials: Trials
    false_alarms: float

    def angles(self, column: str) -> Array:
        return self.trials.table[column].to_numpy(float) * 360 / self.trials.period

    @property
    def weights(self) -> Array:
        return strengths(self.trials.table["coherence"].to_numpy())

    def clearly(self, gains: Array) -> bool:
        return clearly_positive(self.weights * gains, self.false_alarms)


def causes(trials: Trials) -> list[Cause]:
    """The faults that the responses show, each with the subjects who show it."""
    subjects_with = defaultdict(list)
    false_alarms = _FALSE_ALARMS / len(trials.subjects)
    moving = trials.where(strengths(trials.table["coherence"].to_numpy()) > 0)
    for (name,), subject_trials in moving.split("subject"):
        subject = _Subject(subject_trials, false_alarms)
        if fault := _one_quadrant(subject) or _other_convention(subject) or _chance(subject):
            subjects_with[fault].append(name)
    kind = "choices" if trials.has_choices else "estimates"
    return [
        Cause(names, f"The {kind}{_whose(names, trials)} {fault.what}. {fault.remedy}")
        for fault, names in subjects_with.items()
    ]


def _whose(names: list[str], trials: Trials) -> str:
    if len(trials.subjects) == 1:
        return ""
    if len(names) == 1:
        return f" of subject {names[0]}"
    if len(names) == len(trials.subjects):
        return " of every subject"
    listed = ", ".join(names[:_SUBJECTS_NAMED])
    if len(names) > _SUBJECTS_NAMED:
        listed += f" and {len(names) - _SUBJECTS_NAMED} more"
    return f" of subjects {listed}"


def _column(trials: Trials, role: str) -> str:
    """The file's column for a role, as an expression would write it."""
    return trials.expressions.get(role, role)


def _one_quadrant(subject: _Subject) -> _Fault | None:
    """Responses confined to one quadrant, as when clicks are in pixels from a screen corner."""
    trials, table = subject.trials, subject.trials.table
    if trials.has_choices or not trials.has_directions:
        return None
    for start in range(0, trials.period, 90):
        away = {
            column: np.abs(difference(subject.angles(column), (start + 45) * 360 / trials.period))
            - 45 * 360 / trials.period
            for column in ("estimate", "direction", "prior_mean")
        }
        if (away["estimate"] > 1e-6).any():
            continue
        if trials.has_prior and np.mean(away["prior_mean"] <= _LARGEST_BIAS) > 0.5:
            continue  # a strong prior would do the same
        near = np.mean(away["direction"] <= _LARGEST_BIAS)
        if (
            near > _MOST_NEAR
            or near ** len(table) > subject.false_alarms
            or len(table) < _FEWEST_TRIALS
        ):
            continue
        what = f"all lie in one quadrant, from {start}° to {start + 90}°, but the directions do not"
        if "estimate_x" not in trials.titles.values():
            return _Fault(
                what,
                "Are they in other units? Convert them to degrees, as with --column "
                f"'estimate=degrees({_column(trials, 'estimate')})' for radians.",
            )
        x, y = _column(trials, "estimate_x"), _column(trials, "estimate_y")
        return _Fault(
            what,
            "Are the clicks measured from a corner of the screen? For a centre at (640, 400) and y "
            f"downward, pass --column 'estimate_x={x}-640' --column 'estimate_y=400-{y}'.",
        )
    return None


def _other_convention(subject: _Subject) -> _Fault | None:
    """Whether the responses mirror the directions, or are turned from them."""
    trials = subject.trials
    if trials.only_correctness or trials.options().shape[1] == 2:
        return None  # two options can only be the wrong way round
    said, shown = subject.angles("estimate"), subject.angles("direction")
    turn, mirror = (closest(said, shown, mirrored, subject.weights) for mirrored in (False, True))
    turned = agreement(said, turn.of(shown))
    if subject.clearly(agreement(said, mirror.of(shown)) - turned):
        return _convention_fault(trials, mirror)

    bias = np.clip(turn.offset, -_LARGEST_BIAS, _LARGEST_BIAS)
    if not subject.clearly(turned - agreement(said, shown + bias)):
        return None
    # A favourite response, or a prior, also draws responses to one side of uneven directions.
    vectors = np.exp(1j * np.radians([said, turn.of(shown)]))
    vectors -= np.average(vectors, axis=1, weights=subject.weights, keepdims=True)
    said_vectors, turned_vectors = vectors
    if not subject.clearly((said_vectors * turned_vectors.conj()).real):
        return None
    prior = subject.angles("prior_mean")
    if trials.has_prior and subject.clearly(
        agreement(said, prior) - agreement(said, turn.of(prior))
    ):
        return None
    return _convention_fault(trials, turn)


def _convention_fault(trials: Trials, convention: Convention) -> _Fault:
    offset = named_offset(convention.offset) * trials.period / 360
    # Choices and clicks have no angle of their own to correct, so the direction gives way.
    role = "estimate" if "estimate" in trials.titles.values() or not trials.titles else "direction"
    column = _column(trials, role)
    if convention.mirrored:
        what = f"mirror the directions: they lie near {offset:g}° less the direction"
        expression = f"{offset:g}-{column}"
    else:
        what = f"are rotated by {offset:g}° from the directions"
        expression = f"{column}-{offset:g}" if role == "estimate" else f"{column}+{offset:g}"
    remedy = (
        "Do the two use different conventions? In degrees, and without --zero or --clockwise, "
        f"--column '{role}={expression}' brings them together."
    )
    if convention.mirrored and not offset and "estimate_y" in trials.titles.values():
        remedy += (
            f" If y grows downward, pass --column 'estimate_y=-{_column(trials, 'estimate_y')}'"
        )
        remedy += " instead."
    return _Fault(what, remedy)


def _scores(subject: _Subject) -> tuple[Array, Array]:
    """Each trial's score, which is 1 if perfect and 0 for guesses, and its variance in guesses."""
    shown = subject.angles("direction")
    if not subject.trials.has_choices:
        return agreement(subject.angles("estimate"), shown), np.full(len(shown), 0.5)
    options = subject.trials.options() * 360 / subject.trials.period
    distances = np.abs(difference(options, shown[:, None]))
    nearest = np.nanmin(distances, axis=1) + 1e-6
    chance = (distances <= nearest[:, None]).sum(axis=1) / np.isfinite(options).sum(axis=1)
    correct = np.abs(difference(subject.angles("estimate"), shown)) <= nearest
    room = np.where(chance < 1, 1 - chance, np.inf)  # on the boundary, no option is wrong
    return (correct - chance) / room, chance / room


def _chance(subject: _Subject) -> _Fault | None:
    trials, (scores, variances) = subject.trials, _scores(subject)
    weights = np.where(variances > 0, subject.weights, 0)
    if not weights.any():
        return None
    mean = np.average(scores, weights=weights)
    error = np.sqrt(weights**2 @ variances) / weights.sum()
    share = subject.false_alarms / _FALSE_ALARMS  # of each risk, for this subject
    if mean < ndtri(_BELOW_CHANCE_ALARMS * share) * error:
        return _Fault("are below chance", _reversal(trials))

    # Too few trials show nothing either way, so good performance must be ruled out.
    could_be = max(mean, 0) - ndtri(_MISSED_PERFORMANCE * share) * error
    if mean > ndtri(0.95) * error or could_be > _NEAR_CHANCE:
        return None
    if trials.options().shape[1] != 2 and not trials.only_correctness:
        on_axis = agreement(2 * subject.angles("estimate"), 2 * subject.angles("direction"))
        if subject.clearly(on_axis):
            return None  # as often opposite as not, which is for `+opposite`
    return _Fault(
        "are no better than chance",
        "Check with --column that the direction and the response come from the right columns, "
        "and that their rows line up. If this is guessing, leave those trials out with --subject "
        "or --where.",
    )


def _reversal(trials: Trials) -> str:
    if "correct" in trials.titles.values() and "choice" not in trials.titles.values():
        column = _column(trials, "correct")
        return f"Does the column mark errors? If so, pass --column 'correct={column}==0'."
    if not trials.has_choices:
        return "Check with --column that the direction and the response use one convention."
    remedy = "Are the keys reversed? If so, say what each one means with --choice LABEL=DEGREES."
    options = np.unique(wrap(trials.options()).round(6))
    if len(options) == 2:
        remedy += (
            " That also maps any directions with the same labels, so swap choices that are in "
            f"degrees with --column 'choice={options.sum():g}-{_column(trials, 'choice')}'."
        )
    return remedy
